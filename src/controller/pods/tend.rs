//! The operator's side: keeps one resource's pods as ordered, and gathers their reports.

use std::collections::{BTreeSet, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::fleet::{self, Fleet};
use super::wire::{self, Answer, Question};
use super::{Heard, Order, Work, children, digest};
use crate::api::status::{Health, State};
use crate::controller::engine::Engine;

/// How often pods are asked: just after a change, as in a cutover, and otherwise.
const BRISK: Duration = Duration::from_millis(200);
const CALM: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(32);
const LARGEST_ANSWER: u64 = 4 << 20;

/// Runs until it is cancelled, which leaves the pods as they are.
pub async fn tend<K: Engine>(
    fleet: Arc<Fleet>,
    mut orders: watch::Receiver<Order>,
    heard: watch::Sender<Option<Heard<K::Report>>>,
    cancel: CancellationToken,
) {
    let (mut tender, mut health, mut changed) = (Tender::default(), None, Instant::now());
    let work = async {
        loop {
            let order = orders.borrow_and_update().clone();
            let mut now = match &order.work {
                Some(work) => Box::pin(tender.round::<K>(&fleet, &order, work)).await,
                None => Box::pin(tender.stop(&fleet, &order)).await,
            };
            if health.replace(K::health(&mut now.report).reason.clone()) != health {
                changed = Instant::now();
            }
            let pause = if now.gone { LONGEST_PAUSE } else { (changed.elapsed() / 4).clamp(BRISK, CALM) };
            heard.send_if_modified(|shown| shown.replace(now) != *shown);
            tokio::select! { Ok(()) = orders.changed() => changed = Instant::now(), () = tokio::time::sleep(pause) => {} }
        }
    };
    cancel.run_until_cancelled(work).await;
}

/// Lets something happen at once, and then ever more rarely.
#[derive(Default)]
struct Backoff {
    last: Option<(Instant, Duration)>,
}

impl Backoff {
    fn is_due(&mut self) -> bool {
        let is_due = self.last.is_none_or(|(at, pause)| at.elapsed() >= pause);
        if is_due {
            self.last = Some((Instant::now(), self.last.map_or(CALM, |(_, pause)| LONGEST_PAUSE.min(pause * 2))));
        }
        is_due
    }
}

#[derive(Default)]
struct Tender {
    /// What the objects were last made to match, but for the sight. No watch covers them, so they are checked again.
    written: Option<Work>,
    checks: Backoff,
    nudges: Backoff,
    key: Option<String>,
    ports: BTreeSet<u16>,
    /// Why the pods' objects, and why the Service, could not be written.
    refusals: [Option<Health>; 2],
    challenges: HashMap<String, Uuid>,
}

impl Tender {
    async fn stop<R: Default>(&mut self, fleet: &Fleet, order: &Order) -> Heard<R> {
        if self.checks.is_due() {
            let stopped = children::stop(fleet, order).await;
            self.refusals[0] = stopped.inspect_err(|why| tracing::warn!(why.message, "cannot stop a worker")).err();
        }
        Heard { gone: self.refusals[0].is_none() && fleet.pods(order).await.is_empty(), ..Heard::default() }
    }

    async fn round<K: Engine>(&mut self, fleet: &Fleet, order: &Order, work: &Work) -> Heard<K::Report> {
        if self.written.as_ref().is_none_or(|old| (&old.shape, &old.brief) != (&work.shape, &work.brief)) {
            (self.written, self.checks, self.nudges) = (Some(work.clone()), Backoff::default(), Backoff::default());
        }
        let is_check_due = self.checks.is_due();
        if is_check_due {
            self.refusals[0] = children::start(fleet, order, work).await.map(|key| self.key = Some(key)).err();
        }

        let mut pods = fleet.pods(order).await;
        pods.retain(|pod| pod.metadata.deletion_timestamp.is_none());
        let (mut working, mut starting, mut cause) = (Vec::new(), Vec::new(), None);
        for (pod, said) in pods.iter().zip(self.survey::<K>(fleet, order, work, &pods).await) {
            match said {
                Ok(report) if K::is_at_work(&report) => working.push(report),
                Ok(mut report) => {
                    cause.get_or_insert(format!("pod {}: {}", pod.name_any(), K::health(&mut report).message));
                    starting.push(report);
                }
                Err(why) => drop(cause.get_or_insert(format!("pod {}: {why}", pod.name_any()))),
            }
        }

        let ports: BTreeSet<u16> = working.iter().flat_map(K::ports).copied().collect();
        if let Some(exposure) = &work.shape.service
            && !ports.is_empty()
            && (is_check_due || ports != self.ports)
        {
            self.refusals[1] = children::expose(fleet, order, exposure, &ports).await.err();
            self.ports = ports;
        }

        let (at_work, wanted) = (working.len() as i32, work.shape.replicas.unwrap_or(1));
        let merged = if working.is_empty() { starting } else { working }.into_iter().reduce(K::merge);
        let is_silent = merged.is_none();
        let mut report = merged.unwrap_or_default();
        let health = K::health(&mut report);
        if let Some(refusal) = self.refusals.iter().flatten().next() {
            *health = refusal.clone();
        } else if is_silent || (health.state == State::Ready && (at_work < wanted || cause.is_some())) {
            let kind = if work.shape.replicas.is_some() { "deployment" } else { "job" };
            let cause = cause.unwrap_or_else(|| format!("kubectl describe {kind} {} shows why", order.name));
            *health = Health::reconciling("WaitingForPods", format!("{at_work} of {wanted} pods at work; {cause}"));
        }
        Heard { report, at_work, gone: false }
    }

    /// Each pod's report on this revision, or why there is none.
    async fn survey<K: Engine>(
        &mut self,
        fleet: &Fleet,
        order: &Order,
        work: &Work,
        pods: &[Arc<Pod>],
    ) -> Vec<Result<K::Report, String>> {
        let (challenges, key) = (std::mem::take(&mut self.challenges), self.key.as_deref());
        let revision = (order.owner.uid.clone(), work.revision);
        let questions = pods.iter().map(|pod| {
            let challenge = challenges.get(&pod.name_any()).copied();
            let question =
                Question { nonce: Uuid::new_v4(), challenge, revision: revision.clone(), sight: work.sight.clone() };
            async move { ask(fleet, fleet::address(pod)?, key.ok_or("its key is not known")?, &question).await }
        });
        let answers: Vec<Result<Option<Answer<K::Report>>, String>> = join_all(questions).await;

        let (brief, mut behind, mut reports) = (digest(&work.brief), Vec::new(), Vec::new());
        for (pod, answer) in pods.iter().zip(answers) {
            if let Ok(answer) = &answer {
                self.challenges.extend(answer.as_ref().map(|answer| (pod.name_any(), answer.challenge)));
                behind.extend(answer.as_ref().is_none_or(|answer| answer.brief != brief).then(|| pod.name_any()));
            }
            let current = answer.map(|answer| answer.filter(|answer| answer.revision == revision));
            reports.push(current.and_then(|answer| Ok(answer.ok_or("it is taking up the spec")?.report)));
        }
        if !behind.is_empty() && self.nudges.is_due() {
            join_all(behind.iter().map(|pod| children::nudge(fleet, order, pod))).await;
        }
        reports
    }
}

/// `None` comes from a pod that has another key.
async fn ask<R: serde::de::DeserializeOwned>(
    fleet: &Fleet,
    address: SocketAddr,
    key: &str,
    question: &Question,
) -> Result<Option<Answer<R>>, String> {
    let silent = |_| format!("it does not answer at {address}; a NetworkPolicy must let the operator in");
    let question = serde_json::to_vec(question).map_err(|error| error.to_string())?;
    let request = fleet.http.post(format!("http://{address}/status")).body(question.clone());
    let response = request.header(wire::SIGNATURE, wire::sign(key, &question, &[])).send().await.map_err(silent)?;
    if response.content_length().is_none_or(|length| length > LARGEST_ANSWER) {
        return Ok(None);
    }
    let headers = response.headers().clone();
    let answer = response.bytes().await.map_err(silent)?;
    if answer.is_empty() || !wire::is_signed(&headers, key, &question, &answer) {
        return Ok(None);
    }
    serde_json::from_slice(&answer).map_err(|error| format!("its report is of another version: {error}"))
}
