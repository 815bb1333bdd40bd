//! Compiles modules on the user's machine, for the commands that run or check one there.

use std::path::Path;

use anyhow::{Context, Result};
use tenon_sandbox::{Compiler, Module, Sandbox, Wasm};

/// Makes a sandbox that compiles in this process and uses the user's compile cache.
pub fn local_sandbox() -> Result<Sandbox> {
    Ok(Sandbox::new(Compiler::InProcess, tenon_sandbox::user_cache().as_deref())?)
}

/// Reads a component, and makes sure that a host could run it.
pub async fn check_module(sandbox: &Sandbox, file: &Path) -> Result<(Wasm, Module)> {
    let wasm = Wasm::read(file)?;
    let module = sandbox.load(wasm.clone()).await.with_context(|| format!("{} cannot be run", file.display()))?;
    Ok((wasm, module))
}
