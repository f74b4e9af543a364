//! A stream of orders that a pipeline loads and that two gateways filter, one of them for clients outside the cluster.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use causey_e2e::certificate::SelfSigned;
use causey_e2e::kafka::send;
use causey_e2e::namespace::{documents, resource, secret};
use causey_e2e::node::ADDRESS;
use causey_e2e::pipeline::Rig;
use causey_e2e::view::view;
use causey_e2e::{Kafka, Namespace, Postgres, Record, eventually, run};
use rdkafka::Message;
use rdkafka::consumer::{Consumer, StreamConsumer};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::super::restrict;
use super::{PASSWORD, WORKERS, delete_pods, pods, until_upgraded};

const PIPELINE_PODS: &str = "causey.dev/worker=causey-pipeline-orders";

pub struct Orders<'a> {
    pub namespace: Namespace,
    rig: Rig<'a>,
    _postgres: Postgres,
    stop: CancellationToken,
    /// Ends with the number of orders, whose ids count from 0. The even ones are French.
    producer: AbortOnDropHandle<Result<i64>>,
    readers: [Reader; 2],
}

impl<'a> Orders<'a> {
    pub async fn start(kafka: &'a Kafka) -> Result<Self> {
        let rules = format!("hba_file={}", run::scratch_file("pg_hba.conf", "host all all all trust")?.display());
        let postgres = Postgres::private(&["fsync=off", "listen_addresses=*", &rules]).await?;
        let (mut rig, namespace) = (Rig::on(kafka, &postgres, 3, "id bigint").await?, Namespace::create("shop").await?);
        restrict(&namespace).await?;
        rig.secret["uri"] = json!(postgres.uri(&rig.database_name).replace("127.0.0.1", ADDRESS));
        let (stop, producer, topic) = (CancellationToken::new(), kafka.producer(&[])?, rig.topic.clone());
        let stopped = stop.clone();
        let producer = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut id = 0;
            while stopped.run_until_cancelled(tokio::time::sleep(Duration::from_millis(100))).await.is_some() {
                let order = json!({"id": id, "country": if id % 2 == 0 { "FR" } else { "DE" }});
                send(&producer, &topic, [Record::new(id.to_string(), order.to_string())]).await?;
                id += 1;
            }
            Ok(id)
        }));

        let SelfSigned { certificate, key } = SelfSigned::for_host(ADDRESS)?;
        let secret = secret("gateway", ADDRESS, &json!({"password": PASSWORD, "tls.crt": certificate, "tls.key": key}));
        // So that the image must resolve a name, with each of its two Kafka clients.
        let (service, endpoints) = service_of(kafka)?;
        rig.spec["kafka"]["bootstrapServers"] = json!("kafka:9092");
        let inside = json!({"kafka": rig.spec["kafka"], "listener": {"metricsPort": 9090}});
        let authentication = json!({"type": "Plain", "username": "causey", "secretRef": {"name": "gateway"}});
        let outside = json!({
            "kafka": {"bootstrapServers": kafka.listener("SASL"), "authentication": authentication},
            "listener": {
                "port": 30100,
                "advertisedHost": ADDRESS,
                "tls": {"secretRef": {"name": "gateway"}},
                "service": {"type": "NodePort"},
            },
            "replicas": 1,
        });
        let statement = format!("SELECT id FROM \"{}\" WHERE country = 'FR'", rig.topic);
        let mut broken = rig.spec.clone();
        (broken["source"]["groupId"], broken["destination"]["postgres"]["connectionSecretRef"]["name"]) =
            (json!("broken"), json!("missing"));
        let all = [
            secret,
            service,
            endpoints,
            resource("Pipeline", "broken", &broken),
            resource("ViewGateway", "default", &inside),
            resource("ViewGateway", "partners", &outside),
            view("french", &statement, json!({})),
            view("exported", &statement, json!({"gateway": "partners"})),
        ];
        namespace.apply(rig.manifest() + &documents(&all)).await?;

        let signed_in = [
            ("security.protocol", "sasl_ssl"),
            ("ssl.ca.pem", &certificate),
            ("sasl.mechanism", "PLAIN"),
            ("sasl.username", "partner"),
            ("sasl.password", PASSWORD),
        ];
        let readers = [
            Reader::start(kafka, &namespace, "french", &[]).await?,
            Reader::start(kafka, &namespace, "exported", &signed_in).await?,
        ];
        assert_eq!(readers[0].address, format!("causey-gateway-default.{}.svc:6969", namespace.name()));
        namespace.until_reason("pipelines", "orders", "Consuming").await?;
        Ok(Self { namespace, rig, _postgres: postgres, stop, producer, readers })
    }

    pub async fn scale_out(&self) -> Result<()> {
        self.namespace.kubectl(&["scale", "pipeline", "orders", "--replicas=3"]).await?.success()?;
        self.namespace.wait_until("pipelines", "orders", "three work", |one| one["status"]["replicas"] == 3).await?;
        let pods = pods(&self.namespace, PIPELINE_PODS).await?;
        assert_eq!(pods.len(), 3);
        let first = pods[0]["metadata"]["name"].as_str().unwrap_or_default();
        self.namespace.kubectl(&["delete", "pod", first]).await?.success().map(drop)
    }

    /// Returns once Kubernetes has replaced every worker.
    pub async fn lose_workers(&self) -> Result<()> {
        delete_pods(&self.namespace, WORKERS).await?;
        until_upgraded(&self.namespace).await
    }

    pub async fn finish(self) -> Result<()> {
        self.stop.cancel();
        let count = self.producer.await??;
        self.rig.until_loaded().await?;
        let loaded = self.rig.sql("SELECT count(*), count(DISTINCT id) FROM orders").await?;
        assert_eq!(loaded, [format!("{count}|{count}")]);
        let french = Vec::from_iter((0..count).step_by(2));
        for reader in &self.readers {
            let read = eventually("a view's consumer has every order", async || {
                let mut read = reader.ids.lock().unwrap().clone();
                ensure!(read.len() >= french.len(), "{} has given {} of {}", reader.address, read.len(), french.len());
                read.sort();
                Ok(read)
            });
            assert_eq!(read.await?, french, "through {}", reader.address);
        }
        Ok(())
    }
}

fn service_of(kafka: &Kafka) -> Result<(Value, Value)> {
    let port = kafka.bootstrap().parse::<SocketAddr>()?.port();
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "kafka"}, "spec": {"ports": [{"port": 9092}]}});
    let endpoints = json!({
        "apiVersion": "discovery.k8s.io/v1",
        "kind": "EndpointSlice",
        "metadata": {"name": "kafka", "labels": {"kubernetes.io/service-name": "kafka"}},
        "addressType": "IPv4",
        "ports": [{"name": "", "port": port}],
        "endpoints": [{"addresses": [ADDRESS]}],
    });
    Ok((service, endpoints))
}

/// One consumer of a view, from first to last.
struct Reader {
    address: String,
    ids: Arc<Mutex<Vec<i64>>>,
    _task: AbortOnDropHandle<()>,
}

impl Reader {
    async fn start(kafka: &Kafka, namespace: &Namespace, view: &str, settings: &[(&str, &str)]) -> Result<Self> {
        let status = namespace.wait_for_condition("topicviews", view, "Ready", "True").await?["status"].take();
        let address = status["bootstrapServers"].as_str().unwrap_or_default().to_owned();
        let mut config = kafka.client_config();
        config.set("bootstrap.servers", &address).set("group.id", view).set("auto.offset.reset", "earliest");
        config.extend(settings.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        let consumer: StreamConsumer = config.set("auto.commit.interval.ms", "200").create()?;
        consumer.subscribe(&[view])?;
        let ids = Arc::<Mutex<Vec<i64>>>::default();
        let read = ids.clone();
        let task = tokio::spawn(async move {
            loop {
                // A replica that ends closes its connections, and the client connects again.
                if let Ok(message) = consumer.recv().await {
                    let order: Value =
                        serde_json::from_slice(message.payload().unwrap_or_default()).unwrap_or_default();
                    read.lock().unwrap().push(order["id"].as_i64().unwrap_or(-1));
                }
            }
        });
        Ok(Self { address, ids, _task: AbortOnDropHandle::new(task) })
    }
}
