import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.FileReader;
import java.util.ArrayList;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Runs Debezium's embedded engine, and writes its changes to Kafka at least once, as Kafka Connect does. */
public class DebeziumToKafka {
    public static void main(String[] arguments) throws Exception {
        var properties = new Properties();
        properties.load(new FileReader(arguments[0]));
        Map<String, Object> brokers = Map.of("bootstrap.servers", arguments[1]);
        var producer = new KafkaProducer<>(brokers, new StringSerializer(), new StringSerializer());
        DebeziumEngine.ChangeConsumer<ChangeEvent<String, String>> publish = (changes, committer) -> {
            var sends = new ArrayList<Future<?>>();
            for (var change : changes) {
                sends.add(producer.send(new ProducerRecord<>(change.destination(), change.key(), change.value())));
            }
            try {
                for (var send : sends) send.get();
            } catch (java.util.concurrent.ExecutionException error) {
                throw new IllegalStateException(error);
            }
            for (var change : changes) committer.markProcessed(change);
            committer.markBatchFinished();
        };
        DebeziumEngine.create(Json.class).using(properties).notifying(publish).build().run();
        System.exit(1);
    }
}
