//! After a rollback, the source goes on as if it had only been restarted.

mod extended {
    use anyhow::Result;
    use causey::api::migration_status::Line;
    use causey_e2e::Kafka;
    use causey_e2e::fixture::Trial;

    use crate::migration::evidence::Traces;
    use crate::migration::live::{Live, few_parts};

    #[tokio::test]
    async fn at_open() -> Result<()> {
        let live = Live::begin(Kafka::shared().await?, 7, few_parts).await?;
        let migration = live.apply("Verified").await?;
        migration.until_waiting("WaitingForSourceToStop").await?;
        live.apps.source.scale(0).await?;
        migration.until_ready().await?;

        assert_eq!(migration.reach("RolledBack").await?.line()?.state, Line::Open);

        assert_eq!(live.apps.replicas().await?, (1, 0));
        assert!(Traces::of(live.trial.kafka, &live.trial.target.id).await?.is_nothing());
        live.judge().await
    }

    #[tokio::test]
    async fn at_risk_after_the_target_failed_on_its_first_record() -> Result<()> {
        let mut trial = Trial::new(Kafka::shared().await?, 2, 8, few_parts).await?;
        let cannot_read = "org.apache.kafka.common.serialization.Serdes$VoidSerde";
        trial.target.properties.insert("default.key.serde", cannot_read.to_owned());
        let live = Live::of(trial).await?;
        let migration = live.apply("CutOver").await?;
        migration.until_line(Line::AtRisk).await?;

        assert_eq!(migration.reach("RolledBack").await?.line()?.state, Line::AtRisk);

        assert_eq!(live.apps.replicas().await?, (1, 0));
        assert!(Traces::of(live.trial.kafka, &live.trial.target.id).await?.is_nothing());
        live.judge().await
    }
}
