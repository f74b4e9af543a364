//! Where a pipeline starts, and when it refuses to go on.

use anyhow::Result;
use causey_e2e::kafka::send;
use causey_e2e::pipeline::Rig;
use causey_e2e::wait::PATIENCE;
use causey_e2e::{Record, unique};
use rdkafka::producer::Producer;

use super::ids;

const IDS: &str = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM orders";

#[tokio::test]
async fn aborted_records_are_skipped_and_markers_leave_no_lag() -> Result<()> {
    let rig = Rig::new(1, "id int").await?;
    let producer = rig.kafka.producer(&[("transactional.id", &unique("shop")), ("compression.type", "zstd")])?;
    producer.init_transactions(PATIENCE)?;
    for id in 1..=4 {
        producer.begin_transaction()?;
        send(&producer, &rig.topic, ids([id]).map(Record::keyless)).await?;
        if id % 2 == 1 { producer.commit_transaction(PATIENCE)? } else { producer.abort_transaction(PATIENCE)? }
    }
    let replica = rig.start().await?;
    rig.until_sql("SELECT next_offset FROM causey_offsets", &["8"]).await?;
    replica.until_report("has no lag", |report| report.totals.lag == Some(0)).await?;
    assert_eq!(rig.sql(IDS).await?, ["1 3"]);
    assert_eq!(rig.kafka.committed(&rig.group, &rig.topic).await?[&0].offset, 8);
    replica.stop().await
}

#[tokio::test]
async fn group_offsets_are_awaited_for_every_partition_but_later_ones() -> Result<()> {
    let mut rig = Rig::new(2, "id int").await?;
    rig.spec["source"]["startFrom"] = "GroupOffsets".into();
    rig.produce(ids(0..3)).await?;
    rig.kafka.commit(&rig.group, &rig.topic, &[(0, 2, "")]).await?;
    let replica = rig.start().await?;
    replica.until("AwaitingOffsets").await?;
    rig.kafka.commit(&rig.group, &rig.topic, &[(1, 0, "")]).await?;
    replica.until("Consuming").await?;
    rig.kafka.add_partitions(&rig.topic, 3).await?;
    rig.kafka.produce(&rig.topic, ids([9]).map(|id| Record::keyless(id).in_partition(2))).await?;
    rig.until_sql(IDS, &["2 9"]).await?;
    replica.stop().await
}

#[tokio::test]
async fn others_offsets_are_taken_at_the_first_start_and_stall_it_later() -> Result<()> {
    let mut rig = Rig::new(1, "id int").await?;
    rig.produce(ids(0..2)).await?;
    rig.kafka.commit(&rig.group, &rig.topic, &[(0, 1, "")]).await?;
    rig.load().await?;
    rig.produce(ids(2..4)).await?;
    rig.kafka.commit(&rig.group, &rig.topic, &[(0, 4, "")]).await?;
    assert!(rig.run_until("ForeignOffsets").await?.contains("offset 4 of partition 0"));
    rig.suspend().await?;
    rig.load().await?;
    assert_eq!(rig.sql(IDS).await?, ["1 2 3"]);
    Ok(())
}

#[tokio::test]
async fn restored_database_outranks_the_group() -> Result<()> {
    let rig = Rig::new(1, "id int").await?;
    rig.produce(ids(0..4)).await?;
    rig.load().await?;
    rig.sql("DELETE FROM orders WHERE id >= 2; UPDATE causey_offsets SET next_offset = 2").await?;
    rig.load().await?;
    assert_eq!(rig.sql(IDS).await?, ["0 1 2 3"]);
    Ok(())
}

#[tokio::test]
async fn recreated_topic_stalls_until_its_offsets_are_reset() -> Result<()> {
    let mut rig = Rig::new(2, "id int").await?;
    rig.produce(ids(0..2)).await?;
    let replica = rig.start().await?;
    rig.until_loaded().await?;
    rig.kafka.delete_topic(&rig.topic).await?;
    rig.kafka.create_topic(&rig.topic, 1, &[]).await?;
    rig.produce(ids(10..13)).await?;
    assert!(replica.until("TopicRecreated").await?.health.message.contains("--reset-offsets"));
    replica.stop().await?;
    rig.suspend().await?;
    rig.kafka.commit(&rig.group, &rig.topic, &[(0, 0, "")]).await?;
    // As after a restart of the operator, which must not undo the reset.
    rig.suspend().await?;
    rig.load().await?;
    assert_eq!(rig.sql(IDS).await?, ["0 1 10 11 12"]);
    Ok(())
}

#[tokio::test]
async fn records_lost_to_retention_stall_it() -> Result<()> {
    let mut rig = Rig::new(1, "id int").await?;
    rig.produce(ids([0])).await?;
    rig.load().await?;
    rig.produce(ids(1..4)).await?;
    rig.kafka.delete_records_before(&rig.topic, 0, 3).await?;
    assert!(rig.run_until("DataLost").await?.contains("now starts at offset 3, but was loaded only up to 1"));
    rig.suspend().await?;
    rig.kafka.commit(&rig.group, &rig.topic, &[(0, 3, "")]).await?;
    rig.load().await?;
    assert_eq!(rig.sql(IDS).await?, ["0 3"]);
    Ok(())
}

#[tokio::test]
async fn later_pipeline_stalls_on_a_group_or_table_that_is_in_use() -> Result<()> {
    let mut rig = Rig::new(1, "id int").await?;
    rig.produce(ids([0])).await?;
    let first = rig.start().await?;
    first.until("Consuming").await?;
    rig.postgres_spec()["table"] = "other".into();
    rig.run_until("GroupShared").await?;
    (rig.postgres_spec()["table"], rig.spec["source"]["groupId"]) = ("orders".into(), unique("renamed").into());
    rig.run_until("TableClaimed").await?;
    rig.until_loaded().await?;
    first.stop().await?;
    rig.produce(ids([1])).await?;
    rig.load().await?;
    assert_eq!(rig.sql(IDS).await?, ["0 1"]);
    Ok(())
}
