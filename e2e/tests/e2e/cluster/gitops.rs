//! Argo CD's health check, on statuses that the operator wrote.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use causey_e2e::pipeline::Rig;
use causey_e2e::process::output;
use causey_e2e::{Namespace, conda, run};
use serde_json::{Value, json};

fn argocd() -> PathBuf {
    run::repository().join("deploy/gitops/argocd")
}

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(fields) => table(fields.iter().map(|(key, field)| format!("[{key:?}]={}", lua(field))).collect()),
        scalar => scalar.to_string(),
    }
}

/// Argo CD's interpreter is one of Lua 5.1, and a check may use none of its libraries.
async fn health(namespace: &Namespace) -> Result<String> {
    let object = lua(&namespace.get("pipelines", "orders").await?);
    let check = format!("loadfile({:?})", argocd().join("health.lua"));
    let mut lua = Command::new(conda::install("lua", &["lua=5.1"]).await?.join("lua"));
    lua.arg("-e").arg(format!("io.write(setfenv({check}, {{obj = {object}, ipairs = ipairs}})().status)"));
    output(lua).await?.success()
}

#[tokio::test]
async fn argo_cd_reads_each_state() -> Result<()> {
    let (mut rig, namespace) = tokio::try_join!(Rig::new(0, "id bigint"), Namespace::create("argo"))?;
    rig.postgres_spec()["connectionSecretRef"]["key"] = json!("missing");
    namespace.apply(rig.manifest()).await?;
    assert_eq!(health(&namespace).await?, "Progressing");

    let mut operator = namespace.operator().await?;
    namespace.until_reason("pipelines", "orders", "InvalidConfiguration").await?;
    assert_eq!(health(&namespace).await?, "Degraded");
    rig.postgres_spec()["connectionSecretRef"]["key"] = json!("uri");
    rig.kafka.create_topic(&rig.topic, 1, &[]).await?;
    namespace.apply(rig.manifest()).await?;
    namespace.until_reason("pipelines", "orders", "Consuming").await?;
    assert_eq!(health(&namespace).await?, "Healthy");
    namespace.patch("pipelines", "orders", json!({"spec": {"suspend": true}})).await?;
    namespace.until_reason("pipelines", "orders", "Suspended").await?;
    assert_eq!(health(&namespace).await?, "Suspended");

    operator.terminate().await?;
    namespace.patch("pipelines", "orders", json!({"spec": {"suspend": false}})).await?;
    assert_eq!(health(&namespace).await?, "Progressing");
    Ok(())
}

#[tokio::test]
async fn component_gives_argo_cd_the_check_for_every_kind() -> Result<()> {
    let built = super::overlay("components: [../causey/deploy/gitops/argocd]").await?;
    for kind in causey::api::crds().into_iter().map(|crd| crd.spec.names.kind) {
        assert!(built.contains(&format!("resource.customizations.health.causey.dev_{kind}")), "{built}");
    }
    Ok(())
}

#[tokio::test]
async fn health_check_passes_the_linter_and_its_type_check() -> Result<()> {
    let bin = conda::install("lua-language-server", &["lua-language-server"]).await?;
    let (mut check, dir) = (Command::new(bin.join("lua-language-server")), run::scratch_dir("lua")?);
    check.arg("--check").arg(argocd()).arg("--checklevel=Hint").arg("--logpath").arg(&dir).arg("--metapath").arg(&dir);
    let printed = output(check).await?.success()?;
    assert!(printed.contains("no problems found"), "{printed}");
    Ok(())
}
