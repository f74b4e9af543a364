//! Splits delimited text into rows. No error quotes the text.
//!
//! The `csv` crate would not serve: it accepts a quote that is never closed, and cannot tell `""` from nothing.

use std::borrow::Cow;

/// As many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not valid CSV: the quote that opens column {0} is never closed")]
    Unclosed(usize),
    #[error("not valid CSV: column {0} goes on after its closing quote; is the delimiter right?")]
    AfterQuote(usize),
    #[error("CSV with more than {MAX_COLUMNS} columns")]
    TooWide,
}

/// A cell's text, or `None` where nothing was written, not even quotes.
pub type Cell<'a> = Option<Cow<'a, str>>;

pub struct Rows<'a> {
    rest: &'a str,
    delimiter: u8,
}

impl<'a> Rows<'a> {
    /// `delimiter` must be ASCII.
    pub fn new(text: &'a str, delimiter: u8) -> Self {
        Rows { rest: text, delimiter }
    }

    /// Replaces `cells` with the next row that is not blank, or returns false. Spaces outside quotes are padding.
    ///
    /// A spreadsheet writes a blank row as nothing but delimiters.
    pub fn read(&mut self, cells: &mut Vec<Cell<'a>>) -> Result<bool, Error> {
        cells.clear();
        loop {
            self.skip_padding();
            let column = cells.len() + 1;
            if column > MAX_COLUMNS {
                return Err(Error::TooWide);
            }
            cells.push(if self.rest.starts_with('"') { Some(self.quoted(column)?) } else { self.bare() });
            let end = self.rest.bytes().next();
            self.rest = match end {
                Some(byte) if self.ends_cell(byte) => &self.rest[1..],
                Some(_) => return Err(Error::AfterQuote(column)),
                None => "",
            };
            match end {
                Some(byte) if byte == self.delimiter => {}
                _ if cells.iter().any(Option::is_some) => return Ok(true),
                Some(_) => cells.clear(),
                None => return Ok(false),
            }
        }
    }

    #[inline]
    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    #[inline]
    fn skip_padding(&mut self) {
        while matches!(self.rest.as_bytes(), [byte @ (b' ' | b'\t'), ..] if *byte != self.delimiter) {
            self.rest = &self.rest[1..];
        }
    }

    #[inline]
    fn bare(&mut self) -> Cell<'a> {
        let end = memchr::memchr3(self.delimiter, b'\n', b'\r', self.rest.as_bytes()).unwrap_or(self.rest.len());
        let cell = self.rest[..end].trim_ascii_end();
        self.rest = &self.rest[end..];
        (!cell.is_empty()).then_some(Cow::Borrowed(cell))
    }

    fn quoted(&mut self, column: usize) -> Result<Cow<'a, str>, Error> {
        let inner = &self.rest[1..];
        let (mut end, mut doubled) = (0, false);
        loop {
            end += memchr::memchr(b'"', &inner.as_bytes()[end..]).ok_or(Error::Unclosed(column))?;
            if !inner[end + 1..].starts_with('"') {
                break;
            }
            (end, doubled) = (end + 2, true);
        }
        self.rest = &inner[end + 1..];
        self.skip_padding();
        Ok(if doubled { Cow::Owned(inner[..end].replace("\"\"", "\"")) } else { Cow::Borrowed(&inner[..end]) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, delimiter: u8) -> Result<Vec<String>, Error> {
        let (mut rows, mut cells, mut lines) = (Rows::new(text, delimiter), Vec::new(), Vec::new());
        while rows.read(&mut cells)? {
            lines.push(cells.iter().map(|cell| cell.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|"));
        }
        Ok(lines)
    }

    #[test]
    fn irregular_quotes_are_read_or_refused() {
        assert_eq!(split(r#"1,5" nail"#, b',').unwrap(), [r#"1|5" nail"#]);
        assert_eq!(split(r#"2,"a,""b""""#, b',').unwrap(), [r#"2|a,"b""#]);
        assert_eq!(split(r#"3,"open"#, b','), Err(Error::Unclosed(2)));
        assert_eq!(split(r#""4";"x""#, b','), Err(Error::AfterQuote(1)));
    }

    #[test]
    fn nothing_is_null_and_empty_quotes_are_text() {
        assert_eq!(split(r#",""," ","#, b',').unwrap(), ["NULL|| |NULL"]);
        assert_eq!(split("\ta\t", b'\t').unwrap(), ["NULL|a|NULL"]);
    }

    #[test]
    fn padding_blank_lines_and_line_ends_change_nothing() {
        assert_eq!(split("\r\n 1 , \"é\r\nb\" \r\n  \r\n2,c\r3,d\n", b',').unwrap(), ["1|é\r\nb", "2|c", "3|d"]);
    }
}
