import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * Kafka Streams decoding, validating, deduplicating and keeping events, exactly once.
 *
 * <p>Arguments: broker, topic, events in it, application id, state folder. It prints the events
 * for each second of the clock and of the processor. The first tenth warms the JIT and is not timed.
 */
public class StreamsIngest implements Processor<String, byte[], Void, Void> {
    @JsonIgnoreProperties(ignoreUnknown = true)
    public static class Line {
        public String item;
        public double quantity = 1, price, probability = 1;
    }

    @JsonIgnoreProperties(ignoreUnknown = true)
    public static class Event {
        public String id;
        public List<Line> items;
    }

    static final ObjectReader READER = new ObjectMapper().readerFor(Event.class);
    static final CountDownLatch DONE = new CountDownLatch(1);
    static long events, seen, started, used;

    private KeyValueStore<String, byte[]> kept;

    @Override
    public void init(ProcessorContext<Void, Void> context) {
        kept = context.getStateStore("kept");
    }

    @Override
    public void process(Record<String, byte[]> record) {
        Event event;
        try {
            event = READER.readValue(record.value());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        for (Line line : event.items) {
            if (line.item.length() > 256 || line.probability < 0 || line.probability > 1) {
                throw new IllegalArgumentException("a bad line");
            }
        }
        kept.putIfAbsent(record.key() + "/" + event.id, record.value());  // As it came, which spares encoding.
        if (++seen == events / 10) {
            started = System.nanoTime();
            used = processorNanos();
        } else if (seen == events) {
            double timed = (events - events / 10) * 1e9;
            double rate = timed / (System.nanoTime() - started), processorRate = timed / (processorNanos() - used);
            System.out.println(rate + " " + processorRate);
            DONE.countDown();
        }
    }

    static long processorNanos() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
    }

    public static void main(String[] arguments) throws InterruptedException {
        events = Long.parseLong(arguments[2]);
        Properties settings = new Properties();
        settings.put("bootstrap.servers", arguments[0]);
        settings.put("application.id", arguments[3]);
        settings.put("state.dir", arguments[4]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", 1000);
        settings.put("buffered.records.per.partition", 20000);
        settings.put("consumer.max.poll.records", 10000);
        settings.put("consumer.max.partition.fetch.bytes", 2 << 20);
        settings.put("producer.batch.size", 512 << 10);
        settings.put("producer.compression.type", "lz4");

        Topology topology = new Topology()
            .addSource("events", Serdes.String().deserializer(), Serdes.ByteArray().deserializer(), arguments[1])
            .addProcessor("keep", StreamsIngest::new, "events")
            .addStateStore(
                Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("kept"), Serdes.String(), Serdes.ByteArray()),
                "keep");
        try (KafkaStreams streams = new KafkaStreams(topology, settings)) {
            streams.setStateListener((now, before) -> {
                if (now == KafkaStreams.State.ERROR) Runtime.getRuntime().halt(1);
            });
            streams.start();
            DONE.await();
        }
    }
}
