//! The programs that make a node of a control plane.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::images::TOOLBOX;
use super::{ADDRESS, Node, Tools};
use crate::process::{Process, output};
use crate::{Kubernetes, run};

pub const SOCKET: &str = "/run/containerd/containerd.sock";
const PODS: &str = "10.244.0.0/24";

impl Node {
    pub(super) async fn start(tools: Tools) -> Result<Self> {
        let mut node = Self { tools, dir: run::scratch_dir("node")?, _components: Vec::new() };
        let containerd = async {
            let containerd = node.containerd().await?;
            node.load_images().await.map(|()| containerd)
        };
        let (containerd, cluster) = tokio::try_join!(containerd, Kubernetes::shared())?;
        let kubeconfig = cluster.kubeconfig("default", None)?;
        let component = |name: &str, args: &[&str]| {
            let mut command = node.tools.command(cluster.program(name))?;
            command.current_dir(cluster.dir()).arg("--kubeconfig").arg(&kubeconfig).args(args);
            Process::spawn(name, &mut command)
        };
        let config = run::scratch_file("kubelet.json", kubelet_config())?.display().to_string();
        let root = format!("--root-dir={}", node.dir.join("kubelet").display());
        let mut kubelet = component("kubelet", &["--config", &config, "--node-ip", ADDRESS, &root])?;
        let scheduler = component("kube-scheduler", &["--leader-elect=false", "--secure-port=0"])?;
        let manager = component(
            "kube-controller-manager",
            &[
                "--leader-elect=false",
                "--secure-port=0",
                "--service-account-private-key-file=accounts.key",
                "--root-ca-file=apiserver.crt",
                "--flex-volume-plugin-dir=/run/flex",
            ],
        )?;
        // The zeros leave the machine's settings alone.
        let proxy = component(
            "kube-proxy",
            &[
                "--proxy-mode=nftables",
                "--masquerade-all",
                "--conntrack-max-per-core=0",
                "--conntrack-tcp-timeout-established=0",
                "--conntrack-tcp-timeout-close-wait=0",
                "--oom-score-adj=0",
            ],
        )?;
        let zone = format!("kubernetes cluster.local {{\nkubeconfig {} local\nnoendpoints\n}}", kubeconfig.display());
        let corefile = run::scratch_file("Corefile", format!(".:53 {{\nbind {ADDRESS}\nerrors\n{zone}\n}}\n"))?;
        let dns = Process::spawn("coredns", Command::new(node.tools.conda.join("coredns")).arg("-conf").arg(corefile))?;

        let is_ready = ["get", "node/node", "--output=jsonpath={.status.conditions[?(@.type=='Ready')].status}"];
        let ready = kubelet.until_ready(async || {
            ensure!(output(cluster.kubectl(&kubeconfig, &is_ready)).await?.success()? == "True", "it is not ready");
            Ok(())
        });
        ready.await?;
        node._components = vec![kubelet, scheduler, manager, proxy, dns, containerd];
        Ok(node)
    }

    async fn containerd(&self) -> Result<Process> {
        let network = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [{
            "type": "bridge",
            "isGateway": true,
            "hairpinMode": true,
            "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": "0.0.0.0/0"}]},
        }]});
        fs::create_dir(self.dir.join("cni"))?;
        fs::write(self.dir.join("cni/pods.conflist"), network.to_string())?;
        let (dir, conda) = (self.dir.display(), self.tools.conda.display());
        let config = format!(
            r#"version = 2
            root = "{dir}/containerd"
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{TOOLBOX}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni = {{bin_dir = "{conda}/../lib/cni", conf_dir = "{dir}/cni"}}"#
        );
        let mut command = self.tools.command("containerd")?;
        let mut containerd = Process::spawn("containerd", command.arg("-c").arg(run::scratch_file("config", config)?))?;
        containerd.until_logged("containerd successfully booted").await?;
        Ok(containerd)
    }
}

fn kubelet_config() -> String {
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "clusterDNS": [ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "oomScoreAdj": 0,
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        "volumePluginDir": "/run/flex",
        "evictionHard": {"memory.available": "0%", "nodefs.available": "0%", "imagefs.available": "0%"},
        "imageGCHighThresholdPercent": 100,
    });
    config.to_string()
}
