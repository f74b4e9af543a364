//! The gateway reads a sound request of any version as it was sent. A damaged one takes memory only by its length.

use arbitrary::{Result, Unstructured};
use causey::kafka::{connection, text};
use causey::view::gateway::request::{self, Incoming, Parsed};
use futures::executor::block_on;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;

use crate::draw;

/// The most memory that reading a request may take for each of its bytes, and besides.
const BYTES_PER_BYTE: u64 = 256;
const OVERHEAD_BYTES: u64 = 128 << 10;

pub fn holds(u: &mut Unstructured) -> Result<()> {
    let count = u.int_in_range(0..=3)?;
    match u.int_in_range(0..=8)? {
        0 => {
            let topic = fetch_request::FetchTopic::default().with_partitions(defaults(count));
            sent(u, FetchRequest::default().with_topics(vec![topic; count]))
        }
        1 => {
            let records = draw::nullable_bytes(u, 20)?.map(Into::into);
            let partition = produce_request::PartitionProduceData::default().with_records(records);
            let topic = produce_request::TopicProduceData::default().with_partition_data(vec![partition; count]);
            sent(u, ProduceRequest::default().with_topic_data(vec![topic; count]))
        }
        2 => {
            let topic = list_offsets_request::ListOffsetsTopic::default().with_partitions(defaults(count));
            sent(u, ListOffsetsRequest::default().with_topics(vec![topic; count]))
        }
        3 => {
            let topic = offset_for_leader_epoch_request::OffsetForLeaderTopic::default();
            let topics = vec![topic.with_partitions(defaults(count)); count];
            sent(u, OffsetForLeaderEpochRequest::default().with_topics(topics))
        }
        4 => sent(u, MetadataRequest::default().with_topics(Some(defaults(count)))),
        5 => {
            let resource = describe_configs_request::DescribeConfigsResource::default();
            let resources = vec![resource.with_configuration_keys(Some(defaults(count))); count];
            sent(u, DescribeConfigsRequest::default().with_resources(resources))
        }
        6 => {
            let topic = create_topics_request::CreatableTopic::default().with_assignments(defaults(count));
            sent(u, CreateTopicsRequest::default().with_topics(vec![topic.with_configs(defaults(count)); count]))
        }
        7 => {
            let topic = delete_records_request::DeleteRecordsTopic::default().with_partitions(defaults(count));
            sent(u, DeleteRecordsRequest::default().with_topics(vec![topic; count]))
        }
        _ => {
            let topic = add_partitions_to_txn_request::AddPartitionsToTxnTopic::default();
            let topics = vec![topic.with_partitions(defaults(count)); count];
            sent(u, AddPartitionsToTxnRequest::default().with_v3_and_below_topics(topics))
        }
    }
}

fn defaults<T: Clone + Default>(count: usize) -> Vec<T> {
    vec![T::default(); count]
}

fn sent<R: Request + PartialEq + std::fmt::Debug>(u: &mut Unstructured, sound: R) -> Result<()> {
    let served = request::served(ApiKey::try_from(R::KEY).unwrap()).unwrap();
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(u.int_in_range(served)?)
        .with_client_id(Some(text(&draw::text(u)?)));
    let wire = connection::frame(&header, &sound, header.request_api_version).unwrap();
    assert_eq!(receive(&wire), Some((header, sound)));

    let frame = draw::damaged(u, &wire[4..])?;
    let length = if u.int_in_range(0..=7)? == 7 { u.arbitrary()? } else { frame.len() as u32 };
    let wire = [&length.to_be_bytes()[..], &frame].concat();
    let used = allocation_counter::measure(|| drop(receive::<R>(&wire))).bytes_max;
    assert!(used <= OVERHEAD_BYTES + BYTES_PER_BYTE * wire.len() as u64, "{} bytes took {used}", wire.len());
    Ok(())
}

fn receive<R: Request>(mut wire: &[u8]) -> Option<(RequestHeader, R)> {
    match request::parse(block_on(request::read(&mut wire)).ok()?).ok()? {
        Incoming::Served(Parsed { key, version, header, body }) if key as i16 == R::KEY => {
            Some((header, request::decode(key, version, body).ok()?))
        }
        _ => None,
    }
}
