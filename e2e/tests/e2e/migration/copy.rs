//! What translate and seed carry over.

use anyhow::Result;
use causey::kafka::{check, text};
use causey_e2e::migration::{BareApp, MigrationFile, STOPPED_AT};
use causey_e2e::{Kafka, Record, kafka};
use kafka_protocol::messages::ProduceRequest;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::records::{self, RecordBatchEncoder, RecordEncodeOptions, TimestampType};
use serde_json::json;

use super::evidence::{Traces, client, contents, ensure_copied, time, updates};
use super::segments::batches;

/// Null and empty keys, values and headers, repeated header names, and timestamps that run backwards.
fn awkward_records() -> Vec<Record> {
    let mut with_headers = Record::new("headers", "value").with_header("same", "1").with_header("same", "");
    with_headers.headers.push(("null".to_owned(), None));
    let records = [
        Record::new("key", "first").at(time(5_000)),
        Record::tombstone("key").at(time(4_000)),
        Record::new("key", "").at(1),
        Record::new("", [0, 255, 0]).at(time(6_000)),
        with_headers.at(time(3_000)),
        Record::new("large", "x".repeat(300_000)).at(time(7_000)),
    ];
    records.map(|record| record.in_partition(1)).into()
}

#[tokio::test]
async fn records_survive_whole_and_in_order_under_every_compression() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    for codec in codecs {
        let producer = app.kafka.producer(&[("compression.type", codec), ("batch.num.messages", "500")])?;
        kafka::send(&producer, &app.add_store(codec, &[]).await?, updates(0..3000, 100).chain(awkward_records()))
            .await?;
    }
    let source = Traces::of(app.kafka, &app.id).await?;

    MigrationFile::write(&app.spec(json!({})))?.migrate().await?;

    for (id, codec) in (0..).zip(codecs) {
        ensure_copied(&app, codec).await?;
        let written = batches(app.kafka, &app.target_changelog(codec), 0)?;
        let largest = written.iter().max_by_key(|batch| batch.header.count).expect("there is a batch");
        assert_eq!(largest.header.compression()? as i16, id, "{codec} is not kept");
    }
    assert_eq!(Traces::of(app.kafka, &app.id).await?, source);
    Ok(())
}

#[tokio::test]
async fn timestamp_zero_survives() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 1).await?;
    write_at_time_zero(app.kafka, &app.add_store("totals", &[]).await?).await?;
    MigrationFile::write(&app.spec(json!({})))?.migrate().await?;
    assert_eq!(
        contents(app.kafka, &app.target_changelog("totals")).await?,
        [Record::new("key", "value").in_partition(0).at(0)]
    );
    Ok(())
}

/// librdkafka would put the current time in its place.
async fn write_at_time_zero(kafka: &Kafka, topic: &str) -> Result<()> {
    let record = records::Record {
        transactional: false,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: -1,
        producer_id: -1,
        producer_epoch: -1,
        timestamp_type: TimestampType::Creation,
        offset: 0,
        sequence: -1,
        timestamp: 0,
        key: Some("key".into()),
        value: Some("value".into()),
        headers: Default::default(),
    };
    let mut batch = bytes::BytesMut::new();
    RecordBatchEncoder::encode(
        &mut batch,
        [&record],
        &RecordEncodeOptions { version: 2, compression: records::Compression::None },
    )?;
    let partition = PartitionProduceData::default().with_records(Some(batch.freeze()));
    let data = TopicProduceData::default().with_name(text(topic)).with_partition_data(vec![partition]);
    let request = ProduceRequest::default().with_acks(-1).with_timeout_ms(60_000).with_topic_data(vec![data]);
    let response = client(kafka).broker(1).await?.send(&request).await?;
    Ok(check(response.responses[0].partition_responses[0].error_code, None, || "write".into())?)
}

#[tokio::test]
async fn aborted_records_are_left_behind() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    let changelog = app.add_store("totals", &[]).await?;
    let (aborted, committed) = tokio::try_join!(
        app.kafka.begin(&changelog, updates(0..50, 10)),
        app.kafka.begin(&changelog, updates(50..80, 10))
    )?;
    committed.commit().await?;
    aborted.abort().await?;
    app.kafka.begin(&changelog, updates(80..90, 10)).await?.abort().await?;

    MigrationFile::write(&app.spec(json!({})))?.migrate().await?;

    ensure_copied(&app, "totals").await?;
    let everything =
        app.kafka.read_with(&app.target_changelog("totals"), &[("isolation.level", "read_uncommitted")]).await?;
    assert!(everything.iter().all(|record| (time(50)..time(80)).contains(&record.timestamp.unwrap_or(0))));
    Ok(())
}

#[tokio::test]
async fn target_topics_end_up_with_the_sources_configs() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    let configs = [
        ("cleanup.policy", "compact,delete"),
        ("retention.ms", "999999999999999"),
        ("min.compaction.lag.ms", "86400000"),
        ("max.message.bytes", "3000000"),
    ];
    let changelog = app.add_store("windows", &configs).await?;
    let producer = app.kafka.producer(&[("message.max.bytes", "3000000")])?;
    kafka::send(&producer, &changelog, [Record::new("beyond the default limit", vec![7; 2_000_000])]).await?;
    app.add_store("empty", &[]).await?;

    MigrationFile::write(&app.spec(json!({})))?.migrate().await?;

    ensure_copied(&app, "windows").await?;
    let found = app.kafka.topic_configs(&app.target_changelog("windows")).await?;
    for (name, value) in configs {
        assert_eq!(found[name], value);
    }
    let plain = app.kafka.topic_configs(&app.target_changelog("empty")).await?;
    assert!(!plain.contains_key("retention.ms") && !plain.contains_key("min.compaction.lag.ms"), "{plain:?}");
    assert_eq!(app.kafka.topics(&app.target).await?.into_values().collect::<Vec<_>>(), [2, 2]);
    Ok(())
}

/// Version 2, stream time 1000, and the store `totals` last emitted at 500.
pub const METADATA: &str = "AgAAAAAAAAPoAAAAAQAAAAZ0b3RhbHMAAAAAAAAB9A==";

#[tokio::test]
async fn offsets_keep_their_metadata_and_a_never_committed_partition_starts_at_its_log_start() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    let second = causey_e2e::unique("second-input");
    app.add_store("totals", &[]).await?;
    app.kafka.create_topic(&second, 2, &[("retention.ms", "-1")]).await?;
    app.kafka.produce(&second, updates(0..20, 20)).await?;
    app.kafka.delete_records_before(&second, 1, 3).await?;
    app.kafka.commit(&app.id, &second, &[(0, 7, METADATA)]).await?;

    MigrationFile::write(&app.spec(json!({"source": {"inputTopics": [app.input, second]}})))?.migrate().await?;

    let seeds = app.kafka.committed(&app.target, &second).await?;
    assert_eq!((seeds[&0].offset, &*seeds[&0].metadata, seeds[&1].offset), (7, METADATA, 3));
    assert!(app.kafka.committed(&app.target, &app.input).await?.values().map(|seed| seed.offset).eq([STOPPED_AT; 2]));
    Ok(())
}

/// Creates a repartition topic in whose partition 0 the app has processed 3 of 10 records. Returns its name and its
/// copy's.
pub async fn add_repartition_topic(app: &BareApp<'_>) -> Result<(String, String)> {
    let [source, target] = [&app.id, &app.target].map(|id| format!("{id}-by-key-repartition"));
    app.kafka.create_topic(&source, 2, &[("retention.ms", "-1")]).await?;
    app.kafka.produce(&source, updates(0..10, 1)).await?;
    app.kafka.commit(&app.id, &source, &[(0, 3, METADATA)]).await?;
    Ok((source, target))
}

/// What a group would read of a topic's partition 0, aborted records included.
pub async fn unprocessed(kafka: &Kafka, group: &str, topic: &str) -> Result<Vec<Record>> {
    let from = kafka.committed(group, topic).await?[&0].offset;
    let records = kafka.read_with(topic, &[("isolation.level", "read_uncommitted")]).await?.into_iter();
    Ok(records.filter(|record| record.offset >= from).map(|record| Record { offset: 0, ..record }).collect())
}

#[tokio::test]
async fn records_waiting_in_a_repartition_topic_are_carried_over() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    app.add_store("totals", &[]).await?;
    let (_, carried) = add_repartition_topic(&app).await?;

    MigrationFile::write(&app.spec(json!({})))?.migrate().await?;

    assert_eq!(unprocessed(app.kafka, &app.target, &carried).await?, Vec::from_iter(updates(3..10, 1)));
    assert_eq!(app.kafka.committed(&app.target, &carried).await?[&0].metadata, METADATA);
    Ok(())
}

#[tokio::test]
async fn many_partitions_are_copied_at_the_first_attempt() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 48).await?;
    let records = (0..4800).map(|n| Record::new(format!("key-{n}"), vec![b'v'; 2000]).in_partition(n % 48));
    app.kafka.produce(&app.add_store("totals", &[]).await?, records).await?;
    let file = MigrationFile::write(&app.spec(json!({})))?;

    let mut translate = causey_e2e::binary::command(&["translate", "-c", file.path()]).await?;
    translate.env("RUST_LOG", "causey=debug");
    let log = causey_e2e::process::output(translate).await?.failure(0)?;

    assert!(log.contains("step=Copy") && !log.contains("Unable to verify"), "{log}");
    ensure_copied(&app, "totals").await
}
