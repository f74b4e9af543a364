//! Helm and kustomize, run from the root of the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::{Output, output};
use crate::{conda, run};

pub const CHART: &str = "charts/causey";

pub(crate) async fn tools() -> Result<PathBuf> {
    conda::install("helm", &["kubernetes-helm=4.2", "kustomize=5"]).await
}

/// `helm ARGS`. Without a kubeconfig it reaches no cluster.
pub async fn helm(kubeconfig: Option<&Path>, args: &[&str]) -> Result<Output> {
    let (mut helm, home) = (Command::new(tools().await?.join("helm")), run::scratch_dir("helm")?);
    helm.current_dir(run::repository()).env("KUBECONFIG", kubeconfig.unwrap_or(Path::new("/dev/null")));
    helm.envs(["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "KUBECACHEDIR"].map(|name| (name, &home))).args(args);
    output(helm).await
}

/// What `kustomize build` makes of a directory.
pub async fn kustomize(dir: &Path) -> Result<String> {
    let mut kustomize = Command::new(tools().await?.join("kustomize"));
    kustomize.current_dir(run::repository()).arg("build").arg(dir);
    output(kustomize).await?.success()
}
