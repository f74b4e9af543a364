//! Each stock client reads, commits and resumes exactly.

use anyhow::Result;
use causey_e2e::kafka::send;
use causey_e2e::unique;
use causey_e2e::view::clients::Client;
use rdkafka::producer::Producer;
use tokio::sync::OnceCell;

use crate::view::{Setting, order, shown};

/// A transactional source. Clients fetch 4 KiB at a time, so each filtered or aborted run takes many fetches that
/// hold nothing but a marker. Also gives what a consumer must print.
async fn source() -> Result<(Setting, Vec<String>)> {
    let setting = Setting::new(2).await?;
    let transactional =
        [("transactional.id", &*unique("orders")), ("batch.num.messages", "20"), ("compression.type", "lz4")];
    let (producer, patience) = (setting.kafka.producer(&transactional)?, std::time::Duration::from_secs(60));
    producer.init_transactions(patience)?;
    let mut ids = 0..;
    // The length of each transaction, its country, and whether it commits.
    let runs = [
        (9000, "US", true),
        (30, "FR", true),
        (3000, "FR", false),
        (1, "FR", true),
        (9000, "DE", true),
        (9, "FR", false),
        (30, "FR", true),
    ];
    for (length, country, commits) in runs.into_iter().cycle().take(2 * runs.len()) {
        producer.begin_transaction()?;
        let orders = ids.by_ref().take(length).map(|id| order(id, country).in_partition(id as i32 % 2));
        send(&producer, &setting.source, orders).await?;
        if commits { producer.commit_transaction(patience)? } else { producer.abort_transaction(patience)? }
    }
    let expected = causey_e2e::eventually("the last transaction shows", async || {
        let mut french = setting.kafka.read(&setting.source).await?;
        french.retain(|record| record.value_text().contains("FR"));
        anyhow::ensure!(french.len() == 122);
        let line = |record: &causey_e2e::Record| {
            Ok(format!("{} {} {}", record.partition.unwrap_or(-1), record.offset, shown(record.key_text().parse()?)))
        };
        french.iter().map(line).collect()
    });
    let expected = expected.await?;
    Ok((setting, expected))
}

async fn reads_commits_and_resumes(client: Client) -> Result<()> {
    static SOURCE: OnceCell<(Setting, Vec<String>)> = OnceCell::const_new();
    let (setting, expected) = SOURCE.get_or_try_init(source).await?;
    let (gateway, group, mut read) = (setting.gateway().await?, unique("group"), Vec::new());
    for count in [45, expected.len() - 45] {
        read.extend(client.read(&gateway.address, &setting.view, &group, count).await?);
    }
    // A stable sort, so that the order within each partition is checked too.
    read.sort_by_key(|line| line.starts_with('1'));
    assert_eq!(read, *expected);
    Ok(())
}

macro_rules! clients {
    ($($name:ident: $client:expr,)*) => {$(
        #[tokio::test]
        async fn $name() -> Result<()> {
            reads_commits_and_resumes($client).await
        }
    )*};
}

clients! {
    java_classic: Client::Java("classic"),
    java_kip_848: Client::Java("consumer"),
    librdkafka_classic: Client::Librdkafka("classic"),
    librdkafka_kip_848: Client::Librdkafka("consumer"),
    kafka_python: Client::KafkaPython,
    kafkajs: Client::KafkaJs,
    franz_go: Client::FranzGo,
    sarama: Client::Sarama,
}
