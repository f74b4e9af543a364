//! PostgreSQL.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rustix::process::{Signal, geteuid};
use tokio::sync::OnceCell;
use tokio_postgres::{Client, NoTls};

use crate::ports::free_port;
use crate::process::{Process, output};
use crate::{conda, run, unique};

/// A server whose superuser `postgres` needs no password.
pub struct Postgres {
    bin: PathBuf,
    data: PathBuf,
    port: u16,
    settings: Vec<String>,
    server: Option<Process>,
}

impl Postgres {
    /// The run's server. A test takes a database of its own in it.
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<Postgres> = OnceCell::const_new();
        SHARED.get_or_try_init(|| Self::private(&["fsync=off"])).await
    }

    pub(crate) async fn install() -> Result<PathBuf> {
        conda::install("postgresql", &["postgresql=18"]).await
    }

    /// A server that the caller may stop, with these `name=value` settings.
    pub async fn private(settings: &[&str]) -> Result<Self> {
        let bin = Self::install().await?;
        let data = run::scratch_dir("postgres")?;
        let mut initdb = unprivileged(bin.join("initdb"));
        initdb.args(["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]).arg(&data);
        output(initdb).await?.success()?;
        let settings = settings.iter().map(|setting| format!("--{setting}")).collect();
        let mut postgres = Self { bin, data, port: free_port()?, settings, server: None };
        postgres.start().await?;
        Ok(postgres)
    }

    /// Starts a stopped server again, on the same port and data.
    pub async fn start(&mut self) -> Result<()> {
        let mut postgres = unprivileged(self.bin.join("postgres"));
        postgres.arg("-D").arg(&self.data).args(["-h", "127.0.0.1", "-k", "", "-p", &self.port.to_string()]);
        // Named shared memory would stay behind when the server is killed.
        postgres.arg("--dynamic_shared_memory_type=mmap").args(&self.settings);
        let mut server = Process::spawn("postgres", &mut postgres)?;
        server.until_ready(async || self.connect("postgres").await).await?;
        self.server = Some(server);
        Ok(())
    }

    /// Shuts down in order, ending every session.
    pub async fn stop(&mut self) -> Result<()> {
        self.end(Signal::INT).await
    }

    /// Stops at once, so that the next start recovers from the write-ahead log.
    pub async fn crash(&mut self) -> Result<()> {
        self.end(Signal::QUIT).await
    }

    pub async fn restart(&mut self) -> Result<()> {
        self.stop().await?;
        self.start().await
    }

    async fn end(&mut self, signal: Signal) -> Result<()> {
        if let Some(mut server) = self.server.take() {
            server.signal(signal)?;
            server.wait().await?;
        }
        Ok(())
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The directory of `psql` and the other programs.
    pub fn bin(&self) -> &Path {
        &self.bin
    }

    pub fn uri(&self, database: &str) -> String {
        format!("postgresql://postgres@127.0.0.1:{}/{database}", self.port)
    }

    /// Creates an empty database and returns its name.
    pub async fn create_database(&self) -> Result<String> {
        let name = unique("db").replace('-', "_");
        self.connect("postgres").await?.batch_execute(&format!("CREATE DATABASE {name}")).await?;
        Ok(name)
    }

    pub async fn connect(&self, database: &str) -> Result<Client> {
        let (client, connection) = tokio_postgres::connect(&self.uri(database), NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

/// PostgreSQL refuses to run as root, so root runs it in a user namespace in which it has another id.
pub fn unprivileged(program: impl AsRef<OsStr>) -> Command {
    if !geteuid().is_root() {
        return Command::new(program);
    }
    let mut unshare = Command::new("unshare");
    unshare.args(["--user", "--map-user=1", "--map-group=1"]).arg(program);
    unshare
}
