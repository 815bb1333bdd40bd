//! `tenon new`: a working plugin in a new folder, from nothing but this binary.

mod rust;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use tenon_core::k8s::target::is_dns_label;

pub use self::rust::sdk_copy_of;
use crate::bundle::BUNDLE;
use crate::output::print;
use crate::templates::{SDK, copy};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Language {
    Rust,
    Python,
    Go,
    #[value(name = "typescript", alias = "ts")]
    TypeScript,
}

#[derive(Args)]
pub struct New {
    /// The folder to make. One that exists must be empty
    dir: PathBuf,
    /// The Plugin's name [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// The plugin's language
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
    /// The Rust SDK to use: a folder, or a git URL with an optional #REVISION [default: a copy of this binary's]
    #[arg(long, value_name = "PATH|URL")]
    sdk: Option<String>,
}

impl New {
    /// Writes the plugin's files, and prints the commands to try next.
    pub fn run(self) -> Result<ExitCode> {
        ensure!(
            self.sdk.is_none() || self.lang == Language::Rust,
            "--sdk names a Rust SDK: leave it out for another language"
        );
        let sdk = self.sdk.as_deref().map(rust::Sdk::parse).transpose()?;
        let name = self.name.clone().unwrap_or_else(|| name_from(&self.dir));
        check_name(&name)?;
        let folder = create_folder(&self.dir)?;

        let (code, component) = match self.lang {
            Language::Rust => ("src/lib.rs", rust::write(&folder, &name, sdk)?),
            Language::Python => ("app.py", write_project("python", &folder, &folder, &name)?),
            Language::Go => ("main.go", write_project("go", &folder, &folder.join(SDK), &name)?),
            Language::TypeScript => ("src/index.ts", write_project("typescript", &folder, &folder.join(SDK), &name)?),
        };
        let commands = next_commands(self.lang, &name, &quoted(&component));
        copy("common/", &folder, &[("%name%", &name), ("%code%", code), ("%commands%", &commands.join("\n"))])?;
        print(format!("Made the plugin {name}. Its code is in {}. Next:\n\n", self.dir.join(code).display()));
        print(format!("  cd {}\n  {}\n", quoted(&self.dir), commands.join("\n  ")));
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes a language's template and a copy of its SDK. Returns the path that the component will have.
fn write_project(language: &str, folder: &Path, sdk: &Path, name: &str) -> Result<PathBuf> {
    copy(&format!("{language}/"), folder, &[("%name%", name)])?;
    copy(&format!("{language}-sdk/"), sdk, &[])?;
    Ok("target/plugin.wasm".into())
}

/// The commands that test and deploy the new plugin. They also go into its README.
fn next_commands(language: Language, name: &str, component: &str) -> Vec<String> {
    let push = format!("tenon push {name} {component}");
    let unit_tests = match language {
        Language::Rust => "# `cargo test` runs those cases too, and the unit tests in src/tests.rs.",
        Language::Python => "# `pytest` runs those cases too, and the unit tests in tests/test_app.py.",
        Language::Go => "# `go test` runs those cases too, and the unit tests in main_test.go.",
        Language::TypeScript => "# `npm test` then runs those cases too, and the unit tests in src/index.test.ts.",
    };
    let before = [
        "tenon test",
        unit_tests,
        "tenon render -f examples/greeting.yaml",
        "# In a cluster where Tenon runs, `tenon add $(tenon build)` installs it, and `tenon dev` does so on every save.",
        "# These are the same steps by hand:",
        "tenon rbac plugin.yaml | kubectl apply -f -",
        "kubectl apply -f crds -f plugin.yaml",
    ];
    before.into_iter().chain([&push, "kubectl apply -f examples"]).map(String::from).collect()
}

/// Makes a Plugin's name from a folder's: `My_Plugin` gives `my-plugin`.
fn name_from(folder: &Path) -> String {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let name = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

/// Checks that the name can be that of a Plugin, an API group and a crate.
fn check_name(name: &str) -> Result<()> {
    ensure!(
        is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase()),
        "{name:?} cannot name a plugin: pass --name with up to 63 of a-z, 0-9 and '-', that start with a letter"
    );
    let is_taken = name == SDK || BUNDLE.plugins.iter().any(|bundled| bundled.name == name);
    ensure!(!is_taken, "{name} is the name of a part of Tenon: pass --name with another");
    Ok(())
}

/// Makes the folder, or accepts one that contains at most a git repository. Returns its full path.
fn create_folder(folder: &Path) -> Result<PathBuf> {
    ensure!(folder.is_dir() || !folder.exists(), "{} is a file: name a new folder", folder.display());
    let entries = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
    let entries = entries.with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let is_empty = entries.flatten().all(|entry| entry.file_name() == ".git");
    ensure!(is_empty, "{} is not empty, and nothing is overwritten: name a new folder", folder.display());
    Ok(folder.canonicalize()?)
}

/// Quotes a path for a shell, where that is needed.
fn quoted(path: &Path) -> String {
    let path = path.display().to_string();
    let path = if path.starts_with('-') { format!("./{path}") } else { path };
    if path.chars().all(|letter| letter.is_alphanumeric() || "-_./".contains(letter)) {
        path
    } else {
        format!("'{}'", path.replace('\'', r"'\''"))
    }
}
