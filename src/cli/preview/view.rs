//! What a TopicView makes of its source's newest records.

use kube::ResourceExt;
use serde::Serialize;

use crate::api::view::{ErrorAction, TopicView, ViewGateway};
use crate::cli::Failure;
use crate::cli::documents::Documents;
use crate::cli::output::{self, Format};
use crate::kafka::{Client, Settings};
use crate::view::definition::Definition;
use crate::view::sample::{self, Sampled};
use crate::view::transform::{self, Scratch, Transform};

/// How far back each partition is searched, since a view may keep very few records.
const OFFSETS: i64 = 10_000;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Preview {
    view: String,
    source: String,
    scanned: usize,
    kept: usize,
    failed: usize,
    /// Fields that the statement names and no record has.
    missing_fields: Vec<String>,
    records: Vec<Row>,
    errors: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    partition: i32,
    offset: i64,
    timestamp: i64,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Kept { key: Option<String>, value: Option<String>, headers: Vec<(String, Option<String>)> },
    Failed { error: String },
}

pub async fn run(documents: &Documents, records: usize, format: Format) -> Result<usize, Failure> {
    let views = documents.all::<TopicView>()?;
    for view in &views {
        show(documents, view, records, format).await?;
    }
    Ok(views.len())
}

async fn show(documents: &Documents, view: &TopicView, records: usize, format: Format) -> Result<(), Failure> {
    let (name, secrets) = (view.name_any(), documents.secrets()?);
    let gateway = documents.all::<ViewGateway>()?.into_iter().find(|gateway| gateway.name_any() == view.spec.gateway);
    let gateway = gateway.ok_or_else(|| {
        documents.wrong(format!("TopicView {name} needs ViewGateway {} in the file, to find Kafka", view.spec.gateway))
    })?;
    let settings = Settings::resolve(&gateway.spec.kafka, &secrets).await.map_err(|why| documents.wrong(why))?;
    let definition = Definition::resolve(view, &secrets).await;
    let transform = transform::registry(&settings).and_then(|registry| Transform::compile(&definition, registry));
    let transform = transform.map_err(|health| documents.wrong(format!("TopicView {name}: {}", health.message)))?;

    let (client, source) = (Client::new(settings), transform.program.source());
    let topic = client.topic(source).await.map_err(Failure::failed)?;
    let topic = topic.ok_or_else(|| Failure::failed(format!("topic {source} does not exist")))?;
    let stretches = sample::recent(&client, &topic, None, OFFSETS).await.map_err(Failure::failed)?;
    let mut sampled: Vec<_> = stretches.into_iter().flat_map(|stretch| stretch.records).collect();
    sampled.sort_by_key(|record| record.timestamp);
    let preview = Preview { view: name, source: source.to_owned(), ..preview(&transform, &sampled, records).await };
    match format {
        Format::Json => output::json(&preview)?,
        Format::Text => print(&preview),
    }
    if preview.failed > 0 && transform.on_error == ErrorAction::FailFetch {
        return Err(Failure::failed("with onError FAIL_FETCH, consumers would stop at the first bad record"));
    }
    Ok(())
}

async fn preview(transform: &Transform, sampled: &[Sampled], newest: usize) -> Preview {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut preview, mut scratch, mut values) = (Preview::default(), Scratch::default(), Vec::new());
    for input in sampled {
        let row =
            |outcome| Row { partition: input.partition, offset: input.offset, timestamp: input.timestamp, outcome };
        values.extend(input.readable(transform, &mut scratch).await);
        match input.through(transform, &mut scratch).await {
            Ok(None) => {}
            Ok(Some(shown)) => {
                let (record, value) = (shown.record(), shown.readable(transform, &mut scratch).await);
                let headers = record.headers.iter().map(|(name, value)| (text(name), value.map(text))).collect();
                let (key, value) = (record.key.map(text), value.as_deref().map(text));
                preview.records.push(row(Outcome::Kept { key, value, headers }));
            }
            Err(problem) => preview.errors.push(row(Outcome::Failed { error: problem.to_string() })),
        }
    }
    (preview.scanned, preview.kept, preview.failed) = (sampled.len(), preview.records.len(), preview.errors.len());
    for rows in [&mut preview.records, &mut preview.errors] {
        rows.drain(..rows.len().saturating_sub(newest));
    }
    if !values.is_empty() {
        preview.missing_fields = transform.program.fields_missing_from(values.iter().map(Vec::as_slice));
    }
    preview
}

fn print(preview: &Preview) {
    for Row { partition, offset, outcome, .. } in preview.records.iter().chain(&preview.errors) {
        let or_null = |text: &Option<String>| text.clone().unwrap_or_else(|| "null".into());
        let shown = match outcome {
            Outcome::Failed { error } => format!("bad record: {error}"),
            Outcome::Kept { key, value, headers } => {
                let headers = headers.iter().map(|(name, value)| format!("  {name}={}", or_null(value)));
                format!("{}  {}{}", or_null(key), or_null(value), String::from_iter(headers))
            }
        };
        output::line(&format!("{partition}@{offset}  {shown}"));
    }
    let Preview { view, source, scanned, kept, failed, .. } = preview;
    output::line(&format!("{view} keeps {kept} of the last {scanned} records of {source}, and cannot handle {failed}"));
    for field in &preview.missing_fields {
        output::line(&format!(
            "warning: no record has a field {field}; check its spelling, and put text in single quotes"
        ));
    }
}
