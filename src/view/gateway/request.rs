//! Reads what a client sends. The memory that this takes follows the bytes that came, not what they claim.

use std::io;

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::Decodable;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::shape::{self, MAX_ELEMENTS, MAX_MARGIN_BYTES};
pub use super::versions::served;
use crate::kafka::{Error, Result, connection};

pub const MAX_BYTES: usize = 64 << 20;
/// What is set aside for a request before any of it has come.
const ADVANCE_BYTES: usize = 32 << 10;

pub enum Incoming {
    Served(Parsed),
    /// ApiVersions, in a version that the gateway cannot read.
    TooNew {
        correlation_id: i32,
    },
}

pub struct Parsed {
    pub key: ApiKey,
    pub version: i16,
    pub header: RequestHeader,
    pub body: Bytes,
}

/// One request, without its length.
pub async fn read(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<Bytes> {
    let length = connection::read_length(stream, MAX_BYTES).await?;
    let mut frame = Vec::with_capacity(length.min(ADVANCE_BYTES));
    match stream.take(length as u64).read_to_end(&mut frame).await? {
        read if read == length => Ok(frame.into()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

pub fn parse(frame: Bytes) -> Result<Incoming> {
    let mut start = frame.get(..8).ok_or_else(|| Error::Protocol("a request is shorter than a header".into()))?;
    let (number, version, correlation_id) = (start.get_i16(), start.get_i16(), start.get_i32());
    let key = match ApiKey::try_from(number) {
        Ok(key) if served(key).is_some_and(|served| served.contains(&version)) => key,
        Ok(ApiKey::ApiVersions) => return Ok(Incoming::TooNew { correlation_id }),
        _ => return Err(Error::Protocol(format!("the gateway does not serve version {version} of API {number}"))),
    };
    let margin = frame.len().min(MAX_MARGIN_BYTES);
    let mut rest = frame.slice(..margin);
    let header = RequestHeader::decode(&mut rest, key.request_header_version(version));
    let header = header.map_err(|_| Error::Protocol(format!("the header of a {key:?} request is garbled")))?;
    Ok(Incoming::Served(Parsed { key, version, header, body: frame.slice(margin - rest.len()..) }))
}

/// The error does not quote the decoder, which could quote the request.
pub fn decode<R: Decodable>(key: ApiKey, version: i16, mut body: Bytes) -> Result<R> {
    let decoded = shape::is_sound(key, version, &body).then(|| R::decode(&mut body, version).ok());
    decoded.flatten().ok_or_else(|| {
        Error::Protocol(format!(
            "a {key:?} request is garbled, or lists more than {MAX_ELEMENTS} topics and partitions"
        ))
    })
}
