//! PgBouncer in transaction mode.

use anyhow::Result;
use tokio_postgres::NoTls;

use crate::ports::free_port;
use crate::postgres::unprivileged;
use crate::process::{Process, which};
use crate::{Postgres, debian, run};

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
                let root = debian::unpack("pgbouncer", &["pgbouncer"]).await?;
                let mut command = unprivileged(root.join("usr/sbin/pgbouncer"));
                command.env("LD_LIBRARY_PATH", debian::library_path(&root)?);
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
