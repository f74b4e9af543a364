package changelog;

import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.SplittableRandom;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Fills a changelog as an exactly-once Kafka Streams app does: 16 KiB batches, in transactions. */
public final class Load {
  private static final int RECORDS_PER_TRANSACTION = 50_000;
  private static final String[] COUNTRIES = {"FR", "DE", "US", "GB"};

  private Load() {}

  /** Takes the bootstrap servers, the topic, the compression and the number of records. Prints their bytes. */
  public static void main(String[] args) {
    String topic = args[1];
    Map<String, Object> settings =
        Map.of("bootstrap.servers", args[0], "transactional.id", topic, "compression.type", args[2], "linger.ms", 100);
    SplittableRandom random = new SplittableRandom(1);
    try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
      producer.initTransactions();
      producer.beginTransaction();
      long size = 0;
      for (long n = 1; n <= Long.parseLong(args[3]); n++) {
        var record = new ProducerRecord<>(topic, bytes("account-" + n), bytes(account(n, random)));
        size += record.key().length + record.value().length;
        producer.send(record);
        if (n % RECORDS_PER_TRANSACTION == 0) {
          producer.commitTransaction();
          producer.beginTransaction();
        }
      }
      producer.commitTransaction();
      System.out.println(size);
    }
  }

  private static String account(long n, SplittableRandom random) {
    return "{\"account\":" + n
        + ",\"country\":\"" + COUNTRIES[random.nextInt(COUNTRIES.length)]
        + "\",\"orders\":" + random.nextInt(500)
        + ",\"total\":" + random.nextInt(10_000_000)
        + ",\"lastOrder\":\"" + Long.toHexString(random.nextLong())
        + "\",\"status\":\"active\",\"tier\":" + random.nextInt(5) + "}";
  }

  private static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }
}
