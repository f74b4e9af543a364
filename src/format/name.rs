//! When two field names are one.

use unicode_normalization::UnicodeNormalization;

/// Letter case, spaces around a name, and how Unicode composes its accents make no difference.
#[inline]
pub fn same_name(a: &str, b: &str) -> bool {
    // Most names that differ do so at once.
    if let ([a @ b'!'..=b'~', ..], [b @ b'!'..=b'~', ..]) = (a.as_bytes(), b.as_bytes())
        && !a.eq_ignore_ascii_case(b)
    {
        return false;
    }
    if a.is_ascii() && b.is_ascii() {
        return a.trim_ascii().eq_ignore_ascii_case(b.trim_ascii());
    }
    folded(a).eq(folded(b))
}

/// By way of upper case, since Greek has two small sigmas and German's ß becomes SS.
fn folded(name: &str) -> impl Iterator<Item = char> {
    name.trim().nfd().flat_map(char::to_uppercase).flat_map(char::to_lowercase)
}
