//! A topic, a database and a Pipeline between them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use causey::pipeline::Report;
use serde_json::{Value, json};
use tokio_postgres::{Client, SimpleQueryMessage};

use crate::namespace::{documents, resource, secret};
use crate::{Kafka, Postgres, Process, Record, binary, eventually, run, unique};

/// The Pipeline is named `orders`, as is its table.
pub struct Rig<'a> {
    pub kafka: &'a Kafka,
    pub database_name: String,
    pub database: Client,
    pub topic: String,
    pub group: String,
    pub spec: Value,
    /// The data of Secret `orders-db`.
    pub secret: Value,
}

impl Rig<'static> {
    /// On the shared servers. `fields` is written as `id bigint, note string`.
    pub async fn new(partitions: i32, fields: &str) -> Result<Self> {
        let (kafka, postgres) = tokio::try_join!(Kafka::shared(), Postgres::shared())?;
        Self::on(kafka, postgres, partitions, fields).await
    }
}

impl<'a> Rig<'a> {
    /// With no partitions, the topic is not created.
    pub async fn on(kafka: &'a Kafka, postgres: &Postgres, partitions: i32, fields: &str) -> Result<Self> {
        let (topic, group, database_name) = (unique("orders"), unique("to-db"), postgres.create_database().await?);
        if partitions > 0 {
            kafka.create_topic(&topic, partitions, &[]).await?;
        }
        let spec = json!({
            "kafka": {"bootstrapServers": kafka.bootstrap()},
            "source": {"topic": topic, "groupId": group, "format": {"type": "Json"}, "fields": []},
            "destination": {"postgres": {"connectionSecretRef": {"name": "orders-db"}, "table": "orders"}},
        });
        let (database, secret) =
            (postgres.connect(&database_name).await?, json!({"uri": postgres.uri(&database_name)}));
        let mut rig = Self { kafka, database_name, database, topic, group, spec, secret };
        rig.set_fields(fields);
        Ok(rig)
    }

    /// Each is a name, a type, and perhaps a path.
    pub fn set_fields(&mut self, fields: &str) {
        let field = |field: &str| -> Value { ["name", "type", "path"].into_iter().zip(field.split(' ')).collect() };
        self.spec["source"]["fields"] = fields.split(", ").map(field).collect();
    }

    pub fn postgres_spec(&mut self) -> &mut Value {
        &mut self.spec["destination"]["postgres"]
    }

    pub fn manifest(&self) -> String {
        documents([&self.secret_manifest(), &resource("Pipeline", "orders", &self.spec)])
    }

    pub fn secret_manifest(&self) -> Value {
        secret("orders-db", "127.0.0.1", &self.secret)
    }

    pub fn file(&self) -> Result<PathBuf> {
        run::scratch_file("pipeline.yaml", self.manifest())
    }

    /// Starts one replica of the spec as it now stands.
    pub async fn start(&self) -> Result<Replica> {
        Ok(Replica(binary::spawn(&["pipeline", "-o", "json", "-c", &self.file()?.to_string_lossy()]).await?))
    }

    /// Runs a replica until all that the topic now holds is loaded.
    pub async fn load(&self) -> Result<()> {
        let replica = self.start().await?;
        self.until_loaded().await.with_context(|| format!("the replica printed: {:?}", replica.report()))?;
        replica.stop().await
    }

    /// Runs a replica until it reports this reason, and returns the message.
    pub async fn run_until(&self, reason: &str) -> Result<String> {
        let replica = self.start().await?;
        let report = replica.until(reason).await?;
        replica.stop().await.map(|()| report.health.message)
    }

    /// Runs the spec as suspended, which ends by itself.
    pub async fn suspend(&mut self) -> Result<()> {
        self.spec["suspend"] = true.into();
        let mut replica = self.start().await?;
        self.spec["suspend"] = false.into();
        replica.until("Suspended").await?;
        ensure!(replica.0.wait().await?.success(), "a suspended pipeline must exit with 0");
        Ok(())
    }

    /// Writes values without keys to partition 0.
    pub async fn produce<V: Into<Vec<u8>>>(&self, values: impl IntoIterator<Item = V>) -> Result<()> {
        self.kafka.produce(&self.topic, values.into_iter().map(|value| Record::keyless(value).in_partition(0))).await
    }

    /// Runs statements, and returns each row as `a|b`.
    pub async fn sql(&self, statements: &str) -> Result<Vec<String>> {
        let line = |message| match message {
            SimpleQueryMessage::Row(row) => {
                Some(Vec::from_iter((0..row.len()).map(|at| row.get(at).unwrap_or("NULL"))).join("|"))
            }
            _ => None,
        };
        Ok(self.database.simple_query(statements).await?.into_iter().filter_map(line).collect())
    }

    pub async fn until_sql(&self, query: &str, expected: &[&str]) -> Result<()> {
        eventually(&format!("{query} gives {expected:?}"), async || {
            let rows = self.sql(query).await?;
            ensure!(rows == expected, "it gives {rows:?}");
            Ok(())
        })
        .await
    }

    /// Waits until the stored offsets have reached the present end of the topic.
    pub async fn until_loaded(&self) -> Result<()> {
        let ends: Vec<String> =
            self.kafka.watermarks(&self.topic).await?.iter().map(|log| log.end.to_string()).collect();
        let ends: Vec<&str> = ends.iter().map(String::as_str).collect();
        self.until_sql("SELECT next_offset FROM causey_offsets ORDER BY partition", &ends).await
    }
}

/// A running `causey pipeline`.
pub struct Replica(pub Process);

impl Replica {
    pub fn report(&self) -> Result<Report> {
        let log = self.0.log()?;
        let report = |line| serde_json::from_value(serde_json::from_str::<Value>(line).ok()?["report"].take()).ok();
        log.lines().rev().find_map(report).with_context(|| format!("it has reported nothing, and printed {log:?}"))
    }

    pub async fn until(&self, reason: &str) -> Result<Report> {
        self.until_report(&format!("is {reason}"), |report| report.health.reason == reason).await
    }

    pub async fn until_report(&self, what: &str, holds: impl Fn(&Report) -> bool) -> Result<Report> {
        eventually(&format!("the pipeline {what}"), async || {
            let report = self.report()?;
            ensure!(holds(&report), "it reports {report:?}");
            Ok(report)
        })
        .await
    }

    pub async fn stop(mut self) -> Result<()> {
        let (status, log) = (self.0.terminate().await?, self.0.log()?);
        ensure!(status.success() && !log.contains("panicked"), "it ended with {status}: {log}");
        Ok(())
    }
}
