//! Builds a TypeScript plugin with the tools that its package-lock.json pins: it checks the types, bundles the code,
//! and puts the bundle into a component with a JavaScript engine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::product::{digest_of_file, lock_target, refresh};
use crate::tool::{Toolchain, run};

const NODE: Toolchain = Toolchain { name: "Node.js", oldest: [20, 0], source: "https://nodejs.org" };
const TOOLS: [&str; 3] = ["tsc", "esbuild", "componentize-qjs"];
const SDK: &str = "node_modules/tenon-sdk";
const BUNDLE: &str = "target/plugin.js";

/// Builds the plugin, and returns the component's path. No two components have the same bytes, and a needless one
/// would make a new revision. So one is made only if the bundle or the tools have changed.
pub(crate) fn build(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize()?;
    NODE.require(Command::new("node").arg("--version").current_dir(&folder))?;
    let (target, _lock) = lock_target(&folder)?;
    install(&folder)?;

    let tool = |name: &str, arguments: &[&str]| {
        run(Command::new(path_of(&folder, name)).args(arguments).current_dir(&folder))
            .with_context(|| format!("the plugin in {} does not build", folder.display()))
    };
    // For Node's globals, tsc advises to add Node's types, and that would only move the error to the first call.
    tool("tsc", &["--project", "tsconfig.plugin.json"]).inspect_err(|_| {
        eprintln!("note: a plugin has none of Node's globals or modules, and nothing in it is async")
    })?;
    let entry = [&format!("{SDK}/src/sandbox/main.ts"), "--alias:tenon-plugin=./src/index.ts", "--bundle"];
    let imports = ["--external:tenon:*", "--external:wasi:*"];
    let output = ["--format=esm", "--target=es2022", "--log-level=warning", &format!("--outfile={BUNDLE}")];
    // An `async` function then makes its Promise with the global constructor, where the SDK can see it.
    tool("esbuild", &[&entry[..], &imports, &output, &["--supported:async-await=false"]].concat())
        .inspect_err(|_| eprintln!("note: src/index.ts must end with `export default {{ reconcile }}`"))?;

    let inputs = [BUNDLE, "node_modules/componentize-qjs/package.json", &format!("{SDK}/wit/world.wit")];
    let digests = inputs.iter().map(|file| digest_of_file(&folder.join(file))).collect::<Result<Vec<_>>>()?;
    let component = target.join("plugin.wasm");
    refresh(&component, &digests.join("\n"), || {
        eprintln!("Building {}", component.display());
        let world = ["--wit", &format!("{SDK}/wit"), "--world", "typescript"];
        // Without --sync, the component would need asynchronous imports, which the host does not offer.
        let rest = ["--js", BUNDLE, "--sync", "--opt-size", "--output", "target/plugin.wasm"];
        tool("componentize-qjs", &[&world[..], &rest].concat())
    })?;
    Ok(component)
}

/// The version in package.json.
pub(crate) fn version(folder: &Path) -> Option<String> {
    let text = fs::read_to_string(folder.join("package.json")).ok()?;
    let package: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    package["version"].as_str().map(Into::into)
}

fn path_of(folder: &Path, tool: &str) -> PathBuf {
    folder.join("node_modules/.bin").join(tool)
}

/// Installs the locked packages, unless npm has done so since the lock file last changed. `npm ci` empties
/// node_modules, which would break an `npm test` that has started this build.
fn install(folder: &Path) -> Result<()> {
    let missing = || TOOLS.into_iter().find(|tool| !path_of(folder, tool).exists());
    let changed = |file: &str| fs::metadata(folder.join(file)).and_then(|metadata| metadata.modified()).ok();
    if missing().is_some() || changed("package-lock.json") > changed("node_modules/.package-lock.json") {
        eprintln!("Installing package-lock.json into {}", folder.join("node_modules").display());
        let flags = ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
        run(Command::new("npm").args(flags).current_dir(folder))
            .with_context(|| format!("cannot install package-lock.json with npm, which is part of {}", NODE.name))?;
    }
    ensure!(
        folder.join(SDK).exists(),
        "package.json does not list tenon-sdk: start from `tenon new --lang typescript`"
    );
    missing().map_or(Ok(()), |tool| anyhow::bail!("no package in package.json brings {tool}: add it"))
}
