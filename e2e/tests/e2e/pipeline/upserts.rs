//! `keyFields` and tombstones.

use std::collections::BTreeMap;

use anyhow::Result;
use causey_e2e::Record;
use causey_e2e::pipeline::Rig;
use serde_json::json;

/// <https://github.com/Aiven-Open/jdbc-connector-for-apache-kafka/issues/287>
#[tokio::test]
async fn tombstone_deletes_if_asked_to_and_is_counted_either_way() -> Result<()> {
    for (deletes, left) in [(true, &["8"][..]), (false, &["7", "8"])] {
        let mut rig = Rig::new(1, "id int").await?;
        (rig.postgres_spec()["keyFields"], rig.postgres_spec()["deleteOnTombstone"]) = (json!(["id"]), deletes.into());
        rig.produce(super::ids([7, 8])).await?;
        let replica = rig.start().await?;
        rig.until_loaded().await?;
        rig.kafka.produce(&rig.topic, [Record::tombstone("7"), Record::new("8", "")]).await?;
        let totals = replica.until_report("has a reject", |report| report.totals.rejects == Some(1)).await?.totals;
        assert_eq!(totals.tombstones, Some(1));
        assert_eq!(rig.sql("SELECT * FROM orders ORDER BY id").await?, left);
        replica.stop().await?;
    }
    Ok(())
}

#[tokio::test]
async fn last_good_write_of_each_key_wins() -> Result<()> {
    let mut rig = Rig::new(3, "shop string, id int, version int").await?;
    rig.spec["source"]["keyFormat"] = "Json".into();
    (rig.postgres_spec()["keyFields"], rig.postgres_spec()["deleteOnTombstone"]) = (json!(["shop", "id"]), true.into());
    rig.sql("CREATE TABLE orders (shop text, id int, version int CHECK (version % 500 <> 1), UNIQUE (id, shop))")
        .await?;
    let (mut random, mut model, mut version) = (fastrand::Rng::with_seed(7), BTreeMap::new(), 1);
    // New keys alone, then the same keys again, then anything.
    for round in 0..3 {
        let records = (0..4000).map(|at| {
            version += 1;
            let id = if round < 2 { at } else { random.u32(..1500) };
            let key = json!({"shop": "lyon", "id": id});
            if round == 2 && random.u8(..4) == 0 {
                model.remove(&id);
                return Record::tombstone(key.to_string());
            }
            version += i32::from(round == 0 && version % 500 == 1);
            if version % 500 != 1 {
                model.insert(id, version);
            }
            Record::new(key.to_string(), json!({"shop": "lyon", "id": id, "version": version}).to_string())
        });
        rig.kafka.produce(&rig.topic, records).await?;
        rig.load().await?;
        let expected: Vec<String> = model.iter().map(|(id, version)| format!("{id}|{version}")).collect();
        assert!(rig.sql("SELECT id, version FROM orders ORDER BY id").await? == expected, "after round {round}");
    }
    assert_eq!(rig.sql("SELECT DISTINCT field FROM orders_rejects").await?, ["version"]);
    Ok(())
}
