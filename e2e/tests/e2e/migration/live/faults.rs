//! Cutovers during which something breaks.

mod extended {
    use std::time::Duration;

    use anyhow::{Result, ensure};
    use causey::api::migration_status::{Line, Phase};
    use causey_e2e::fixture::{Guarantee, Host, Trial};
    use causey_e2e::migration::{Migration, MigrationFile, Status, spec_for};
    use causey_e2e::{Kafka, KafkaOptions, eventually, java};

    use crate::migration::evidence::Traces;
    use crate::migration::live::{Live, few_parts};

    fn is_copying(status: &Status) -> bool {
        status.store("kv").is_ok_and(|store| store.records > 0)
    }

    /// Kills the operator each time that it has written one to four more records to the journal, or at a random
    /// instant soon after, until the desired state is reached. So the kills fall among the steps on any machine.
    async fn reach_while_killing(
        live: &mut Live<'_>,
        migration: &Migration,
        desired: &str,
        random: &mut fastrand::Rng,
    ) -> Result<usize> {
        let journal = format!("causey.journal.{}", live.trial.source.id);
        let client = crate::migration::evidence::client(live.trial.kafka);
        let written = async || {
            client.bounds(&[&journal], causey::kafka::Bound::End).await.map_or(0, |ends| ends.values().flatten().sum())
        };
        migration.desire(desired).await?;
        for kills in 0.. {
            let enough = written().await + random.i64(1..=6);
            let reached = eventually(&format!("the operator works towards {desired}"), async || {
                let status = migration.status().await;
                let reached = status.as_ref().is_ok_and(|status| status.is("Ready", "True"));
                ensure!(reached || written().await >= enough, "{}", status?);
                Ok(reached)
            })
            .await?;
            if reached {
                return Ok(kills);
            }
            tokio::time::sleep(Duration::from_millis(random.u64(..30))).await;
            live.scene.restart_operator().await?;
        }
        unreachable!("the range has no end")
    }

    #[tokio::test]
    async fn operator_is_killed_at_random_instants_in_every_phase() -> Result<()> {
        let (mut random, kafka) = (fastrand::Rng::with_seed(9), Kafka::shared().await?);
        let mut live = Live::begin(kafka, 9, |app| {
            few_parts(app);
            // Such a target restores the aborted records of the killed copiers too.
            app.guarantee = Guarantee::AtLeastOnce;
        })
        .await?;
        let migration = live.apply("Planned").await?;
        for desired in ["Synced", "CutOver", "Retired"] {
            reach_while_killing(&mut live, &migration, desired, &mut random).await?;
        }
        assert_eq!((live.apps.source.starts(), live.apps.target.starts()), (1, 1));
        live.judge().await
    }

    #[tokio::test]
    async fn frozen_operator_wakes_after_its_successor() -> Result<()> {
        let live = Live::begin(Kafka::shared().await?, 10, few_parts).await?;
        let migration = live.apply("Synced").await?;
        migration.until("copies", is_copying).await?;
        live.scene.operator.freeze()?;
        let mut successor = live.scene.namespace.operator().await?;
        migration.reach("CutOver").await?;
        migration.until_line(Line::Crossed).await?;

        live.scene.operator.thaw()?;
        live.until_progress(&live.trial.target).await?;
        successor.kill();

        migration.wipe_status().await?;
        assert_eq!(migration.until_ready().await?.line()?.state, Line::Crossed);
        assert_eq!((live.apps.source.starts(), live.apps.target.starts()), (1, 1));
        live.judge().await
    }

    #[tokio::test]
    async fn status_is_lost_before_and_after_the_cutover() -> Result<()> {
        let live = Live::begin(Kafka::shared().await?, 11, few_parts).await?;
        let migration = live.apply("Synced").await?;
        migration.until("copies", is_copying).await?;
        migration.wipe_status().await?;
        migration.until("copies again", is_copying).await?;
        migration.desire("CutOver").await?;
        live.apps.source.until_pods(0).await?;
        migration.delete().await?;

        let migration = live.apply("CutOver").await?;
        migration.until_ready().await?;
        live.until_progress(&live.trial.target).await?;
        migration.delete().await?;

        let status = live.apply("CutOver").await?.until_ready().await?;
        assert_eq!((status.phase, status.line()?.state), (Phase::CutOver, Line::Crossed));
        assert_eq!((live.apps.source.starts(), live.apps.target.starts()), (1, 1));
        live.judge().await
    }

    #[tokio::test]
    async fn broker_restarts_during_the_copy_and_again_during_the_cutover() -> Result<()> {
        let kafka = Kafka::private(KafkaOptions::default()).await?;
        let live = Live::begin(&kafka, 12, few_parts).await?;
        let migration = live.apply("Synced").await?;
        migration.until("copies", is_copying).await?;
        kafka.restart_broker(1).await?;
        live.until_progress(&live.trial.source).await?;

        migration.desire("CutOver").await?;
        live.apps.source.until_pods(0).await?;
        kafka.restart_broker(1).await?;

        migration.until_ready().await?;
        live.judge().await
    }

    #[tokio::test]
    async fn both_sides_are_compacted_and_keys_are_deleted_during_the_live_copy() -> Result<()> {
        let kafka = Kafka::shared().await?;
        let live = Live::begin(kafka, 13, |app| {
            app.parts = ["kv", "kv-timestamped", "fk-join"].into();
            app.properties
                .extend([("topic.segment.ms", "1000".to_owned()), ("topic.min.cleanable.dirty.ratio", "0".to_owned())]);
        })
        .await?;
        let migration = live.apply("Synced").await?;
        let copied = migration.until_ready().await?.store("kv")?.records;
        let [source, target] = [&live.trial.source, &live.trial.target].map(|app| format!("{}-kv-changelog", app.id));
        let bulk = kafka.watermarks(&target).await?;

        eventually("the target has followed a delete, and both sides are compacted", async || {
            let (source, target) = tokio::try_join!(kafka.read(&source), kafka.read(&target))?;
            let is_new =
                |record: &&causey_e2e::Record| record.offset >= bulk[record.partition.unwrap_or(0) as usize].end;
            ensure!(target.iter().filter(is_new).any(|record| record.value.is_none()), "no delete yet");
            let written = migration.status().await?.store("kv")?.records as usize;
            ensure!(
                written > copied as usize + 100 && source.len().max(target.len()) < written - 50,
                "{} and {} of {written}",
                source.len(),
                target.len()
            );
            Ok(())
        })
        .await?;

        migration.reach("CutOver").await?;
        live.judge().await
    }

    #[tokio::test]
    async fn exactly_once_source_crashes_in_a_transaction() -> Result<()> {
        let kafka = Kafka::shared().await?;
        let mut trial = Trial::new(kafka, 2, 14, few_parts).await?;
        trial.source.host = Host::private(java::SMALL_JVM).await?;
        trial.source.properties.insert("producer.transaction.timeout.ms", "15000".to_owned());
        let _source = trial.source.start().await?;
        trial.build_state().await?;
        let flow = trial.traffic.flow();
        let before = Traces::of(kafka, &trial.source.id).await?;
        eventually("the source is busy", async || {
            ensure!(Traces::of(kafka, &trial.source.id).await?.offsets != before.offsets, "it has not committed");
            Ok(())
        })
        .await?;
        trial.source.host.kill();

        let file = MigrationFile::write(&spec_for(&trial))?;
        eventually("the plan passes", async || file.perform(&["plan"]).await).await?;
        file.migrate().await?;

        let _target = trial.target.start().await?;
        flow.stop().await?;
        trial.finish(&trial.target).await?.ensure_same()
    }
}
