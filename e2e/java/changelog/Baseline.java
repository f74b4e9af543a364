package changelog;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.zip.CRC32C;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Copies a changelog with tuned Java clients, then compares checksums of both topics. Prints the seconds. */
public final class Baseline {
  private final String bootstrap;

  private Baseline(String bootstrap) {
    this.bootstrap = bootstrap;
  }

  /** Takes the bootstrap servers, the source topic, the target topic and the source's compression. */
  public static void main(String[] args) {
    Baseline baseline = new Baseline(args[0]);
    long began = System.nanoTime();
    baseline.copy(args[1], args[2], args[3]);
    if (baseline.checksum(args[1]) != baseline.checksum(args[2])) {
      throw new IllegalStateException("the copy differs from its source");
    }
    System.out.println((System.nanoTime() - began) / 1e9);
  }

  private void copy(String source, String target, String compression) {
    Map<String, Object> settings = client();
    settings.putAll(Map.of("batch.size", 512 << 10, "linger.ms", 100, "buffer.memory", 128L << 20));
    settings.put("compression.type", compression);
    try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
      read(
          source,
          r -> producer.send(new ProducerRecord<>(target, r.partition(), r.timestamp(), r.key(), r.value(), r.headers())));
    }
  }

  private long checksum(String topic) {
    long[] sum = {0};
    CRC32C crc = new CRC32C();
    read(
        topic,
        record -> {
          crc.reset();
          crc.update(record.key());
          crc.update(record.value());
          sum[0] += crc.getValue() ^ record.timestamp();
        });
    return sum[0];
  }

  private void read(String topic, Consumer<ConsumerRecord<byte[], byte[]>> visit) {
    Map<String, Object> settings = client();
    settings.putAll(Map.of("isolation.level", "read_committed", "auto.offset.reset", "earliest"));
    settings.putAll(Map.of("max.poll.records", 10_000, "max.partition.fetch.bytes", 4 << 20));
    // Closing waits for the fetch in flight, which at the log's end would otherwise take half a second.
    settings.put("fetch.max.wait.ms", 10);
    try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      List<TopicPartition> partitions =
          consumer.partitionsFor(topic).stream().map(info -> new TopicPartition(topic, info.partition())).toList();
      consumer.assign(partitions);
      Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
      while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
        consumer.poll(Duration.ofMillis(10)).forEach(visit);
      }
    }
  }

  private Map<String, Object> client() {
    return new HashMap<>(Map.of("bootstrap.servers", bootstrap, "send.buffer.bytes", -1, "receive.buffer.bytes", -1));
  }
}
