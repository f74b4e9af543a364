//! A relay that makes a server seem far away.

use std::time::Duration;

use anyhow::Result;
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

const EACH_WAY: Duration = Duration::from_millis(10);

/// Relays each connection to the server. Bytes are held back, but not rationed.
pub async fn serve(listener: TcpListener, server: String) -> Result<()> {
    loop {
        let (near, far) = (listener.accept().await?.0, TcpStream::connect(&server).await?);
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
        tokio::spawn(carry(from_near, to_far));
        tokio::spawn(carry(from_far, to_near));
    }
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf) -> Result<()> {
    let (send, mut under_way) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = BytesMut::new();
        loop {
            if buffer.capacity() < 64 << 10 {
                buffer.reserve(1 << 20);
            }
            if from.read_buf(&mut buffer).await? == 0 {
                return anyhow::Ok(());
            }
            send.send((Instant::now() + EACH_WAY, buffer.split()))?;
        }
    };
    let write = async move {
        while let Some((due, bytes)) = under_way.recv().await {
            sleep_until(due).await;
            to.write_all(&bytes).await?;
        }
        Ok(())
    };
    tokio::try_join!(read, write).map(drop)
}
