//! A transactional producer of whole batches.
//!
//! It retries nothing that could reorder or repeat data. After any error, drop it and start another: that aborts its
//! transaction, and the caller goes on from its last commit.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use futures::FutureExt;
use kafka_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest, ProduceRequest, ProduceResponse,
};
use tokio::sync::OwnedMutexGuard;
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::batch::Header;
use super::{Client, Coordinator, Error, ResponseError, Result, Topic, TopicPartition, check, grouped, text};

const TRANSACTION_TIMEOUT_MS: i32 = 60_000;
/// The usual limit of five concerns only producers that retry.
const IN_FLIGHT: usize = 8;
/// Small batches of different partitions share a request, up to this size.
const REQUEST_BYTES: usize = 512 << 10;

#[derive(Clone)]
pub struct Producer {
    client: Client,
    transactional_id: Arc<str>,
    id: i64,
    epoch: i16,
    sequences: Arc<Mutex<HashMap<(Uuid, i32), i32>>>,
    /// A broker asks the coordinator about each partition's first batch in a transaction, and fails one of two such
    /// requests that arrive at once. So one writer at a time has them in flight.
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Producer {
    /// Fences whoever held the transactional id, and returns once their open transaction has been aborted.
    pub async fn claim(client: &Client, transactional_id: &str) -> Result<Self> {
        let request = &InitProducerIdRequest::default()
            .with_transactional_id(Some(text(transactional_id)))
            .with_transaction_timeout_ms(TRANSACTION_TIMEOUT_MS);
        let response = client
            .coordinated(Coordinator::Transaction(transactional_id), |coordinator| async move {
                let response = coordinator.send(request).await?;
                check(response.error_code, None, || format!("grant transactional id {transactional_id}"))
                    .map(|()| response)
            })
            .await?;
        Ok(Self {
            client: client.clone(),
            transactional_id: transactional_id.into(),
            id: response.producer_id.0,
            epoch: response.producer_epoch,
            sequences: Arc::default(),
            turn: Arc::default(),
        })
    }

    /// Adds partitions to the transaction, which starts one if none is open. It must come before writing to them, and
    /// not during any other write: a broker refuses a partition's first batch while its transaction is being changed.
    pub async fn enlist(&self, partitions: Vec<TopicPartition>) -> Result<()> {
        let topics = grouped(partitions)
            .into_iter()
            .map(|(name, indexes)| AddPartitionsToTxnTopic::default().with_name(text(&name)).with_partitions(indexes));
        let request = &AddPartitionsToTxnRequest::default()
            .with_v3_and_below_transactional_id(text(&self.transactional_id))
            .with_v3_and_below_producer_id(self.id.into())
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(topics.collect());
        self.client
            .coordinated(Coordinator::Transaction(&self.transactional_id), |coordinator| async move {
                for topic in coordinator.send(request).await?.results_by_topic_v3_and_below {
                    // One partition's error gives the others this code.
                    let codes = topic.results_by_partition.iter().map(|partition| partition.partition_error_code);
                    for code in codes.filter(|code| *code != ResponseError::OperationNotAttempted.code()) {
                        check(code, None, || format!("add topic {} to a transaction", topic.name.0))?;
                    }
                }
                Ok(())
            })
            .await
    }

    /// Commits what the writers have flushed. Readers see it a moment later, when the markers have been written.
    pub async fn commit(&self) -> Result<()> {
        let request = &EndTxnRequest::default()
            .with_transactional_id(text(&self.transactional_id))
            .with_producer_id(self.id.into())
            .with_producer_epoch(self.epoch)
            .with_committed(true);
        self.client
            .coordinated(Coordinator::Transaction(&self.transactional_id), |coordinator| async move {
                match coordinator.send(request).await {
                    Ok(response) => check(response.error_code, None, || "commit a transaction".into()).map(Ok),
                    // The request may still be on its way. After a retry it would commit half of the next transaction,
                    // which has the same epoch, whereas a new claim fences it.
                    Err(unanswered) => Ok(Err(unanswered)),
                }
            })
            .await?
    }

    /// A writer for the open transaction. Several may work at once, each on partitions and a client of its own.
    pub fn writer(&self, client: Client) -> Writer {
        let (queued, in_flight, begun, turn) = Default::default();
        Writer { producer: self.clone(), client, queued, in_flight, begun, turn }
    }
}

/// The batches of the next request to one broker.
#[derive(Default)]
struct Queued {
    partitions: BTreeSet<TopicPartition>,
    batches: Vec<(String, PartitionProduceData)>,
    bytes: usize,
}

pub struct Writer {
    producer: Producer,
    client: Client,
    queued: BTreeMap<i32, Queued>,
    in_flight: VecDeque<JoinHandle<Result<ProduceResponse>>>,
    /// The partitions that it has written to.
    begun: BTreeSet<TopicPartition>,
    /// Held by its requests in flight, if one of them is a partition's first.
    turn: Weak<OwnedMutexGuard<()>>,
}

impl Writer {
    /// Sends what [`Builder::finish`](super::batch::Builder::finish) gave, after all earlier batches of the partition.
    pub async fn write(&mut self, topic: &Topic, partition: i32, (header, mut bytes): (Header, Vec<u8>)) -> Result<()> {
        let Producer { id: producer_id, epoch: producer_epoch, .. } = self.producer;
        let base_sequence = {
            let mut sequences = self.producer.sequences.lock().unwrap();
            let next = sequences.entry((topic.id, partition)).or_default();
            std::mem::replace(next, next.wrapping_add(header.count) & i32::MAX)
        };
        let attributes = header.attributes | Header::TRANSACTIONAL;
        Header { attributes, producer_id, producer_epoch, base_sequence, ..header }.stamp(&mut bytes);

        let (leader, key) = (topic.partitions[partition as usize].leader, (topic.name.clone(), partition));
        // A request takes one batch for each partition.
        if self.queued.get(&leader).is_some_and(|queued| queued.partitions.contains(&key)) {
            self.dispatch(leader).await?;
        }
        let queued = self.queued.entry(leader).or_default();
        queued.bytes += bytes.len();
        queued.partitions.insert(key);
        let data = PartitionProduceData::default().with_index(partition).with_records(Some(Bytes::from(bytes)));
        queued.batches.push((topic.name.clone(), data));
        if queued.bytes >= REQUEST_BYTES {
            self.dispatch(leader).await?;
        }
        Ok(())
    }

    /// Waits until every batch is acknowledged.
    pub async fn flush(&mut self) -> Result<()> {
        while let Some(&leader) = self.queued.keys().next() {
            self.dispatch(leader).await?;
        }
        self.settle(0).await
    }

    async fn dispatch(&mut self, leader: i32) -> Result<()> {
        self.settle(IN_FLIGHT - 1).await?;
        let Queued { partitions, batches, .. } = self.queued.remove(&leader).unwrap_or_default();
        let turn = if partitions.is_subset(&self.begun) { None } else { Some(self.take_turn().await) };
        self.begun.extend(partitions);
        let topics = grouped(batches)
            .into_iter()
            .map(|(name, batches)| TopicProduceData::default().with_name(text(&name)).with_partition_data(batches));
        let request = ProduceRequest::default()
            .with_transactional_id(Some(text(&self.producer.transactional_id)))
            .with_acks(-1)
            .with_timeout_ms(30_000)
            .with_topic_data(topics.collect());
        let response = self.client.broker(leader).await?.send(&request);
        self.in_flight.push_back(tokio::spawn(response.inspect(|_| drop(turn))));
        Ok(())
    }

    async fn take_turn(&mut self) -> Arc<OwnedMutexGuard<()>> {
        let turn = match self.turn.upgrade() {
            Some(held) => held,
            None => Arc::new(self.producer.turn.clone().lock_owned().await),
        };
        self.turn = Arc::downgrade(&turn);
        turn
    }

    async fn settle(&mut self, leave: usize) -> Result<()> {
        while self.in_flight.len() > leave {
            let Some(response) = self.in_flight.pop_front() else { break };
            for topic in response.await.map_err(|error| Error::Protocol(error.to_string()))??.responses {
                for partition in topic.partition_responses {
                    let action = || format!("write to {} partition {}", topic.name.0, partition.index);
                    check(partition.error_code, partition.error_message.as_ref(), action)?;
                }
            }
        }
        Ok(())
    }
}
