//! PostgreSQL over TLS, with a password.

use std::fs::{Permissions, set_permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use causey_e2e::certificate::SelfSigned;
use causey_e2e::pipeline::Rig;
use causey_e2e::run::scratch_file;
use causey_e2e::{Kafka, Postgres};
use serde_json::json;

use super::ids;

#[tokio::test]
async fn server_is_verified_against_the_given_certificate() -> Result<()> {
    let SelfSigned { certificate, key } = SelfSigned::for_host("localhost")?;
    let key = scratch_file("server.key", key)?;
    set_permissions(&key, Permissions::from_mode(0o600))?;
    let access = "host all postgres 127.0.0.1/32 trust\nhostssl all loader 127.0.0.1/32 scram-sha-256\n";
    let files = [
        ("ssl_cert_file", scratch_file("server.crt", &certificate)?),
        ("ssl_key_file", key),
        ("hba_file", scratch_file("hba", access)?),
    ];
    let [certificate_file, key_file, access_file] = files.map(|(name, path)| format!("{name}={}", path.display()));
    let postgres = Postgres::private(&["ssl=on", "fsync=off", &certificate_file, &key_file, &access_file]).await?;
    let mut rig = Rig::on(Kafka::shared().await?, &postgres, 1, "id int").await?;
    rig.sql("CREATE ROLE loader LOGIN SUPERUSER PASSWORD 'p@ss/word'").await?;
    rig.produce(ids([1])).await?;
    let place = format!("{}/{}", postgres.port(), rig.database_name);
    let uri = |password: &str, host: &str| format!("postgresql://loader:{password}@{host}:{place}");

    rig.secret = json!({"uri": uri("p%40ss%2Fword", "localhost") + "?sslmode=require"});
    rig.load().await?;
    rig.postgres_spec()["caSecretRef"] = json!({"name": "orders-db"});
    for (host, trusted) in [("127.0.0.1", &certificate), ("localhost", &SelfSigned::for_host("localhost")?.certificate)]
    {
        rig.secret = json!({"uri": uri("p%40ss%2Fword", host), "ca.crt": trusted});
        let replica = rig.start().await?;
        let message = replica.until("DatabaseUnavailable").await?.health.message;
        assert!(message.contains("certificate verify failed"), "{message}");
        replica.stop().await?;
    }
    rig.secret = json!({"uri": uri("hunter2", "localhost"), "ca.crt": certificate});
    assert!(!rig.run_until("AuthenticationFailed").await?.contains("hunter2"));

    rig.secret["uri"] = uri("p%40ss%2Fword", "localhost").into();
    rig.produce(ids([2])).await?;
    rig.load().await?;
    assert_eq!(rig.sql("SELECT * FROM orders ORDER BY id").await?, ["1", "2"]);
    Ok(())
}
