//! The scalar functions and casts. Text is counted in characters from 1, as in PostgreSQL.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use bigdecimal::RoundingMode;
use regex::Regex;

use super::Fault;
use super::masking::Mask;
use super::number::Number;
use super::value::Value;
use crate::format::json::Kind;

/// The most that one expression, or one projected record, may come to.
pub const MAX_BYTES: usize = 16 << 20;

#[derive(Debug, Clone)]
pub enum Function {
    Lower,
    Upper,
    Length,
    Trim {
        start: bool,
        end: bool,
    },
    Substring,
    Left,
    Right,
    Pad {
        start: bool,
    },
    Replace,
    Position,
    SplitPart,
    StartsWith,
    EndsWith,
    Reverse,
    /// `||`, which is NULL if an operand is.
    Join,
    /// CONCAT, which skips NULLs.
    Concat,
    NullIf,
    Extreme(Ordering),
    Abs,
    Round(RoundingMode),
    Matches(Regex),
    RegexReplace(Regex, String),
    RegexExtract(Regex),
    KeyedHash(Mask),
    ToText {
        length: Option<usize>,
    },
    ToInteger {
        bits: u32,
    },
    ToDecimal {
        precision_and_scale: Option<(i64, i64)>,
    },
    ToBoolean,
}

impl Function {
    /// A function that needs no preparation, with the numbers of arguments that it takes.
    pub fn named(name: &str) -> Option<(Function, RangeInclusive<usize>)> {
        Some(match name {
            "LOWER" => (Function::Lower, 1..=1),
            "UPPER" => (Function::Upper, 1..=1),
            "LENGTH" | "CHAR_LENGTH" => (Function::Length, 1..=1),
            "BTRIM" => (Function::Trim { start: true, end: true }, 1..=2),
            "LTRIM" => (Function::Trim { start: true, end: false }, 1..=2),
            "RTRIM" => (Function::Trim { start: false, end: true }, 1..=2),
            "LEFT" => (Function::Left, 2..=2),
            "RIGHT" => (Function::Right, 2..=2),
            "LPAD" => (Function::Pad { start: true }, 2..=3),
            "RPAD" => (Function::Pad { start: false }, 2..=3),
            "REPLACE" => (Function::Replace, 3..=3),
            "STRPOS" => (Function::Position, 2..=2),
            "SPLIT_PART" => (Function::SplitPart, 3..=3),
            "STARTS_WITH" => (Function::StartsWith, 2..=2),
            "ENDS_WITH" => (Function::EndsWith, 2..=2),
            "REVERSE" => (Function::Reverse, 1..=1),
            "CONCAT" => (Function::Concat, 1..=usize::MAX),
            "NULLIF" => (Function::NullIf, 2..=2),
            "GREATEST" => (Function::Extreme(Ordering::Greater), 1..=usize::MAX),
            "LEAST" => (Function::Extreme(Ordering::Less), 1..=usize::MAX),
            "ABS" => (Function::Abs, 1..=1),
            "ROUND" => (Function::Round(RoundingMode::HalfUp), 1..=2),
            "TRUNC" => (Function::Round(RoundingMode::Down), 1..=2),
            "CEILING" => (Function::Round(RoundingMode::Ceiling), 1..=1),
            _ => return None,
        })
    }

    pub fn call<'a>(&self, mut arguments: Vec<Value<'a>>) -> Result<Value<'a>, Fault> {
        match self {
            Function::Concat | Function::Extreme(_) => arguments.retain(|argument| !argument.is_null()),
            Function::NullIf => {}
            _ if arguments.iter().any(Value::is_null) => return Ok(Value::Null),
            _ => {}
        }
        let text = |at: usize| arguments[at].text();
        let text_or = |at: usize, default| arguments.get(at).map_or(Ok(Cow::Borrowed(default)), Value::text);
        let integer = |at: usize| arguments[at].number()?.to_integer();
        let owned = |text: String| Value::Text(Cow::Owned(text));
        Ok(match self {
            Function::Lower => owned(text(0)?.to_lowercase()),
            Function::Upper => owned(text(0)?.to_uppercase()),
            Function::Length => Value::integer(length(&text(0)?)),
            Function::Trim { start, end } => {
                let (whole, mut unwanted) = (text(0)?, BTreeSet::new());
                unwanted.extend(text_or(1, " ")?.chars());
                let rest = whole.trim_start_matches(|c| *start && unwanted.contains(&c));
                owned(rest.trim_end_matches(|c| *end && unwanted.contains(&c)).to_owned())
            }
            Function::Substring => {
                let start = integer(1)?.saturating_sub(1);
                let end = match arguments.get(2).map(|_| integer(2)).transpose()? {
                    Some(..0) => return Err(Fault::OutOfRange),
                    Some(count) => start.saturating_add(count),
                    None => i64::MAX,
                };
                owned(characters(&text(0)?, start, end))
            }
            Function::Left => {
                let (whole, count) = (text(0)?, integer(1)?);
                owned(characters(&whole, 0, if count < 0 { length(&whole) + count } else { count }))
            }
            Function::Right => {
                let (whole, count) = (text(0)?, integer(1)?);
                let start = if count < 0 { count.saturating_neg() } else { length(&whole) - count };
                owned(characters(&whole, start, i64::MAX))
            }
            Function::Pad { start } => owned(pad(&text(0)?, integer(1)?, &text_or(2, " ")?, *start)?),
            Function::Replace => owned(replace(&text(0)?, &text(1)?, &text(2)?)?),
            Function::Position => {
                let whole = text(0)?;
                Value::integer(whole.find(&*text(1)?).map_or(0, |at| length(&whole[..at]) + 1))
            }
            Function::SplitPart => owned(split_part(&text(0)?, &text(1)?, integer(2)?)?.to_owned()),
            Function::StartsWith => Value::Boolean(text(0)?.starts_with(&*text(1)?)),
            Function::EndsWith => Value::Boolean(text(0)?.ends_with(&*text(1)?)),
            Function::Reverse => owned(text(0)?.chars().rev().collect()),
            Function::Join | Function::Concat => {
                let mut joined = String::new();
                for argument in &arguments {
                    joined.push_str(&argument.text()?);
                    within_limit(joined.len())?;
                }
                owned(joined)
            }
            Function::NullIf => match arguments[0].compare(&arguments[1])? {
                Some(Ordering::Equal) => Value::Null,
                _ => arguments.swap_remove(0),
            },
            Function::Extreme(wanted) => arguments.into_iter().try_fold(Value::Null, |best, next| {
                Ok::<_, Fault>(if next.compare(&best)?.is_none_or(|order| order == *wanted) { next } else { best })
            })?,
            Function::Abs => Value::Number(arguments[0].number()?.abs()?),
            Function::Round(mode) => {
                let places = if arguments.len() > 1 { integer(1)? } else { 0 };
                Value::Number(arguments[0].number()?.round(places, *mode)?)
            }
            Function::Matches(pattern) => Value::Boolean(pattern.is_match(&text(0)?)),
            Function::RegexReplace(pattern, template) => owned(regex_replace(pattern, &text(0)?, template)?),
            Function::RegexExtract(pattern) => {
                let whole = text(0)?;
                let group = usize::from(pattern.captures_len() > 1);
                let found = pattern.captures(&whole).and_then(|captures| captures.get(group));
                found.map_or(Value::Null, |found| owned(found.as_str().to_owned()))
            }
            Function::KeyedHash(mask) => owned(mask.hash(&arguments.swap_remove(0).into_bytes()?)?),
            Function::ToText { length: None } => Value::Text(arguments.swap_remove(0).into_text()?),
            Function::ToText { length: Some(length) } => owned(text(0)?.chars().take(*length).collect()),
            Function::ToInteger { bits } => {
                let value = match arguments[0].kind() {
                    Kind::Boolean => i64::from(arguments[0].truth()? == Some(true)),
                    _ => integer(0)?,
                };
                if !matches!(value >> (bits - 1), 0 | -1) {
                    return Err(Fault::OutOfRange);
                }
                Value::integer(value)
            }
            Function::ToDecimal { precision_and_scale: None } => Value::Number(arguments[0].number()?),
            Function::ToDecimal { precision_and_scale: Some((precision, scale)) } => {
                let rounded = arguments[0].number()?.round(*scale, RoundingMode::HalfUp)?;
                if !rounded.fits(precision - scale) {
                    return Err(Fault::OutOfRange);
                }
                Value::Number(rounded)
            }
            Function::ToBoolean => match arguments[0].number() {
                Ok(number) => Value::Boolean(number.compare(&Number::Small(0)).is_ne()),
                Err(_) => Value::from_truth(arguments[0].truth()?),
            },
        })
    }
}

pub fn within_limit(bytes: usize) -> Result<(), Fault> {
    if bytes > MAX_BYTES { Err(Fault::TooLarge) } else { Ok(()) }
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// The characters from `start` up to `end`, counted from zero. Either may lie outside the text.
fn characters(text: &str, start: i64, end: i64) -> String {
    text.chars().take(end.max(0) as usize).skip(start.max(0) as usize).collect()
}

fn pad(text: &str, width: i64, fill: &str, at_start: bool) -> Result<String, Fault> {
    within_limit(width.max(0) as usize)?;
    let kept = characters(text, 0, width);
    let padding: String = fill.chars().cycle().take((width.max(0) - length(&kept)) as usize).collect();
    within_limit(padding.len())?;
    Ok(if at_start { padding + &kept } else { kept + &padding })
}

fn replace(text: &str, from: &str, to: &str) -> Result<String, Fault> {
    if from.is_empty() {
        return Ok(text.to_owned());
    }
    within_limit(text.matches(from).count().saturating_mul(to.len().saturating_sub(from.len())) + text.len())?;
    Ok(text.replace(from, to))
}

fn split_part<'t>(text: &'t str, delimiter: &str, part: i64) -> Result<&'t str, Fault> {
    let most = if delimiter.is_empty() { 1 } else { usize::MAX };
    let parts = || text.splitn(most, delimiter);
    let at = match part {
        0 => return Err(Fault::OutOfRange),
        1.. => part - 1,
        _ => parts().count() as i64 + part,
    };
    Ok(usize::try_from(at).ok().and_then(|at| parts().nth(at)).unwrap_or_default())
}

/// `Regex::replace_all`, but stopping once the result is too large.
fn regex_replace(pattern: &Regex, text: &str, template: &str) -> Result<String, Fault> {
    let (mut result, mut copied) = (String::new(), 0);
    for captures in pattern.captures_iter(text) {
        let found = captures.get_match();
        result.push_str(&text[copied..found.start()]);
        within_limit(found.len().saturating_mul(template.matches("${").count()))?;
        captures.expand(template, &mut result);
        copied = found.end();
        within_limit(result.len())?;
    }
    Ok(result + &text[copied..])
}
