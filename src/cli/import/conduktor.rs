//! A topic view as Conduktor Gateway's admin API takes it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Imported, Importer, resource_name};
use crate::api::view::{OnError, Transformation, is_topic_name};
use crate::cli::documents::decode;
use crate::view::sql::{Options, Program};

pub(super) const IMPORTER: Importer = Importer {
    reads: "a Conduktor Gateway topic view",
    recognises: |document| {
        document["kind"] == "TopicView"
            && document["apiVersion"].as_str().is_some_and(|api| api.starts_with("gateway/"))
    },
    convert: |documents| {
        let resources = documents.iter().map(|document| view(document)).collect::<Result<_, _>>()?;
        let note = "views need a ViewGateway named default in their namespace; group ids need no prefix";
        Ok(Imported { resources, notes: vec![note.into()] })
    },
};

#[derive(Deserialize)]
struct View {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    #[serde(rename = "vCluster")]
    virtual_cluster: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    transformation: Transformation,
    #[serde(default)]
    on_error: OnError,
}

fn view(document: &Value) -> Result<Value, String> {
    let View { metadata: Metadata { name: topic, virtual_cluster }, spec } = decode(document)?;
    if let Some(cluster) = virtual_cluster.filter(|cluster| cluster != "passthrough") {
        return Err(format!(
            "view {topic} is in virtual cluster {cluster}, whose topics have other names on the brokers; use those names, and remove vCluster"
        ));
    }
    Program::compile(&spec.transformation.statement, Options::default()).map_err(|refusal| refusal.to_string())?;
    let name = resource_name(&topic);
    if !is_topic_name(&topic) || name.is_empty() {
        return Err(format!("metadata.name {topic:?} cannot be the name of a view"));
    }
    Ok(json!({
        "apiVersion": "causey.dev/v1alpha1",
        "kind": "TopicView",
        "metadata": {"name": name},
        "spec": {"topicName": topic, "transformation": spec.transformation, "onError": spec.on_error},
    }))
}
