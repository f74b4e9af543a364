//! Gathers records into a new batch that stays within a topic's size limit.

use std::io;

use super::{Compression, HEADER_BYTES, Header, put_record};

/// The most that a record's length, attributes and deltas take.
const RECORD_OVERHEAD: usize = 21;
/// Larger batches gain nothing, whatever the topic allows.
const FULL_BYTES: usize = 1 << 20;

pub struct Builder {
    limit: usize,
    full: usize,
    header: Header,
    /// Room for the header, then the records.
    bytes: Vec<u8>,
}

impl Builder {
    pub fn new(limit: usize) -> Self {
        Self { limit, full: limit.min(FULL_BYTES), header: Header::default(), bytes: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.header.count == 0
    }

    /// Whether a record still fits. A lone one always does, since it may fit once it is compressed.
    #[inline]
    pub fn fits(&self, body: &[u8]) -> bool {
        self.is_empty() || self.bytes.len() + RECORD_OVERHEAD + body.len() <= self.full
    }

    #[inline]
    pub fn push(&mut self, timestamp: i64, body: &[u8]) {
        let header = &mut self.header;
        if header.count == 0 {
            self.bytes.resize(HEADER_BYTES, 0);
            (header.base_timestamp, header.max_timestamp) = (timestamp, timestamp);
        }
        put_record(&mut self.bytes, header.count, timestamp.wrapping_sub(header.base_timestamp), body);
        header.max_timestamp = header.max_timestamp.max(timestamp);
        header.last_offset_delta = header.count;
        header.count += 1;
    }

    /// Takes the batch out: its header, and bytes that are whole once [`Header::stamp`] has run over them.
    pub fn finish(&mut self, compression: Compression) -> io::Result<(Header, Vec<u8>)> {
        let mut header = std::mem::take(&mut self.header);
        if compression != Compression::None {
            for tightly in [false, true] {
                let mut packed = Vec::with_capacity(self.bytes.len() / 2 + HEADER_BYTES);
                packed.resize(HEADER_BYTES, 0);
                compression.compress(&self.bytes[HEADER_BYTES..], tightly, &mut packed)?;
                if packed.len() <= self.limit {
                    header.attributes = compression as i16;
                    self.bytes.clear();
                    return Ok((header, packed));
                }
            }
        }
        // A full batch is likely to be followed by another.
        let next = Vec::with_capacity(if self.bytes.len() > self.full / 2 { self.full } else { 0 });
        Ok((header, std::mem::replace(&mut self.bytes, next)))
    }
}
