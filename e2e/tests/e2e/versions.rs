//! Earlier releases of Kafka and of Kafka Streams.

mod extended {
    use anyhow::Result;
    use causey::api::migration_status::Line;
    use causey_e2e::fixture::Trial;
    use causey_e2e::migration::{BareApp, Migration, MigrationFile, merged, spec_for};
    use causey_e2e::namespace::condition;
    use causey_e2e::pipeline::Rig;
    use causey_e2e::view::{Gateway, gateway_resource, view};
    use causey_e2e::workload::{Workload, streams};
    use causey_e2e::{Kafka, KafkaOptions, Namespace, Postgres, Process, Record, unique};
    use serde_json::{Value, json};

    const TOO_OLD: &str = "3.0.2";
    const OLDEST: &str = "3.1.2";
    const LAST_OF_3: &str = "3.9.1";

    async fn broker(release: &'static str) -> Result<Kafka> {
        Kafka::private(KafkaOptions { release: Some(release), ..KafkaOptions::default() }).await
    }

    /// Under live input and through the operator, to the end.
    async fn migrate(kafka: &Kafka) -> Result<()> {
        let parts = ["kv", "session", "outer-join", "rekeyed-final"];
        let trial = Trial::new(kafka, 2, 31, |app| app.parts = parts.into()).await?;
        let namespace = Namespace::create("versions").await?;
        let _operator = namespace.operator().await?;
        let source = Workload::deploy(&namespace, "Deployment", "old", 1, streams(&trial.source)).await?;
        let target = Workload::deploy(&namespace, "Deployment", "new", 0, streams(&trial.target)).await?;
        trial.build_state().await?;
        let flow = trial.traffic.flow();
        let changes = json!({
            "desiredState": "Retired",
            "source": {"workloadRef": source.reference()},
            "target": {"workloadRef": target.reference()},
        });
        let migration = Migration::apply(&namespace, "orders", &merged(spec_for(&trial), changes)).await?;
        assert_eq!(migration.until_ready().await?.line()?.state, Line::Crossed);
        assert!(kafka.topics(&format!("{}-kv-", trial.source.id)).await?.is_empty());
        flow.stop().await?;
        trial.finish(&trial.target).await?.ensure_same()
    }

    async fn roll_back(kafka: &Kafka) -> Result<()> {
        let app = BareApp::create(kafka, 2).await?;
        kafka.produce(&app.add_store("totals", &[]).await?, [Record::new("key", "value")]).await?;
        let file = MigrationFile::write(&app.spec(json!({})))?;
        file.migrate().await?;
        assert_eq!(kafka.read(&app.target_changelog("totals")).await?.len(), 1);
        file.perform(&["rollback"]).await?;
        assert!(kafka.topics(&app.target).await?.is_empty());
        assert!(kafka.committed(&app.target, &app.input).await?.is_empty());
        Ok(())
    }

    /// Of one topic, which holds an aborted transaction.
    async fn view_and_load(kafka: &Kafka) -> Result<()> {
        let rig = Rig::on(kafka, Postgres::shared().await?, 1, "id int").await?;
        let order = |id, country| Record::keyless(json!({"id": id, "country": country}).to_string());
        kafka.begin(&rig.topic, [order(1, "FR")]).await?.abort().await?;
        kafka.begin(&rig.topic, [order(2, "FR"), order(3, "DE")]).await?.commit().await?;
        kafka.produce(&rig.topic, [order(4, "FR"), order(5, "DE")]).await?;
        rig.load().await?;
        assert_eq!(rig.sql("SELECT id FROM orders ORDER BY id").await?, ["2", "3", "4", "5"]);
        assert_eq!(kafka.committed(&rig.group, &rig.topic).await?[&0].offset, 7);

        let name = unique("french");
        let french = view(&name, &format!("SELECT id FROM \"{}\" WHERE country = 'FR'", rig.topic), json!({}));
        let shown = Gateway::serving(kafka, &[], &[french]).await?.read(kafka, &name).await?;
        assert_eq!(Vec::from_iter(shown.iter().map(Record::value_text)), [r#"{"id":2}"#, r#"{"id":4}"#]);
        Ok(())
    }

    async fn every_kind_works_on(release: &'static str) -> Result<()> {
        let kafka = broker(release).await?;
        tokio::try_join!(migrate(&kafka), roll_back(&kafka), view_and_load(&kafka)).map(drop)
    }

    #[tokio::test]
    async fn every_kind_works_on_the_oldest_supported_broker() -> Result<()> {
        every_kind_works_on(OLDEST).await
    }

    #[tokio::test]
    async fn every_kind_works_on_the_last_3x_broker() -> Result<()> {
        every_kind_works_on(LAST_OF_3).await
    }

    #[tokio::test]
    async fn every_kind_refuses_an_older_broker_and_names_the_version_that_it_needs() -> Result<()> {
        let (kafka, namespace) = tokio::try_join!(broker(TOO_OLD), Namespace::create("versions"))?;
        let (app, _operator) = (BareApp::create(&kafka, 1).await?, namespace.operator().await?);
        let rig = Rig::on(&kafka, Postgres::shared().await?, 1, "id int").await?;
        Migration::apply(&namespace, "orders", &app.spec(json!({}))).await?;
        namespace.apply(format!("{}---\n{}", rig.manifest(), gateway_resource(kafka.bootstrap())?)).await?;

        for (plural, name) in [("migrations", "orders"), ("pipelines", "orders"), ("viewgateways", "default")] {
            let is_refused = |object: &Value| condition(object, "Stalled")["reason"] == "KafkaTooOld";
            let refused = namespace.wait_until(plural, name, "it is refused", is_refused).await?;
            assert!(condition(&refused, "Stalled")["message"].to_string().contains("Kafka 3.1 or later"), "{refused}");
        }
        assert!(kafka.topics("causey").await?.is_empty(), "it refuses before it writes anything");
        Ok(())
    }

    #[tokio::test]
    async fn state_of_every_store_moves_from_streams_3_to_streams_4() -> Result<()> {
        let mut trial = Trial::new(Kafka::shared().await?, 2, 32, |_| {}).await?;
        trial.source.leave_group = false;
        let mut old = Process::spawn("streams-3", &mut trial.source.command_on(Some(LAST_OF_3)).await?)?;
        trial.build_state().await?;
        old.terminate().await?;

        let (namespace, spec) = (Namespace::create("versions").await?, spec_for(&trial));
        let _operator = namespace.operator().await?;
        Migration::apply(&namespace, "orders", &spec).await?.until_ready().await?;
        trial.restart_control().await?;
        let _new = trial.target.start().await?;
        trial.finish(&trial.target).await?.ensure_same()
    }
}
