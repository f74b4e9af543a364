use serde_json::{Value as Json, json};

use super::*;
use crate::kafka::batch::{Headers, put_headers};
use crate::pipeline::preview::TextRows;

fn mapping(source: Json, postgres: Json) -> Result<Mapping, String> {
    let mut spec = json!({
        "kafka": {"bootstrapServers": "unused:1"},
        "source": source,
        "destination": {"postgres": postgres},
    });
    spec["destination"]["postgres"]["table"] = "t".into();
    spec["destination"]["postgres"]["connectionSecretRef"] = json!({"name": "db"});
    Mapping::new(&serde_json::from_value(spec).unwrap(), "orders")
}

/// Each row as `a|b`, or the reason for the refusal.
fn run(mapping: Mapping, key: Option<&[u8]>, value: Option<&[u8]>) -> Result<Vec<String>, String> {
    let mut headers = Vec::new();
    put_headers(&mut headers, [(&b"Trace"[..], Some(&b"t-1"[..]))].into_iter());
    let record = Record { offset: 9, timestamp: 1_750_000_000_123, key, value, headers: Headers(&headers), body: &[] };
    let (mut converter, mut rows) = (Converter::new(Arc::new(mapping), None), TextRows::default());
    if let Outcome::Refused(fault) = futures::executor::block_on(converter.convert(2, &record, &mut rows)).unwrap() {
        return Err(fault.reason);
    }
    let line =
        |row: &Vec<Option<String>>| Vec::from_iter(row.iter().map(|cell| cell.as_deref().unwrap_or("NULL"))).join("|");
    Ok(rows.0.iter().map(line).collect())
}

fn orders(format: Json, value: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
    let fields = json!([{"name": "id", "type": "bigint"}, {"name": "item", "type": "string"}]);
    run(mapping(json!({"format": format, "fields": fields}), json!({})).unwrap(), None, Some(value.as_ref()))
}

fn one(field: Json, value: &str) -> Result<String, String> {
    let mapping = mapping(json!({"format": {"type": "Json"}, "fields": [field]}), json!({})).unwrap();
    run(mapping, None, Some(format!(r#"{{"v":{value}}}"#).as_bytes())).map(|rows| rows.concat())
}

#[test]
fn json_gives_the_same_rows_however_it_is_laid_out() {
    for value in [
        "[{\"id\":1,\"item\":\"é\"},{\"id\":2}]",
        "{\"id\":\" 1 \",\"item\":\"\\u00e9\"}\n{\"id\":2.0,\"item\":null}",
        "[\n  {\"id\": 1, \"item\": \"é\"},\n  {\"schema\": null, \"payload\": {\"id\": 2}}\n]",
    ] {
        assert_eq!(orders(json!({"type": "Json"}), value).unwrap(), ["1|é", "2|NULL"], "{value}");
    }
}

/// Each way of typing a record, with each way of saving it.
#[test]
fn every_format_gives_the_same_rows_as_people_write_and_save_it() {
    let xml = "<all>\n<o><id>17</id><prénom>Zoé &amp; 日本</prénom><οδός>2.5</οδός></o>\n<o><id>2</id></o>\n</all>";
    let json = "{\"id\":17,\"prénom\":\"Zoé & 日本\",\"οδός\":2.5}\n{\"id\":2}";
    let csv = "17,Zoé & 日本,2.5\n2,,";
    let headed = format!("id,prénom,οδός\n{csv}");
    let in_any =
        [("\n", "\n \n\n"), ("prénom", "PRÉNOM"), ("prénom", "pre\u{301}nom"), ("οδός", "ΟΔΌΣ"), ("2.5", "25e-1")];
    let in_csv =
        [(",", " , "), ("17", "\"17\""), ("17", "17\u{a0}"), ("\n", "\n,,\n"), ("\n", "\r"), ("id", "\" Id \"")];
    let in_json = [(":", " :\t"), ("17", "\"17\""), ("2.5", "\" 2.50\""), ("\"id\"", "\" ID \""), ("é", "\\u00e9")];
    let in_xml = [
        ("<all>", "<?xml version='1.0'?><!-- orders --><all xmlns='urn:a'>"),
        ("<id>17</id>", "<n:ID xmlns:n='urn:a'> 17 </n:ID>"),
        ("Zoé", "Zo&#233;"),
        ("&amp;", "<![CDATA[&]]>"),
        ("><", ">\n  <"),
    ];
    let fields = [("id", "bigint"), ("prénom", "string"), ("οδός", "double")];
    let fields = fields.map(|(name, kind)| json!({"name": name, "type": kind}));
    for (format, clean, own) in [
        (json!({"type": "Json"}), json, &in_json[..]),
        (json!({"type": "Csv"}), csv, &in_csv),
        (json!({"type": "Csv", "header": true}), &headed, &in_csv),
        (json!({"type": "Xml", "rowElement": "o"}), xml, &in_xml),
    ] {
        for typed in in_any.iter().chain(own).map(|(from, to)| clean.replace(from, to)) {
            let marked = format!("\u{feff}{typed}");
            for saved in [
                typed.clone().into_bytes(),
                format!("\n {typed}\n\n").replace('\n', "\r\n").into_bytes(),
                format!("\u{feff}{marked}").into_bytes(),
                marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                marked.into_bytes(),
            ] {
                let mapping = mapping(json!({"format": format, "fields": fields}), json!({})).unwrap();
                let rows = run(mapping, None, Some(&saved));
                assert_eq!(rows, Ok(vec!["17|Zoé & 日本|2.5".into(), "2|NULL|NULL".into()]), "{typed}");
            }
        }
    }
}

#[test]
fn another_delimiter_is_named_where_columns_go_by_position() {
    let fields = json!([{"name": "a", "type": "string", "path": "[0]"}, {"name": "b", "type": "int", "path": "[2]"}]);
    let mapping = mapping(json!({"format": {"type": "Csv"}, "fields": fields}), json!({})).unwrap();
    assert!(run(mapping, None, Some(b"x;y;3")).unwrap_err().contains("if ';' separates them"));
}

#[test]
fn declared_encoding_is_honoured_and_never_guessed() {
    assert_eq!(orders(json!({"type": "Csv", "encoding": "ISO-8859-1"}), b"1,\xE9").unwrap(), ["1|é"]);
    assert_eq!(orders(json!({"type": "Csv", "encoding": "utf-16be"}), b"\x001\x00,\x00\xE9").unwrap(), ["1|é"]);
    assert!(orders(json!({"type": "Csv"}), b"1,\xE9").unwrap_err().contains("not UTF-8 text"));
}

#[test]
fn refusal_names_the_cause_and_quotes_nothing() {
    for (format, value, cause) in [
        ("Json", "{\"id\":1}\n{\"id\":\"secret\"}", "line 2: field id (bigint) is not a number"),
        ("Json", r#"{"order":{"id":"secret"}}"#, "without any of the fields"),
        ("Json", r#""secret""#, "a string, where an object is expected"),
        ("Json", "1,secret", "not valid JSON"),
        ("Json", "", "the value is empty"),
        ("Json", r#"{"id":1,"item":"secret\u0000"}"#, "field item (string) has a NUL"),
        ("Csv", "1;secret", "1 columns, not 2; if ';' separates them"),
        ("Csv", "ID,item\n1,secret", "set format.header to true"),
        ("Xml", "<o><id>1</id><id>secret</id></o>", "ambiguous"),
        ("Avro", r#"{"id":"secret"}"#, "not Avro"),
    ] {
        let reason = orders(json!({"type": format}), value).unwrap_err();
        assert!(reason.contains(cause) && !reason.contains("secret"), "{reason}");
    }
}

#[test]
fn value_is_kept_exactly_or_refused() {
    for (kind, value, expected) in [
        ("tinyint", "-128", Ok("-128")),
        ("tinyint", "128", Err("out of range")),
        ("int", "\"\"", Ok("NULL")),
        ("DECIMAL(5, 2)", "1.5", Ok("1.50")),
        ("decimal(2,2)", "-5e-2", Ok("-0.05")),
        ("decimal(5,2)", "1.005", Err("would be rounded")),
        ("decimal(5,2)", "1000", Err("out of range")),
        ("varchar(3)", "\"été\"", Ok("été")),
        ("char(3)", "\"abc \"", Err("4 characters")),
        ("boolean", "\"Yes\"", Ok("true")),
        ("boolean", "2", Err("is not true")),
        ("string", "1.10", Ok("1.10")),
        ("json", "\"a\"", Ok("\"a\"")),
        ("uuid", "\"0123456789ABCDEF0123456789abcdef\"", Ok("01234567-89ab-cdef-0123-456789abcdef")),
        ("timestamptz", "\"2025-06-15T10:30:00+02:00\"", Ok("2025-06-15T08:30:00Z")),
        ("double", "\"1,234\"", Err("decimals or thousands")),
        ("date", "\"01/02/2025\"", Err("never guessed")),
    ] {
        match (one(json!({"name": "v", "type": kind}), value), expected) {
            (Err(reason), Err(cause)) => assert!(reason.contains(cause), "{reason}"),
            (found, _) => assert_eq!(found.as_deref().map_err(String::as_str), expected, "{kind}"),
        }
    }
}

#[test]
fn decimal_comma_applies_to_text_alone() {
    let total = |value| one(json!({"name": "v", "type": "double", "format": "decimal-comma"}), value);
    assert_eq!(total("\"1,5\"").unwrap(), "1.5");
    assert_eq!(total("1.5").unwrap(), "1.5");
    assert!(total("\"1.500\"").is_err());
}

#[test]
fn paths_reach_everything_in_a_record() {
    let paths = ["a.b[1]", "$key.id", "$headers.trace", "$topic", "$partition", "$offset", "$timestamp", "$value"];
    let field = |(at, path)| json!({"name": format!("c{at}"), "type": "string", "path": path});
    let fields = Vec::from_iter(paths.iter().enumerate().map(field));
    let mapping = mapping(json!({"format": {"type": "Json"}, "keyFormat": "Json", "fields": fields}), json!({}));
    let rows = run(mapping.unwrap(), Some(br#"{"id":7}"#), Some(br#"{"a":{"b":[0,5]}}"#)).unwrap();
    assert_eq!(rows, [r#"5|7|t-1|orders|2|9|2025-06-15T15:06:40.123Z|{"a":{"b":[0,5]}}"#]);
}

#[test]
fn tombstone_takes_its_key_fields_from_the_key() {
    let delete = |key_format: &str, key: Option<&[u8]>| {
        let fields = json!([{"name": "id", "type": "bigint"}, {"name": "item", "type": "string"}]);
        let source = json!({"format": {"type": "Json"}, "keyFormat": key_format, "fields": fields});
        run(mapping(source, json!({"keyFields": ["id"], "deleteOnTombstone": true})).unwrap(), key, None)
    };
    assert_eq!(delete("Text", Some(b"7")).unwrap(), ["7|NULL"]);
    assert_eq!(delete("Integer", Some(&(-7_i32).to_be_bytes())).unwrap(), ["-7|NULL"]);
    assert_eq!(delete("Json", Some(br#"{"schema":{},"payload":{"id":7}}"#)).unwrap(), ["7|NULL"]);
    assert!(delete("Text", None).unwrap_err().contains("in a tombstone's key, field id (bigint) is missing"));
}

#[test]
fn spec_that_cannot_work_is_refused_with_the_field() {
    for (field, cause) in [
        (json!({"name": "xmin", "type": "int"}), "reserves"),
        (json!({"name": "ID", "type": "int"}), "same name"),
        (json!({"name": "é".repeat(32), "type": "int"}), "63 bytes"),
        (json!({"name": "a", "type": "decimal(2,3)"}), "scale"),
        (json!({"name": "a", "type": "date", "format": "dd/MM/yyyy"}), "%d/%m/%Y"),
        (json!({"name": "a", "type": "timestamptz", "timeZone": "Paris"}), "Europe/Paris"),
        (json!({"name": "a", "type": "int", "path": "$key.a"}), "keyFormat"),
    ] {
        let source = json!({"format": {"type": "Json"}, "fields": [{"name": "id", "type": "int"}, field]});
        let error = mapping(source, json!({})).err().unwrap();
        assert!(error.starts_with("field ") && error.contains(cause), "{error}");
    }
}
