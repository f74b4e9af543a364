//! Resources from a YAML or JSON file, held to the rules that the API server would apply.

mod lenient;
pub mod spelling;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::ByteString;
use kube::core::ObjectMeta;
use kube::{CustomResourceExt, Resource};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::lenient::decode;
use self::spelling::field;
use super::Failure;
use crate::kafka::secrets::Secret;

const MAX_FILE_BYTES: u64 = 16 << 20;
const KINDS: [&str; 5] = ["Migration", "Pipeline", "TopicView", "ViewGateway", "Secret"];

pub trait Kind: Resource<DynamicType = ()> + CustomResourceExt + Serialize + DeserializeOwned {}
impl<K: Resource<DynamicType = ()> + CustomResourceExt + Serialize + DeserializeOwned> Kind for K {}

pub struct Documents {
    path: PathBuf,
    pub values: Vec<Value>,
}

impl Documents {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let values = parse(path).map_err(|why| Failure::usage(format!("cannot read {}: {why}", path.display())))?;
        let documents = Self { path: path.to_owned(), values: values.into_iter().flat_map(unlisted).collect() };
        documents.values.iter().try_for_each(check_kind).map_err(|why| documents.wrong(why))?;
        Ok(documents)
    }

    /// Every resource of a kind.
    pub fn all<K: Kind>(&self) -> Result<Vec<K>, Failure> {
        self.amended(|_| {})
    }

    /// The file's only resource of a kind. `amend` changes it before the rules are applied.
    pub fn one<K: Kind>(&self, amend: impl Fn(&mut K)) -> Result<K, Failure> {
        let only = <[K; 1]>::try_from(self.amended(amend)?);
        only.map(|[one]| one).map_err(|all| self.wrong(format!("it needs one {}, and has {}", K::kind(&()), all.len())))
    }

    pub fn secrets(&self) -> Result<Vec<Secret>, Failure> {
        self.of_kind("Secret")?.into_iter().map(|value| secret(value).map_err(|why| self.wrong(why))).collect()
    }

    /// A fault in the file.
    pub fn wrong(&self, why: impl std::fmt::Display) -> Failure {
        Failure::usage(format!("{}: {why}", self.path.display()))
    }

    fn amended<K: Kind>(&self, amend: impl Fn(&mut K)) -> Result<Vec<K>, Failure> {
        let values = self.of_kind(&K::kind(&()))?.into_iter();
        values.map(|value| resource(value, &amend).map_err(|why| self.wrong(why))).collect()
    }

    fn of_kind(&self, kind: &str) -> Result<Vec<&Value>, Failure> {
        let mut found: Vec<&Value> = Vec::new();
        for value in self.values.iter().filter(|value| kind_of(value) == Some(kind)) {
            match found.iter().find(|earlier| name_of(earlier) == name_of(value)) {
                None => found.push(value),
                Some(earlier) if *earlier == value => {}
                Some(_) => return Err(self.wrong(format!("two {kind}s are named {}", name_of(value)))),
            }
        }
        Ok(found)
    }
}

fn parse(path: &Path) -> Result<Vec<Value>, Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20).into());
    }
    // As for kubectl, a byte-order mark decides the encoding.
    let (text, encoding, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    if is_garbled {
        let line = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default().split('\n').count();
        return Err(format!("line {line} is not {} text; save the file as UTF-8", encoding.name()).into());
    }
    // A snippet of the file could show a password, `NO` is a country, and `007` and `2025_01` are names.
    let options = serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        underscored_numbers_as_strings: true,
    };
    Ok(serde_saphyr::from_str_multiple_with_options(&text, options)?)
}

/// An array, as an API gives it, and a List, as kubectl does, stand for their elements.
fn unlisted(value: Value) -> Vec<Value> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items,
        _ if value["kind"] == "List" => value["items"].as_array().cloned().unwrap_or_default(),
        _ => vec![value],
    }
}

pub fn kind_of(value: &Value) -> Option<&'static str> {
    spelling::exact(field(value, "kind").as_str()?, &KINDS)
}

pub fn name_of(value: &Value) -> &Value {
    field(field(value, "metadata"), "name")
}

/// Documents of other kinds are passed over, which must not befall one that is misspelt.
fn check_kind(value: &Value) -> Result<(), String> {
    let typed = field(value, "kind").as_str().unwrap_or_default();
    spelling::check([typed], &KINDS).map_err(|why| format!("kind: {why}"))?;
    let is_ours = field(value, "apiVersion").as_str().is_some_and(|api| api.starts_with("causey.dev/"));
    if is_ours && kind_of(value).is_none() {
        return Err(format!("a document's kind is {typed:?}, which is none of {}", KINDS.join(", ")));
    }
    Ok(())
}

/// Decodes a resource, amends it, and checks it against its definition's schema and rules.
pub fn resource<K: Kind>(value: &Value, amend: impl Fn(&mut K)) -> Result<K, String> {
    /// A field that has lost its indentation lands here.
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    #[expect(dead_code, reason = "only the names matter")]
    struct Outline {
        api_version: Option<IgnoredAny>,
        kind: IgnoredAny,
        metadata: Option<IgnoredAny>,
        spec: IgnoredAny,
        status: Option<IgnoredAny>,
    }
    decode::<Outline>(value)?;
    let mut object: K = decode(value)?;
    amend(&mut object);
    let definition = json!(K::crd().spec.versions[0].schema);
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    let spec = definition["openAPIV3Schema"]["properties"]["spec"].clone();
    compiler.add_resource("urn:causey:spec", spec).map_err(|error| error.to_string())?;
    let schema = compiler.compile("urn:causey:spec", &mut schemas).map_err(|error| error.to_string())?;
    schemas.validate(&json!(object)["spec"], schema).map_err(|error| {
        let cause = std::iter::successors(Some(&error), |error| error.causes.first()).last().unwrap_or(&error);
        format!("spec{}: {}", cause.instance_location.to_string().replace('/', "."), cause.kind)
    })?;
    kube::core::cel::validate_cel(&object).map_err(|errors| errors.to_string())?;
    Ok(object)
}

fn secret(value: &Value) -> Result<Secret, String> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase", default)]
    struct Written {
        metadata: ObjectMeta,
        data: BTreeMap<String, String>,
        string_data: Option<BTreeMap<String, String>>,
    }
    let wrong = |why| format!("Secret {}: {why}", name_of(value));
    let Written { metadata, data, string_data } = decode(value).map_err(wrong)?;
    // `base64` wraps its lines.
    let decoded =
        data.into_iter().map(|(key, text)| match BASE64_STANDARD.decode(text.replace(['\r', '\n', ' '], "")) {
            Ok(bytes) => Ok((key, ByteString(bytes))),
            Err(_) => Err(wrong(format!("data.{key} is not base64; plain text goes under stringData"))),
        });
    let data = Some(decoded.collect::<Result<_, _>>()?);
    Ok(k8s_openapi::api::core::v1::Secret { metadata, data, string_data, ..Default::default() }.into())
}
