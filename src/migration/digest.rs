//! Digests of records. The journal stores them, so they are part of its format.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Covers the key, value, headers and timestamp of a run of records. It can go on from where it was stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    pub records: i64,
    pub ordered: u64,
    /// Leaves the order out, for partitions that several others flow into.
    pub unordered: u64,
}

impl Digest {
    #[inline]
    pub fn add(&mut self, timestamp: i64, body: &[u8]) {
        self.add_hash(record_hash(timestamp, body));
    }

    #[inline]
    pub fn add_hash(&mut self, hash: u64) {
        self.records += 1;
        self.ordered = (self.ordered.rotate_left(29) ^ hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.unordered = self.unordered.wrapping_add(hash);
    }
}

#[inline]
pub fn record_hash(timestamp: i64, body: &[u8]) -> u64 {
    xxh3_64_with_seed(body, timestamp as u64)
}

/// Tells one piece of configuration from another.
pub fn fingerprint(value: &impl Serialize) -> String {
    format!("{:016x}", xxh3_64(serde_json::json!(value).to_string().as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(records: &[(i64, &str)]) -> Digest {
        let mut digest = Digest::default();
        records.iter().for_each(|(timestamp, body)| digest.add(*timestamp, body.as_bytes()));
        digest
    }

    #[test]
    fn order_and_time_both_count() {
        let (forward, backward) = (of(&[(1, "a"), (2, "b")]), of(&[(2, "b"), (1, "a")]));
        assert_ne!(forward.ordered, backward.ordered);
        assert_eq!(forward.unordered, backward.unordered);
        assert_ne!(forward.unordered, of(&[(2, "a"), (1, "b")]).unordered);
    }
}
