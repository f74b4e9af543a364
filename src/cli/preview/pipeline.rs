//! The rows and rejects that a Pipeline would produce.

use kube::ResourceExt;
use serde_json::json;

use crate::api::pipeline::Pipeline;
use crate::cli::Failure;
use crate::cli::documents::Documents;
use crate::cli::output::{self, Format};
use crate::kafka::{Client, Settings};
use crate::pipeline::preview::{Effect, Previewed, Row, preview};

const WIDEST_CELL: usize = 40;

pub async fn run(documents: &Documents, count: usize, format: Format) -> Result<usize, Failure> {
    let (pipelines, secrets) = (documents.all::<Pipeline>()?, documents.secrets()?);
    for pipeline in &pipelines {
        crate::pipeline::check(pipeline).map_err(|why| documents.wrong(why))?;
        let settings = Settings::resolve(&pipeline.spec.kafka, &secrets).await.map_err(|why| documents.wrong(why))?;
        let records = preview(pipeline, Client::new(settings), count).await.map_err(Failure::failed)?;
        let columns: Vec<String> = pipeline.spec.source.fields.iter().map(|field| field.name.clone()).collect();
        match format {
            Format::Json => {
                output::json(&json!({"name": pipeline.name_any(), "columns": columns, "records": records}))?
            }
            Format::Text => {
                let (name, topic) = (pipeline.name_any(), pipeline.topic());
                output::line(&format!("Pipeline {name}: the latest {} records of {topic}", records.len()));
                table(&columns, &records).iter().for_each(|line| output::line(line));
            }
        }
    }
    Ok(pipelines.len())
}

fn table(columns: &[String], records: &[Previewed]) -> Vec<String> {
    // Each line has cells, which are aligned, and then a remark, which is not.
    let mut lines = vec![([&["PARTITION".into(), "OFFSET".into()], columns].concat(), String::new())];
    for Previewed { partition, offset, effect, .. } in records {
        let cells =
            |row: &Row| [partition.to_string(), offset.to_string()].into_iter().chain(row.iter().map(cell)).collect();
        match effect {
            Effect::Rows(rows) => lines.extend(rows.iter().map(|row| (cells(row), String::new()))),
            Effect::Delete(key) => lines.push((cells(key), "deleted".into())),
            Effect::IgnoredTombstone(_) => lines.push((cells(&Row::new()), "tombstone, ignored".into())),
            Effect::Reject(reason) => lines.push((cells(&Row::new()), format!("rejected: {reason}"))),
        }
    }
    let width = |at: usize| lines.iter().filter_map(|(cells, _)| Some(cells.get(at)?.chars().count())).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let align = |(cells, remark): &(Vec<String>, String)| {
        let padded: String = cells.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        (padded + remark).trim_end().to_owned()
    };
    lines.iter().map(align).collect()
}

fn cell(value: &Option<String>) -> String {
    let text = output::printable(value.as_deref().unwrap_or("NULL")).replace('\t', "\\t");
    match text.char_indices().nth(WIDEST_CELL) {
        Some((cut, _)) => format!("{}…", &text[..cut]),
        None => text,
    }
}
