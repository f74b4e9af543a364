//! Signs a connection in.

use std::time::Duration;

use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};

use super::connection::Connection;
use super::settings::Sasl;
use super::{Error, Result, check, text};

/// Returns how long the broker lets the session last, if it sets a limit.
pub async fn authenticate(connection: &Connection, sasl: &Sasl) -> Result<Option<Duration>> {
    let failed = |reason: String| Error::Authentication { address: connection.address().to_owned(), reason };
    let handshake = connection.send(&SaslHandshakeRequest::default().with_mechanism(text(sasl.mechanism))).await?;
    if handshake.error_code != 0 {
        return Err(failed(format!("it does not offer {}, only {:?}", sasl.mechanism, handshake.mechanisms)));
    }
    let mechanism = Mechname::parse(sasl.mechanism.as_bytes()).map_err(|error| failed(error.to_string()))?;
    let mut session = SASLConfig::with_credentials(None, sasl.username.clone(), sasl.password.0.clone())
        .and_then(|config| SASLClient::new(config).start_suggested(&[mechanism]))
        .map_err(|error| failed(error.to_string()))?;

    let (mut challenge, mut lifetime) = (None, None);
    loop {
        let mut answer = Vec::new();
        let state = session.step(challenge.as_deref(), &mut answer).map_err(|error| failed(error.to_string()))?;
        if state.has_sent_message() {
            let response = connection.send(&SaslAuthenticateRequest::default().with_auth_bytes(answer.into())).await?;
            check(response.error_code, response.error_message.as_ref(), || format!("accept {}", sasl.username))
                .map_err(|error| failed(error.to_string()))?;
            let millis = u64::try_from(response.session_lifetime_ms).ok().filter(|millis| *millis > 0);
            (challenge, lifetime) = (Some(response.auth_bytes), millis.map(Duration::from_millis));
        }
        if state.is_finished() {
            return Ok(lifetime);
        }
    }
}
