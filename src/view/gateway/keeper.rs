//! Keeps the catalog, the ports and the report in step with the configuration and the cluster.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::catalog::{Broker, Catalog, Passthrough};
use super::cluster::Cluster;
use super::config::{Config, Endpoints, Report};
use super::listener::{self, Port};
use super::roster::Roster;
use super::{Gateway, metrics};
use crate::api::status::{Health, State};
use crate::format::registry::Registry;
use crate::view::{anchor, transform};

const REFRESH: Duration = Duration::from_secs(2);
/// However often clients find the catalog stale, the cluster is asked no more often than this.
const REST: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(15);

pub struct Keeper<'r> {
    generation: i64,
    endpoints: Endpoints,
    gateway: Arc<Gateway>,
    catalog: watch::Sender<Arc<Catalog>>,
    report: &'r watch::Sender<Report>,
    registry: Option<Arc<Registry>>,
    roster: Roster,
    cluster: Cluster,
    bootstrap: Option<Port>,
    metrics: Option<Port>,
    brokers: BTreeMap<i32, (u16, Port)>,
    /// What is wrong with the configuration, and with the cluster or the ports.
    invalid: Option<Health>,
    trouble: Option<Health>,
}

impl<'r> Keeper<'r> {
    pub fn new(endpoints: Endpoints, report: &'r watch::Sender<Report>) -> Result<Self, Health> {
        let (catalog, catalogs) = watch::channel(Arc::default());
        Ok(Self {
            gateway: Arc::new(Gateway::new(&endpoints, catalogs)?),
            registry: transform::registry(&endpoints.kafka)?,
            generation: 0,
            endpoints,
            catalog,
            report,
            roster: Roster::default(),
            cluster: Cluster::default(),
            bootstrap: None,
            metrics: None,
            brokers: BTreeMap::new(),
            invalid: None,
            trouble: Some(Health::default()),
        })
    }

    /// Serves until the endpoints change.
    pub async fn run(mut self, configs: &mut watch::Receiver<Config>) {
        let _ends_sessions = self.gateway.stopped.clone().drop_guard();
        loop {
            let config = configs.borrow_and_update().clone();
            if config.endpoints != self.endpoints {
                return self.close().await;
            }
            self.configure(&config);
            // An edit takes effect at once, even while Kafka keeps the keeper waiting.
            tokio::select! { () = self.follow() => {}, () = super::changed(configs) => {} }
        }
    }

    /// Waits until the ports are free, since the next keeper may want the same ones.
    async fn close(self) {
        for port in self.brokers.into_values().map(|(_, port)| port).chain(self.bootstrap).chain(self.metrics) {
            port.abort();
            port.await.ok();
        }
    }

    fn configure(&mut self, config: &Config) {
        self.generation = config.generation;
        let passthrough = Passthrough::new(&config.passthrough);
        self.invalid = passthrough.as_ref().err().map(|error| {
            Health::stalled(
                "InvalidSpec",
                format!("no topic is passed through, since passthroughTopics has an {error}"),
            )
        });
        self.roster.update(config, passthrough.unwrap_or_default(), &self.registry);
        self.publish();
    }

    async fn follow(&mut self) {
        let client = self.gateway.client.fork();
        let mut retry_at = Instant::now();
        loop {
            if retry_at <= Instant::now() {
                self.cluster.forget_failures();
                retry_at = Instant::now() + RETRY;
            }
            let (topics, views) = (self.roster.topics(), self.roster.active());
            let mut settled = self.cluster.observe(&client, &topics).await;
            if settled.is_ok() {
                settled = self.cluster.settle(&client, &topics, &views).await;
            }
            // Replicas that fenced each other must not try again in step.
            let rest =
                if settled.is_ok() { REST } else { REST * (1 + u32::from(uuid::Uuid::new_v4().as_bytes()[0] % 16)) };
            let opened = self.open_ports().await;
            self.trouble = settled.map_err(|error| anchor::health(&error)).and(opened).err();
            self.publish();
            tokio::time::sleep(rest).await;
            if self.trouble.as_ref().is_none_or(|health| health.state == State::Stalled) {
                tokio::time::timeout(REFRESH, self.gateway.stale.notified()).await.ok();
            }
        }
    }

    /// A broker that has left loses its port, so that clients are refused there and turn to another.
    async fn open_ports(&mut self) -> Result<(), Health> {
        let (interface, first) = (self.endpoints.interface(), self.endpoints.port);
        self.brokers.retain(|id, _| self.cluster.brokers.contains_key(id));
        let mut opened = Vec::new();
        for id in self.cluster.brokers.keys().filter(|id| !self.brokers.contains_key(id)) {
            let Some(slot) = self.cluster.ledger.slots.get(id) else { continue };
            let port = first.checked_add(*slot).ok_or_else(|| {
                Health::stalled("PortUnavailable", format!("listener.port leaves no port for broker {id}; lower it"))
            })?;
            opened.push((*id, port, listener::bind(SocketAddr::new(interface, port)).await?));
        }
        if self.bootstrap.is_none() && (!opened.is_empty() || !self.brokers.is_empty()) {
            let socket = listener::bind(SocketAddr::new(interface, first)).await?;
            self.bootstrap = Some(listener::serve(&self.gateway, socket, None));
        }
        for (id, port, socket) in opened {
            self.brokers.insert(id, (port, listener::serve(&self.gateway, socket, Some(id))));
        }
        if let Some(port) = self.endpoints.metrics_port.filter(|_| self.metrics.is_none()) {
            self.metrics = Some(metrics::serve(&self.gateway, listener::bind(SocketAddr::new(interface, port)).await?));
        }
        Ok(())
    }

    fn publish(&self) {
        let (views, mut reports) = self.roster.standing(&self.cluster);
        let broker = |(id, (port, _)): (&i32, &(u16, Port))| {
            Some((*id, Broker { address: self.cluster.brokers.get(id)?.clone(), port: *port }))
        };
        let ledger = self.cluster.ledger.bindings.iter();
        // A real topic may since have taken the name of an anchor that was deleted.
        let anchors = ledger.filter(|(topic, binding)| self.cluster.may_be_anchor(topic, binding));
        self.catalog.send_replace(Arc::new(Catalog {
            brokers: self.brokers.iter().filter_map(broker).collect(),
            anchors: anchors.map(|(topic, _)| topic.clone()).chain(views.keys().cloned()).collect(),
            views,
            passthrough: self.roster.passthrough.clone(),
        }));

        let address = self.endpoints.bootstrap_servers();
        if let Some(trouble) = &self.trouble {
            let hopeful = |health: &Health| health.state == State::Ready || health.reason == "CreatingAnchor";
            for report in reports.values_mut().filter(|report| hopeful(&report.health)) {
                report.health =
                    Health::reconciling("GatewayNotReady", format!("the gateway says: {}", trouble.message));
            }
        }
        let health = self.invalid.as_ref().or(self.trouble.as_ref()).cloned();
        let report = Report {
            generation: self.generation,
            health: health.unwrap_or_else(|| Health::ready("Serving", format!("listening at {address}"))),
            bootstrap_servers: self.bootstrap.as_ref().map(|_| address),
            ports: std::iter::once(self.endpoints.port).chain(self.brokers.values().map(|(port, _)| *port)).collect(),
            views: reports,
        };
        self.report.send_if_modified(|current| std::mem::replace(current, report.clone()) != report);
    }
}
