//! Moving an app's consumers onto a view.

use anyhow::{Result, ensure};
use causey_e2e::view::tutorial::{EARLY, LATE, Tutorial, order};
use causey_e2e::view::{gateway_resource, view};
use causey_e2e::{Process, Record, binary, eventually, java, run, unique};
use serde_json::{Value, json};

use super::Follower;

const LAMP: &str = r#"{"orderId":2001,"country":"FR","item":"Desk lamp","amount":60}"#;
const MONITOR: &str = r#"{"orderId":2003,"country":"FR","item":"Monitor","amount":320}"#;

async fn offsets(story: &Tutorial, group: &str, topic: &str) -> Result<Vec<(i32, i64)>> {
    Ok(story.kafka.committed(group, topic).await?.into_iter().map(|(at, committed)| (at, committed.offset)).collect())
}

/// The tutorial as it stands once the app has stopped, made without running the app.
async fn after_the_app() -> Result<Tutorial> {
    let story = Tutorial::set_up(&(unique("story") + "-")).await?;
    story.kafka.produce(&story.input, EARLY.map(order)).await?;
    let written = EARLY.into_iter().filter(|(_, country, ..)| *country == "FR").map(|(id, country, item, amount)| {
        let value = json!({"amount": amount, "item": item, "country": country, "orderId": id});
        Record::new(id.to_string(), value.to_string()).in_partition(0)
    });
    story.kafka.produce(&story.output, written).await?;
    story.kafka.commit(&story.app, &story.input, &[(0, 2, ""), (1, 2, "")]).await?;
    story.kafka.commit(&story.group, &story.output, &[(0, 2, "")]).await?;
    story.kafka.produce(&story.input, LATE.map(order)).await?;
    Ok(story)
}

#[tokio::test]
async fn tutorial_consumer_gets_exactly_the_two_new_french_orders_under_either_group_id() -> Result<()> {
    let story = Tutorial::set_up(&(unique("story") + "-")).await?;
    let Tutorial { kafka, input, output, view, group, .. } = &story;
    let (mut app, imported) = tokio::try_join!(story.run_app(), story.imported_view())?;
    let (before, gateway) =
        tokio::try_join!(story.consume(kafka.bootstrap(), output, group, 2), story.serve(&imported))?;
    assert_eq!(before[0], r#"{"orderId":1001,"country":"FR","item":"Standing desk","amount":450}"#);

    let prefixed = format!("{view}::{group}");
    story
        .namespace
        .apply(story.migration(json!([{"group": group}, {"group": group, "targetGroup": prefixed}])))
        .await?;
    story.until("WaitingForSourceToStop", "").await?;
    app.terminate().await?;
    kafka.produce(input, LATE.map(order)).await?;
    story.until("Verified", "").await?;
    let status = story.until_line("Open").await?["status"].to_string();
    assert!(status.contains("the view gives the same 2 recent records as the app"), "{status}");
    assert_eq!(offsets(&story, &story.app, input).await?, [(0, 2), (1, 2)], "the app never committed in partition 2");

    // One more order at the end of each partition shows that nothing else came before it.
    let last = (0..3).map(|partition| order((9000, "FR", "Last", 0)).in_partition(partition));
    kafka.produce(input, last).await?;
    for group in [group, &prefixed] {
        assert_eq!(offsets(&story, group, view).await?, [(0, 2), (1, 2), (2, 0)]);
        let got = story.consume(&gateway, view, group, 5).await?;
        assert_eq!(got[..2], [LAMP, MONITOR]);
        assert!(got[2..].iter().all(|value| value.contains("Last")), "{got:?}");
    }
    story.until_line("Crossed").await?;

    story.namespace.patch("migrations", "orders-fr", json!({"spec": {"desiredState": "Retired"}})).await?;
    story.until("Retired", "").await?;
    assert_eq!(offsets(&story, &story.app, input).await?, []);
    assert_eq!(kafka.read(output).await?.len(), 2, "the old topic is not the app's own");
    Ok(())
}

#[tokio::test]
async fn plan_refuses_a_view_that_differs_and_a_reader_left_behind() -> Result<()> {
    let story = after_the_app().await?;
    story.serve(&story.imported_view().await?).await?;
    let plan = async |statement: &str, target: Value| {
        let mut migration = story.migration(json!([{"group": story.group}]));
        migration["spec"]["target"].as_object_mut().unwrap().extend(target.as_object().unwrap().clone());
        let view =
            view(&story.view_resource(), &statement.replace('$', &story.input), json!({"topicName": story.view}));
        let file = run::scratch_file(
            "move.yaml",
            format!("{migration}\n---\n{view}\n---\n{}", gateway_resource("unused:1")?),
        )?;
        binary::run(&["plan", "-c", &file.to_string_lossy()]).await
    };
    let right = "SELECT * EXCEPT (email) FROM $ WHERE country = 'FR'";
    plan(right, json!({})).await?.success()?;
    for (statement, finding) in [
        ("SELECT * FROM $ WHERE country = 'FR'", "records with one key differ in email"),
        ("SELECT * EXCEPT (email) FROM $ WHERE country <> 'US'", "the view shows 1 record that the app did not write"),
        ("SELECT * EXCEPT (email) FROM $ WHERE amount > 300", "the app wrote 1 record that the view does not show"),
        ("SELECT * FROM elsewhere", "the view reads elsewhere"),
    ] {
        let printed = plan(statement, json!({})).await?.failure(1)?;
        assert!(printed.contains(finding) && !printed.contains("example.com"), "{printed}");
    }
    plan("SELECT * FROM $", json!({"acceptDifferences": true})).await?.success()?;

    let forgotten = unique("forgotten");
    story.kafka.commit(&forgotten, &story.output, &[(0, 1, "")]).await?;
    assert!(plan(right, json!({})).await?.failure(1)?.contains(&format!("group {forgotten} reads")));
    let ignored = json!({"ignoreGroups": [forgotten]});
    plan(right, ignored.clone()).await?.success()?;

    story.kafka.commit(&story.group, &story.view, &[(0, 1, "")]).await?;
    assert!(plan(right, ignored.clone()).await?.failure(1)?.contains("that this migration did not write"));
    story.kafka.create_topic(&format!("{}-totals-changelog", story.app), 3, &[]).await?;
    assert!(plan(right, ignored).await?.failure(1)?.contains("keeps state"));
    Ok(())
}

#[tokio::test]
async fn seeds_wait_for_the_consumer_to_drain_and_leave_and_a_rollback_removes_only_them() -> Result<()> {
    let story = after_the_app().await?;
    let Tutorial { kafka, output, view, group, .. } = &story;
    kafka.commit(group, output, &[(0, 1, "")]).await?;
    story.namespace.apply(story.migration(json!([{"group": group}]))).await?;
    story.until("PlanFailed", "there is no TopicView").await?;
    story.serve(&story.imported_view().await?).await?;
    story.until("WaitingForChecks", "has not read all").await?;

    let follower = Follower::new(kafka.bootstrap(), group, &[output], &[])?;
    follower.next().await?;
    story.until("WaitingForChecks", "still has members").await?;
    assert_eq!(offsets(&story, group, view).await?, []);
    drop(follower);
    story.until("Verified", "").await?;
    assert_eq!(offsets(&story, group, view).await?, [(0, 2), (1, 2), (2, 0)]);

    story.namespace.patch("migrations", "orders-fr", json!({"spec": {"desiredState": "RolledBack"}})).await?;
    story.until("RolledBack", "").await?;
    assert_eq!((offsets(&story, group, view).await?, offsets(&story, group, output).await?), (vec![], vec![(0, 2)]));
    Ok(())
}

#[tokio::test]
async fn consumer_that_went_to_the_broker_is_reported_and_the_remedy_works() -> Result<()> {
    let story = after_the_app().await?;
    let Tutorial { kafka, view, group, .. } = &story;
    let gateway = story.serve(&story.imported_view().await?).await?;
    story.namespace.apply(story.migration(json!([{"group": group}]))).await?;
    story.until("Verified", "").await?;

    let mut astray = java::command("org.apache.kafka.tools.consumer.ConsoleConsumer").await?;
    astray.args(["--bootstrap-server", kafka.bootstrap(), "--topic", view, "--group", group]);
    let mut astray = Process::spawn("astray", astray.args(["--command-property", "auto.commit.interval.ms=100"]))?;
    eventually("the consumer has overwritten its seeds", async || {
        ensure!(offsets(&story, group, view).await? == [(0, 0), (1, 0), (2, 0)]);
        Ok(())
    })
    .await?;
    astray.terminate().await?;
    let message = story.until("PlanFailed", &format!("{view},0,2 {view},1,2")).await?;

    let lines = message.split_once("with the lines ").unwrap().1.replace(' ', "\n");
    let file = run::scratch_file("offsets.csv", lines)?.to_string_lossy().into_owned();
    let reset =
        ["--bootstrap-server", &gateway, "--group", group, "--reset-offsets", "--execute", "--from-file", &file];
    let printed = java::run("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", &reset).await?;
    assert_eq!(offsets(&story, group, view).await?, [(0, 2), (1, 2), (2, 0)], "{printed}");
    story.until("Verified", "").await?;
    let mut got = super::values(&Follower::new(&gateway, group, &[view], &[])?.take(2).await?);
    got.sort();
    assert_eq!(got, [LAMP, MONITOR]);
    Ok(())
}
