package jdbc;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.ByteArrayInputStream;
import java.nio.charset.StandardCharsets;
import java.time.LocalDate;
import javax.xml.stream.XMLInputFactory;
import javax.xml.stream.XMLStreamConstants;
import javax.xml.stream.XMLStreamReader;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;

/** Reads an order in one format, with a fast library for it. */
interface Parser {
    record Order(long id, String email, LocalDate day, double total) {}

    /** The fields that the table has, as Jackson binds them. */
    final class Fields {
        public long id;
        public String email;
        public String order_date;
        public double total;

        Order order() {
            return new Order(id, email, LocalDate.parse(order_date), total);
        }
    }

    Order parse(byte[] value) throws Exception;

    static Parser of(String format, String avroSchema) {
        return switch (format) {
            case "Json" -> json();
            case "Csv" -> csv();
            case "Xml" -> xml();
            default -> avro(new Schema.Parser().parse(avroSchema));
        };
    }

    private static Parser json() {
        ObjectReader reader =
                new ObjectMapper().disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES).readerFor(Fields.class);
        return value -> reader.<Fields>readValue(value).order();
    }

    /** It knows nothing of quotes, which only makes it faster. */
    private static Parser csv() {
        return value -> {
            String[] cells = new String(value, StandardCharsets.UTF_8).split(",");
            return new Order(
                    Long.parseLong(cells[0]), cells[1], LocalDate.parse(cells[2]), Double.parseDouble(cells[3]));
        };
    }

    private static Parser xml() {
        // This finds Woodstox on the class path, which is several times faster than the JDK's own parser.
        XMLInputFactory factory = XMLInputFactory.newFactory();
        return value -> {
            XMLStreamReader reader = factory.createXMLStreamReader(new ByteArrayInputStream(value));
            Fields fields = new Fields();
            while (reader.hasNext()) {
                if (reader.next() == XMLStreamConstants.START_ELEMENT) {
                    switch (reader.getLocalName()) {
                        case "id" -> fields.id = Long.parseLong(reader.getElementText());
                        case "email" -> fields.email = reader.getElementText();
                        case "order_date" -> fields.order_date = reader.getElementText();
                        case "total" -> fields.total = Double.parseDouble(reader.getElementText());
                        default -> {}
                    }
                }
            }
            reader.close();
            return fields.order();
        };
    }

    private static Parser avro(Schema schema) {
        GenericData data = new GenericData().setFastReaderEnabled(true);
        GenericDatumReader<GenericRecord> reader = new GenericDatumReader<>(schema, schema, data);
        GenericRecord reused = new GenericData.Record(schema);
        BinaryDecoder decoder = DecoderFactory.get().binaryDecoder(new byte[0], null);
        return value -> {
            GenericRecord order =
                    reader.read(reused, DecoderFactory.get().binaryDecoder(value, 5, value.length - 5, decoder));
            return new Order(
                    (Long) order.get(0),
                    order.get(1).toString(),
                    LocalDate.ofEpochDay((Integer) order.get(2)),
                    (Double) order.get(3));
        };
    }
}
