//! Corners of the protocol in which other proxies have failed.

use anyhow::{Result, ensure};
use causey::kafka::batch::{self, Builder, Compression, Headers};
use causey::kafka::{ResponseError, connection, text};
use causey_e2e::view::Gateway;
use causey_e2e::view::wire::{Wire, fetch};
use causey_e2e::{Kafka, eventually, unique};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, ApiVersionsResponse, DescribeClusterRequest, DescribeConfigsRequest,
    FindCoordinatorRequest, MetadataRequest, ProduceRequest,
};
use tokio::io::AsyncWriteExt;

use super::Setting;

#[tokio::test]
async fn too_new_api_versions_is_answered_in_version_0_and_the_retry_works() -> Result<()> {
    let gateway = Gateway::serving(Kafka::shared().await?, &[], &[]).await?;
    let mut wire = Wire::connect(&gateway.address).await?;
    wire.0.write_all(&[0, 0, 0, 11, 0, 18, 0, 99, 0, 0, 0, 7, 255, 255, 0]).await?;
    let refusal: ApiVersionsResponse = connection::decode_response(wire.frame().await?, 0)?;
    assert_eq!(refusal.error_code, ResponseError::UnsupportedVersion.code());
    let offer = wire.call(&ApiVersionsRequest::default(), 0).await?;
    let offers = |key: ApiKey| offer.api_keys.iter().any(|api| api.api_key == key as i16);
    assert!(offers(ApiKey::Fetch) && !offers(ApiKey::ShareFetch) && !offers(ApiKey::DeleteTopics));
    Ok(())
}

#[tokio::test]
async fn acks_0_pipelined_with_metadata_is_not_lost_on_an_immediate_close() -> Result<()> {
    let (kafka, topic) = (Kafka::shared().await?, unique("plain"));
    kafka.create_topic(&topic, 1, &[]).await?;
    let gateway = Gateway::serving(kafka, &[&topic], &[]).await?;
    let (mut builder, mut body) = (Builder::new(1000), Vec::new());
    batch::put_body(&mut body, None, Some(b"v"), Headers::NONE);
    builder.push(-1, &body);
    let (header, mut records) = builder.finish(Compression::None)?;
    header.stamp(&mut records);
    let partitions = vec![PartitionProduceData::default().with_records(Some(records.into()))];
    let data = TopicProduceData::default().with_name(text(&topic)).with_partition_data(partitions);
    let produce = ProduceRequest::default().with_acks(0).with_topic_data(vec![data]);

    let mut wire = Wire::connect(&gateway.address).await?;
    for _ in 0..20 {
        wire.write(&produce, 9).await?;
        assert_eq!(wire.call(&MetadataRequest::default(), 9).await?.brokers.len(), 1);
    }
    for _ in 0..80 {
        wire.write(&produce, 9).await?;
    }
    drop(wire);
    eventually("every record has arrived", async || {
        let end = kafka.watermarks(&topic).await?[0].end;
        ensure!(end == 100, "{end} have");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn every_address_is_the_gateways_and_configs_are_the_sources() -> Result<()> {
    let setting = Setting::new(1).await?;
    setting.kafka.set_topic_configs(&setting.source, &[("retention.ms", "123456789")]).await?;
    let gateway = setting.gateway().await?;
    let mut wire = Wire::connect(&gateway.address).await?;
    let port = i32::from(wire.0.peer_addr()?.port()) + 1;
    assert_eq!(wire.call(&MetadataRequest::default(), 12).await?.brokers[0].port, port);
    assert_eq!(wire.call(&DescribeClusterRequest::default(), 0).await?.brokers[0].port, port);
    eventually("both forms of FindCoordinator name the gateway", async || {
        let single = wire.call(&FindCoordinatorRequest::default().with_key(text("g")), 3).await?;
        let batched = wire.call(&FindCoordinatorRequest::default().with_coordinator_keys(vec![text("g")]), 4).await?;
        ensure!([single.port, batched.coordinators[0].port] == [port; 2], "{single:?} {batched:?}");
        Ok(())
    })
    .await?;

    let resource = |kind, name: &str| {
        let keys = Some(vec![text("retention.ms"), text("advertised.listeners")]);
        DescribeConfigsResource::default()
            .with_resource_type(kind)
            .with_resource_name(text(name))
            .with_configuration_keys(keys)
    };
    let request = DescribeConfigsRequest::default().with_resources(vec![resource(2, &setting.view), resource(4, "1")]);
    let results = wire.call(&request, 4).await?.results;
    assert_eq!(results[0].configs[0].value, Some(text("123456789")));
    assert_eq!(
        (results[1].error_code, results[1].configs.len()),
        (ResponseError::ClusterAuthorizationFailed.code(), 0)
    );
    Ok(())
}

#[tokio::test]
async fn stale_session_is_refused_and_a_garbled_request_ends_only_its_connection() -> Result<()> {
    let setting = Setting::new(1).await?;
    let gateway = setting.gateway().await?;
    let huge_list = [0, 0, 0, 14, 0, 3, 0, 1, 0, 0, 0, 7, 255, 255, 127, 255, 255, 255];
    for garbled in [&huge_list[..], &[0, 0, 0, 1, 0], b"GET / HTTP/1.1\r\n\r\n"] {
        let mut wire = Wire::connect(&gateway.address).await?;
        wire.0.write_all(garbled).await?;
        assert!(wire.frame().await.is_err());
    }
    let mut wire = Wire::connect(&gateway.address).await?;
    let request = fetch(&wire.describe(&setting.view).await?, 0, 100).with_session_id(5).with_session_epoch(3);
    assert_eq!(wire.call(&request, 13).await?.error_code, ResponseError::FetchSessionIdNotFound.code());
    Ok(())
}
