//! The `schema` and `payload` envelope of Kafka Connect's JSON converter.
//!
//! Its payload writes a date as a count of days and a decimal as base64, which only the schema reveals.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer};

use super::avro::MAX_JSON_BYTES;
use super::avro::logical::{self, Clock, DAY, MICROSECOND, MILLISECOND};
use super::json::{self, Kind, Raw};

const MAX_SCHEMA_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("a Kafka Connect envelope whose schema cannot be read")]
    Schema,
    #[error("a Kafka Connect envelope with a decimal that cannot be read")]
    Decimal,
    #[error(
        "a Kafka Connect envelope with more than {} MiB of schema or {} MiB of decoded payload",
        MAX_SCHEMA_BYTES >> 20,
        MAX_JSON_BYTES >> 20
    )]
    TooLarge,
    #[error(transparent)]
    Json(#[from] json::Error),
}

#[derive(Debug, Default, Deserialize)]
struct Schema {
    #[serde(default)]
    field: String,
    name: Option<String>,
    #[serde(default)]
    parameters: HashMap<String, String>,
    #[serde(default, deserialize_with = "by_name")]
    fields: HashMap<String, Schema>,
    items: Option<Box<Schema>>,
}

fn by_name<'de, D: Deserializer<'de>>(fields: D) -> Result<HashMap<String, Schema>, D::Error> {
    Ok(Vec::<Schema>::deserialize(fields)?.into_iter().map(|schema| (schema.field.clone(), schema)).collect())
}

/// Keeps the last schema that it saw, since a topic's records mostly share one.
#[derive(Debug, Default)]
pub struct Unwrapper {
    written: Vec<u8>,
    schema: Schema,
}

impl Unwrapper {
    /// Appends the payload, with its logical types written as [`super::avro`] writes them.
    pub fn unwrap(&mut self, schema: Raw, payload: Raw, out: &mut Vec<u8>) -> Result<(), Error> {
        if schema.bytes().len() > MAX_SCHEMA_BYTES {
            return Err(Error::TooLarge);
        }
        if self.written != schema.bytes() {
            let parsed: Option<Schema> = serde_json::from_slice(schema.bytes()).map_err(|_| Error::Schema)?;
            *self = Unwrapper { written: schema.bytes().to_vec(), schema: parsed.unwrap_or_default() };
        }
        self.schema.write(payload, out)
    }
}

impl Schema {
    fn write(&self, value: Raw, out: &mut Vec<u8>) -> Result<(), Error> {
        if out.len() > MAX_JSON_BYTES {
            return Err(Error::TooLarge);
        }
        let start = out.len() + 1;
        let separate = |out: &mut Vec<u8>| out.extend((out.len() > start).then_some(b','));
        match (value.kind(), &self.items) {
            (Kind::Object, _) if !self.fields.is_empty() => {
                out.push(b'{');
                value.for_each_member(|name, member| {
                    separate(out);
                    out.extend_from_slice(name.bytes());
                    out.push(b':');
                    match self.fields.get(&*name.text()?) {
                        Some(schema) => schema.write(member, out),
                        None => Schema::default().write(member, out),
                    }
                })?;
                out.push(b'}');
            }
            (Kind::Array, Some(items)) => {
                out.push(b'[');
                value.for_each_element(|element| {
                    separate(out);
                    items.write(element, out)
                })?;
                out.push(b']');
            }
            (Kind::String, _) if self.name.as_deref() == Some("org.apache.kafka.connect.data.Decimal") => {
                let scale = self.parameters.get("scale").and_then(|scale| scale.parse().ok()).ok_or(Error::Schema)?;
                let unscaled = BASE64_STANDARD.decode(&*value.text()?).map_err(|_| Error::Decimal)?;
                logical::write_decimal(out, &unscaled, scale).map_err(|_| Error::Decimal)?;
            }
            (kind, _) => match (kind, self.clock()) {
                (Kind::Number, Some((clock, unit))) if let Ok(count) = value.text()?.parse() => {
                    logical::write_time(out, clock, unit, count);
                }
                _ => out.extend_from_slice(value.bytes()),
            },
        }
        Ok(())
    }

    fn clock(&self) -> Option<(Clock, i64)> {
        Some(match self.name.as_deref()? {
            "org.apache.kafka.connect.data.Date" | "io.debezium.time.Date" => (Clock::Date, DAY),
            "org.apache.kafka.connect.data.Time" => (Clock::TimeOfDay, MILLISECOND),
            "org.apache.kafka.connect.data.Timestamp" => (Clock::Utc, MILLISECOND),
            "io.debezium.time.Timestamp" => (Clock::Local, MILLISECOND),
            "io.debezium.time.MicroTimestamp" => (Clock::Local, MICROSECOND),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logical_types_are_read_by_the_schema() {
        let schema = br#"{"type":"struct","fields":[
            {"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"},
            {"field":"sums","type":"array","items":
                {"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}}]}"#;
        let payload = br#"{"id":20254,"day":20254,"sums":["Yac=",null,1.50]}"#;
        let mut out = Vec::new();
        Unwrapper::default().unwrap(Raw::parse(schema).unwrap(), Raw::parse(payload).unwrap(), &mut out).unwrap();
        assert_eq!(out, br#"{"id":20254,"day":"2025-06-15","sums":[249.99,null,1.50]}"#);
    }
}
