//! Makes a file in a plugin's `target/` only when its inputs have changed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// Makes the folder `target/`, and keeps other builds out of it until the file is dropped.
pub fn lock_target(folder: &Path) -> Result<(PathBuf, File)> {
    let target = folder.join("target");
    let lock = fs::create_dir_all(&target).and_then(|()| File::create(target.join("build.lock")));
    let lock = lock.with_context(|| format!("cannot write in {}", target.display()))?;
    lock.lock()?;
    Ok((target, lock))
}

/// Calls `make`, unless `product` exists and was made from the same `inputs`.
pub fn refresh(product: &Path, inputs: &str, make: impl FnOnce() -> Result<()>) -> Result<()> {
    let note = product.with_extension("inputs");
    if product.exists() && fs::read_to_string(&note).is_ok_and(|noted| noted == inputs) {
        return Ok(());
    }
    fs::write(&note, "")?;
    make()?;
    Ok(fs::write(note, inputs)?)
}

/// Hashes the content of a file.
pub fn digest_of_file(file: &Path) -> Result<String> {
    Ok(digest(&fs::read(file).with_context(|| format!("cannot read {}", file.display()))?))
}

pub fn digest(bytes: &[u8]) -> String {
    let digits: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{digits}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_made_again_after_new_inputs_or_a_failed_build() {
        let folder = tempfile::tempdir().unwrap();
        let product = folder.path().join("plugin.wasm");
        let is_made = |inputs: &str| {
            let mut is_made = false;
            let make = || {
                is_made = true;
                Ok(fs::write(&product, "")?)
            };
            refresh(&product, inputs, make).unwrap();
            is_made
        };
        assert_eq!([is_made("one"), is_made("one"), is_made("two")], [true, false, true]);
        assert!(refresh(&product, "three", || anyhow::bail!("a syntax error")).is_err());
        assert!(is_made("two"));
    }
}
