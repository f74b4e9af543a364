//! Compiles function calls and casts: checks their names and arguments, and prepares patterns and keys.

use std::ops::RangeInclusive;

use sqlparser::ast::{self, CharacterLength, DataType, ExactNumberInfo, FunctionArg, FunctionArgExpr};

use super::compile::{Compiler, literal_text, refuse, unsupported};
use super::expr::Expr;
use super::functions::Function;
use super::number::MAX_DIGITS;
use super::{Refusal, pattern};

pub fn compile(compiler: &mut Compiler<'_>, whole: &ast::Expr, call: &ast::Function) -> Result<Expr, Refusal> {
    let name = call.name.to_string().to_uppercase();
    if matches!(name.as_str(), "COUNT" | "SUM" | "AVG" | "MIN" | "MAX") {
        return Err(refuse(whole, format!("{name} needs several records, and a view sees one at a time")));
    }
    let arguments = plain_arguments(call).ok_or_else(|| unsupported(whole))?;
    let takes = |count: RangeInclusive<usize>| match (*count.start(), *count.end()) {
        _ if count.contains(&arguments.len()) => Ok(()),
        (least, usize::MAX) => Err(format!("at least {least}")),
        (least, most) if least == most => Err(least.to_string()),
        (least, most) => Err(format!("{least} or {most}")),
    };
    let takes = |count| {
        takes(count).map_err(|count| refuse(whole, format!("{name} takes {count} arguments, not {}", arguments.len())))
    };
    let mut regex = |flags_at: usize| {
        let flags = arguments.get(flags_at).map_or(Ok(""), |flags| literal_text(flags))?;
        if !flags.chars().all(|flag| matches!(flag, 'i' | 'g')) {
            return Err(refuse(arguments[flags_at], "the flags are i, to ignore case, and g, which is the default"));
        }
        compiler
            .patterns
            .regular(literal_text(arguments[1])?, flags.contains('i'))
            .map_err(|cause| refuse(arguments[1], cause))
    };
    let prepared = match name.as_str() {
        "COALESCE" | "IFNULL" => {
            takes(1..=usize::MAX)?;
            return Ok(Expr::Coalesce(compiler.all(arguments)?));
        }
        "REGEXP_LIKE" => takes(2..=3).and_then(|()| regex(2)).map(Function::Matches)?,
        "REGEXP_EXTRACT" => takes(2..=3).and_then(|()| regex(2)).map(Function::RegexExtract)?,
        "REGEXP_REPLACE" => {
            takes(3..=4)?;
            Function::RegexReplace(regex(3)?, pattern::replacement(literal_text(arguments[2])?))
        }
        "KEYED_HASH" => {
            takes(1..=1)?;
            let missing = || refuse(whole, "KEYED_HASH needs a key; set maskingKeySecretRef");
            Function::KeyedHash(compiler.mask.cloned().ok_or_else(missing)?)
        }
        _ => {
            let unknown = || refuse(whole, format!("there is no function {name}"));
            let (function, count) = Function::named(&name).ok_or_else(unknown)?;
            takes(count)?;
            return Ok(Expr::Call(function, compiler.all(arguments)?));
        }
    };
    Ok(Expr::Call(prepared, vec![compiler.expr(arguments[0])?]))
}

fn plain_arguments(call: &ast::Function) -> Option<Vec<&ast::Expr>> {
    let ast::Function {
        name: _,
        uses_odbc_syntax: false,
        parameters: ast::FunctionArguments::None,
        args: ast::FunctionArguments::List(list),
        within_group,
        filter: None,
        null_treatment: None,
        over: None,
    } = call
    else {
        return None;
    };
    if !within_group.is_empty() || list.duplicate_treatment.is_some() || !list.clauses.is_empty() {
        return None;
    }
    list.args
        .iter()
        .map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
            _ => None,
        })
        .collect()
}

pub fn conversion(to: &DataType) -> Result<Function, String> {
    let decimal = |precision: u64, scale: i64| match i64::try_from(precision) {
        Ok(precision @ 1..=MAX_DIGITS) if (0..=precision).contains(&scale) => {
            Ok(Function::ToDecimal { precision_and_scale: Some((precision, scale)) })
        }
        _ => Err(format!("{to} needs a precision from 1 to {MAX_DIGITS}, and a scale from 0 to the precision")),
    };
    Ok(match to {
        DataType::Text | DataType::String(None) | DataType::Varchar(None) | DataType::CharacterVarying(None) => {
            Function::ToText { length: None }
        }
        DataType::Varchar(Some(CharacterLength::IntegerLength { length, unit: None })) => {
            Function::ToText { length: Some(*length as usize) }
        }
        DataType::SmallInt(None) => Function::ToInteger { bits: 16 },
        DataType::Int(None) | DataType::Integer(None) => Function::ToInteger { bits: 32 },
        DataType::BigInt(None) => Function::ToInteger { bits: 64 },
        DataType::Numeric(size) | DataType::Decimal(size) => match *size {
            ExactNumberInfo::None => Function::ToDecimal { precision_and_scale: None },
            ExactNumberInfo::Precision(precision) => decimal(precision, 0)?,
            ExactNumberInfo::PrecisionAndScale(precision, scale) => decimal(precision, scale)?,
        },
        DataType::Double(ExactNumberInfo::None)
        | DataType::Float(ExactNumberInfo::None)
        | DataType::DoublePrecision
        | DataType::Real => Function::ToDecimal { precision_and_scale: None },
        DataType::Bool | DataType::Boolean => Function::ToBoolean,
        _ => return Err(format!("cannot cast to {to}; use TEXT, SMALLINT, INTEGER, BIGINT, DECIMAL or BOOLEAN")),
    })
}
