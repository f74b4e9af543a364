//! Two operators, of which one works.

use anyhow::{Result, ensure};
use causey_e2e::namespace::resource;
use causey_e2e::{Namespace, eventually, migration};
use serde_json::{Value, json};

use super::{Release, fetch, nowhere};

async fn until_leader_is(value: u8, url: &str) -> Result<()> {
    eventually(&format!("causey_leader is {value}"), async || {
        let page = fetch(&format!("{url}/metrics")).await?;
        ensure!(page.contains(&format!("\ncausey_leader {value}\n")), "{page}");
        fetch(&format!("{url}/readyz")).await.map(drop)
    })
    .await
}

#[tokio::test]
async fn standby_takes_over_from_a_leader_that_stops_and_gives_way_to_another_holder() -> Result<()> {
    let namespace = Namespace::create("leader").await?;
    let release = Release::apply(&namespace, "embedded").await?;
    let (mut first, first_url) = release.operator().await?;
    until_leader_is(1, &first_url).await?;
    let (mut second, second_url) = release.operator().await?;
    second.until_logged("waiting to lead").await?;
    let mut spec = migration::spec(&nowhere()?, "a", &["orders"], "b");
    spec["suspend"] = json!(true);
    namespace.apply(resource("Migration", "one", &spec)).await?;
    namespace.until_reason("migrations", "one", "Suspended").await?;
    until_leader_is(0, &second_url).await?;
    assert!(!fetch(&format!("{second_url}/metrics")).await?.contains("causey_reconciles_total"));

    assert!(first.terminate().await?.success());
    until_leader_is(1, &second_url).await?;
    let state = format!(
        r#"causey_resource_state{{namespace="{}",name="one",kind="Migration",state="Suspended"}} 1"#,
        namespace.name()
    );
    assert!(fetch(&format!("{second_url}/metrics")).await?.contains(&state));

    namespace.patch("leases", "causey", json!({"spec": {"holderIdentity": "another"}})).await?;
    assert_eq!(second.wait().await?.code(), Some(1));
    for line in first.log()?.lines().chain(second.log()?.lines()) {
        let entry: Value = serde_json::from_str(line)?;
        assert!(entry["message"].is_string() && !line.contains("forbidden"), "{line}");
    }
    Ok(())
}

mod extended {
    use super::*;

    #[tokio::test]
    async fn leader_that_hangs_is_replaced_and_ends_when_it_wakes() -> Result<()> {
        let release = Release::apply(&Namespace::create("leader").await?, "embedded").await?;
        let (mut first, first_url) = release.operator().await?;
        until_leader_is(1, &first_url).await?;
        first.freeze()?;
        let (_second, second_url) = release.operator().await?;
        until_leader_is(1, &second_url).await?;
        first.thaw()?;
        assert_eq!(first.wait().await?.code(), Some(1));
        Ok(())
    }
}
