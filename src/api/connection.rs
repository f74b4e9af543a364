//! How a resource reaches Kafka.

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The annotation that lists, comma-separated, the `host` or `host:port` globs to which a Secret may be sent.
pub const ALLOWED_HOSTS: &str = "causey.dev/allowed-hosts";

/// The Kafka cluster and how to sign in to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(validation = Rule::new("!has(self.authentication) || self.authentication.type != 'Tls' || has(self.tls)")
    .message("authentication of type Tls needs tls"))]
pub struct KafkaConnection {
    /// One or more `host:port` addresses, separated by commas.
    #[schemars(length(min = 1, max = 2048))]
    pub bootstrap_servers: String,
    /// Encrypts connections. `tls: {}` trusts the system's roots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
    /// How Causey signs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<Authentication>,
    /// The schema registry, for Avro values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_registry: Option<SchemaRegistry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Tls {
    /// The certificates to trust, as PEM. The key defaults to `ca.crt`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<SecretRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[x_kube(
    validation = Rule::new("self.type == 'Tls' || has(self.username)").message("username is required"),
    validation = Rule::new("(self.type == 'OAuth') == has(self.tokenUrl)")
        .message("tokenUrl is required for the type OAuth, and only for it")
)]
pub struct Authentication {
    /// The SASL mechanism, or `Tls` for a client certificate.
    #[serde(rename = "type")]
    pub kind: AuthenticationType,
    /// The SASL user or, for `OAuth`, the client id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<String>,
    /// Holds the password (the key defaults to `password`), for `OAuth` the client secret (`clientSecret`), or for `Tls`
    /// `user.crt` and `user.key`. Its `causey.dev/allowed-hosts` annotation must cover the bootstrap servers and `tokenUrl`.
    pub secret_ref: SecretRef,
    /// For `OAuth`: the endpoint that grants tokens for client credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_url: Option<String>,
    /// For `OAuth`: the scope to ask for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum AuthenticationType {
    Plain,
    ScramSha256,
    ScramSha512,
    Tls,
    OAuth,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SchemaRegistry {
    /// The registry's base URL.
    pub url: String,
    /// Holds `username` and `password`. Its `causey.dev/allowed-hosts` annotation must cover the URL's host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
}

/// A Secret in the resource's own namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(regex(pattern = "^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$"))]
    pub name: String,
    /// The key to read, where it is not the default one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}
