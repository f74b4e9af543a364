//! Nothing that a view hides comes out of the gateway.

use anyhow::Result;
use causey::kafka::{ResponseError, connection, text};
use causey_e2e::kafka::send;
use causey_e2e::view::wire::{Wire, fetch};
use causey_e2e::view::{Gateway, view};
use causey_e2e::{Record, unique};
use kafka_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use kafka_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{
    DeleteRecordsRequest, FetchResponse, ListOffsetsRequest, MetadataRequest, ShareFetchRequest,
};
use serde_json::json;

use super::{SECRET, Setting, order, shown, values};

fn holds(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[tokio::test]
async fn no_version_of_fetch_returns_the_source_or_a_piece_of_it() -> Result<()> {
    let setting = Setting::new(1).await?;
    let producer = setting.kafka.producer(&[("batch.num.messages", "5")])?;
    send(&producer, &setting.source, (0..50).map(|id| order(id, ["FR", "US"][id % 2]))).await?;
    let gateway = setting.gateway().await?;
    let source = Wire::connect(setting.kafka.bootstrap()).await?.describe(&setting.source).await?;
    let mut wire = Wire::connect(&gateway.address).await?;
    let view = wire.describe(&setting.view).await?;
    for version in 4..=18 {
        // At this size the broker ends its response in the middle of a batch.
        wire.write(&fetch(&view, 0, 600), version).await?;
        let frame = wire.frame().await?;
        assert!(holds(&frame, &shown(0)) && !holds(&frame, SECRET) && !holds(&frame, "US"), "version {version}");

        wire.write(&fetch(&source, 0, 1 << 20), version).await?;
        let frame = wire.frame().await?;
        assert!(!holds(&frame, SECRET), "version {version}");
        let response: FetchResponse = connection::decode_response(frame, version)?;
        let absent = if version < 13 { ResponseError::UnknownTopicOrPartition } else { ResponseError::UnknownTopicId };
        assert_eq!(response.responses[0].partitions[0].error_code, absent.code());
    }
    wire.write(&ShareFetchRequest::default(), 1).await?;
    assert!(wire.frame().await.is_err(), "a request that is not served must end the connection");
    Ok(())
}

#[tokio::test]
async fn source_is_absent_from_metadata_and_offsets_even_when_its_view_is_gone() -> Result<()> {
    let setting = Setting::new(1).await?;
    let (kept, asked_for) = (unique("kept"), unique("unheard-of"));
    let globs = [&*setting.view, "__*", "causey.*"];
    let mut gateway = Gateway::serving(setting.kafka, &globs, &[setting.french(json!({}))]).await?;
    gateway.edit(&[view(&kept, &setting.statement(), json!({}))])?;
    gateway.until(&kept, "Serving").await?;

    let source = Wire::connect(setting.kafka.bootstrap()).await?.describe(&setting.source).await?;
    let mut wire = Wire::connect(&gateway.address).await?;
    for version in 0..=13 {
        let all = MetadataRequest::default().with_topics((version == 0).then(Vec::new));
        let listed = wire.call(&all, version).await?.topics;
        assert_eq!(Vec::from_iter(listed.into_iter().map(|topic| topic.name)), [Some(text(&kept))]);
        let named =
            [&setting.source, &asked_for].map(|name| MetadataRequestTopic::default().with_name(Some(text(name))));
        let described = wire.call(&MetadataRequest::default().with_topics(Some(named.into())), version).await?.topics;
        let codes: Vec<_> = described.iter().map(|topic| topic.error_code).collect();
        assert_eq!(codes, [ResponseError::UnknownTopicOrPartition.code(); 2]);
    }
    assert!(setting.kafka.topics(&asked_for).await?.is_empty(), "asking created the topic");

    let by_id = MetadataRequestTopic::default().with_name(None).with_topic_id(source.topic_id);
    wire.write(&MetadataRequest::default().with_topics(Some(vec![by_id])), 12).await?;
    assert!(!holds(&wire.frame().await?, &setting.source));

    let latest = vec![ListOffsetsPartition::default().with_timestamp(-1)];
    let topics = [&setting.source, &kept]
        .map(|name| ListOffsetsTopic::default().with_name(text(name)).with_partitions(latest.clone()));
    for version in 1..=11 {
        let response = wire.call(&ListOffsetsRequest::default().with_topics(topics.to_vec()), version).await?;
        let codes: Vec<_> = response.topics.iter().map(|topic| topic.partitions[0].error_code).collect();
        assert_eq!(codes, [ResponseError::UnknownTopicOrPartition.code(), 0]);
    }
    Ok(())
}

#[tokio::test]
async fn neither_a_view_nor_its_source_can_be_written() -> Result<()> {
    let setting = Setting::new(1).await?;
    setting.produce([order(0, "FR")]).await?;
    let gateway = setting.gateway().await?;
    let settings = [("bootstrap.servers", &*gateway.address), ("enable.idempotence", "false")];
    let refused = send(&setting.kafka.producer(&settings)?, &setting.view, [order(1, "FR")]).await.unwrap_err();
    assert!(refused.to_string().contains("TopicAuthorizationFailed"), "{refused}");
    let at_the_broker = setting.kafka.produce(&setting.view, [order(1, "FR")]).await.unwrap_err();
    assert!(at_the_broker.to_string().contains("MessageSizeTooLarge"), "{at_the_broker}");

    let mut wire = Wire::connect(&gateway.address).await?;
    for name in [&setting.view, &setting.source] {
        let all = vec![DeleteRecordsPartition::default().with_offset(-1)];
        let topics = vec![DeleteRecordsTopic::default().with_name(text(name)).with_partitions(all)];
        let response = wire.call(&DeleteRecordsRequest::default().with_topics(topics), 2).await?;
        assert_eq!(response.topics[0].partitions[0].error_code, ResponseError::TopicAuthorizationFailed.code());
    }
    assert_eq!(values(&gateway.read(setting.kafka, &setting.view).await?), [shown(0)]);
    Ok(())
}

#[tokio::test]
async fn keys_headers_and_tombstones_are_masked_or_dropped() -> Result<()> {
    let (setting, bare) = (Setting::new(1).await?, unique("bare"));
    let personal = Record { key: Some(SECRET.into()), ..order(0, "FR") };
    let personal = personal.with_header("trace", "t").with_header("user", SECRET).with_header("ip", SECRET);
    setting.produce([personal, Record::tombstone(SECRET)]).await?;
    let key = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "mask"}, "stringData": {"key": "0123456789abcdef\n"}});
    let masked = setting.french(json!({
        "key": "KEYED_HASH(record.key)", "headers": ["trace"], "maskedHeaders": ["user"], "tombstones": "PASS",
        "maskingKeySecretRef": {"name": "mask"},
    }));
    let dropped = view(&bare, &setting.statement(), json!({"key": null, "headers": []}));
    let gateway = Gateway::serving(setting.kafka, &[], &[key, masked, dropped]).await?;

    let hash = "59fa6a4dccc441a2ceb3d563296276a0a2293d927d294d695cca0ca3c3556b35";
    let read = async |topic| -> Result<Vec<Record>> {
        let records = gateway.read(setting.kafka, topic).await?.into_iter();
        Ok(records.map(|record| Record { partition: None, offset: 0, timestamp: None, ..record }).collect())
    };
    let expected =
        [Record::new(hash, shown(0)).with_header("trace", "t").with_header("user", hash), Record::tombstone(hash)];
    assert_eq!(read(&setting.view).await?, expected);
    assert_eq!(read(&bare).await?, [Record::keyless(shown(0))]);
    Ok(())
}
