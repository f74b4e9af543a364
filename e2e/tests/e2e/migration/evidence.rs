//! What the tests write into changelogs, and how they look at what became of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use causey::kafka::{Client, Offsets, Settings};
use causey_e2e::migration::BareApp;
use causey_e2e::{Kafka, Record, eventually};

/// Configs under which the cleaner compacts whatever is followed by a newer batch.
pub const EAGER_CLEANING: &[(&str, &str)] = &[("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];

/// A timestamp, counted from an hour before the run. One much older would close its segment for the cleaner at once.
pub fn time(milliseconds: i64) -> i64 {
    static NOW: LazyLock<Duration> = LazyLock::new(|| SystemTime::UNIX_EPOCH.elapsed().expect("it is past 1970"));
    NOW.as_millis() as i64 - 3_600_000 + milliseconds
}

/// Updates of `keys` keys in turn. Each key keeps to one of two partitions, and each number is a millisecond.
pub fn updates(numbers: Range<i64>, keys: i64) -> impl Iterator<Item = Record> {
    numbers.map(move |n| {
        let key = n % keys;
        Record::new(format!("key-{key}"), format!("value-{n:0100}")).in_partition((key % 2) as i32).at(time(n))
    })
}

/// A stopped app with two partitions and the store `totals`, which holds `count` records with distinct keys.
pub async fn app_with_totals(count: i64) -> Result<BareApp<'static>> {
    let app = BareApp::create(Kafka::shared().await?, 2).await?;
    app.kafka.produce(&app.add_store("totals", &[]).await?, updates(0..count, i64::MAX)).await?;
    Ok(app)
}

/// A topic's committed records in order, without the offsets that a copy is free to change.
pub async fn contents(kafka: &Kafka, topic: &str) -> Result<Vec<Record>> {
    Ok(kafka.read(topic).await?.into_iter().map(|record| Record { offset: 0, ..record }).collect())
}

/// Fails unless the target's changelog holds exactly the source's records.
pub async fn ensure_copied(app: &BareApp<'_>, store: &str) -> Result<()> {
    let (source, target) = (app.changelog(store), app.target_changelog(store));
    let (source, target) = tokio::try_join!(contents(app.kafka, &source), contents(app.kafka, &target))?;
    let difference = source.iter().zip(&target).find(|(expected, found)| expected != found);
    ensure!(difference.is_none(), "{store} differs: {difference:?}");
    ensure!(source.len() == target.len(), "{store} has {} records, and its copy {}", source.len(), target.len());
    Ok(())
}

/// What an app would restore from a changelog. An at-least-once one reads uncommitted.
pub async fn restored(kafka: &Kafka, topic: &str, isolation: &str) -> Result<BTreeMap<String, Record>> {
    let records = kafka.read_with(topic, &[("isolation.level", isolation)]).await?;
    let mut state =
        BTreeMap::from_iter(records.into_iter().map(|last| (last.key_text(), Record { offset: 0, ..last })));
    state.retain(|_, last| last.value.is_some());
    Ok(state)
}

/// Fails unless a target of either guarantee would restore the source's state.
pub async fn ensure_same_state(app: &BareApp<'_>, store: &str) -> Result<()> {
    let expected = restored(app.kafka, &app.changelog(store), "read_committed").await?;
    for isolation in ["read_committed", "read_uncommitted"] {
        let found = restored(app.kafka, &app.target_changelog(store), isolation).await?;
        let differing = expected.keys().chain(found.keys()).find(|key| expected.get(*key) != found.get(*key));
        ensure!(differing.is_none(), "under {isolation}, {store} differs in {differing:?}");
    }
    Ok(())
}

/// Waits until the cleaner has left at most this many records.
pub async fn until_compacted(kafka: &Kafka, topic: &str, at_most: usize) -> Result<()> {
    eventually(&format!("{topic} is compacted to {at_most} records"), async || {
        let count = kafka.read(topic).await?.len();
        ensure!(count <= at_most, "it has {count}");
        Ok(())
    })
    .await
}

/// Causey's own client, for what rdkafka cannot ask: topic ids, streams groups, and all of a group's offsets.
pub fn client(kafka: &Kafka) -> Client {
    Client::new(Settings::plain(kafka.bootstrap()))
}

/// All that Kafka holds under an application id, so that any write shows as a difference.
#[derive(Debug, PartialEq)]
pub struct Traces {
    /// Each topic's id, configs and watermarks.
    pub topics: BTreeMap<String, String>,
    pub offsets: Offsets,
    pub has_group: bool,
}

impl Traces {
    pub async fn of(kafka: &Kafka, id: &str) -> Result<Self> {
        let (client, mut topics) = (client(kafka), BTreeMap::new());
        let is_own =
            |name: &str| name.strip_prefix(id).is_some_and(|rest| rest.starts_with('-') && !rest.starts_with("-v2-"));
        for (name, topic) in client.topics(None).await?.into_iter().filter(|(name, _)| is_own(name)) {
            let (configs, watermarks) = tokio::try_join!(kafka.topic_configs(&name), kafka.watermarks(&name))?;
            topics.insert(name, format!("{} {configs:?} {watermarks:?}", topic.id));
        }
        Ok(Self { topics, offsets: client.committed(id).await?, has_group: client.group(id).await?.is_some() })
    }

    pub fn is_nothing(&self) -> bool {
        self.topics.is_empty() && self.offsets.is_empty() && !self.has_group
    }
}

/// Fails unless the text holds each of these.
#[track_caller]
pub fn assert_mentions(text: &str, expected: &[&str]) {
    for words in expected {
        assert!(text.contains(words), "{words:?} is missing from: {text}");
    }
}
