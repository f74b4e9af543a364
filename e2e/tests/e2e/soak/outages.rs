//! What must not happen while a server is away.

use std::time::Duration;

use anyhow::{Result, ensure};
use causey_e2e::migration::{BareApp, Migration};
use causey_e2e::relay::Relay;
use causey_e2e::{Kafka, Namespace, Process, Record, eventually};
use serde_json::json;

#[tokio::test]
async fn migration_goes_on_copying_while_the_api_server_cannot_give_its_secret() -> Result<()> {
    let (kafka, namespace) = tokio::try_join!(Kafka::shared(), Namespace::create("outage"))?;
    let (app, (relay, kubeconfig)) = tokio::try_join!(BareApp::create(kafka, 1), Relay::to_kubernetes(&namespace))?;
    let (changelog, _member) = tokio::try_join!(app.add_store("totals", &[]), app.join(&app.id))?;
    let metadata = json!({"name": "registry", "annotations": {"causey.dev/allowed-hosts": "127.0.0.1"}});
    let data = json!({"username": "causey", "password": "unused"});
    namespace.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})).await?;
    let registry = json!({"url": format!("http://{}", relay.address), "secretRef": {"name": "registry"}});
    let spec = app.spec(json!({"desiredState": "Synced", "kafka": {"schemaRegistry": registry}}));
    let mut operator = namespace.causey(&["operator", "--namespace", namespace.name()]).await?;
    let mut operator = Process::spawn("outage-operator", operator.env("KUBECONFIG", kubeconfig))?;
    Migration::apply(&namespace, "orders", &spec).await?.until_ready().await?;

    let copying = async {
        // The first record changes the report, which wakes the reconciler.
        kafka.produce(&changelog, [Record::new("first", "1")]).await?;
        operator.until_logged("cannot reconcile").await?;
        kafka.produce(&changelog, [Record::new("second", "2")]).await?;
        eventually("both records are copied", async || {
            let copied = kafka.read(&app.target_changelog("totals")).await?;
            ensure!(copied.len() == 2, "the target has {copied:?}");
            Ok(())
        })
        .await
    };
    tokio::select! { biased; () = relay.refuse_for(Duration::MAX) => unreachable!(), outcome = copying => outcome }
}

mod extended {
    use anyhow::Result;
    use causey::kafka::{Client, Settings};
    use causey_e2e::migration::{BareApp, MigrationFile};
    use causey_e2e::process::output_with_input;
    use causey_e2e::view::Gateway;
    use causey_e2e::{Kafka, KafkaOptions, binary, run};
    use serde_json::json;

    #[tokio::test]
    async fn request_to_a_silent_api_server_is_given_up() -> Result<()> {
        // Only the kernel accepts.
        let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
        let kubeconfig = json!({
            "clusters": [{"name": "silent", "cluster": {"server": format!("http://{}", silent.local_addr()?)}}],
            "contexts": [{"name": "silent", "context": {"cluster": "silent"}}],
            "current-context": "silent",
        });
        let mut status = binary::command(&["status", "orders"]).await?;
        status.env("KUBECONFIG", run::scratch_file("kubeconfig", kubeconfig.to_string())?);
        let message = output_with_input(status, "").await?.failure(1)?;
        assert!(message.contains("request timed out"), "{message}");
        Ok(())
    }

    #[tokio::test]
    async fn journal_and_ledger_get_three_replicas_although_a_broker_is_down() -> Result<()> {
        let kafka = Kafka::private(KafkaOptions { brokers: 3, ..KafkaOptions::default() }).await?;
        let app = BareApp::create(&kafka, 1).await?;
        // A broker creates the transaction log only while it sees three.
        kafka.begin(&app.input, []).await?.abort().await?;
        kafka.stop_broker(3).await?;

        MigrationFile::write(&app.spec(json!({})))?.migrate().await?;
        Gateway::serving(&kafka, &[], &[]).await?;
        let client = Client::new(Settings::plain(kafka.bootstrap().split(',').next().unwrap()));
        for name in [&format!("causey.journal.{}", app.id), "causey.views"] {
            assert_eq!(client.topic(name).await?.map(|topic| topic.replication_factor()), Some(3), "{name}");
        }
        Ok(())
    }
}
