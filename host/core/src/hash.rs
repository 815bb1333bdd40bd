//! SHA-256 digests and fingerprints, as hex text.

use ring::digest::{Context, SHA256};

/// Encodes bytes as lower-case hex digits.
pub fn hex(bytes: &[u8]) -> String {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xF]);
    nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect()
}

/// Returns the digest of some bytes as registries write it: `sha256:` and 64 hex digits.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex(ring::digest::digest(&SHA256, bytes).as_ref()))
}

/// Returns the first `N` bytes of the SHA-256 of some bytes. `N` is at most 32.
pub fn prefix<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let digest = ring::digest::digest(&SHA256, bytes);
    std::array::from_fn(|index| digest.as_ref()[index])
}

/// Hashes a sequence of parts into 16 hex digits. Fingerprints are stored in clusters, so the algorithm must never
/// change.
pub fn fingerprint(parts: &[&str]) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(part.as_bytes());
        context.update(&[0]);
    }
    hex(&context.finish().as_ref()[..8])
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stored_fingerprint_format_is_frozen() {
        assert_eq!(super::fingerprint(&["a", "b"]), "8fb20ef63ced4145");
    }
}
