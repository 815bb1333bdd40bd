//! Builds a Rust plugin with cargo.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use serde_json::Value;

const TARGET: &str = "wasm32-wasip2";

/// Builds the crate in `folder`, and returns its component's path.
pub(crate) fn build(folder: &Path) -> anyhow::Result<PathBuf> {
    last_component(cargo_build(folder, &[]))
}

/// Builds the crate with line numbers. The profile is one of its own, so that the stripped module stays as it is.
pub(crate) fn build_for_debugging(folder: &Path) -> anyhow::Result<PathBuf> {
    eprintln!("For a backtrace, the plugin is also built with line numbers. That is slow only the first time");
    let settings = ["inherits='plugin'", "debug='line-tables-only'", "strip=false"];
    let settings = settings.map(|setting| format!("--config=profile.plugin-debug.{setting}"));
    let arguments: Vec<_> = settings.iter().map(String::as_str).chain(["--quiet"]).collect();
    last_component(build_with_profile(folder, "plugin-debug", &arguments))
}

/// The kinds that the crate states with the SDK's `crds!`, with the schemas of their types.
pub fn typed_kinds(folder: &Path) -> anyhow::Result<Vec<Value>> {
    // This takes a second, native build, which a crate that cannot use the macro is spared.
    if !std::fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|manifest| manifest.contains("schemars")) {
        return Ok(Vec::new());
    }
    let arguments = ["test", "--lib", "tenon_crds", "--", "--ignored", "--nocapture"];
    let output = cargo(folder).args(arguments).output().context("cannot run cargo: install Rust with rustup")?;
    anyhow::ensure!(
        output.status.success(),
        "the CRDs come from a build with the unit tests, and that has failed: see cargo's errors above"
    );
    let printed = String::from_utf8_lossy(&output.stdout);
    Ok(printed
        .lines()
        .filter_map(|line| line.strip_prefix("tenon-kind: "))
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?)
}

/// The version of the crate in `folder`, if it has been built.
pub(crate) fn version(folder: &Path) -> Option<String> {
    let output = cargo(folder).arg("pkgid").output().ok()?;
    let id = String::from_utf8_lossy(&output.stdout);
    Some(id.trim().rsplit_once(['#', '@'])?.1.into())
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(folder).stderr(Stdio::inherit());
    cargo
}

/// Lists the source files that cargo built a component from, including those of dependencies by path.
pub fn sources_of(component: &Path) -> Vec<PathBuf> {
    let rule = std::fs::read_to_string(component.with_extension("d")).unwrap_or_default();
    // The file is a rule for make, so a space in a path has a backslash before it.
    let sources = rule.trim_end().split_once(": ").unwrap_or_default().1.replace("\\ ", "\0");
    sources.split_terminator(' ').map(|source| source.replace('\0', " ").into()).collect()
}

fn last_component(built: Result<Vec<PathBuf>, String>) -> anyhow::Result<PathBuf> {
    let component = built.map_err(anyhow::Error::msg)?.pop();
    component.context("the build made no component: add crate-type = [\"cdylib\"] under [lib] in Cargo.toml")
}

/// Runs `cargo build` in `folder` with these further arguments, and returns the components that it made. The profile is
/// `plugin`, which is the release profile unless the workspace says otherwise.
pub fn cargo_build(folder: &Path, arguments: &[&str]) -> Result<Vec<PathBuf>, String> {
    build_with_profile(folder, "plugin", arguments)
}

fn build_with_profile(folder: &Path, profile: &str, arguments: &[&str]) -> Result<Vec<PathBuf>, String> {
    install_target(folder)?;
    let mut cargo = cargo(folder);
    cargo.args([
        "build",
        "--lib",
        "--target",
        TARGET,
        "--profile",
        profile,
        "--config",
        "profile.plugin.inherits='release'",
    ]);
    cargo.arg("--message-format=json-render-diagnostics").args(arguments);
    // These are meant for the host's build, which may be the one that runs this.
    for variable in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CLIPPY_ARGS"] {
        cargo.env_remove(variable);
    }
    let output = cargo
        .output()
        .map_err(|error| format!("cannot run cargo: {error}. Install Rust with rustup, or pass --module FILE"))?;
    if !output.status.success() {
        return Err(format!("the plugin in {} does not build: see cargo's errors above", folder.display()));
    }
    let messages = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect::<Vec<Value>>();
    let files =
        messages.iter().filter_map(|message| message["filenames"].as_array()).flatten().filter_map(Value::as_str);
    Ok(files.filter(|file| file.ends_with(".wasm")).map(PathBuf::from).collect())
}

/// Installs Rust's WebAssembly target with rustup, if it is missing.
fn install_target(folder: &Path) -> Result<(), String> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let asked = Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]).current_dir(folder).output();
    let is_installed = asked.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir());
    let add =
        || Command::new("rustup").args(["target", "add", TARGET]).current_dir(folder).stdout(Stdio::null()).status();
    if is_installed || add().is_ok_and(|status| status.success()) {
        return Ok(());
    }
    Err(format!("Rust's {TARGET} target is missing: install Rust with rustup, and run `rustup target add {TARGET}`"))
}
