//! The judge of the view and the pipeline. It shares no code with Causey, and works from the committed input alone.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::Record;

/// The view, as the record that a consumer should get for each French order.
pub fn viewed(input: &[Record]) -> Result<Vec<Record>> {
    let mut shown = Vec::new();
    for record in input {
        let order: Value = serde_json::from_str(&record.value_text())?;
        if order["country"] == "FR" {
            let value = format!(r#"{{"id":{},"country":"FR"}}"#, order["id"]);
            shown.push(Record { value: Some(value.into()), ..record.clone() });
        }
    }
    Ok(shown)
}

/// The table as `partition|offset|id`, and its rejects as `partition|offset`.
pub fn loaded(input: &[Record]) -> Result<(Vec<String>, Vec<String>)> {
    let (mut rows, mut rejects) = (Vec::new(), Vec::new());
    for record in input {
        let place = format!("{}|{}", record.partition.unwrap_or(-1), record.offset);
        match serde_json::from_str::<Value>(&record.value_text())?["id"].as_i64() {
            Some(id) => rows.push(format!("{place}|{id}")),
            None => rejects.push(place),
        }
    }
    Ok((rows, rejects))
}

/// Fails, and says how, unless both hold the same in the same order.
pub fn ensure_exactly<T: PartialEq + std::fmt::Debug>(what: &str, expected: &[T], found: &[T]) -> Result<()> {
    let Some(at) = (0..expected.len().max(found.len())).find(|at| expected.get(*at) != found.get(*at)) else {
        return Ok(());
    };
    match (expected.get(at), found.get(at)) {
        (_, Some(extra)) if !expected.contains(extra) => bail!("{what} leaked {extra:?}"),
        (_, Some(again)) if found[..at].contains(again) => bail!("{what} repeated {again:?}"),
        (Some(missing), _) if !found.contains(missing) => bail!("{what} lost {missing:?}"),
        (due, came) => bail!("{what} has {came:?} where {due:?} is due"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_wrong_result_is_named() {
        let verdict = |found: &[i32]| ensure_exactly("it", &[1, 2, 3], found).map_err(|error| error.to_string());
        assert_eq!(verdict(&[1, 2, 3]), Ok(()));
        assert_eq!(verdict(&[1, 3]).unwrap_err(), "it lost 2");
        assert_eq!(verdict(&[1, 2]).unwrap_err(), "it lost 3");
        assert_eq!(verdict(&[1, 2, 3, 3]).unwrap_err(), "it repeated 3");
        assert_eq!(verdict(&[1, 9, 2, 3]).unwrap_err(), "it leaked 9");
        assert_eq!(verdict(&[2, 1, 3]).unwrap_err(), "it has Some(2) where Some(1) is due");
    }
}
