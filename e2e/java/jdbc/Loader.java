package jdbc;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * The baseline for pipelines: a consumer that loads orders through JDBC batches. It prints the seconds that it took.
 *
 * <p>Arguments: bootstrap servers, topic, record count, JDBC URL, format, Avro schema, and {@code insert} or
 * {@code upsert}.
 */
public final class Loader {
    private static final int ROWS_PER_TRANSACTION = 10_000;
    private static final String INSERT = "INSERT INTO orders (id, email, order_date, total) VALUES (?, ?, ?, ?)";
    private static final String ON_CONFLICT = " ON CONFLICT (id) DO UPDATE SET email = excluded.email,"
            + " order_date = excluded.order_date, total = excluded.total";

    private Loader() {}

    public static void main(String[] args) throws Exception {
        Parser parser = Parser.of(args[4], args[5]);
        String sql = args[6].equals("upsert") ? INSERT + ON_CONFLICT : INSERT;
        try (KafkaConsumer<byte[], byte[]> consumer = consumer(args[0]);
                Connection database = DriverManager.getConnection(args[3] + "&reWriteBatchedInserts=true");
                PreparedStatement rows = database.prepareStatement(sql);
                PreparedStatement rejects = database.prepareStatement("INSERT INTO bad_orders VALUES (?, ?)")) {
            database.setAutoCommit(false);
            List<TopicPartition> partitions = new ArrayList<>();
            consumer.partitionsFor(args[1]).forEach(p -> partitions.add(new TopicPartition(p.topic(), p.partition())));
            consumer.assign(partitions);

            long started = System.nanoTime();
            long left = Long.parseLong(args[2]);
            while (left > 0) {
                for (ConsumerRecord<byte[], byte[]> record : consumer.poll(Duration.ofMillis(100))) {
                    add(parser, record.value(), rows, rejects);
                    if (--left % ROWS_PER_TRANSACTION == 0) {
                        rows.executeBatch();
                        rejects.executeBatch();
                        database.commit();
                    }
                }
            }
            System.out.println((System.nanoTime() - started) / 1e9);
        }
    }

    private static void add(Parser parser, byte[] value, PreparedStatement rows, PreparedStatement rejects)
            throws Exception {
        Parser.Order order;
        try {
            order = parser.parse(value);
        } catch (Exception bad) {
            rejects.setBytes(1, value);
            rejects.setString(2, bad.getMessage());
            rejects.addBatch();
            return;
        }
        rows.setLong(1, order.id());
        rows.setString(2, order.email());
        rows.setObject(3, order.day());
        rows.setDouble(4, order.total());
        rows.addBatch();
    }

    private static KafkaConsumer<byte[], byte[]> consumer(String servers) {
        Map<String, Object> settings = new HashMap<>();
        settings.put("bootstrap.servers", servers);
        settings.put("auto.offset.reset", "earliest");
        settings.put("isolation.level", "read_committed");
        settings.put("max.poll.records", ROWS_PER_TRANSACTION);
        settings.put("max.partition.fetch.bytes", 4 << 20);
        settings.put("receive.buffer.bytes", -1);
        return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }
}
