//! Signs a connection in.

use std::time::Duration;

use kafka_protocol::messages::{SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeRequest};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};

use super::connection::Connection;
use super::settings::Sasl;
use super::{Error, Result, check, text};

/// Returns how long the broker lets the session last, if it sets a limit.
pub async fn authenticate(connection: &Connection, sasl: &Sasl) -> Result<Option<Duration>> {
    let handshake = connection.send(&SaslHandshakeRequest::default().with_mechanism(text(sasl.mechanism()))).await?;
    if handshake.error_code != 0 {
        return Err(failed(
            connection,
            format!("it does not offer {}, only {:?}", sasl.mechanism(), handshake.mechanisms),
        ));
    }
    let last = match sasl {
        Sasl::Password { mechanism, username, password } => {
            with_password(connection, mechanism, username, &password.0).await?
        }
        Sasl::OAuth(oauth) => {
            let token = oauth.token().await.map_err(|why| match why.is_outage() {
                true => Error::Unreachable { address: connection.address().to_owned(), reason: why.to_string() },
                false => failed(connection, why),
            })?;
            let response = exchange(connection, format!("n,,\x01auth=Bearer {}\x01\x01", token.value.0).into()).await?;
            // This mechanism refuses a token by answering with the reason.
            if !response.auth_bytes.is_empty() {
                return Err(failed(
                    connection,
                    format!("it refused the token: {}", response.auth_bytes.escape_ascii()),
                ));
            }
            response
        }
    };
    Ok(u64::try_from(last.session_lifetime_ms).ok().filter(|millis| *millis > 0).map(Duration::from_millis))
}

async fn with_password(
    connection: &Connection,
    mechanism: &str,
    username: &str,
    password: &str,
) -> Result<SaslAuthenticateResponse> {
    let mechanism = Mechname::parse(mechanism.as_bytes()).map_err(|error| failed(connection, error))?;
    let mut session = SASLConfig::with_credentials(None, username.to_owned(), password.to_owned())
        .and_then(|config| SASLClient::new(config).start_suggested(&[mechanism]))
        .map_err(|error| failed(connection, error))?;
    let mut last: Option<SaslAuthenticateResponse> = None;
    loop {
        let (challenge, mut answer) = (last.as_ref().map(|last| &last.auth_bytes[..]), Vec::new());
        let state = session.step(challenge, &mut answer).map_err(|error| failed(connection, error))?;
        if state.has_sent_message() {
            last = Some(exchange(connection, answer).await?);
        }
        if state.is_finished() {
            return Ok(last.unwrap_or_default());
        }
    }
}

async fn exchange(connection: &Connection, message: Vec<u8>) -> Result<SaslAuthenticateResponse> {
    let response = connection.send(&SaslAuthenticateRequest::default().with_auth_bytes(message.into())).await?;
    let accepted = check(response.error_code, response.error_message.as_ref(), || "accept the credentials".into());
    accepted.map(|()| response).map_err(|error| failed(connection, error))
}

fn failed(connection: &Connection, reason: impl ToString) -> Error {
    Error::Authentication { address: connection.address().to_owned(), reason: reason.to_string() }
}
