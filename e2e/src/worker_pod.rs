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
    /// Its Job or Deployment, which has the name of its Secret.
    owner: String,
    template: Value,
    mount: PathBuf,
    pub port: u16,
    pub process: Option<Process>,
}

impl<'a> WorkerPod<'a> {
    pub async fn start(namespace: &'a Namespace, plural: &str, owner: &str) -> Result<Self> {
        let template = namespace.wait_until(plural, owner, "it exists", |_| true).await?["spec"]["template"].take();
        assert_eq!(template["spec"]["automountServiceAccountToken"], false);
        let pod = Self::create(namespace, owner, template).await?;
        pod.mount_secret().await?;
        pod.run().await
    }

    /// Starts another pod of the same template, with the files that this one has.
    pub async fn sibling(&self) -> Result<Self> {
        let pod = Self::create(self.namespace, &self.owner, self.template.clone()).await?;
        for file in fs::read_dir(&self.mount)? {
            let file = file?;
            fs::copy(file.path(), pod.mount.join(file.file_name()))?;
        }
        pod.run().await
    }

    async fn create(namespace: &'a Namespace, owner: &str, template: Value) -> Result<Self> {
        let (name, port, mount, mut manifest) =
            (unique(owner), free_port()?, run::scratch_dir("mount")?, template.clone());
        manifest["metadata"]["name"] = json!(name);
        manifest["spec"]["containers"][0]["ports"][0]["containerPort"] = json!(port);
        namespace.request(Method::POST, "pods", "", Some(manifest)).await?;
        Ok(Self { namespace, name, owner: owner.into(), template, mount, port, process: None })
    }

    async fn run(mut self) -> Result<Self> {
        self.restart().await?;
        let status = json!({"status": {"phase": "Running", "podIP": "127.0.0.1"}});
        self.namespace.request(Method::PATCH, "pods", &format!("{}/status", self.name), Some(status)).await?;
        Ok(self)
    }

    /// Kills the container if it runs, and starts it in the same pod.
    pub async fn restart(&mut self) -> Result<()> {
        let local = |arg: &String| {
            let arg = arg.replace("$(POD_IP)", "127.0.0.1").replace("65500", &self.port.to_string());
            arg.replace("/etc/causey", &self.mount.to_string_lossy())
        };
        let args = Vec::<String>::deserialize(&self.template["spec"]["containers"][0]["args"])?;
        let args: Vec<_> = args.iter().map(local).collect();
        self.process = None;
        self.process = Some(binary::spawn(&Vec::from_iter(args.iter().map(String::as_str))).await?);
        Ok(())
    }

    /// Removes the Pod object. The process goes on until this is dropped, as it does on a node that is cut off.
    pub async fn delete(&self) -> Result<()> {
        self.namespace.request(Method::DELETE, "pods", &self.name, None).await.map(drop)
    }

    /// Brings the mounted files up to date.
    pub async fn mount_secret(&self) -> Result<()> {
        for (file, data) in self.namespace.get("secrets", &self.owner).await?["data"].as_object().unwrap() {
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
