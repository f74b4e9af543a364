//! The types that a field may declare.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldType {
    String,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal { precision: u32, scale: u32 },
    Varchar(u32),
    Char(u32),
    Date,
    Timestamp,
    TimestampTz,
    Uuid,
    Json,
    Xml,
}

/// Each type without arguments, by its name in a spec and in PostgreSQL.
const PLAIN: [(FieldType, &str, &str); 14] = [
    (FieldType::String, "string", "text"),
    (FieldType::Boolean, "boolean", "boolean"),
    (FieldType::TinyInt, "tinyint", "smallint"),
    (FieldType::SmallInt, "smallint", "smallint"),
    (FieldType::Int, "int", "integer"),
    (FieldType::BigInt, "bigint", "bigint"),
    (FieldType::Float, "float", "real"),
    (FieldType::Double, "double", "double precision"),
    (FieldType::Date, "date", "date"),
    (FieldType::Timestamp, "timestamp", "timestamp"),
    (FieldType::TimestampTz, "timestamptz", "timestamptz"),
    (FieldType::Uuid, "uuid", "uuid"),
    (FieldType::Json, "json", "json"),
    (FieldType::Xml, "xml", "xml"),
];

impl FieldType {
    pub fn parse(text: &str) -> Result<Self, String> {
        let compact = text.to_ascii_lowercase().replace(char::is_whitespace, "");
        if let Some((plain, ..)) = PLAIN.iter().find(|(_, name, _)| *name == compact) {
            return Ok(*plain);
        }
        let (name, arguments) = compact.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or_default();
        let arguments: Vec<u32> = arguments.split(',').map(|number| number.parse().unwrap_or(u32::MAX)).collect();
        match (name, &arguments[..]) {
            ("decimal", &[precision @ 1..=1000]) => Ok(Self::Decimal { precision, scale: 0 }),
            ("decimal", &[precision @ 1..=1000, scale]) if scale <= precision => Ok(Self::Decimal { precision, scale }),
            ("decimal", _) => Err("needs a precision from 1 to 1000, and a scale no larger".into()),
            ("varchar", &[length @ 1..=10_485_760]) => Ok(Self::Varchar(length)),
            ("char", &[length @ 1..=10_485_760]) => Ok(Self::Char(length)),
            ("varchar" | "char", _) => Err("needs a length from 1 to 10485760".into()),
            _ => {
                let names = PLAIN.map(|(_, name, _)| name).join(", ");
                Err(format!("is not one of {names}, decimal(p,s), varchar(n) and char(n)"))
            }
        }
    }

    /// The type of the column that is created for it.
    pub fn sql(self) -> String {
        PLAIN.iter().find(|(plain, ..)| *plain == self).map_or_else(|| self.to_string(), |(.., sql)| (*sql).into())
    }

    /// For an integer type, its width.
    #[inline]
    pub fn bits(self) -> Option<u32> {
        match self {
            Self::TinyInt => Some(8),
            Self::SmallInt => Some(16),
            Self::Int => Some(32),
            Self::BigInt => Some(64),
            _ => None,
        }
    }

    pub fn is_number(self) -> bool {
        self.bits().is_some() || matches!(self, Self::Float | Self::Double | Self::Decimal { .. })
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }
}

impl fmt::Display for FieldType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Char(length) => write!(f, "char({length})"),
            _ => f.write_str(PLAIN.iter().find(|(plain, ..)| plain == self).map_or("", |(_, name, _)| name)),
        }
    }
}
