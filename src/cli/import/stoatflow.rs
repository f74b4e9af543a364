//! Reads the `migration.yaml` of StoatFlow's migration tool.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::java_client::JavaClient;
use super::{Imported, Importer, resource_name};
use crate::cli::documents::{decode, drop_nulls};

pub(super) const IMPORTER: Importer = Importer { reads: "StoatFlow's migration.yaml", recognises, convert };

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    kafka: BTreeMap<String, Value>,
    /// These two have the same fields in a Migration, which checks them.
    source: Value,
    target: Map<String, Value>,
    #[serde(default)]
    stores: Vec<Store>,
    /// Causey's own addition, as is a store's `layout`.
    rehearsal: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Store {
    ks_name: String,
    sf_name: Option<String>,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    extra_topic_configs: BTreeMap<String, Value>,
    record_headers: Option<bool>,
    emit_frontier: Option<bool>,
    source_topic: Option<String>,
    changelog_num_partitions: Option<i32>,
    layout: Option<Value>,
}

pub fn recognises(document: &Value) -> bool {
    document.get("kind").is_none()
        && ["kafka", "source", "target"].iter().all(|section| document.get(section).is_some())
}

/// The Migration and the Secrets that a file stands for, to run it as it is.
pub fn documents(document: &Value) -> Result<Vec<Value>, String> {
    let (migration, client) = read(document)?;
    Ok([migration].into_iter().chain(client.secrets()?).collect())
}

/// Credentials stay out of what is printed, which is bound for Git.
fn convert(documents: &[&Value]) -> Result<Imported, String> {
    let mut imported = Imported::default();
    for document in documents {
        let (migration, client) = read(document)?;
        let spec = &migration["spec"];
        imported.notes.extend(client.notes());
        if spec["source"]["processingGuarantee"] == "at_least_once" && spec["source"]["cleanShutdown"] != true {
            imported.notes.push("add source.cleanShutdown: true, your word that the app is stopped cleanly".into());
        }
        if spec.get("rehearsal").is_none() {
            imported.notes.push(
                "add spec.rehearsal or target.acceptUnconfirmedLayout: true, since StoatFlow's bytes are not public"
                    .into(),
            );
        }
        imported.resources.push(migration);
    }
    Ok(imported)
}

fn read(document: &Value) -> Result<(Value, JavaClient), String> {
    let File { kafka, source, mut target, stores, rehearsal } = decode(document)?;
    let name = resource_name(source["applicationId"].as_str().unwrap_or("migration"));
    let client = JavaClient::new(&name, texts(kafka));
    target.insert("type".into(), "StoatFlow".into());
    let stores = stores.into_iter().map(|store| {
        json!({
            "name": store.ks_name,
            "targetName": store.sf_name,
            "type": store.kind,
            "extraTopicConfigs": Some(texts(store.extra_topic_configs)).filter(|configs| !configs.is_empty()),
            "recordHeaders": store.record_headers,
            "emitFrontier": store.emit_frontier,
            "sourceTopic": store.source_topic,
            "changelogNumPartitions": store.changelog_num_partitions,
            "layout": store.layout,
        })
    });
    let spec = json!({"kafka": client.connection()?, "source": source, "target": target, "stores": Vec::from_iter(stores), "rehearsal": rehearsal});
    let mut migration =
        json!({"apiVersion": "causey.dev/v1alpha1", "kind": "Migration", "metadata": {"name": name}, "spec": spec});
    drop_nulls(&mut migration);
    Ok((migration, client))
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
    properties.into_iter().map(|(name, value)| (name, text(&value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::migration::{Migration, StoreType, TargetType};
    use crate::cli::documents::resource;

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
        let spec = resource::<Migration>(&imported.resources[0]).unwrap().spec;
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
