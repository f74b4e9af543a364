//! Choosing which parts of the demo or the benchmarks run.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use futures::future::LocalBoxFuture;

use crate::run;

/// A name, and the function that runs that part.
pub type Area<Options> = (&'static str, fn(Options) -> LocalBoxFuture<'static, Result<()>>);

#[derive(Parser)]
pub struct Selection {
    /// The areas to run, such as migration, view or pipeline [default: all]
    areas: Vec<String>,
}

impl Selection {
    pub async fn run<Options: Copy>(&self, all: &[Area<Options>], options: Options) -> Result<()> {
        let names: Vec<_> = all.iter().map(|(name, _)| *name).collect();
        for area in &self.areas {
            ensure!(names.contains(&area.as_str()), "there is no area {area}; choose among {}", names.join(", "));
        }
        for (name, run) in
            all.iter().filter(|(name, _)| self.areas.is_empty() || self.areas.iter().any(|area| area == name))
        {
            run(options).await.with_context(|| format!("{name} failed; logs are in {}", run::logs().display()))?;
        }
        Ok(())
    }
}
