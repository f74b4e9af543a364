//! A changelog's key and its parts determine each other, for every type of store.

use arbitrary::{Result, Unstructured};
use causey::api::migration::{Layout, StoreType};
use causey::kafka::batch::{Headers, Record};
use causey::migration::streams::store::{Entry, Subscription};

use crate::draw;

pub fn holds(u: &mut Unstructured) -> Result<()> {
    let kind = *u.choose(&StoreType::ALL)?;
    let (key, primary_key) = (draw::bytes(u, 20)?, draw::bytes(u, 20)?);
    let start = u.int_in_range(0..=1 << 46)?;
    let plain = Entry { key: &key, ..Entry::default() };
    let timed = Entry { start, end: start, ..plain };
    let entry = match kind {
        StoreType::Kv | StoreType::KvTimestamped | StoreType::Versioned => plain,
        StoreType::Window | StoreType::WindowTimestamped => timed,
        StoreType::WindowDuplicates => Entry { sequence: u.int_in_range(0..=i32::MAX)?, ..timed },
        StoreType::Session => Entry { end: start + i64::from(u.arbitrary::<u32>()?), ..timed },
        StoreType::FkSubscription => Entry { primary_key: &primary_key, ..plain },
        StoreType::OuterJoin => Entry { side: u.int_in_range(0..=1)?, ..timed },
    };
    let whole = key_of(&entry, kind);
    assert_eq!(kind.decode(&record(&whole, None)), Some(entry));

    // Whichever type takes these bytes must lose none of them.
    let (value, other) = (draw::nullable_bytes(u, 30)?, draw::damaged(u, &whole)?);
    for kind in StoreType::ALL {
        if let Some(entry) = kind.decode(&record(&other, value.as_deref())) {
            assert_eq!((&key_of(&entry, kind), entry.value), (&other, value.as_deref()), "{kind:?}");
        }
    }
    if let Some(Subscription { head, primary_partition }) = value.as_deref().and_then(Subscription::decode) {
        let tail = primary_partition.into_iter().flat_map(i32::to_be_bytes);
        assert_eq!(Some(head.iter().copied().chain(tail).collect()), value);
    }
    Ok(())
}

fn key_of(entry: &Entry, kind: StoreType) -> Vec<u8> {
    let mut key = Vec::new();
    entry.put(&Layout::of_streams(kind).key, &mut key);
    key
}

fn record<'a>(key: &'a [u8], value: Option<&'a [u8]>) -> Record<'a> {
    Record { offset: 0, timestamp: 0, key: Some(key), value, headers: Headers::NONE, body: &[] }
}
