//! LIKE patterns and regular expressions, compiled once. Matching takes time linear in the text.

use regex::{Error, Regex, RegexBuilder};

/// The most memory that the compiled form of an ordinary pattern takes, and of a large one.
const SIZE_LIMITS: [usize; 2] = [64 << 10, 10 << 20];
const MAX_LARGE: usize = 16;

/// Compiles the patterns of one statement, and so bounds their memory.
#[derive(Default)]
pub struct Patterns {
    large: usize,
}

impl Patterns {
    pub fn regular(&mut self, pattern: &str, ignore_case: bool) -> Result<Regex, String> {
        let mut builder = RegexBuilder::new(pattern);
        builder.case_insensitive(ignore_case).dot_matches_new_line(true);
        let mut built = builder.size_limit(SIZE_LIMITS[0]).build();
        if let Err(Error::CompiledTooBig(_)) = built {
            self.large += 1;
            if self.large > MAX_LARGE {
                return Err(format!("a statement has at most {MAX_LARGE} large patterns; write [a-z] for \\w"));
            }
            built = builder.size_limit(SIZE_LIMITS[1]).build();
        }
        built.map_err(|error| {
            // The library draws the pattern over several lines, and ends with the cause.
            let drawn = error.to_string();
            let cause = drawn.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("the regular expression is not valid: {cause}")
        })
    }

    pub fn like(&mut self, pattern: &str, escape: Option<char>, ignore_case: bool) -> Result<Regex, String> {
        let mut translated = String::from("^");
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            let literal = match character {
                _ if Some(character) == escape => characters
                    .next()
                    .ok_or("the LIKE pattern ends with its escape character; double it to match one")?,
                '%' | '_' => {
                    translated.push_str(if character == '%' { ".*" } else { "." });
                    continue;
                }
                _ => character,
            };
            translated.push_str(&regex::escape(literal.encode_utf8(&mut [0; 4])));
        }
        self.regular(&(translated + "$"), ignore_case)
    }
}

/// Turns SQL's `\1` and `\&` into the library's `${1}` and `${0}`.
pub fn replacement(sql: &str) -> String {
    let mut template = String::new();
    let mut characters = sql.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '$' => template.push_str("$$"),
            '\\' => match characters.next_if(|next| matches!(next, '1'..='9' | '&' | '\\')) {
                Some('&') => template.push_str("${0}"),
                Some('\\') | None => template.push('\\'),
                Some(group) => template.push_str(&format!("${{{group}}}")),
            },
            _ => template.push(character),
        }
    }
    template
}
