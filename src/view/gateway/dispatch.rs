//! Hands each request to what serves it.

use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use super::request::{self, Incoming, Parsed};
use super::session::{Reply, Session};
use super::{addresses, configs, fetch, metadata, offsets, versions, writes};
use crate::kafka::{Result, connection};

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
    let Parsed { key, version, header, body } = match request::parse(frame.clone())? {
        Incoming::Served(parsed) => parsed,
        Incoming::TooNew { correlation_id } => {
            return Ok(std::future::ready(respond(correlation_id, &versions::too_new(), 0)).boxed());
        }
    };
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
    pub fn decode<R: Decodable>(&self) -> Result<R> {
        request::decode(self.key, self.version, self.body.clone())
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
