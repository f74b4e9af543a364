//! What 500 resources cost the operator under `--workers=pods`.
//!
//! A third are Migrations and a third Pipelines, each with a worker process that the operator polls; the rest are views
//! of one gateway. The workers have no Kafka, so that they leave the processors to what is measured.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use causey_e2e::namespace::condition;
use causey_e2e::worker_pod::WorkerPod;
use causey_e2e::{Namespace, Process, eventually};
use futures::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

const PLURALS: [&str; 3] = ["migrations", "pipelines", "topicviews"];
const SAMPLES: usize = 30;

pub async fn run(scale: f64) -> Result<()> {
    let (count, namespace) = ((500.0 * scale) as usize, Namespace::create("bench").await?);
    let arguments = ["operator", "--namespace", namespace.name(), "--workers=pods", "--worker-image=causey"];
    let operator = Process::spawn("operator", &mut namespace.causey(&arguments).await?)?;
    let uri = "--from-literal=uri=postgresql://causey@127.0.0.1:1/orders";
    namespace.kubectl(&["create", "secret", "generic", "db", uri]).await?.success()?;
    namespace.apply(resource("ViewGateway", "default", json!({"kafka": kafka(), "replicas": 1}))).await?;

    let began = Instant::now();
    stream::iter(1..count).map(|number| create(&namespace, number)).buffer_unordered(8).try_collect::<Vec<_>>().await?;
    until_all(&namespace, "has a status", |object| condition(object, "Ready").is_object()).await?;
    let (burst, mut pods) = (began.elapsed(), Vec::new());
    for number in (1..count).filter(|number| number % 3 < 2) {
        let (plural, role) = [("jobs", "migration"), ("deployments", "pipeline")][number % 3];
        pods.push(WorkerPod::start(&namespace, plural, &format!("causey-{role}-r{number}")).await?);
    }
    until_all(&namespace, "is heard from", |object| condition(object, "Ready")["reason"] != "WaitingForPods").await?;

    let mut waits = Vec::new();
    for number in count..count + SAMPLES {
        let began = Instant::now();
        let (plural, name) = create(&namespace, number).await?;
        while condition(&namespace.get(plural, &name).await?, "Ready").is_null() {
            ensure!(began.elapsed() < Duration::from_secs(60), "{name} gets no status");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        waits.push(began.elapsed());
    }
    waits.sort();
    println!("\noperator: {count} resources, {} worker processes", pods.len());
    println!("{:<44}{:>6} MiB", "peak resident memory", operator.peak_memory()? >> 20);
    println!("{:<44}{:>6} ms", "all applied at once, until each has a status", burst.as_millis());
    println!("{:<44}{:>6} ms", "first status of one more, median", waits[SAMPLES / 2].as_millis());
    println!(
        "{:<44}{:>6} ms",
        format!("first status of one more, slowest of {SAMPLES}"),
        waits[SAMPLES - 1].as_millis()
    );
    Ok(())
}

fn kafka() -> Value {
    json!({"bootstrapServers": "127.0.0.1:1"})
}

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "causey.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

async fn create(namespace: &Namespace, number: usize) -> Result<(&'static str, String)> {
    let (plural, name) = (PLURALS[number % 3], format!("r{number}"));
    let object = match plural {
        "migrations" => resource(
            "Migration",
            &name,
            json!({
                "kafka": kafka(),
                "source": {"applicationId": name, "processingGuarantee": "exactly_once", "inputTopics": ["orders"]},
                "target": {"applicationId": format!("{name}-v2")},
            }),
        ),
        "pipelines" => resource(
            "Pipeline",
            &name,
            json!({
                "kafka": kafka(),
                "source": {"format": {"type": "Json"}, "fields": [{"name": "id", "type": "bigint"}]},
                "destination": {"postgres": {"connectionSecretRef": {"name": "db"}, "table": name}},
            }),
        ),
        _ => resource("TopicView", &name, json!({"transformation": {"statement": "SELECT id FROM orders"}})),
    };
    namespace.request(Method::POST, plural, "", Some(object)).await.map(|_| (plural, name))
}

async fn until_all(namespace: &Namespace, what: &str, holds: fn(&Value) -> bool) -> Result<()> {
    for plural in PLURALS {
        eventually(&format!("each of the {plural} {what}"), async || {
            ensure!(namespace.list(plural).await?.iter().all(holds), "not yet");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
