//! Copying and verifying a changelog.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use causey_e2e::migration::MigrationFile;
use causey_e2e::process::output;
use causey_e2e::{java, unique};
use serde_json::json;

use super::{PARTITIONS, ROUNDS, State, median};

/// Seconds to copy and to verify.
type Times = [f64; 2];

pub async fn compare(states: &[&State<'_>]) -> Result<()> {
    println!("\nCopying {} records in {PARTITIONS} partitions, median of {ROUNDS} runs\n", states[0].records);
    println!("| compression | Java: copy + checksums | Causey: translate + verify | ratio | Causey's peak memory |");
    println!("|---|---|---|---|---|");
    for state in states {
        let (mut java, mut causey, mut peak) = (Vec::new(), Vec::new(), 0);
        for _ in 0..ROUNDS {
            java.push(baseline(state).await?);
            causey.push(migrate(state, &mut peak).await?);
        }
        let [java, causey] = [java, causey].map(|runs| [0, 1].map(|part| median(runs.iter().map(|run| run[part]))));
        let [shown_java, shown_causey] = [java, causey].map(|[copy, verify]| format!("{copy:.2} + {verify:.2} s"));
        let ratio = (causey[0] + causey[1]) / (java[0] + java[1]);
        println!("| {} | {shown_java} | {shown_causey} | {ratio:.2} | {} MiB |", state.compression, peak >> 20);
    }
    Ok(())
}

/// Timed inside the JVM, without its start or the creation of the topic.
async fn baseline(State { app, changelog, compression, .. }: &State<'_>) -> Result<Times> {
    let copy = unique("baseline");
    app.kafka.create_topic(&copy, PARTITIONS, &[("cleanup.policy", "compact")]).await?;
    let mut java = java::command_with(&["-XX:+UseParallelGC", "-Xms2g"], "changelog.Baseline").await?;
    java.args([app.kafka.bootstrap(), changelog, &copy, compression]);
    let printed = output(java).await?.success()?;
    app.kafka.delete_topic(&copy).await?;
    let (copy, checksums) = printed.trim().split_once(' ').context("the baseline printed no times")?;
    Ok([copy.parse()?, checksums.parse()?])
}

/// Timed from outside, with all that the commands do: planning, creating topics, the journal and seeding.
async fn migrate(state: &State<'_>, peak: &mut u64) -> Result<Times> {
    let file = MigrationFile::write(&state.app.spec(json!({"target": {"applicationId": unique("target")}})))?;
    let times = [time(&file, "translate", peak).await?, time(&file, "verify", peak).await?];
    file.perform(&["rollback"]).await?;
    Ok(times)
}

async fn time(file: &MigrationFile, command: &str, peak: &mut u64) -> Result<f64> {
    let mut causey = file.spawn(command).await?;
    let began = Instant::now();
    while causey.is_running() {
        *peak = causey.peak_memory().unwrap_or_default().max(*peak);
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let seconds = began.elapsed().as_secs_f64();
    ensure!(causey.wait().await?.success(), "{command} failed: {}", causey.log()?);
    Ok(seconds)
}
