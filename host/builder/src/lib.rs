//! Builds a plugin's folder into a WebAssembly component.
//!
//! Each language has one file, with the two functions `is_plugin` and `build`. To add a language, write such a file
//! and ask it in [`build`].

mod python;
pub mod rust;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// Builds the plugin in `folder` with the tools of its language, and returns the component's path.
///
/// The tools print their progress and errors to standard error. Standard output is left to the caller.
pub fn build(folder: &Path) -> Result<PathBuf> {
    if python::is_plugin(folder) {
        python::build(folder)
    } else if rust::is_plugin(folder) {
        rust::build(folder)
    } else {
        bail!("{} has no Cargo.toml or app.py: build the plugin yourself, and pass --module FILE", folder.display())
    }
}

/// Builds the plugin once more, with the debug information that a backtrace needs, beside the module that is shipped.
/// Returns `None` for a language that prints its own backtraces.
pub fn build_for_debugging(folder: &Path) -> Result<Option<PathBuf>> {
    (!python::is_plugin(folder)).then(|| rust::build_for_debugging(folder)).transpose()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_folder_in_no_known_language_is_refused_with_the_way_out() {
        let error = super::build(tempfile::tempdir().unwrap().path()).unwrap_err().to_string();
        assert!(error.contains("has no Cargo.toml or app.py") && error.contains("--module FILE"), "{error}");
    }
}
