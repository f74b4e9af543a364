//! What a production cluster needs: the chart, worker pods, tenancy, leader election, monitoring and GitOps.

mod chart;
mod extended;
mod gitops;
mod leader;
mod pods;
mod tenancy;

use anyhow::Result;
use causey_e2e::chart::{CHART, helm};
use causey_e2e::namespace::{condition, is_observed};
use causey_e2e::{Kubernetes, Namespace, Process};
use serde_json::{Value, json};

/// Nothing listens there.
const NO_KAFKA: &str = "127.0.0.1:1";

fn resource(kind: &str, name: &str, spec: &Value) -> Value {
    json!({"apiVersion": "causey.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn migration(bootstrap: &str, source: &str, target: &str) -> Value {
    json!({
        "kafka": {"bootstrapServers": bootstrap},
        "source": {"applicationId": source, "processingGuarantee": "exactly_once", "inputTopics": ["orders"]},
        "target": {"applicationId": target},
    })
}

async fn restrict(namespace: &Namespace) -> Result<()> {
    let label = "pod-security.kubernetes.io/enforce=restricted";
    namespace.kubectl(&["label", "namespace", namespace.name(), label]).await?.success().map(drop)
}

/// Returns the Ready condition's message.
async fn until_reason(namespace: &Namespace, plural: &str, name: &str, reason: &str) -> Result<String> {
    let holds = |object: &Value| is_observed(object) && condition(object, "Ready")["reason"] == reason;
    let object = namespace.wait_until(plural, name, reason, holds).await?;
    Ok(condition(&object, "Ready")["message"].as_str().unwrap_or_default().into())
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
        let address = format!("127.0.0.1:{}", causey_e2e::ports::free_port()?);
        let args = strings(&container["args"]).map(|arg| arg.replace("0.0.0.0:8080", &address));
        let mut command = self.namespace.causey(&[]).await?;
        command.args(args).env("KUBECONFIG", &self.kubeconfig);
        for variable in container["env"].as_array().into_iter().flatten() {
            command.env(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap());
        }
        let process = Process::spawn(&format!("{}-operator", self.namespace.name()), &mut command)?;
        Ok((process, format!("http://{address}")))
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
