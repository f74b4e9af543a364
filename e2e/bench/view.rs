//! A Java consumer draining a view, against the Kafka Streams app that the view replaces.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result};
use causey_e2e::process::output;
use causey_e2e::view::wire::{Wire, fetch};
use causey_e2e::view::{Gateway, view};
use causey_e2e::{Kafka, KafkaOptions, binary, java, run, unique};
use serde_json::json;

const PARTITIONS: i32 = 6;
const JVM: &[&str] = &["-Xms1g", "-Xmx2g", "-XX:+UseParallelGC"];
/// Both sides read with these.
const CONSUMER: &[&str] = &["max.poll.records=10000", "receive.buffer.bytes=-1"];
const PRODUCER: &[&str] = &["batch.size=262144", "linger.ms=100", "send.buffer.bytes=-1"];
const CROWD: usize = 200;
const STALLED: usize = 20;

pub async fn run(scale: f64) -> Result<()> {
    binary::path().await?;
    let kafka = Kafka::private(KafkaOptions::for_benchmarks()).await?;
    // A whole number of rounds, in each of which every partition gets one French order in four.
    let records = (4e6 * scale) as usize / 24 * 24;
    println!("\n| a quarter of the orders, without email | records | Kafka Streams | view | ratio | gateway's CPU |");
    println!("|---|---|---|---|---|---|");
    let plain = compare(&kafka, "none", records, 3).await?;
    compare(&kafka, "zstd", records, 1).await?;

    let (direct, viewed) = tail(&kafka).await?;
    println!("\nOne record, from send to receive: median {direct:.2} ms at the broker, {viewed:.2} ms through a view");
    let each = (records / 200).max(1);
    let (seconds, peak) = crowd(&kafka, &plain, each).await?;
    println!(
        "{CROWD} consumers read {each} records each beside {STALLED} stalled ones in {seconds:.1} s; peak memory {} MiB",
        peak >> 20
    );
    Ok(())
}

/// Runs a class of `e2e/java/view`, and returns the numbers that it prints.
async fn java(class: &str, bootstrap: &str, named: &[(&str, &dyn Display)], more: &[&str]) -> Result<Vec<f64>> {
    let mut java = java::command_with(JVM, &format!("view.{class}")).await?;
    java.arg(format!("bootstrap.servers={bootstrap}"))
        .args(named.iter().map(|(name, value)| format!("{name}={value}")));
    java.args(more);
    Ok(output(java).await?.success()?.split_whitespace().map(str::parse).collect::<Result<_, _>>()?)
}

async fn serve(kafka: &Kafka, source: &str) -> Result<(Gateway, String)> {
    let (name, statement) = (
        format!("{source}-fr"),
        format!("SELECT orderId, country, item, amount, placedAt FROM {source} WHERE country = 'FR'"),
    );
    Ok((Gateway::serving(kafka, &[], &[view(&name, &statement, json!({}))]).await?, name))
}

/// Prints the medians, and returns the topic of orders.
async fn compare(kafka: &Kafka, compression: &str, records: usize, runs: usize) -> Result<String> {
    let (source, broker) = (unique("orders"), kafka.bootstrap());
    kafka.create_topic(&source, PARTITIONS, &[]).await?;
    java("Load", broker, &[("topic", &source), ("records", &records), ("compression.type", &compression)], PRODUCER)
        .await?;
    let (gateway, view) = serve(kafka, &source).await?;
    let (mut streams, mut drains, mut busy) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..runs {
        let (app, state) = (unique("app"), run::scratch_dir("state")?);
        kafka.create_topic(&app, PARTITIONS, &[]).await?;
        let threads = std::thread::available_parallelism()?.get().min(PARTITIONS as usize);
        let named: [(_, &dyn Display); 7] = [
            ("application.id", &app),
            ("input", &source),
            ("output", &app),
            ("records", &records),
            ("state.dir", &state.display()),
            ("compression.type", &compression),
            ("num.stream.threads", &threads),
        ];
        streams.extend(java("Transformer", broker, &named, &[CONSUMER, PRODUCER].concat()).await?);
        kafka.delete_topic(&app).await?;

        let before = processor_time(&gateway)?;
        let named: [(_, &dyn Display); 3] = [("topic", &view), ("records", &(records / 4)), ("consumers", &1)];
        drains.extend(java("Drain", &gateway.address, &named, CONSUMER).await?);
        busy.push((processor_time(&gateway)? - before).as_secs_f64());
    }
    let [streams, drain, busy] = [streams, drains, busy].map(|mut seconds| {
        seconds.sort_by(f64::total_cmp);
        seconds[seconds.len() / 2]
    });
    let ratio = streams / drain;
    println!(
        "| JSON, compression {compression} | {records} | {streams:.2} s | {drain:.2} s | {ratio:.1}× | {busy:.2} s |"
    );
    Ok(source)
}

/// Linux counts it in hundredths of a second.
fn processor_time(gateway: &Gateway) -> Result<Duration> {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", gateway.process.id()))?;
    let ticks = stat.rsplit_once(')').context("no process name")?.1.split_whitespace().skip(11).take(2);
    Ok(Duration::from_millis(10 * ticks.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
}

async fn tail(kafka: &Kafka) -> Result<(f64, f64)> {
    let (direct, source) = (unique("direct"), unique("orders"));
    tokio::try_join!(kafka.create_topic(&direct, 1, &[]), kafka.create_topic(&source, 1, &[]))?;
    let (gateway, view) = serve(kafka, &source).await?;
    let named: [(_, &dyn Display); 5] =
        [("direct", &direct), ("source", &source), ("view", &view), ("gateway", &gateway.address), ("records", &4000)];
    let medians = java("Tail", kafka.bootstrap(), &named, &["linger.ms=0"]).await?;
    Ok((medians[0], medians[1]))
}

/// The seconds until the last consumer is done, and the gateway's peak memory.
async fn crowd(kafka: &Kafka, source: &str, each: usize) -> Result<(f64, u64)> {
    let (gateway, view) = serve(kafka, source).await?;
    let mut stalled = Vec::new();
    for _ in 0..STALLED {
        let mut wire = Wire::connect(&gateway.address).await?;
        let request = fetch(&wire.describe(&view).await?, 0, 50 << 20);
        for _ in 0..20 {
            wire.write(&request, 13).await?;
        }
        stalled.push(wire);
    }
    let named: [(_, &dyn Display); 3] = [("topic", &view), ("records", &each), ("consumers", &CROWD)];
    let seconds = java("Drain", &gateway.address, &named, CONSUMER).await?;
    Ok((seconds[0], gateway.process.peak_memory()?))
}
