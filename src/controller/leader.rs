//! Leader election by a Lease.
//!
//! A leader that cannot renew in time steps down by its own clock, before anyone else may take over. The crates for
//! this go on leading while the API server is out of reach.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, sleep, timeout, timeout_at};

const DURATION: Duration = Duration::from_secs(15);
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease as it was last seen, and since when it has been so. Other machines' clocks are not trusted.
    seen: Option<(LeaseSpec, Instant)>,
    renewed: Instant,
}

impl Election {
    /// The Lease is in the client's own namespace.
    pub fn new(client: Client, name: String) -> Self {
        let identity = format!("{}_{}", std::env::var("HOSTNAME").unwrap_or_default(), uuid::Uuid::new_v4());
        Self { api: Api::default_namespaced(client), name, identity, seen: None, renewed: Instant::now() }
    }

    /// Returns once this operator leads.
    pub async fn win(&mut self) {
        tracing::info!(lease = self.name, "waiting to lead");
        while !matches!(timeout(RENEW_WITHIN, self.claim()).await, Ok(Some(true))) {
            sleep(RETRY).await;
        }
        tracing::info!(lease = self.name, "leading");
    }

    /// Returns once it leads no longer.
    pub async fn hold(&mut self) {
        let mut holds = true;
        while holds {
            sleep(RETRY).await;
            let deadline = self.renewed + RENEW_WITHIN;
            holds =
                Instant::now() < deadline && matches!(timeout_at(deadline, self.claim()).await, Ok(None | Some(true)));
        }
    }

    /// Lets a successor take over without waiting for the Lease to expire.
    pub async fn resign(&self) {
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if lease.spec.get_or_insert_default().holder_identity.take().as_ref() == Some(&self.identity) {
                self.api.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        timeout(RETRY, release).await.ok();
    }

    /// Whether it holds the Lease now, if the API server says.
    async fn claim(&mut self) -> Option<bool> {
        let holds = self.try_claim().await;
        holds.inspect_err(|error| tracing::warn!(lease = self.name, %error, "cannot read or write the Lease")).ok()
    }

    async fn try_claim(&mut self) -> kube::Result<bool> {
        let (began, found) = (Instant::now(), self.api.get_opt(&self.name).await?);
        let spec = found.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        let since = self.seen.take().filter(|(seen, _)| *seen == spec).map_or_else(Instant::now, |(_, since)| since);
        let is_anothers = spec.holder_identity.as_ref().is_some_and(|holder| *holder != self.identity);
        self.seen = Some((spec, since));
        if is_anothers && since.elapsed() < DURATION {
            return Ok(false);
        }
        let spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..Default::default()
        });
        let (metadata, params) =
            (ObjectMeta { name: Some(self.name.clone()), ..Default::default() }, PostParams::default());
        match found {
            // It carries the resource version, so only one of two candidates succeeds.
            Some(lease) => self.api.replace(&self.name, &params, &Lease { spec, ..lease }).await?,
            None => self.api.create(&params, &Lease { metadata, spec }).await?,
        };
        self.renewed = began;
        Ok(true)
    }
}
