//! An app's traces in Kafka without the app: an input, offsets and changelogs. It costs far less than a real one.

use anyhow::Result;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::merged;
use crate::kafka::Member;
use crate::workload::{Program, TERMINATED, program};
use crate::{Kafka, Record, unique};

/// How many records each partition of the input holds at first.
pub const INPUT_RECORDS: i64 = 10;
/// The offset that the app has committed in each of them.
pub const STOPPED_AT: i64 = 4;

pub struct BareApp<'a> {
    pub kafka: &'a Kafka,
    pub id: String,
    /// The application id to migrate to.
    pub target: String,
    pub input: String,
    partitions: i32,
}

impl<'a> BareApp<'a> {
    /// A stopped app without stores.
    pub async fn create(kafka: &'a Kafka, partitions: i32) -> Result<Self> {
        let id = unique("app");
        let app = Self { kafka, target: format!("{id}-v2"), id, input: unique("input"), partitions };
        kafka.create_topic(&app.input, partitions, &[]).await?;
        let records =
            |partition| (0..INPUT_RECORDS).map(move |n| Record::keyless(n.to_string()).in_partition(partition));
        kafka.produce(&app.input, (0..partitions).flat_map(records)).await?;
        let offsets: Vec<_> = (0..partitions).map(|partition| (partition, STOPPED_AT, "")).collect();
        kafka.commit(&app.id, &app.input, &offsets).await?;
        Ok(app)
    }

    /// Creates a store's changelog, compacted unless `configs` say otherwise, and returns its name.
    pub async fn add_store(&self, store: &str, configs: &[(&str, &str)]) -> Result<String> {
        let (changelog, policy) = (self.changelog(store), [("cleanup.policy", "compact")]);
        self.kafka.create_topic(&changelog, self.partitions, &[&policy, configs].concat()).await?;
        Ok(changelog)
    }

    pub fn changelog(&self, store: &str) -> String {
        format!("{}-{store}-changelog", self.id)
    }

    pub fn target_changelog(&self, store: &str) -> String {
        format!("{}-{store}-changelog", self.target)
    }

    /// The least spec that migrates it, with `changes` laid over.
    pub fn spec(&self, changes: Value) -> Value {
        merged(super::spec(self.kafka.bootstrap(), &self.id, &[&self.input], &self.target), changes)
    }

    /// Creates its output, which is what it has read of its input, and a group that has read all of that.
    pub async fn copy_input(&self, output: &str, reader: &str) -> Result<()> {
        self.kafka.create_topic(output, 1, &[]).await?;
        let records = (0..self.partitions).flat_map(|_| 0..STOPPED_AT).map(|n| Record::keyless(n.to_string()));
        self.kafka.produce(output, records).await?;
        self.kafka.commit(reader, output, &[(0, STOPPED_AT * i64::from(self.partitions), "")]).await
    }

    /// The spec that moves such a group to a view.
    pub fn spec_to_view(&self, output: &str, view: &str, reader: &str) -> Value {
        let target =
            json!({"type": "TopicView", "applicationId": null, "name": view, "consumers": [{"group": reader}]});
        self.spec(json!({"source": {"outputTopic": output}, "target": target}))
    }

    /// Makes a group, the source's or the target's, look as if its app ran.
    pub async fn join(&self, group: &str) -> Result<Member> {
        Member::join(self.kafka.client_config(), group, &self.input).await
    }

    /// A container that stays in a group until it is terminated.
    pub fn container(&self, group: &str) -> Program {
        self.container_that(group, |_| Box::pin(async { Ok(TERMINATED) }))
    }

    /// The same, but on termination it first runs `last_words`, which gives its exit code.
    pub fn container_that(
        &self,
        group: &str,
        last_words: fn(&Member) -> futures::future::BoxFuture<'_, Result<i32>>,
    ) -> Program {
        let (config, group, input) = (self.kafka.client_config(), group.to_owned(), self.input.clone());
        program(move |terminated: CancellationToken| {
            let (config, group, input) = (config.clone(), group.clone(), input.clone());
            async move {
                let member = Member::join(config, &group, &input).await?;
                terminated.cancelled().await;
                let code = last_words(&member).await?;
                member.leave().await.map(|()| code)
            }
        })
    }
}
