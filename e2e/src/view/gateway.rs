//! `causey gateway`, run from a file.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::namespace::resource;
use crate::ports::free_ports;
use crate::{Kafka, Process, Record, binary, eventually, run};

/// One for bootstrap, up to three for brokers, and the last for metrics.
const PORTS: u16 = 5;

/// A ViewGateway named `default`, on ports of its own.
pub fn gateway_resource(bootstrap: &str) -> Result<Value> {
    let port = free_ports(PORTS)?;
    let listener = json!({"port": port, "metricsPort": port + PORTS - 1});
    Ok(resource("ViewGateway", "default", &json!({"kafka": {"bootstrapServers": bootstrap}, "listener": listener})))
}

/// A TopicView, with more of its spec in the object `more`.
pub fn view(name: &str, statement: &str, more: Value) -> Value {
    let mut spec = more;
    spec["transformation"] = json!({"type": "sql", "statement": statement});
    resource("TopicView", name, &spec)
}

pub struct Gateway {
    pub process: Process,
    /// For `bootstrap.servers`.
    pub address: String,
    pub file: PathBuf,
    resource: Value,
    generation: i64,
}

impl Gateway {
    /// Starts a gateway, and waits until every view among the documents is served.
    pub async fn serving(kafka: &Kafka, passthrough: &[&str], documents: &[Value]) -> Result<Self> {
        let mut resource = gateway_resource(kafka.bootstrap())?;
        resource["spec"]["passthroughTopics"] = json!(passthrough);
        Self::serving_as(resource, documents).await
    }

    /// The same for a changed [`gateway_resource`].
    pub async fn serving_as(resource: Value, documents: &[Value]) -> Result<Self> {
        let file = run::scratch_file("gateway.yaml", text(&resource, documents, 1))?;
        let process = binary::spawn(&["gateway", "-o", "json", "-c", &file.to_string_lossy()]).await?;
        let address = format!("127.0.0.1:{}", resource["spec"]["listener"]["port"]);
        let mut gateway = Self { process, address, file, resource, generation: 1 };
        gateway.process.until_logged("listening at").await?;
        for view in documents.iter().filter(|document| document["kind"] == "TopicView") {
            gateway.until(view["metadata"]["name"].as_str().context("a view has no name")?, "Serving").await?;
        }
        Ok(gateway)
    }

    /// Replaces the views and Secrets in the running gateway's file.
    pub fn edit(&mut self, documents: &[Value]) -> Result<()> {
        self.generation += 1;
        Ok(std::fs::write(&self.file, text(&self.resource, documents, self.generation))?)
    }

    /// Waits until the view, as last edited, is reported with this reason, and returns its report.
    pub async fn until(&self, view: &str, reason: &str) -> Result<Value> {
        self.until_report(view, reason, |report| report["health"]["reason"] == reason).await
    }

    pub async fn until_report(&self, view: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(&format!("view {view}: {what}"), async || {
            let log = self.process.log()?;
            let last = log.lines().rev().find_map(|line| serde_json::from_str::<Value>(line).ok());
            let report = last.context("there is no report")?["views"][view].take();
            ensure!(report["generation"] == self.generation && holds(&report), "its report is {report:#}");
            Ok(report)
        })
        .await
    }

    /// Everything that a `read_committed` consumer now gets from a topic.
    pub async fn read(&self, kafka: &Kafka, topic: &str) -> Result<Vec<Record>> {
        kafka.read_with(topic, &[("bootstrap.servers", &self.address)]).await
    }

    pub async fn metrics(&self) -> Result<String> {
        let url = format!("http://127.0.0.1:{}/metrics", self.resource["spec"]["listener"]["metricsPort"]);
        Ok(reqwest::Client::builder().no_proxy().build()?.get(url).send().await?.error_for_status()?.text().await?)
    }
}

fn text(resource: &Value, documents: &[Value], generation: i64) -> String {
    let stamped = [resource].into_iter().chain(documents).cloned().map(|mut document| {
        document["metadata"]["generation"] = generation.into();
        format!("---\n{document}\n")
    });
    stamped.collect()
}
