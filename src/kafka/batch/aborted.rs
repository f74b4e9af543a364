//! Tells aborted data from committed data, as a `read_committed` consumer must.

use std::cmp::Reverse;
use std::collections::HashSet;

use kafka_protocol::messages::fetch_response::AbortedTransaction;

use super::{Batch, Decompressor, Header};

/// The aborted transactions that one partition's Fetch response lists.
pub struct AbortedTransactions {
    /// First offset and producer of those not reached yet, the earliest last.
    ahead: Vec<(i64, i64)>,
    current: HashSet<i64>,
}

impl AbortedTransactions {
    pub fn new(listed: Option<&[AbortedTransaction]>) -> Self {
        let mut ahead: Vec<_> = listed.into_iter().flatten().map(|txn| (txn.first_offset, txn.producer_id.0)).collect();
        ahead.sort_unstable_by_key(|txn| Reverse(*txn));
        Self { ahead, current: HashSet::new() }
    }

    /// Whether a batch holds data that was not aborted. Call it for every batch in order, markers included.
    pub fn is_committed_data(&mut self, batch: &Batch) -> bool {
        let header = &batch.header;
        while let Some((_, producer)) = self.ahead.pop_if(|(first, _)| *first < header.next_offset()) {
            self.current.insert(producer);
        }
        if header.has(Header::CONTROL) {
            if self.current.contains(&header.producer_id) && is_abort_marker(batch) {
                self.current.remove(&header.producer_id);
            }
            return false;
        }
        !(header.has(Header::TRANSACTIONAL) && self.current.contains(&header.producer_id))
    }
}

/// A marker's key is a version and a type, of two bytes each. Type 0 aborts.
fn is_abort_marker(batch: &Batch) -> bool {
    let mut decompressor = Decompressor::default();
    let marker = batch.records(&mut decompressor).ok().and_then(|mut records| records.next()?.ok());
    matches!(marker.and_then(|marker| marker.key), Some([_, _, 0, 0, ..]))
}
