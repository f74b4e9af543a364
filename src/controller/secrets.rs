//! Secrets from the API server. They are fetched by name, so the operator needs no right to list them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use k8s_openapi::api::core::v1;
use kube::Api;
use kube::api::ObjectMeta;

use crate::api::connection::ALLOWED_HOSTS;
use crate::kafka::secrets::{Secret, Secrets, Unresolved};

/// Lasts for one reconcile, and remembers what it has read.
pub struct ApiSecrets {
    api: Api<v1::Secret>,
    read: Mutex<BTreeMap<String, v1::Secret>>,
    outage: Mutex<Option<kube::Error>>,
}

impl ApiSecrets {
    pub fn new(api: Api<v1::Secret>) -> Self {
        Self { api, read: Mutex::default(), outage: Mutex::default() }
    }

    /// Fails if the API server has left a lookup unanswered. That says nothing about the Secret, so a reconcile must
    /// end there and leave its worker as it is.
    pub fn answered(&self) -> kube::Result<()> {
        self.outage.lock().unwrap().take().map_or(Ok(()), Err)
    }

    fn unreadable(&self, name: &str, error: kube::Error) -> Unresolved {
        let why = Unresolved(format!("cannot read Secret {name}: {error}"));
        let is_refusal = match &error {
            kube::Error::Api(status) => matches!(status.code, 400 | 403),
            error => matches!(error, kube::Error::BuildRequest(_)),
        };
        if !is_refusal {
            *self.outage.lock().unwrap() = Some(error);
        }
        why
    }

    /// Those that a worker pod needs in order to resolve the same spec.
    pub fn read(&self) -> Vec<v1::Secret> {
        self.read.lock().unwrap().values().cloned().collect()
    }
}

impl Secrets for ApiSecrets {
    async fn find(&self, name: &str) -> Result<Option<Secret>, Unresolved> {
        if let Some(secret) = self.read.lock().unwrap().get(name) {
            return Ok(Some(secret.clone().into()));
        }
        let found = self.api.get_opt(name).await;
        let Some(secret) = found.map_err(|error| self.unreadable(name, error))? else {
            return Ok(None);
        };
        let mut annotations = secret.metadata.annotations.unwrap_or_default();
        annotations.retain(|key, _| key == ALLOWED_HOSTS);
        let metadata = ObjectMeta { name: Some(name.into()), annotations: Some(annotations), ..Default::default() };
        let secret = v1::Secret { metadata, data: secret.data, ..Default::default() };
        self.read.lock().unwrap().insert(name.into(), secret.clone());
        Ok(Some(secret.into()))
    }
}

#[cfg(test)]
mod tests {
    use axum::extract::Path;
    use axum::http::StatusCode;

    use super::*;

    #[tokio::test]
    async fn only_a_failing_api_server_is_an_outage() {
        let refuse = async |Path(code): Path<u16>| {
            let status = StatusCode::from_u16(code).unwrap();
            let reason = status.canonical_reason().unwrap().replace(' ', "");
            (status, axum::Json(serde_json::json!({"status": "Failure", "code": code, "reason": reason})))
        };
        let routes = axum::Router::new().route("/api/v1/namespaces/default/secrets/{code}", axum::routing::get(refuse));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        let secrets = ApiSecrets::new(Api::default_namespaced(config.try_into().unwrap()));
        for (code, is_answer, is_outage) in [("404", true, false), ("403", false, false), ("500", false, true)] {
            assert_eq!(
                (secrets.find(code).await.is_ok(), secrets.answered().is_err()),
                (is_answer, is_outage),
                "{code}"
            );
        }
    }
}
