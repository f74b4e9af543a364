//! Tables that exist already, or change.

use anyhow::Result;
use causey_e2e::pipeline::Rig;
use serde_json::json;

use super::ids;

/// <https://github.com/confluentinc/kafka-connect-jdbc/issues/671>
#[tokio::test]
async fn names_are_kept_as_spelt_and_stay_text() -> Result<()> {
    let mut rig = Rig::new(1, "userId int, order int, größe int").await?;
    let odd = r#"a'b"; --\"#;
    rig.spec["source"]["fields"][2]["name"] = odd.into();
    rig.spec["source"]["fields"][2]["path"] = "größe".into();
    rig.spec["source"]["groupId"] = format!("{} {odd}", rig.group).into();
    let postgres = rig.postgres_spec();
    (postgres["table"], postgres["schema"], postgres["keyFields"]) = ("Orders".into(), odd.into(), json!(["userId"]));
    rig.produce([r#"{"userId":1,"order":2,"Größe":3}"#, r#"{"userId":2,"größe":"x"}"#]).await?;
    rig.sql(r#"SET search_path = "a'b""; --\""#).await?;
    rig.load().await?;
    assert_eq!(rig.sql(r#"SELECT "userId", "order", "a'b""; --\" FROM "Orders""#).await?, ["1|2|3"]);
    assert_eq!(rig.sql(r#"SELECT field FROM "Orders_rejects""#).await?, [odd]);
    Ok(())
}

#[tokio::test]
async fn existing_table_keeps_its_rows_and_wider_columns_and_gains_a_new_one() -> Result<()> {
    let fields = "ID int, n smallint, f float, doc json, mood string, code varchar(2), at timestamp, added string";
    for keys in [json!([]), json!(["ID"])] {
        let mut rig = Rig::new(1, fields).await?;
        rig.postgres_spec()["keyFields"] = keys;
        rig.sql(
            "CREATE TYPE mood AS ENUM ('fine'); CREATE DOMAIN code AS varchar(5);
             CREATE TABLE orders (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n numeric(9,1), f float8, doc jsonb,
                                  mood mood, code code, at timestamp(3), own text NOT NULL DEFAULT 'kept');
             INSERT INTO orders DEFAULT VALUES",
        )
        .await?;
        let full = r#"{"id":2,"n":-300,"f":0.1,"doc":{"a":1},"mood":"fine","code":"FR","at":"2025-06-15T10:30:00.5","added":"x"}"#;
        rig.produce([full, r#"{"id":3,"mood":"secret"}"#, r#"{"id":4,"at":"2025-06-15T10:30:00.0005"}"#]).await?;
        rig.load().await?;
        let rows = rig.sql("SELECT * FROM orders ORDER BY id").await?;
        assert_eq!(rows[0], "1|NULL|NULL|NULL|NULL|NULL|NULL|kept|NULL");
        assert_eq!(rows[1..], [r#"2|-300.0|0.1|{"a": 1}|fine|FR|2025-06-15 10:30:00.5|kept|x"#]);
        let rejects = rig.sql("SELECT field, reason LIKE '%secret%' FROM orders_rejects ORDER BY kafka_offset").await?;
        assert_eq!(rejects, ["mood|f", "at|f"]);
    }
    Ok(())
}

#[tokio::test]
async fn table_that_cannot_take_the_fields_stalls_and_is_left_alone() -> Result<()> {
    let mut rig = Rig::new(1, "id bigint, added string").await?;
    rig.postgres_spec()["keyFields"] = json!(["id"]);
    for (columns, expected) in [
        ("id int PRIMARY KEY", "of type integer, which cannot hold every bigint"),
        ("id float8 PRIMARY KEY", "alter the column to bigint"),
        ("id bigint", r#"run CREATE UNIQUE INDEX ON "public"."orders" ("id")"#),
        ("id bigint PRIMARY KEY, other int NOT NULL", r#""other" that is NOT NULL"#),
    ] {
        rig.sql(&format!("DROP TABLE IF EXISTS orders; CREATE TABLE orders ({columns})")).await?;
        let message = rig.run_until("TableMismatch").await?;
        assert!(message.contains(expected), "{message}");
        assert!(rig.sql("SELECT added FROM orders").await.is_err());
    }
    Ok(())
}

#[tokio::test]
async fn unlogged_table_is_refused_since_a_crash_would_lose_its_rows() -> Result<()> {
    let rig = Rig::new(1, "id int").await?;
    let partitioned =
        "CREATE TABLE orders (id int) PARTITION BY RANGE (id); CREATE UNLOGGED TABLE rest PARTITION OF orders DEFAULT";
    for table in ["CREATE UNLOGGED TABLE orders (id int)", partitioned] {
        rig.sql(&format!("DROP TABLE IF EXISTS orders; {table}")).await?;
        assert!(rig.run_until("TableMismatch").await?.contains("is unlogged"));
    }
    Ok(())
}

#[tokio::test]
async fn column_altered_under_a_running_pipeline_never_gets_the_old_types_bytes() -> Result<()> {
    let rig = Rig::new(1, "id double").await?;
    let replica = rig.start().await?;
    replica.until("Consuming").await?;
    rig.sql("ALTER TABLE orders ALTER id TYPE bigint").await?;
    rig.produce(ids([1])).await?;
    replica.until("TableMismatch").await?;
    assert_eq!(rig.sql("SELECT * FROM orders").await?, [""; 0]);
    replica.stop().await
}

#[tokio::test]
async fn role_with_the_documented_grants_loads_under_row_level_security() -> Result<()> {
    let mut rig = Rig::new(1, "id int").await?;
    rig.load().await?;
    let role = format!("loader_{}", rig.database_name);
    rig.sql(&format!(
        "CREATE ROLE {role} LOGIN; GRANT INSERT ON orders, orders_rejects TO {role};
         GRANT SELECT, INSERT, UPDATE, DELETE ON causey_offsets TO {role};
         ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY everything ON orders USING (true)"
    ))
    .await?;
    rig.secret["uri"] = rig.secret["uri"].as_str().unwrap().replace("postgres@", &format!("{role}@")).into();
    rig.produce(ids([1, 2]).chain(["x".into()])).await?;
    rig.load().await?;
    assert_eq!(rig.sql("SELECT * FROM orders ORDER BY id").await?, ["1", "2"]);
    Ok(())
}

#[tokio::test]
async fn stored_format_1_still_opens_and_a_newer_one_is_refused() -> Result<()> {
    let rig = Rig::new(1, "id int").await?;
    rig.produce(ids(0..3).chain(["x".into()])).await?;
    let client = causey::kafka::Client::new(causey::kafka::Settings::plain(rig.kafka.bootstrap()));
    let id = client.topic(&rig.topic).await?.unwrap().id;
    rig.sql(include_str!("samples/format-1.sql")).await?;
    rig.sql(&format!("UPDATE causey_offsets SET topic = '{}', topic_id = '{id}'", rig.topic)).await?;
    rig.load().await?;
    assert_eq!(rig.sql("SELECT * FROM orders; SELECT rows_loaded, rejects FROM causey_offsets").await?, ["2", "2|2"]);

    rig.sql("UPDATE causey_offsets SET format_version = 2; ALTER TABLE causey_offsets DROP epoch").await?;
    assert!(rig.run_until("NewerFormat").await?.contains("has format 2"));
    Ok(())
}
