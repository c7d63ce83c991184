//! The hash that stands for some data.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key([u8; blake3::OUT_LEN]);

impl Key {
    pub fn of(data: &impl Serialize) -> Self {
        let bytes = bincode::serde::encode_to_vec(data, bincode::config::standard());
        Self::of_bytes(&bytes.expect("plain data encodes"))
    }

    pub(super) fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// It differs from key to key, so a file that has another's name fails its check.
    pub(super) fn checksum(self, bytes: &[u8]) -> [u8; blake3::OUT_LEN] {
        blake3::keyed_hash(&self.0, bytes).into()
    }

    pub(super) fn is_spelt(text: &str) -> bool {
        blake3::Hash::from_hex(text).is_ok()
    }
}

/// In hexadecimal.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}
