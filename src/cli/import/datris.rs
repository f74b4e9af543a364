//! Datris: the `kafkaConsumer` block of its `application.yaml`, and its pipeline configurations.
//!
//! Its pipelines share one consumer group. Each becomes a Pipeline with a group of its own, and a Migration that starts
//! that group where the shared one stood.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Imported, Importer, document, resource_name};
use crate::api::migration::Migration;
use crate::api::pipeline::Pipeline;
use crate::cli::documents::spelling::field;
use crate::cli::documents::{decode, resource};
use crate::format::name::same_name;

pub(super) const IMPORTER: Importer = Importer {
    reads: "Datris's application.yaml with its pipeline configurations",
    recognises: |value| is_settings(value) || field(field(value, "source"), "schemaProperties").is_object(),
    convert,
};

/// Unknown fields are refused throughout, since a step that is left out would change the rows.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Configuration {
    name: String,
    source: Source,
    destination: Destination,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Source {
    stream_attributes: Stream,
    file_attributes: FileAttributes,
    schema_properties: Schema,
}

#[derive(Deserialize)]
struct Stream {
    r#type: StreamType,
}

#[derive(Deserialize)]
enum StreamType {
    Kafka,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::enum_variant_names, reason = "these are Datris's names")]
enum FileAttributes {
    CsvAttributes(Attributes),
    JsonAttributes(Attributes),
    XmlAttributes(Attributes),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Attributes {
    encoding: Option<String>,
    delimiter: Option<String>,
    header: Option<bool>,
    /// Causey reads either layout.
    #[serde(rename = "everyRowContainsObject")]
    _one_per_line: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Schema {
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Field {
    name: String,
    r#type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Destination {
    database: Database,
    schema_properties: Option<Schema>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Database {
    db_name: String,
    schema: Option<String>,
    table: String,
    #[serde(default)]
    use_postgres: bool,
    #[serde(default)]
    key_fields: Vec<String>,
    #[serde(default)]
    truncate_before_write: bool,
    #[serde(rename = "manageTableManually")]
    _manual: Option<IgnoredAny>,
    #[serde(rename = "useTransaction")]
    _transactional: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    kafka_consumer: Consumer,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Consumer {
    bootstrap_servers: Setting,
    group_id: Setting,
    topic_prefix: Option<Setting>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Setting(String);

impl TryFrom<String> for Setting {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        if written.contains("${") {
            return Err(format!("it is {written}, which depends on Datris's environment; write the value"));
        }
        Ok(Self(written.trim().to_owned()))
    }
}

fn is_settings(document: &Value) -> bool {
    field(document, "kafkaConsumer").is_object()
}

fn convert(documents: &[&Value]) -> Result<Imported, String> {
    let (settings, pipelines): (Vec<&Value>, _) = documents.iter().partition(|value| is_settings(value));
    let (&[settings], false) = (&settings[..], pipelines.is_empty()) else {
        return Err("give one application.yaml with a kafkaConsumer block, and the pipelines' configurations".into());
    };
    let consumer = decode::<Settings>(settings)?.kafka_consumer;
    let mut imported = Imported::default();
    for pipeline in pipelines {
        let in_pipeline = |why| format!("pipeline {}: {why}", field(pipeline, "name"));
        let configuration = decode(pipeline).map_err(|why| in_pipeline(format!("Causey cannot take over {why}")))?;
        add(configuration, &consumer, &mut imported).map_err(in_pipeline)?;
    }
    imported.notes.push(format!(
        "each Migration waits until Datris has left group {}. Datris commits offsets before it loads, so stop it only \
         once its jobs are done, which is what cleanShutdown asserts",
        consumer.group_id.0
    ));
    Ok(imported)
}

fn add(configuration: Configuration, consumer: &Consumer, imported: &mut Imported) -> Result<(), String> {
    let Configuration { name, source, destination: Destination { database, schema_properties } } = configuration;
    let Source { stream_attributes: Stream { r#type: StreamType::Kafka }, file_attributes, schema_properties: schema } =
        source;
    if !database.use_postgres || database.truncate_before_write {
        return Err("Causey needs usePostgres, and never empties a table as truncateBeforeWrite does".into());
    }
    let prefix = consumer.topic_prefix.as_ref().map_or("oss", |prefix| &prefix.0);
    let (topic, name) = (format!("{prefix}.{name}"), resource_name(&name));

    let format = match file_attributes {
        FileAttributes::JsonAttributes(given) => json!({"type": "Json", "encoding": given.encoding}),
        FileAttributes::XmlAttributes(given) => json!({"type": "Xml", "encoding": given.encoding}),
        FileAttributes::CsvAttributes(Attributes { encoding, delimiter, header, .. }) => {
            let default = "as in Datris, each record starts with a header line; if it does not, set header to false";
            imported.notes.extend(header.is_none().then(|| format!("{name}: {default}")));
            json!({"type": "Csv", "encoding": encoding, "delimiter": delimiter, "header": header.unwrap_or(true)})
        }
    };
    // A destination's schema picks and widens columns. Datris lower-cases every name.
    let by_position = format["header"] == false && schema_properties.is_some();
    let mut fields = Vec::new();
    for Field { name: column, r#type } in &schema_properties.as_ref().unwrap_or(&schema).fields {
        let Some(position) = schema.fields.iter().position(|field| same_name(&field.name, column)) else {
            imported.notes.push(format!("{name}: the source has no field {column}, so that column is not filled"));
            continue;
        };
        let path = by_position.then(|| format!("[{position}]"));
        fields.push(json!({"name": column.trim().to_lowercase(), "type": r#type, "path": path}));
    }

    let (secret, kafka) =
        (format!("{}-db", resource_name(&database.db_name)), json!({"bootstrapServers": consumer.bootstrap_servers.0}));
    let postgres = json!({
        "connectionSecretRef": {"name": secret, "key": "uri"},
        "schema": database.schema.as_deref().unwrap_or("public"),
        "table": database.table,
        "keyFields": Vec::from_iter(database.key_fields.iter().map(|key| key.trim().to_lowercase())),
    });
    let source = json!({"topic": topic, "startFrom": "GroupOffsets", "format": format, "fields": fields});
    let spec = json!({"kafka": kafka, "source": source, "destination": {"postgres": postgres}});
    let pipeline: Pipeline = resource(&document("Pipeline", &name, spec), |_| {})?;
    crate::pipeline::check(&pipeline)?;
    let source = json!({
        "groupId": consumer.group_id.0,
        "processingGuarantee": "at_least_once",
        "cleanShutdown": true,
        "inputTopics": [topic],
    });
    let target = json!({"type": "Pipeline", "name": name});
    let spec = json!({"kafka": kafka, "desiredState": "CutOver", "source": source, "target": target});
    let migration: Migration = resource(&document("Migration", &name, spec), |_| {})?;
    imported.resources.extend([json!(pipeline), json!(migration)]);

    let uri = format!("postgresql://USER:PASSWORD@HOST:5432/{}", database.db_name);
    let note = format!("create Secret {secret}, with {uri} under the key uri");
    imported.notes.extend(Some(note).filter(|note| !imported.notes.contains(note)));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn import(change: impl FnOnce(&mut Value)) -> Result<Imported, String> {
        let settings = json!({"kafka-consumer": {"bootstrap-servers": "kafka:9092", "groupId": "shared"}});
        let mut pipeline = json!({
            "name": "Stock_Levels",
            "source": {
                "streamAttributes": {"type": "kafka"},
                "fileAttributes": {"csvAttributes": {"delimiter": ";", "header": false}},
                "schemaProperties": {"fields": [{"name": "note", "type": "string"}, {"name": "SKU", "type": "int"}]},
            },
            "destination": {"database": {"dbName": "shop", "table": "stock", "usePostgres": true, "keyFields": ["SKU"]}},
        });
        change(&mut pipeline);
        convert(&[&pipeline, &settings])
    }

    #[test]
    fn destination_schema_picks_columns_by_their_source_position() {
        let picked = json!({"fields": [{"name": "sku", "type": "bigint"}]});
        let resources = import(|pipeline| pipeline["destination"]["schemaProperties"] = picked).unwrap().resources;
        let spec = &resources[0]["spec"];
        assert_eq!(spec["source"]["fields"], json!([{"name": "sku", "type": "bigint", "path": "[1]"}]));
        assert_eq!(spec["source"]["topic"], "oss.Stock_Levels");
        assert_eq!(spec["destination"]["postgres"]["keyFields"], json!(["sku"]));
        assert_eq!(resources[1]["spec"]["target"]["name"], "stock-levels");
    }

    #[test]
    fn step_that_causey_lacks_is_refused_by_name() {
        let error = import(|pipeline| pipeline["transformation"] = json!({})).unwrap_err();
        assert!(error.contains("cannot take over transformation"), "{error}");
        let error = import(|pipeline| pipeline["destination"]["database"]["truncateBeforeWrite"] = true.into());
        assert!(error.unwrap_err().contains("truncateBeforeWrite"));
    }
}
