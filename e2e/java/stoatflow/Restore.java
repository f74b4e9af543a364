package stoatflow;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.utils.Utils;

/**
 * Restores changelogs in the layouts that the manual gives for StoatFlow, and prints them as {@code fixture.StoreDump}
 * prints real stores. It is not StoatFlow, and shares no code with Causey.
 */
public final class Restore {
  private static final byte[] DELETED = {0, 'T', 'O', 'M', 'B'};

  private Restore() {}

  /** Takes the bootstrap servers, the application id, and {@code STORE=TYPE} for each store. */
  public static void main(String[] args) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", args[0], "isolation.level", "read_committed", "fetch.max.wait.ms", 10);
    try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      for (String store : Arrays.copyOfRange(args, 2, args.length)) {
        String name = store.split("=")[0];
        String type = store.split("=")[1];
        Map<ByteBuffer, byte[]> state = read(consumer, args[1] + "-" + name + "-changelog");
        List<String> lines = new ArrayList<>();
        if (type.equals("versioned")) {
          versions(state, lines);
        } else {
          state.forEach((key, value) -> entry(type, key.duplicate(), ByteBuffer.wrap(value), lines));
        }
        lines.forEach(line -> System.out.println(name + " " + line));
      }
    }
  }

  private static Map<ByteBuffer, byte[]> read(KafkaConsumer<byte[], byte[]> consumer, String topic) {
    List<TopicPartition> partitions =
        consumer.partitionsFor(topic).stream().map(info -> new TopicPartition(topic, info.partition())).toList();
    consumer.assign(partitions);
    consumer.seekToBeginning(partitions);
    Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
    Map<ByteBuffer, byte[]> state = new HashMap<>();
    while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
      for (var record : consumer.poll(Duration.ofMillis(50))) {
        if (Utils.toPositive(Utils.murmur2(record.key())) % partitions.size() != record.partition()) {
          throw new IllegalStateException("not where the default partitioner puts it: " + record);
        }
        state.compute(ByteBuffer.wrap(record.key()), (key, old) -> record.value());
      }
    }
    return state;
  }

  private static void entry(String type, ByteBuffer key, ByteBuffer value, List<String> lines) {
    switch (type) {
      case "kv" -> lines.add(text(key, 0) + " " + text(value, 0));
      case "kv-timestamped" -> lines.add(text(key, 0) + " " + timed(value));
      case "window" -> lines.add(text(key, 8) + " " + key.getLong() + " " + text(value, 0));
      case "window-timestamped" -> lines.add(text(key, 8) + " " + key.getLong() + " " + timed(value));
      case "window-duplicates" -> lines.add(text(key, 12) + " " + key.getLong() + " " + text(value, 0));
      case "session" -> {
        String owner = text(key, 16);
        long end = key.getLong();
        lines.add(owner + " " + key.getLong() + " " + end + " " + text(value, 0));
      }
      case "fk-subscription" -> {
        key.getInt();
        boolean hasHash = value.get() >= 0;
        value.get();
        long[] hash = hasHash ? new long[] {value.getLong(), value.getLong()} : null;
        lines.add(text(key, 0) + " " + text(value, 4) + " " + value.getInt() + " " + Arrays.toString(hash));
      }
      case "outer-join" -> {
        long time = key.getLong();
        boolean isLeft = key.get() == 1;
        String owner = text(key, 0);
        value.get();
        for (int count = value.getInt(); count > 0; count--) {
          int length = value.getInt() - 1;
          value.get();
          lines.add(owner + " " + time + " " + isLeft + " " + text(value, value.remaining() - length));
        }
      }
      default -> throw new IllegalArgumentException("there is no type " + type);
    }
  }

  private static void versions(Map<ByteBuffer, byte[]> state, List<String> lines) {
    Map<String, TreeMap<Long, byte[]>> histories = new HashMap<>();
    state.forEach(
        (whole, value) -> {
          ByteBuffer key = whole.duplicate();
          histories.computeIfAbsent(text(key, 8), owner -> new TreeMap<>()).put(key.getLong(), value);
        });
    histories.forEach(
        (owner, history) ->
            history.forEach(
                (from, value) -> {
                  Long until = history.higherKey(from);
                  if (!Arrays.equals(value, DELETED)) {
                    lines.add(owner + " " + from + " " + (until == null ? -1 : until) + " " + text(ByteBuffer.wrap(value), 0));
                  }
                }));
  }

  private static String timed(ByteBuffer value) {
    long time = value.getLong();
    return text(value, 0) + " " + time;
  }

  /** Takes all that is left but for the last {@code keep} bytes. */
  private static String text(ByteBuffer bytes, int keep) {
    byte[] text = new byte[bytes.remaining() - keep];
    bytes.get(text);
    return new String(text, StandardCharsets.UTF_8);
  }
}
