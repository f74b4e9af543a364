//! The broker's own files, through which a test can damage a record as no client could.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use causey::kafka::batch::{self, Batch};
use causey_e2e::Kafka;

fn first_segment(kafka: &Kafka, topic: &str, partition: i32) -> PathBuf {
    kafka.data_dir(1).join(format!("{topic}-{partition}/00000000000000000000.log"))
}

pub fn batches(kafka: &Kafka, topic: &str, partition: i32) -> Result<Vec<Batch>> {
    Ok(batch::split(fs::read(first_segment(kafka, topic, partition))?.into()).collect::<Result<_, _>>()?)
}

/// Replaces texts by others of the same length in a partition's batches, and mends their CRCs.
pub fn rewrite(kafka: &Kafka, topic: &str, partition: i32, replacements: &[(&str, &str)]) -> Result<()> {
    let (mut segment, mut replaced) = (Vec::new(), 0);
    for batch in batches(kafka, topic, partition)? {
        let mut bytes = batch.bytes.to_vec();
        for (old, new) in replacements {
            if let Some(at) = batch.bytes.windows(old.len()).position(|window| window == old.as_bytes()) {
                bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
                replaced += 1;
            }
        }
        batch.header.stamp(&mut bytes);
        segment.extend(bytes);
    }
    ensure!(replaced >= replacements.len(), "{topic} does not hold all of {replacements:?}");
    Ok(OpenOptions::new().write(true).open(first_segment(kafka, topic, partition))?.write_all_at(&segment, 0)?)
}
