//! Fetches Avro schemas by id from a registry with Confluent's REST API, and keeps them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use serde::Deserialize;

use super::avro::Schema;
use crate::kafka::settings::RegistrySettings;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REFERENCES: usize = 1000;
const MAX_CACHED: usize = 10_000;

/// Long enough that a run of bad records costs one request, and short enough that an imported schema is noticed.
const REFUSAL_LIFETIME: Duration = Duration::from_secs(10);

/// The registry's own code for an id that it does not know, as opposed to a path that the server lacks.
const SCHEMA_NOT_FOUND: u32 = 40403;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the schema registry cannot be reached: {0}")]
    Unavailable(String),
    #[error("the schema registry cannot be used: {0}; check kafka.schemaRegistry")]
    Misconfigured(String),
    #[error("written with schema {0}, which the schema registry does not know")]
    UnknownSchema(u32),
    #[error("written with schema {id}, which {reason}")]
    UnusableSchema { id: u32, reason: String },
}

impl Error {
    /// Whether the record is at fault. If not, it must be tried again once the registry answers.
    pub fn is_bad_record(&self) -> bool {
        matches!(self, Error::UnknownSchema(_) | Error::UnusableSchema { .. })
    }
}

type Answer = Result<Arc<Schema>, Error>;

pub struct Registry {
    http: reqwest::Client,
    settings: RegistrySettings,
    answers: Mutex<HashMap<u32, (Answer, Instant)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Deserialize, Clone, PartialEq, Eq, Hash)]
struct Reference {
    subject: String,
    version: i32,
}

#[derive(Deserialize)]
struct Refusal {
    error_code: u32,
}

impl Registry {
    pub fn new(settings: &RegistrySettings) -> Result<Self, Error> {
        // A redirect would lead to a host that nobody allowed.
        let http = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
        let http = http.build().map_err(|error| Error::Misconfigured(describe(error)))?;
        Ok(Registry { http, settings: settings.clone(), answers: Mutex::default() })
    }

    fn cached(&self, id: u32) -> Option<Answer> {
        let answers = self.answers();
        let (answer, given) = answers.get(&id)?;
        (answer.is_ok() || given.elapsed() < REFUSAL_LIFETIME).then(|| answer.clone())
    }

    pub async fn schema(&self, id: u32) -> Answer {
        if let Some(answer) = self.cached(id) {
            return answer;
        }
        let answer = self.fetch(id).await;
        if answer.as_ref().err().is_none_or(Error::is_bad_record) {
            let mut answers = self.answers();
            if answers.len() >= MAX_CACHED {
                answers.clear();
            }
            answers.insert(id, (answer.clone(), Instant::now()));
        }
        answer
    }

    fn answers(&self) -> MutexGuard<'_, HashMap<u32, (Answer, Instant)>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn fetch(&self, id: u32) -> Answer {
        let unusable = |reason| Error::UnusableSchema { id, reason };
        // Registries take an id for a signed number.
        let root = self.get(id, &["schemas", "ids", &(id as i32).to_string()]).await?;
        if let Some(kind) = root.schema_type.filter(|kind| kind != "AVRO") {
            return Err(unusable(format!("is {kind}, not Avro")));
        }
        let (mut wanted, mut seen, mut referenced) = (root.references, HashSet::new(), Vec::new());
        while let Some(reference) = wanted.pop() {
            if seen.len() >= MAX_REFERENCES {
                return Err(unusable(format!("refers to more than {MAX_REFERENCES} others")));
            }
            if seen.insert(reference.clone()) {
                let Reference { subject, version } = reference;
                let found = self.get(id, &["subjects", &subject, "versions", &version.to_string()]).await?;
                wanted.extend(found.references);
                referenced.push(found.schema);
            }
        }
        let schema = Schema::parse(&root.schema, &referenced);
        schema.map(Arc::new).map_err(|error| unusable(format!("cannot be read: {error}")))
    }

    async fn get(&self, id: u32, path: &[&str]) -> Result<Registered, Error> {
        let mut url = self.settings.url.clone();
        url.path_segments_mut().expect("a URL with a host has a path").pop_if_empty().extend(path);
        let mut request = self.http.get(url);
        if let Some((user, password)) = &self.settings.credentials {
            request = request.basic_auth(user, Some(&password.0));
        }
        let unavailable = |error| Error::Unavailable(describe(error));
        let response = request.send().await.map_err(unavailable)?;
        let status = response.status();
        let body = response.bytes().await.map_err(unavailable)?;
        let answered = format!("it answered {status} when asked for schema {id}");
        if status.is_success() {
            serde_json::from_slice(&body).map_err(|_| Error::Misconfigured(format!("{answered}, but gave no schema")))
        } else if serde_json::from_slice(&body).is_ok_and(|refusal: Refusal| refusal.error_code == SCHEMA_NOT_FOUND) {
            Err(Error::UnknownSchema(id))
        } else if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            Err(Error::Unavailable(answered))
        } else {
            Err(Error::Misconfigured(answered))
        }
    }
}

/// The deepest cause, since reqwest's own message says little but the URL.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
