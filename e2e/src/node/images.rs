//! The node's images. They are made from the machine's own files, so no registry is needed.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Node;
use super::components::SOCKET;
use crate::process::{output, which};
use crate::{binary, run};

/// The project's Dockerfile, with the binary under test in place of its build stage. It has the tags `1` and `2`.
pub const IMAGE: &str = "localhost/causey";
/// It sleeps, as a pod's sandbox must, and has `chroot`, with which a pod can run the machine's own programs.
pub const TOOLBOX: &str = "localhost/toolbox:1";
const TOOLBOX_FILE: &str = r#"FROM scratch
COPY --from=build /image/ /
USER 65535
ENTRYPOINT ["/usr/bin/sleep", "infinity"]"#;

impl Node {
    pub(super) async fn load_images(&self) -> Result<()> {
        let tools = ["sleep", "chroot"].map(|name| which(name).with_context(|| format!("{name} is not on PATH")));
        let tools: Vec<_> = tools.into_iter().collect::<Result<_>>()?;
        self.load(TOOLBOX, &run::scratch_file("Dockerfile", TOOLBOX_FILE)?, &tools).await?;
        let causey = run::scratch_dir("binary")?.join("causey");
        std::os::unix::fs::symlink(binary::path().await?, &causey)?;
        self.load(&format!("{IMAGE}:1"), &run::repository().join("Dockerfile"), &[causey]).await?;
        self.ctr(["tag", &format!("{IMAGE}:1"), &format!("{IMAGE}:2")]).await
    }

    async fn load(&self, name: &str, dockerfile: &Path, programs: &[PathBuf]) -> Result<()> {
        let (dir, store) = (run::scratch_dir("image")?, run::scratch_dir("buildah")?);
        let mut lay_out = Command::new(run::repository().join("deploy/image-root.sh"));
        lay_out.arg(dir.join("image")).args(programs);
        output(lay_out).await?.success()?;

        let (policy, archive) = (store.join("policy.json"), store.join("image.tar"));
        fs::write(&policy, r#"{"default": [{"type": "insecureAcceptAnything"}]}"#)?;
        let mut buildah = Command::new(self.tools.conda.join("buildah"));
        let helpers = format!("[engine]\nhelper_binaries_dir = [{:?}]", self.tools.conda.join("../lib/podman"));
        buildah.env("CONTAINERS_CONF", run::scratch_file("containers.conf", helpers)?);
        buildah.arg("--root").arg(store.join("root")).arg("--runroot").arg(store.join("run"));
        buildah.args(["--storage-driver=vfs", "build", "--isolation=chroot", "--pull=never", "--format=docker"]);
        buildah.arg("--signature-policy").arg(policy).arg(format!("--build-context=build={}", dir.display()));
        buildah
            .arg(format!("--tag=docker-archive:{}:{name}", archive.display()))
            .arg("--file")
            .arg(dockerfile)
            .arg(&dir);
        output(buildah).await?.success()?;
        self.ctr([OsStr::new("import"), archive.as_os_str()]).await
    }

    async fn ctr(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<()> {
        let mut ctr = self.tools.command("ctr")?;
        ctr.args(["--address", SOCKET, "--namespace=k8s.io", "images"]).args(args);
        output(ctr).await?.success().map(drop)
    }
}
