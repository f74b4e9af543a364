//! Numbers out of text, exactly or not at all. No error quotes the text.

use std::fmt::LowerExp;
use std::str::FromStr;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("is not a number")]
    NotANumber,
    #[error("has a comma, which may mark decimals or thousands; for decimals, set the field's format to decimal-comma")]
    Comma,
    #[error("has a point, but the field's format is decimal-comma")]
    Point,
    #[error("has a fraction, which would be cut off")]
    Fraction,
    #[error("is out of range")]
    OutOfRange,
    #[error("has more digits than a floating-point number keeps, and would be rounded; use a decimal type")]
    Rounded,
}

/// A number as written in decimal: its significant digits, and where the point stands among them.
#[derive(Debug, Clone, Copy)]
pub struct Decimal<'a> {
    pub negative: bool,
    /// The digits on either side of the written point, without zeros at the outer ends.
    runs: [&'a [u8]; 2],
    /// How many of the digits come before the point. It may be negative, or exceed their count.
    point: i64,
}

impl<'a> Decimal<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        let refusal = || if text.contains(',') { Error::Comma } else { Error::NotANumber };
        let (negative, rest) = match text.as_bytes() {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let (mut whole, rest) = leading_digits(rest);
        let (mut fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), leading_digits);
        let exponent: i32 = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return Err(refusal()),
            [] => 0,
            [b'e' | b'E', exponent @ ..] => text[text.len() - exponent.len()..].parse().map_err(|_| refusal())?,
            _ => return Err(refusal()),
        };
        let mut point = i64::from(exponent) + whole.len() as i64;
        while let ([b'0', rest @ ..], _) | ([], [b'0', rest @ ..]) = (whole, fraction) {
            *(if whole.is_empty() { &mut fraction } else { &mut whole }) = rest;
            point -= 1;
        }
        while let (_, [rest @ .., b'0']) | ([rest @ .., b'0'], []) = (whole, fraction) {
            *(if fraction.is_empty() { &mut whole } else { &mut fraction }) = rest;
        }
        let zero = whole.is_empty() && fraction.is_empty();
        Ok(Decimal { negative: negative && !zero, runs: [whole, fraction], point: if zero { 0 } else { point } })
    }

    /// The significant digits, each from 0 to 9. Zero has none.
    pub fn digits(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.runs[0].iter().chain(self.runs[1]).map(|digit| digit - b'0')
    }

    pub fn precision(&self) -> i64 {
        (self.runs[0].len() + self.runs[1].len()) as i64
    }

    /// The power of ten just above the first digit: 3 for 249.99, and -1 for 0.05.
    pub fn magnitude(&self) -> i64 {
        self.point
    }

    /// How many places after the point it takes to write the number.
    pub fn scale(&self) -> i64 {
        (self.precision() - self.point).max(0)
    }

    /// The number times ten to the power of `shift`, which must be whole.
    pub fn shifted(&self, shift: i64) -> Result<i128, Error> {
        if self.precision() == 0 {
            return Ok(0);
        }
        let zeros = self.point + shift - self.precision();
        if zeros < 0 {
            return Err(Error::Fraction);
        }
        if self.point + shift > 38 {
            return Err(Error::OutOfRange);
        }
        let value = self.digits().fold(0, |value, digit| value * 10 + i128::from(digit)) * 10_i128.pow(zeros as u32);
        Ok(if self.negative { -value } else { value })
    }

    fn is_written(&self, text: &str) -> bool {
        Decimal::parse(text).is_ok_and(|other| self.point == other.point && self.digits().eq(other.digits()))
    }
}

fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

/// A whole number, also when it is written as `7.0` or `1e3`.
#[inline]
pub fn integer(text: &str) -> Result<i64, Error> {
    text.parse().or_else(|_| Decimal::parse(text)?.shifted(0)?.try_into().map_err(|_| Error::OutOfRange))
}

/// Rewrites `1,5` as `1.5`.
pub fn from_decimal_comma(text: &str) -> Result<String, Error> {
    if text.contains('.') { Err(Error::Point) } else { Ok(text.replacen(',', ".", 1)) }
}

pub trait Float: FromStr + LowerExp + zmij::Float + Into<f64> + Copy {
    /// Any number with at most this many digits comes back unchanged.
    const DIGITS: usize;
    const MIN_POSITIVE: f64;
}

impl Float for f32 {
    const DIGITS: usize = f32::DIGITS as usize;
    const MIN_POSITIVE: f64 = f32::MIN_POSITIVE as f64;
}

impl Float for f64 {
    const DIGITS: usize = f64::DIGITS as usize;
    const MIN_POSITIVE: f64 = f64::MIN_POSITIVE;
}

/// The nearest floating-point number, provided that it gives back every digit that was written.
#[inline]
pub fn float<F: Float>(text: &str) -> Result<F, Error> {
    let value: F = text.parse().map_err(|_| Decimal::parse(text).err().unwrap_or(Error::NotANumber))?;
    let size = value.into().abs();
    if text.len() <= F::DIGITS && size.is_finite() && size >= F::MIN_POSITIVE {
        return Ok(value);
    }
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        // NaN or Infinity, by name.
        return Ok(value);
    }
    let written = Decimal::parse(text)?;
    if written.precision() == 0 {
        return Ok(value);
    }
    if size == 0.0 || size.is_infinite() {
        return Err(Error::OutOfRange);
    }
    // Printers give either the shortest digits that identify a value, or a fixed number of them. Where two shortest
    // ones are equally near, some take the even one and some the larger.
    let places = (written.precision() - 1).min(1000) as usize;
    if written.is_written(zmij::Buffer::new().format(value))
        || written.is_written(&format!("{value:e}"))
        || written.is_written(&format!("{value:.places$e}"))
    {
        Ok(value)
    } else {
        Err(Error::Rounded)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn whole_numbers_are_taken_in_any_notation() {
        for (text, value) in [("+7", 7), ("007", 7), ("7.00", 7), ("1e3", 1000), ("-1.5E1", -15), ("-0.0", 0)] {
            assert_eq!(integer(text), Ok(value), "{text}");
        }
    }

    #[test]
    fn integer_is_never_cut_or_wrapped() {
        assert_eq!(integer("7.5"), Err(Error::Fraction));
        assert_eq!(integer("9223372036854775808"), Err(Error::OutOfRange));
        assert_eq!(integer("1e2000000000"), Err(Error::OutOfRange));
        assert_eq!(integer("1,000"), Err(Error::Comma));
        for text in ["", ".", "-", "e5", "1e", "1 2", "0x10", "١"] {
            assert_eq!(integer(text), Err(Error::NotANumber), "{text}");
        }
    }

    #[test]
    fn float_is_refused_when_it_would_lose_a_written_digit() {
        assert_eq!(float::<f64>("249.99"), Ok(249.99));
        assert_eq!(float::<f64>("0.10000000000000001"), Ok(0.1));
        assert_eq!(float::<f64>("156842099844.01563"), float::<f64>("156842099844.01562"));
        assert_eq!(float::<f64>("-Infinity"), Ok(f64::NEG_INFINITY));
        assert_eq!(float::<f64>("9007199254740993"), Err(Error::Rounded));
        assert_eq!(float::<f32>("16777217"), Err(Error::Rounded));
        assert_eq!(float::<f32>("1e39"), Err(Error::OutOfRange));
        assert_eq!(float::<f64>("1e-400"), Err(Error::OutOfRange));
    }

    #[test]
    fn decimal_knows_where_its_digits_stand() {
        let shape = |text| Decimal::parse(text).map(|n| (n.precision(), n.magnitude(), n.scale())).unwrap();
        assert_eq!(shape("0249.990"), (5, 3, 2));
        assert_eq!(shape("0.050"), (1, -1, 2));
        assert_eq!(shape("1200.0"), (2, 4, 0));
        assert_eq!(shape("0.000e9"), (0, 0, 0));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
        #[test]
        fn every_printed_double_comes_back(value: f64) {
            for text in [format!("{value}"), format!("{value:e}"), format!("{value:.16e}")] {
                prop_assert_eq!(float::<f64>(&text), Ok(value));
            }
        }
    }
}
