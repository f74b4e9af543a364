//! The servers of a soak. Causey reaches each through a relay, and everything else reaches them directly.

use std::path::PathBuf;

use anyhow::Result;
use futures::future::try_join_all;
use tokio::sync::Mutex;

use crate::ports::{free_port, free_ports};
use crate::relay::Relay;
use crate::{Kafka, KafkaOptions, Namespace, Postgres, Process};

pub const BROKERS: usize = 3;
const RELAYED: &str = "RELAYED";

pub struct Servers {
    pub kafka: Kafka,
    /// Held while a broker is down, since the controllers' quorum survives only one.
    pub broker_turn: Mutex<()>,
    pub postgres: Mutex<Postgres>,
    pub namespace: Namespace,
    pub to_brokers: Vec<Relay>,
    pub to_postgres: Relay,
    pub to_kubernetes: Relay,
    kubeconfig: PathBuf,
}

impl Servers {
    pub async fn start() -> Result<Self> {
        let first_port = free_ports(BROKERS as u16)?;
        let options = KafkaOptions {
            brokers: BROKERS,
            // A killed broker cannot register again until its session has expired.
            properties: vec!["min.insync.replicas=2".into(), "broker.session.timeout.ms=5000".into()],
            listeners: vec![(RELAYED, "PLAINTEXT")],
            advertised: vec![(RELAYED, first_port)],
            ..KafkaOptions::default()
        };
        let (kafka, postgres, namespace) =
            tokio::try_join!(Kafka::private(options), Postgres::private(&["fsync=off"]), Namespace::create("soak"))?;
        let brokers = kafka.listener(RELAYED);
        let to_brokers = brokers.split(',').zip(first_port..).map(|(broker, port)| Relay::start(port, broker.into()));
        let (to_kubernetes, kubeconfig) = Relay::to_kubernetes(&namespace).await?;
        Ok(Self {
            to_brokers: try_join_all(to_brokers).await?,
            to_postgres: Relay::start(free_port()?, format!("127.0.0.1:{}", postgres.port())).await?,
            to_kubernetes,
            kubeconfig,
            broker_turn: Mutex::default(),
            postgres: Mutex::new(postgres),
            kafka,
            namespace,
        })
    }

    /// `bootstrapServers` for a resource.
    pub fn bootstrap(&self) -> String {
        Vec::from_iter(self.to_brokers.iter().map(|relay| relay.address.as_str())).join(",")
    }

    /// Starts an operator that runs its engines in pods.
    pub async fn operator(&self) -> Result<Process> {
        let args = ["operator", "--namespace", self.namespace.name(), "--workers=pods", "--worker-image=causey"];
        Process::spawn("soak-operator", self.namespace.causey(&args).await?.env("KUBECONFIG", &self.kubeconfig))
    }
}
