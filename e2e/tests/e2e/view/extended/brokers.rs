//! Three brokers, whose leaders move while consumers read.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use causey::kafka::ResponseError;
use causey_e2e::kafka::send;
use causey_e2e::view::clients::Client;
use causey_e2e::view::wire::{Wire, fetch};
use causey_e2e::view::{Gateway, view};
use causey_e2e::{Kafka, KafkaOptions, eventually};
use kafka_protocol::messages::MetadataRequest;
use serde_json::json;

use crate::view::{Follower, order, shown};

const ROUND: usize = 600;

#[tokio::test(flavor = "multi_thread")]
async fn leaders_move_during_a_read_and_nothing_is_lost_or_repeated() -> Result<()> {
    let properties = vec!["leader.imbalance.check.interval.seconds=1".into(), "min.insync.replicas=2".into()];
    let kafka = Kafka::private(KafkaOptions { brokers: 3, properties, ..KafkaOptions::default() }).await?;
    kafka.create_topic("orders", 6, &[]).await?;
    let french = view("french", "SELECT id, country FROM orders WHERE country = 'FR'", json!({}));
    let gateway = Gateway::serving(&kafka, &[], &[french]).await?;
    let (producer, follower) = (kafka.producer(&[])?, Follower::new(&gateway.address, "c", &["french"], &[])?);
    let expected: BTreeSet<_> = (0..4 * ROUND).step_by(5).map(shown).collect();
    let produce = async |round: usize| {
        let country = |id| if id % 5 == 0 { "FR" } else { "US" };
        let ids = round * ROUND..(round + 1) * ROUND;
        send(&producer, "orders", ids.map(|id| order(id, country(id)).in_partition(id as i32 % 6))).await
    };
    let until_leaders = async |what: &str, holds: fn(BTreeSet<i32>) -> bool| {
        eventually(what, async || {
            let view = Wire::connect(&gateway.address).await?.describe("french").await?;
            ensure!(view.error_code == 0 && holds(view.partitions.iter().map(|one| one.leader_id.0).collect()));
            Ok(())
        })
        .await
    };
    let java = Client::Java("classic").read(&gateway.address, "french", "j", expected.len());
    let faults = async {
        let mut read = Vec::new();
        for round in 0..4 {
            match round {
                0 => {}
                1 => kafka.stop_broker(1).await?,
                2 => {
                    kafka.start_broker(1).await?;
                    until_leaders("broker 1 leads again", |leaders| leaders.contains(&1)).await?;
                }
                _ => kafka.kill_broker(2)?,
            }
            produce(round).await?;
            while read.len() < (round + 1) * ROUND / 5 {
                read.push(follower.next_despite_errors().await?.value_text());
            }
        }
        anyhow::Ok(read)
    };
    let (by_java, by_librdkafka) = tokio::try_join!(java, faults)?;
    assert_eq!(BTreeSet::from_iter(by_librdkafka), expected);
    assert_eq!(
        BTreeSet::from_iter(by_java.iter().filter_map(|line| Some(line.rsplit_once(' ')?.1.to_owned()))),
        expected
    );

    // A Fetch with an old leader epoch is told where the leader now is. That, too, must be the gateway.
    let mut wire = Wire::connect(&gateway.address).await?;
    let own_ports = (1..=3).map(|slot| Ok(i32::from(wire.0.peer_addr()?.port()) + slot)).collect::<Result<Vec<_>>>()?;
    assert!(wire.call(&MetadataRequest::default(), 12).await?.brokers.iter().all(|one| own_ports.contains(&one.port)));
    let described = wire.describe("french").await?;
    let moved = described.partitions.iter().find(|one| one.leader_epoch > 0).expect("leaders have moved");
    let mut request = fetch(&described, 0, 100);
    request.topics[0].partitions[0].partition = moved.partition_index;
    request.topics[0].partitions[0].current_leader_epoch = 0;
    let response = wire.call(&request, 16).await?;
    assert_eq!(response.responses[0].partitions[0].error_code, ResponseError::FencedLeaderEpoch.code());
    assert!(matches!(&response.node_endpoints[..], [leader] if own_ports.contains(&leader.port)), "{response:?}");
    Ok(())
}
