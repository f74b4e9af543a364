//! A Kafka connection with its Secrets read, for this client and for librdkafka.

use std::net::Ipv6Addr;

use rdkafka::ClientConfig;

use super::oauth::{Grant, OAuth};
use super::secrets::{Hidden, Secret, Secrets, Unresolved};
use super::tls::{TlsSettings, system_roots};
use crate::api::connection::{AuthenticationType, KafkaConnection, SchemaRegistry};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Each is `host:port`.
    pub bootstrap: Vec<String>,
    pub tls: Option<TlsSettings>,
    pub sasl: Option<Sasl>,
    pub registry: Option<RegistrySettings>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sasl {
    Password { mechanism: &'static str, username: String, password: Hidden },
    OAuth(OAuth),
}

impl Sasl {
    pub fn mechanism(&self) -> &'static str {
        match self {
            Self::Password { mechanism, .. } => mechanism,
            Self::OAuth(_) => "OAUTHBEARER",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RegistrySettings {
    pub url: reqwest::Url,
    /// The user and password for basic authentication.
    pub credentials: Option<(String, Hidden)>,
}

impl Settings {
    /// Unencrypted and anonymous.
    pub fn plain(address: &str) -> Self {
        Self { bootstrap: vec![address.to_owned()], ..Self::default() }
    }

    pub async fn resolve(spec: &KafkaConnection, secrets: &impl Secrets) -> Result<Self, Unresolved> {
        let servers = bootstrap_servers(&spec.bootstrap_servers)?;
        let bootstrap = servers.iter().map(|(host, port)| format!("{host}:{port}")).collect();
        let mut settings = Self { bootstrap, ..Self::default() };
        if let Some(tls) = &spec.tls {
            let ca = match &tls.ca_secret_ref {
                Some(reference) => Some(secrets.text(reference, "ca.crt").await?.0),
                None => None,
            };
            settings.tls = Some(TlsSettings { ca, identity: None });
        }
        if let Some(authentication) = &spec.authentication {
            let secret = secrets.get(&authentication.secret_ref).await?;
            servers.iter().try_for_each(|(host, port)| secret.allow(host, *port))?;
            let username = authentication.username.clone().unwrap_or_default();
            let password = |key| secret.text(authentication.secret_ref.key.as_deref().unwrap_or(key));
            let sasl = |mechanism| {
                Ok(Some(Sasl::Password { mechanism, username: username.clone(), password: password("password")? }))
            };
            match authentication.kind {
                AuthenticationType::Plain => settings.sasl = sasl("PLAIN")?,
                AuthenticationType::ScramSha256 => settings.sasl = sasl("SCRAM-SHA-256")?,
                AuthenticationType::ScramSha512 => settings.sasl = sasl("SCRAM-SHA-512")?,
                AuthenticationType::OAuth => {
                    let url = web_address(
                        "kafka.authentication.tokenUrl",
                        authentication.token_url.as_deref().unwrap_or_default(),
                        Some(&secret),
                    )?;
                    let (scope, ca) =
                        (authentication.scope.clone(), settings.tls.as_ref().and_then(|tls| tls.ca.clone()));
                    let grant = Grant { url, client_id: username, client_secret: password("clientSecret")?, scope, ca };
                    settings.sasl = Some(Sasl::OAuth(OAuth::new(grant)));
                }
                AuthenticationType::Tls => {
                    let identity = (secret.text("user.crt")?.0, secret.text("user.key")?);
                    settings.tls.get_or_insert_default().identity = Some(identity);
                }
            }
        }
        if let Some(tls) = &settings.tls {
            tls.check().map_err(|why| Unresolved(format!("the TLS certificates or key are unusable: {why}")))?;
        }
        if let Some(registry) = &spec.schema_registry {
            settings.registry = Some(RegistrySettings::resolve(registry, secrets).await?);
        }
        Ok(settings)
    }

    /// The same connection for librdkafka. The client's context must be these settings, or ask them for tokens.
    pub fn rdkafka(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        let protocol = match (&self.sasl, &self.tls) {
            (None, None) => "plaintext",
            (None, Some(_)) => "ssl",
            (Some(_), None) => "sasl_plaintext",
            (Some(_), Some(_)) => "sasl_ssl",
        };
        config
            .set("bootstrap.servers", self.bootstrap.join(","))
            .set("client.id", "causey")
            .set("security.protocol", protocol)
            .set("allow.auto.create.topics", "false");
        if let Some(tls) = &self.tls {
            if let Some(ca) = &tls.ca {
                config.set("ssl.ca.pem", ca);
            } else if let Some(file) = system_roots() {
                config.set("ssl.ca.location", file);
            }
            if let Some((chain, key)) = &tls.identity {
                config.set("ssl.certificate.pem", chain).set("ssl.key.pem", &key.0);
            }
        }
        if let Some(sasl) = &self.sasl {
            config.set("sasl.mechanism", sasl.mechanism());
        }
        if let Some(Sasl::Password { username, password, .. }) = &self.sasl {
            config.set("sasl.username", username).set("sasl.password", &password.0);
        }
        config
    }
}

impl RegistrySettings {
    async fn resolve(spec: &SchemaRegistry, secrets: &impl Secrets) -> Result<Self, Unresolved> {
        const FIELD: &str = "kafka.schemaRegistry.url";
        let Some(reference) = &spec.secret_ref else {
            return Ok(Self { url: web_address(FIELD, &spec.url, None)?, credentials: None });
        };
        let secret = secrets.get(reference).await?;
        let credentials = (secret.text("username")?.0, secret.text(reference.key.as_deref().unwrap_or("password"))?);
        Ok(Self { url: web_address(FIELD, &spec.url, Some(&secret))?, credentials: Some(credentials) })
    }
}

/// A field's URL, which must be one that the Secret may be sent to.
fn web_address(field: &str, url: &str, secret: Option<&Secret>) -> Result<reqwest::Url, Unresolved> {
    let invalid = |why: &dyn std::fmt::Display| Unresolved(format!("{field} is unusable: {why}"));
    let url = reqwest::Url::parse(url.trim()).map_err(|error| invalid(&error))?;
    let (Some(host), Some(port), None) = (url.host_str(), url.port_or_known_default(), url.password()) else {
        return Err(invalid(&"it must be http(s)://host[:port], with any password in secretRef"));
    };
    secret.map_or(Ok(()), |secret| secret.allow(host, port))?;
    Ok(url)
}

/// Splits a list of addresses. As in the Java client, each may start with a listener's name: `SASL_SSL://host:port`.
fn bootstrap_servers(list: &str) -> Result<Vec<(&str, u16)>, Unresolved> {
    let invalid = |entry: &str| Unresolved(format!("kafka.bootstrapServers has {entry:?}, which is not host:port"));
    let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    let servers = entries.map(|entry| {
        let address = entry.split_once("://").map_or(entry, |(_, address)| address);
        let (host, port) = address.rsplit_once(':').ok_or_else(|| invalid(entry))?;
        // No more than this, since librdkafka would take `[a].b` for the host `a`, which no Secret has allowed.
        let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(address) => address.parse::<Ipv6Addr>().is_ok(),
            None => !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)),
        };
        Ok((host, port.parse().ok().filter(|_| is_host).ok_or_else(|| invalid(entry))?))
    });
    servers.collect::<Result<Vec<_>, _>>().and_then(|all| if all.is_empty() { Err(invalid(list)) } else { Ok(all) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        let servers = bootstrap_servers(" a:1, SASL_SSL://b.example:9093 ,[::1]:2,").unwrap();
        assert_eq!(servers, [("a", 1), ("b.example", 9093), ("[::1]", 2)]);
        for bad in ["", "broker", "a:1 b:2", "a:port", ":1", "[a].b:1", "[a]:1", "a:1:b:2"] {
            assert!(bootstrap_servers(bad).is_err(), "{bad}");
        }
    }
}
