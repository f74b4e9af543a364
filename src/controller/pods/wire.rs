//! What the operator and a worker pod say to each other at `/status`.
//!
//! Any pod can reach that port, and any pod may come to have a worker's address. So both sides sign what they say, and
//! each signature covers a number that the other side has just chosen, which makes a copy of a message worthless.

use kube::ResourceExt;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::controller::engine::Engine;

pub const BRIEF_FILE: &str = "brief.json";
pub const KEY_FILE: &str = "key";
pub const SIGNATURE: &str = "causey-signature";

/// A resource's UID and its engine's revision. A resource that is applied anew counts its generations from 1 again.
pub type Revision = (String, i64);

pub fn revision<K: Engine>(object: &K) -> Revision {
    (object.uid().unwrap_or_default(), object.revision())
}

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub nonce: Uuid,
    /// From the pod's last answer. Without it the pod answers, but does not take in the sight.
    pub challenge: Option<Uuid>,
    pub revision: Revision,
    pub sight: Value,
}

#[derive(Serialize, Deserialize)]
pub struct Answer<R> {
    pub challenge: Uuid,
    /// The digest of the brief that the pod has read.
    pub brief: String,
    pub revision: Revision,
    pub report: R,
}

/// A question's signature covers only itself. An answer's covers the question too.
pub fn sign(key: &str, question: &[u8], answer: &[u8]) -> String {
    let signed = PKey::hmac(key.as_bytes()).and_then(|key| {
        let text = [&question.len().to_be_bytes(), question, answer].concat();
        Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(&text)
    });
    hex::encode(signed.expect("HMAC takes any key and text"))
}

pub fn is_signed(headers: &reqwest::header::HeaderMap, key: &str, question: &[u8], answer: &[u8]) -> bool {
    let expected = sign(key, question, answer);
    let given = headers.get(SIGNATURE).map(|given| given.as_bytes()).filter(|given| given.len() == expected.len());
    given.is_some_and(|given| openssl::memcmp::eq(given, expected.as_bytes()))
}
