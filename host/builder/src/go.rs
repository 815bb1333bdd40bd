//! Builds a Go plugin. Go makes a core module for WASI preview 1, which is then wrapped into a component.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasm_encoder::{CustomSection, Section};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use crate::product::{digest_of_file, lock_target, refresh};
use crate::tool::{Toolchain, run};

/// The name of an empty custom section that marks a component as built from Go.
pub const GO_SECTION: &str = "tenon-go";

/// Release 1.24 brought `go:wasmexport`.
const GO: Toolchain = Toolchain { name: "Go", oldest: [1, 24], source: "https://go.dev/dl" };

const CONTRACT: &str = include_str!("../../../wit/operator.wit");

/// Builds the main package in `folder`, and returns the component's path. The same source gives the same bytes.
pub(crate) fn build(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize()?;
    let go = || {
        let mut go = Command::new("go");
        go.current_dir(&folder).envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
        go
    };
    // Without this setting, an old Go would try to download the release that go.mod names.
    GO.require(go().args(["env", "GOVERSION"]).env("GOTOOLCHAIN", "local"))?;

    let (target, _lock) = lock_target(&folder)?;
    let (core, component) = (target.join("core.wasm"), target.join("plugin.wasm"));
    // The SDK takes memory for the host's answers from a private function of the runtime, which the linker would refuse.
    let flags = ["-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -checklinkname=0"];
    run(go().arg("build").args(flags).arg("-o").arg(&core))
        .with_context(|| format!("the plugin in {} does not build", folder.display()))?;

    let inputs = format!("{} {}", env!("CARGO_PKG_VERSION"), digest_of_file(&core)?);
    refresh(&component, &inputs, || {
        let wrapped = wrap(fs::read(&core)?).context("it is no plugin: call tenon.Export from the main package")?;
        fs::write(&component, wrapped).with_context(|| format!("cannot write {}", component.display()))
    })?;
    Ok(component)
}

fn wrap(mut core: Vec<u8>) -> Result<Vec<u8>> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("operator.wit", CONTRACT)?;
    let world = resolve.select_world(&[package], Some("plugin"))?;
    wit_component::embed_component_metadata(&mut core, &resolve, world, StringEncoding::UTF8)?;
    let mut component = ComponentEncoder::default()
        .module(&core)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
        .encode()?;
    CustomSection { name: GO_SECTION.into(), data: [].as_slice().into() }.append_to(&mut component);
    Ok(component)
}
