//! The keyed hash that masks a value. Equal values stay equal, and without the key none can be guessed back.

use std::fmt;

use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::sign::Signer;

use super::Fault;

/// A short key could be found by trying them all against one known value.
pub const MIN_KEY_BYTES: usize = 16;

#[derive(Clone)]
pub struct Mask(PKey<Private>);

impl Mask {
    pub fn new(key: &[u8]) -> Result<Self, String> {
        if key.len() < MIN_KEY_BYTES {
            return Err(format!(
                "the masking key has {} bytes, so it could be guessed; use at least {MIN_KEY_BYTES} random ones",
                key.len()
            ));
        }
        PKey::hmac(key).map(Mask).map_err(|error| format!("the masking key is unusable: {error}"))
    }

    /// HMAC-SHA-256, in lower-case hexadecimal.
    pub fn hash(&self, bytes: &[u8]) -> Result<String, Fault> {
        let sign =
            || -> Result<_, ErrorStack> { Signer::new(MessageDigest::sha256(), &self.0)?.sign_oneshot_to_vec(bytes) };
        sign().map(hex::encode).map_err(|_| Fault::Hash)
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Mask")
    }
}
