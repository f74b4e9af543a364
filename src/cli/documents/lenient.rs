//! Decodes a document as people type it: names in any letter case, and numbers and booleans in quotes or not.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::{Error, Value};

use super::spelling::{check, exact};

/// An error names the field and, for a misspelt one, the right one.
pub fn decode<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(Lenient(value)).map_err(|error| match error.path().iter().next() {
        Some(_) => error.to_string(),
        None => error.inner().to_string(),
    })
}

struct Lenient<'a>(&'a Value);

impl<'de> IntoDeserializer<'de, Error> for Lenient<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Lenient<'de> {
    fn unquoted(&self) -> Value {
        let read = self.0.as_str().and_then(|text| serde_json::from_str::<Value>(&text.to_lowercase()).ok());
        read.filter(|read| read.is_number() || read.is_boolean()).unwrap_or_else(|| self.0.clone())
    }

    /// An object's entries, each under the one of `names` that it stands for.
    fn entries(
        &self,
        names: &[&'static str],
        keeps_null: impl Fn(&str) -> bool,
    ) -> Result<Option<Entries<'de>>, Error> {
        let Some(object) = self.0.as_object() else { return Ok(None) };
        check(object.keys().map(String::as_str), names).map_err(Error::custom)?;
        let named = object.iter().map(|(typed, value)| (exact(typed, names).unwrap_or(typed), Lenient(value)));
        // The API server takes a field without a value for an absent one.
        let given = named.filter(|(name, value)| !value.0.is_null() || keeps_null(name));
        Ok(Some(MapDeserializer::new(Vec::from_iter(given).into_iter())))
    }
}

type Entries<'de> = MapDeserializer<'de, std::vec::IntoIter<(&'de str, Lenient<'de>)>, Error>;

macro_rules! unquote {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.unquoted().$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Lenient<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Array(items) => SeqDeserializer::new(items.iter().map(Lenient)).deserialize_any(visitor),
            _ => match self.entries(&[], |_| false)? {
                Some(entries) => entries.deserialize_any(visitor),
                None => self.0.deserialize_any(visitor),
            },
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            // By now 1.10 has become 1.1.
            Value::Number(number) if number.is_f64() => Err(Error::custom("this is text, so put it in quotes")),
            Value::Number(_) | Value::Bool(_) => visitor.visit_string(self.0.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        // An unknown field is the visitor's to refuse. A view's `key: NULL` is SQL.
        match self.entries(fields, |field| !fields.contains(&field) || (name, field) == ("TopicViewSpec", "key"))? {
            Some(entries) => entries.deserialize_any(visitor),
            // The visitor's own error would quote the value, which may be a password.
            None => Err(Error::custom("expected fields, each written as `name: value`")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_object() { self.deserialize_any(visitor) } else { self.deserialize_struct("", &[], visitor) }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if let Value::String(typed) = self.0 {
            check([typed.as_str()], variants).map_err(Error::custom)?;
            return visitor.visit_enum(exact(typed, variants).unwrap_or(typed).into_deserializer());
        }
        match self.entries(variants, |_| false)? {
            Some(_) if self.0.as_object().is_some_and(|all| all.values().filter(|one| !one.is_null()).count() > 1) => {
                Err(Error::custom(format!("give only one of {}", variants.join(", "))))
            }
            Some(entries) => visitor.visit_enum(MapAccessDeserializer::new(entries)),
            None => self.0.deserialize_enum(name, variants, visitor),
        }
    }

    unquote!(deserialize_bool deserialize_u16 deserialize_i32 deserialize_i64);

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct seq tuple tuple_struct identifier
        ignored_any
    }
}
