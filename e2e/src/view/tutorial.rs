//! The story of `docs/views.md`: a Kafka Streams app that keeps French orders gives way to a view.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::clients::Client;
use super::{gateway_resource, transformer};
use crate::namespace::{condition, is_observed};
use crate::{Kafka, Namespace, Process, Record, binary, eventually, run};

/// Java's partitioner leaves partition 2 empty with these, so the app never commits there.
pub const EARLY: [(u32, &str, &str, u32); 4] = [
    (1001, "FR", "Standing desk", 450),
    (1002, "US", "Coffee mug", 12),
    (1003, "FR", "Office chair", 270),
    (1004, "DE", "Notebook", 6),
];
/// These come once the app has stopped, and 2003 lands in partition 2.
pub const LATE: [(u32, &str, &str, u32); 4] = [
    (2001, "FR", "Desk lamp", 60),
    (2002, "US", "Webcam", 80),
    (2003, "FR", "Monitor", 320),
    (2004, "JP", "Keyboard", 95),
];

pub fn order((id, country, item, amount): (u32, &str, &str, u32)) -> Record {
    let email = format!("customer{id}@example.com");
    let value = json!({"orderId": id, "country": country, "email": email, "item": item, "amount": amount});
    Record::new(id.to_string(), value.to_string())
}

pub struct Tutorial {
    pub kafka: &'static Kafka,
    pub namespace: Namespace,
    pub input: String,
    pub output: String,
    pub view: String,
    pub app: String,
    pub group: String,
    _operator: Process,
}

impl Tutorial {
    /// Every name in Kafka starts with `prefix`.
    pub async fn set_up(prefix: &str) -> Result<Self> {
        let (kafka, namespace) = tokio::try_join!(Kafka::shared(), Namespace::create("view"))?;
        let [input, output, view, app, group] =
            ["orders", "orders_fr_kstreams", "orders_fr_view", "orders-transformer", "fr-fulfillment"]
                .map(|name| format!("{prefix}{name}"));
        tokio::try_join!(kafka.create_topic(&input, 3, &[]), kafka.create_topic(&output, 3, &[]))?;
        let _operator = namespace.operator().await?;
        Ok(Self { kafka, namespace, input, output, view, app, group, _operator })
    }

    /// Starts the app, and waits until it has processed the early orders.
    pub async fn run_app(&self) -> Result<Process> {
        self.kafka.produce(&self.input, EARLY.map(order)).await?;
        let mut app = transformer(self.kafka.bootstrap(), &self.app, &self.input, &self.output, &[]).await?;
        app.until_ready(async || {
            let committed = self.kafka.committed(&self.app, &self.input).await?;
            ensure!(committed.values().map(|at| at.offset).sum::<i64>() == 4, "it has committed {committed:?}");
            Ok(())
        })
        .await?;
        Ok(app)
    }

    /// The values that a Java consumer gets, sorted. It commits them and leaves.
    pub async fn consume(&self, bootstrap: &str, topic: &str, group: &str, count: usize) -> Result<Vec<String>> {
        let lines = Client::Java("classic").read(bootstrap, topic, group, count).await?;
        let mut values: Vec<_> = lines.iter().filter_map(|line| Some(line.splitn(3, ' ').nth(2)?.to_owned())).collect();
        values.sort();
        Ok(values)
    }

    /// The view as `causey import` makes it from Conduktor's own file.
    pub async fn imported_view(&self) -> Result<String> {
        let statement = format!("SELECT orderId, country, item, amount FROM {} WHERE country = 'FR'", self.input);
        let theirs = json!({
            "kind": "TopicView", "apiVersion": "gateway/v2", "metadata": {"name": self.view},
            "spec": {"transformation": {"type": "sql", "statement": statement}, "onError": {"type": "DROP"}},
        });
        let file = run::scratch_file("orders_fr_view.json", format!("{theirs:#}"))?;
        binary::run(&["import", &file.to_string_lossy()]).await?.success()
    }

    pub fn view_resource(&self) -> String {
        self.view.replace('_', "-")
    }

    /// Applies a gateway and the view, and returns the address for clients.
    pub async fn serve(&self, view: &str) -> Result<String> {
        self.namespace.apply(format!("---\n{}\n{view}", gateway_resource(self.kafka.bootstrap())?)).await?;
        let ready = self.namespace.wait_for_condition("topicviews", &self.view_resource(), "Ready", "True").await?;
        Ok(ready["status"]["bootstrapServers"].as_str().context("the view has no address")?.to_owned())
    }

    /// A Migration named `orders-fr`.
    pub fn migration(&self, consumers: Value) -> Value {
        json!({
            "apiVersion": "causey.dev/v1alpha1", "kind": "Migration", "metadata": {"name": "orders-fr"},
            "spec": {
                "kafka": {"bootstrapServers": self.kafka.bootstrap()},
                "source": {
                    "applicationId": self.app, "processingGuarantee": "at_least_once", "cleanShutdown": true,
                    "inputTopics": [self.input], "outputTopic": self.output,
                },
                "target": {"type": "TopicView", "name": self.view_resource(), "consumers": consumers},
            },
        })
    }

    /// Waits until the Migration's `Ready` condition has this reason, and this text in its message, which it returns.
    pub async fn until(&self, reason: &str, text: &str) -> Result<String> {
        eventually(&format!("the migration is at {reason}, saying {text:?}"), async || {
            let migration = self.namespace.get("migrations", "orders-fr").await?;
            let ready = condition(&migration, "Ready");
            let message = ready["message"].as_str().unwrap_or_default();
            let is_there = is_observed(&migration) && ready["reason"] == reason;
            ensure!(is_there && message.contains(text), "its status is {:#}", migration["status"]);
            Ok(message.to_owned())
        })
        .await
    }

    pub async fn until_line(&self, state: &str) -> Result<Value> {
        let is_there = |migration: &Value| migration["status"]["rollbackLine"]["state"] == state;
        self.namespace.wait_until("migrations", "orders-fr", state, is_there).await
    }
}
