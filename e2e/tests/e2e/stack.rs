//! The stack itself.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use causey_e2e::process::output;
use causey_e2e::{Kafka, Kubernetes, Postgres, Process, Record, conda, eventually, run, unique};

#[tokio::test]
async fn kafka_keeps_records_and_offsets_and_compacts() -> Result<()> {
    let kafka = Kafka::shared().await?;
    let (topic, group) = (unique("topic"), unique("group"));
    kafka.create_topic(&topic, 2, &[("cleanup.policy", "compact"), ("segment.ms", "1000")]).await?;
    let record = |value: &str, timestamp| Record::new("key", value).in_partition(1).at(timestamp).with_header("h", "x");
    kafka.produce(&topic, [record("first", 1), record("second", 2)]).await?;
    assert_eq!(kafka.read(&topic).await?, [record("first", 1), Record { offset: 1, ..record("second", 2) }]);

    kafka.commit(&group, &topic, &[(1, 2, "note")]).await?;
    assert_eq!(kafka.committed(&group, &topic).await?[&1].metadata, "note");
    let described = kafka.tool("consumer.group.ConsumerGroupCommand", &["--describe", "--group", &group]).await?;
    assert!(described.contains(&topic), "{described}");

    kafka.produce(&topic, [record("in a new segment", 5000)]).await?;
    eventually("the cleaner drops the first record", async || {
        let records = kafka.read(&topic).await?;
        ensure!(records[0].offset == 1, "{records:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn kubectl_reaches_the_api_server() -> Result<()> {
    let cluster = Kubernetes::shared().await?;
    let version = output(cluster.kubectl(&cluster.kubeconfig("default", None)?, &["version"])).await?.success()?;
    assert!(version.contains("Server Version: v1.34"), "{version}");
    Ok(())
}

#[tokio::test]
async fn every_shell_script_passes_shellcheck() -> Result<()> {
    let mut grep = Command::new("grep");
    grep.current_dir(run::repository()).args(["-rlIE", "--exclude-dir=target", "--exclude-dir=.git", "^#!/.*sh$", "."]);
    let scripts = output(grep).await?.success()?;
    let mut shellcheck = Command::new(conda::install("shellcheck", &["shellcheck"]).await?.join("shellcheck"));
    shellcheck.current_dir(run::repository()).args(scripts.lines());
    output(shellcheck).await?.success().map(drop)
}

/// Runs itself a second time, as the run that is killed.
#[tokio::test]
async fn killed_run_leaves_no_process_and_no_data() -> Result<()> {
    if std::env::var_os("CAUSEY_E2E_VICTIM").is_some() {
        let server = Process::spawn("sleep", Command::new("sleep").arg("600"))?;
        server.freeze()?;
        println!("\nleaves /proc/{}/cwd\nleaves {}\nready", server.id(), run::scratch_dir("data")?.display());
        return std::future::pending().await;
    }
    let mut command = Command::new(std::env::current_exe()?);
    command.env("CAUSEY_E2E_VICTIM", "1").args(["--no-capture", "killed_run_leaves_no_process_and_no_data"]);
    let mut victim = Process::spawn("victim", &mut command)?;
    victim.until_logged("ready").await?;
    let log = victim.log()?;
    let traces = || log.lines().filter_map(|line| line.strip_prefix("leaves ")).filter(|path| Path::new(path).exists());
    assert_eq!(traces().count(), 2);
    victim.kill();
    eventually("all is gone", async || (traces().count() == 0).then_some(()).context("something is left")).await
}

mod extended {
    use causey_e2e::KafkaOptions;

    use super::*;

    #[tokio::test]
    async fn three_brokers_serve_while_one_is_down() -> Result<()> {
        let kafka = Kafka::private(KafkaOptions { brokers: 3, ..KafkaOptions::default() }).await?;
        kafka.create_topic("topic", 3, &[]).await?;
        kafka.stop_broker(2).await?;
        kafka.produce("topic", (0..3).map(|partition| Record::keyless("value").in_partition(partition))).await?;
        kafka.start_broker(2).await?;
        assert_eq!(kafka.read("topic").await?.len(), 3);
        Ok(())
    }

    #[tokio::test]
    async fn postgres_keeps_its_rows_through_a_crash() -> Result<()> {
        let mut postgres = Postgres::private(&[]).await?;
        let database = postgres.create_database().await?;
        postgres.connect(&database).await?.batch_execute("CREATE TABLE answers AS SELECT 42 AS answer").await?;
        postgres.crash().await?;
        assert!(postgres.connect(&database).await.is_err());
        postgres.start().await?;
        postgres.restart().await?;
        let row = postgres.connect(&database).await?.query_one("SELECT answer FROM answers", &[]).await?;
        assert_eq!(row.get::<_, i32>(0), 42);
        Ok(())
    }
}
