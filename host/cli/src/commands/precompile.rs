//! `tenon precompile`: adds the machine code of the bundled plugins to this binary's own file.

use std::process::ExitCode;

use anyhow::{Result, anyhow};
use tenon_sandbox::{Wasm, precompiled};

use crate::bundle::BUNDLE;

/// Replaces the file, so it needs the right to write in its folder.
pub fn run() -> Result<ExitCode> {
    let modules = BUNDLE.plugins.iter().map(|bundled| Wasm::unpack(bundled.module)).collect::<Result<Vec<_>, _>>()?;
    precompiled::embed(&modules)
        .map_err(|error| anyhow!("cannot add the compiled plugins to this binary: {error:#}"))?;
    Ok(ExitCode::SUCCESS)
}
