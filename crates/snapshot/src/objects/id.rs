//! Object ids.

use borsh::{BorshDeserialize, BorshSerialize};
use serde::{Deserialize, Serialize};

/// The BLAKE3 hash of an object.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    BorshSerialize,
    BorshDeserialize,
    Serialize,
    Deserialize,
)]
pub struct ObjectId(pub(super) [u8; 32]);

impl ObjectId {
    pub fn from_contents(contents: &[u8]) -> Self {
        Self(blake3::hash(contents).into())
    }

    /// The first 64 bits, which suffice as the hash in a hash table.
    pub fn table_hash(self) -> u64 {
        let (words, _) = self.0.as_chunks();
        u64::from_le_bytes(words[0])
    }
}
