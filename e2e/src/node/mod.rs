//! A Kubernetes cluster of one node, with real pods and Services. It needs root.
//!
//! The test that asks for it runs again in namespaces of its own, as does every server that it starts there. So the
//! machine's network, mounts and settings stay as they are, and when that run ends, everything in it does.

mod components;
mod images;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rustix::process::geteuid;

use crate::process::{Process, output};
use crate::{Kubernetes, Postgres, binary, chart, conda, debian, java, run};

pub use images::{IMAGE, TOOLBOX};

/// Where pods reach the node, and so any server that listens there.
pub const ADDRESS: &str = "10.200.0.1";
const INSIDE: &str = "CAUSEY_E2E_INSIDE_NODE";

struct Node {
    tools: Tools,
    dir: PathBuf,
    _components: Vec<Process>,
}

struct Tools {
    conda: PathBuf,
    debian: PathBuf,
}

pub(crate) fn is_inside() -> bool {
    env::var_os(INSIDE).is_some()
}

/// Runs `story` on a new node, from which no registry can be reached, so `install` comes first. Call it as the whole of
/// a test.
pub async fn run<T>(install: impl Future<Output = Result<T>>, story: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
    ensure!(geteuid().is_root(), "this test runs a kubelet and its pods, so it needs root");
    let (tools, _) = tokio::try_join!(Tools::install(), install)?;
    if !is_inside() {
        return run_again_inside().await;
    }
    let _node = Node::start(tools).await?;
    let outcome = story().await;
    if outcome.is_err() {
        keep_evidence().await?;
    }
    outcome
}

async fn run_again_inside() -> Result<()> {
    let test = std::thread::current().name().context("a test's thread has the test's name")?.to_owned();
    tokio::try_join!(Kubernetes::install(), Postgres::install(), chart::tools(), java::command("Broker"))?;
    let mut unshare = Command::new("unshare");
    unshare.args(["--cgroup", "--mount", "--net", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc"]);
    unshare.arg("bash").arg(run::repository().join("e2e/src/node/enclose.sh")).arg(ADDRESS);
    unshare.arg(env::current_exe()?).args(["--exact", &test, "--nocapture"]);
    unshare.env(INSIDE, "1").env("CAUSEY_BIN", binary::path().await?).env("TMPDIR", run::scratch_dir("node")?);
    let outcome = output(unshare).await;
    remove_cgroups()?;
    let printed = outcome?.success()?;
    print!("{printed}");
    ensure!(printed.contains("1 passed"), "no test named {test} ran inside");
    Ok(())
}

/// The containers' cgroups outlast their namespaces. The kernel removes only those that are empty.
fn remove_cgroups() -> Result<()> {
    for line in fs::read_to_string("/proc/self/cgroup")?.lines() {
        let [_, controllers, own] = line.splitn(3, ':').collect::<Vec<_>>()[..] else { continue };
        let hierarchies = if controllers.is_empty() { vec!["", "unified"] } else { vec![controllers] };
        for hierarchy in hierarchies {
            let pods = PathBuf::from(format!("/sys/fs/cgroup/{}{own}/k8s.io", hierarchy.trim_start_matches("name=")));
            for container in fs::read_dir(&pods).into_iter().flatten() {
                fs::remove_dir(container?.path()).ok();
            }
            fs::remove_dir(pods).ok();
        }
    }
    Ok(())
}

impl Tools {
    async fn install() -> Result<Self> {
        let (conda, debian) = tokio::try_join!(
            conda::install("node", &["runc", "buildah", "netavark", "cni-plugins", "coredns"]),
            debian::unpack("containerd", &["containerd", "nftables"]),
        )?;
        Ok(Self { conda, debian })
    }

    /// A command that finds these programs, and their libraries, before the machine's.
    fn command(&self, program: impl AsRef<Path>) -> Result<Command> {
        let own = [self.conda.clone(), self.debian.join("usr/bin"), self.debian.join("usr/sbin")];
        let machine = env::var_os("PATH").unwrap_or_default();
        let mut command = Command::new(program.as_ref());
        command.env("PATH", env::join_paths(own.into_iter().chain(env::split_paths(&machine)))?);
        command.env("LD_LIBRARY_PATH", debian::library_path(&self.debian)?);
        Ok(command)
    }
}

/// Leaves the objects and the pods' output beside the run's other logs.
async fn keep_evidence() -> Result<()> {
    let cluster = Kubernetes::shared().await?;
    let everything = ["get", "causey,pods,deployments,jobs,services,events", "--all-namespaces", "--output=wide"];
    let objects = output(cluster.kubectl(&cluster.kubeconfig("default", None)?, &everything)).await?;
    fs::write(run::logs().join("objects.txt"), objects.stdout + &objects.stderr)?;
    let mut copy = Command::new("cp");
    copy.args(["-r", "/var/log/pods"]).arg(run::logs());
    output(copy).await.map(drop)
}
