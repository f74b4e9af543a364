//! Tools that look at a view's consumer groups.

use anyhow::Result;
use causey_e2e::{java, unique};

use super::{Follower, Setting, order, shown};

#[tokio::test]
async fn kafka_consumer_groups_resets_and_describes_and_the_metrics_agree() -> Result<()> {
    let setting = Setting::new(1).await?;
    setting.produce((0..10).map(|id| order(id, ["FR", "US"][id % 2]))).await?;
    let (gateway, group) = (setting.gateway().await?, unique("a \"group\""));
    // As after a migration, the group also has offsets on a topic that the gateway hides.
    setting.kafka.commit(&group, &setting.source, &[(0, 1, "")]).await?;
    let tool = async |args: &[&str]| {
        let args = [&["--bootstrap-server", &gateway.address, "--group", &group], args].concat();
        java::run("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", &args).await
    };
    tool(&["--reset-offsets", "--topic", &setting.view, "--to-offset", "3", "--execute"]).await?;
    let described = tool(&["--describe"]).await?;
    let rows: Vec<_> = described.lines().filter_map(|line| line.strip_prefix(&group)).collect();
    let columns: Vec<Vec<_>> = rows.iter().map(|row| row.split_whitespace().take(5).collect()).collect();
    assert_eq!(columns, [[&*setting.view, "0", "3", "10", "7"]], "{described}");

    let lag = format!("causey_view_group_lag{{view=\"{}\",group={group:?},partition=\"0\"}} 7\n", setting.view);
    let metrics = gateway.metrics().await?;
    assert!(metrics.contains(&lag), "{metrics}");
    assert_eq!(Follower::new(&gateway.address, &group, &[&setting.view], &[])?.next().await?.value_text(), shown(4));
    Ok(())
}
