//! Secrets from the API server. They are fetched by name, so the operator needs no right to list them.

use k8s_openapi::api::core::v1;
use kube::Api;

use crate::kafka::secrets::{Secret, Secrets, Unresolved};

pub struct ApiSecrets(pub Api<v1::Secret>);

impl Secrets for ApiSecrets {
    async fn find(&self, name: &str) -> Result<Option<Secret>, Unresolved> {
        let secret =
            self.0.get_opt(name).await.map_err(|error| Unresolved(format!("cannot read Secret {name}: {error}")))?;
        Ok(secret.map(Secret::from))
    }
}
