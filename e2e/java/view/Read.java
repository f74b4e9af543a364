package view;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** {@code PROTOCOL BOOTSTRAP TOPIC GROUP COUNT}: prints that many records, commits just those, and leaves. */
public final class Read {
  private Read() {}

  public static void main(String[] args) {
    Map<String, Object> settings =
        Map.of(
            "group.protocol", args[0],
            "bootstrap.servers", args[1],
            "group.id", args[3],
            "isolation.level", "read_committed",
            "auto.offset.reset", "earliest",
            "enable.auto.commit", "false",
            "max.partition.fetch.bytes", "4096");
    Map<TopicPartition, OffsetAndMetadata> read = new HashMap<>();
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(args[2]));
      for (int left = Integer.parseInt(args[4]); left > 0; ) {
        for (ConsumerRecord<String, String> record : consumer.poll(Duration.ofSeconds(1))) {
          if (left-- > 0) {
            System.out.println(record.partition() + " " + record.offset() + " " + record.value());
            var next = new OffsetAndMetadata(record.offset() + 1, record.leaderEpoch(), "");
            read.put(new TopicPartition(record.topic(), record.partition()), next);
          }
        }
      }
      consumer.commitSync(read);
    }
  }
}
