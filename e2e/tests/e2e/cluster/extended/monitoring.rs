//! The alert rules and the dashboard, put to a Prometheus that scrapes the real pods.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use causey_e2e::chart::CHART;
use causey_e2e::ports::free_port;
use causey_e2e::{Namespace, Process, conda, eventually, run};
use serde_json::{Value, json};

use super::super::fetch;
use super::{OPERATOR, pods};

pub async fn install() -> Result<PathBuf> {
    Ok(conda::install("prometheus", &["prometheus"]).await?.join("prometheus"))
}

pub async fn check(system: &Namespace, shop: &Namespace) -> Result<()> {
    let (operators, gateways) =
        (pods(system, OPERATOR).await?, pods(shop, "causey.dev/worker=causey-gateway-default").await?);
    let target = |pod: &Value| {
        let mut ports = pod["spec"]["containers"][0]["ports"].as_array().into_iter().flatten();
        let port = ports.find(|port| port["name"] == "metrics")?;
        Some(format!("{}:{}", pod["status"]["podIP"].as_str()?, port["containerPort"]))
    };
    let targets: Vec<_> = operators.iter().chain(&gateways).filter_map(target).collect();
    let files = run::repository().join(CHART).join("monitoring");
    let config = json!({
        "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
        "rule_files": [files.join("alerts.yaml")],
        "scrape_configs": [{"job_name": "causey", "honor_labels": true, "static_configs": [{"targets": targets}]}],
    });
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut command = Command::new(install().await?);
    command.current_dir(run::scratch_dir("prometheus")?).args(["--web.listen-address", &address, "--config.file"]);
    let mut prometheus = Process::spawn("prometheus", command.arg(run::scratch_file("config", config.to_string())?))?;
    let api = async |path: &str, query: &str| {
        let url = reqwest::Url::parse_with_params(&format!("http://{address}/api/v1/{path}"), [("query", query)])?;
        anyhow::Ok(serde_json::from_str::<Value>(&fetch(url.as_str()).await?)?["data"].take())
    };

    let rules = prometheus.until_ready(async || api("rules", "").await).await?;
    let dashboard: Value = serde_json::from_slice(&fs::read(files.join("dashboard.json"))?)?;
    let each =
        |list: &Value, at| Vec::from_iter(list.as_array().into_iter().flatten().map(|one| one.pointer(at).cloned()));
    let (alerts, panels) =
        (each(&rules["groups"][0]["rules"], "/query"), each(&dashboard["panels"], "/targets/0/expr"));
    ensure!(!alerts.is_empty() && !panels.is_empty(), "there is nothing to check");
    let mut filled = BTreeSet::new();
    for (query, is_panel) in alerts.iter().map(|one| (one, false)).chain(panels.iter().map(|one| (one, true))) {
        let query = query.as_ref().and_then(Value::as_str).unwrap_or_default().replace("$namespace", ".*");
        let words = query.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        filled.extend(words.filter(|word| word.starts_with("causey_")).map(str::to_owned));
        filled.extend(is_panel.then_some(query));
    }
    filled.insert(r#"ALERTS{alertname="CauseyResourceStalled", kind="Pipeline", name="broken"}"#.into());
    for query in filled {
        eventually(&format!("{query} has data"), async || {
            ensure!(api("query", &query).await?["result"][0].is_object(), "it has none");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
