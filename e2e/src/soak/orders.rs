//! One topic of orders, which a Pipeline loads and a consumer reads through a TopicView.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::check::{ensure_exactly, loaded, viewed};
use super::servers::Servers;
use super::tally::Counts;
use super::workers::{Role, Workers};
use crate::kafka::send;
use crate::pipeline::Rig;
use crate::view::{gateway_resource, view};
use crate::{Record, eventually, unique};

const PARTITIONS: i32 = 4;
const FIELDS: &str = "id bigint, part int $partition, position bigint $offset";
const BATCH: usize = 20;

pub struct Orders<'a> {
    servers: &'a Servers,
    rig: Rig<'a>,
    view: String,
    gateway: String,
    /// It has no group, whose rebalances would repeat records through no fault of the gateway's.
    consumer: StreamConsumer,
    consumed: RefCell<Vec<Record>>,
}

/// A third are French, and the pipeline must reject the few whose id is no number.
fn order(number: usize) -> Record {
    let (id, country) = (if number % 211 == 7 { json!("none") } else { json!(number) }, ["FR", "DE", "US"][number % 3]);
    let order = json!({"id": id, "country": country, "email": format!("{number}@example.com")});
    Record::new(number.to_string(), order.to_string())
}

/// The numbers of batch `index`. Even batches are written plainly, and odd ones in transactions.
fn batch(index: usize) -> impl Iterator<Item = Record> {
    (index * BATCH..(index + 1) * BATCH).map(order)
}

impl<'a> Orders<'a> {
    /// Applies the resources and waits until they are ready.
    pub async fn begin(servers: &'a Servers, workers: &Workers<'_>) -> Result<Self> {
        let (Servers { kafka, namespace, .. }, name) = (servers, unique("french"));
        let mut rig = Rig::on(kafka, &*servers.postgres.lock().await, PARTITIONS, FIELDS).await?;
        rig.secret["uri"] =
            json!(format!("postgresql://postgres@{}/{}", servers.to_postgres.address, rig.database_name));
        (rig.spec["kafka"]["bootstrapServers"], rig.spec["replicas"]) = (json!(servers.bootstrap()), json!(2));
        let mut gateway = gateway_resource(&servers.bootstrap())?;
        (gateway["spec"]["listener"]["advertisedHost"], gateway["spec"]["replicas"]) = (json!("127.0.0.1"), json!(1));
        let french = view(&name, &format!("SELECT id, country FROM \"{}\" WHERE country = 'FR'", rig.topic), json!({}));
        namespace.apply(format!("{}---\n{gateway}\n---\n{french}", rig.manifest())).await?;
        tokio::try_join!(workers.start(Role::Pipeline, "orders"), workers.start(Role::Gateway, "default"))?;
        let ready = |plural, name| namespace.wait_for_condition(plural, name, "Ready", "True");
        workers
            .with_kubelet(async { tokio::try_join!(ready("topicviews", &name), ready("pipelines", "orders")) })
            .await?;

        let gateway = format!("127.0.0.1:{}", gateway["spec"]["listener"]["port"]);
        let mut config = kafka.client_config();
        config.set("bootstrap.servers", &gateway).set("group.id", &name).set("enable.auto.commit", "false");
        let consumer: StreamConsumer = config.set("auto.offset.reset", "earliest").create()?;
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&name, 0, PARTITIONS - 1);
        partitions.set_all_offsets(Offset::Beginning)?;
        consumer.assign(&partitions)?;
        Ok(Self { servers, rig, view: name, gateway, consumer, consumed: RefCell::default() })
    }

    /// Writes orders until it is calm, some in transactions of which half are aborted, and reads the view meanwhile.
    pub async fn flow(&self, calm: &CancellationToken) -> Result<()> {
        let (kafka, topic) = (self.rig.kafka, &self.rig.topic);
        let batches = |first| (first..).step_by(2).take_while(|_| !calm.is_cancelled());
        let plain = async {
            let producer = kafka.producer(&[])?;
            for index in batches(0) {
                send(&producer, topic, batch(index)).await?;
                sleep(Duration::from_millis(100)).await;
            }
            anyhow::Ok(())
        };
        let transactional = async {
            for index in batches(1) {
                let transaction = kafka.begin(topic, batch(index)).await?;
                sleep(Duration::from_millis(300)).await;
                if index % 4 == 1 {
                    transaction.abort().await?
                } else {
                    transaction.commit().await?
                }
                sleep(Duration::from_secs(2)).await;
            }
            Ok(())
        };
        self.while_consuming(async { tokio::try_join!(plain, transactional).map(drop) }).await
    }

    async fn while_consuming<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let consume = async {
            loop {
                // librdkafka reports each lost connection, and goes on.
                if let Ok(message) = self.consumer.recv().await {
                    self.consumed.borrow_mut().push(Record::from_message(&message));
                }
            }
        };
        tokio::select! { outcome = work => outcome, never = consume => never }
    }

    /// Holds the table, its rejects, the consumer that read all along and a new one against the topic.
    pub async fn judge(&mut self, counts: &mut Counts) -> Result<()> {
        self.rig.database = self.servers.postgres.lock().await.connect(&self.rig.database_name).await?;
        let Rig { kafka, topic, .. } = &self.rig;
        self.while_consuming(self.rig.until_loaded()).await?;
        let (input, uncommitted) = (kafka.read(topic).await?, [("isolation.level", "read_uncommitted")]);
        let (shown, (rows, rejects)) = (viewed(&input)?, loaded(&input)?);
        let in_table = self.rig.sql("SELECT part, position, id FROM orders ORDER BY 1, 2").await?;
        ensure_exactly("the table", &rows, &in_table)?;
        let in_rejects = self.rig.sql("SELECT kafka_partition, kafka_offset FROM orders_rejects ORDER BY 1, 2").await?;
        ensure_exactly("the table of rejects", &rejects, &in_rejects)?;

        let caught_up = eventually("the view's consumer catches up", async || {
            let consumed = self.consumed.borrow().len();
            ensure!(consumed >= shown.len(), "it has {consumed} of {} records", shown.len());
            Ok(())
        });
        let caught_up = self.while_consuming(caught_up).await;
        let mut consumed = self.consumed.take();
        consumed.sort_by_key(|record| record.partition);
        ensure_exactly("the view", &shown, &consumed).and(caught_up).context("for the consumer that read all along")?;
        let afresh = kafka.read_with(&self.view, &[("bootstrap.servers", &self.gateway)]).await?;
        ensure_exactly("the view", &shown, &afresh)?;

        let aborted = kafka.read_with(topic, &uncommitted).await?.len() - input.len();
        let checked = [
            ("orders committed", input.len()),
            ("orders aborted", aborted),
            ("orders read through the view", shown.len()),
            ("orders loaded", rows.len()),
            ("orders rejected", rejects.len()),
        ];
        ensure!(checked.iter().all(|(_, count)| *count > 0), "too little was written to prove anything: {checked:?}");
        counts.extend(checked.map(|(name, count)| (name.to_owned(), count)));
        Ok(())
    }
}
