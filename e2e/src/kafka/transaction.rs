//! A transaction that stays open until it is told how to end.

use anyhow::Result;
use rdkafka::error::KafkaResult;
use rdkafka::producer::{FutureProducer, Producer};

use super::cluster::{Kafka, TIMEOUT};
use super::{Record, send};
use crate::unique;

pub struct Transaction(FutureProducer);

impl Kafka {
    /// Writes the records in a new transaction.
    pub async fn begin(&self, topic: &str, records: impl IntoIterator<Item = Record>) -> Result<Transaction> {
        let settings = [("transactional.id", &*unique("transaction")), ("transaction.timeout.ms", "600000")];
        let transaction = Transaction(self.producer(&settings)?);
        transaction
            .call(|producer| producer.init_transactions(TIMEOUT).and_then(|()| producer.begin_transaction()))
            .await?;
        send(&transaction.0, topic, records).await?;
        Ok(transaction)
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        self.call(|producer| producer.commit_transaction(TIMEOUT)).await
    }

    pub async fn abort(self) -> Result<()> {
        self.call(|producer| producer.abort_transaction(TIMEOUT)).await
    }

    async fn call(&self, call: fn(&FutureProducer) -> KafkaResult<()>) -> Result<()> {
        let producer = self.0.clone();
        Ok(tokio::task::spawn_blocking(move || call(&producer)).await??)
    }
}
