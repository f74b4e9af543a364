//! Turns a Java Kafka client's properties into a connection and its Secrets.

use std::collections::BTreeMap;

use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::x509::X509;
use regex::Regex;
use serde_json::{Value, json};

use crate::api::connection::ALLOWED_HOSTS;
use crate::cli::documents::spelling;

const JKS_MAGIC: &[u8] = b"\xfe\xed\xfe\xed";
const TOKEN_URL: &str = "sasl.oauthbearer.token.endpoint.url";
/// Properties that Causey has no use for are passed over, which must not befall a misspelling of these.
const PROPERTIES: [&str; 8] = [
    "bootstrap.servers",
    "security.protocol",
    "sasl.mechanism",
    "sasl.jaas.config",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.keystore.location",
    "ssl.keystore.password",
];

pub struct JavaClient {
    /// What its Secrets' names begin with.
    name: String,
    properties: BTreeMap<String, String>,
}

/// What a key store or a trust store holds.
struct Store {
    certificates: Vec<X509>,
    key: Option<PKey<Private>>,
}

impl JavaClient {
    pub fn new(name: &str, properties: BTreeMap<String, String>) -> Result<Self, String> {
        spelling::check(properties.keys().map(String::as_str), &PROPERTIES).map_err(|why| format!("kafka: {why}"))?;
        Ok(Self { name: name.to_owned(), properties })
    }

    /// The `kafka` of a spec.
    pub fn connection(&self) -> Result<Value, String> {
        let servers = self.get("bootstrap.servers").ok_or("kafka has no bootstrap.servers")?;
        let protocol = self.protocol();
        if !["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"].contains(&protocol.as_str()) {
            return Err(format!("kafka has the security.protocol {protocol}, which Kafka does not know"));
        }
        let ca = self.has_store("truststore").then(|| json!({"name": self.secret_name("ca")}));
        let tls = protocol.ends_with("SSL").then(|| json!({"caSecretRef": ca}));
        let authentication = self.authentication()?.map(|(kind, _)| {
            let username =
                self.sasl_option("username", "client.id").or_else(|| self.sasl_option("clientId", "client.id"));
            json!({
                "type": kind,
                "username": username,
                "secretRef": {"name": self.secret_name("credentials")},
                "tokenUrl": self.get(TOKEN_URL).filter(|_| kind == "OAuth"),
                "scope": self.get("sasl.oauthbearer.scope").map(str::to_owned).or_else(|| self.jaas("scope")),
            })
        });
        Ok(json!({"bootstrapServers": servers, "tls": tls, "authentication": authentication}))
    }

    /// The Secrets that the connection names, read from the stores on this machine.
    pub fn secrets(&self) -> Result<Vec<Value>, String> {
        // Whoever wrote the file has put the credentials and their addresses side by side.
        let secret = |role, data: Value| {
            let metadata = json!({"name": self.secret_name(role), "annotations": {ALLOWED_HOSTS: "**"}});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
        };
        let mut secrets = Vec::new();
        if self.has_store("truststore") {
            secrets.push(secret("ca", json!({"ca.crt": self.store("truststore")?.chain()?})));
        }
        let data = match self.authentication()? {
            None => return Ok(secrets),
            Some(("Tls", _)) => {
                let store = self.store("keystore")?;
                let key = store.key.as_ref().ok_or("the key store holds no private key")?.private_key_to_pem_pkcs8();
                json!({"user.crt": store.chain()?, "user.key": String::from_utf8_lossy(&key.map_err(|error| error.to_string())?)})
            }
            Some((_, key)) => {
                json!({key: self.sasl_option(key, "client.secret").ok_or(format!("sasl.jaas.config has no {key}"))?})
            }
        };
        secrets.push(secret("credentials", data));
        Ok(secrets)
    }

    /// What someone who applies the connection to a cluster has still to do.
    pub fn notes(&self) -> Vec<String> {
        let ca = self.has_store("truststore").then(|| {
            format!("create Secret {} with the trust store's certificates as PEM in ca.crt", self.secret_name("ca"))
        });
        let credentials = self.authentication().ok().flatten().map(|(_, keys)| {
            format!(
                "create Secret {} with {keys}, and list the hosts that it may go to in its {ALLOWED_HOSTS} annotation",
                self.secret_name("credentials")
            )
        });
        ca.into_iter().chain(credentials).collect()
    }

    /// Its type, and the keys of its Secret.
    fn authentication(&self) -> Result<Option<(&'static str, &'static str)>, String> {
        if !self.protocol().starts_with("SASL") {
            return Ok(self.has_store("keystore").then_some(("Tls", "user.crt and user.key")));
        }
        match self.get("sasl.mechanism").unwrap_or("GSSAPI").to_uppercase().as_str() {
            "PLAIN" => Ok(Some(("Plain", "password"))),
            "SCRAM-SHA-256" => Ok(Some(("ScramSha256", "password"))),
            "SCRAM-SHA-512" => Ok(Some(("ScramSha512", "password"))),
            "OAUTHBEARER" => Ok(Some(("OAuth", "clientSecret"))),
            other => Err(format!("kafka has the sasl.mechanism {other}; Causey speaks PLAIN, SCRAM and OAUTHBEARER")),
        }
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn protocol(&self) -> String {
        self.get("security.protocol").unwrap_or("PLAINTEXT").to_uppercase()
    }

    fn secret_name(&self, role: &str) -> String {
        format!("{}-kafka-{role}", self.name)
    }

    /// An option of the JAAS entry, or the property that newer clients have for OAuth's.
    fn sasl_option(&self, option: &str, oauth: &str) -> Option<String> {
        self.jaas(option)
            .or_else(|| self.get(&format!("sasl.oauthbearer.client.credentials.{oauth}")).map(str::to_owned))
    }

    fn jaas(&self, wanted: &str) -> Option<String> {
        let option = Regex::new(r#"([\w.]+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|([^\s;]+))"#)
            .expect("the pattern is valid");
        let found = option.captures_iter(self.get("sasl.jaas.config")?).find(|found| &found[1] == wanted)?;
        let value = found.iter().skip(2).flatten().next()?.as_str();
        Some(Regex::new(r"\\(.)").expect("the pattern is valid").replace_all(value, "$1").into_owned())
    }

    fn has_store(&self, store: &str) -> bool {
        let is_set = |part| self.get(&format!("ssl.{store}.{part}")).is_some();
        self.protocol().ends_with("SSL") && ["location", "certificates", "key"].into_iter().any(is_set)
    }

    fn store(&self, store: &str) -> Result<Store, String> {
        let get = |part| self.get(&format!("ssl.{store}.{part}"));
        let unreadable = |error: ErrorStack| format!("cannot open the {store}; check its type and password: {error}");
        let pem = |text: &[u8]| {
            let passphrase = self.get("ssl.key.password").unwrap_or_default().as_bytes();
            let key = (store == "keystore").then(|| PKey::private_key_from_pem_passphrase(text, passphrase));
            Ok(Store { certificates: X509::stack_from_pem(text)?, key: key.transpose()? })
        };
        let Some(path) = get("location") else {
            // In a property, a PEM's lines are often joined with spaces.
            let inline = ["certificates", "certificate.chain", "key"]
                .map(get)
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(" ");
            let lines = Regex::new(r"-----[A-Z ]+-----|[A-Za-z0-9+/=]{1,64}").expect("the pattern is valid");
            let text: String = lines.find_iter(&inline).map(|line| format!("{}\n", line.as_str())).collect();
            return pem(text.as_bytes()).map_err(unreadable);
        };
        let bytes = std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?;
        if bytes.starts_with(JKS_MAGIC) {
            let quoted = format!("'{}'", path.replace('\'', r"'\''"));
            return Err(format!(
                "{path} is a JKS store, which only Java reads; convert it, and point ssl.{store}.location at the result:\n  \
                 keytool -importkeystore -srckeystore {quoted} -destkeystore {quoted}.p12 -deststoretype PKCS12"
            ));
        }
        if get("type").is_some_and(|kind| kind.eq_ignore_ascii_case("PEM")) {
            return pem(&bytes).map_err(unreadable);
        }
        let parsed = Pkcs12::from_der(&bytes)
            .and_then(|store| store.parse2(get("password").unwrap_or_default()))
            .map_err(unreadable)?;
        Ok(Store {
            certificates: parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect(),
            key: parsed.pkey,
        })
    }
}

impl Store {
    fn chain(&self) -> Result<String, String> {
        let all: Result<Vec<_>, _> = self.certificates.iter().map(|certificate| certificate.to_pem()).collect();
        Ok(String::from_utf8_lossy(&all.map_err(|error| error.to_string())?.concat()).into_owned())
    }
}
