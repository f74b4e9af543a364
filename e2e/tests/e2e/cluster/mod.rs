//! What a production cluster needs: the chart, worker pods, tenancy, leader election, monitoring and GitOps.

mod chart;
mod extended;
mod gitops;
mod handover;
mod leader;
mod manual;
mod pods;
mod tenancy;

use std::fs;

use anyhow::{Result, ensure};
use causey_e2e::chart::{CHART, helm, kustomize};
use causey_e2e::namespace::condition;
use causey_e2e::ports::free_port;
use causey_e2e::{Kubernetes, Namespace, Process, eventually, run};
use serde_json::Value;

/// An address of this run's at which nothing listens.
fn nowhere() -> Result<String> {
    Ok(format!("127.0.0.1:{}", free_port()?))
}

fn message(object: &Value) -> &str {
    condition(object, "Ready")["message"].as_str().unwrap_or_default()
}

/// Builds a kustomization that has the checkout at `../causey`, as the manual's have, and Argo CD's settings.
async fn overlay(kustomization: &str) -> Result<String> {
    let root = run::scratch_dir("overlay")?;
    let dir = root.join("own");
    fs::create_dir(&dir)?;
    std::os::unix::fs::symlink(run::repository(), root.join("causey"))?;
    let settings = if kustomization.contains("resources:") { "" } else { "configMapGenerator: [{name: argocd-cm}]" };
    fs::write(dir.join("kustomization.yaml"), format!("{kustomization}\n{settings}"))?;
    kustomize(&dir).await
}

async fn restrict(namespace: &Namespace) -> Result<()> {
    let label = "pod-security.kubernetes.io/enforce=restricted";
    namespace.kubectl(&["label", "namespace", namespace.name(), label]).await?.success().map(drop)
}

/// The chart, applied for one namespace. With no kubelet, the test starts the operator.
struct Release {
    namespace: Namespace,
    kubeconfig: std::path::PathBuf,
}

impl Release {
    async fn apply(namespace: &Namespace, workers: &str) -> Result<Self> {
        let name = namespace.name();
        let values = format!("watchNamespace={name},crds.install=false,workers.mode={workers}");
        let rendered = helm(None, &["template", "causey", CHART, "--namespace", name, "--set", &values]).await?;
        namespace.apply(rendered.success()?).await?;
        let token = namespace.kubectl(&["create", "token", "causey"]).await?.success()?;
        let kubeconfig = Kubernetes::shared().await?.kubeconfig(name, Some(token.trim()))?;
        Ok(Self { namespace: namespace.clone(), kubeconfig })
    }

    /// Runs the operator with the chart's arguments, environment and rights. Returns the URL of its probes too.
    async fn operator(&self) -> Result<(Process, String)> {
        let deployment = self.namespace.get("deployments", "causey").await?;
        let container = &deployment["spec"]["template"]["spec"]["containers"][0];
        let address = nowhere()?;
        let args = strings(&container["args"]).map(|arg| arg.replace("0.0.0.0:8080", &address));
        let mut command = self.namespace.causey(&[]).await?;
        command.args(args).env("KUBECONFIG", &self.kubeconfig);
        for variable in container["env"].as_array().into_iter().flatten() {
            command.env(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap());
        }
        let process = Process::spawn(&format!("{}-operator", self.namespace.name()), &mut command)?;
        Ok((process, format!("http://{address}")))
    }

    /// Starts another operator, which must write nothing in so many reconciles of each kind, and stops it.
    async fn assert_idle(&self, reconciles: &[(&str, u32)]) -> Result<()> {
        let versions = async || {
            let all = [
                "get",
                "causey,deployments,jobs,services,secrets,pods",
                "--output=custom-columns=NAME:.metadata.name,VERSION:.metadata.resourceVersion",
            ];
            self.namespace.kubectl(&all).await?.success()
        };
        let before = versions().await?;
        let (mut operator, url) = self.operator().await?;
        for (kind, count) in reconciles {
            let metric = format!(r#"causey_reconciles_total{{kind="{kind}",result="ok"}} "#);
            eventually(&format!("it has reconciled a {kind}"), async || {
                let page = fetch(&format!("{url}/metrics")).await?;
                ensure!(
                    page.lines().any(|line| line.strip_prefix(&metric).and_then(|n| n.parse().ok()) >= Some(*count)),
                    "{page}"
                );
                Ok(())
            })
            .await?;
        }
        operator.terminate().await?;
        assert_eq!(versions().await?, before);
        Ok(())
    }
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn http() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?)
}

async fn fetch(url: &str) -> Result<String> {
    Ok(http()?.get(url).send().await?.error_for_status()?.text().await?)
}
