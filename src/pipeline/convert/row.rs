//! Fills one row from a record's value and from what surrounds the value.

use std::borrow::Cow;

use super::field::{Misfit, Value};
use super::mapping::Origin;
use super::{Datum, Fault, Field, Mapping, Sink};
use crate::format::json::{Fields, Kind};
use crate::format::time::after_epoch;
use crate::kafka::batch::Record;

pub enum Key<'a> {
    /// Null, or not needed.
    None,
    Text(Cow<'a, str>),
    Json(Fields<'a>),
}

/// Everything about a record but its value.
pub struct Envelope<'a> {
    pub mapping: &'a Mapping,
    pub partition: i32,
    pub record: &'a Record<'a>,
    pub key: Key<'a>,
}

impl Envelope<'_> {
    /// `inside` gives the value in each of the layout's slots.
    #[inline]
    pub fn put_row<'v>(
        &self,
        sink: &mut impl Sink,
        rows: &mut u32,
        inside: impl Fn(usize) -> Value<'v>,
    ) -> Result<(), Fault> {
        sink.start_row()?;
        let mut found = !self.mapping.looks_inside;
        for (column, (field, origin)) in self.mapping.fields.iter().zip(&self.mapping.origins).enumerate() {
            let value = match origin {
                Origin::Value { slot, .. } => {
                    let value = inside(*slot);
                    found |= *slot != 0 && !matches!(value, Value::Missing);
                    value
                }
                _ => self.outside(field, origin).map_err(|misfit| fault(field, misfit))?,
            };
            field.convert(value, |datum| sink.put(column, datum)).map_err(|misfit| fault(field, misfit))?;
        }
        *rows += 1;
        // A row of nulls would hide that the paths are wrong.
        if found { Ok(()) } else { Err(Fault::of_record("without any of the fields; check their names and paths")) }
    }

    /// Fills the key fields alone. Those that other records have in their value come from the key, by name.
    pub fn put_tombstone(&self, sink: &mut impl Sink) -> Result<(), Fault> {
        sink.start_row()?;
        let is_object = matches!(&self.key, Key::Json(fields) if fields.root().kind() == Kind::Object);
        for (column, (field, origin)) in self.mapping.fields.iter().zip(&self.mapping.origins).enumerate() {
            let value = match origin {
                _ if !field.is_key => {
                    sink.put(column, Datum::Null);
                    continue;
                }
                Origin::Value { key_slot, .. } if is_object => Ok(self.in_key(*key_slot)),
                Origin::Value { .. } if self.mapping.keys_in_value() == 1 => Ok(self.in_key(0)),
                _ => self.outside(field, origin),
            };
            value.and_then(|value| field.convert(value, |datum| sink.put(column, datum))).map_err(|misfit| {
                let Fault { field, reason } = fault(field, misfit);
                Fault { field, reason: format!("in a tombstone's key, {reason}") }
            })?;
        }
        Ok(())
    }

    fn in_key(&self, slot: usize) -> Value<'_> {
        match &self.key {
            Key::None => Value::Null,
            Key::Text(text) => Value::Text(Cow::Borrowed(text)),
            Key::Json(fields) => fields.get(slot).map_or(Value::Missing, Value::Json),
        }
    }

    fn outside(&self, field: &Field, origin: &Origin) -> Result<Value<'_>, Misfit> {
        let Record { offset, timestamp, headers, .. } = *self.record;
        Ok(Value::Text(match origin {
            Origin::Value { .. } => return Ok(Value::Missing),
            Origin::Key { slot } => return Ok(self.in_key(*slot)),
            Origin::Header(name) => {
                let last =
                    |same: fn(&[u8], &[u8]) -> bool| headers.iter().filter(|h| same(h.0, name.as_bytes())).last();
                let header = last(|a, b| a == b).or_else(|| last(<[u8]>::eq_ignore_ascii_case));
                let Some((_, Some(bytes))) = header else { return Ok(Value::Null) };
                str::from_utf8(bytes).map_err(|_| Misfit::Other("is a header that is not UTF-8 text"))?.into()
            }
            Origin::Topic => self.mapping.topic.as_str().into(),
            Origin::Partition => self.partition.to_string().into(),
            Origin::Offset => offset.to_string().into(),
            Origin::Timestamp if timestamp == -1 => return Ok(Value::Null),
            Origin::Timestamp if field.kind.is_number() => timestamp.to_string().into(),
            Origin::Timestamp => format!("{}Z", after_epoch(i128::from(timestamp) * 1_000_000)?).into(),
        }))
    }
}

#[cold]
fn fault(field: &Field, misfit: Misfit) -> Fault {
    Fault { field: Some(field.name.clone()), reason: format!("field {} ({}) {misfit}", field.name, field.kind) }
}
