//! Programs that only Debian's packages have. They are unpacked into the cache, so that no service is installed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::cache;
use crate::process::{output, which};

/// Unpacks these packages, with the libraries that the machine lacks, and returns the root of their files.
pub async fn unpack(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let listed = packages.join(" ");
    cache::entry(name, listed.as_bytes(), async |root| {
        let apt = which("apt-get").with_context(|| format!("{listed} come from apt, which this machine lacks"))?;
        let work = tempfile::tempdir()?;
        let (lists, archives) = (work.path().join("lists"), work.path().join("archives"));
        [&lists, &archives].into_iter().try_for_each(|dir| fs::create_dir_all(dir.join("partial")))?;
        let download = ["install", "--download-only", "--reinstall", "--no-install-recommends", "--yes"];
        for args in [vec!["update"], [&download, packages].concat()] {
            let mut apt = Command::new(&apt);
            apt.arg(format!("-oDir::State::Lists={}", lists.display()));
            apt.arg(format!("-oDir::Cache={}", work.path().display())).arg("-oDebug::NoLocking=true").args(args);
            output(apt).await?.success()?;
        }
        for archive in fs::read_dir(archives)? {
            let archive = archive?.path();
            if archive.extension().is_some_and(|extension| extension == "deb") {
                let mut dpkg = Command::new("dpkg-deb");
                dpkg.arg("--extract").arg(archive).arg(root);
                output(dpkg).await?.success()?;
            }
        }
        Ok(())
    })
    .await
}

/// The `LD_LIBRARY_PATH` for the programs under such a root.
pub fn library_path(root: &Path) -> Result<OsString> {
    Ok(env::join_paths(["usr/lib", "lib"].map(|dir| root.join(format!("{dir}/{}-linux-gnu", env::consts::ARCH))))?)
}
