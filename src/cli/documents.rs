//! Resources from a YAML or JSON file, held to the rules that the API server would apply.

use std::path::{Path, PathBuf};

use kube::{CustomResourceExt, Resource};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Failure;
use crate::kafka::secrets::Secret;

pub struct Documents {
    pub path: PathBuf,
    pub values: Vec<Value>,
}

impl Documents {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let failure = |why: &dyn std::fmt::Display| Failure::usage(format!("cannot read {}: {why}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| failure(&error))?;
        // As for kubectl, a byte-order mark decides the encoding.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        // A snippet of the file could show a password, and `NO` is a country.
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        let mut values: Vec<Value> =
            serde_saphyr::from_str_multiple_with_options(&text, options).map_err(|error| failure(&error))?;
        values.retain(|value| !value.is_null());
        values.iter_mut().for_each(keep_null_key);
        values.iter_mut().for_each(drop_nulls);
        Ok(Self { path: path.to_owned(), values })
    }

    /// Every resource of a kind.
    pub fn all<K>(&self) -> Result<Vec<K>, Failure>
    where
        K: Resource<DynamicType = ()> + CustomResourceExt + Serialize + DeserializeOwned,
    {
        self.of_kind(&K::kind(&())).map(|value| resource(value).map_err(|why| self.wrong(why))).collect()
    }

    /// The file's only resource of a kind.
    pub fn one<K>(&self) -> Result<K, Failure>
    where
        K: Resource<DynamicType = ()> + CustomResourceExt + Serialize + DeserializeOwned,
    {
        let only = <[K; 1]>::try_from(self.all()?);
        only.map(|[one]| one).map_err(|all| self.wrong(format!("it needs one {}, and has {}", K::kind(&()), all.len())))
    }

    pub fn secrets(&self) -> Result<Vec<Secret>, Failure> {
        let secret = |value| {
            // The error's own text could quote the Secret.
            let parsed = serde_path_to_error::deserialize::<_, k8s_openapi::api::core::v1::Secret>(value);
            parsed.map(Secret::from).map_err(|error| self.wrong(format!("a Secret's {} is not valid", error.path())))
        };
        self.of_kind("Secret").map(secret).collect()
    }

    /// A fault in the file.
    pub fn wrong(&self, why: impl std::fmt::Display) -> Failure {
        Failure::usage(format!("{}: {why}", self.path.display()))
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.values.iter().filter(move |value| value["kind"] == kind)
    }
}

/// Decodes a resource, and checks it against its definition's schema and rules.
pub fn resource<K: CustomResourceExt + Serialize + DeserializeOwned>(value: &Value) -> Result<K, String> {
    let object: K = decode(value)?;
    let definition = serde_json::json!(K::crd().spec.versions[0].schema);
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    let spec = definition["openAPIV3Schema"]["properties"]["spec"].clone();
    compiler.add_resource("urn:causey:spec", spec).map_err(|error| error.to_string())?;
    let schema = compiler.compile("urn:causey:spec", &mut schemas).map_err(|error| error.to_string())?;
    schemas.validate(&value["spec"], schema).map_err(|error| {
        let cause = std::iter::successors(Some(&error), |error| error.causes.first()).last().unwrap_or(&error);
        format!("spec{}: {}", cause.instance_location.to_string().replace('/', "."), cause.kind)
    })?;
    kube::core::cel::validate_cel(&object).map_err(|errors| errors.to_string())?;
    Ok(object)
}

/// Decodes a document. An error names the field and, for a misspelt one, the likely right one.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let text = error.inner().to_string();
        // serde writes: unknown field `a`, expected one of `b`, `c`
        let mut names = text.split('`').skip(1).step_by(2);
        let suggestion = names.next().filter(|_| text.starts_with("unknown ")).and_then(|typed| {
            let likeness = |name: &str| strsim::jaro_winkler(&typed.to_lowercase(), &name.to_lowercase());
            names.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.8)
        });
        let hint = suggestion.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        format!("{}: {text}{hint}", error.path())
    })
}

/// In a TopicView, `key: NULL` is SQL.
fn keep_null_key(value: &mut Value) {
    if value["kind"] == "TopicView"
        && let Some(key @ Value::Null) = value.pointer_mut("/spec/key")
    {
        *key = "NULL".into();
    }
}

/// The API server takes a field without a value for an absent one.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::migration::Migration;

    const CLEAN: &str = "apiVersion: causey.dev/v1alpha1
kind: Migration
metadata: {name: orders}
spec:
  kafka: {bootstrapServers: 'broker:9092'}
  source: {applicationId: orders-v1, processingGuarantee: exactly_once, inputTopics: [orders]}
  target: {applicationId: orders-v2}
";

    fn read(bytes: &[u8]) -> Result<Migration, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Documents::read(file.path()).and_then(|documents| documents.one()).map_err(|failure| format!("{failure:?}"))
    }

    #[test]
    fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
        let text =
            format!("\u{feff}---\n# none\n---\nkind: Other\n---\n{CLEAN}  stores:\n\n---\n").replace('\n', "\r\n");
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(read(bytes).unwrap().spec, read(CLEAN.as_bytes()).unwrap().spec);
        }
    }

    #[test]
    fn a_wrong_file_is_refused_naming_the_field() {
        for (from, to, expected) in [
            ("inputTopics", "inputtopic", "did you mean `inputTopics`?"),
            ("exactly_once", "at_least_once", "needs cleanShutdown"),
            ("orders-v2}", "orders-v1}", "target.applicationId must differ"),
            ("orders-v2}", "orders-v2, changelogNumPartitions: 0}", "spec.target.changelogNumPartitions"),
            ("[orders]", "['a b']", "spec.source.inputTopics.0"),
        ] {
            let error = read(CLEAN.replace(from, to).as_bytes()).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
