//! `tenon sdk update`: replaces the copy of the SDK that `tenon new` made with this binary's.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use clap::Subcommand;
use tenon_builder::Language;

use super::new::sdk_copy_of;
use crate::output::print;
use crate::templates::{self, SDK, save};

#[derive(Subcommand)]
pub enum Sdk {
    /// Bring the SDK of a plugin that `tenon new` made up to date
    ///
    /// Changes only the SDK's own files, and keeps a copy of each that it replaces under target/.
    Update {
        /// The plugin's folder
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
}

/// Where each file of the SDK belongs, with its content.
type Files = Vec<(PathBuf, &'static str)>;

impl Sdk {
    /// Writes the files that differ, and names them.
    pub fn run(self) -> Result<ExitCode> {
        let Self::Update { dir } = self;
        let (root, mut files) = files_of(&dir)?;
        // An editor or Git may have changed the line ends, which is no reason to replace a file.
        let is_current = |path: &Path, content: &str| {
            fs::read_to_string(root.join(path))
                .is_ok_and(|old| old.trim_start_matches('\u{feff}').lines().eq(content.lines()))
        };
        files.retain(|(path, content)| !is_current(path, content));
        if files.is_empty() {
            print(format!("The SDK in {} is up to date\n", root.display()));
            return Ok(ExitCode::SUCCESS);
        }
        for (path, _) in &files {
            if let Some(link) = path.ancestors().map(|part| root.join(part)).find(|it| *it != root && it.is_symlink()) {
                bail!("{} is a link, so nothing is changed: update what it leads to", link.display());
            }
        }

        let backup = dir.join(format!("target/sdk-before-{}", jiff::Timestamp::now().as_millisecond()));
        let replaced: Vec<_> = files.iter().map(|(path, _)| path).filter(|path| root.join(path).exists()).collect();
        for path in &replaced {
            let copy = backup.join(path);
            let copied =
                fs::create_dir_all(copy.parent().unwrap_or(&backup)).and_then(|()| fs::copy(root.join(path), &copy));
            copied.with_context(|| format!("cannot keep a copy as {}, so nothing is changed", copy.display()))?;
        }
        for (path, content) in &files {
            save(&root.join(path), content)?;
            print(format!(
                "{} {}\n",
                if replaced.contains(&path) { "Replaced" } else { "Added" },
                root.join(path).display()
            ));
        }
        if !replaced.is_empty() {
            print(format!("The replaced files are kept in {}\n", backup.display()));
        }
        print(format!("The SDK is now that of Tenon {}. Next, run `tenon test`\n", env!("CARGO_PKG_VERSION")));
        Ok(ExitCode::SUCCESS)
    }
}

/// The folder that holds the plugin's SDK, and the files that belong below it.
fn files_of(dir: &Path) -> Result<(PathBuf, Files)> {
    let language = Language::of(dir).map_err(|error| anyhow!("{error}: name a plugin's folder"))?;
    let own_copy = || Some(dir.join(SDK)).filter(|copy| copy.is_dir());
    let (copy, prefix) = match language {
        Language::Python => (Some(dir.into()), "python-sdk/"),
        Language::Rust => (sdk_copy_of(dir), "sdk/"),
        Language::Go => (own_copy(), "go-sdk/"),
        Language::TypeScript => (own_copy(), "typescript-sdk/"),
    };
    let advice = "It takes the SDK from Git or from a checkout, so update that";
    let copy = copy.with_context(|| format!("{} has no copy of the SDK. {advice}", dir.display()))?;
    let needs_settings = language == Language::Python && !has_pytest_settings(dir);
    let settings = templates::under("python/").filter(|(path, _)| needs_settings && *path == "pytest.ini");
    Ok((copy, templates::under(prefix).chain(settings).map(|(path, text)| (path.into(), text)).collect()))
}

/// A new `pytest.ini` would hide the author's own settings in any of these.
fn has_pytest_settings(dir: &Path) -> bool {
    let mentions_pytest = |file| fs::read_to_string(dir.join(file)).is_ok_and(|text| text.contains("pytest"));
    dir.join("pytest.ini").exists() || ["pyproject.toml", "setup.cfg", "tox.ini"].into_iter().any(mentions_pytest)
}
