//! Whether an existing column holds every value of a field.

use tokio_postgres::types::Type;

use super::wire::Wire;
use crate::pipeline::convert::FieldType;

/// A column as the catalog has it. For a domain, the type is the one beneath.
#[derive(Debug)]
pub struct Column {
    pub name: String,
    /// The type as SQL writes it.
    pub declared: String,
    pub type_oid: u32,
    pub array_oid: u32,
    pub modifier: i32,
    /// An enum or `citext`, whose binary form is its text.
    pub reads_text: bool,
    pub generated: bool,
    /// Not null, and without a default.
    pub required: bool,
}

impl Column {
    /// How to write the field's values, or `None` if some would not come back as they went in.
    pub fn wire_for(&self, field: FieldType) -> Option<Wire> {
        use FieldType::*;
        // Lengths and precisions are stored with 4 added, and as -1 where there is none.
        let limit = u32::try_from(self.modifier - 4).ok();
        let holds_digits = |whole: u32, fraction: u32| {
            limit.map(|both| (both >> 16, both & 0xffff)).is_none_or(|(p, s)| s >= fraction && p >= whole + s)
        };
        let longest = match field {
            Varchar(length) | Char(length) => Some(length),
            Uuid => Some(36),
            _ => None,
        };
        let holds_text = limit.is_none_or(|limit| longest.is_some_and(|longest| longest <= limit));
        let integer = |bytes: usize, bits: u32| (bits as usize <= 8 * bytes).then_some(Wire::Integer(bytes));
        let column = if self.reads_text { Type::TEXT } else { Type::from_oid(self.type_oid)? };
        let holds = match (field, column) {
            (_, Type::INT2) => return integer(2, field.bits()?),
            (_, Type::INT4) => return integer(4, field.bits()?),
            (_, Type::INT8) => return integer(8, field.bits()?),
            (Decimal { precision, scale }, Type::NUMERIC) => holds_digits(precision - scale, scale),
            (_, Type::NUMERIC) => {
                return holds_digits((1_u64 << (field.bits()? - 1)).ilog10() + 1, 0).then_some(Wire::Numeric);
            }
            (Float, Type::FLOAT8) => return Some(Wire::Double),
            (Json, Type::JSONB) => return Some(Wire::Jsonb),
            (String | Varchar(_) | Char(_) | Json | Xml | Uuid, Type::TEXT | Type::VARCHAR) => {
                return holds_text.then_some(Wire::Text);
            }
            (Char(_), Type::BPCHAR) => holds_text,
            (Timestamp, Type::TIMESTAMP) | (TimestampTz, Type::TIMESTAMPTZ) => true,
            (Boolean, Type::BOOL) | (Float, Type::FLOAT4) | (Double, Type::FLOAT8) | (Date, Type::DATE) => true,
            (Uuid, Type::UUID) | (Json, Type::JSON) | (Xml, Type::XML) => true,
            _ => false,
        };
        holds.then_some(Wire::Natural)
    }

    /// For a timestamp column that keeps fewer than six places of a second, how many.
    pub fn second_places(&self) -> Option<u32> {
        let is_time = [Type::TIMESTAMP.oid(), Type::TIMESTAMPTZ.oid()].contains(&self.type_oid);
        u32::try_from(self.modifier).ok().filter(|places| is_time && *places < 6)
    }
}
