//! The worker pods of a soak, their kubelet, and what can befall them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::worker_pod::WorkerPod;
use crate::{Namespace, Process};

const MOUNT_REFRESH: Duration = Duration::from_millis(500);
/// How long a supplanted worker runs beside its successor before its kubelet hears of it.
const AFTERLIFE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Migration,
    Gateway,
    Pipeline,
}

/// The gateway has one replica, since all replicas listen on the same ports.
const REPLICAS: [Role; 4] = [Role::Migration, Role::Gateway, Role::Pipeline, Role::Pipeline];

type Place<'a> = Mutex<Option<WorkerPod<'a>>>;

pub struct Workers<'a> {
    namespace: &'a Namespace,
    places: [(Role, Place<'a>); REPLICAS.len()],
}

impl<'a> Workers<'a> {
    pub fn new(namespace: &'a Namespace) -> Self {
        Self { namespace, places: REPLICAS.map(|role| (role, Mutex::default())) }
    }

    /// Starts the pods of a resource, in place of any that had its role.
    pub async fn start(&self, role: Role, resource: &str) -> Result<()> {
        let owner = format!("causey-{role:?}-{resource}").to_lowercase();
        let plural = if role == Role::Migration { "jobs" } else { "deployments" };
        for place in self.places(role) {
            let pod = WorkerPod::start(self.namespace, plural, &owner).await?;
            let earlier = place.lock().await.replace(pod);
            if let Some(mut earlier) = earlier {
                ensure_sound(process(&mut earlier)?)?;
                earlier.delete().await?;
            }
        }
        Ok(())
    }

    pub async fn kill(&self, role: Role, choice: usize) -> Result<()> {
        self.with_pod(role, choice, async |pod| pod.restart().await).await
    }

    pub async fn freeze(&self, role: Role, choice: usize, length: Duration) -> Result<()> {
        self.with_pod(role, choice, async |pod| {
            process(pod)?.freeze()?;
            sleep(length).await;
            process(pod)?.thaw()
        })
        .await
    }

    pub async fn supplant(&self, role: Role, choice: usize, length: Duration) -> Result<()> {
        let frozen = self.with_pod(role, choice, async |pod| {
            process(pod)?.freeze()?;
            pod.delete().await?;
            let successor = pod.sibling().await?;
            Ok(std::mem::replace(pod, successor))
        });
        let mut frozen = frozen.await?;
        sleep(length).await;
        process(&mut frozen)?.thaw()?;
        sleep(AFTERLIFE).await;
        ensure_sound(process(&mut frozen)?)
    }

    /// Keeps the pods' mounted files up to date during `work`, and fails if a worker crashes.
    pub async fn with_kubelet<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let kubelet = async {
            loop {
                for mut place in self.places.iter().filter_map(|(_, place)| place.try_lock().ok()) {
                    let Some(pod) = &mut *place else { continue };
                    // A migration's Secret goes when the migration ends.
                    pod.mount_secret().await.ok();
                    ensure_sound(process(pod)?)?;
                }
                sleep(MOUNT_REFRESH).await;
            }
        };
        tokio::select! { outcome = work => outcome, crash = kubelet => crash }
    }

    fn places(&self, role: Role) -> Vec<&Place<'a>> {
        self.places.iter().filter(|(own, _)| *own == role).map(|(_, place)| place).collect()
    }

    async fn with_pod<T>(
        &self,
        role: Role,
        choice: usize,
        act: impl AsyncFnOnce(&mut WorkerPod<'a>) -> Result<T>,
    ) -> Result<T> {
        let places = self.places(role);
        let mut place = places[choice % places.len()].lock().await;
        let pod = place.as_mut().context("the worker was never started")?;
        ensure_sound(process(pod)?)?;
        act(pod).await
    }
}

fn process<'p>(pod: &'p mut WorkerPod) -> Result<&'p mut Process> {
    pod.process.as_mut().context("the pod has no process")
}

/// Fails if the process has ended, or if one of its tasks has panicked.
pub fn ensure_sound(process: &mut Process) -> Result<()> {
    let is_sound = process.is_running() && !process.log()?.contains("panicked");
    ensure!(is_sound, "a process crashed by itself; see {}", process.log_path().display());
    Ok(())
}
