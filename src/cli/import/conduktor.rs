//! A topic view as Conduktor Gateway's admin API takes it.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Imported, Importer, document, resource_name};
use crate::api::view::{OnError, Transformation, is_topic_name};
use crate::cli::documents::spelling::field;
use crate::cli::documents::{decode, kind_of};
use crate::view::sql::{Options, Program};

pub(super) const IMPORTER: Importer = Importer {
    reads: "a Conduktor Gateway topic view",
    recognises: |theirs| {
        kind_of(theirs) == Some("TopicView")
            && field(theirs, "apiVersion").as_str().is_some_and(|api| api.starts_with("gateway/"))
    },
    convert: |documents| {
        let resources = documents.iter().map(|theirs| view(theirs)).collect::<Result<_, _>>()?;
        let note = "views need a ViewGateway named default in their namespace; group ids need no prefix";
        Ok(Imported { resources, notes: vec![note.into()] })
    },
};

#[derive(Deserialize)]
struct View {
    #[serde(rename = "apiVersion")]
    _version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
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

fn view(theirs: &Value) -> Result<Value, String> {
    let View { metadata: Metadata { name: topic, virtual_cluster }, spec, .. } = decode(theirs)?;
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
    let spec = json!({"topicName": topic, "transformation": spec.transformation, "onError": spec.on_error});
    Ok(document("TopicView", &name, spec))
}
