//! A TCP relay on loopback whose connections can be cut.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use tokio::io::copy;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::ports::free_port;
use crate::{Kubernetes, Namespace, run};

pub struct Relay {
    pub address: String,
    fate: Arc<Mutex<Fate>>,
    _accepting: AbortOnDropHandle<()>,
}

/// What all connections since the last cut share.
#[derive(Clone, Default)]
struct Fate {
    muted: CancellationToken,
    closed: CancellationToken,
}

impl Relay {
    pub async fn start(port: u16, server: String) -> Result<Self> {
        let (address, fate) = (format!("127.0.0.1:{port}"), Arc::<Mutex<Fate>>::default());
        let (listener, shared) = (TcpListener::bind(&address).await?, fate.clone());
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let Fate { muted, closed } = shared.lock().expect("no holder panics").clone();
                tokio::spawn(closed.run_until_cancelled_owned(carry(client, server.clone(), muted)));
            }
        });
        Ok(Self { address, fate, _accepting: AbortOnDropHandle::new(accepting) })
    }

    /// A relay to the API server, and the namespace's kubeconfig with that in the server's place.
    pub async fn to_kubernetes(namespace: &Namespace) -> Result<(Self, PathBuf)> {
        let server = Kubernetes::shared().await?.url().trim_start_matches("https://");
        let relay = Self::start(free_port()?, server.into()).await?;
        let kubeconfig = std::fs::read_to_string(namespace.kubeconfig())?.replace(server, &relay.address);
        Ok((relay, run::scratch_file("kubeconfig", kubeconfig)?))
    }

    /// Delivers requests but not their answers for a while, and then closes every connection. So a client cannot tell
    /// whether its last request took effect.
    pub async fn cut_after(&self, silence: Duration) {
        self.fate().muted.cancel();
        tokio::time::sleep(silence).await;
        std::mem::take(&mut *self.fate()).closed.cancel();
    }

    /// Closes every connection, and each new one for a while.
    pub async fn refuse_for(&self, length: Duration) {
        self.fate().closed.cancel();
        self.cut_after(length).await;
    }

    fn fate(&self) -> std::sync::MutexGuard<'_, Fate> {
        self.fate.lock().expect("no holder panics")
    }
}

async fn carry(mut client: TcpStream, server: String, muted: CancellationToken) -> Result<u64> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut requests, mut to_client), (mut answers, mut to_server)) = (client.split(), server.split());
    tokio::select! {
        ended = copy(&mut requests, &mut to_server) => Ok(ended?),
        Some(ended) = muted.run_until_cancelled(copy(&mut answers, &mut to_client)) => Ok(ended?),
    }
}
