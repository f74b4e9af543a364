//! The experiment that judges migrations, without Causey: it must see no difference in a mere restart, and one in every
//! part when state is lost.

use anyhow::Result;
use causey_e2e::fixture::{Guarantee, PARTS, Protocol, Trial};
use causey_e2e::workload::{Workload, streams};
use causey_e2e::{Kafka, Namespace};

mod extended {
    use super::*;

    #[tokio::test]
    async fn app_restarted_under_traffic_agrees_with_an_uninterrupted_one() -> Result<()> {
        let namespace = Namespace::create("restart").await?;
        let trial = Trial::new(Kafka::shared().await?, 2, 1, |_| {}).await?;
        let app = Workload::deploy(&namespace, "StatefulSet", "shop", 1, streams(&trial.source)).await?;
        trial.build_state().await?;
        let flow = trial.traffic.flow();
        for replicas in [0, 1] {
            app.scale(replicas).await?;
            app.until_pods(replicas).await?;
        }
        flow.stop().await?;
        assert_eq!(app.starts(), 2);
        trial.finish(&trial.source).await?.ensure_same()
    }

    #[tokio::test]
    async fn app_that_keeps_its_offsets_but_no_state_differs_in_every_part() -> Result<()> {
        let kafka = Kafka::shared().await?;
        let trial =
            Trial::new(kafka, 2, 2, |app| (app.protocol, app.guarantee) = (Protocol::Streams, Guarantee::AtLeastOnce))
                .await?;
        let source = trial.source.start().await?;
        trial.build_state().await?;
        source.stop().await?;
        for input in trial.source.input_topics() {
            let committed = kafka.committed(&trial.source.id, input).await?;
            let offsets: Vec<_> =
                committed.iter().map(|(partition, at)| (*partition, at.offset, &*at.metadata)).collect();
            kafka.commit(&trial.target.id, input, &offsets).await?;
        }
        let _target = trial.target.start().await?;
        let differences = trial.finish(&trial.target).await?.differences;
        let unaffected: Vec<_> = PARTS.iter().filter(|part| !differences.contains_key(**part)).collect();
        assert!(unaffected.is_empty(), "{unaffected:?}");
        Ok(())
    }
}
