//! Which of the known names somebody has typed, or has meant to.

use serde_json::Value;

/// As in Spring, `groupId`, `GroupID`, `group-id` and `group_id` are one name.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' '], "")
}

pub fn exact<'n>(typed: &str, names: &[&'n str]) -> Option<&'n str> {
    names.iter().copied().find(|name| plain(name) == plain(typed))
}

/// The name that is fewest slips of the hand away, if there are few enough.
pub fn meant<'n>(typed: &str, names: &[&'n str]) -> Option<&'n str> {
    let slips = |name: &&str| strsim::osa_distance(&plain(typed), &plain(name));
    names.iter().copied().min_by_key(slips).filter(|name| slips(name) <= if name.len() < 6 { 1 } else { 2 })
}

/// Refuses what is nearly one of the names. Any other is for the caller to refuse or to pass over.
pub fn check<'t>(typed: impl IntoIterator<Item = &'t str>, names: &[&str]) -> Result<(), String> {
    typed.into_iter().try_for_each(|typed| match (exact(typed, names), meant(typed, names)) {
        (None, Some(name)) => Err(format!("`{typed}` is unknown; did you mean `{name}`?")),
        _ => Ok(()),
    })
}

/// An object's field, even if it is misspelt, so that a document is recognised and decoding it then names the slip.
pub fn field<'v>(object: &'v Value, name: &str) -> &'v Value {
    let find = |matches: for<'n> fn(&str, &[&'n str]) -> Option<&'n str>| {
        object.as_object()?.iter().find(|(typed, _)| matches(typed, &[name]).is_some())
    };
    find(exact).or_else(|| find(meant)).map_or(&Value::Null, |(_, value)| value)
}
