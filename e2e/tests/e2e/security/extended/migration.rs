//! Migrations, by the commands and by the operator.

use std::process::Command;

use anyhow::Result;
use causey_e2e::migration::{BareApp, Migration, STOPPED_AT, manifest, merged};
use causey_e2e::namespace::{documents, resource};
use causey_e2e::pipeline::Rig;
use causey_e2e::process::output_with_input;
use causey_e2e::view::{Gateway, view};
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

async fn command(words: &str, all: &[Value]) -> Result<Command> {
    let mut causey = binary::command(&Vec::from_iter(words.split(' '))).await?;
    causey.arg("-c").arg(run::scratch_file("secured.yaml", documents(all))?);
    Ok(causey)
}

async fn causey(words: &str, all: &[Value]) -> Result<Output> {
    output_with_input(command(words, all).await?, "").await
}

async fn migrate(secured: &Secured, command: &str, spec: &Value, password: &str) -> Result<Output> {
    causey(command, &[&secured.secrets(password)[..], &[manifest("secured", spec)]].concat()).await
}

#[tokio::test]
async fn signs_in_every_way_with_the_least_acls() -> Result<()> {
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
        if !matches!(kind, "Tls" | "None") {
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
async fn broker_gets_a_password_only_if_it_is_trusted_and_allowed() -> Result<()> {
    let secured = Secured::shared().await?;
    let spec = app_for(secured, "Plain", |_, _| true).await?.spec(json!({"kafka": secured.connection("Plain")}));
    let untrusting = merged(spec.clone(), json!({"kafka": {"tls": {"caSecretRef": null}}}));
    assert!(
        migrate(secured, "plan", &untrusting, PASSWORD)
            .await?
            .failure(1)?
            .contains("TLS failed (self-signed certificate)")
    );

    let file = [&secured.secrets(PASSWORD)[..], &[manifest("secured", &untrusting)]].concat();
    let (mut verify, roots) =
        (command("verify", &file).await?, run::scratch_file("roots", &secured.server.certificate)?);
    // In mounts of its own, where the system's roots are the broker's.
    let (mut unshare, script) =
        (Command::new("unshare"), r#"mount --bind "$0" /etc/ssl/certs/ca-certificates.crt && "$@""#);
    unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(&roots);
    unshare.arg(verify.get_program()).args(verify.get_args()).env_remove("SSL_CERT_FILE").env_remove("SSL_CERT_DIR");
    output_with_input(unshare, "").await?.success()?;
    verify.env("SSL_CERT_FILE", roots);
    output_with_input(verify, "").await?.success()?;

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
async fn handover_to_a_pipeline_needs_the_least_acls() -> Result<()> {
    let (secured, postgres) = tokio::try_join!(Secured::shared(), Postgres::shared())?;
    let (mut rig, old) = (Rig::on(&secured.kafka, postgres, 1, "id bigint").await?, unique("old"));
    rig.spec["source"]["startFrom"] = json!("GroupOffsets");
    rig.produce(["{}", "{}"]).await?;
    secured.kafka.commit(&old, &rig.topic, &[(0, 1, "")]).await?;
    let names = [("<source>", &*old), ("<target>", &rig.group), ("<input>", &rig.topic)];
    secured.grant("to-pipeline", "Migration to a Pipeline", &names, |_, _| true).await?;
    let spec = json!({
        "kafka": secured.connection("to-pipeline"),
        "source": {"groupId": old, "processingGuarantee": "exactly_once", "inputTopics": [rig.topic]},
        "target": {"type": "Pipeline", "name": "orders"},
    });
    let file =
        [&secured.secrets(PASSWORD)[..], &[manifest("secured", &spec), resource("Pipeline", "orders", &rig.spec)]]
            .concat();
    causey("verify", &file).await?.success()?;
    assert_eq!(secured.kafka.committed(&rig.group, &rig.topic).await?[&0].offset, 1);
    causey("rollback", &file).await?.success().map(drop)
}

#[tokio::test]
async fn move_to_a_view_needs_the_least_acls_and_sight_of_every_group() -> Result<()> {
    let secured = Secured::shared().await?;
    let (kafka, app) = (&secured.kafka, BareApp::create(&secured.kafka, 1).await?);
    let (output, name, group) = (unique("output"), unique("view"), unique("reader"));
    app.copy_input(&output, &group).await?;
    let view = view(&name, &format!("SELECT * FROM \"{}\"", app.input), json!({}));
    let _gateway = Gateway::serving(kafka, &[], std::slice::from_ref(&view)).await?;
    let spec = merged(app.spec_to_view(&output, &name, &group), json!({"kafka": secured.connection("to-view")}));
    let file = [&secured.secrets(PASSWORD)[..], &[manifest("secured", &spec), view]].concat();

    let names = [
        ("<source>", &*app.id),
        ("<input>", &app.input),
        ("<output>", &output),
        ("<view>", &name),
        ("<consumer>", &group),
    ];
    secured.grant("to-view", "Migration", &names, |name, _| !name.ends_with('*') && name != "<target>").await?;
    secured.grant("to-view", "Migration to a view", &names, |name, _| name != "*").await?;
    let refusal = causey("plan", &file).await?.failure(1)?;
    assert!(refusal.contains("lacks Describe on every group"), "{refusal}");
    secured.grant("to-view", "Migration to a view", &names, |name, _| name == "*").await?;
    causey("verify", &file).await?.success()?;
    assert_eq!(kafka.committed(&group, &name).await?[&0].offset, STOPPED_AT);
    causey("rollback", &file).await?.success().map(drop)
}
