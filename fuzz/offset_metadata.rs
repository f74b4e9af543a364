//! What Kafka Streams commits beside an offset survives encoding, and a part of it is never taken for the whole.

use arbitrary::{Result, Unstructured};
use base64::prelude::{BASE64_STANDARD, Engine};
use causey::migration::streams::metadata::Metadata;

use crate::draw;

/// The version and the time, which are whole by themselves.
const WITHOUT_FRONTIERS: usize = 9;

pub fn holds(u: &mut Unstructured) -> Result<()> {
    let frontiers = draw::list(u, 4, |u| Ok((draw::text(u)?, u.arbitrary()?)))?;
    let metadata = Metadata { time: u.arbitrary()?, frontiers: frontiers.into_iter().collect() };
    let text = metadata.encode();
    assert_eq!(Metadata::decode(&text), Some(metadata));

    let whole = BASE64_STANDARD.decode(&text).unwrap();
    let cut = u.choose_index(whole.len())?;
    assert_eq!(Metadata::decode(&BASE64_STANDARD.encode(&whole[..cut])).is_some(), cut == WITHOUT_FRONTIERS);

    let other = match u.arbitrary()? {
        true => BASE64_STANDARD.encode(draw::damaged(u, &whole)?),
        false => String::from_utf8_lossy(&draw::damaged(u, text.as_bytes())?).into_owned(),
    };
    if let Some(read) = Metadata::decode(&other) {
        assert_eq!(Metadata::decode(&read.encode()), Some(read));
    }
    Ok(())
}
