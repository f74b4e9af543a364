//! What a consumer of a view gets.

use std::time::Duration;

use anyhow::{Result, ensure};
use causey::kafka::batch;
use causey_e2e::kafka::send;
use causey_e2e::view::wire::{Wire, fetch};
use causey_e2e::view::{Gateway, view};
use causey_e2e::{Kafka, Record, eventually, unique};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;

use super::{Follower, Setting, order, shown, values};

#[tokio::test]
async fn records_keep_their_offsets_keys_headers_and_times_under_every_compression() -> Result<()> {
    let setting = Setting::new(2).await?;
    for (round, compression) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().enumerate() {
        let producer = setting.kafka.producer(&[("compression.type", compression), ("enable.idempotence", "false")])?;
        let orders = (round * 200..(round + 1) * 200).map(|id| {
            let order = order(id, ["FR", "US", "DE"][id % 3]).in_partition(id as i32 % 2);
            order.with_header("h", "1").with_header("h", "2")
        });
        send(&producer, &setting.source, orders).await?;
    }
    let mut expected = setting.kafka.read(&setting.source).await?;
    expected.retain(|record| record.value_text().contains("FR"));
    for record in &mut expected {
        record.value = Some(shown(record.key_text().parse()?).into());
    }
    assert_eq!(expected.len(), 334);
    assert_eq!(setting.gateway().await?.read(setting.kafka, &setting.view).await?, expected);
    Ok(())
}

#[tokio::test]
async fn each_isolation_level_sees_what_it_would_at_the_broker() -> Result<()> {
    let setting = Setting::new(1).await?;
    let (Setting { kafka, source, view }, gateway) = (&setting, setting.gateway().await?);
    let aborted = kafka.begin(source, [order(0, "FR")]).await?;
    let committed = kafka.begin(source, [order(1, "FR"), order(2, "US")]).await?;
    aborted.abort().await?;
    committed.commit().await?;
    until_end(kafka, source, 5).await?;
    let open = kafka.begin(source, [order(5, "FR")]).await?;

    let uncommitted = [("bootstrap.servers", &*gateway.address), ("isolation.level", "read_uncommitted")];
    assert_eq!(values(&kafka.read_with(view, &uncommitted).await?), [0, 1, 5].map(shown));
    assert_eq!(values(&gateway.read(kafka, view).await?), [shown(1)]);

    // Offset 3 is the abort marker.
    let group = unique("group");
    kafka.commit(&group, view, &[(0, 3, "")]).await?;
    let follower = Follower::new(&gateway.address, &group, &[view], &[])?;
    open.commit().await?;
    assert_eq!(follower.next().await?.value_text(), shown(5));
    Ok(())
}

async fn until_end(kafka: &Kafka, topic: &str, end: i64) -> Result<()> {
    eventually("the markers are written", async || {
        ensure!(kafka.watermarks(topic).await?[0].end == end);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn long_run_of_wholly_filtered_fetches_raises_no_error_and_is_committed() -> Result<()> {
    let setting = Setting::new(1).await?;
    let producer = setting.kafka.producer(&[("batch.num.messages", "10")])?;
    send(&producer, &setting.source, (0..1200).map(|id| order(id, if id == 600 { "FR" } else { "US" }))).await?;
    let (gateway, group) = (setting.gateway().await?, unique("group"));
    let follower = Follower::new(&gateway.address, &group, &[&setting.view], &[("max.partition.fetch.bytes", "1")])?;
    assert_eq!(follower.next().await?.value_text(), shown(600));
    let caught_up = eventually("the filtered tail is committed", async || {
        let committed = setting.kafka.committed(&group, &setting.view).await?;
        ensure!(committed.get(&0).is_some_and(|committed| committed.offset == 1200), "it has {committed:?}");
        Ok(())
    });
    tokio::select! {
        caught_up = caught_up => caught_up,
        more = follower.next() => panic!("the consumer got {more:?}"),
    }
}

#[tokio::test]
async fn batches_that_the_cleaner_emptied_are_passed() -> Result<()> {
    let setting = Setting::new(1).await?;
    let Setting { kafka, source, .. } = &setting;
    let eager = [("cleanup.policy", "compact"), ("segment.ms", "50"), ("min.cleanable.dirty.ratio", "0.0")];
    kafka.set_topic_configs(source, &eager).await?;
    // The cleaner keeps an idempotent producer's last batch, even with nothing left in it.
    send(&kafka.producer(&[])?, source, [order(1, "DE"), order(2, "DE")]).await?;
    setting.produce([order(1, "FR"), order(2, "FR")]).await?;
    let mut broker = Wire::connect(kafka.bootstrap()).await?;
    let request = fetch(&broker.describe(source).await?, 0, 1 << 20);
    eventually("the cleaner has emptied a batch", async || {
        setting.produce([order(3, "US")]).await?;
        let records = broker.call(&request, 13).await?.responses.remove(0).partitions.remove(0).records;
        ensure!(batch::split(records.unwrap_or_default()).flatten().any(|batch| batch.header.count == 0));
        Ok(())
    })
    .await?;
    let gateway = setting.gateway().await?;
    let one_batch_at_a_time = [("bootstrap.servers", &*gateway.address), ("max.partition.fetch.bytes", "1")];
    assert_eq!(values(&kafka.read_with(&setting.view, &one_batch_at_a_time).await?), [1, 2].map(shown));
    Ok(())
}

#[tokio::test]
async fn seek_by_time_and_watermarks_are_the_sources() -> Result<()> {
    let setting = Setting::new(1).await?;
    setting.kafka.set_topic_configs(&setting.source, &[("retention.ms", "-1")]).await?;
    setting.produce((0..5).map(|id| order(id, "FR").at(1000 * (1 + id as i64)))).await?;
    setting.kafka.delete_records_before(&setting.source, 0, 1).await?;
    let gateway = setting.gateway().await?;
    let consumer: BaseConsumer = setting.kafka.client_config().set("bootstrap.servers", &gateway.address).create()?;
    let (mut times, patience) = (TopicPartitionList::new(), Duration::from_secs(60));
    times.add_partition_offset(&setting.view, 0, Offset::Offset(3500))?;
    assert_eq!(consumer.offsets_for_times(times, patience)?.elements()[0].offset(), Offset::Offset(3));
    assert_eq!(consumer.fetch_watermarks(&setting.view, 0, patience)?, (1, 5));
    Ok(())
}

#[tokio::test]
async fn one_consumer_reads_two_views_of_one_source_and_a_passthrough_topic() -> Result<()> {
    let (setting, others, plain) = (Setting::new(1).await?, unique("others"), unique("plain"));
    setting.kafka.create_topic(&plain, 1, &[]).await?;
    let rest = view(&others, &format!("SELECT id FROM {} WHERE country <> 'FR'", setting.source), json!({}));
    let gateway = Gateway::serving(setting.kafka, &[&plain], &[setting.french(json!({})), rest]).await?;
    let topics = [&*setting.view, &others, &plain];
    let follower = Follower::new(&gateway.address, &unique("group"), &topics, &[("group.protocol", "consumer")])?;
    let producer = setting.kafka.producer(&[("bootstrap.servers", &gateway.address)])?;
    for round in [0, 2] {
        setting.produce([order(round, "FR"), order(round + 1, "US")]).await?;
        send(&producer, &plain, [Record::keyless(format!("plain {round}"))]).await?;
        let mut got = values(&follower.take(3).await?);
        got.sort();
        assert_eq!(got, [format!("plain {round}"), shown(round), format!(r#"{{"id":{}}}"#, round + 1)]);
    }
    Ok(())
}

#[tokio::test]
async fn consumers_that_stop_reading_hold_up_no_other() -> Result<()> {
    let setting = Setting::new(1).await?;
    setting.produce((0..40).map(|_| Record::keyless(vec![b'x'; 200_000]))).await?;
    let everything = view(&setting.view, &format!("SELECT * FROM {}", setting.source), json!({}));
    let gateway = Gateway::serving(setting.kafka, &[], &[everything]).await?;
    let mut stalled = Vec::new();
    for _ in 0..20 {
        let mut wire = Wire::connect(&gateway.address).await?;
        let request = fetch(&wire.describe(&setting.view).await?, 0, 4 << 20);
        for _ in 0..20 {
            wire.write(&request, 13).await?;
        }
        stalled.push(wire);
    }
    assert_eq!(gateway.read(setting.kafka, &setting.view).await?.len(), 40);
    Ok(())
}
