//! Hashes that stand in for large values in what is remembered between runs.

use std::hash::{DefaultHasher, Hash, Hasher};

/// A hash that is good only within this process, so it is never stored in a cluster.
pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
