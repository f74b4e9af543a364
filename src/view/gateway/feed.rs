//! One client's supply of view records. While the client works through a backlog, its next answer is prepared.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use kafka_protocol::messages::fetch_response::PartitionData;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinHandle;
use uuid::Uuid;

use super::Gateway;
use super::source::{Piece, Source, Terms, Wanted, record_bytes};

/// A prepared answer that nobody asks for gives up its memory after this long.
const SHELF_LIFE: Duration = Duration::from_secs(1);

pub struct Feed {
    source: Source,
    is_behind: AtomicBool,
    preparing: Mutex<Option<JoinHandle<()>>>,
    prepared: Mutex<HashMap<(Uuid, i32), Prepared>>,
}

struct Prepared {
    /// The offset, leader epoch and isolation level for which it holds.
    asked: (i64, i32, i8),
    at: Instant,
    piece: Piece,
    _memory: Arc<OwnedSemaphorePermit>,
}

fn key(wanted: &Wanted) -> (Uuid, i32) {
    (wanted.view.anchor_id, wanted.partition)
}

fn asked(wanted: &Wanted, terms: &Terms) -> (i64, i32, i8) {
    (wanted.offset, wanted.leader_epoch, terms.isolation_level)
}

impl Feed {
    pub fn new(gateway: Arc<Gateway>, address: String) -> Self {
        let (preparing, prepared) = Default::default();
        Self { source: Source::new(gateway, address), is_behind: AtomicBool::new(true), preparing, prepared }
    }

    /// An answer for each of `wanted`, in order.
    pub async fn read(self: &Arc<Self>, wanted: &[Wanted], terms: &Terms) -> Vec<PartitionData> {
        let preparing = self.preparing.lock().unwrap().take();
        if let Some(preparing) = preparing {
            preparing.await.ok();
        }
        let mut pieces: Vec<_> = wanted.iter().map(|one| self.take_prepared(one, terms)).collect();
        let has_records = pieces.iter().flatten().any(|piece| record_bytes(&piece.data) > 0);
        if !has_records {
            pieces.fill_with(|| None);
        }
        let missing = wanted.iter().zip(&pieces).filter(|(_, piece)| piece.is_none());
        let missing: Vec<_> = missing.map(|(one, _)| one.clone()).collect();
        let mut fresh = self.fetch(&missing, terms, has_records).await.into_iter();
        let pieces: Vec<_> = pieces.into_iter().filter_map(|piece| piece.or_else(|| fresh.next())).collect();

        let is_behind = pieces.iter().any(|piece| {
            let end =
                if terms.isolation_level == 0 { piece.data.high_watermark } else { piece.data.last_stable_offset };
            record_bytes(&piece.data) > 0 && piece.next_offset < end
        });
        self.is_behind.store(is_behind, Ordering::Relaxed);
        if is_behind {
            let next =
                wanted.iter().zip(&pieces).map(|(one, piece)| Wanted { offset: piece.next_offset, ..one.clone() });
            self.prepare(next.collect(), Terms { wait_ms: 0, ..terms.clone() });
        }
        let deliver = |piece: Piece| {
            if let Some(serving) = piece.serving {
                serving.tally.add(piece.counts);
            }
            piece.data
        };
        pieces.into_iter().map(deliver).collect()
    }

    /// Only a Fetch that does not wait takes a turn, since it keeps the turn until it has been filtered.
    async fn fetch(&self, wanted: &[Wanted], terms: &Terms, at_once: bool) -> Vec<Piece> {
        if wanted.is_empty() {
            return Vec::new();
        }
        if at_once || self.is_behind.load(Ordering::Relaxed) {
            let _turn = self.source.gateway.load.catch_up().await;
            let pieces = self.source.read(wanted, &Terms { wait_ms: 0, ..terms.clone() }).await;
            if at_once || terms.wait_ms == 0 || pieces.iter().any(|piece| record_bytes(&piece.data) > 0) {
                return pieces;
            }
        }
        self.source.read(wanted, terms).await
    }

    fn take_prepared(&self, wanted: &Wanted, terms: &Terms) -> Option<Piece> {
        let prepared = self.prepared.lock().unwrap().remove(&key(wanted))?;
        let is_current = match (&prepared.piece.serving, self.source.gateway.catalog().serving(&wanted.view)) {
            (Some(then), Some(now)) => Arc::ptr_eq(then, &now),
            (None, Some(_)) => prepared.piece.data.error_code == 0,
            (_, None) => false,
        };
        (is_current && prepared.asked == asked(wanted, terms)).then_some(prepared.piece)
    }

    fn prepare(self: &Arc<Self>, next: Vec<Wanted>, terms: Terms) {
        let Some(memory) = self.source.gateway.load.read_ahead().map(Arc::new) else { return };
        let feed = self.clone();
        *self.preparing.lock().unwrap() = Some(tokio::spawn(async move {
            let pieces = feed.source.read(&next, &terms).await;
            let prepared = next.iter().zip(pieces).map(|(one, piece)| {
                (key(one), Prepared { asked: asked(one, &terms), at: Instant::now(), piece, _memory: memory.clone() })
            });
            feed.prepared.lock().unwrap().extend(prepared);
            let feed = Arc::downgrade(&feed);
            tokio::spawn(async move {
                tokio::time::sleep(SHELF_LIFE).await;
                if let Some(feed) = feed.upgrade() {
                    feed.prepared.lock().unwrap().retain(|_, prepared| prepared.at.elapsed() < SHELF_LIFE);
                }
            });
        }));
    }
}
