use anyhow::Result;
use causey_e2e::migration::{BareApp, Migration, manifest, merged};
use causey_e2e::pipeline::Rig;
use causey_e2e::view::{Gateway, gateway_resource, view};
use causey_e2e::{Namespace, Output, Postgres, Record, binary, run, unique};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::x509::X509;
use serde_json::{Value, json};

use super::broker::{PASSWORD, Secured, TYPES};

/// An app with one store, and the ACLs for migrating it that `keep` lets through.
async fn app_for(secured: &'static Secured, user: &str, keep: impl Fn(&str, &str) -> bool) -> Result<BareApp<'static>> {
    let mut app = BareApp::create(&secured.kafka, 1).await?;
    app.target = unique("new");
    secured.kafka.produce(&app.add_store("state", &[]).await?, [Record::new("key", "value")]).await?;
    secured
        .grant(user, "Migration", &[("<source>", &app.id), ("<target>", &app.target), ("<input>", &app.input)], keep)
        .await?;
    Ok(app)
}

async fn causey(command: &str, documents: &[Value]) -> Result<Output> {
    let file = run::scratch_file(
        "secured.yaml",
        String::from_iter(documents.iter().map(|document| format!("---\n{document}\n"))),
    )?;
    binary::run(&command.split(' ').chain(["-c", &file.to_string_lossy()]).collect::<Vec<_>>()).await
}

async fn migrate(secured: &Secured, command: &str, spec: &Value, password: &str) -> Result<Output> {
    causey(command, &[&secured.secrets(password)[..], &[manifest("secured", spec)]].concat()).await
}

#[tokio::test]
async fn a_migration_signs_in_every_way_with_the_least_acls() -> Result<()> {
    let secured = Secured::shared().await?;
    for kind in TYPES {
        let app = app_for(secured, kind, |_, _| true).await?;
        let spec = app.spec(json!({"kafka": secured.connection(kind)}));
        // The spot check is librdkafka's way in.
        assert!(
            migrate(secured, "verify", &spec, PASSWORD).await?.success()?.contains("librdkafka reads 2 records"),
            "{kind}"
        );
        migrate(secured, "rollback", &spec, PASSWORD).await?.success()?;
        assert!(secured.kafka.topics(&app.target).await?.is_empty());
        if kind != "Tls" {
            let refused = migrate(secured, "plan", &spec, "wrong-password").await?;
            assert!(
                !format!("{refused:?}").contains("wrong-password") && refused.failure(1)?.contains("cannot sign in"),
                "{kind}"
            );
        }
    }
    Ok(())
}

#[tokio::test]
async fn plan_names_a_missing_permission() -> Result<()> {
    let secured = Secured::shared().await?;
    for (resource, operation, expected) in [
        ("<source>-*", "", "stores could be hidden"),
        ("<target>-*", "AlterConfigs", "lacks AlterConfigs on topic new-"),
        ("<target>", "Delete", "lacks Delete on group new-"),
        ("causey.journal.<source>", "Write", "lacks Write on transactional id causey.journal."),
    ] {
        let app =
            app_for(secured, "Plain", |name, granted| name != resource || !granted.starts_with(operation)).await?;
        let refusal = migrate(secured, "plan", &app.spec(json!({"kafka": secured.connection("Plain")})), PASSWORD)
            .await?
            .failure(1)?;
        assert!(refusal.contains(expected), "{refusal}");
    }
    Ok(())
}

#[tokio::test]
async fn a_broker_that_is_not_trusted_or_not_allowed_gets_no_password() -> Result<()> {
    let secured = Secured::shared().await?;
    let spec = app_for(secured, "Plain", |_, _| true).await?.spec(json!({"kafka": secured.connection("Plain")}));
    let untrusting = merged(spec.clone(), json!({"kafka": {"tls": {"caSecretRef": null}}}));
    assert!(
        migrate(secured, "plan", &untrusting, PASSWORD)
            .await?
            .failure(1)?
            .contains("TLS failed (self-signed certificate)")
    );
    let elsewhere = merged(
        spec,
        json!({"kafka": {"bootstrapServers": secured.kafka.listener("SASL").replace("127.0.0.1", "localhost")}}),
    );
    assert!(
        migrate(secured, "plan", &elsewhere, PASSWORD).await?.failure(2)?.contains("may not be sent to localhost:")
    );
    Ok(())
}

#[tokio::test]
async fn the_operator_picks_up_a_rotated_secret_and_retires_with_the_least_acls() -> Result<()> {
    let (secured, namespace) = tokio::try_join!(Secured::shared(), Namespace::create("secured"))?;
    let (app, operator) = tokio::try_join!(app_for(secured, "ScramSha512", |_, _| true), namespace.operator())?;
    for secret in secured.secrets("outdated-password") {
        namespace.apply(secret).await?;
    }
    let migration =
        Migration::apply(&namespace, "secured", &app.spec(json!({"kafka": secured.connection("ScramSha512")}))).await?;
    migration.until_stalled("AuthenticationFailed").await?;
    namespace.apply(&secured.secrets(PASSWORD)[0]).await?;
    migration.until_ready().await?;

    secured.kafka.commit(&app.target, &app.input, &[(0, 9, "")]).await?;
    migration.reach("Retired").await?;
    assert!(secured.kafka.topics(&app.id).await?.is_empty());
    let told =
        format!("{:?} {:?} {}", namespace.list("migrations").await?, namespace.list("events").await?, operator.log()?);
    assert!(!told.contains(PASSWORD) && !told.contains("outdated-password"));
    Ok(())
}

#[tokio::test]
async fn the_vendors_file_signs_in_with_javas_properties() -> Result<()> {
    let secured = Secured::shared().await?;
    let (certificate, key) = (
        X509::from_pem(secured.client.certificate.as_bytes())?,
        PKey::private_key_from_pem(secured.client.key.as_bytes())?,
    );
    let keystore =
        run::scratch_file("user.p12", Pkcs12::builder().cert(&certificate).pkey(&key).build2("store")?.to_der()?)?;
    let trust = json!({"ssl.truststore.type": "PEM", "ssl.truststore.certificates": secured.server.certificate.replace('\n', " ")});
    let jaas = format!(
        "org.apache.kafka.common.security.scram.ScramLoginModule required username=\"ScramSha256\" password=\"{PASSWORD}\";"
    );
    for (user, listener, properties) in [
        (
            "Tls",
            "MUTUAL",
            json!({"security.protocol": "SSL", "ssl.keystore.location": keystore, "ssl.keystore.password": "store"}),
        ),
        (
            "ScramSha256",
            "SASL",
            json!({"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-256", "sasl.jaas.config": jaas}),
        ),
    ] {
        let app = app_for(secured, user, |_, _| true).await?;
        let mut file = app.spec(json!({"stores": [{"ksName": "state", "type": "kv"}]}));
        file["kafka"] =
            merged(merged(json!({"bootstrap.servers": secured.kafka.listener(listener)}), trust.clone()), properties);
        causey("verify --accept-unconfirmed-layout", &[file]).await?.success()?;
    }
    Ok(())
}

#[tokio::test]
async fn a_pipeline_signs_in_every_way_with_the_least_acls() -> Result<()> {
    let (secured, postgres) = tokio::try_join!(Secured::shared(), Postgres::shared())?;
    for kind in TYPES {
        let mut rig = Rig::on(&secured.kafka, postgres, 1, "id bigint").await?;
        secured.grant(kind, "Pipeline", &[("<topic>", &rig.topic), ("<group>", &rig.group)], |_, _| true).await?;
        rig.spec["kafka"] = secured.connection(kind);
        rig.produce([r#"{"id": 7}"#]).await?;
        let secrets = String::from_iter(secured.secrets(PASSWORD).map(|secret| format!("---\n{secret}\n")));
        let file = run::scratch_file("pipeline.yaml", secrets + &rig.manifest())?;
        let _replica = binary::spawn(&["pipeline", "-c", &file.to_string_lossy()]).await?;
        rig.until_loaded().await?;
        assert_eq!(rig.sql("SELECT id FROM orders").await?, ["7"], "{kind}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_gateway_signs_in_every_way_with_the_least_acls() -> Result<()> {
    let secured = Secured::shared().await?;
    for kind in TYPES {
        let (source, name) = (unique("orders"), unique("view"));
        secured.kafka.create_topic(&source, 1, &[]).await?;
        secured.kafka.produce(&source, [Record::keyless(r#"{"id":7,"email":"hidden"}"#)]).await?;
        secured.grant(kind, "ViewGateway", &[("<source>", &source), ("<view>", &name)], |_, _| true).await?;
        secured
            .grant("Plain", "A view's readers", &[("<view>", &name), ("<group>", "e2e-reader")], |_, _| true)
            .await?;
        let mut resource = gateway_resource("")?;
        resource["spec"]["kafka"] = secured.connection(kind);
        let documents =
            [&secured.secrets(PASSWORD)[..], &[view(&name, &format!("SELECT id FROM \"{source}\""), json!({}))]]
                .concat();
        let gateway = Gateway::serving_as(resource, &documents).await?;
        if kind != "Tls" {
            let sasl = [
                ("security.protocol", "sasl_plaintext"),
                ("sasl.mechanism", "PLAIN"),
                ("sasl.username", "Plain"),
                ("sasl.password", PASSWORD),
            ];
            let read = secured
                .kafka
                .read_with(&name, &[&sasl[..], &[("bootstrap.servers", &gateway.address)]].concat())
                .await?;
            assert_eq!(Vec::from_iter(read.iter().map(Record::value_text)), [r#"{"id":7}"#], "{kind}");
        }
    }
    Ok(())
}
