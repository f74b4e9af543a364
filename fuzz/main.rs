//! What holds of Causey's own parsers, whatever they are given.
//!
//! Each property draws its choices from a string of bytes. `cargo test` gives it seeded ones, and `make fuzz` lets
//! libFuzzer search for others.
#![cfg_attr(not(test), no_main)]

mod batches;
mod draw;
mod offset_metadata;
mod records;
mod requests;
mod sql;
mod store_keys;

use arbitrary::Unstructured;

type Property = fn(&mut Unstructured) -> arbitrary::Result<()>;

const PROPERTIES: [(&str, Property); 6] = [
    ("batches", batches::holds),
    ("store_keys", store_keys::holds),
    ("offset_metadata", offset_metadata::holds),
    ("requests", requests::holds),
    ("sql", sql::holds),
    ("records", records::holds),
];

#[cfg(not(test))]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    static CHOSEN: std::sync::LazyLock<Property> = std::sync::LazyLock::new(|| {
        let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
        PROPERTIES.iter().find(|(known, _)| *known == name).expect("FUZZ_TARGET names a property").1
    });
    CHOSEN(&mut Unstructured::new(bytes)).ok();
});

#[test]
fn every_property_holds_for_seeded_input() {
    use proptest::prelude::*;
    use proptest::test_runner::{RngSeed, TestRunner};

    for (name, property) in PROPERTIES {
        let config = ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        };
        let outcome = TestRunner::new(config).run(&prop::collection::vec(any::<u64>(), 64), |words| {
            let bytes = Vec::from_iter(words.into_iter().flat_map(u64::to_le_bytes));
            property(&mut Unstructured::new(&bytes)).map_err(|error| TestCaseError::reject(error.to_string()))
        });
        outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}
