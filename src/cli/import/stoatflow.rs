//! Reads the `migration.yaml` of StoatFlow's migration tool.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::java_client::JavaClient;
use super::{Imported, Importer, resource_name};
use crate::api::connection::KafkaConnection;
use crate::api::migration::{self, Layout, Migration, MigrationSpec, Rehearsal, Source, StoreType, Target, TargetType};
use crate::cli::documents::spelling::field;
use crate::cli::documents::{decode, resource};

pub(super) const IMPORTER: Importer = Importer { reads: "StoatFlow's migration.yaml", recognises, convert };

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    kafka: BTreeMap<String, Value>,
    source: Source,
    target: Target,
    #[serde(default)]
    stores: Vec<Store>,
    /// Causey's own addition, as is a store's `layout`.
    rehearsal: Option<Rehearsal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Store {
    ks_name: String,
    sf_name: Option<String>,
    #[serde(rename = "type")]
    kind: StoreType,
    #[serde(default)]
    extra_topic_configs: BTreeMap<String, Value>,
    #[serde(default)]
    record_headers: bool,
    #[serde(default)]
    emit_frontier: bool,
    source_topic: Option<String>,
    changelog_num_partitions: Option<i32>,
    layout: Option<Layout>,
}

pub fn recognises(document: &Value) -> bool {
    field(document, "kind").is_null()
        && ["kafka", "source", "target"].iter().all(|part| !field(document, part).is_null())
}

/// The Migration and the Secrets that a file stands for, to run it as it is.
pub fn documents(document: &Value) -> Result<Vec<Value>, String> {
    let (migration, client) = read(document)?;
    Ok([json!(migration)].into_iter().chain(client.secrets()?).collect())
}

/// Credentials stay out of what is printed, which is bound for Git.
fn convert(documents: &[&Value]) -> Result<Imported, String> {
    let mut imported = Imported::default();
    for document in documents {
        let (migration, client) = read(document)?;
        // The user has yet to give their word, which must not hide the file's other faults.
        resource(&json!(migration), |it: &mut Migration| it.spec.source.clean_shutdown = true)?;
        let spec = &migration.spec;
        imported.notes.extend(client.notes());
        if spec.source.processing_guarantee == migration::Guarantee::AtLeastOnce && !spec.source.clean_shutdown {
            imported.notes.push("add source.cleanShutdown: true, your word that the app is stopped cleanly".into());
        }
        if spec.rehearsal.is_none() && !spec.target.accept_unconfirmed_layout {
            imported.notes.push(
                "add spec.rehearsal or target.acceptUnconfirmedLayout: true, since StoatFlow's bytes are not public"
                    .into(),
            );
        }
        imported.resources.push(json!(migration));
    }
    Ok(imported)
}

fn read(document: &Value) -> Result<(Migration, JavaClient), String> {
    let File { kafka, source, target, stores, rehearsal } = decode(document)?;
    let name = resource_name(source.group());
    let client = JavaClient::new(&name, texts(kafka))?;
    let stores = stores.into_iter().map(|store| migration::Store {
        name: store.ks_name,
        target_name: store.sf_name,
        kind: Some(store.kind),
        changelog_num_partitions: store.changelog_num_partitions,
        extra_topic_configs: texts(store.extra_topic_configs),
        record_headers: store.record_headers,
        emit_frontier: store.emit_frontier,
        source_topic: store.source_topic,
        layout: store.layout,
    });
    let (kafka, target) =
        (decode::<KafkaConnection>(&client.connection()?)?, Target { kind: TargetType::StoatFlow, ..target });
    let spec = MigrationSpec { kafka, source, target, stores: stores.collect(), rehearsal, ..MigrationSpec::default() };
    Ok((Migration::new(&name, spec), client))
}

/// Properties are text to Kafka, however YAML types them.
fn texts(properties: BTreeMap<String, Value>) -> BTreeMap<String, String> {
    fn text(value: &Value) -> String {
        match value {
            Value::String(text) => text.clone(),
            Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
            other => other.to_string(),
        }
    }
    properties.into_iter().map(|(name, value)| (name.trim().to_lowercase(), text(&value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(kafka: Value) -> Value {
        json!({
            "kafka": kafka,
            "source": {"applicationId": "Old_App", "processingGuarantee": "exactly_once", "inputTopics": ["in"], "ignoreStores": []},
            "target": {"applicationId": "new", "changelogNumPartitions": 1, "replicationFactor": 3},
            "stores": [{"ksName": "a", "sfName": "b", "type": "window", "extraTopicConfigs": {"segment.ms": 5}, "emitFrontier": true}],
        })
    }

    #[test]
    fn the_file_becomes_a_valid_migration_without_its_password() {
        let jaas = r#"org.apache.kafka.common.security.scram.ScramLoginModule required username="u" password="p\"w";"#;
        let kafka = json!({"bootstrap.servers": "b:1", "security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-512", "sasl.jaas.config": jaas});
        let imported = convert(&[&file(kafka.clone())]).unwrap();
        assert!(!format!("{imported:?}").contains("p\\"));
        let spec = resource::<Migration>(&imported.resources[0], |_| {}).unwrap().spec;
        assert_eq!((spec.target.kind, spec.stores[0].kind), (TargetType::StoatFlow, Some(StoreType::Window)));
        assert_eq!(
            (spec.stores[0].target_name.as_deref(), &spec.stores[0].extra_topic_configs["segment.ms"][..]),
            (Some("b"), "5")
        );
        assert_eq!(spec.kafka.authentication.unwrap().username.as_deref(), Some("u"));
        assert_eq!(documents(&file(kafka)).unwrap()[1]["stringData"]["password"], "p\"w");
    }

    #[test]
    fn a_jks_store_gets_the_command_that_converts_it() {
        let store = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&store, b"\xfe\xed\xfe\xed\0\0\0\x02").unwrap();
        let kafka =
            json!({"bootstrap.servers": "b:1", "security.protocol": "SSL", "ssl.truststore.location": store.path()});
        let error = documents(&file(kafka)).unwrap_err();
        assert!(error.contains("keytool -importkeystore") && error.contains("-deststoretype PKCS12"), "{error}");
    }
}
