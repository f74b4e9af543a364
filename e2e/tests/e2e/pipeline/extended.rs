//! Exactly once, whatever fails.

use std::time::Duration;

use anyhow::{Result, ensure};
use causey_e2e::kafka::send;
use causey_e2e::pgbouncer::PgBouncer;
use causey_e2e::pipeline::Rig;
use causey_e2e::{Kafka, KafkaOptions, Postgres, Record, eventually};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::ids;

const FIELDS: &str = "id bigint, part int $partition, position bigint $offset";

/// It has no key, so that nothing but Causey keeps a repeat out.
const TABLE: &str = "CREATE TABLE orders (id bigint CHECK (id % 1009 <> 0), part int, position bigint)";

/// Causey refuses some of these, and [`TABLE`] others.
fn record(id: i64) -> Record {
    Record::new(id.to_string(), if id % 211 == 0 { json!({"id": "x"}) } else { json!({"id": id}) }.to_string())
}

async fn assert_each_offset_once(rig: &Rig<'_>) -> Result<()> {
    rig.until_loaded().await?;
    let logs = rig.kafka.watermarks(&rig.topic).await?;
    let whole = |(part, log): (i32, &std::ops::Range<i64>)| format!("{part}|{0}|{0}|0|{1}", log.end, log.end - 1);
    let found = "SELECT part, count(*), count(DISTINCT position), min(position), max(position) FROM \
                 (SELECT part, position FROM orders UNION ALL SELECT kafka_partition, kafka_offset FROM orders_rejects) t \
                 GROUP BY part ORDER BY part";
    assert_eq!(rig.sql(found).await?, (0..).zip(&logs).map(whole).collect::<Vec<_>>());
    let wrongly_rejected = "SELECT count(*) FROM orders_rejects, CAST(convert_from(key, 'UTF8') AS bigint) id \
                            WHERE id % 211 <> 0 AND id % 1009 <> 0";
    let counted = "SELECT sum(rows_loaded) = (SELECT count(*) FROM orders) FROM causey_offsets";
    assert_eq!(rig.sql(&format!("{wrongly_rejected}; {counted}")).await?, ["0", "t"]);
    Ok(())
}

/// Waits until every partition has been loaded further than it is now.
async fn until_all_advance(rig: &Rig<'_>) -> Result<()> {
    let stored = async || rig.sql("SELECT next_offset FROM causey_offsets ORDER BY partition").await;
    let before = eventually("the offsets table exists", stored).await?;
    eventually("every partition advances", async || {
        let now = stored().await?;
        ensure!(
            !now.is_empty() && now.iter().zip(&before).all(|(a, b)| a != b),
            "they went from {before:?} to {now:?}"
        );
        Ok(())
    })
    .await
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Freeze,
    RestartPostgres,
    CrashPostgres,
    RestartKafka,
}

/// `CAUSEY_SEED` gives another schedule.
#[tokio::test]
async fn two_replicas_load_each_offset_once_through_kills_freezes_and_restarts() -> Result<()> {
    let seed = std::env::var("CAUSEY_SEED").map_or(Ok(1), |seed| seed.parse())?;
    let (kafka, mut postgres) = tokio::try_join!(Kafka::private(KafkaOptions::default()), Postgres::private(&[]))?;
    let mut rig = Rig::on(&kafka, &postgres, 4, FIELDS).await?;
    rig.sql(TABLE).await?;
    let (producer, topic, done) = (kafka.producer(&[])?, rig.topic.clone(), CancellationToken::new());
    let input = async {
        let mut pace = tokio::time::interval(Duration::from_millis(20));
        pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        for first in (0..).step_by(100).take_while(|_| !done.is_cancelled()) {
            send(&producer, &topic, (first..first + 100).map(record)).await?;
            pace.tick().await;
        }
        anyhow::Ok(())
    };
    let faults = async {
        use Fault::*;
        let mut replicas = [rig.start().await?, rig.start().await?];
        let mut random = fastrand::Rng::with_seed(seed);
        let mut schedule =
            [Kill, Kill, Kill, Freeze, Freeze, RestartPostgres, CrashPostgres, CrashPostgres, RestartKafka];
        random.shuffle(&mut schedule);
        for fault in schedule {
            until_all_advance(&rig).await?;
            // Not a wait for anything: it varies the point in the work at which the fault falls.
            tokio::time::sleep(Duration::from_millis(random.u64(..1500))).await;
            let victim = &mut replicas[random.usize(..2)];
            println!("seed {seed}: {fault:?}");
            match fault {
                Kill => {
                    victim.0.kill();
                    *victim = rig.start().await?;
                }
                Freeze => {
                    victim.0.freeze()?;
                    until_all_advance(&rig).await?;
                    until_all_advance(&rig).await?;
                    victim.0.thaw()?;
                }
                RestartPostgres => postgres.restart().await?,
                CrashPostgres => {
                    postgres.crash().await?;
                    postgres.start().await?;
                }
                RestartKafka => kafka.restart_broker(1).await?,
            }
            rig.database = postgres.connect(&rig.database_name).await?;
        }
        until_all_advance(&rig).await?;
        done.cancel();
        Ok(replicas)
    };
    let ((), replicas) = tokio::try_join!(input, faults)?;
    assert_each_offset_once(&rig).await?;
    for replica in replicas {
        replica.until("Consuming").await?;
        replica.stop().await?;
    }
    Ok(())
}

/// <https://github.com/ClickHouse/ClickHouse/issues/7259>
#[tokio::test]
async fn replica_frozen_inside_its_transaction_is_replaced_and_wakes_harmlessly() -> Result<()> {
    let rig = Rig::new(1, FIELDS).await?;
    // The first COPY never ends, as when its client freezes halfway, so no timeout frees its locks.
    rig.sql(&format!(
        "{TABLE}; CREATE SEQUENCE tries; CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN IF nextval('tries') = 50 THEN PERFORM pg_sleep(3600); END IF; RETURN NEW; END $$;
         CREATE TRIGGER hang BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION hang()"
    ))
    .await?;
    rig.kafka.produce(&rig.topic, (1..=100).map(record)).await?;
    let frozen = rig.start().await?;
    rig.until_sql("SELECT last_value FROM tries", &["50"]).await?;
    frozen.0.freeze()?;

    let successor = rig.start().await?;
    rig.until_loaded().await?;
    rig.kafka.produce(&rig.topic, (101..=200).map(record)).await?;
    frozen.0.thaw()?;
    frozen.until("Consuming").await?;
    successor.stop().await?;
    rig.kafka.produce(&rig.topic, (201..=300).map(record)).await?;
    assert_each_offset_once(&rig).await?;
    frozen.stop().await
}

/// <https://github.com/confluentinc/kafka-connect-jdbc/issues/515>
#[tokio::test]
async fn database_outage_is_waited_out_while_lag_shows() -> Result<()> {
    let mut postgres = Postgres::private(&[]).await?;
    let mut rig = Rig::on(Kafka::shared().await?, &postgres, 1, "id int").await?;
    let replica = rig.start().await?;
    rig.produce(ids(1..=40)).await?;
    replica.until_report("has loaded 40 rows", |report| report.totals.rows_loaded == Some(40)).await?;
    postgres.stop().await?;
    rig.produce(ids(41..=100)).await?;
    let waits = |report: &causey::pipeline::Report| {
        report.health.reason == "DatabaseUnavailable" && report.totals.lag == Some(60)
    };
    replica.until_report("waits with a lag of 60", waits).await?;
    postgres.start().await?;
    rig.database = postgres.connect(&rig.database_name).await?;
    rig.until_loaded().await?;
    let counts = "SELECT count(*), count(DISTINCT id) FROM orders; SELECT count(*) FROM orders_rejects";
    assert_eq!(rig.sql(counts).await?, ["100|100", "0"]);
    replica.until("Consuming").await?;
    replica.stop().await
}

#[tokio::test]
async fn replicas_share_a_pgbouncer_in_transaction_mode() -> Result<()> {
    let pooler = PgBouncer::start(Postgres::shared().await?).await?;
    for keys in [json!([]), json!(["id"])] {
        let mut rig = Rig::new(4, FIELDS).await?;
        rig.secret["uri"] = pooler.uri(&rig.database_name).into();
        rig.sql(&format!("{TABLE}; CREATE UNIQUE INDEX ON orders (id)")).await?;
        rig.postgres_spec()["keyFields"] = keys;
        let replicas = [rig.start().await?, rig.start().await?];
        for first in (0..30_000).step_by(3000) {
            rig.kafka.produce(&rig.topic, (first..first + 3000).map(record)).await?;
        }
        assert_each_offset_once(&rig).await?;
        for replica in replicas {
            let log = replica.0.log()?;
            assert!(!log.contains("Database"), "it met an error on the way: {log}");
            replica.stop().await?;
        }
        rig.suspend().await?;
    }
    Ok(())
}
