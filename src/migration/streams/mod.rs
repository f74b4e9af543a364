//! Kafka Streams' names and byte formats.

pub mod metadata;
pub mod names;
pub mod store;
pub mod topology;

/// The partition that Java's default partitioner gives a key.
#[inline]
pub fn partition_of(key: &[u8], partitions: i32) -> i32 {
    key_hash(key) % partitions
}

#[inline]
pub fn key_hash(key: &[u8]) -> i32 {
    (murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff) as i32
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_hash_as_in_java() {
        for (key, hash) in [("21", -973_932_308), ("foobar", -790_332_482), ("abc", 479_470_107)] {
            assert_eq!(super::key_hash(key.as_bytes()), hash & i32::MAX);
        }
    }
}
