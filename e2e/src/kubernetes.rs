//! kube-apiserver with etcd. Only a [`crate::node`] adds what runs pods and collects garbage.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use openssl::rsa::Rsa;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::{Certificate, Client};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::ports::free_port;
use crate::process::Process;
use crate::{conda, node, run};

pub struct Kubernetes {
    bin: PathBuf,
    dir: PathBuf,
    url: String,
    token: String,
    _servers: Vec<Process>,
}

impl Kubernetes {
    /// The run's control plane. A test takes a [`crate::Namespace`] in it.
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<Kubernetes> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start).await
    }

    pub(crate) async fn install() -> Result<PathBuf> {
        conda::install("kubernetes", &["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"]).await
    }

    async fn start() -> Result<Self> {
        let bin = Self::install().await?;
        let dir = run::scratch_dir("kubernetes")?;
        let port = free_port()?;
        let token = format!("{:032x}", u128::from_be_bytes(random_bytes()?));
        fs::write(dir.join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        fs::write(dir.join("accounts.key"), Rsa::generate(2048)?.private_key_to_pem()?)?;

        let (etcd_url, peer_url) =
            (format!("http://127.0.0.1:{}", free_port()?), format!("http://127.0.0.1:{}", free_port()?));
        let mut etcd = Command::new(bin.join("etcd"));
        etcd.current_dir(&dir).args(["--data-dir=etcd", "--unsafe-no-fsync", "--listen-peer-urls", &peer_url]);
        etcd.args(["--listen-client-urls", &etcd_url, "--advertise-client-urls", &etcd_url]);
        let etcd = Process::spawn("etcd", &mut etcd)?;

        let mut apiserver = Command::new(bin.join("kube-apiserver"));
        apiserver.current_dir(&dir).args(["--etcd-servers", &etcd_url, "--secure-port", &port.to_string()]).args([
            "--cert-dir=.",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-cluster-ip-range=10.96.0.0/16",
        ]);
        let host = if node::is_inside() { node::ADDRESS } else { "127.0.0.1" };
        apiserver.args(["--bind-address", host, "--advertise-address", host]);
        if node::is_inside() {
            apiserver.arg("--kubelet-preferred-address-types=InternalIP");
        } else {
            // The plugin would refuse every Pod, since nothing creates the namespaces' default accounts.
            apiserver.args(["--endpoint-reconciler-type=none", "--disable-admission-plugins=ServiceAccount"]);
        }
        let mut apiserver = Process::spawn("kube-apiserver", &mut apiserver)?;

        let mut cluster = Self { bin, dir, url: format!("https://{host}:{port}"), token, _servers: Vec::new() };
        let readyz = format!("{}/readyz", cluster.url);
        apiserver.until_ready(async || Ok(cluster.http()?.get(&readyz).send().await?.error_for_status()?)).await?;
        cluster._servers = vec![apiserver, etcd];
        Ok(cluster)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// An HTTP client that is the cluster's administrator. It belongs to the runtime that first uses it.
    pub fn http(&self) -> Result<Client> {
        let roots = Certificate::from_pem_bundle(&fs::read(self.certificate())?)?;
        let headers = HeaderMap::from_iter([(AUTHORIZATION, format!("Bearer {}", self.token).parse()?)]);
        Ok(Client::builder().no_proxy().tls_certs_only(roots).default_headers(headers).build()?)
    }

    /// Writes a kubeconfig for this namespace: the administrator's, or that of the token's owner.
    pub fn kubeconfig(&self, namespace: &str, token: Option<&str>) -> Result<PathBuf> {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": {"server": self.url, "certificate-authority": self.certificate()}}],
            "users": [{"name": "local", "user": {"token": token.unwrap_or(&self.token)}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local", "namespace": namespace}}],
            "current-context": "local",
        });
        run::scratch_file("kubeconfig", config.to_string())
    }

    /// `kubectl ARGS` under this kubeconfig.
    pub fn kubectl(&self, kubeconfig: &Path, args: &[&str]) -> Command {
        let mut kubectl = Command::new(self.bin.join("kubectl"));
        kubectl.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", self.dir.join("kubectl")).args(args);
        kubectl
    }

    pub(crate) fn program(&self, name: &str) -> PathBuf {
        self.bin.join(name)
    }

    /// Holds its keys and certificate.
    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    fn certificate(&self) -> PathBuf {
        self.dir.join("apiserver.crt")
    }
}

fn random_bytes() -> Result<[u8; 16]> {
    let mut bytes = [0; 16];
    openssl::rand::rand_bytes(&mut bytes)?;
    Ok(bytes)
}
