//! Gets OAuth tokens for client credentials, for this client and for librdkafka.

use std::error::Error;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rdkafka::ClientContext;
use rdkafka::client::OAuthToken;
use rdkafka::consumer::ConsumerContext;
use reqwest::StatusCode;
use tokio::sync::Mutex;

use super::Settings;
use super::secrets::Hidden;
use super::settings::Sasl;

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);
/// For an endpoint that does not say.
const DEFAULT_LIFETIME_SECONDS: i64 = 300;

#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub url: reqwest::Url,
    pub client_id: String,
    pub client_secret: Hidden,
    pub scope: Option<String>,
    /// Trusted beside the system's roots.
    pub ca: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot get a token from {url}: {cause}")]
pub struct NoToken {
    url: reqwest::Url,
    cause: reqwest::Error,
}

impl NoToken {
    /// Whether the endpoint is away or overloaded, and so has said nothing about the credentials.
    pub fn is_outage(&self) -> bool {
        let is_passing = |status: StatusCode| status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        self.cause.status().map_or(self.cause.is_request() || self.cause.is_timeout(), is_passing)
    }
}

#[derive(Clone, Debug)]
pub struct Token {
    pub value: Hidden,
    renew: Timestamp,
    expires: Timestamp,
}

/// Clones share their token.
#[derive(Clone, Debug)]
pub struct OAuth {
    grant: Box<Grant>,
    token: Arc<Mutex<Option<Token>>>,
}

impl PartialEq for OAuth {
    fn eq(&self, other: &Self) -> bool {
        self.grant == other.grant
    }
}

impl OAuth {
    pub fn new(grant: Grant) -> Self {
        Self { grant: Box::new(grant), token: Arc::default() }
    }

    /// A token with at least half of its life left.
    pub async fn token(&self) -> Result<Token, NoToken> {
        let mut held = self.token.lock().await;
        match held.as_ref().filter(|token| Timestamp::now() < token.renew) {
            Some(token) => Ok(token.clone()),
            None => {
                let token = self
                    .request()
                    .await
                    .map_err(|cause| NoToken { url: self.grant.url.clone(), cause: cause.without_url() })?;
                Ok(held.insert(token).clone())
            }
        }
    }

    async fn request(&self) -> reqwest::Result<Token> {
        #[derive(serde::Deserialize)]
        struct Granted {
            access_token: String,
            expires_in: Option<serde_json::Value>,
        }
        let Grant { url, client_id, client_secret, scope, ca } = &*self.grant;
        let roots = ca.as_ref().map(|ca| reqwest::Certificate::from_pem_bundle(ca.as_bytes())).transpose()?;
        // A redirect would take the secret to a host that nobody allowed.
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        let request = http.tls_certs_merge(roots.unwrap_or_default()).build()?.post(url.clone());
        let form = [("grant_type", Some("client_credentials")), ("scope", scope.as_deref())];
        let asked = Timestamp::now();
        let response = request.basic_auth(client_id, Some(&client_secret.0)).form(&form).send().await?;
        let granted: Granted = response.error_for_status()?.json().await?;
        // Some endpoints quote the number.
        let seconds = granted.expires_in.and_then(|seconds| seconds.to_string().trim_matches('"').parse::<i32>().ok());
        let life = SignedDuration::from_secs(seconds.map_or(DEFAULT_LIFETIME_SECONDS, i64::from));
        Ok(Token { value: Hidden(granted.access_token), renew: asked + life / 2, expires: asked + life })
    }
}

impl ClientContext for Settings {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn Error>> {
        let Some(Sasl::OAuth(oauth)) = &self.sasl else { return Err("OAuth is not configured".into()) };
        // The poll that calls this may be inside a runtime, where another cannot be entered.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let fetched = std::thread::scope(|scope| scope.spawn(move || runtime.block_on(oauth.token())).join());
        let Token { value, expires, .. } = fetched.map_err(|_| "getting a token panicked")??;
        Ok(OAuthToken {
            token: value.0,
            principal_name: oauth.grant.client_id.clone(),
            lifetime_ms: expires.as_millisecond(),
        })
    }
}

impl ConsumerContext for Settings {}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn endpoint_that_is_overloaded_has_not_refused_the_credentials() {
        for (status, is_outage) in [(503, true), (429, true), (401, false)] {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}/", listener.local_addr().unwrap()).parse().unwrap();
            let endpoint = axum::Router::new().fallback(StatusCode::from_u16(status).unwrap());
            tokio::spawn(axum::serve(listener, endpoint).into_future());
            let grant =
                Grant { url, client_id: "id".into(), client_secret: Hidden("secret".into()), scope: None, ca: None };
            assert_eq!(OAuth::new(grant).token().await.unwrap_err().is_outage(), is_outage, "{status}");
        }
    }
}
