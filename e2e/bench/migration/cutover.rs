//! What a cutover costs once the copy has caught up.

use std::time::{Duration, Instant};

use anyhow::Result;
use causey::api::migration_status::Line;
use causey_e2e::fixture::{App, Host, Inputs, Protocol, Traffic};
use causey_e2e::migration::{Migration, merged, spec_between};
use causey_e2e::workload::{Workload, streams};
use causey_e2e::{Kafka, Namespace, Record, unique};
use rdkafka::consumer::{Consumer, StreamConsumer};
use serde_json::json;

use super::{ROUNDS, State};
use crate::measure::{median, poll};

/// How many records the source writes just before it stops.
const LAST_STRETCH: usize = 1000;

/// `baseline` is the seconds for which a Java copy of the last of the states keeps its app down.
pub async fn time_last_stretch(states: &[&State<'_>], baseline: f64) -> Result<()> {
    let namespace = Namespace::create("bench").await?;
    let _operator = namespace.operator().await?;
    println!("\nWith the copy caught up, median of {ROUNDS} runs\n");
    println!("| records | from an empty source group to Verified | from the target's commit to Crossed |");
    println!("|---|---|---|");
    let mut last = 0.0;
    for state in states {
        let mut runs = Vec::new();
        for _ in 0..ROUNDS {
            runs.push(hand_over(&namespace, state).await?);
        }
        let [verified, crossed] = [0, 1].map(|part| median(runs.iter().map(|run| run[part])));
        last = verified;
        println!("| {} | {verified:.2} s | {crossed:.2} s |", state.records);
    }
    println!("\nThe Java copy of the largest state takes {:.0} times as long", baseline / last);
    Ok(())
}

async fn hand_over(namespace: &Namespace, State { app, changelog, .. }: &State<'_>) -> Result<[f64; 2]> {
    let (source, target) = (app.join(&app.id).await?, unique("target"));
    let migration =
        Migration::apply(namespace, &target, &app.spec(json!({"target": {"applicationId": target}}))).await?;
    migration.until_waiting("WaitingForSourceToStop").await?;
    migration.until("has verified the bulk", |status| status.stores.iter().all(|store| store.verified)).await?;

    app.kafka.produce(changelog, (0..LAST_STRETCH).map(|n| Record::new(format!("account-{n}"), "closed"))).await?;
    let verified = seconds_until(&migration, source.leave(), "Verified", "True").await?;
    let running = app.join(&target).await?;
    migration.until_line(Line::AtRisk).await?;
    let crossed =
        seconds_until(&migration, running.commit(0, causey_e2e::migration::STOPPED_AT + 1), "RollbackSafe", "False")
            .await?;

    running.leave().await?;
    migration.change(json!({"desiredState": "RolledBack", "acceptDuplicates": true})).await?;
    migration.until_ready().await?;
    Ok([verified, crossed])
}

/// From before `cause` begins until the API server shows the condition.
async fn seconds_until(
    migration: &Migration,
    cause: impl Future<Output = Result<()>>,
    condition: &str,
    status: &str,
) -> Result<f64> {
    let began = Instant::now();
    cause.await?;
    poll(&format!("{condition} is {status}"), 10, async || Ok(migration.status().await?.is(condition, status))).await?;
    Ok(began.elapsed().as_secs_f64())
}

pub async fn time_pause(kafka: &Kafka) -> Result<()> {
    let namespace = Namespace::create("bench").await?;
    let (_operator, host) = (namespace.operator().await?, Host::private(&[]).await?);
    println!("\nThe longest pause in the committed output of the fixture app, under continuous input, one run each\n");
    println!("| group protocol | pause |");
    println!("|---|---|");
    for (protocol, shown) in [(Protocol::Classic, "classic, with a 10 s session"), (Protocol::Streams, "streams")] {
        let inputs = Inputs::create(kafka, 2).await?;
        let mut source = App::new(kafka, &unique("shop"), &inputs).await?;
        (source.protocol, source.leave_group, source.host) = (protocol, false, host.clone());
        println!("| {shown} | {:.1} s |", cut_over(kafka, &namespace, &source).await?.as_secs_f64());
    }
    Ok(())
}

async fn cut_over(kafka: &Kafka, namespace: &Namespace, source: &App) -> Result<Duration> {
    let target = source.renamed(&unique("shop"));
    let old = Workload::deploy(namespace, "Deployment", &source.id, 1, streams(source)).await?;
    let new = Workload::deploy(namespace, "Deployment", &target.id, 0, streams(&target)).await?;
    let traffic = Traffic::new(kafka.producer(&[])?, &source.inputs, 1)?;
    traffic.feed(1000).await?;
    source.until_drained().await?;
    let _flow = traffic.flow();

    let workloads = json!({"source": {"workloadRef": old.reference()}, "target": {"workloadRef": new.reference()}});
    let migration = Migration::apply(namespace, &source.id, &merged(spec_between(source, &target), workloads)).await?;
    migration.until_waiting("WaitingForSourceToStop").await?;
    let reader: StreamConsumer =
        kafka.client_config().set("group.id", unique("reader")).set("fetch.wait.max.ms", "20").create()?;
    reader.subscribe(&[&source.output])?;
    reader.recv().await?;

    let mut done = std::pin::pin!(async {
        migration.reach("CutOver").await?;
        migration.until_line(Line::Crossed).await
    });
    let (mut longest, mut last, mut is_done) = (Duration::ZERO, Instant::now(), false);
    loop {
        tokio::select! {
            outcome = &mut done, if !is_done => is_done = outcome.map(|_| true)?,
            record = reader.recv() => {
                record?;
                longest = longest.max(std::mem::replace(&mut last, Instant::now()).elapsed());
                if is_done {
                    return Ok(longest);
                }
            }
        }
    }
}
