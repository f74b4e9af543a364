//! `causey crds`

use std::path::PathBuf;

use super::Failure;
use super::output::{self, Format};

#[derive(clap::Args)]
pub struct Arguments {
    /// Write a file for each kind into this directory instead
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub fn run(arguments: Arguments, format: Format) -> Result<(), Failure> {
    for crd in crate::api::crds() {
        match &arguments.dir {
            Some(dir) => {
                let (path, text) = (dir.join(format!("{}.yaml", crd.spec.names.plural)), output::yaml(&crd)?);
                std::fs::create_dir_all(dir)
                    .and_then(|()| std::fs::write(&path, text))
                    .map_err(|error| Failure::usage(format!("cannot write {}: {error}", path.display())))?;
            }
            None => output::resource(&crd, format)?,
        }
    }
    Ok(())
}
