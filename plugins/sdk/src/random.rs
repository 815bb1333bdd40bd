//! Generates cryptographically secure random values.
//!
//! Each call of a plugin gets different values. To make a password once, read its Secret first, and generate one only
//! if the Secret is absent. That is free of races, because the host never lets a create overwrite an object.

use crate::{Result, failed};

/// Fills `buffer` with random bytes.
pub fn fill(buffer: &mut [u8]) -> Result<()> {
    #[cfg(not(target_arch = "wasm32"))]
    if crate::native::call::fill_from_seed(buffer) {
        return Ok(());
    }
    getrandom::fill(buffer).map_err(|error| failed("NoRandomness", error.to_string()))
}

/// Returns `length` random ASCII letters and digits, each equally likely.
pub fn password(length: usize) -> Result<String> {
    let mut password = String::new();
    while password.len() < length {
        let mut bytes = [0; 64];
        fill(&mut bytes)?;
        password.extend(bytes.iter().map(|byte| char::from(byte & 0x7F)).filter(char::is_ascii_alphanumeric));
    }
    password.truncate(length);
    Ok(password)
}
