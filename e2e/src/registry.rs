//! A small schema registry that follows the documented REST API of Confluent's, which no package offers.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use apache_avro::Schema;
use apache_avro::types::Value as Avro;
use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

/// It runs on the caller's runtime, and ends when dropped.
pub struct SchemaRegistry {
    url: String,
    store: Shared,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

type Shared = Arc<Mutex<Store>>;

#[derive(Default)]
struct Store {
    /// Each has `id`, `subject`, `version`, `schema` and perhaps `references`.
    entries: Vec<Value>,
    authorization: Option<String>,
    down: bool,
}

impl SchemaRegistry {
    pub async fn start() -> Result<Self> {
        let (store, listener) = (Shared::default(), TcpListener::bind("127.0.0.1:0").await?);
        let routes = Router::new()
            .route("/schemas/ids/{id}", get(by_id))
            .route("/subjects/{subject}/versions", post(register))
            .route("/subjects/{subject}/versions/{version}", get(by_version))
            .layer(from_fn_with_state(store.clone(), admit))
            .with_state(store.clone());
        let url = format!("http://{}", listener.local_addr()?);
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, store, _server: AbortOnDropHandle::new(server) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Adds a version of a subject, and returns its id.
    pub fn register(&self, subject: &str, schema: &str) -> u32 {
        self.register_entry(subject, json!({"schema": schema}))
    }

    /// The same with a whole request body, which may have `references` or `schemaType`.
    pub fn register_entry(&self, subject: &str, body: Value) -> u32 {
        self.store.lock().unwrap().add(subject, body)
    }

    /// Registers a schema, and returns a function that writes a value as a registry's serializer does.
    pub fn serializer(&self, subject: &str, schema: &str) -> Result<impl Fn(Avro) -> Result<Vec<u8>> + use<>> {
        let (id, schema) = (self.register(subject, schema), Schema::parse_str(schema)?);
        Ok(move |value: Avro| {
            let writer = apache_avro::writer::datum::GenericDatumWriter::builder(&schema).build()?;
            Ok([&[0][..], &id.to_be_bytes(), &writer.write_value_to_vec(value.resolve(&schema)?)?].concat())
        })
    }

    pub fn require_password(&self, user: &str, password: &str) {
        let credentials = BASE64_STANDARD.encode(format!("{user}:{password}"));
        self.store.lock().unwrap().authorization = Some(format!("Basic {credentials}"));
    }

    /// While it is down, it answers everything with 503.
    pub fn set_down(&self, down: bool) {
        self.store.lock().unwrap().down = down;
    }
}

impl Store {
    fn add(&mut self, subject: &str, mut entry: Value) -> u32 {
        let versions: Vec<&Value> = self.entries.iter().filter(|known| known["subject"] == subject).collect();
        if let Some(id) =
            versions.iter().find(|known| known["schema"] == entry["schema"]).and_then(|k| k["id"].as_u64())
        {
            return id as u32;
        }
        let id = self.entries.len() as u32 + 1;
        (entry["id"], entry["subject"], entry["version"]) = (id.into(), subject.into(), (versions.len() + 1).into());
        self.entries.push(entry);
        id
    }

    fn find(&self, error_code: u32, wanted: impl Fn(&Value) -> bool) -> Response {
        match self.entries.iter().rfind(|entry| wanted(entry)) {
            Some(entry) => Json(entry).into_response(),
            None => refusal(StatusCode::NOT_FOUND, error_code),
        }
    }
}

fn refusal(status: StatusCode, error_code: u32) -> Response {
    (status, Json(json!({"error_code": error_code, "message": status.to_string()}))).into_response()
}

async fn admit(State(store): State<Shared>, request: Request, next: Next) -> Response {
    let given = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    match &*store.lock().unwrap() {
        Store { down: true, .. } => return refusal(StatusCode::SERVICE_UNAVAILABLE, 50003),
        Store { authorization: Some(wanted), .. } if given != Some(wanted) => {
            return refusal(StatusCode::UNAUTHORIZED, 401);
        }
        _ => {}
    }
    next.run(request).await
}

async fn by_id(State(store): State<Shared>, Path(id): Path<i32>) -> Response {
    store.lock().unwrap().find(40403, |entry| entry["id"] == id)
}

async fn by_version(State(store): State<Shared>, Path((subject, version)): Path<(String, String)>) -> Response {
    let number = version.parse::<u32>().ok();
    let wanted = |entry: &Value| entry["subject"] == subject && number.is_none_or(|number| entry["version"] == number);
    store.lock().unwrap().find(40402, wanted)
}

async fn register(State(store): State<Shared>, Path(subject): Path<String>, Json(body): Json<Value>) -> Json<Value> {
    Json(json!({"id": store.lock().unwrap().add(&subject, body)}))
}
