//! Reads the outline of a statement. Only expressions are left to the SQL library, so that no clause it
//! happens to know can be accepted and then ignored.

use sqlparser::ast::{Expr, Ident};
use sqlparser::dialect::PostgreSqlDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};

use super::Refusal;

pub const MAX_STATEMENT_BYTES: usize = 64 << 10;
const MAX_OPERATORS: usize = 2000;

/// Every other word is a field's name, so that `user`, `date` and `order` need no quotes.
#[rustfmt::skip]
const RESERVED: &[Keyword] = &[
    Keyword::AND, Keyword::AS, Keyword::BETWEEN, Keyword::BOTH, Keyword::CASE, Keyword::DISTINCT, Keyword::ELSE,
    Keyword::END, Keyword::ESCAPE, Keyword::EXCEPT, Keyword::FALSE, Keyword::FOR, Keyword::FROM, Keyword::ILIKE,
    Keyword::IN, Keyword::IS, Keyword::LEADING, Keyword::LIKE, Keyword::NOT, Keyword::NULL, Keyword::OR,
    Keyword::REGEXP, Keyword::RLIKE, Keyword::SELECT, Keyword::THEN, Keyword::TRAILING, Keyword::TRUE, Keyword::WHEN,
    Keyword::WHERE,
];

pub struct Statement {
    pub items: Vec<Item>,
    pub source: String,
    pub filter: Option<Expr>,
}

pub enum Item {
    Star { at: Location, except: Vec<Vec<String>> },
    Column { at: Location, expr: Box<Expr>, alias: Option<String> },
}

pub fn statement(sql: &str) -> Result<Statement, Refusal> {
    let mut reader = Reader::new(sql)?;
    reader.expect(Keyword::SELECT, "a view is one SELECT statement")?;
    if reader.0.peek_keyword(Keyword::DISTINCT) {
        return Err(reader.unexpected("a view sees one record at a time, so it cannot remove duplicates"));
    }
    let mut items = vec![reader.item()?];
    while reader.0.consume_token(&Token::Comma) {
        items.push(reader.item()?);
    }
    reader.expect(Keyword::FROM, "expected a comma, AS or FROM")?;
    let source = reader.topic()?;
    let filter = reader.0.parse_keyword(Keyword::WHERE).then(|| reader.expr()).transpose()?;
    while reader.0.consume_token(&Token::SemiColon) {}
    reader.end("a view is SELECT … FROM one topic, with an optional WHERE and no other clause or alias")?;
    Ok(Statement { items, source, filter })
}

pub fn expression(sql: &str) -> Result<Expr, Refusal> {
    let mut reader = Reader::new(sql)?;
    let expr = reader.expr()?;
    reader.end("expected one expression")?;
    Ok(expr)
}

struct Reader(Parser<'static>, Location);

impl Reader {
    fn new(sql: &str) -> Result<Self, Refusal> {
        if sql.len() > MAX_STATEMENT_BYTES {
            let message = format!("the text has {} bytes, and the limit is {MAX_STATEMENT_BYTES}", sql.len());
            return Err(Refusal::at(Location::new(1, 1), message));
        }
        let mut tokens = Tokenizer::new(&PostgreSqlDialect {}, sql.trim_start_matches('\u{feff}'))
            .tokenize_with_location()
            .map_err(|error| Refusal::at(error.location, error.message))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        free_field_names(&mut tokens);
        if let Some(excess) = tokens.iter().filter(|token| is_operator(&token.token)).nth(MAX_OPERATORS) {
            let message = format!("the text has more than {MAX_OPERATORS} operators and keywords; try IN (…)");
            return Err(Refusal::at(excess.span.start, message));
        }
        let end = tokens.last().map_or(Location::new(1, 1), |last| last.span.end);
        Ok(Reader(Parser::new(&PostgreSqlDialect {}).with_tokens_with_locations(tokens), end))
    }

    fn here(&self) -> Location {
        let next = self.0.peek_token_ref();
        if next.token == Token::EOF { self.1 } else { next.span.start }
    }

    fn unexpected(&self, explanation: &str) -> Refusal {
        let found = match &self.0.peek_token_ref().token {
            Token::EOF => "the text ends here".to_owned(),
            token => format!("found {token}"),
        };
        Refusal::at(self.here(), format!("{found}; {explanation}"))
    }

    fn expect(&mut self, keyword: Keyword, explanation: &str) -> Result<(), Refusal> {
        if self.0.parse_keyword(keyword) { Ok(()) } else { Err(self.unexpected(explanation)) }
    }

    fn expect_token(&mut self, token: &Token, explanation: &str) -> Result<(), Refusal> {
        if self.0.consume_token(token) { Ok(()) } else { Err(self.unexpected(explanation)) }
    }

    fn end(&mut self, explanation: &str) -> Result<(), Refusal> {
        self.expect_token(&Token::EOF, explanation)
    }

    fn expr(&mut self) -> Result<Expr, Refusal> {
        let start = self.here();
        self.0.parse_expr().map_err(|error| match error {
            ParserError::RecursionLimitExceeded => Refusal::at(start, "the expression is nested too deeply"),
            ParserError::ParserError(message) | ParserError::TokenizerError(message) => {
                // The library gives a position only as the tail of its message, and none at the end of the text.
                let located = message.rsplit_once(" at Line: ").and_then(|(cause, position)| {
                    let (line, column) = position.split_once(", Column: ")?;
                    Some((Location::new(line.parse().ok()?, column.parse().ok()?), cause))
                });
                let (at, cause) = located.unwrap_or((self.1, &message));
                Refusal::at(at, cause.replace("Expected: ", "expected ").replace("found: ", "found "))
            }
        })
    }

    fn name(&mut self) -> Result<String, Refusal> {
        match &self.0.peek_token_ref().token {
            Token::Word(word) if word.keyword != Keyword::FROM => {
                let name = word.value.clone();
                self.0.advance_token();
                Ok(name)
            }
            _ => Err(self.unexpected("expected a name")),
        }
    }

    fn item(&mut self) -> Result<Item, Refusal> {
        let at = self.here();
        if self.0.peek_keyword(Keyword::FROM) {
            return Err(self.unexpected("expected a column"));
        }
        if !self.0.consume_token(&Token::Mul) {
            let expr = Box::new(self.expr()?);
            // Without AS, a forgotten comma would publish one field under the name of another.
            let alias = self.0.parse_keyword(Keyword::AS).then(|| self.name()).transpose()?;
            return Ok(Item::Column { at, expr, alias });
        }
        let mut except = Vec::new();
        if self.0.parse_keyword(Keyword::EXCEPT) {
            self.expect_token(&Token::LParen, "EXCEPT takes a list of fields in parentheses")?;
            while except.is_empty() || self.0.consume_token(&Token::Comma) {
                let mut path = vec![self.name()?];
                while self.0.consume_token(&Token::Period) {
                    path.push(self.name()?);
                }
                except.push(path);
            }
            self.expect_token(&Token::RParen, "expected a comma or a closing parenthesis")?;
        }
        Ok(Item::Star { at, except })
    }

    /// Topic names hold dots and dashes, so the name is every token up to the next space.
    fn topic(&mut self) -> Result<String, Refusal> {
        let at = self.here();
        let (mut name, mut end) = (String::new(), at);
        while self.here() == end {
            match &self.0.peek_token_ref().token {
                Token::Word(word) => name.push_str(&word.value),
                Token::SingleQuotedString(text) => name.push_str(text),
                token @ (Token::Number(..) | Token::Period | Token::Minus) => name.push_str(&token.to_string()),
                Token::Char('`') => {}
                _ => break,
            }
            end = self.0.next_token().span.end;
        }
        if name.is_empty() {
            return Err(self.unexpected("expected the name of a topic"));
        }
        if !crate::api::view::is_topic_name(&name) {
            return Err(Refusal::at(at, format!("{name:?} cannot be the name of a topic")));
        }
        Ok(name)
    }
}

fn is_operator(token: &Token) -> bool {
    match token {
        Token::Word(word) => word.keyword != Keyword::NoKeyword,
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma | Token::Period => false,
        _ => true,
    }
}

fn free_field_names(tokens: &mut [TokenWithSpan]) {
    for at in 0..tokens.len() {
        let before = at.checked_sub(1).map(|before| tokens[before].token.clone());
        let after = tokens.get(at + 1).map(|after| after.token.clone());
        let Token::Word(word) = &mut tokens[at].token else { continue };
        let is_syntax = match (before, after) {
            (Some(Token::Period), _) => false,
            (_, Some(Token::LParen)) | (Some(Token::DoubleColon), _) => true,
            (Some(Token::Word(before)), _)
                if matches!(before.keyword, Keyword::AS | Keyword::DOUBLE | Keyword::CHARACTER) =>
            {
                true
            }
            _ => RESERVED.contains(&word.keyword),
        };
        if !is_syntax {
            word.keyword = Keyword::NoKeyword;
        }
    }
}

pub fn is_bare(ident: &Ident, word: &str) -> bool {
    ident.quote_style.is_none() && ident.value.eq_ignore_ascii_case(word)
}
