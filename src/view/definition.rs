//! A TopicView with its Secret read.

use crate::api::view::{TopicView, TopicViewSpec};
use crate::kafka::secrets::{Hidden, Secrets};

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// The resource's name and generation, under which it is reported.
    pub name: String,
    pub generation: i64,
    pub topic: String,
    pub spec: TopicViewSpec,
    /// A Secret that cannot be read stops this view and no other, so the failure travels with it.
    pub masking_key: Result<Option<Hidden>, String>,
}

impl Definition {
    pub async fn resolve(view: &TopicView, secrets: &impl Secrets) -> Self {
        let masking_key = match &view.spec.masking_key_secret_ref {
            Some(reference) => secrets.text(reference, "key").await.map(Some).map_err(|error| error.0),
            None => Ok(None),
        };
        Self {
            name: view.metadata.name.clone().unwrap_or_default(),
            generation: view.metadata.generation.unwrap_or_default(),
            topic: view.topic().to_owned(),
            spec: TopicViewSpec { key: view.key(), ..view.spec.clone() },
            masking_key,
        }
    }
}
