//! Each format and each type, all the way into PostgreSQL.

use anyhow::Result;
use apache_avro::types::Value as Avro;
use causey_e2e::SchemaRegistry;
use causey_e2e::pipeline::Rig;
use serde_json::json;

const REASONS: &str = "SELECT kafka_offset, reason FROM orders_rejects ORDER BY 1";

#[tokio::test]
async fn every_type_comes_back_as_it_was_written() -> Result<()> {
    let cases = [
        ("string", r#""été \"\\ 日本""#, r#"été "\ 日本"#),
        ("boolean", "true", "t"),
        ("tinyint", "-128", "-128"),
        ("smallint", "32767", "32767"),
        ("int", "-2147483648", "-2147483648"),
        ("bigint", "9223372036854775807", "9223372036854775807"),
        ("float", "0.1", "0.1"),
        ("double", "1.7976931348623157e308", "1.7976931348623157e+308"),
        ("decimal(38,10)", "-1234567890123456789012345678.0123456789", "-1234567890123456789012345678.0123456789"),
        ("decimal(9,8)", "5e-7", "0.00000050"),
        ("decimal(9,0)", "12e7", "120000000"),
        ("decimal(3,2)", "0", "0.00"),
        ("varchar(3)", r#""été""#, "été"),
        ("char(3)", r#""ab""#, "ab "),
        ("date", r#""1969-07-20""#, "1969-07-20"),
        ("timestamp", r#""1999-12-31 23:59:59.999999""#, "1999-12-31 23:59:59.999999"),
        ("timestamptz", r#""2025-06-15T10:30:00+02:00""#, "2025-06-15 08:30:00+00"),
        ("uuid", r#""01234567-89AB-cdef-0123-456789abcdef""#, "01234567-89ab-cdef-0123-456789abcdef"),
        ("json", r#"{"b": [1.10], "a":null}"#, r#"{"b": [1.10], "a":null}"#),
        ("xml", r#""<a>1</a>""#, "<a>1</a>"),
    ];
    let each =
        |part: fn(usize, (&str, &str, &str)) -> String| Vec::from_iter((0..).zip(cases).map(|(at, c)| part(at, c)));
    let fields = each(|at, (kind, ..)| format!("c{at} {kind}")).join(", ");
    let record = format!(r#"{{"id":1,{}}}"#, each(|at, (_, json, _)| format!(r#""c{at}":{json}"#)).join(","));
    let expected =
        [format!("1|{}", each(|_, (.., text)| text.into()).join("|")), format!("2{}", "|NULL".repeat(cases.len()))];
    // Upserts take another way into the table.
    for keys in [json!([]), json!(["id"])] {
        let mut rig = Rig::new(1, &format!("id int, {fields}")).await?;
        rig.postgres_spec()["keyFields"] = keys;
        rig.produce([&record, r#"{"id":2}"#]).await?;
        rig.load().await?;
        assert_eq!(rig.sql(REASONS).await?, [""; 0]);
        assert_eq!(rig.sql("SET timezone = UTC; SELECT * FROM orders ORDER BY id").await?, expected);
    }
    Ok(())
}

/// <https://github.com/confluentinc/kafka-connect-jdbc/issues/674>
#[tokio::test]
async fn epoch_microseconds_load_only_when_declared() -> Result<()> {
    let mut rig = Rig::new(1, "declared timestamp, bare timestamp").await?;
    rig.spec["source"]["fields"][0]["format"] = "epoch-micros".into();
    rig.produce([r#"{"declared":1750000000123456}"#, r#"{"bare":1750000000123456}"#]).await?;
    rig.load().await?;
    assert_eq!(rig.sql("SELECT declared FROM orders").await?, ["2025-06-15 15:06:40.123456"]);
    assert!(
        rig.sql(REASONS).await?[0].starts_with("1|field bare (timestamp) is a number, whose unit is never guessed")
    );
    Ok(())
}

/// <https://github.com/redpanda-data/connect/issues/3157> and <https://github.com/redpanda-data/connect/issues/1038>
#[tokio::test]
async fn csv_with_a_marked_header_and_irregular_quotes() -> Result<()> {
    let mut rig = Rig::new(1, "id int, item string").await?;
    rig.spec["source"]["format"] = json!({"type": "Csv", "header": true});
    let lines = [r#"2,5" nail"#, r#"3,"a,""b""""#, r#"4,"open"#].map(|line| format!("id,item\r\n{line}"));
    rig.produce(["\u{feff}\"id\"\n1".to_owned()].into_iter().chain(lines)).await?;
    rig.load().await?;
    assert_eq!(rig.sql("SELECT * FROM orders ORDER BY id").await?, ["1|NULL", r#"2|5" nail"#, r#"3|a,"b""#]);
    assert_eq!(
        rig.sql(REASONS).await?,
        ["3|the value is not valid CSV: the quote that opens column 2 is never closed"]
    );
    Ok(())
}

/// <https://github.com/redpanda-data/connect/issues/3928>
#[tokio::test]
async fn xml_names_that_differ_only_by_prefix_are_ambiguous() -> Result<()> {
    let mut rig = Rig::new(1, "id int, _xml string").await?;
    rig.spec["source"]["format"] = json!({"type": "Xml", "encoding": "ISO-8859-1"});
    let both = br#"<r xmlns:a="u" xmlns:b="v"><a:id>1</a:id><b:id>2</b:id></r>"#;
    let lone = b"<?xml version='1.0' encoding='ISO-8859-1'?><r xmlns:a='u'><a:id>3</a:id>\xE9</r>";
    rig.produce([&both[..], lone]).await?;
    rig.load().await?;
    assert_eq!(rig.sql("SELECT * FROM orders").await?, ["3|<r xmlns:a='u'><a:id>3</a:id>é</r>"]);
    assert!(rig.sql(REASONS).await?[0].starts_with("0|the value is ambiguous"));
    Ok(())
}

#[tokio::test]
async fn avro_follows_each_records_schema_and_waits_for_the_registry() -> Result<()> {
    let (mut rig, registry) =
        (Rig::new(1, "id bigint, day date, total decimal(9,2)").await?, SchemaRegistry::start().await?);
    registry.require_password("reader", "sesame");
    (rig.secret["username"], rig.secret["password"]) = ("reader".into(), "sesame".into());
    rig.spec["kafka"]["schemaRegistry"] = json!({"url": registry.url(), "secretRef": {"name": "orders-db"}});
    rig.spec["source"]["format"] = json!({"type": "Avro"});

    let order = |fields| json!({"type": "record", "name": "Order", "fields": fields}).to_string();
    let id = json!({"name": "id", "type": "long"});
    let day = json!({"name": "day", "type": ["null", {"type": "int", "logicalType": "date"}]});
    let total =
        json!({"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}});
    let old = registry.serializer("orders-value", &order(json!([id])))?;
    let new = registry.serializer("orders-value", &order(json!([total, day, id])))?;
    let record = |id| {
        let fields = [("id", Avro::Long(id)), ("day", Avro::Date(20254)), ("total", Avro::Bytes(vec![0x61, 0xA7]))];
        Avro::Record(fields.map(|(name, value)| (name.to_owned(), value)).into())
    };
    registry.register("count", r#"{"type":"record","name":"Count","fields":[{"name":"n","type":"int"}]}"#);
    let references = json!([{"name": "Count", "subject": "count", "version": 1}]);
    let schema = order(json!([{"name": "count", "type": "Count"}, id]));
    let referring = registry.register_entry("orders-value", json!({"schema": schema, "references": references})) as u8;
    rig.produce([old(record(1))?, new(record(2))?, vec![0, 0, 0, 0, referring, 2, 6], vec![0, 0, 0, 0, 99, 2]]).await?;

    registry.set_down(true);
    let replica = rig.start().await?;
    replica.until("RegistryUnavailable").await?;
    registry.set_down(false);
    rig.until_loaded().await?;
    assert_eq!(
        rig.sql("SELECT * FROM orders ORDER BY id").await?,
        ["1|NULL|NULL", "2|2025-06-15|249.99", "3|NULL|NULL"]
    );
    assert_eq!(
        rig.sql(REASONS).await?,
        ["3|the value is written with schema 99, which the schema registry does not know"]
    );
    replica.stop().await?;

    rig.secret["password"] = "wrong".into();
    rig.produce([old(record(4))?]).await?;
    assert!(rig.run_until("RegistryRefused").await?.contains("401"));
    assert_eq!(rig.sql("SELECT count(*) FROM orders_rejects").await?, ["1"]);
    Ok(())
}
