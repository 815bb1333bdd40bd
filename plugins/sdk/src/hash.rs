//! Hashes content, to build a name or an annotation that restarts pods when the content changes.

use sha2::{Digest, Sha256};

/// Returns the SHA-256 of some bytes.
pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

/// Hashes a sequence of parts into 64 hex digits. The hash changes when any part does, or when bytes move from one part
/// to the next. It is the same in every release, so an upgrade restarts no pod.
pub fn content_hash<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_frozen_since_a_new_one_would_roll_every_pod() {
        assert_eq!(content_hash(["a"]), "3b196fd4907bedf51c3090e9835f2f7cb61e7ee1b2299ea3b8fed9b4183a822a");
        assert_ne!(content_hash(["ab", "c"]), content_hash(["a", "bc"]));
    }
}
