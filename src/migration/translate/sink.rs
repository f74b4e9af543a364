//! Packs records into full batches for the target's partitions, and keeps the digests of what it wrote.

use std::collections::BTreeMap;

use crate::kafka::Topic;
use crate::kafka::batch::{Builder, Compression, Header};
use crate::kafka::producer::Writer;
use crate::migration::digest::Digest;
use crate::migration::error::Result;

/// After this much, batches go out full or not, so that memory does not grow with the number of partitions.
const HELD_BYTES: usize = 16 << 20;

struct Outlet {
    topic: Topic,
    limit: usize,
    builders: Vec<Builder>,
    digests: Vec<Digest>,
    compression: Compression,
}

pub struct Sink {
    writer: Writer,
    outlets: Vec<Outlet>,
    /// By outlet and partition.
    full: Vec<(usize, i32, (Header, Vec<u8>))>,
    taken: usize,
}

impl Sink {
    /// The partitions that it will write to must be in the writer's transaction.
    pub fn new(writer: Writer) -> Self {
        Self { writer, outlets: Vec::new(), full: Vec::new(), taken: 0 }
    }

    /// Adds a topic, with the digests of what it holds already, and returns its number.
    pub fn open(&mut self, topic: &Topic, limit: usize, digests: &[Digest]) -> usize {
        let builders = digests.iter().map(|_| Builder::new(limit)).collect();
        let compression = Compression::None;
        self.outlets.push(Outlet { topic: topic.clone(), limit, builders, digests: digests.to_vec(), compression });
        self.outlets.len() - 1
    }

    /// The target is compressed as the source is.
    pub fn compress(&mut self, outlet: usize, compression: Compression) {
        self.outlets[outlet].compression = compression;
    }

    #[inline]
    pub fn push(&mut self, outlet: usize, partition: i32, timestamp: i64, body: &[u8]) -> Result<()> {
        let Outlet { builders, digests, compression, .. } = &mut self.outlets[outlet];
        let builder = &mut builders[partition as usize];
        if !builder.fits(body) {
            self.full.push((outlet, partition, builder.finish(*compression)?));
        }
        builder.push(timestamp, body);
        digests[partition as usize].add(timestamp, body);
        self.taken += body.len();
        Ok(())
    }

    /// Sends the batches that are full.
    pub async fn send(&mut self) -> Result<()> {
        if self.taken >= HELD_BYTES {
            self.close_batches()?;
        }
        for (outlet, partition, batch) in std::mem::take(&mut self.full) {
            self.writer.write(&self.outlets[outlet].topic, partition, batch).await?;
        }
        Ok(())
    }

    /// Waits until all is written, and returns each topic's digests.
    pub async fn flush(&mut self) -> Result<BTreeMap<String, Vec<Digest>>> {
        self.close_batches()?;
        self.send().await?;
        self.writer.flush().await?;
        Ok(self.outlets.iter().map(|outlet| (outlet.topic.name.clone(), outlet.digests.clone())).collect())
    }

    fn close_batches(&mut self) -> Result<()> {
        for (index, outlet) in self.outlets.iter_mut().enumerate() {
            for (builder, partition) in outlet.builders.iter_mut().zip(0..).filter(|(builder, _)| !builder.is_empty()) {
                self.full.push((index, partition, builder.finish(outlet.compression)?));
                *builder = Builder::new(outlet.limit);
            }
        }
        self.taken = 0;
        Ok(())
    }
}
