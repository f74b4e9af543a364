//! Counts what a request lists, before it is decoded.
//!
//! The decoder spends some hundred bytes on each element or tag, which may take only one or two in the request.

use bytes::Buf;
use kafka_protocol::messages::ApiKey;

use self::Field::{Array, Blob, Fixed, Integers, Since, Text, Texts, Until};

/// Topics and partitions in one request, all told.
pub const MAX_ELEMENTS: usize = 200_000;
/// Room for the longest name, in the header and again after the last list. Those are the places for tags.
pub const MAX_MARGIN_BYTES: usize = 64 << 10;

enum Field {
    Fixed(usize),
    Text,
    Blob,
    Integers,
    Texts,
    Array(&'static [Field]),
    Since(i16, &'static Field),
    Until(i16, &'static Field),
}

/// Each layout ends at the request's last list.
fn layout(key: ApiKey) -> Option<&'static [Field]> {
    const NAME: Field = Until(12, &Text);
    const ID: Field = Since(13, &Fixed(16));
    const FETCHED: Field = Array(&[Fixed(16), Since(5, &Fixed(8)), Since(9, &Fixed(4)), Since(12, &Fixed(4))]);
    Some(match key {
        ApiKey::Produce => &[Text, Fixed(6), Array(&[NAME, ID, Array(&[Fixed(4), Blob])])],
        ApiKey::Fetch => &[
            Until(14, &Fixed(4)),
            Fixed(13),
            Since(7, &Fixed(8)),
            Array(&[NAME, ID, FETCHED]),
            Since(7, &Array(&[NAME, ID, Integers])),
        ],
        ApiKey::ListOffsets => {
            &[Fixed(4), Since(2, &Fixed(1)), Array(&[Text, Array(&[Fixed(12), Since(4, &Fixed(4))])])]
        }
        ApiKey::OffsetForLeaderEpoch => &[Since(3, &Fixed(4)), Array(&[Text, Array(&[Fixed(12)])])],
        ApiKey::Metadata => &[Array(&[Since(10, &Fixed(16)), Text])],
        ApiKey::DescribeConfigs => &[Array(&[Fixed(1), Text, Texts])],
        ApiKey::CreateTopics => &[Array(&[Text, Fixed(6), Array(&[Fixed(4), Integers]), Array(&[Text, Text])])],
        ApiKey::DeleteRecords => &[Array(&[Text, Array(&[Fixed(12)])])],
        ApiKey::AddPartitionsToTxn => &[Text, Fixed(10), Array(&[Text, Integers])],
        _ => return None,
    })
}

/// `body` is what follows the request's header.
pub fn is_sound(key: ApiKey, version: i16, body: &[u8]) -> bool {
    let mut walk = Walk { rest: body, version, flexible: key.request_header_version(version) >= 2, elements: 0 };
    layout(key).is_some_and(|fields| fields.iter().try_for_each(|field| walk.field(field)).is_some())
        && walk.rest.len() <= MAX_MARGIN_BYTES
}

struct Walk<'a> {
    rest: &'a [u8],
    version: i16,
    flexible: bool,
    elements: usize,
}

impl Walk<'_> {
    fn field(&mut self, field: &Field) -> Option<()> {
        match field {
            Fixed(bytes) => self.skip(*bytes),
            Text => self.length(2).and_then(|bytes| self.skip(bytes)),
            Blob => self.length(4).and_then(|bytes| self.skip(bytes)),
            Integers => self.count().and_then(|count| self.skip(4 * count)),
            Texts => (0..self.count()?).try_for_each(|_| self.field(&Text)),
            Array(fields) => (0..self.count()?).try_for_each(|_| {
                fields.iter().try_for_each(|field| self.field(field))?;
                self.tags()
            }),
            Since(first, field) if self.version >= *first => self.field(field),
            Until(last, field) if self.version <= *last => self.field(field),
            Since(..) | Until(..) => Some(()),
        }
    }

    fn skip(&mut self, bytes: usize) -> Option<()> {
        self.rest.split_off(..bytes).map(drop)
    }

    /// Null counts as empty.
    fn length(&mut self, bytes: usize) -> Option<usize> {
        match self.flexible {
            true => Some(self.varint()?.saturating_sub(1)),
            false => Some(self.rest.try_get_int(bytes).ok()?.max(0) as usize),
        }
    }

    fn count(&mut self) -> Option<usize> {
        let count = self.length(4)?;
        self.elements += count;
        (self.elements <= MAX_ELEMENTS).then_some(count)
    }

    /// The decoder ignores the stated size of a tag that it knows, so a wrong size would send the two walks apart.
    /// Consumers and producers put no tags inside lists.
    fn tags(&mut self) -> Option<()> {
        (!self.flexible || self.varint()? == 0).then_some(())
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0u32;
        for shift in (0..35).step_by(7) {
            let byte = self.rest.try_get_u8().ok()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value as usize);
            }
        }
        None
    }
}
