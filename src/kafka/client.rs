//! Finds the right broker for a request, and tries again while the cluster is in flux.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{FetchRequest, FindCoordinatorRequest, MetadataRequest, MetadataResponse};
use kafka_protocol::protocol::Request;

use super::connection::Connection;
use super::{Error, ResponseError, Result, Settings, check, text};

/// Repeats a call that fails for a passing reason, for some seconds. Longer outages are the caller's to report.
pub async fn retry<T, F: Future<Output = Result<T>>>(call: impl FnMut() -> F) -> Result<T> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(4))
        .with_factor(1.5)
        .with_max_delay(Duration::from_millis(500))
        .without_max_times();
    // By the clock, since a call may itself wait or retry.
    let deadline = Instant::now() + Duration::from_secs(8);
    call.retry(backoff).when(|error| error.is_transient() && Instant::now() < deadline).await
}

/// A gateway meets ever new groups.
const MOST_COORDINATORS: usize = 1024;

#[derive(Clone, Copy)]
pub enum Coordinator<'a> {
    Group(&'a str),
    Transaction(&'a str),
}

impl<'a> Coordinator<'a> {
    /// The protocol's key type, the word for it, and the key.
    fn key(self) -> (i8, &'static str, &'a str) {
        match self {
            Self::Group(group) => (0, "group", group),
            Self::Transaction(id) => (1, "transactional id", id),
        }
    }
}

/// Connects on first use. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    settings: Arc<Settings>,
    brokers: Arc<Mutex<HashMap<i32, String>>>,
    /// Their addresses, by key type and key.
    coordinators: Arc<Mutex<HashMap<(i8, String), String>>>,
    connections: Arc<Mutex<HashMap<String, Arc<Connection>>>>,
}

impl Client {
    pub fn new(settings: Settings) -> Self {
        let (brokers, coordinators, connections) = Default::default();
        Self { settings: Arc::new(settings), brokers, coordinators, connections }
    }

    /// A client with connections of its own. A broker serves each connection one request at a time, so long or large
    /// requests get one.
    pub fn fork(&self) -> Self {
        Self { connections: Arc::default(), ..self.clone() }
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    async fn connect(&self, address: &str) -> Result<Arc<Connection>> {
        let open = self.connections.lock().unwrap().get(address).filter(|open| open.is_usable()).cloned();
        if let Some(open) = open {
            return Ok(open);
        }
        let connection = Arc::new(Connection::open(&self.settings, address).await?);
        // Of all that Causey needs, a Fetch by topic id came last. So an older broker is refused before any write.
        connection.version::<FetchRequest>()?;
        self.connections.lock().unwrap().insert(address.to_owned(), connection.clone());
        Ok(connection)
    }

    /// A connection to whichever broker answers.
    pub async fn any(&self) -> Result<Arc<Connection>> {
        // Keeping to one broker keeps successive answers from going back in time.
        let open =
            self.connections.lock().unwrap().values().filter(|c| c.is_usable()).min_by_key(|c| c.address()).cloned();
        if let Some(open) = open {
            return Ok(open);
        }
        let known: Vec<String> = self.brokers.lock().unwrap().values().cloned().collect();
        let mut first_error = None;
        for address in self.settings.bootstrap.iter().chain(&known) {
            match self.connect(address).await {
                Ok(connection) => return Ok(connection),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        Err(first_error.unwrap_or_else(|| Error::Protocol("no bootstrap server is set".into())))
    }

    /// The address of a broker, by its id.
    pub async fn address(&self, broker: i32) -> Result<String> {
        if !self.brokers.lock().unwrap().contains_key(&broker) {
            self.metadata(Some(&[])).await?;
        }
        self.brokers.lock().unwrap().get(&broker).cloned().ok_or_else(|| Error::Refused {
            action: format!("name broker {broker}"),
            code: ResponseError::LeaderNotAvailable,
            detail: None,
        })
    }

    /// A connection to a broker, by its id.
    pub async fn broker(&self, id: i32) -> Result<Arc<Connection>> {
        self.connect(&self.address(id).await?).await
    }

    /// Makes a call on the coordinator of a group or a transactional id, with retries. The coordinator is remembered for
    /// as long as calls on it succeed.
    pub async fn coordinated<T, F>(&self, of: Coordinator<'_>, call: impl Fn(Arc<Connection>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let (key_type, _, key) = of.key();
        let key = (key_type, key.to_owned());
        retry(|| async {
            let known = self.coordinators.lock().unwrap().remove(&key);
            let address = match known {
                Some(address) => address,
                None => self.find_coordinator(of).await?,
            };
            let answer = call(self.connect(&address).await?).await?;
            let mut known = self.coordinators.lock().unwrap();
            if known.len() >= MOST_COORDINATORS {
                known.clear();
            }
            known.insert(key.clone(), address);
            Ok(answer)
        })
        .await
    }

    /// Its address. Asked once.
    pub(super) async fn find_coordinator(&self, of: Coordinator<'_>) -> Result<String> {
        let (key_type, noun, key) = of.key();
        let request = FindCoordinatorRequest::default().with_key_type(key_type).with_coordinator_keys(vec![text(key)]);
        let response = self.send(&request).await?;
        let found = only(response.coordinators)?;
        check(found.error_code, found.error_message.as_ref(), || format!("find the coordinator of {noun} {key}"))?;
        Ok(address(&found.host, found.port))
    }

    /// Sends a request that any broker can answer, once.
    pub async fn send<R: Request>(&self, request: &R) -> Result<R::Response> {
        self.any().await?.send(request).await
    }

    /// The brokers and the named topics, or all topics. Asked once.
    pub async fn metadata(&self, topics: Option<&[&str]>) -> Result<MetadataResponse> {
        let named = |name: &&str| MetadataRequestTopic::default().with_name(Some(text(name)));
        let request = MetadataRequest::default()
            .with_allow_auto_topic_creation(false)
            .with_topics(topics.map(|names| names.iter().map(named).collect()));
        let connection = self.any().await?;
        let response = connection.send(&request).await?;
        if response.error_code == ResponseError::RebootstrapRequired.code() {
            self.connections.lock().unwrap().clear();
            self.brokers.lock().unwrap().clear();
        }
        check(response.error_code, None, || "describe the cluster".into())?;
        // Such a broker calls every topic unknown, which must not pass for their having been deleted.
        if response.brokers.is_empty() {
            let (address, reason) = (connection.address().to_owned(), "the broker is still starting".into());
            self.connections.lock().unwrap().remove(&address);
            return Err(Error::Unreachable { address, reason });
        }
        let brokers = response.brokers.iter().map(|broker| (broker.node_id.0, address(&broker.host, broker.port)));
        *self.brokers.lock().unwrap() = brokers.collect();
        Ok(response)
    }
}

fn address(host: &str, port: i32) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// The answer to a batched request that asked one thing.
pub(super) fn only<T>(answers: Vec<T>) -> Result<T> {
    answers.into_iter().next().ok_or_else(|| Error::Protocol("the broker's answer is empty".into()))
}
