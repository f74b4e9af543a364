//! The rows and rejects that a topic's latest records would give. It joins no group and needs no database.

use std::sync::Arc;

use serde::Serialize;

use super::Error;
use super::convert::{Converter, Datum, Fault, Mapping, Outcome, Sink};
use crate::api::pipeline::Pipeline;
use crate::format::number::Decimal;
use crate::format::registry::Registry;
use crate::kafka::batch::Decompressor;
use crate::kafka::reader::{Reader, Span};
use crate::kafka::{Bound, Client};

#[derive(Debug, Serialize)]
pub struct Previewed {
    pub partition: i32,
    pub offset: i64,
    #[serde(skip)]
    timestamp: i64,
    #[serde(flatten)]
    pub effect: Effect,
}

/// A row has a cell for each field.
pub type Row = Vec<Option<String>>;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Rows(Vec<Row>),
    Delete(Row),
    IgnoredTombstone(bool),
    Reject(String),
}

/// At most `count` records, the latest last.
pub async fn preview(pipeline: &Pipeline, client: Client, count: usize) -> Result<Vec<Previewed>, Error> {
    let name = pipeline.topic();
    let mapping = Mapping::new(&pipeline.spec, &name).map_err(|why| Error::stalled("InvalidSpec", why))?;
    let registry = client.settings().registry.as_ref().map(Registry::new).transpose()?;
    let mut converter = Converter::new(Arc::new(mapping), registry.map(Arc::new));

    let missing = || Error::expected("TopicMissing", format!("topic {name} does not exist"));
    let topic = client.topic(&name).await?.ok_or_else(missing)?;
    let starts = client.bounds(&[&name], Bound::Start).await?.remove(&name).ok_or_else(missing)?;
    let ends = client.bounds(&[&name], Bound::Stable).await?.remove(&name).ok_or_else(missing)?;
    // A transaction's marker takes an offset too.
    let latest = |((start, end), partition): ((i64, i64), i32)| {
        Span::new(&topic, partition, start.max(end.saturating_sub(2 * count as i64))..end)
    };
    let mut reader = Reader::new(client, starts.into_iter().zip(ends).zip(0..).map(latest).collect());

    let (mut previewed, mut decompressor) = (Vec::new(), Decompressor::default());
    while let Some(chunks) = reader.next().await? {
        for (chunk, batch) in chunks.iter().flat_map(|chunk| chunk.batches.iter().map(move |batch| (chunk, batch))) {
            for record in batch.records(&mut decompressor)? {
                let (record, partition, mut rows) = (record?, chunk.span as i32, TextRows::default());
                if chunk.offsets.contains(&record.offset) {
                    let effect = match converter.convert(partition, &record, &mut rows).await? {
                        Outcome::Rows(_) => Effect::Rows(rows.0),
                        Outcome::Delete => Effect::Delete(rows.0.concat()),
                        Outcome::Ignored => Effect::IgnoredTombstone(true),
                        Outcome::Refused(fault) => Effect::Reject(fault.reason),
                    };
                    previewed.push(Previewed { partition, offset: record.offset, timestamp: record.timestamp, effect });
                }
            }
        }
        previewed.sort_by_key(|record| (record.timestamp, record.partition, record.offset));
        previewed.drain(..previewed.len().saturating_sub(count));
    }
    Ok(previewed)
}

#[derive(Default)]
pub struct TextRows(pub Vec<Row>);

impl Sink for TextRows {
    fn start_row(&mut self) -> Result<(), Fault> {
        self.0.push(Vec::new());
        Ok(())
    }

    fn put(&mut self, _: usize, datum: Datum) {
        self.0.last_mut().expect("a row has been started").push(text(datum));
    }
}

fn text(datum: Datum) -> Option<String> {
    Some(match datum {
        Datum::Null => return None,
        Datum::Boolean(value) => value.to_string(),
        Datum::Integer(value) => value.to_string(),
        Datum::Float(value) => format!("{value:?}"),
        Datum::Double(value) => format!("{value:?}"),
        Datum::Decimal(value, scale) => with_places(value, scale),
        Datum::Text(text) => text.to_owned(),
        Datum::Date(date) => date.to_string(),
        Datum::Local(time) => time.to_string(),
        Datum::Utc(time) => format!("{time}Z"),
        Datum::Uuid(id) => id.to_string(),
    })
}

fn with_places(number: Decimal, places: u32) -> String {
    let whole = number.magnitude().max(1);
    let zeros = |count: i64| std::iter::repeat_n(0, count as usize);
    let digits = zeros(whole - number.magnitude()).chain(number.digits()).chain(std::iter::repeat(0));
    let mut text: String =
        digits.take(whole as usize + places as usize).map(|digit| char::from(b'0' + digit)).collect();
    if places > 0 {
        text.insert(whole as usize, '.');
    }
    if number.negative { format!("-{text}") } else { text }
}
