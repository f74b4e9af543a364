//! Prometheus metrics. Lag is among them, since a tool that goes to the broker sees only the empty anchor.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::header::CONTENT_TYPE;
use futures::StreamExt;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Gateway;
use super::catalog::Catalog;
use super::listener::Port;
use super::tally::Counts;
use crate::kafka::{Bound, Client, Result};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Lag takes a request for each group on the cluster, so scrapes that come close together share one answer.
const LAG_LIFETIME: Duration = Duration::from_secs(1);

type Labels = Vec<(&'static str, String)>;
type Lag = Family<Labels, Gauge>;

pub fn serve(gateway: &Arc<Gateway>, listener: TcpListener) -> Port {
    let (gateway, latest) = (gateway.clone(), Arc::new(Mutex::new(None::<(Instant, Option<Lag>)>)));
    let client = gateway.client.fork();
    let scrape = move || async move {
        let catalog = gateway.catalog();
        let mut latest = latest.lock().await;
        if latest.as_ref().is_none_or(|(at, _)| at.elapsed() > LAG_LIFETIME) {
            let lag = lag(&client, &catalog).await.inspect_err(|error| tracing::warn!(%error, "cannot measure lag"));
            *latest = Some((Instant::now(), lag.ok()));
        }
        ([(CONTENT_TYPE, OPEN_METRICS)], page(&gateway, &catalog, latest.as_ref().and_then(|(_, lag)| lag.clone())))
    };
    let routes = axum::Router::new().route("/metrics", axum::routing::get(scrape));
    AbortOnDropHandle::new(tokio::spawn(async move { drop(axum::serve(listener, routes).await) }))
}

fn page(gateway: &Gateway, catalog: &Catalog, lag: Option<Lag>) -> String {
    let mut registry = Registry::with_prefix("causey");
    let connections = ConstGauge::new(gateway.load.connections() as i64);
    registry.register("gateway_connections", "Clients' open connections", connections);
    registry.register("gateway_lag_known", "Whether lag could be measured", ConstGauge::new(i64::from(lag.is_some())));
    registry.register("view_group_lag", "The source's records after a group's offset", lag.unwrap_or_default());
    let mut counter = |name, help, count: fn(Counts) -> u64| {
        let family = Family::<Labels, Counter>::default();
        for (topic, serving) in catalog.views.iter().filter_map(|(topic, view)| Some((topic, view.serving.as_ref()?))) {
            family.get_or_create(&vec![("view", topic.clone())]).inc_by(count(serving.tally.counts()));
        }
        registry.register(name, help, family);
    };
    counter("view_scanned_records", "The source's records that were put to the view", |counts| counts.scanned);
    counter("view_delivered_records", "Records sent to consumers", |counts| counts.delivered);
    counter("view_dropped_records", "Bad records skipped by onError DROP", |counts| counts.dropped);
    let mut page = String::new();
    prometheus_client::encoding::text::encode(&mut page, &registry).expect("a String takes every write");
    page
}

async fn lag(client: &Client, catalog: &Catalog) -> Result<Lag> {
    let sources: BTreeSet<&str> = catalog.views.values().map(|view| view.source.as_str()).collect();
    let offsets_of = |group: String| async move { (client.committed(&group).await, group) };
    let groups: Vec<_> = futures::stream::iter(client.group_ids().await?).map(offsets_of).buffered(16).collect().await;
    // Asked last, so that no commit lies beyond it.
    let ends = client.bounds(&Vec::from_iter(sources), Bound::End).await?;
    let lag = Lag::default();
    for (offsets, group) in groups {
        for ((topic, partition), committed) in offsets? {
            let end = catalog.views.get(&topic).and_then(|view| ends.get(&view.source)?.get(partition as usize));
            if let Some(end) = end {
                let labels = vec![("view", topic), ("group", group.clone()), ("partition", partition.to_string())];
                lag.get_or_create(&labels).set((end - committed.offset).max(0));
            }
        }
    }
    Ok(lag)
}
