//! Values and damage, drawn from a property's bytes.

use arbitrary::{Result, Unstructured};

/// Lengths and counts at their limits, as fixed integers and as varints.
const EXTREMES: [&[u8]; 5] =
    [&[0; 4], &[0xff; 4], &[0x7f, 0xff, 0xff, 0xff], &[0xfe, 0xff, 0xff, 0xff, 0x0f], &[0x80; 10]];
const CHARACTERS: [char; 20] =
    ['a', 'B', '1', ' ', 'é', 'ß', 'İ', '日', '😀', '"', '\'', '\\', ',', ';', '<', '&', '%', '\n', '\r', '\u{1b}'];

pub fn list<'a, T>(
    u: &mut Unstructured<'a>,
    most: usize,
    mut one: impl FnMut(&mut Unstructured<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    (0..u.int_in_range(0..=most)?).map(|_| one(u)).collect()
}

pub fn bytes(u: &mut Unstructured, most: usize) -> Result<Vec<u8>> {
    list(u, most, Unstructured::arbitrary)
}

pub fn nullable_bytes(u: &mut Unstructured, most: usize) -> Result<Option<Vec<u8>>> {
    u.arbitrary::<bool>()?.then(|| bytes(u, most)).transpose()
}

/// Short text, full of what needs quoting somewhere.
pub fn text(u: &mut Unstructured) -> Result<String> {
    Ok(String::from_iter(list(u, 6, |u| u.choose(&CHARACTERS).copied())?))
}

/// A copy with a few stretches removed, replaced or repeated, or else bytes that owe nothing to the original.
pub fn damaged(u: &mut Unstructured, whole: &[u8]) -> Result<Vec<u8>> {
    if u.int_in_range(0..=15)? == 15 {
        return Ok(u.bytes(u.len())?.to_vec());
    }
    let mut copy = whole.to_vec();
    for _ in 0..u.int_in_range(1..=4)? {
        let start = u.int_in_range(0..=copy.len())?;
        let end = copy.len().min(start + u.int_in_range(0..=8)?);
        let replacement = match u.int_in_range(0..=3)? {
            0 => bytes(u, 8)?,
            1 => u.choose(&EXTREMES)?.to_vec(),
            2 => copy[start..end].repeat(u.int_in_range(0..=255)?),
            _ => (start..end).map(|_| u.arbitrary()).collect::<Result<_>>()?,
        };
        copy.splice(start..end, replacement);
    }
    Ok(copy)
}
