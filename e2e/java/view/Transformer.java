package view;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;

/**
 * The app that a view replaces: it keeps French orders and drops their email.
 *
 * <p>Arguments are {@code name=value}: {@code input}, {@code output}, Kafka Streams' own settings, and optionally
 * those of {@link AvroOrders}, {@code repartition}, or {@code records}, after which it prints the seconds since
 * its first record and ends.
 */
public final class Transformer {
  private static final ObjectMapper MAPPER = new ObjectMapper();
  private static final Serde<JsonNode> JSON =
      Serdes.serdeFrom((topic, order) -> write(order), (topic, bytes) -> read(bytes));

  private Transformer() {}

  public static void main(String[] args) {
    Properties settings = Arguments.parse(args);
    StreamsBuilder builder = new StreamsBuilder();
    AvroOrders avro = AvroOrders.from(settings);
    if (avro == null) {
      orders(builder, settings, JSON)
          .filter((key, order) -> order.path("country").asText().equals("FR"))
          .mapValues(Transformer::withoutEmail)
          .to(settings.getProperty("output"), Produced.with(Serdes.ByteArray(), JSON));
    } else {
      orders(builder, settings, avro.serde())
          .filter((key, order) -> AvroOrders.FRANCE.equals(order.get("country")))
          .mapValues(avro::withoutEmail)
          .to(settings.getProperty("output"), Produced.with(Serdes.ByteArray(), avro.serde()));
    }

    KafkaStreams streams = new KafkaStreams(builder.build(), settings);
    CloseOptions leave = CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(leave.withTimeout(Duration.ofMinutes(1)))));
    streams.start();
  }

  private static <V> KStream<byte[], V> orders(StreamsBuilder builder, Properties settings, Serde<V> serde) {
    long records = Long.parseLong(settings.getProperty("records", "-1"));
    AtomicLong seen = new AtomicLong();
    AtomicLong started = new AtomicLong();
    KStream<byte[], V> orders = builder.stream(settings.getProperty("input"), Consumed.with(Serdes.ByteArray(), serde));
    if (settings.containsKey("repartition")) {
      orders = orders.repartition(Repartitioned.with(Serdes.ByteArray(), serde));
    }
    return orders.peek((key, order) -> {
      long count = seen.incrementAndGet();
      if (count == 1) {
        started.set(System.nanoTime());
      }
      if (count == records) {
        System.out.println((System.nanoTime() - started.get()) / 1e9);
        Runtime.getRuntime().halt(0);
      }
    });
  }

  private static JsonNode withoutEmail(JsonNode order) {
    ((ObjectNode) order).remove("email");
    return order;
  }

  private static byte[] write(JsonNode order) {
    try {
      return MAPPER.writeValueAsBytes(order);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static JsonNode read(byte[] bytes) {
    try {
      return MAPPER.readTree(bytes);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
