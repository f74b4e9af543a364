//! Reaches PostgreSQL. Nothing outlives a transaction on the server, so that a pooler may sit in between.

use std::ops::Deref;
use std::time::Duration;

use openssl::ssl::SslVerifyMode;
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::Client;
use tokio_postgres::config::SslMode;
use tokio_util::task::AbortOnDropHandle;

use crate::kafka::tls::TlsSettings;
use crate::pipeline::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    config: tokio_postgres::Config,
    trust: TlsSettings,
    verify: Verify,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verify {
    Nothing,
    Chain,
    ChainAndHost,
}

/// Dropping it closes the socket, which rolls back whatever was open.
pub struct Database {
    client: Client,
    _connection: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl Address {
    /// `authorities` is PEM. No error quotes the URI, which holds the password.
    pub fn parse(uri: &str, authorities: Option<String>) -> Result<Self, String> {
        let uri = uri.trim_start_matches('\u{feff}').trim();
        let uri = uri.strip_prefix("jdbc:").unwrap_or(uri);
        if !uri.starts_with("postgresql://") && !uri.starts_with("postgres://") {
            return Err("it must look like postgresql://user:password@host:5432/database".into());
        }
        let (base, query) = uri.rsplit_once('?').filter(|(_, query)| query.contains('=')).unwrap_or((uri, ""));
        // tokio-postgres knows neither the modes that verify nor `sslrootcert`.
        let (mut mode, mut has_roots, mut others) = (None, authorities.is_some(), Vec::new());
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            match parameter.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", "system")) => has_roots = true,
                Some(("sslrootcert", _)) if authorities.is_some() => {}
                Some(("sslrootcert", _)) => return Err("sslrootcert names a file; use caSecretRef instead".into()),
                _ => others.push(parameter),
            }
        }
        let (ssl_mode, verify) = match (mode, has_roots) {
            (Some("disable"), false) => (SslMode::Disable, Verify::Nothing),
            (None | Some("allow" | "prefer"), false) => (SslMode::Prefer, Verify::Nothing),
            (Some("require"), false) => (SslMode::Require, Verify::Nothing),
            (Some("require" | "verify-ca"), _) => (SslMode::Require, Verify::Chain),
            (None | Some("allow" | "prefer" | "verify-full"), _) => (SslMode::Require, Verify::ChainAndHost),
            (Some("disable"), true) => return Err("sslmode=disable contradicts the certificates to trust".into()),
            _ => return Err("sslmode must be disable, prefer, require, verify-ca or verify-full".into()),
        };
        let mut config: tokio_postgres::Config = format!("{base}?{}", others.join("&")).parse().map_err(
            |_| "it has a bad port or an unknown parameter, or its password has @, / or ? without percent-encoding",
        )?;
        if config.get_hosts().is_empty() || config.get_user().is_none() {
            return Err("it must name a user and a host".into());
        }
        config.ssl_mode(ssl_mode).application_name("causey").connect_timeout(CONNECT_TIMEOUT);
        // So that a server that vanished without a word is noticed within a minute.
        config.keepalives_idle(Duration::from_secs(20)).keepalives_interval(Duration::from_secs(5));
        config.keepalives_retries(4).tcp_user_timeout(Duration::from_secs(60));
        Ok(Self { config, trust: TlsSettings { ca: authorities, identity: None }, verify })
    }

    /// Names the database without its credentials.
    pub fn identity(&self) -> String {
        format!("{:?}", (self.config.get_hosts(), self.config.get_ports(), self.config.get_dbname()))
    }

    pub async fn connect(&self) -> Result<Database, Error> {
        let unusable =
            |error| Error::stalled("InvalidSpec", format!("caSecretRef's certificates are unusable: {error}"));
        let mut tls = MakeTlsConnector::new(self.trust.connector().map_err(unusable)?);
        let verify = self.verify;
        tls.set_callback(move |session, _| {
            session.set_verify_hostname(verify == Verify::ChainAndHost);
            session.set_verify(if verify == Verify::Nothing { SslVerifyMode::NONE } else { SslVerifyMode::PEER });
            Ok(())
        });
        // The configured timeout covers each host's socket, but not a server that accepts and says nothing.
        let patience = CONNECT_TIMEOUT * (self.config.get_hosts().len() as u32 + 1);
        let connected = tokio::time::timeout(patience, self.config.connect(tls)).await;
        let (client, connection) = connected.map_err(|_| Error::database_silent())??;
        Ok(Database { client, _connection: AbortOnDropHandle::new(tokio::spawn(connection)) })
    }
}

impl Deref for Database {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn certificates_to_trust_make_verification_the_default() {
        let read = |query: &str, authorities: Option<&str>| {
            let address = Address::parse(&format!("postgres://u:p@db/orders{query}\n"), authorities.map(Into::into));
            address.map(|address| (address.config.get_ssl_mode(), address.verify))
        };
        assert_eq!(read("", None), Ok((SslMode::Prefer, Verify::Nothing)));
        assert_eq!(read("", Some("pem")), Ok((SslMode::Require, Verify::ChainAndHost)));
        assert_eq!(read("?connect_timeout=3&sslmode=verify-ca", None), Ok((SslMode::Require, Verify::Chain)));
        assert!(read("?sslmode=disable", Some("pem")).is_err());
        assert!(read("?sslrootcert=ca.crt", None).unwrap_err().contains("caSecretRef"));
    }

    #[test]
    fn password_is_never_shown() {
        for uri in ["host=db password=hunter2", "postgres://u:hunter2@db:port/x", "postgres://u:p@db/x?hunter2=1"] {
            assert!(!Address::parse(uri, None).unwrap_err().contains("hunter2"));
        }
        assert!(!format!("{:?}", Address::parse("postgres://u:hunter2@db/x", None)).contains("hunter2"));
    }
}
