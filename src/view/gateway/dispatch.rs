//! Hands each request to what serves it.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::FutureExt;
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use super::session::{Reply, Session};
use super::{addresses, configs, fetch, metadata, offsets, shape, versions, writes};
use crate::kafka::{Error, Result, connection};

/// A request, and the session on which it came.
#[derive(Clone)]
pub struct Call {
    pub session: Arc<Session>,
    pub header: RequestHeader,
    pub version: i16,
    key: ApiKey,
    /// The request as it came, and the part of it after the header.
    frame: Bytes,
    body: Bytes,
}

/// Whatever must reach the broker in order has been queued when this returns.
pub async fn dispatch(session: &Arc<Session>, frame: Bytes) -> Result<Reply> {
    let mut start = frame.get(..8).ok_or_else(|| Error::Protocol("a request is shorter than a header".into()))?;
    let (number, version, correlation_id) = (start.get_i16(), start.get_i16(), start.get_i32());
    let key = match ApiKey::try_from(number) {
        Ok(key) if versions::served(key).is_some_and(|served| served.contains(&version)) => key,
        Ok(ApiKey::ApiVersions) => {
            return Ok(std::future::ready(respond(correlation_id, &versions::too_new(), 0)).boxed());
        }
        _ => return Err(Error::Protocol(format!("the gateway does not serve version {version} of API {number}"))),
    };
    let mut body = frame.clone();
    let header = RequestHeader::decode(&mut body, key.request_header_version(version));
    let header = header.map_err(|_| Error::Protocol(format!("the header of a {key:?} request is garbled")))?;
    let call = Call { session: session.clone(), header, version, key, frame, body };
    Ok(match key {
        ApiKey::ApiVersions => api_versions(call),
        ApiKey::Metadata => call.answer(metadata::answer)?,
        ApiKey::Fetch => call.answer(fetch::answer)?,
        ApiKey::ListOffsets => call.answer(offsets::list)?,
        ApiKey::OffsetForLeaderEpoch => call.answer(offsets::for_epoch)?,
        ApiKey::DescribeConfigs => call.answer(configs::answer)?,
        ApiKey::FindCoordinator => call.amend(addresses::in_find_coordinator),
        ApiKey::DescribeCluster => call.amend(addresses::in_describe_cluster),
        ApiKey::OffsetFetch => call.amend(offsets::without_hidden_topics),
        ApiKey::Produce => writes::produce(call).await?,
        ApiKey::CreateTopics => writes::create_topics(call)?,
        ApiKey::DeleteRecords => writes::delete_records(call)?,
        ApiKey::AddPartitionsToTxn => writes::add_partitions(call)?,
        ApiKey::SaslHandshake => {
            session.rights.lock().unwrap().clear();
            call.pass()
        }
        _ => call.pass(),
    })
}

fn api_versions(call: Call) -> Reply {
    let response = call.forward(true);
    async move {
        let frame = response.await?;
        // A broker that lacks this version says so in version 0.
        let is_refusal = frame.get(4..6) == Some(&versions::too_new().error_code.to_be_bytes());
        let version = if is_refusal { 0 } else { call.version };
        let offer: ApiVersionsResponse = connection::decode_response(frame, version)?;
        respond(call.header.correlation_id, &versions::narrow(offer), version)
    }
    .boxed()
}

fn respond<M: Encodable + HeaderVersion>(correlation_id: i32, response: &M, version: i16) -> Result<Option<Bytes>> {
    let header = ResponseHeader::default().with_correlation_id(correlation_id);
    Ok(Some(connection::frame(&header, response, version)?.slice(4..)))
}

impl Call {
    /// The error does not quote the decoder, which could quote the request.
    pub fn decode<R: Decodable>(&self) -> Result<R> {
        let decoded = shape::is_sound(self.key, self.version, &self.body)
            .then(|| R::decode(&mut self.body.clone(), self.version).ok());
        decoded.flatten().ok_or_else(|| {
            let (key, most) = (self.key, shape::MAX_ELEMENTS);
            Error::Protocol(format!("a {key:?} request is garbled, or lists more than {most} topics and partitions"))
        })
    }

    pub fn respond<M: Encodable + HeaderVersion>(&self, response: &M) -> Result<Option<Bytes>> {
        respond(self.header.correlation_id, response, self.version)
    }

    /// Sends the request to the broker as it came.
    pub fn forward(&self, is_answered: bool) -> impl Future<Output = Result<Bytes>> + use<> {
        self.session.relay.forward(self.frame.clone(), is_answered)
    }

    /// Neither the request nor the response is looked at.
    pub fn pass(&self) -> Reply {
        self.forward(true).map(|response| response.map(Some)).boxed()
    }

    /// Passes the request, and changes the response.
    fn amend<M, F>(self, change: impl FnOnce(Call, M) -> F + Send + 'static) -> Reply
    where
        M: Decodable + Encodable + HeaderVersion + Send,
        F: Future<Output = Result<M>> + Send,
    {
        let response = self.forward(true);
        async move {
            let response = connection::decode_response(response.await?, self.version)?;
            self.respond(&change(self.clone(), response).await?)
        }
        .boxed()
    }

    /// Works out the response once all earlier ones are written, as a broker would.
    fn answer<R, M, F>(self, serve: impl FnOnce(Call, R) -> F + Send + 'static) -> Result<Reply>
    where
        R: Decodable + Send + 'static,
        M: Encodable + HeaderVersion,
        F: Future<Output = Result<M>> + Send,
    {
        let request = self.decode()?;
        Ok(async move { self.respond(&serve(self.clone(), request).await?) }.boxed())
    }
}
