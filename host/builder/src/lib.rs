//! Builds a plugin's folder into a WebAssembly component.
//!
//! Each language has one file, with the function `build`. To add a language, write such a file and add it to
//! [`Language`].

mod go;
mod product;
mod python;
pub mod rust;
mod tool;
mod typescript;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::go::GO_SECTION;

/// A language that plugins are built from.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Language {
    Python,
    Rust,
    Go,
    TypeScript,
}

/// The file that shows each language. The first that a folder has decides.
const MARKS: [(&str, Language); 5] = [
    ("app.py", Language::Python),
    ("Cargo.toml", Language::Rust),
    ("go.mod", Language::Go),
    ("main.go", Language::Go),
    ("package.json", Language::TypeScript),
];

impl Language {
    /// The language of the plugin in `folder`. The error says which files were looked for.
    pub fn of(folder: &Path) -> Result<Self> {
        let found = MARKS.into_iter().find(|(file, _)| folder.join(file).exists());
        let none = || format!("{} has no Cargo.toml or app.py, and no go.mod or package.json", folder.display());
        Ok(found.with_context(none)?.1)
    }
}

/// Builds the plugin in `folder` with the tools of its language, and returns the component's path.
///
/// The tools print their progress and errors to standard error. Standard output is left to the caller.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let advice = |error| anyhow::anyhow!("{error}: build the plugin yourself, and pass --module FILE");
    match Language::of(folder).map_err(advice)? {
        Language::Python => python::build(folder),
        Language::Rust => rust::build(folder),
        Language::Go => go::build(folder),
        Language::TypeScript => typescript::build(folder),
    }
}

/// Builds the plugin once more, with the debug information that a backtrace needs, beside the module that is shipped.
/// Returns `None` for a language that prints its own backtraces.
pub fn build_for_debugging(folder: &Path) -> Result<Option<PathBuf>> {
    (Language::of(folder)? == Language::Rust).then(|| rust::build_for_debugging(folder)).transpose()
}

/// The version that the plugin states in its language's own way, if the language has one.
pub fn version(folder: &Path) -> Option<String> {
    match Language::of(folder).ok()? {
        Language::Rust => rust::version(folder),
        Language::TypeScript => typescript::version(folder),
        Language::Python | Language::Go => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_folder_in_no_known_language_is_refused_with_the_way_out() {
        let error = super::build(tempfile::tempdir().unwrap().path()).unwrap_err().to_string();
        assert!(error.contains("has no Cargo.toml or app.py") && error.contains("--module FILE"), "{error}");
    }
}
