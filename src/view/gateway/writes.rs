//! Requests that change a topic. Only passthrough topics may be changed: views are read-only.

use futures::FutureExt;
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::create_topics_response::CreatableTopicResult;
use kafka_protocol::messages::delete_records_response::{DeleteRecordsPartitionResult, DeleteRecordsTopicResult};
use kafka_protocol::messages::produce_request::TopicProduceData;
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, CreateTopicsRequest, CreateTopicsResponse,
    DeleteRecordsRequest, DeleteRecordsResponse, ProduceRequest, ProduceResponse, TopicName,
};
use kafka_protocol::protocol::{Encodable, HeaderVersion};

use super::catalog::Route;
use super::dispatch::Call;
use super::relay;
use super::session::Reply;
use crate::kafka::{Error, ResponseError, Result, connection, text};

const REFUSED: ResponseError = ResponseError::TopicAuthorizationFailed;
const WHY: &str = "only the gateway's passthroughTopics can be changed through it";

pub async fn produce(call: Call) -> Result<Reply> {
    let mut request: ProduceRequest = call.decode()?;
    let topics: Vec<_> = request.topic_data.iter().map(|topic| (topic.name.as_str(), topic.topic_id)).collect();
    let mut routes = call.routes(topics.into_iter()).await?.into_iter();
    let is_refused = |_: &mut TopicProduceData| !matches!(routes.next(), Some(Route::Passthrough));
    let refused: Vec<_> = request.topic_data.extract_if(.., is_refused).map(refusal).collect();
    let is_answered = request.acks != 0;
    let response = match refused.is_empty() {
        true => call.forward(is_answered).boxed(),
        false => call.session.relay.forward(relay::encode(&call.header, &request, call.version)?, is_answered).boxed(),
    };
    Ok(async move {
        let frame = response.await?;
        if !is_answered {
            // As with a broker, a closed connection is how such a producer learns of a failure.
            return if refused.is_empty() { Ok(None) } else { Err(Error::Protocol(WHY.into())) };
        }
        let mut response: ProduceResponse = connection::decode_response(frame, call.version)?;
        response.responses.extend(refused);
        let gateway = &call.session.gateway;
        response.node_endpoints.retain_mut(|node| gateway.advertise(node.node_id, &mut node.host, &mut node.port));
        call.respond(&response)
    }
    .boxed())
}

fn refusal(topic: TopicProduceData) -> TopicProduceResponse {
    let refused = PartitionProduceResponse::default()
        .with_error_code(REFUSED.code())
        .with_error_message(Some(text(WHY)))
        .with_base_offset(-1);
    let partitions = topic.partition_data.iter().map(|partition| refused.clone().with_index(partition.index));
    TopicProduceResponse::default()
        .with_partition_responses(partitions.collect())
        .with_name(topic.name)
        .with_topic_id(topic.topic_id)
}

/// Passes a request whose topics may all be changed, and refuses the whole of any other.
fn all_or_none<'t, M: Encodable + HeaderVersion>(
    call: &Call,
    mut topics: impl Iterator<Item = &'t TopicName>,
    refusal: impl FnOnce() -> M,
) -> Result<Reply> {
    let catalog = call.session.gateway.catalog();
    if topics.all(|topic| catalog.passes(topic)) {
        return Ok(call.pass());
    }
    Ok(std::future::ready(Ok(call.respond(&refusal())?)).boxed())
}

pub fn create_topics(call: Call) -> Result<Reply> {
    let request: CreateTopicsRequest = call.decode()?;
    let names = || request.topics.iter().map(|topic| &topic.name);
    all_or_none(&call, names(), || {
        let refused =
            CreatableTopicResult::default().with_error_code(REFUSED.code()).with_error_message(Some(text(WHY)));
        CreateTopicsResponse::default()
            .with_topics(names().map(|name| refused.clone().with_name(name.clone())).collect())
    })
}

pub fn delete_records(call: Call) -> Result<Reply> {
    let request: DeleteRecordsRequest = call.decode()?;
    all_or_none(&call, request.topics.iter().map(|topic| &topic.name), || {
        let refused = DeleteRecordsPartitionResult::default().with_error_code(REFUSED.code()).with_low_watermark(-1);
        let topics = request.topics.iter().map(|topic| {
            let partitions =
                topic.partitions.iter().map(|one| refused.clone().with_partition_index(one.partition_index));
            DeleteRecordsTopicResult::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        DeleteRecordsResponse::default().with_topics(topics.collect())
    })
}

pub fn add_partitions(call: Call) -> Result<Reply> {
    let topics = call.decode::<AddPartitionsToTxnRequest>()?.v3_and_below_topics;
    all_or_none(&call, topics.iter().map(|topic| &topic.name), || {
        let refused = AddPartitionsToTxnPartitionResult::default().with_partition_error_code(REFUSED.code());
        let topics = topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|index| refused.clone().with_partition_index(*index));
            AddPartitionsToTxnTopicResult::default()
                .with_name(topic.name.clone())
                .with_results_by_partition(partitions.collect())
        });
        AddPartitionsToTxnResponse::default().with_results_by_topic_v3_and_below(topics.collect())
    })
}
