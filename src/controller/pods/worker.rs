//! The pod's side: runs an engine from the mounted brief, and answers the operator and the kubelet.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::digest;
use super::wire::{self, Answer, BRIEF_FILE, KEY_FILE, Question, Revision};
use crate::api::status::Health;
use crate::controller::engine::{Brief, Engine};
use crate::controller::tasks::Tasks;

const RELOAD: Duration = Duration::from_millis(200);

struct Desk<K: Engine> {
    state: Mutex<Known<K>>,
    has_news: Notify,
}

struct Known<K: Engine> {
    key: Option<String>,
    challenge: Uuid,
    /// The operator's last word, and the revision that it was about. It stands for as long as the operator is away,
    /// since nobody scales a workload for the engine meanwhile.
    sight: Option<(Revision, Value)>,
    brief: String,
    revision: Revision,
    /// The engine's, or why there is no engine.
    reports: Result<watch::Receiver<K::Report>, String>,
}

impl<K: Engine> Known<K> {
    fn report(&self) -> K::Report {
        self.reports.as_ref().map(|reports| reports.borrow().clone()).unwrap_or_else(|why| {
            let mut report = K::Report::default();
            *K::health(&mut report) = Health::reconciling("Starting", why);
            report
        })
    }
}

/// Works until it is cancelled, and lets the engine finish.
pub async fn work<K: Engine>(dir: &Path, listener: TcpListener, cancel: CancellationToken) {
    let reports = Err("starting".into());
    let known = Known {
        key: None,
        challenge: Uuid::new_v4(),
        sight: None,
        brief: String::new(),
        revision: Revision::default(),
        reports,
    };
    let desk = Arc::new(Desk::<K> { state: Mutex::new(known), has_news: Notify::new() });
    let routes = axum::Router::new()
        .route("/status", post(answer::<K>))
        .route("/readyz", get(readiness::<K>))
        .route("/healthz", get(StatusCode::OK))
        .with_state(desk.clone());
    let (tasks, _) = Tasks::new(cancel.clone());
    let follow = async {
        cancel.run_until_cancelled(follow(dir, &desk, &tasks)).await;
        tasks.finish().await;
    };
    tokio::select! { () = follow => {}, _ = axum::serve(listener, routes).into_future() => {} }
}

async fn follow<K: Engine>(dir: &Path, desk: &Desk<K>, tasks: &Tasks<K, K::Config, K::Report>) {
    let (mut seen, mut logged) = (None, None);
    let mut running: Option<(K, K::Config)> = None;
    loop {
        let text = std::fs::read_to_string(dir.join(BRIEF_FILE)).unwrap_or_default();
        let inputs = (text, desk.state.lock().unwrap().sight.clone());
        let mut taken_up = None;
        if seen.as_ref() != Some(&inputs) {
            taken_up = take_up(&inputs.0, inputs.1.as_ref(), &mut running, tasks).await;
        }
        let reports = running.as_ref().and_then(|(object, config)| {
            tasks.ensure(object, object.revision(), config.clone(), K::run);
            tasks.reports(object)
        });

        let health = {
            let mut known = desk.state.lock().unwrap();
            known.key = std::fs::read_to_string(dir.join(KEY_FILE)).ok().filter(|key| !key.is_empty());
            if let Some((revision, hindrance)) = taken_up {
                (known.brief, known.revision, known.reports) = (digest(&inputs.0), revision, Err(hindrance));
            }
            if let Some(reports) = reports {
                known.reports = Ok(reports);
            }
            K::health(&mut known.report()).clone()
        };
        if logged.replace((health.state, health.reason.clone())) != logged {
            tracing::info!(reason = health.reason, detail = health.message, "the worker is {:?}", health.state);
        }
        seen = Some(inputs);
        tokio::time::timeout(RELOAD, desk.has_news.notified()).await.ok();
    }
}

/// Returns the brief's revision and any reason why it cannot be run. A brief that cannot be read changes nothing: it is
/// from a newer operator, which is about to replace this pod.
async fn take_up<K: Engine>(
    text: &str,
    sight: Option<&(Revision, Value)>,
    running: &mut Option<(K, K::Config)>,
    tasks: &Tasks<K, K::Config, K::Report>,
) -> Option<(Revision, String)> {
    // The error's own text could quote a Secret.
    let brief = serde_json::from_str::<Brief<K>>(text);
    let brief = brief.inspect_err(|error| tracing::error!(at = error.column(), "cannot read {BRIEF_FILE}")).ok()?;
    let revision = wire::revision(&brief.object);
    let sight = sight.filter(|(about, _)| *about == revision).map(|(_, sight)| sight);
    let earlier = running.take();
    match K::configure(&brief, sight, earlier.as_ref().map(|(_, config)| config)).await {
        Ok(config) => {
            *running = Some((brief.object, config));
            Some((revision, String::new()))
        }
        Err(why) => {
            tasks.stop(&brief.object);
            Some((revision, why.0))
        }
    }
}

async fn answer<K: Engine>(State(desk): State<Arc<Desk<K>>>, headers: HeaderMap, body: Bytes) -> Response {
    let mut known = desk.state.lock().unwrap();
    let Some(key) = known.key.clone().filter(|key| wire::is_signed(&headers, key, &body, &[])) else {
        return (StatusCode::UNAUTHORIZED, "only the operator may ask; see the resource's status\n").into_response();
    };
    let Ok(question) = serde_json::from_slice::<Question>(&body) else {
        return StatusCode::BAD_REQUEST.into_response();
    };
    if question.challenge == Some(known.challenge) {
        (known.challenge, known.sight) = (Uuid::new_v4(), Some((question.revision, question.sight)));
        desk.has_news.notify_one();
    }
    let (challenge, brief, revision) = (known.challenge, known.brief.clone(), known.revision.clone());
    let answer = serde_json::to_vec(&Answer { challenge, brief, revision, report: known.report() }).unwrap_or_default();
    ([(wire::SIGNATURE, wire::sign(&key, &body, &answer))], answer).into_response()
}

async fn readiness<K: Engine>(State(desk): State<Arc<Desk<K>>>) -> StatusCode {
    let known = desk.state.lock().unwrap();
    let is_ready = known.reports.is_ok() && K::is_at_work(&known.report());
    if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::migration::Migration;

    #[tokio::test]
    async fn only_a_signed_and_fresh_question_steers_a_worker() {
        let (key, challenge, reports) = (Some("key".into()), Uuid::new_v4(), Err("idle".into()));
        let known = Known { key, challenge, sight: None, brief: String::new(), revision: Revision::default(), reports };
        let desk = Arc::new(Desk::<Migration> { state: Mutex::new(known), has_news: Notify::new() });
        let ask = async |key, challenge, sight: &str| {
            let body =
                json!(Question { nonce: Uuid::nil(), challenge, revision: Revision::default(), sight: json!(sight) })
                    .to_string();
            let mut headers = HeaderMap::new();
            headers.insert(wire::SIGNATURE, wire::sign(key, body.as_bytes(), &[]).parse().unwrap());
            let status = answer(State(desk.clone()), headers, body.into()).await.status();
            (status.as_u16(), desk.state.lock().unwrap().sight.clone().map(|(_, sight)| sight))
        };
        assert_eq!(ask("another key", Some(challenge), "unsigned").await, (401, None));
        assert_eq!(ask("key", None, "first").await, (200, None));
        assert_eq!(ask("key", Some(challenge), "fresh").await, (200, Some(json!("fresh"))));
        assert_eq!(ask("key", Some(challenge), "repeated").await, (200, Some(json!("fresh"))));
    }
}
