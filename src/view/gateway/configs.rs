//! DescribeConfigs. A view keeps its records as long as its source does, and says so.

use std::collections::HashSet;

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};

use super::dispatch::Call;
use crate::kafka::{ResponseError, Result, text};

const TOPIC: i8 = 2;
const FROM_THE_SOURCE: [&str; 7] = [
    "cleanup.policy",
    "delete.retention.ms",
    "max.message.bytes",
    "message.timestamp.type",
    "min.compaction.lag.ms",
    "retention.bytes",
    "retention.ms",
];

pub async fn answer(call: Call, mut request: DescribeConfigsRequest) -> Result<DescribeConfigsResponse> {
    let (gateway, catalog) = (&call.session.gateway, call.session.gateway.catalog());
    // A broker's own configs hold its address.
    let is_withheld =
        |asked: &mut DescribeConfigsResource| asked.resource_type != TOPIC || !catalog.shows(&asked.resource_name);
    let withheld: Vec<_> = request.resources.extract_if(.., is_withheld).collect();
    // A few bytes that repeat a name would bring all of its configs again.
    let mut seen = HashSet::new();
    request.resources.retain(|asked| seen.insert(asked.resource_name.clone()));
    let mut response = call.session.relay.send(&call.header, &request, call.version).await?;
    for result in response.results.iter_mut().filter(|result| result.error_code == 0) {
        let Some(view) = catalog.views.get(result.resource_name.as_str()) else { continue };
        let source = match gateway.client.topic_configs(&[&view.source]).await {
            Ok(mut found) => found.remove(&view.source).unwrap_or_default(),
            Err(error) => {
                result.error_code = error.code().unwrap_or(ResponseError::LeaderNotAvailable).code();
                result.configs.clear();
                continue;
            }
        };
        for config in result.configs.iter_mut().filter(|config| FROM_THE_SOURCE.contains(&config.name.as_str())) {
            config.value = source.effective.get(config.name.as_str()).map(|value| text(value));
            config.synonyms.clear();
        }
    }
    response.results.extend(withheld.into_iter().map(|asked| {
        let code = match asked.resource_type {
            TOPIC => ResponseError::UnknownTopicOrPartition,
            _ => ResponseError::ClusterAuthorizationFailed,
        };
        DescribeConfigsResult::default()
            .with_error_code(code.code())
            .with_error_message(None)
            .with_resource_type(asked.resource_type)
            .with_resource_name(asked.resource_name)
    }));
    Ok(response)
}
