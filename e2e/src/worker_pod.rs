//! A pod of a worker's Job or Deployment where there is no node: a process, and what a kubelet would do for it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ports::free_port;
use crate::{Namespace, Process, binary, run, unique};

pub struct WorkerPod<'a> {
    namespace: &'a Namespace,
    pub name: String,
    secret: String,
    mount: PathBuf,
    pub port: u16,
    pub process: Option<Process>,
}

impl<'a> WorkerPod<'a> {
    pub async fn start(namespace: &'a Namespace, plural: &str, owner: &str) -> Result<Self> {
        let mut manifest = namespace.wait_until(plural, owner, "it exists", |_| true).await?["spec"]["template"].take();
        let (name, port, mount) = (unique(owner), free_port()?, run::scratch_dir("mount")?);
        manifest["metadata"]["name"] = json!(name);
        manifest["spec"]["containers"][0]["ports"][0]["containerPort"] = json!(port);
        assert_eq!(manifest["spec"]["automountServiceAccountToken"], false);
        namespace.request(Method::POST, "pods", "", Some(manifest.clone())).await?;

        let mut pod = Self { namespace, name, secret: owner.into(), mount, port, process: None };
        pod.mount_secret().await?;
        let local = |arg: &str| {
            let arg = arg.replace("$(POD_IP)", "127.0.0.1").replace("65500", &port.to_string());
            arg.replace("/etc/causey", &pod.mount.to_string_lossy())
        };
        let args: Vec<_> = Vec::<String>::deserialize(&manifest["spec"]["containers"][0]["args"])?
            .iter()
            .map(|arg| local(arg))
            .collect();
        pod.process = Some(binary::spawn(&Vec::from_iter(args.iter().map(String::as_str))).await?);
        let status = json!({"status": {"phase": "Running", "podIP": "127.0.0.1"}});
        namespace.request(Method::PATCH, "pods", &format!("{}/status", pod.name), Some(status)).await?;
        Ok(pod)
    }

    async fn mount_secret(&self) -> Result<()> {
        for (file, data) in self.namespace.get("secrets", &self.secret).await?["data"].as_object().unwrap() {
            fs::write(self.mount.join("next"), BASE64_STANDARD.decode(data.as_str().unwrap())?)?;
            fs::rename(self.mount.join("next"), self.mount.join(file))?;
        }
        Ok(())
    }

    /// Refreshes the mount only when the pod changes, as a kubelet does between its rounds.
    pub async fn with_kubelet<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let kubelet = async {
            let mut seen = Value::Null;
            loop {
                let is_changed = |pod: &Value| pod["metadata"]["annotations"] != seen;
                let mut pod = self.namespace.wait_until("pods", &self.name, "it changes", is_changed).await?;
                seen = pod["metadata"]["annotations"].take();
                self.mount_secret().await?;
            }
        };
        tokio::select! { outcome = work => outcome, failure = kubelet => failure }
    }
}
