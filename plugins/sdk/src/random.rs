//! Secure random values.
//!
//! Each call of a plugin gets new ones. So read the Secret first, and generate only if it is absent: the host never
//! lets a create overwrite, and the value is made once.

use crate::{Result, failed};

/// Fills `buffer`.
pub fn fill(buffer: &mut [u8]) -> Result<()> {
    getrandom::fill(buffer).map_err(|error| failed("NoRandomness", error.to_string()))
}

/// `length` letters and digits, each equally likely.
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
