//! Questions about offsets. A view has its source's, so the source answers them.

use futures::future::join_all;
use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::offset_for_leader_epoch_response::{EpochEndOffset, OffsetForLeaderTopicResult};
use kafka_protocol::messages::{
    BrokerId, ListOffsetsRequest, ListOffsetsResponse, OffsetFetchResponse, OffsetForLeaderEpochRequest,
    OffsetForLeaderEpochResponse, TopicName,
};
use kafka_protocol::protocol::Request;
use uuid::Uuid;

use super::access::Access;
use super::catalog::Route;
use super::dispatch::Call;
use crate::kafka::admin::rights::Operation;
use crate::kafka::{ResponseError, Result, text};

const CONSUMER: BrokerId = BrokerId(-1);
const LOOKUP_TIMEOUT_MS: i32 = 30_000;

/// Asks about one topic at a time, since two views of one source would collide in one request. `build` makes the
/// request for the topic at an index, under the name that the broker knows.
async fn ask_each<R: Request>(
    call: &Call,
    names: Vec<&TopicName>,
    build: impl Fn(usize, TopicName) -> R,
) -> Result<Vec<Result<R::Response, ResponseError>>> {
    let topics: Vec<_> = names.iter().map(|name| (name.as_str(), Uuid::nil())).collect();
    let access = call.access(topics.into_iter(), Operation::Describe).await?;
    let (session, build, names) = (&call.session, &build, &names);
    let ask = |(at, access)| async move {
        Ok(match access {
            Access::Refused(code) => Err(code),
            Access::Passthrough => {
                Ok(session.relay.send(&call.header, &build(at, TopicName::clone(names[at])), call.version).await?)
            }
            Access::View(view) => {
                let request = build(at, text(&view.source));
                let response = async { session.gateway.client.broker(session.broker).await?.send(&request).await };
                response.await.map_err(|_| ResponseError::NotLeaderOrFollower)
            }
        })
    };
    join_all(access.into_iter().enumerate().map(ask)).await.into_iter().collect()
}

pub async fn list(call: Call, request: ListOffsetsRequest) -> Result<ListOffsetsResponse> {
    let answers = ask_each(&call, request.topics.iter().map(|topic| &topic.name).collect(), |at, name| {
        ListOffsetsRequest::default()
            .with_replica_id(CONSUMER)
            .with_isolation_level(request.isolation_level)
            .with_timeout_ms(LOOKUP_TIMEOUT_MS)
            .with_topics(vec![request.topics[at].clone().with_name(name)])
    });
    let answers = answers.await?;
    let topics = request.topics.iter().zip(answers).map(|(asked, answer)| {
        let mut partitions: Vec<_> = match answer {
            Ok(response) => response.topics.into_iter().flat_map(|topic| topic.partitions).collect(),
            Err(code) => {
                let refused = ListOffsetsPartitionResponse::default().with_error_code(code.code());
                asked.partitions.iter().map(|one| refused.clone().with_partition_index(one.partition_index)).collect()
            }
        };
        if call.version < 4 {
            partitions.iter_mut().for_each(|partition| partition.leader_epoch = -1);
        }
        ListOffsetsTopicResponse::default().with_name(asked.name.clone()).with_partitions(partitions)
    });
    Ok(ListOffsetsResponse::default().with_topics(topics.collect()))
}

pub async fn for_epoch(call: Call, request: OffsetForLeaderEpochRequest) -> Result<OffsetForLeaderEpochResponse> {
    let answers = ask_each(&call, request.topics.iter().map(|topic| &topic.topic).collect(), |at, name| {
        let topic = request.topics[at].clone().with_topic(name);
        OffsetForLeaderEpochRequest::default().with_replica_id(CONSUMER).with_topics(vec![topic])
    });
    let answers = answers.await?;
    let topics = request.topics.iter().zip(answers).map(|(asked, answer)| {
        let partitions = match answer {
            Ok(response) => response.topics.into_iter().flat_map(|topic| topic.partitions).collect(),
            Err(code) => {
                let refused = EpochEndOffset::default().with_error_code(code.code());
                asked.partitions.iter().map(|one| refused.clone().with_partition(one.partition)).collect()
            }
        };
        OffsetForLeaderTopicResult::default().with_topic(asked.topic.clone()).with_partitions(partitions)
    });
    Ok(OffsetForLeaderEpochResponse::default().with_topics(topics.collect()))
}

/// A group that moved to a view still has offsets on its old topic. Tools that describe it would wait for that
/// topic's metadata for ever.
pub async fn without_hidden_topics(call: Call, mut response: OffsetFetchResponse) -> Result<OffsetFetchResponse> {
    let catalog = call.session.gateway.catalog();
    response.topics.retain(|topic| catalog.shows(&topic.name));
    for group in &mut response.groups {
        let topics: Vec<_> = group.topics.iter().map(|topic| (topic.name.as_str(), topic.topic_id)).collect();
        let mut routes = call.routes(topics.into_iter()).await?.into_iter();
        group.topics.retain(|_| !matches!(routes.next(), Some(Route::Hidden)));
    }
    Ok(response)
}
