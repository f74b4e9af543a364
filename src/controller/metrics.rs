//! The operator's probes and Prometheus metrics. A resource's figures are read from its status at each scrape.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use kube::ResourceExt;
use kube::runtime::reflector::Store;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::scope::Kind;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
/// A kind, the metric's name and help, and its value in a status.
type Figure = (&'static str, &'static str, &'static str, fn(&Value) -> Option<i64>);

const GAUGES: [Figure; 4] = [
    ("Migration", "migration_lag", "Offsets that the copy is behind the source", |status| stores(status, "lag")),
    ("Migration", "migration_copied_records", "Records in the copy", |status| stores(status, "records")),
    ("Migration", "migration_rollback_line", "0 is Open, 1 AtRisk and 2 Crossed", |status| {
        (0..)
            .zip(["Open", "AtRisk", "Crossed"])
            .find(|(_, line)| status["rollbackLine"]["state"] == *line)
            .map(|at| at.0)
    }),
    ("Pipeline", "pipeline_lag", "Offsets that the table is behind the topic", |status| status["lag"].as_i64()),
];
const COUNTERS: [Figure; 2] = [
    ("Pipeline", "pipeline_rows", "Rows inserted or upserted", |status| status["rowsLoaded"].as_i64()),
    ("Pipeline", "pipeline_rejects", "Records kept in the rejects table", |status| status["rejects"].as_i64()),
];

fn stores(status: &Value, field: &str) -> Option<i64> {
    Some(status["stores"].as_array()?.iter().filter_map(|store| store[field].as_i64()).sum())
}

/// Calls its argument with each object's namespace and name, and its status.
type Census = Box<dyn Fn(&mut dyn FnMut(Labels, &Value)) + Send>;

struct Watched {
    kind: String,
    is_listed: Arc<AtomicBool>,
    census: Census,
}

pub struct Metrics {
    pub leader: Gauge,
    reconciles: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    watched: Mutex<Vec<Watched>>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            leader: Gauge::default(),
            reconciles: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))),
            watched: Mutex::default(),
        }
    }
}

impl Metrics {
    /// The caller sets the flag once the store has every object.
    pub fn track<K: Kind>(&self, store: Store<K>) -> Arc<AtomicBool> {
        let census: Census = Box::new(move |visit| {
            for object in store.state() {
                let labels = vec![("namespace", object.namespace().unwrap_or_default()), ("name", object.name_any())];
                visit(labels, &json!(*object)["status"]);
            }
        });
        let (kind, is_listed) = (K::kind(&()).into_owned(), Arc::<AtomicBool>::default());
        for result in ["ok", "error"] {
            drop(self.reconciles.get_or_create(&vec![("kind", kind.clone()), ("result", result.into())]));
        }
        self.watched.lock().unwrap().push(Watched { kind, is_listed: is_listed.clone(), census });
        is_listed
    }

    pub fn reconciled(&self, kind: &str, result: &str, took: Duration) {
        self.reconciles.get_or_create(&vec![("kind", kind.into()), ("result", result.into())]).inc();
        self.durations.get_or_create(&vec![("kind", kind.into())]).observe(took.as_secs_f64());
    }

    /// Serves `/healthz`, `/readyz` and `/metrics`.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        // An operator that waits to lead watches nothing and is ready, or no rolling update could end.
        let readiness = async |State(metrics): State<Arc<Self>>| {
            let is_ready = metrics.watched.lock().unwrap().iter().all(|kind| kind.is_listed.load(Ordering::Relaxed));
            if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
        };
        let scrape = async |State(metrics): State<Arc<Self>>| ([(CONTENT_TYPE, OPEN_METRICS)], metrics.page());
        let routes = axum::Router::new()
            .route("/healthz", get(StatusCode::OK))
            .route("/readyz", get(readiness))
            .route("/metrics", get(scrape));
        axum::serve(listener, routes.with_state(self)).await.ok();
    }

    fn page(&self) -> String {
        let states = Family::<Labels, Gauge>::default();
        let gauges = GAUGES.map(|figure| (figure, Family::<Labels, Gauge>::default()));
        let counters = COUNTERS.map(|figure| (figure, Family::<Labels, Counter>::default()));
        for Watched { kind, census, .. } in self.watched.lock().unwrap().iter() {
            census(&mut |labels, status| {
                let more = [("kind", kind.clone()), ("state", state(status).into())];
                states.get_or_create(&[&labels[..], &more].concat()).set(1);
                let value = |(of, .., read): &Figure| read(status).filter(|_| of == kind);
                for (value, family) in gauges.iter().filter_map(|(figure, family)| Some((value(figure)?, family))) {
                    family.get_or_create(&labels).set(value);
                }
                for (value, family) in counters.iter().filter_map(|(figure, family)| Some((value(figure)?, family))) {
                    family.get_or_create(&labels).inc_by(value.unsigned_abs());
                }
            });
        }
        let mut registry = Registry::with_prefix("causey");
        registry.register("leader", "Whether this operator runs the controllers", self.leader.clone());
        registry.register("reconciles", "Reconciles, by their result", self.reconciles.clone());
        registry.register("reconcile_duration_seconds", "How long reconciles take", self.durations.clone());
        registry.register("resource_state", "1 for the state that a resource is in", states);
        gauges.into_iter().for_each(|((_, name, help, _), family)| registry.register(name, help, family));
        counters.into_iter().for_each(|((_, name, help, _), family)| registry.register(name, help, family));
        let mut page = String::new();
        prometheus_client::encoding::text::encode(&mut page, &registry).expect("a String takes every write");
        page
    }
}

fn state(status: &Value) -> &'static str {
    let conditions = status["conditions"].as_array().map_or(&[][..], Vec::as_slice);
    let holds = |name: &&str| conditions.iter().any(|one| one["type"] == *name && one["status"] == "True");
    let otherwise = if conditions.is_empty() { "Reconciling" } else { "Suspended" };
    ["Ready", "Stalled", "Reconciling"].into_iter().find(holds).unwrap_or(otherwise)
}
