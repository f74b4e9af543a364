//! Requests of a chosen version on a bare socket, for what no stock client can be made to send.

use anyhow::Result;
use bytes::Bytes;
use causey::kafka::{connection, text};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{FetchRequest, MetadataRequest, RequestHeader};
use kafka_protocol::protocol::Request;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::wait::PATIENCE;

pub struct Wire(pub TcpStream);

impl Wire {
    pub async fn connect(address: &str) -> Result<Self> {
        Ok(Self(TcpStream::connect(address).await?))
    }

    pub async fn write<R: Request>(&mut self, request: &R, version: i16) -> Result<()> {
        let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
        Ok(self.0.write_all(&connection::frame(&header, request, version)?).await?)
    }

    /// The next response, undecoded.
    pub async fn frame(&mut self) -> Result<Bytes> {
        Ok(tokio::time::timeout(PATIENCE, connection::read_frame(&mut self.0, 1 << 30)).await??)
    }

    pub async fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        self.write(request, version).await?;
        Ok(connection::decode_response(self.frame().await?, version)?)
    }

    pub async fn describe(&mut self, topic: &str) -> Result<MetadataResponseTopic> {
        let topics = vec![MetadataRequestTopic::default().with_name(Some(text(topic)))];
        let request = MetadataRequest::default().with_topics(Some(topics)).with_allow_auto_topic_creation(false);
        Ok(self.call(&request, 12).await?.topics.remove(0))
    }
}

/// A Fetch of partition 0, for any version: it has both the topic's name and its id.
pub fn fetch(topic: &MetadataResponseTopic, offset: i64, max_bytes: i32) -> FetchRequest {
    let partition = FetchPartition::default().with_fetch_offset(offset).with_partition_max_bytes(max_bytes);
    let topic = FetchTopic::default().with_topic(topic.name.clone().unwrap_or_default()).with_topic_id(topic.topic_id);
    FetchRequest::default().with_topics(vec![topic.with_partitions(vec![partition])])
}
