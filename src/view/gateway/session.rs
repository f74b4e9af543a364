//! One client's connection: reads its requests, and writes the answers in the same order.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::BoxFuture;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use super::feed::Feed;
use super::relay::{self, Relay};
use super::{Gateway, dispatch, request};
use crate::kafka::connection::{self, Stream};
use crate::kafka::{Error, Result};

/// More than a producer keeps in flight.
const PIPELINE: usize = 8;
/// How long a client is held while its broker is down. Some clients take a prompt close for a fatal error.
const HOLD: Duration = Duration::from_secs(30);
/// How long the requests of a client that has left may still take.
const LINGER: Duration = Duration::from_secs(10);

/// The response to come, without its length. A Produce with `acks=0` has none.
pub type Reply = BoxFuture<'static, Result<Option<Bytes>>>;

pub struct Session {
    pub gateway: Arc<Gateway>,
    pub broker: i32,
    pub relay: Relay,
    pub feed: Arc<Feed>,
    /// What the broker last said that this client may do with each anchor.
    pub rights: Mutex<HashMap<uuid::Uuid, (Instant, i32)>>,
}

/// `broker` is `None` on the bootstrap port, where any will do.
pub async fn serve(gateway: Arc<Gateway>, client: Box<dyn Stream>, broker: Option<i32>) -> Result<()> {
    let (broker, address, upstream) = reach(&gateway, broker).await?;
    let feed = Arc::new(Feed::new(gateway.clone(), address));
    let session = Arc::new(Session { gateway, broker, relay: Relay::new(upstream), feed, rights: Mutex::default() });
    let (input, mut output) = tokio::io::split(client);
    let (replies, mut in_order) = mpsc::channel::<Reply>(PIPELINE);

    let read = async {
        let mut input = BufReader::with_capacity(4096, input);
        let patience = loop {
            let frame = tokio::select! {
                frame = request::read(&mut input) => frame,
                // The broker's last words, such as why a sign-in failed, are still to be passed on.
                () = session.relay.closed() => break Duration::from_secs(1),
            };
            match frame {
                Ok(frame) => drop(replies.send(dispatch::dispatch(&session, frame).await?).await),
                Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                    return Err(Error::Protocol(error.to_string()));
                }
                Err(_) => break LINGER,
            }
        };
        drop(replies);
        tokio::time::sleep(patience).await;
        Ok(())
    };
    let write = async {
        while let Some(reply) = in_order.recv().await {
            if let Some(frame) = reply.await? {
                // A client may close as soon as it has sent. What it sent must still reach the broker.
                relay::write_frame(&mut output, frame).await.ok();
            }
        }
        output.shutdown().await.ok();
        Ok(())
    };
    tokio::select! { ended = read => ended, ended = write => ended }
}

async fn reach(gateway: &Gateway, wanted: Option<i32>) -> Result<(i32, String, Box<dyn Stream>)> {
    let started = Instant::now();
    loop {
        let catalog = gateway.catalog();
        let mut failure = None;
        let mut candidates: Vec<_> =
            catalog.brokers.iter().filter(|(id, _)| wanted.is_none_or(|one| one == **id)).collect();
        let first = gateway.load.connections() % candidates.len().max(1);
        candidates.rotate_left(first);
        for (id, broker) in candidates {
            match connection::dial(&gateway.anonymous, &broker.address).await {
                Ok(stream) => return Ok((*id, broker.address.clone(), stream)),
                Err(error) => failure = Some(error),
            }
        }
        gateway.stale.notify_one();
        match failure {
            Some(_) if started.elapsed() < HOLD => tokio::time::sleep(Duration::from_millis(250)).await,
            _ => return Err(failure.unwrap_or_else(|| Error::Protocol("the broker has left the cluster".into()))),
        }
    }
}
