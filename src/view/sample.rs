//! Recent records of a topic, and what a view makes of them. Nothing is written, and no group is joined.

use std::collections::VecDeque;

use super::transform::{Problem, Scratch, Transform};
use crate::kafka::batch::{self, Decompressor, Record};
use crate::kafka::reader::{Reader, Span};
use crate::kafka::{Bound, Client, Error, Result, Topic};

/// A sample that reaches this size keeps only the newest records of each partition.
const MAX_BYTES: usize = 64 << 20;

/// A record that owns its bytes.
#[derive(Clone, Debug)]
pub struct Sampled {
    pub partition: i32,
    pub offset: i64,
    pub timestamp: i64,
    body: Vec<u8>,
}

impl Sampled {
    pub fn record(&self) -> Record<'_> {
        Record::from_body(self.offset, self.timestamp, &self.body).expect("the body came from a record")
    }

    /// The value, with Avro turned into JSON.
    pub async fn readable(&self, transform: &Transform, scratch: &mut Scratch) -> Option<Vec<u8>> {
        Some(transform.readable(self.record().value?, scratch).await)
    }

    /// `None` if the view filters the record out.
    pub async fn through(&self, transform: &Transform, scratch: &mut Scratch) -> Result<Option<Sampled>, Problem> {
        loop {
            match transform.apply(self.partition, &self.record(), scratch) {
                Ok(None) => return Ok(None),
                Ok(Some(shown)) => {
                    let mut body = Vec::new();
                    batch::put_body(&mut body, shown.key, shown.value, shown.headers);
                    return Ok(Some(Sampled { body, ..*self }));
                }
                Err(Problem::NeedsSchema(id)) => transform.learn(id, scratch).await,
                Err(problem) => return Err(problem),
            }
        }
    }
}

/// The sample of one partition.
pub struct Stretch {
    pub records: Vec<Sampled>,
    /// Whether the partition has older records, or had.
    pub is_cut: bool,
}

/// For each partition, the committed records among the last `offsets` before its entry in `ends`, or before the
/// log's stable end.
pub async fn recent(client: &Client, topic: &Topic, ends: Option<&[i64]>, offsets: i64) -> Result<Vec<Stretch>> {
    let bounds = async |bound| -> Result<_> {
        Ok(client.bounds(&[&topic.name], bound).await?.remove(&topic.name).unwrap_or_default())
    };
    let (starts, stable) = (bounds(Bound::Start).await?, bounds(Bound::Stable).await?);
    let spans = starts.iter().zip(&stable).zip(0..).map(|((start, stable), partition)| {
        let end = ends.map_or(*stable, |ends| ends.get(partition as usize).map_or(0, |end| *end.min(stable)));
        Span::new(topic, partition, end.saturating_sub(offsets).max(*start)..end)
    });
    let spans: Vec<_> = spans.collect();
    let mut partitions: Vec<_> = spans.iter().map(|span| (VecDeque::new(), 0, span.offsets.start > 0)).collect();
    let share = MAX_BYTES / partitions.len().max(1);
    let (mut reader, mut decompressor) = (Reader::new(client.fork(), spans), Decompressor::default());
    while let Some(chunks) = reader.next().await? {
        for chunk in chunks {
            let (records, bytes, is_cut) = &mut partitions[chunk.span];
            chunk.for_each(&mut decompressor, |&Record { offset, timestamp, body, .. }| {
                records.push_back(Sampled { partition: chunk.span as i32, offset, timestamp, body: body.to_vec() });
                *bytes += body.len();
                while *bytes > share && records.len() > 1 {
                    *bytes -= records.pop_front().map_or(0, |oldest| oldest.body.len());
                    *is_cut = true;
                }
                Ok::<_, Error>(())
            })?;
        }
    }
    Ok(partitions.into_iter().map(|(records, _, is_cut)| Stretch { records: records.into(), is_cut }).collect())
}
