//! The gateway's ports: one for bootstrap, and one for each broker.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslAcceptor, SslMethod};
use openssl::x509::X509;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use super::catalog::Catalog;
use super::load::MAX_CONNECTIONS;
use super::{Gateway, session};
use crate::api::status::Health;
use crate::kafka::connection::Stream;
use crate::kafka::secrets::Hidden;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropping it closes the port. Connections made through it go on.
pub type Port = AbortOnDropHandle<()>;

pub fn acceptor((chain, key): &(String, Hidden)) -> Result<SslAcceptor, ErrorStack> {
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
    builder.set_certificate(X509::from_pem(chain.as_bytes())?.as_ref())?;
    for issuer in X509::stack_from_pem(chain.as_bytes())?.into_iter().skip(1) {
        builder.add_extra_chain_cert(issuer)?;
    }
    builder.set_private_key(PKey::private_key_from_pem_passphrase(key.0.as_bytes(), b"")?.as_ref())?;
    builder.check_private_key()?;
    Ok(builder.build())
}

pub async fn bind(address: SocketAddr) -> Result<TcpListener, Health> {
    TcpListener::bind(address).await.map_err(|error| {
        let advice = "the gateway needs listener.port and one port after it for each broker";
        Health::stalled("PortUnavailable", format!("cannot listen on {address}: {error}; {advice}"))
    })
}

pub fn serve(gateway: &Arc<Gateway>, listener: TcpListener, broker: Option<i32>) -> Port {
    let gateway = gateway.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        // A client that was waiting for the port must not come before the catalog that lists its broker.
        let is_listed = |catalog: &Arc<Catalog>| catalog.brokers.keys().any(|id| broker.is_none_or(|own| own == *id));
        drop(gateway.catalogs.clone().wait_for(is_listed).await);
        loop {
            match listener.accept().await {
                Ok((socket, peer)) => admit(&gateway, socket, peer, broker),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            }
        }
    }))
}

fn admit(gateway: &Arc<Gateway>, socket: TcpStream, peer: SocketAddr, broker: Option<i32>) {
    let Some(place) = gateway.load.admit() else {
        return tracing::warn!(%peer, "refused a connection, since {MAX_CONNECTIONS} are open");
    };
    let (gateway, stopped) = (gateway.clone(), gateway.stopped.clone());
    tokio::spawn(stopped.run_until_cancelled_owned(async move {
        let _place = place;
        let ended = match secure(&gateway, socket).await {
            Ok(stream) => session::serve(gateway, stream, broker).await.map_err(|error| error.to_string()),
            Err(error) => Err(format!("TLS failed: {error}")),
        };
        if let Err(reason) = ended {
            tracing::info!(%peer, reason, "closed a client's connection");
        }
    }));
}

async fn secure(gateway: &Gateway, socket: TcpStream) -> io::Result<Box<dyn Stream>> {
    socket.set_nodelay(true)?;
    let Some(acceptor) = &gateway.tls else { return Ok(Box::new(socket)) };
    let mut stream = tokio_openssl::SslStream::new(Ssl::new(acceptor.context())?, socket)?;
    tokio::time::timeout(HANDSHAKE_TIMEOUT, Pin::new(&mut stream).accept()).await?.map_err(io::Error::other)?;
    Ok(Box::new(stream))
}
