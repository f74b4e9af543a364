package view;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.Properties;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.Decoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.avro.util.Utf8;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Orders in a schema registry's framing, under {@code avro.schema} and {@code avro.id}. No registry is asked. */
final class AvroOrders {
  static final Utf8 FRANCE = new Utf8("FR");
  private static final int FRAME_BYTES = 5;

  private final byte[] frame;
  private final Schema whole;
  private final Schema shown;
  private final GenericDatumReader<GenericRecord> reader;
  private final GenericDatumWriter<GenericRecord> wholeWriter;
  private final GenericDatumWriter<GenericRecord> shownWriter;

  private AvroOrders(int id, Schema schema) {
    frame = ByteBuffer.allocate(FRAME_BYTES).put((byte) 0).putInt(id).array();
    whole = schema;
    var kept = schema.getFields().stream().filter(field -> !field.name().equals("email"));
    shown = Schema.createRecord("Shown", null, null, false, kept.map(f -> new Schema.Field(f, f.schema())).toList());
    reader = new GenericDatumReader<>(whole, whole, new GenericData().setFastReaderEnabled(true));
    wholeWriter = new GenericDatumWriter<>(whole);
    shownWriter = new GenericDatumWriter<>(shown);
  }

  /** Null if the settings name no schema. */
  static AvroOrders from(Properties settings) {
    String schema = settings.getProperty("avro.schema");
    return schema == null
        ? null
        : new AvroOrders(Integer.parseInt(settings.getProperty("avro.id")), new Schema.Parser().parse(schema));
  }

  Serde<GenericRecord> serde() {
    return Serdes.serdeFrom(
        (topic, order) -> write(order),
        (topic, bytes) -> read(DecoderFactory.get().binaryDecoder(bytes, FRAME_BYTES, bytes.length - FRAME_BYTES, null)));
  }

  GenericRecord withoutEmail(GenericRecord order) {
    GenericRecord result = new GenericData.Record(shown);
    shown.getFields().forEach(field -> result.put(field.pos(), order.get(field.name())));
    return result;
  }

  byte[] fromJson(byte[] json) {
    try {
      return write(read(DecoderFactory.get().jsonDecoder(whole, new ByteArrayInputStream(json))));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private GenericRecord read(Decoder decoder) {
    try {
      return reader.read(null, decoder);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private byte[] write(GenericRecord order) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream(128);
    bytes.writeBytes(frame);
    try {
      (order.getSchema() == whole ? wholeWriter : shownWriter)
          .write(order, EncoderFactory.get().directBinaryEncoder(bytes, null));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return bytes.toByteArray();
  }
}
