//! New partition counts, with the real app.

use anyhow::{Context, Result};
use causey_e2e::fixture::{Inputs, Trial};
use causey_e2e::migration::{Migration, MigrationFile, merged, spec_for};
use causey_e2e::workload::{Workload, streams};
use causey_e2e::{Kafka, Namespace, Record};
use serde_json::{Value, json};

use super::typed_stores;

/// A trial whose target reads inputs of its own. So does the control, since the source's must fall silent.
async fn with_new_inputs(old: i32, new: i32, seed: u64) -> Result<(Trial<'static>, Value)> {
    let kafka = Kafka::shared().await?;
    // A suppress buffer cannot change partitions, and the fixture's is never empty.
    let mut trial = Trial::new(kafka, old, seed, |app| app.parts.retain(|part| *part != "suppress")).await?;
    (trial.control.inputs, trial.target.inputs) =
        tokio::try_join!(Inputs::create(kafka, old), Inputs::create(kafka, new))?;
    trial.restart_control().await?;
    trial.traffic.write_to(&[&trial.control.inputs, &trial.source.inputs]);
    let replaced = trial.source.inputs.all().into_iter().zip(trial.target.inputs.all());
    let target = json!({"topology": trial.target.topology().await?, "inputTopics": Value::from_iter(replaced)});
    let spec = merged(spec_for(&trial), json!({"target": target, "stores": typed_stores(&trial.source)}));
    Ok((trial, spec))
}

#[tokio::test]
async fn three_partitions_become_twelve_once_the_producers_have_moved() -> Result<()> {
    let (mut trial, spec) = with_new_inputs(3, 12, 54).await?;
    let namespace = Namespace::create("widen").await?;
    let _operator = namespace.operator().await?;
    let source = Workload::deploy(&namespace, "Deployment", "old", 1, streams(&trial.source)).await?;
    let target = Workload::deploy(&namespace, "Deployment", "new", 0, streams(&trial.target)).await?;
    trial.build_state().await?;

    let flow = trial.traffic.flow();
    let workloads =
        json!({"source": {"workloadRef": source.reference()}, "target": {"workloadRef": target.reference()}});
    let migration =
        Migration::apply(&namespace, "widen", &merged(merged(spec, workloads), json!({"desiredState": "CutOver"})))
            .await?;
    let message = migration.until_waiting("WaitingForChecks").await?;
    assert!(message.contains(&format!("move its producers to {}", trial.target.inputs.orders)), "{message}");
    assert!(migration.status().await?.store("kv")?.records > 0, "it copies while it waits");
    assert_eq!(source.replicas().await?, 1);

    trial.traffic.write_to(&[&trial.control.inputs, &trial.target.inputs]);
    migration.until_ready().await?;
    flow.stop().await?;
    trial.restart_control().await?;
    trial.finish(&trial.target).await?.ensure_same()?;
    assert!(trial.kafka.topics(&trial.target.id).await?.values().all(|partitions| *partitions == 12));
    Ok(())
}

mod extended {
    use super::*;

    #[tokio::test]
    async fn six_partitions_become_four_once_their_stream_times_agree() -> Result<()> {
        let (mut trial, spec) = with_new_inputs(6, 4, 55).await?;
        let (file, source) = (MigrationFile::write(&spec)?, trial.source.start().await?);
        trial.build_state().await?;
        source.stop().await?;
        assert!(file.refusal("OffsetMetadata").await?.contains("emitted the windows of"));
        assert!(file.refusal("TimeSkew").await?.contains("live windows would expire"));

        let orders = trial.kafka.read(&trial.source.inputs.orders).await?;
        let time = orders.iter().filter_map(|order| order.timestamp).max().context("no orders")? + 30_000;
        let ticks =
            |value: fn(u32) -> String| (0..90).map(move |n| Record::new(format!("order-{n}"), value(n)).at(time));
        for inputs in [&trial.source.inputs, &trial.control.inputs] {
            trial.kafka.produce(&inputs.orders, ticks(|n| format!("customer-{},0", n % 30))).await?;
            trial.kafka.produce(&inputs.payments, ticks(|_| "1".into())).await?;
        }
        let source = trial.source.start().await?;
        tokio::try_join!(trial.source.until_drained(), trial.control.until_drained())?;
        source.stop().await?;

        file.migrate().await?;
        trial.traffic.write_to(&[&trial.control.inputs, &trial.target.inputs]);
        trial.restart_control().await?;
        let _target = trial.target.start().await?;
        trial.finish(&trial.target).await?.ensure_same()
    }

    #[tokio::test]
    async fn only_a_repartition_topic_widens_while_the_input_flows() -> Result<()> {
        let mut trial = Trial::new(Kafka::shared().await?, 3, 56, |_| {}).await?;
        trial.target.repartition_partitions = Some(12);
        let source = trial.source.start().await?;
        trial.build_state().await?;
        let flow = trial.traffic.flow();
        trial.traffic.feed(300).await?;
        source.stop().await?;

        let stores = json!([
            {"name": "rekeyed", "type": "kv-timestamped", "changelogNumPartitions": 12},
            {"name": "rekeyed-final", "type": "window-timestamped", "changelogNumPartitions": 12},
        ]);
        let changes = json!({"target": {"topology": trial.target.topology().await?}, "stores": stores});
        MigrationFile::write(&merged(spec_for(&trial), changes))?.migrate().await?;
        let _target = trial.target.start().await?;
        flow.stop().await?;
        trial.restart_control().await?;
        trial.finish(&trial.target).await?.ensure_same()?;
        let widened = trial.kafka.topics(&trial.target.id).await?.into_values().filter(|partitions| *partitions == 12);
        assert_eq!(widened.count(), 3, "two stores and their repartition topic");
        Ok(())
    }

    #[tokio::test]
    async fn the_real_apps_unmovable_stores_are_refused() -> Result<()> {
        let kafka = Kafka::shared().await?;
        let parts = ["keyed-by-customer", "window-timestamped", "suppress"];
        let mut trial = Trial::new(kafka, 3, 57, |app| app.parts = parts.into()).await?;
        let source = trial.source.start().await?;
        trial.build_state().await?;
        source.stop().await?;

        let ignoring = merged(spec_for(&trial), json!({"source": {"ignoreStores": ["suppress-store"]}}));
        assert!(
            MigrationFile::write(&ignoring)?
                .refusal("BuffersDrained")
                .await?
                .contains("suppress-store cannot be carried")
        );

        trial.target.inputs = Inputs::create(kafka, 6).await?;
        let target = json!({"topology": trial.target.topology().await?, "inputTopics": {&trial.source.inputs.orders: trial.target.inputs.orders}});
        let stores = json!([{"name": "keyed-by-customer", "type": "kv"}, {"name": "window-timestamped", "type": "window-timestamped"}]);
        let file = MigrationFile::write(&merged(spec_for(&trial), json!({"target": target, "stores": stores})))?;
        let refusal = file.refusal("Placement").await?;
        assert!(
            refusal.contains("keyed-by-customer-changelog") && refusal.contains("keyed by something other"),
            "{refusal}"
        );
        assert!(file.refusal("BuffersDrained").await?.contains("suppress-store"));
        Ok(())
    }
}
