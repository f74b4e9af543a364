//! Every YAML example of the manual, put to the API server or to kustomize.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use causey::api::migration::Migration;
use causey::api::pipeline::Pipeline;
use causey::api::view::{TopicView, ViewGateway};
use causey_e2e::{Namespace, run};
use serde::Deserialize;
use serde_json::Value;

use super::overlay;

/// An example that is only a part of a spec must fit one of these.
const WHOLES: [&str; 3] = ["streams-cutover.yaml", "pipeline.yaml", "external-gateway.yaml"];

fn files(directory: &str) -> Result<Vec<PathBuf>> {
    fs::read_dir(run::repository().join(directory))?.map(|entry| Ok(entry?.path())).collect()
}

/// The API server must accept the file, and the operator's types what the server makes of it.
async fn apply(namespace: &Namespace, file: &Path) -> Result<()> {
    let strictly = ["apply", "--server-side", "--validate=strict", "--dry-run=server", "--output=json", "-f"];
    let printed = namespace.kubectl(&[&strictly[..], &[&file.to_string_lossy()]].concat()).await?.success()?;
    let printed: Value = serde_json::from_str(&printed)?;
    for object in printed["items"].as_array().map_or(std::slice::from_ref(&printed), Vec::as_slice) {
        match object["kind"].as_str() {
            Some("Migration") => drop(Migration::deserialize(object)?),
            Some("ViewGateway") => drop(ViewGateway::deserialize(object)?),
            Some("TopicView") => drop(TopicView::deserialize(object)?),
            Some("Pipeline") => causey::pipeline::check(&Pipeline::deserialize(object)?).map_err(anyhow::Error::msg)?,
            _ => {}
        }
    }
    Ok(())
}

async fn apply_as_part(namespace: &Namespace, part: &str) -> Result<()> {
    let (patch, mut refusals) = (format!("spec:\n  {}", part.replace('\n', "\n  ")), Vec::new());
    for whole in WHOLES.map(|name| run::repository().join("deploy/examples").join(name)) {
        let merge = ["patch", "--local", "--type=merge", "--output=json", "-p", &patch, "-f", &whole.to_string_lossy()];
        match apply(namespace, &run::scratch_file("whole.json", namespace.kubectl(&merge).await?.success()?)?).await {
            Ok(()) => return Ok(()),
            Err(refusal) => refusals.push(refusal.to_string()),
        }
    }
    bail!("it fits no spec: {refusals:#?}")
}

async fn check(namespace: &Namespace, example: &str) -> Result<()> {
    if example.contains("apiVersion:") {
        apply(namespace, &run::scratch_file("example.yaml", example)?).await
    } else if example.contains("../causey/") {
        overlay(example).await.map(drop)
    } else {
        apply_as_part(namespace, example).await
    }
}

#[tokio::test]
async fn every_example_is_accepted() -> Result<()> {
    let (namespace, mut count) = (Namespace::create("examples").await?, 0);
    for file in files("deploy/examples")? {
        apply(&namespace, &file).await?;
    }
    for page in [files("docs")?, files("")?].concat().iter().filter(|page| page.extension() == Some("md".as_ref())) {
        for block in fs::read_to_string(page)?.split("```yaml\n").skip(1) {
            let example = block.split("```").next().unwrap_or_default();
            check(&namespace, example).await.with_context(|| format!("in {}:\n{example}", page.display()))?;
            count += 1;
        }
    }
    ensure!(count > 0, "no page has an example");
    let misspelt = check(&namespace, "kafka: {bootstrapServer: a}").await.err().context("a misspelt field passes")?;
    ensure!(misspelt.to_string().contains("bootstrapServer"), "{misspelt}");
    Ok(())
}
