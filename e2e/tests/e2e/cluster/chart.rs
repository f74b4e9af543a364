//! The chart, the kustomization, and the binary as people install it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use causey_e2e::chart::{CHART, helm};
use causey_e2e::process::output;
use causey_e2e::{Kubernetes, binary, run};

#[tokio::test]
async fn chart_passes_lint_and_refuses_a_misspelt_value() -> Result<()> {
    let everything = "monitoring.podMonitor=true,monitoring.alerts=true,monitoring.dashboard=true,\
        monitoring.labels.release=metrics,watchNamespace=shop,image.pullSecrets={pull},operator.nodeSelector.pool=a";
    helm(None, &["lint", "--strict", CHART, "--set", everything]).await?.success()?;
    let refusal = helm(None, &["template", CHART, "--set", "operator.replica=2"]).await?.failure(1)?;
    assert!(refusal.contains("'replica' not allowed"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn kustomization_is_the_charts_defaults_and_an_overlay_sets_both_images() -> Result<()> {
    let defaults = ["template", "causey", CHART, "--namespace", "causey-system", "--set", "crds.install=false"];
    let (rendered, base) = (helm(None, &defaults).await?.success()?, run::repository().join("deploy/kustomize"));
    assert!(rendered == fs::read_to_string(base.join("operator.yaml"))?, "deploy/ is stale; run make manifests");

    let images = "[{name: causey, newName: registry.example.com/causey, newTag: mine}]";
    let built = super::overlay(&format!("resources: [../causey/deploy/kustomize]\nimages: {images}")).await?;
    assert_eq!(built.matches("registry.example.com/causey:mine").count(), 2);
    assert_eq!(built.matches("kind: CustomResourceDefinition").count(), causey::api::crds().len());
    Ok(())
}

#[tokio::test]
async fn binary_is_a_kubectl_plugin_and_completes_in_bash() -> Result<()> {
    let dir = run::scratch_dir("plugins")?;
    std::os::unix::fs::symlink(binary::path().await?, dir.join("kubectl-causey"))?;
    let mut kubectl = Kubernetes::shared().await?.kubectl(Path::new("/dev/null"), &["causey", "completions", "bash"]);
    kubectl.env("PATH", &dir);
    let script = output(kubectl).await?.success()?;
    let mut bash = Command::new("bash");
    let tab = "COMP_WORDS=(causey seed); COMP_CWORD=1; _causey causey seed causey; echo $COMPREPLY";
    bash.arg(run::scratch_file("complete.bash", format!("{script}\n{tab}"))?);
    assert_eq!(output(bash).await?.success()?.trim(), "seed-offsets");
    Ok(())
}
