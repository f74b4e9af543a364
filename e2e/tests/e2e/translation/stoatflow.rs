//! Moves to StoatFlow, from the vendor's own kind of file. StoatFlow itself cannot be had.

use anyhow::{Context, Result, ensure};
use causey::api::migration::{Layout, StoreType};
use causey::kafka::batch::{Headers, Record as Raw};
use causey_e2e::fixture::Trial;
use causey_e2e::migration::{BareApp, STOPPED_AT};
use causey_e2e::{Kafka, Namespace, Output, Record, binary, java, run};
use serde_json::json;

use super::{now, stores_of};

struct VendorFile(String);

impl VendorFile {
    fn write(text: &str) -> Result<Self> {
        Ok(Self(run::scratch_file("migration.yaml", text)?.display().to_string()))
    }

    async fn run(&self, command: &str) -> Result<Output> {
        binary::run(&command.split(' ').chain(["-c", &self.0]).collect::<Vec<_>>()).await
    }

    async fn migrate(&self, options: &str) -> Result<()> {
        for command in ["plan", "translate", "translate --force", "seed-offsets", "verify"] {
            self.run(&format!("{command} {options}")).await?.success()?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn an_independent_reader_finds_in_the_target_what_the_real_stores_hold() -> Result<()> {
    let mut trial =
        Trial::new(Kafka::shared().await?, 2, 58, |app| app.parts.retain(|part| *part != "suppress")).await?;
    trial.source.properties.insert("application.server", "localhost:1".into());
    let (kafka, app) = (trial.kafka, &trial.source);
    let source = app.start().await?;
    trial.build_state().await?;
    let real = source.stores().await?;
    source.stop().await?;

    let stores =
        stores_of(app).map(|(name, kind)| json!({"ksName": name, "type": kind, "emitFrontier": name == "emit-final"}));
    let file = json!({
        "kafka": {"bootstrap.servers": kafka.bootstrap()},
        "source": {"applicationId": app.id, "processingGuarantee": "exactly_once", "inputTopics": app.input_topics()},
        "target": {"applicationId": trial.target.id, "changelogNumPartitions": 3},
        "stores": Vec::from_iter(stores),
    });
    VendorFile::write(&file.to_string())?.migrate("--accept-unconfirmed-layout").await?;

    let stores: Vec<String> = stores_of(app).map(|(name, kind)| format!("{name}={kind}")).collect();
    let arguments: Vec<&str> =
        [kafka.bootstrap(), &trial.target.id].into_iter().chain(stores.iter().map(String::as_str)).collect();
    let restored = java::run("stoatflow.Restore", &arguments).await?;
    for (name, kind) in stores_of(app) {
        let entries = |dump: &str| {
            let mut lines: Vec<String> =
                dump.lines().filter(|line| line.split(' ').next() == Some(name)).map(str::to_owned).collect();
            lines.sort();
            lines
        };
        let (real, mut restored) = (entries(&real), entries(&restored));
        ensure!(!real.is_empty(), "{name} is empty, which proves nothing");
        // A join's store has dropped the windows that have expired, and its changelog keeps them for a day more.
        if kind == "window-duplicates" {
            let start = |line: &String| line.split(' ').nth(2).map(str::to_owned);
            let oldest = real.iter().map(start).min();
            restored.retain(|line| Some(start(line)) >= oldest);
        }
        let first_difference = real.iter().zip(&restored).find(|(real, restored)| real != restored);
        ensure!(real == restored, "{name}: {} and {} entries, {first_difference:?}", real.len(), restored.len());
        encodes_as_streams_did(
            serde_json::from_value(json!(kind))?,
            &kafka.read(&format!("{}-{name}-changelog", app.id)).await?,
        )?;
    }

    let latest = kafka
        .read(&format!("{}-emit-final-changelog", app.id))
        .await?
        .into_iter()
        .filter_map(|record| record.timestamp)
        .max();
    let frontier = kafka.read(&format!("{}-emit-final-emitfrontier-changelog", trial.target.id)).await?;
    assert_eq!(
        Vec::from_iter(frontier.into_iter().map(|record| record.value)),
        [latest.map(|time| time.to_be_bytes().to_vec())]
    );
    Ok(())
}

/// Causey's codec takes apart and puts together again what Kafka Streams wrote.
fn encodes_as_streams_did(kind: StoreType, records: &[Record]) -> Result<()> {
    for record in records {
        let (key, value) = (record.key.as_deref(), record.value.as_deref());
        let raw = Raw { offset: 0, timestamp: 0, key, value, headers: Headers::NONE, body: &[] };
        let mut encoded = Vec::new();
        kind.decode(&raw)
            .with_context(|| format!("{record:?} is not {kind:?}"))?
            .put(&Layout::of_streams(kind).key, &mut encoded);
        ensure!(key == Some(&encoded), "{record:?} became {encoded:?}");
    }
    Ok(())
}

#[tokio::test]
async fn the_vendors_file_runs_as_it_is_and_imports_as_a_migration() -> Result<()> {
    let app = BareApp::create(Kafka::shared().await?, 1).await?;
    let (BareApp { kafka, id, target, input, .. }, time) = (&app, now());
    let marked = Record::new("key", "value")
        .at(time)
        .with_header("trace", "t")
        .with_header("__stoatflow.v", "1")
        .with_header("v", [0])
        .with_header("c", "");
    for store in ["totals", "plain", "dropped"] {
        kafka.produce(&app.add_store(store, &[]).await?, [marked.clone()]).await?;
    }
    let file = VendorFile::write(&format!(
        "kafka:
  bootstrap.servers: {}   # a comment
source:
  applicationId: {id}
  processingGuarantee: at_least_once
  inputTopics: [{input}]
  ignoreStores: [dropped]
target:
  applicationId: {target}
  changelogNumPartitions: 1
  replicationFactor: 1
stores:
  - ksName: totals
    sfName: sums
    type: kv-timestamped
    extraTopicConfigs: {{segment.ms: 3600000}}
    recordHeaders: true
  - ksName: plain
    type: kv
    extraTopicConfigs: {{}}
    sourceTopic: {input}
",
        kafka.bootstrap()
    ))?;
    assert!(file.run("plan").await?.failure(2)?.contains("cleanShutdown"));
    assert!(file.run("translate --clean-shutdown").await?.failure(1)?.contains("--accept-unconfirmed-layout"));
    file.migrate("--clean-shutdown --accept-unconfirmed-layout").await?;

    let contents = async |store| {
        anyhow::Ok(
            kafka
                .read(&app.target_changelog(store))
                .await?
                .into_iter()
                .map(|record| (record.value, record.headers))
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(
        contents("sums").await?,
        [(Some([&time.to_be_bytes()[..], b"value"].concat()), marked.headers[..1].to_vec())]
    );
    assert_eq!(contents("plain").await?, [(marked.value.clone(), vec![])]);
    assert_eq!(kafka.topic_configs(&app.target_changelog("sums")).await?["segment.ms"], "3600000");
    assert_eq!((kafka.topics(target).await?.len(), kafka.committed(target, input).await?[&0].offset), (2, STOPPED_AT));

    let imported = binary::run(&["import", &file.0]).await?;
    assert!(imported.stderr.contains("cleanShutdown"), "{imported:?}");
    let namespace = Namespace::create("import").await?;
    namespace.apply(imported.success()?.replace("at_least_once", "exactly_once")).await?;
    assert_eq!(namespace.get("migrations", id).await?["spec"]["stores"][0]["targetName"], "sums");
    Ok(())
}
