//! A broker with TLS, every SASL mechanism and an authorizer, and an OAuth token endpoint beside it.

use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use causey::kafka::{Client, Settings, text};
use causey_e2e::certificate::SelfSigned;
use causey_e2e::namespace::secret;
use causey_e2e::{Kafka, KafkaOptions, eventually, run};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::{CreateAclsRequest, DescribeAclsRequest};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub const PASSWORD: &str = "s3cret pass";
/// Each signs in as the user of its own name, but for `None`, which only encrypts.
pub const TYPES: [&str; 6] = ["Plain", "ScramSha256", "ScramSha512", "Tls", "OAuth", "None"];
/// After this the broker ends a SASL session that has not signed in again.
pub const SESSION: Duration = Duration::from_secs(5);
/// They sign in by PLAIN.
const USERS: [&str; 6] = ["Plain", "to-view", "to-pipeline", "reader", "onlooker", "partner"];

pub struct Secured {
    /// Its plaintext listener may do anything.
    pub kafka: Kafka,
    pub server: SelfSigned,
    pub client: SelfSigned,
    pub token_url: String,
}

impl Secured {
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<Secured> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start).await
    }

    async fn start() -> Result<Self> {
        let (server, client) = (SelfSigned::for_host("127.0.0.1")?, SelfSigned::for_host("Tls")?);
        let keystore = run::scratch_file("keystore.pem", format!("{}{}", server.key, server.certificate))?;
        let truststore = run::scratch_file("truststore.pem", &client.certificate)?;
        let module = |mechanism: &str, module: &str| {
            format!("listener.name.sasl.{mechanism}.sasl.jaas.config=org.apache.kafka.common.security.{module};")
        };
        let users = USERS.map(|user| format!("user_{user}=\"{PASSWORD}\"")).join(" ");
        let properties = vec![
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\nsuper.users=User:ANONYMOUS"
                .into(),
            format!("ssl.keystore.type=PEM\nssl.keystore.location={}", keystore.display()),
            format!("ssl.truststore.type=PEM\nssl.truststore.location={}", truststore.display()),
            "listener.name.mutual.ssl.client.auth=required\nssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/".into(),
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER".into(),
            module("plain", &format!("plain.PlainLoginModule required {users}")),
            format!("connections.max.reauth.ms={}", SESSION.as_millis()),
            module("scram-sha-256", "scram.ScramLoginModule required"),
            module("scram-sha-512", "scram.ScramLoginModule required"),
            module(
                "oauthbearer",
                "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\"",
            ),
        ];
        let scram =
            |bits| ["--add-scram".to_owned(), format!("SCRAM-SHA-{bits}=[name=ScramSha{bits},password={PASSWORD}]")];
        let (listeners, format_args) =
            (vec![("SASL", "SASL_SSL"), ("MUTUAL", "SSL"), ("ENCRYPTED", "SSL")], [scram(256), scram(512)].concat());
        let kafka =
            Kafka::private(KafkaOptions { properties, listeners, format_args, ..KafkaOptions::default() }).await?;
        Ok(Self { kafka, server, client, token_url: serve_tokens()? })
    }

    /// The `kafka` of a spec, for one of [`TYPES`] or [`USERS`].
    pub fn connection(&self, user: &str) -> Value {
        let secret = json!({"name": "user"});
        let (listener, authentication) = match user {
            "None" => ("ENCRYPTED", Value::Null),
            "Tls" => ("MUTUAL", json!({"type": user, "secretRef": secret})),
            "OAuth" => {
                ("SASL", json!({"type": user, "username": user, "secretRef": secret, "tokenUrl": self.token_url}))
            }
            _ if USERS.contains(&user) => ("SASL", json!({"type": "Plain", "username": user, "secretRef": secret})),
            _ => ("SASL", json!({"type": user, "username": user, "secretRef": secret})),
        };
        let tls = json!({"caSecretRef": {"name": "prod-cluster-ca-cert"}});
        json!({"bootstrapServers": self.kafka.listener(listener), "tls": tls, "authentication": authentication})
    }

    /// The Secrets that it names, with Strimzi's keys. A user's own `ca.crt` is not the brokers'.
    pub fn secrets(&self, password: &str) -> [Value; 2] {
        let SelfSigned { certificate, key } = &self.client;
        let user = json!({"password": password, "clientSecret": password, "user.crt": certificate, "user.key": key, "ca.crt": certificate});
        [
            secret("user", "127.0.0.1", &user),
            secret("prod-cluster-ca-cert", "", &json!({"ca.crt": self.server.certificate})),
        ]
    }

    /// Grants the rows of a table in the manual's page on security, with its placeholders filled in.
    pub async fn grant(
        &self,
        user: &str,
        heading: &str,
        names: &[(&str, &str)],
        keep: impl Fn(&str, &str) -> bool,
    ) -> Result<()> {
        let manual = std::fs::read_to_string(run::repository().join("docs/security.md"))?;
        let section =
            manual.split("\n### ").find(|section| section.lines().next() == Some(heading)).unwrap_or_default();
        let mut creations = Vec::new();
        for row in section.lines().filter(|line| line.starts_with("| ") && line.contains('`')) {
            let cells: Vec<&str> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
            let name =
                names.iter().fold(cells[2].to_owned(), |name, (placeholder, value)| name.replace(placeholder, value));
            let prefix = name.strip_suffix('*').filter(|prefix| !prefix.is_empty());
            let code = |all: &[&str], first: i8, wanted: &str| {
                all.iter().position(|one| *one == wanted).map_or(0, |at| at as i8 + first)
            };
            let operations =
                ["Read", "Write", "Create", "Delete", "Alter", "Describe", "", "DescribeConfigs", "AlterConfigs"];
            creations.extend(cells[3].split(", ").filter(|operation| keep(cells[2], operation)).map(|operation| {
                AclCreation::default()
                    .with_resource_type(code(&["topic", "group", "cluster", "transactional id"], 2, cells[1]))
                    .with_resource_name(text(prefix.unwrap_or(&name)))
                    .with_resource_pattern_type(if prefix.is_some() { 4 } else { 3 })
                    .with_principal(text(&format!("User:{user}")))
                    .with_host(text("*"))
                    .with_operation(code(&operations, 3, operation))
                    .with_permission_type(3)
            }));
        }
        let (admin, last) = (Client::new(Settings::plain(self.kafka.bootstrap())), creations.last().cloned());
        let results = admin.send(&CreateAclsRequest::default().with_creations(creations)).await?.results;
        let (Some(last), true) = (last, results.iter().all(|result| result.error_code == 0)) else {
            anyhow::bail!("{heading}: {results:?}")
        };
        let filter = DescribeAclsRequest::default()
            .with_resource_type_filter(last.resource_type)
            .with_resource_name_filter(Some(last.resource_name))
            .with_pattern_type_filter(last.resource_pattern_type)
            .with_principal_filter(Some(last.principal))
            .with_host_filter(None)
            .with_operation(last.operation)
            .with_permission_type(last.permission_type);
        eventually("the broker has the ACLs", async || {
            ensure!(!admin.send(&filter).await?.resources.is_empty(), "it has not");
            Ok(())
        })
        .await
    }
}

/// Grants unsigned tokens, which the broker's default validator takes, for the client `OAuth`.
fn serve_tokens() -> Result<String> {
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/token", listener.local_addr()?);
    listener.set_nonblocking(true)?;
    let grant = async |headers: HeaderMap, body: String| {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("OAuth:{PASSWORD}")));
        if headers.get("authorization").is_none_or(|given| *given != expected)
            || body != "grant_type=client_credentials"
        {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let [header, claims] = [json!({"alg": "none"}), json!({"sub": "OAuth", "iat": now - 1, "exp": now + 600})]
            .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        Ok(axum::Json(json!({"access_token": format!("{header}.{claims}."), "expires_in": 600})))
    };
    // It outlives the runtime of the test that happens to start it.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let routes = axum::Router::new().route("/token", axum::routing::post(grant));
    std::thread::spawn(move || {
        runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await })
    });
    Ok(url)
}
