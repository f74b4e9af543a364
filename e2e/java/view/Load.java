package view;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Writes {@code records} orders to {@code topic}. Each fourth one in each partition is French. Prints their bytes. */
public final class Load {
  private static final String[] COUNTRIES = {"US", "DE", "JP", "FR"};
  private static final String[] ITEMS = {"Standing desk", "Coffee mug", "Office chair", "Notebook", "Desk lamp"};

  private Load() {}

  public static void main(String[] args) {
    Properties settings = Arguments.parse(args);
    String topic = settings.getProperty("topic");
    long records = Long.parseLong(settings.getProperty("records"));
    try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
      int partitions = producer.partitionsFor(topic).size();
      AvroOrders avro = AvroOrders.from(settings);
      long size = 0;
      for (long id = 0; id < records; id++) {
        String country = COUNTRIES[(int) (id / partitions % COUNTRIES.length)];
        byte[] key = Long.toString(id).getBytes(UTF_8);
        byte[] value = avro == null ? order(id, country) : avro.fromJson(order(id, country));
        size += key.length + value.length;
        producer.send(new ProducerRecord<>(topic, (int) (id % partitions), key, value));
      }
      System.out.println(size);
    }
  }

  static byte[] order(long id, String country) {
    long mixed = id * 0x9E3779B97F4A7C15L >>> 33;
    String order =
        "{\"orderId\":" + id + ",\"country\":\"" + country + "\",\"email\":\"customer-" + mixed
            + "@example.com\",\"item\":\"" + ITEMS[(int) (mixed % ITEMS.length)] + "\",\"amount\":" + mixed % 1000
            + ",\"placedAt\":" + (1_700_000_000_000L + id) + "}";
    return order.getBytes(UTF_8);
  }
}
