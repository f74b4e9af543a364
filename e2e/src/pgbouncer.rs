//! PgBouncer in transaction mode.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tokio_postgres::NoTls;

use crate::ports::free_port;
use crate::postgres::unprivileged;
use crate::process::{Process, output, which};
use crate::{Postgres, cache, run};

pub struct PgBouncer {
    port: u16,
    _server: Process,
}

impl PgBouncer {
    /// The pool is smaller than its clients, so that they keep getting each other's sessions.
    pub async fn start(postgres: &Postgres) -> Result<Self> {
        let (port, users) = (free_port()?, run::scratch_file("users.txt", "\"postgres\" \"\"\n")?);
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = trust\nauth_file = {}\npool_mode = transaction\ndefault_pool_size = 2\n\
             server_round_robin = 1\n",
            postgres.port(),
            users.display()
        );
        let mut command = match which("pgbouncer") {
            Some(program) => unprivileged(program),
            None => {
                let root = unpack().await.context("PgBouncer is not on PATH, and apt cannot fetch it; install it")?;
                let mut command = unprivileged(root.join("usr/sbin/pgbouncer"));
                command.env("LD_LIBRARY_PATH", root.join(format!("usr/lib/{}-linux-gnu", std::env::consts::ARCH)));
                command
            }
        };
        let mut server = Process::spawn("pgbouncer", command.arg(run::scratch_file("pgbouncer.ini", settings)?))?;
        server
            .until_ready(async || Ok(tokio_postgres::connect(&uri(port, "postgres"), NoTls).await.map(drop)?))
            .await?;
        Ok(Self { port, _server: server })
    }

    pub fn uri(&self, database: &str) -> String {
        uri(self.port, database)
    }
}

fn uri(port: u16, database: &str) -> String {
    format!("postgresql://postgres@127.0.0.1:{port}/{database}")
}

/// conda-forge lacks it. Unpacking the distribution's package needs no root, and starts no service.
async fn unpack() -> Result<PathBuf> {
    cache::entry("pgbouncer", b"apt", async |root| {
        let work = run::scratch_dir("apt")?;
        fs::create_dir_all(work.join("lists/partial"))?;
        apt(&work, "apt-get", &["update"]).await?;
        let needs = apt(&work, "apt-cache", &["depends", "pgbouncer"]).await?;
        let is_rare = |name: &&str| name.starts_with("libevent") || name.starts_with("lib") && name.contains("ares");
        let download: Vec<_> =
            ["download", "pgbouncer"].into_iter().chain(needs.split_whitespace().filter(is_rare)).collect();
        apt(&work, "apt-get", &download).await?;
        for file in fs::read_dir(&work)? {
            let file = file?.path();
            if file.extension().is_some_and(|extension| extension == "deb") {
                let mut extract = Command::new("dpkg-deb");
                extract.arg("--extract").arg(file).arg(root);
                output(extract).await?.success()?;
            }
        }
        Ok(())
    })
    .await
}

/// With package lists of its own, so that the machine's are neither needed nor changed.
async fn apt(work: &Path, program: &str, args: &[&str]) -> Result<String> {
    let mut apt = Command::new(program);
    let own = work.display();
    apt.current_dir(work).args([format!("-oDir::State::Lists={own}/lists"), format!("-oDir::Cache={own}")]).args(args);
    output(apt).await?.success()
}
