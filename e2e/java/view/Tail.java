package view;

import java.time.Duration;
import java.util.Arrays;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Sends one order at a time, in turn to {@code direct}, which it reads at the broker, and to {@code source}, which it
 * reads as {@code view} at {@code gateway}. Prints the two median milliseconds from sending to receiving.
 */
public final class Tail {
  private Tail() {}

  public static void main(String[] args) {
    Properties settings = Arguments.parse(args);
    int rounds = Integer.parseInt(settings.getProperty("records"));
    double[] direct = new double[rounds];
    double[] viewed = new double[rounds];
    try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
        var atBroker = consumer(settings.getProperty("bootstrap.servers"), settings.getProperty("direct"));
        var atGateway = consumer(settings.getProperty("gateway"), settings.getProperty("view"))) {
      for (int round = 0; round < rounds; round++) {
        direct[round] = trip(producer, settings.getProperty("direct"), atBroker);
        viewed[round] = trip(producer, settings.getProperty("source"), atGateway);
      }
    }
    System.out.println(warmMedian(direct) + " " + warmMedian(viewed));
  }

  private static KafkaConsumer<byte[], byte[]> consumer(String bootstrap, String topic) {
    return Drain.atStart(Arguments.parse(new String[] {"bootstrap.servers=" + bootstrap, "topic=" + topic}));
  }

  private static double trip(
      KafkaProducer<byte[], byte[]> producer, String topic, KafkaConsumer<byte[], byte[]> consumer) {
    long sent = System.nanoTime();
    producer.send(new ProducerRecord<>(topic, Load.order(1, "FR")));
    while (consumer.poll(Duration.ofSeconds(1)).isEmpty()) {
      Thread.onSpinWait();
    }
    return (System.nanoTime() - sent) / 1e6;
  }

  private static double warmMedian(double[] trips) {
    double[] later = Arrays.copyOfRange(trips, trips.length / 2, trips.length);
    Arrays.sort(later);
    return later[later.length / 2];
  }
}
