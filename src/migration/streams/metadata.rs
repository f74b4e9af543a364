//! What Kafka Streams commits beside an offset.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::{Buf, BufMut};

#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    /// The largest timestamp that the task has seen on the partition.
    pub time: i64,
    /// For each store that emits on window close, the last close that it emitted. Without its entry, a store emits
    /// every closed window again.
    pub frontiers: BTreeMap<String, i64>,
}

impl Metadata {
    pub fn decode(text: &str) -> Option<Self> {
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        let mut rest = &bytes[..];
        let (1 | 2, time) = (rest.try_get_u8().ok()?, rest.try_get_i64().ok()?) else { return None };
        let mut frontiers = BTreeMap::new();
        for _ in 0..if rest.is_empty() { 0 } else { rest.try_get_u32().ok()? } {
            let length = rest.try_get_u32().ok()? as usize;
            let name = str::from_utf8(rest.split_off(..length)?).ok()?;
            frontiers.insert(name.to_owned(), rest.try_get_i64().ok()?);
        }
        rest.is_empty().then_some(Self { time, frontiers })
    }

    pub fn encode(&self) -> String {
        let mut bytes = vec![2];
        bytes.put_i64(self.time);
        if !self.frontiers.is_empty() {
            bytes.put_u32(self.frontiers.len() as u32);
        }
        for (name, frontier) in &self.frontiers {
            bytes.put_u32(name.len() as u32);
            bytes.put_slice(name.as_bytes());
            bytes.put_i64(*frontier);
        }
        BASE64_STANDARD.encode(bytes)
    }
}
