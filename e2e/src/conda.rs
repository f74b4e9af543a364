//! Programs from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::cache;
use crate::process::{output, which};

/// Installs these packages together, once, and returns the directory that holds their programs.
pub async fn install(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let listed = packages.join(" ");
    let prefix = cache::entry(name, listed.as_bytes(), async |prefix| {
        let installer = ["micromamba", "mamba", "conda"].into_iter().find_map(which).context(
            "none of micromamba, mamba and conda is on PATH, and the stack's servers come from conda-forge; \
             install one: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html",
        )?;
        let mut create = Command::new(installer);
        create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        create.arg(prefix).args(packages);
        output(create).await?.success().map(drop)
    });
    Ok(prefix.await?.join("bin"))
}
