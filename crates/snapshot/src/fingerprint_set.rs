//! A compact set, for sets that may have a member for each file of a project.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash};

/// Stores only a 64-bit keyed hash of each member.
#[derive(Clone, Debug, Default)]
pub struct FingerprintSet {
    hashes: HashSet<u64>,
}

impl FingerprintSet {
    pub fn insert(&mut self, member: impl Hash) {
        self.hashes.insert(self.hash_member(member));
    }

    pub fn contains(&self, member: impl Hash) -> bool {
        !self.hashes.is_empty() && self.hashes.contains(&self.hash_member(member))
    }

    fn hash_member(&self, member: impl Hash) -> u64 {
        self.hashes.hasher().hash_one(member)
    }
}
