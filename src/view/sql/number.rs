//! Exact decimal arithmetic. JSON has one kind of number, so SQL here has one too: `7 / 2` is `3.5`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use super::Fault;
use crate::format::number::Decimal;

/// Digits allowed on each side of the decimal point. Without a bound, `1e999999999 + 1` would take all memory.
pub const MAX_DIGITS: i64 = 1000;
const QUOTIENT_PLACES: i64 = 20;

#[derive(Debug, Clone)]
pub enum Number {
    Small(i64),
    Big(Box<BigDecimal>),
}

#[derive(Debug, Clone, Copy)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Number {
    #[inline]
    pub fn parse(text: &str) -> Result<Self, Fault> {
        text.parse().map(Number::Small).or_else(|_| Self::parse_decimal(text.trim()))
    }

    fn parse_decimal(text: &str) -> Result<Self, Fault> {
        // The library would also take `1_000` and `.-5`.
        Decimal::parse(text).map_err(|_| Fault::NotANumber)?;
        if text.len() as i64 > 2 * MAX_DIGITS + 2 {
            return Err(Fault::NumberTooLong);
        }
        Self::bounded(BigDecimal::from_str(text).map_err(|_| Fault::NotANumber)?)
    }

    fn bounded(value: BigDecimal) -> Result<Self, Fault> {
        let places = value.fractional_digit_count();
        if places > MAX_DIGITS || (value.digits() as i64).saturating_sub(places) > MAX_DIGITS {
            return Err(Fault::NumberTooLong);
        }
        if places > 0 {
            return Ok(Number::Big(Box::new(value)));
        }
        Ok(value.to_i64().map_or_else(|| Number::Big(Box::new(value.with_scale(0))), Number::Small))
    }

    fn big(&self) -> BigDecimal {
        match self {
            Number::Small(value) => BigDecimal::from(*value),
            Number::Big(value) => (**value).clone(),
        }
    }

    pub fn apply(&self, operator: Arithmetic, other: &Number) -> Result<Number, Fault> {
        if let (Number::Small(a), Number::Small(b)) = (self, other) {
            let exact = match operator {
                Arithmetic::Add => a.checked_add(*b),
                Arithmetic::Subtract => a.checked_sub(*b),
                Arithmetic::Multiply => a.checked_mul(*b),
                Arithmetic::Divide => (a.checked_rem(*b) == Some(0)).then(|| a / b),
                Arithmetic::Remainder => a.checked_rem(*b),
            };
            if let Some(result) = exact {
                return Ok(Number::Small(result));
            }
        }
        let (a, b) = (self.big(), other.big());
        let (a_places, b_places) = (a.fractional_digit_count(), b.fractional_digit_count());
        let places = a_places.max(b_places);
        Self::bounded(match operator {
            Arithmetic::Add => (a + b).with_scale(places),
            Arithmetic::Subtract => (a - b).with_scale(places),
            Arithmetic::Multiply => (a * b).with_scale(a_places + b_places),
            Arithmetic::Divide | Arithmetic::Remainder if b.is_zero() => return Err(Fault::DivisionByZero),
            Arithmetic::Remainder => BigDecimal::new(units(&a, places) % units(&b, places), places),
            Arithmetic::Divide => {
                // One digit more than is kept decides the rounding.
                let truncated = units(&a, places + QUOTIENT_PLACES + 1) / units(&b, places);
                let quotient = BigDecimal::new(truncated, QUOTIENT_PLACES + 1);
                quotient.with_scale_round(QUOTIENT_PLACES, RoundingMode::HalfUp).normalized()
            }
        })
    }

    pub fn round(&self, places: i64, mode: RoundingMode) -> Result<Number, Fault> {
        match self {
            Number::Small(_) if places == 0 => Ok(self.clone()),
            _ if !(-MAX_DIGITS..=MAX_DIGITS).contains(&places) => Err(Fault::NumberTooLong),
            _ => Self::bounded(self.big().with_scale_round(places, mode)),
        }
    }

    pub fn abs(&self) -> Result<Number, Fault> {
        Self::bounded(self.big().abs())
    }

    /// Whether the number has at most `digits` digits before the decimal point.
    pub fn fits(&self, digits: i64) -> bool {
        self.big().abs() < BigDecimal::new(BigInt::from(1), -digits)
    }

    pub fn to_integer(&self) -> Result<i64, Fault> {
        match self.round(0, RoundingMode::HalfUp)? {
            Number::Small(value) => Ok(value),
            Number::Big(_) => Err(Fault::OutOfRange),
        }
    }

    #[inline]
    pub fn compare(&self, other: &Number) -> Ordering {
        match (self, other) {
            (Number::Small(a), Number::Small(b)) => a.cmp(b),
            (Number::Big(a), Number::Big(b)) => a.cmp(b),
            (Number::Big(a), small) => (**a).cmp(&small.big()),
            (small, Number::Big(b)) => small.big().cmp(b),
        }
    }
}

fn units(value: &BigDecimal, places: i64) -> BigInt {
    value.with_scale(places).into_bigint_and_scale().0
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Small(value) => value.fmt(f),
            Number::Big(value) => value.write_plain_string(f),
        }
    }
}
