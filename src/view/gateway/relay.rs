//! A client's own connection to its broker. The client signs in over it, so the broker applies the client's ACLs.

use std::io;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::RequestHeader;
use kafka_protocol::protocol::Request;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::kafka::connection::{self, Stream};
use crate::kafka::{Error, Result};

const MAX_RESPONSE_BYTES: usize = 256 << 20;

struct Outgoing {
    /// Without its length.
    frame: Bytes,
    is_answered: bool,
    done: oneshot::Sender<Bytes>,
}

pub struct Relay {
    queue: mpsc::UnboundedSender<Outgoing>,
    closed: CancellationToken,
}

impl Relay {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        let (queue, outgoing) = mpsc::unbounded_channel();
        let closed = CancellationToken::new();
        let guard = closed.clone().drop_guard();
        tokio::spawn(async move {
            exchange(stream, outgoing).await.ok();
            drop(guard);
        });
        Self { queue, closed }
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Queues a request at once, so that the broker gets requests in the order of these calls. One that is not
    /// answered is done once it is written.
    pub fn forward(&self, frame: Bytes, is_answered: bool) -> impl Future<Output = Result<Bytes>> + use<> {
        let (done, response) = oneshot::channel();
        self.queue.send(Outgoing { frame, is_answered, done }).ok();
        async { response.await.map_err(|_| Error::Protocol("the broker closed the connection".into())) }
    }

    /// The same for a request that the gateway has built or changed. `header` is the client's, for its quotas.
    pub fn send<R: Request>(
        &self,
        header: &RequestHeader,
        request: &R,
        version: i16,
    ) -> impl Future<Output = Result<R::Response>> + use<R> {
        let response = encode(header, request, version).map(|frame| self.forward(frame, true));
        async move { connection::decode_response(response?.await?, version) }
    }
}

/// A request as [`Relay::forward`] takes it.
pub fn encode<R: Request>(header: &RequestHeader, request: &R, version: i16) -> Result<Bytes> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_correlation_id(header.correlation_id)
        .with_client_id(header.client_id.clone());
    Ok(connection::frame(&header, request, version)?.slice(4..))
}

pub async fn write_frame(output: &mut (impl AsyncWriteExt + Unpin), frame: Bytes) -> io::Result<()> {
    let length = (frame.len() as u32).to_be_bytes();
    output.write_all_buf(&mut Buf::chain(&length[..], frame)).await
}

/// There is no time limit, since a JoinGroup may take minutes. The client has its own, and closes when it is up.
async fn exchange(stream: Box<dyn Stream>, mut outgoing: mpsc::UnboundedReceiver<Outgoing>) -> io::Result<()> {
    let (input, mut output) = tokio::io::split(stream);
    let (sent, mut awaited) = mpsc::unbounded_channel();
    let write = async {
        while let Some(Outgoing { frame, is_answered, done }) = outgoing.recv().await {
            if is_answered {
                sent.send(done).ok();
                write_frame(&mut output, frame).await?;
            } else {
                write_frame(&mut output, frame).await?;
                done.send(Bytes::new()).ok();
            }
        }
        output.shutdown().await
    };
    let read = async {
        let mut input = BufReader::with_capacity(4096, input);
        loop {
            let frame = connection::read_frame(&mut input, MAX_RESPONSE_BYTES).await?;
            awaited.try_recv().map_err(io::Error::other)?.send(frame).ok();
        }
    };
    tokio::select! { ended = write => ended, failed = read => failed }
}
