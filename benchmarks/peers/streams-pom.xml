<project xmlns="http://maven.apache.org/POM/4.0.0">
  <!-- Gathers the class path of StreamsIngest.java. Kafka Streams brings Jackson. -->
  <modelVersion>4.0.0</modelVersion>
  <groupId>tidemine</groupId>
  <artifactId>streams-peer</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-streams</artifactId>
      <version>4.4.0</version>
    </dependency>
  </dependencies>
</project>
