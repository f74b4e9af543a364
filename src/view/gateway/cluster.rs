//! What the gateway knows of the cluster, and the changes that it makes there so that its views can be served.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use crate::api::status::Health;
use crate::kafka::{self, Client, ResponseError, check, retry};
use crate::view::anchor::{self, Names, Seen, Step};
use crate::view::ledger::{self, Binding, Ledger};

/// Replacing an anchor takes two rounds, and one more finds nothing left to do.
const ROUNDS: usize = 3;

#[derive(Default)]
pub struct Cluster {
    pub ledger: Ledger,
    /// The live brokers' addresses.
    pub brokers: BTreeMap<i32, String>,
    /// Those that were asked about. One that the gateway may not describe stops only its own views.
    topics: BTreeMap<String, kafka::Result<Option<Seen>>>,
    /// By view, why its last step failed.
    failures: BTreeMap<String, Health>,
}

impl Cluster {
    pub fn seen(&self, topic: &str) -> Option<Seen> {
        self.topics.get(topic).and_then(|seen| *seen.as_ref().ok()?)
    }

    /// `None` until both topics have been looked up.
    pub fn step(&self, names: &Names) -> Option<Step> {
        Some(match (self.topics.get(names.view)?, self.topics.get(names.source)?) {
            (Ok(anchor), Ok(source)) => anchor::next_step(names, &self.ledger, *anchor, *source),
            (Err(error), _) | (_, Err(error)) => Step::Refuse(anchor::health(&error.clone().into())),
        })
    }

    /// True unless the topic of this name is known to be absent, or another than the ledger has.
    pub fn may_be_anchor(&self, topic: &str, binding: &Binding) -> bool {
        match self.topics.get(topic) {
            Some(Ok(seen)) => seen.is_some_and(|seen| binding.anchor_id.is_none_or(|id| id == seen.id)),
            _ => true,
        }
    }

    pub fn failure(&self, view: &str) -> Option<&Health> {
        self.failures.get(view)
    }

    pub async fn observe(&mut self, client: &Client, topics: &BTreeSet<&str>) -> Result<(), ledger::Error> {
        // Topics first. An anchor seen without its entry in the ledger would be taken for somebody else's.
        let recorded: Vec<String> = self.ledger.bindings.keys().cloned().collect();
        let names = Vec::from_iter(topics | &recorded.iter().map(String::as_str).collect());
        let metadata = retry(|| client.metadata(Some(&names))).await?;
        self.ledger.refresh(client).await?;
        let mut brokers = BTreeMap::new();
        for broker in &metadata.brokers {
            brokers.insert(broker.node_id.0, client.address(broker.node_id.0).await?);
        }
        self.brokers = brokers;
        self.topics.clear();
        for topic in metadata.topics {
            let name = topic.name.map(|name| name.to_string()).unwrap_or_default();
            let seen = match check(topic.error_code, None, || format!("describe topic {name}")) {
                Err(error) if error.code() == Some(ResponseError::UnknownTopicOrPartition) => Ok(None),
                Err(error) => Err(error),
                Ok(()) => Ok(Some(Seen {
                    id: topic.topic_id,
                    partitions: topic.partitions.len() as i32,
                    replication_factor: topic.partitions.iter().map(|one| one.replica_nodes.len()).min().unwrap_or(1)
                        as i16,
                })),
            };
            self.topics.insert(name, seen);
        }
        Ok(())
    }

    /// Gives each new broker a slot, and brings each anchor into line with its source.
    pub async fn settle(
        &mut self,
        client: &Client,
        topics: &BTreeSet<&str>,
        views: &[Names<'_>],
    ) -> Result<(), ledger::Error> {
        let mut writer = None;
        for _ in 0..ROUNDS {
            if self.work(views).is_empty() && self.ledger.new_slots(self.brokers.keys().copied()).is_empty() {
                break;
            }
            let producer = match &writer {
                Some(producer) => producer,
                None => {
                    let producer = self.ledger.claim(client).await?;
                    // Another replica may have done the work meanwhile.
                    self.observe(client, topics).await?;
                    writer.insert(producer)
                }
            };
            let work = self.work(views);
            let mut intents = self.ledger.new_slots(self.brokers.keys().copied());
            intents.extend(work.iter().filter_map(|(names, step)| step.intent(names)));
            self.ledger.write(client, producer, &intents).await?;
            let outcomes =
                join_all(work.iter().map(|(names, step)| step.perform(names, client)).collect::<Vec<_>>()).await;
            let mut done = Vec::new();
            for ((names, _), outcome) in work.iter().zip(outcomes) {
                match outcome {
                    Ok(entry) => done.extend(entry),
                    Err(health) => drop(self.failures.insert(names.view.to_owned(), health)),
                }
            }
            self.ledger.write(client, producer, &done).await?;
            self.observe(client, topics).await?;
        }
        Ok(())
    }

    /// A step that failed waits for this, so that a lasting refusal does not write to the ledger without end.
    pub fn forget_failures(&mut self) {
        self.failures.clear();
    }

    fn work<'v>(&self, views: &'v [Names<'v>]) -> Vec<(&'v Names<'v>, Step)> {
        let untried = views.iter().filter(|names| !self.failures.contains_key(names.view));
        untried.filter_map(|names| Some((names, self.step(names).filter(Step::is_work)?))).collect()
    }
}
