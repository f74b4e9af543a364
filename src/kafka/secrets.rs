//! Secrets, wherever they come from, and the hosts to which they may be sent.

use std::collections::BTreeMap;
use std::fmt;

use globset::GlobBuilder;

use crate::api::connection::{ALLOWED_HOSTS, SecretRef};

/// A spec that cannot be turned into settings. The text never holds a secret's value.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unresolved(pub String);

/// Finds a Secret by name: in the API server, or among the documents of a file.
pub trait Secrets: Sync {
    fn find(&self, name: &str) -> impl Future<Output = Result<Option<Secret>, Unresolved>> + Send;

    /// The Secret that a reference names.
    fn get(&self, reference: &SecretRef) -> impl Future<Output = Result<Secret, Unresolved>> + Send {
        let name = &reference.name;
        async move { self.find(name).await?.ok_or_else(|| Unresolved(format!("Secret {name} does not exist"))) }
    }

    /// The text that a reference names, under its own key or the default one.
    fn text(&self, reference: &SecretRef, key: &str) -> impl Future<Output = Result<Hidden, Unresolved>> + Send {
        async move { self.get(reference).await?.text(reference.key.as_deref().unwrap_or(key)) }
    }
}

impl Secrets for Vec<Secret> {
    async fn find(&self, name: &str) -> Result<Option<Secret>, Unresolved> {
        Ok(self.iter().find(|secret| secret.name == name).cloned())
    }
}

/// Text that stays out of logs.
#[derive(Clone, PartialEq)]
pub struct Hidden(pub String);

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

#[derive(Clone)]
pub struct Secret {
    pub name: String,
    pub allowed_hosts: String,
    pub data: BTreeMap<String, Vec<u8>>,
}

impl From<k8s_openapi::api::core::v1::Secret> for Secret {
    fn from(secret: k8s_openapi::api::core::v1::Secret) -> Self {
        let encoded = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0));
        let plain = secret.string_data.into_iter().flatten().map(|(key, value)| (key, value.into_bytes()));
        Self {
            name: secret.metadata.name.unwrap_or_default(),
            allowed_hosts: secret.metadata.annotations.unwrap_or_default().remove(ALLOWED_HOSTS).unwrap_or_default(),
            data: encoded.chain(plain).collect(),
        }
    }
}

impl Secret {
    /// A key's text, without the byte-order mark and the line ending that `echo` and editors leave.
    pub fn text(&self, key: &str) -> Result<Hidden, Unresolved> {
        let name = &self.name;
        let value = self.data.get(key).ok_or_else(|| Unresolved(format!("Secret {name} has no key {key}")))?;
        let (text, _, false) = encoding_rs::UTF_8.decode(value) else {
            return Err(Unresolved(format!("key {key} of Secret {name} is not text")));
        };
        Ok(Hidden(text.trim_end_matches(['\r', '\n']).to_owned()))
    }

    /// Refuses an address that the Secret's owner has not allowed, so that nobody can send another's password to a
    /// server of their own.
    pub fn allow(&self, host: &str, port: u16) -> Result<(), Unresolved> {
        let address = format!("{host}:{port}");
        // As in a certificate, `*` stays within one label. Otherwise `kafka-*` would allow `kafka-.example.com`.
        let as_path = |name: &str| name.trim().replace('.', "/").replace(['[', ']'], "");
        let allowed = self.allowed_hosts.split(',').any(|pattern| {
            let glob = GlobBuilder::new(&as_path(pattern)).case_insensitive(true).literal_separator(true).build();
            glob.is_ok_and(|glob| [host, &address].iter().any(|name| glob.compile_matcher().is_match(as_path(name))))
        });
        let name = &self.name;
        allowed.then_some(()).ok_or_else(|| {
            Unresolved(format!(
                "Secret {name} may not be sent to {address}; add that to its {ALLOWED_HOSTS} annotation"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_only_to_its_allowed_hosts() {
        let secret = |hosts: &str| Secret { name: "s".into(), allowed_hosts: hosts.into(), data: BTreeMap::new() };
        assert!(secret("kafka:9093, *.prod.svc").allow("Kafka", 9093).is_ok());
        assert!(secret("kafka:9093, *.prod.svc").allow("a.prod.svc", 1).is_ok());
        assert!(secret("kafka:9093, *.prod.svc").allow("kafka", 9092).is_err());
        assert!(secret("kafka").allow("kafka.example", 9092).is_err());
        assert!(secret("kafka-*, 10.0.0.*").allow("kafka-0", 1).is_ok());
        assert!(secret("kafka-*, 10.0.0.*").allow("kafka-0.example", 1).is_err());
        assert!(secret("kafka-*, 10.0.0.*").allow("10.0.0.1.example", 1).is_err());
        assert!(secret("**.svc").allow("a.prod.svc", 1).is_ok());
        assert!(secret("[::1]:2").allow("[::1]", 2).is_ok());
        assert!(secret("").allow("kafka", 9092).is_err());
    }
}
