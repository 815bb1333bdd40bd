//! Writes out the template files that are built into this binary.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// The path and content of each file of `templates/`, of Rust's SDK under `sdk/`, of each other SDK under
/// `LANGUAGE-sdk/`, and of `lock/Cargo.lock`.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/scaffold.rs"));

/// The folder in a plugin that holds its copy of the SDK, in every language but Python. It is also the SDK's name.
pub const SDK: &str = "tenon-sdk";

/// The files under `prefix`, each with its path below that and its content.
pub fn under(prefix: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, content)| Some((path.strip_prefix(prefix)?, *content)))
}

/// Writes the files under `prefix` into `folder`. A file that ends in `.in` loses that suffix, and each placeholder of
/// `blanks` in it is replaced by its value.
pub fn copy(prefix: &str, folder: &Path, blanks: &[(&str, &str)]) -> Result<()> {
    for (path, content) in under(prefix) {
        match path.strip_suffix(".in") {
            Some(path) => {
                let filled = blanks.iter().fold(content.to_owned(), |text, (blank, value)| text.replace(blank, value));
                save(&folder.join(path), &filled)?;
            }
            None => save(&folder.join(path), content)?,
        }
    }
    Ok(())
}

/// Writes a file, and makes its folder if that is missing.
pub fn save(file: &Path, content: &str) -> Result<()> {
    let saved = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, content));
    saved.with_context(|| format!("cannot write {}", file.display()))
}
