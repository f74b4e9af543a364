//! Resolves names: fields of the value, and `record.…` for the rest of the record.

use sqlparser::ast::{self, AccessExpr, Ident, Subscript};

use super::Refusal;
use super::compile::{literal_text, refuse, unsupported};
use super::expr::Expr;
use super::parse::is_bare;
use crate::format::json::{Selector, Step};

pub const MAX_STEPS: usize = 50;

/// The fields that a statement reads, which are all that is picked out of a record.
#[derive(Debug, Clone, Default)]
pub struct Paths {
    source: String,
    pub value: Option<Selector>,
    pub key: Option<Selector>,
    /// Each path into the value, as it was written, with its slot.
    pub named: Vec<(String, usize)>,
    /// The first step of each path in EXCEPT.
    pub hidden: Vec<String>,
}

impl Paths {
    pub fn new(source: &str) -> Self {
        Paths { source: source.to_owned(), ..Paths::default() }
    }

    pub fn reference(&mut self, expr: &ast::Expr) -> Result<Expr, Refusal> {
        let (first, rest) = split(expr)?;
        if rest.len() >= MAX_STEPS {
            return Err(refuse(expr, format!("a path has at most {MAX_STEPS} steps")));
        }
        if is_bare(first, "record") && !rest.is_empty() {
            return self.metadata(&rest).ok_or_else(|| {
                let known = "record.key, record.header.NAME, record.partition, record.offset and record.timestamp";
                refuse(expr, format!("there is no {expr}, only {known}; for a field named record, write \"record\""))
            });
        }
        if first.quote_style.is_none() && first.value == self.source && matches!(rest.first(), Some(Step::Key(_))) {
            let advice = format!("leave out `{first}.` if it means the topic, or write \"{first}\" if it is a field");
            return Err(refuse(expr, format!("{expr} is ambiguous; {advice}")));
        }
        let path = [vec![Step::Key(first.value.clone())], rest].concat();
        Ok(Expr::Field(self.field(expr.to_string(), &path)))
    }

    /// The value's selector. Once it exists, values are parsed.
    pub fn value(&mut self) -> &mut Selector {
        self.value.get_or_insert_default()
    }

    fn field(&mut self, written: String, path: &[Step]) -> usize {
        let slot = self.value().add(path);
        if self.named.iter().all(|(_, known)| *known != slot) {
            self.named.push((written, slot));
        }
        slot
    }

    fn metadata(&mut self, path: &[Step]) -> Option<Expr> {
        let [Step::Key(part), rest @ ..] = path else { return None };
        Some(match (part.to_ascii_lowercase().as_str(), rest) {
            ("key", []) => Expr::Key,
            ("key", path) => Expr::KeyField(self.key.get_or_insert_default().add(path)),
            ("header" | "headers", [Step::Key(name)]) => Expr::Header(name.clone()),
            ("partition", []) => Expr::Partition,
            ("offset", []) => Expr::Offset,
            ("timestamp", []) => Expr::Timestamp,
            _ => return None,
        })
    }
}

/// The name that a column without AS gets: the last step of its path.
pub fn default_name(expr: &ast::Expr) -> Option<String> {
    let (first, mut rest) = split(expr).ok()?;
    match rest.pop() {
        None => Some(first.value.clone()),
        Some(Step::Key(name)) => Some(name),
        Some(Step::Index(_)) => None,
    }
}

fn split(expr: &ast::Expr) -> Result<(&Ident, Vec<Step>), Refusal> {
    match expr {
        ast::Expr::Identifier(name) => Ok((name, Vec::new())),
        ast::Expr::CompoundIdentifier(names) => {
            Ok((&names[0], names[1..].iter().map(|name| Step::Key(name.value.clone())).collect()))
        }
        ast::Expr::CompoundFieldAccess { root, access_chain } => {
            let (first, mut rest) = split(root)?;
            for access in access_chain {
                rest.push(match access {
                    AccessExpr::Dot(ast::Expr::Identifier(name)) => Step::Key(name.value.clone()),
                    AccessExpr::Subscript(Subscript::Index { index }) => match literal_text(index) {
                        Ok(name) => Step::Key(name.to_owned()),
                        Err(_) => Step::Index(index.to_string().parse().map_err(|_| {
                            refuse(index, "a subscript is a whole number from 0, or a name in single quotes")
                        })?),
                    },
                    _ => return Err(unsupported(expr)),
                });
            }
            Ok((first, rest))
        }
        _ => Err(unsupported(expr)),
    }
}
