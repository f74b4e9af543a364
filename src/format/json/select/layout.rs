//! A short cut for records that are laid out like an earlier one, as nearly all records of a topic are.
//!
//! All that lay between that record's values has been checked and looked up once, so here it is only compared. Any
//! difference or fault sends the record through the full scan, which has the last word.

use jiter::Jiter;

use super::{Node, Scan, Selector, Span, Spelling};
use crate::format::json::{Error, Kind, Raw};

/// Learning costs a second scan, which records of many layouts must not pay each time.
const MISSES_BEFORE_LEARNING: u32 = 16;
/// A layout can take many times the memory of its record.
const MAX_LEARNT_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Layout {
    /// The selector for which it was learnt.
    revision: u64,
    members: Vec<Member>,
    /// From the last value to the end of the record.
    tail: Vec<u8>,
    root_start: usize,
    /// White space after the closing brace.
    root_trailer: usize,
    misses: u32,
}

#[derive(Debug)]
struct Member {
    /// From the previous value to this one, as in `,"name":`.
    lead: Vec<u8>,
    /// Which of the root's members it is.
    wanted: Option<usize>,
}

impl Layout {
    /// If it returns `None`, `spans` may hold anything.
    #[inline]
    pub fn follow(&self, selector: &Selector, json: &[u8], spans: &mut [Span]) -> Option<()> {
        if self.revision != selector.revision || self.members.is_empty() {
            return None;
        }
        let mut at = 0;
        for member in &self.members {
            let start = at + member.lead.len();
            if !is_same(json.get(at..start)?, &member.lead) {
                return None;
            }
            let node = member.wanted.map(|index| &selector.root.members[index].1);
            at = match node {
                Some(node) if node.members.is_empty() && node.elements.is_empty() => {
                    let end = value_end(json, start)?;
                    spans[node.slot] = Span { start, end, spelling: Spelling::Exact };
                    end
                }
                Some(node) => nested(node, json, start, spans)?,
                None => value_end(json, start)?,
            };
        }
        spans[0] =
            Span { start: self.root_start, end: json.len().checked_sub(self.root_trailer)?, spelling: Spelling::Exact };
        is_same(&json[at..], &self.tail).then_some(())
    }

    /// Takes note of a record that went through the full scan, which found `spans`.
    pub fn missed(&mut self, selector: &Selector, json: &[u8], spans: &[Span]) {
        self.misses += 1;
        if self.revision == selector.revision && self.misses < MISSES_BEFORE_LEARNING {
            return;
        }
        let root = spans[0];
        let (root_start, root_trailer) = (root.start, json.len() - root.end);
        *self = Layout { revision: selector.revision, root_start, root_trailer, ..Layout::default() };
        let (object, mut at) = (Raw(&json[root.start..root.end]), 0);
        if object.kind() != Kind::Object || json.len() > MAX_LEARNT_BYTES {
            return;
        }
        let learn = |_, value: Raw<'_>| {
            let start = value.0.as_ptr().addr() - json.as_ptr().addr();
            let is_here = |(_, node): &(String, Node)| spans[node.slot].end != 0 && spans[node.slot].start == start;
            self.members.push(Member {
                lead: json[at..start].to_vec(),
                wanted: selector.root.members.iter().position(is_here),
            });
            at = start + value.0.len();
            Ok::<_, Error>(())
        };
        object.for_each_member(learn).expect("the full scan has checked it");
        self.tail = json[at..].to_vec();
    }
}

fn nested(node: &Node, json: &[u8], start: usize, spans: &mut [Span]) -> Option<usize> {
    let json = &json[start..];
    let mut scan = Scan { jiter: Jiter::new(json), json, base: start, spans };
    scan.value(node).ok().map(|()| start + scan.jiter.current_index())
}

/// These slices are so short that a call to `memcmp` would take longer than the comparison.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        length if length != b.len() => false,
        8..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
        4..8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
        1 => a[0] == b[0],
        _ => a == b,
    }
}

/// Plain strings and whole numbers are passed here, and all else by the library. What follows a value is the
/// caller's to check.
#[inline(always)]
fn value_end(json: &[u8], start: usize) -> Option<usize> {
    let quick = match json.get(start)? {
        b'"' => {
            Some(first(json, start + 1, ends_plain_text)).filter(|at| json.get(*at) == Some(&b'"')).map(|at| at + 1)
        }
        b'1'..=b'9' => Some(first(json, start + 1, is_no_digit))
            .filter(|end| end - start < 20 && !matches!(json.get(*end), Some(b'.' | b'e' | b'E'))),
        // The library would skip white space, which would then pass for the value's start.
        ..=b' ' => return None,
        _ => None,
    };
    quick.or_else(|| {
        let mut jiter = Jiter::new(&json[start..]);
        jiter.next_skip().ok().map(|()| start + jiter.current_index())
    })
}

const ONES: u64 = u64::from_le_bytes([0x01; 8]);
const HIGH_BITS: u64 = ONES * 0x80;

/// The first byte from `at` on that `marks` flags, looking at eight at a time. Both tests flag the zeros that pad the
/// last word, and may flag wrongly only after a byte that is flagged rightly.
#[inline(always)]
fn first(json: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> usize {
    loop {
        let word = match json[at..].first_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => json[at..].iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        match marks(word) & HIGH_BITS {
            0 => at += 8,
            flags => return at + flags.trailing_zeros() as usize / 8,
        }
    }
}

/// Flags the bytes below `limit`.
#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word
}

#[inline(always)]
fn ends_plain_text(word: u64) -> u64 {
    let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    equal(b'"') | equal(b'\\') | below(word, b' ')
}

#[inline(always)]
fn is_no_digit(word: u64) -> u64 {
    let values = word ^ (ONES * u64::from(b'0'));
    values.wrapping_add(ONES * (0x80 - 10)) | values
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::super::{Spans, Step};
    use super::*;

    const TEMPLATES: [&str; 3] = [
        r#"{"id":$,"a long unwanted name":$,"in":$,"b":$}"#,
        " {\"b\" : $ ,\r\n\"\\u0069d\": $, \"b\": $ }\n",
        r#"{"ID":$,"in":{"x":$},"B":$,"b":$}"#,
    ];
    #[rustfmt::skip]
    const VALUES: [&str; 16] = [
        "0", "7", "1234567890123", "-1", "1.5", "2e3", "01", "true", "null", r#""""#, r#""FR""#,
        r#""a longer text, with é in it""#, r#""\"\n""#, r#"{"x":1,"X":2}"#, r#"{"X":1,"X":2}"#, "[1,{}]",
    ];

    fn selector() -> Selector {
        let mut selector = Selector::default();
        for path in [&["id"][..], &["b"], &["in", "x"]] {
            selector.add(&Vec::from_iter(path.iter().map(|name| Step::Key((*name).into()))));
        }
        selector
    }

    fn found(selector: &Selector, json: &[u8], spans: &mut Spans) -> Result<Vec<Option<Vec<u8>>>, Error> {
        let fields = selector.extract(json, spans)?;
        Ok((0..=selector.slots).map(|slot| fields.get(slot).map(|raw| raw.bytes().to_vec())).collect())
    }

    #[test]
    fn record_like_the_last_takes_the_short_cut_but_not_for_another_selector() {
        let (selector, other, mut spans) = (selector(), selector(), Spans::default());
        found(&selector, TEMPLATES[0].replace('$', "1").as_bytes(), &mut spans).unwrap();
        let next = TEMPLATES[0].replace('$', "\"x\"");
        assert!(spans.layout.follow(&selector, next.as_bytes(), &mut spans.found).is_some());
        assert!(spans.layout.follow(&other, next.as_bytes(), &mut spans.found).is_none());
    }

    proptest! {
        #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn short_cut_gives_what_the_full_scan_gives(
            template in prop::sample::select(&TEMPLATES[..]),
            values in prop::collection::vec(prop::sample::select(&VALUES[..]), 4),
            damage in prop::option::of((any::<prop::sample::Index>(), prop::sample::select(&b" \"\\\x00\x1f/:9e.,}\xff"[..]), any::<bool>())),
        ) {
            let mut json = values.iter().fold(template.to_owned(), |json, value| json.replacen('$', value, 1)).into_bytes();
            if let Some((at, byte, replaces)) = damage {
                let at = at.index(json.len());
                json.splice(at..at + usize::from(replaces), [byte]);
            }
            let (selector, mut taught) = (selector(), Spans::default());
            found(&selector, template.replace('$', "1").as_bytes(), &mut taught).unwrap();
            prop_assert_eq!(found(&selector, &json, &mut taught), found(&selector, &json, &mut Spans::default()));
        }
    }
}
