//! The cache of installed programs, which all checkouts on a machine share.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// `$XDG_CACHE_HOME/causey`, or `~/.cache/causey`.
pub fn root() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let root =
        base.context("set HOME or XDG_CACHE_HOME, so that the stack has a place to install into")?.join("causey");
    fs::create_dir_all(&root)?;
    Ok(root)
}

/// The directory for `name` as made from `inputs`. Unless an earlier run finished making it, `make` does so now, while
/// other runs wait. `make` gets the final path, which does not exist yet, since many installations cannot be moved.
pub async fn entry(name: &str, inputs: &[u8], make: impl AsyncFnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let digest = openssl::sha::sha256(inputs);
    let key = u64::from_be_bytes(*digest.first_chunk().expect("a digest has 32 bytes"));
    let dir = root()?.join(format!("{name}-{key:016x}"));
    let complete = dir.join(".complete");
    let lock = File::create(dir.with_added_extension("lock"))?;
    let _held = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
    if !complete.exists() {
        eprintln!("installing {name} into {}", dir.display());
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        make(&dir).await.with_context(|| format!("cannot install {name}"))?;
        fs::create_dir_all(&dir)?;
        File::create(complete)?;
    }
    Ok(dir)
}
