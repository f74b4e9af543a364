//! Turns parsed expressions into evaluable ones. What is not listed here is refused.

use std::cmp::Ordering;

use bigdecimal::RoundingMode;
use sqlparser::ast::{self, BinaryOperator, CastKind, Spanned, TrimWhereField, UnaryOperator};

use super::expr::{Choices, Comparison, Expr};
use super::functions::Function;
use super::masking::Mask;
use super::number::{Arithmetic, Number};
use super::paths::Paths;
use super::pattern::Patterns;
use super::value::Value;
use super::{Refusal, calls};

/// Evaluation recurses, so this bounds the stack that a record can need.
const MAX_DEPTH: usize = 100;

pub struct Compiler<'a> {
    pub paths: Paths,
    pub patterns: Patterns,
    pub mask: Option<&'a Mask>,
    depth: usize,
}

pub fn refuse(expr: &ast::Expr, message: impl Into<String>) -> Refusal {
    Refusal::at(expr.span().start, message)
}

pub fn unsupported(expr: &ast::Expr) -> Refusal {
    let text: String = expr.to_string().chars().take(60).collect();
    refuse(expr, format!("`{text}` is not supported in a view"))
}

/// The contents of a string literal, for arguments that are prepared before any record is seen.
pub fn literal_text(expr: &ast::Expr) -> Result<&str, Refusal> {
    match expr {
        ast::Expr::Value(value) => match &value.value {
            ast::Value::SingleQuotedString(text) | ast::Value::EscapedStringLiteral(text) => Some(text.as_str()),
            _ => None,
        },
        _ => None,
    }
    .ok_or_else(|| refuse(expr, "this must be a string in single quotes, since it is compiled only once"))
}

fn negate(negated: bool, expr: Expr) -> Expr {
    if negated { Expr::Not(Box::new(expr)) } else { expr }
}

impl<'a> Compiler<'a> {
    pub fn new(source: &str, mask: Option<&'a Mask>) -> Self {
        Compiler { paths: Paths::new(source), patterns: Patterns::default(), mask, depth: 0 }
    }

    pub fn expr(&mut self, expr: &ast::Expr) -> Result<Expr, Refusal> {
        if self.depth == MAX_DEPTH {
            return Err(refuse(expr, format!("the expression is more than {MAX_DEPTH} operations deep")));
        }
        self.depth += 1;
        let compiled = self.node(expr);
        self.depth -= 1;
        compiled
    }

    pub fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>, Refusal> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn boxed(&mut self, expr: &ast::Expr) -> Result<Box<Expr>, Refusal> {
        self.expr(expr).map(Box::new)
    }

    fn node(&mut self, whole: &ast::Expr) -> Result<Expr, Refusal> {
        use ast::Expr as Sql;
        Ok(match whole {
            Sql::Identifier(_) | Sql::CompoundIdentifier(_) | Sql::CompoundFieldAccess { .. } => {
                self.paths.reference(whole)?
            }
            Sql::Nested(inner) => self.expr(inner)?,
            Sql::Value(value) => Expr::Constant(match &value.value {
                ast::Value::Null => Value::Null,
                ast::Value::Boolean(value) => Value::Boolean(*value),
                ast::Value::Number(digits, _) => {
                    Value::Number(Number::parse(digits).map_err(|fault| refuse(whole, fault.to_string()))?)
                }
                _ => Value::Text(literal_text(whole).map_err(|_| unsupported(whole))?.to_owned().into()),
            }),
            Sql::UnaryOp { op, expr } => {
                let from_zero = |operator, operand| {
                    Expr::Arithmetic(Box::new(Expr::Constant(Value::integer(0))), operator, operand)
                };
                match op {
                    UnaryOperator::Not => Expr::Not(self.boxed(expr)?),
                    UnaryOperator::Minus => from_zero(Arithmetic::Subtract, self.boxed(expr)?),
                    UnaryOperator::Plus => from_zero(Arithmetic::Add, self.boxed(expr)?),
                    _ => return Err(unsupported(whole)),
                }
            }
            Sql::BinaryOp { left, op, right } => self.binary(whole, left, op, right)?,
            Sql::IsNull(operand) | Sql::IsNotNull(operand) => {
                negate(matches!(whole, Sql::IsNotNull(_)), Expr::IsNull(self.boxed(operand)?))
            }
            Sql::IsTrue(operand) | Sql::IsNotTrue(operand) => {
                negate(matches!(whole, Sql::IsNotTrue(_)), Expr::Is(self.boxed(operand)?, true))
            }
            Sql::IsFalse(operand) | Sql::IsNotFalse(operand) => {
                negate(matches!(whole, Sql::IsNotFalse(_)), Expr::Is(self.boxed(operand)?, false))
            }
            Sql::IsDistinctFrom(left, right) | Sql::IsNotDistinctFrom(left, right) => negate(
                matches!(whole, Sql::IsNotDistinctFrom(..)),
                Expr::IsDistinct(self.boxed(left)?, self.boxed(right)?),
            ),
            Sql::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                negate(*negated, Expr::In(self.boxed(expr)?, Choices::new(self.all(list)?)))
            }
            Sql::Between { expr, negated, low, high } => {
                negate(*negated, Expr::Between(Box::new([self.expr(expr)?, self.expr(low)?, self.expr(high)?])))
            }
            Sql::Like { negated, any: false, expr, pattern: text, escape_char }
            | Sql::ILike { negated, any: false, expr, pattern: text, escape_char } => {
                let escape = escape_char.as_deref().map_or(Ok("\\"), literal_text)?;
                if escape.chars().count() > 1 {
                    return Err(refuse(text, "ESCAPE takes one character"));
                }
                let regex =
                    self.patterns.like(literal_text(text)?, escape.chars().next(), matches!(whole, Sql::ILike { .. }));
                let matches = Function::Matches(regex.map_err(|cause| refuse(text, cause))?);
                negate(*negated, Expr::Call(matches, vec![self.expr(expr)?]))
            }
            Sql::RLike { negated, expr, pattern, .. } => self.matches(expr, pattern, false, *negated)?,
            Sql::Case { operand, conditions, else_result, .. } => Expr::Case {
                operand: operand.as_ref().map(|operand| self.boxed(operand)).transpose()?,
                branches: conditions
                    .iter()
                    .map(|when| Ok((self.expr(&when.condition)?, self.expr(&when.result)?)))
                    .collect::<Result<_, Refusal>>()?,
                otherwise: match else_result {
                    Some(result) => self.boxed(result)?,
                    None => Box::new(Expr::Constant(Value::Null)),
                },
            },
            Sql::Cast { kind, expr, data_type, format: None } => {
                let conversion = calls::conversion(data_type).map_err(|cause| refuse(expr, cause))?;
                match kind {
                    CastKind::Cast | CastKind::DoubleColon => Expr::Call(conversion, vec![self.expr(expr)?]),
                    CastKind::TryCast | CastKind::SafeCast => Expr::Try(conversion, self.boxed(expr)?),
                }
            }
            Sql::Ceil { expr, field } | Sql::Floor { expr, field }
                if *field == ast::CeilFloorKind::DateTimeField(ast::DateTimeField::NoDateTime) =>
            {
                let mode = if matches!(whole, Sql::Ceil { .. }) { RoundingMode::Ceiling } else { RoundingMode::Floor };
                Expr::Call(Function::Round(mode), vec![self.expr(expr)?])
            }
            Sql::Position { expr, r#in } => Expr::Call(Function::Position, self.all([&**r#in, expr])?),
            Sql::Substring { expr, substring_from, substring_for, .. } => {
                let start =
                    substring_from.as_ref().map_or(Ok(Expr::Constant(Value::integer(1))), |at| self.expr(at))?;
                let mut arguments = vec![self.expr(expr)?, start];
                arguments.extend(self.all(substring_for.as_deref())?);
                Expr::Call(Function::Substring, arguments)
            }
            Sql::Trim { trim_where, trim_what, expr, trim_characters } => {
                let unwanted = trim_what.as_deref().into_iter().chain(trim_characters.iter().flatten());
                let arguments = self.all([&**expr].into_iter().chain(unwanted))?;
                if arguments.len() > 2 {
                    return Err(unsupported(whole));
                }
                let start = *trim_where != Some(TrimWhereField::Trailing);
                Expr::Call(Function::Trim { start, end: *trim_where != Some(TrimWhereField::Leading) }, arguments)
            }
            Sql::Function(function) => calls::compile(self, whole, function)?,
            _ => return Err(unsupported(whole)),
        })
    }

    fn binary(
        &mut self,
        whole: &ast::Expr,
        left: &ast::Expr,
        operator: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Expr, Refusal> {
        use BinaryOperator as Op;
        let mut compare = |holds| Ok(Expr::Compare(self.boxed(left)?, Comparison(holds), self.boxed(right)?));
        let arithmetic = match operator {
            Op::Eq => return compare(Ordering::is_eq),
            Op::NotEq => return compare(Ordering::is_ne),
            Op::Lt => return compare(Ordering::is_lt),
            Op::LtEq => return compare(Ordering::is_le),
            Op::Gt => return compare(Ordering::is_gt),
            Op::GtEq => return compare(Ordering::is_ge),
            Op::And => return Ok(Expr::And(self.all(chain(whole, operator))?)),
            Op::Or => return Ok(Expr::Or(self.all(chain(whole, operator))?)),
            Op::StringConcat => return Ok(Expr::Call(Function::Join, self.all(chain(whole, operator))?)),
            Op::PGRegexMatch => return self.matches(left, right, false, false),
            Op::PGRegexIMatch => return self.matches(left, right, true, false),
            Op::PGRegexNotMatch => return self.matches(left, right, false, true),
            Op::PGRegexNotIMatch => return self.matches(left, right, true, true),
            Op::Plus => Arithmetic::Add,
            Op::Minus => Arithmetic::Subtract,
            Op::Multiply => Arithmetic::Multiply,
            Op::Divide => Arithmetic::Divide,
            Op::Modulo => Arithmetic::Remainder,
            _ => return Err(refuse(left, format!("the operator {operator} is not supported in a view"))),
        };
        Ok(Expr::Arithmetic(self.boxed(left)?, arithmetic, self.boxed(right)?))
    }

    fn matches(&mut self, text: &ast::Expr, regex: &ast::Expr, any_case: bool, negated: bool) -> Result<Expr, Refusal> {
        let regex = self.patterns.regular(literal_text(regex)?, any_case).map_err(|cause| refuse(regex, cause))?;
        Ok(negate(negated, Expr::Call(Function::Matches(regex), vec![self.expr(text)?])))
    }
}

/// The operands of `a OR b OR c`, so that a long chain counts as one level.
fn chain<'e>(mut expr: &'e ast::Expr, operator: &BinaryOperator) -> Vec<&'e ast::Expr> {
    let mut operands = Vec::new();
    while let ast::Expr::BinaryOp { left, op, right } = expr
        && op == operator
    {
        operands.push(&**right);
        expr = left;
    }
    operands.push(expr);
    operands.reverse();
    operands
}
