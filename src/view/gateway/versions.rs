//! Which requests the gateway serves, and in which versions. Clients are told of no others, and any other ends the
//! connection, so an API that a later Kafka adds cannot become a way round the views.

use std::ops::RangeInclusive;

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsResponse};

use crate::kafka::ResponseError;

pub fn served(key: ApiKey) -> Option<RangeInclusive<i16>> {
    use ApiKey::*;
    let known = key.valid_versions();
    match key {
        // After version 0, tokens would follow with no header.
        SaslHandshake => Some(1..=known.max),
        // Later versions are for brokers.
        AddPartitionsToTxn => Some(known.min..=3),
        ApiVersions
        | SaslAuthenticate
        | Metadata
        | DescribeCluster
        | FindCoordinator
        | DescribeConfigs
        | Fetch
        | ListOffsets
        | OffsetForLeaderEpoch
        | Produce
        | CreateTopics
        | DeleteRecords
        | InitProducerId
        | AddOffsetsToTxn
        | EndTxn
        | TxnOffsetCommit
        | OffsetCommit
        | OffsetFetch
        | OffsetDelete
        | JoinGroup
        | SyncGroup
        | Heartbeat
        | LeaveGroup
        | DescribeGroups
        | ListGroups
        | DeleteGroups
        | ConsumerGroupHeartbeat
        | ConsumerGroupDescribe
        | StreamsGroupHeartbeat
        | StreamsGroupDescribe
        | StreamsGroupTopologyDescriptionUpdate
        | ListPartitionReassignments => Some(known.min..=known.max),
        _ => None,
    }
}

/// Narrows a broker's offer to what is served.
pub fn narrow(mut offer: ApiVersionsResponse) -> ApiVersionsResponse {
    offer.api_keys.retain_mut(|api| {
        let Some((key, ours)) = ApiKey::try_from(api.api_key).ok().and_then(|key| Some((key, served(key)?))) else {
            return false;
        };
        // librdkafka turns off compression and SASL unless version 0 of these is listed. Brokers list it for that.
        if !matches!(key, ApiKey::Produce | ApiKey::SaslHandshake) {
            api.min_version = api.min_version.max(*ours.start());
        }
        api.max_version = api.max_version.min(*ours.end());
        api.min_version <= api.max_version
    });
    offer
}

/// The answer, to be sent as version 0, to a client that asks in a version too new to read.
pub fn too_new() -> ApiVersionsResponse {
    let known = ApiKey::ApiVersions.valid_versions();
    let own = ApiVersion::default().with_api_key(ApiKey::ApiVersions as i16).with_max_version(known.max);
    ApiVersionsResponse::default().with_error_code(ResponseError::UnsupportedVersion.code()).with_api_keys(vec![own])
}
