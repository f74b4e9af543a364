//! A spec's fields, checked and tied to places in the record.

use encoding_rs::Encoding;

use super::field::Field;
use super::path::Path;
use super::{CsvLayout, JsonLayout};
use crate::api::pipeline::{self, FormatType, KeyFormat, PipelineSpec};
use crate::format::json::Step;
use crate::format::name::same_name;
use crate::format::xml;

/// PostgreSQL cuts a longer name short without an error.
const MAX_NAME_BYTES: usize = 63;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

pub struct Mapping {
    pub fields: Vec<Field>,
    /// For each field.
    pub(super) origins: Vec<Origin>,
    pub(super) topic: String,
    pub(super) encoding: &'static Encoding,
    pub(super) layout: Layout,
    /// Whether some field is inside the value, as opposed to being all of it or outside it.
    pub(super) looks_inside: bool,
    pub(super) key_format: KeyFormat,
    pub(super) key: JsonLayout,
    pub(super) delete_on_tombstone: bool,
}

pub(super) enum Origin {
    /// Slots in the value's layout and, for a tombstone, in the key's.
    Value {
        slot: usize,
        key_slot: usize,
    },
    Key {
        slot: usize,
    },
    Header(String),
    Topic,
    Partition,
    Offset,
    Timestamp,
}

/// In each of them, slot 0 is the whole row.
pub(super) enum Layout {
    Json(JsonLayout),
    Avro(JsonLayout),
    Csv(CsvLayout),
    Xml(xml::Selector),
}

impl Mapping {
    /// An error says what is wrong with the spec.
    pub fn new(spec: &PipelineSpec, topic: &str) -> Result<Self, String> {
        let (source, postgres) = (&spec.source, &spec.destination.postgres);
        check_name(&postgres.schema, MAX_NAME_BYTES).map_err(|why| format!("the schema: {why}"))?;
        check_name(&postgres.table, MAX_NAME_BYTES - "_rejects".len()).map_err(|why| format!("the table: {why}"))?;
        if let Some(key) = postgres.key_fields.iter().find(|key| source.fields.iter().all(|field| field.name != **key))
        {
            return Err(format!("keyFields has {key:?}, which is not the name of one of source.fields"));
        }
        let label = source.format.encoding.as_deref().unwrap_or("UTF-8");
        let encoding = Encoding::for_label_no_replacement(label.as_bytes());
        let mut mapping = Mapping {
            fields: Vec::new(),
            origins: Vec::new(),
            topic: topic.to_owned(),
            encoding: encoding
                .ok_or_else(|| format!("the encoding {label:?} is unknown; try UTF-8 or windows-1252"))?,
            layout: match source.format.kind {
                FormatType::Json => Layout::Json(JsonLayout::default()),
                FormatType::Avro => Layout::Avro(JsonLayout::default()),
                FormatType::Csv => Layout::Csv(CsvLayout::new(&source.format)?),
                FormatType::Xml => Layout::Xml(xml::Selector::new(source.format.row_element.clone())),
            },
            looks_inside: false,
            key_format: source.key_format,
            key: JsonLayout::default(),
            delete_on_tombstone: postgres.delete_on_tombstone,
        };
        for field in &source.fields {
            let is_key = postgres.key_fields.contains(&field.name);
            mapping.add(field, is_key).map_err(|why| format!("field {:?}: {why}", field.name))?;
        }
        if mapping.delete_on_tombstone && mapping.keys_in_value() > 1 && !mapping.has_structured_key() {
            return Err("deleteOnTombstone reads keyFields from the record's key, which must hold several of them; \
                        set source.keyFormat to Json or Avro"
                .into());
        }
        Ok(mapping)
    }

    fn add(&mut self, spec: &pipeline::Field, is_key: bool) -> Result<(), String> {
        check_name(&spec.name, MAX_NAME_BYTES)?;
        if SYSTEM_COLUMNS.contains(&spec.name.as_str()) {
            return Err("PostgreSQL reserves that name; choose another, and give this one as the path".into());
        }
        if self.fields.iter().any(|field| same_name(&field.name, &spec.name)) {
            return Err("another field has the same name, letter case aside".into());
        }
        let own_name = vec![Step::Key(spec.name.clone())];
        let path = match (&spec.path, spec.name.as_str()) {
            (Some(path), _) => Path::parse(path).map_err(|why| format!("in its path {path:?}, {why}"))?,
            (None, "_json" | "_xml") => Path::Value(Vec::new()),
            (None, _) => Path::Value(own_name.clone()),
        };
        let origin = match path {
            Path::Value(steps) => {
                self.looks_inside |= !steps.is_empty();
                let slot = match &mut self.layout {
                    Layout::Json(layout) | Layout::Avro(layout) => layout.add(&steps),
                    Layout::Csv(layout) => layout.add(&steps)?,
                    Layout::Xml(selector) => selector.add(&steps),
                };
                Origin::Value { slot, key_slot: if is_key { self.key.add(&own_name) } else { 0 } }
            }
            Path::Key(steps) if steps.is_empty() || self.has_structured_key() => {
                Origin::Key { slot: self.key.add(&steps) }
            }
            Path::Key(_) => return Err("its path looks inside the key; set source.keyFormat to Json or Avro".into()),
            Path::Header(name) => Origin::Header(name),
            Path::Topic => Origin::Topic,
            Path::Partition => Origin::Partition,
            Path::Offset => Origin::Offset,
            Path::Timestamp => Origin::Timestamp,
        };
        self.fields.push(Field::new(spec, is_key)?);
        self.origins.push(origin);
        Ok(())
    }

    fn has_structured_key(&self) -> bool {
        matches!(self.key_format, KeyFormat::Json | KeyFormat::Avro)
    }

    /// How many of the key fields come from the value, which a tombstone lacks.
    pub(super) fn keys_in_value(&self) -> usize {
        let fields = self.fields.iter().zip(&self.origins);
        fields.filter(|(field, origin)| field.is_key && matches!(origin, Origin::Value { .. })).count()
    }
}

fn check_name(name: &str, max_bytes: usize) -> Result<(), String> {
    if name.is_empty() || name.len() > max_bytes || name.contains(char::is_control) || name != name.trim() {
        return Err(format!("a name takes 1 to {max_bytes} bytes, without control characters or spaces around it"));
    }
    Ok(())
}
