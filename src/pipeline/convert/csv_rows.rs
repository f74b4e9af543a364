//! The rows in CSV, with columns found by position or by a header line.

use super::Fault;
use super::field::Value;
use crate::api::pipeline::Format;
use crate::format::csv::{Cell, Rows};
use crate::format::json::Step;
use crate::format::name::same_name;

pub struct CsvLayout {
    delimiter: u8,
    header: bool,
    /// For each slot after the first, a header's name or a position.
    columns: Vec<Step>,
}

impl CsvLayout {
    pub fn new(format: &Format) -> Result<Self, String> {
        let delimiter = match format.delimiter.as_deref().unwrap_or(",").as_bytes() {
            br"\t" => b'\t',
            &[byte] if !b"\"\r\n".contains(&byte) => byte,
            _ => return Err("the delimiter must be one ASCII character, and neither a quote nor a line end".into()),
        };
        Ok(Self { delimiter, header: format.header == Some(true), columns: Vec::new() })
    }

    pub fn add(&mut self, path: &[Step]) -> Result<usize, String> {
        match path {
            [] => return Ok(0),
            [column] => self.columns.push(column.clone()),
            _ => return Err("a path into CSV is a position such as [2], or a name, in quotes if it has dots".into()),
        }
        if !self.header && self.columns.iter().any(|column| is_position(column) != is_position(&path[0])) {
            return Err("without a header, either every field has a path such as [2], or none has".into());
        }
        Ok(self.columns.len())
    }

    /// Visits each row with a function from slot to value.
    pub fn for_each_row<'a>(
        &self,
        text: &'a str,
        mut visit: impl for<'r> FnMut(&(dyn Fn(usize) -> Value<'r> + 'r)) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if self.columns.is_empty() {
            return visit(&|_| Value::Text(text.into()));
        }
        let mut rows = Rows::new(text, self.delimiter);
        let mut cells = Vec::with_capacity(self.columns.len());
        let mut width = (!is_position(&self.columns[0])).then_some(self.columns.len());
        let mut named = Vec::new();
        if self.header && rows.read(&mut cells).map_err(Fault::of_record)? {
            (width, named) = (Some(cells.len()), self.find_in_header(&cells)?);
        }
        let mut number = 0;
        while rows.read(&mut cells).map_err(Fault::of_record)? {
            number += 1;
            let cell = |slot: usize| {
                let Some(column) = slot.checked_sub(1) else { return Value::Text(text.into()) };
                let position = match self.columns[column] {
                    Step::Index(position) => Some(position),
                    Step::Key(_) if self.header => named[column],
                    Step::Key(_) => Some(column),
                };
                match position.and_then(|position| cells.get(position)) {
                    Some(cell) => cell.as_deref().map_or(Value::Null, |text| Value::Text(text.into())),
                    None => Value::Missing,
                }
            };
            let visited = self.check(&cells, width, number).and_then(|()| visit(&cell));
            visited.map_err(|fault| if number > 1 { fault.within("row", number) } else { fault })?;
        }
        Ok(())
    }

    fn find_in_header(&self, header: &[Cell]) -> Result<Vec<Option<usize>>, Fault> {
        let find = |column: &Step| {
            let Step::Key(name) = column else { return Ok(None) };
            let mut matches = (0..header.len()).filter(|at| is_named(&header[*at], name));
            match (matches.next(), matches.next()) {
                (first, None) => Ok(first),
                _ => Err(Fault::of_record(format_args!("CSV whose header has several columns named `{name}`"))),
            }
        };
        let found = self.columns.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        if found.iter().all(Option::is_none) && !self.columns.iter().any(is_position) {
            let hint = self.delimiter_hint(header);
            return Err(Fault::of_record(format_args!("CSV whose first line, the header, names no field{hint}")));
        }
        Ok(found)
    }

    fn check(&self, cells: &[Cell], width: Option<usize>, number: usize) -> Result<(), Fault> {
        if let Some(width) = width.filter(|width| *width != cells.len()) {
            let (found, hint) = (cells.len(), self.delimiter_hint(cells));
            return Err(Fault::of_record(format_args!("CSV with {found} columns, not {width}{hint}")));
        }
        let is_beyond = |column: &Step| matches!(column, Step::Index(position) if *position >= cells.len());
        if self.columns.iter().any(is_beyond)
            && let hint = self.delimiter_hint(cells)
            && !hint.is_empty()
        {
            return Err(Fault::of_record(format_args!("CSV with only {} columns{hint}", cells.len())));
        }
        let is_own_name = |(column, cell): (&Step, &Cell)| matches!(column, Step::Key(name) if is_named(cell, name));
        if number == 1 && !self.header && self.columns.iter().zip(cells).all(is_own_name) {
            return Err(Fault::of_record("CSV that starts with the fields' names; set format.header to true"));
        }
        Ok(())
    }

    fn delimiter_hint(&self, cells: &[Cell]) -> String {
        let is_there = |other: &char| cells.iter().flatten().any(|cell| cell.contains(*other));
        let other =
            [';', '\t', '|', ','].into_iter().filter(|other| *other != char::from(self.delimiter)).find(is_there);
        other.map(|other| format!("; if {other:?} separates them, set format.delimiter to it")).unwrap_or_default()
    }
}

fn is_position(column: &Step) -> bool {
    matches!(column, Step::Index(_))
}

fn is_named(cell: &Cell, name: &str) -> bool {
    cell.as_deref().is_some_and(|text| same_name(text, name))
}
