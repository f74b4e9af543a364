//! A Kafka Streams app that filters and projects gives way to one SQL statement.

use anyhow::Result;
use causey_e2e::process::output;
use causey_e2e::view::tutorial::{LATE, Tutorial, order};
use serde_json::json;

pub async fn run() -> Result<()> {
    println!("\n== Replace a Kafka Streams app with a view ==\n");
    let story = Tutorial::set_up("").await?;
    let Tutorial { kafka, namespace, input, output: old_topic, view, group, .. } = &story;
    let mut app = story.run_app().await?;
    println!("The app keeps the French orders of {input} and drops their email. {group} reads {old_topic}:");
    println!("{}\n", story.consume(kafka.bootstrap(), old_topic, group, 2).await?.join("\n"));

    let imported = story.imported_view().await?;
    println!("$ causey import orders_fr_view.json | kubectl apply -f -\n{imported}");
    let gateway = story.serve(&imported).await?;
    println!("$ kubectl get topicviews\n{}", namespace.kubectl(&["get", "topicviews"]).await?.success()?);

    println!("A Migration is applied. It finds that the view gives what the app wrote, and waits.");
    namespace.apply(story.migration(json!([{"group": group}]))).await?;
    story.until("WaitingForSourceToStop", "").await?;
    println!("The app stops, and four more orders arrive, which it never sees.\n");
    app.terminate().await?;
    kafka.produce(input, LATE.map(order)).await?;
    story.until("Verified", "").await?;
    let status = output(namespace.causey(&["status", "orders-fr"]).await?).await?.success()?;
    println!("$ causey status orders-fr\n{status}");

    println!("{group} now reads {view} at {gateway}, and gets just the new French orders:");
    println!("{}\n", story.consume(&gateway, view, group, 2).await?.join("\n"));
    story.until_line("Crossed").await?;
    println!("$ kubectl get migrations\n{}", namespace.kubectl(&["get", "migrations"]).await?.success()?);
    Ok(())
}
