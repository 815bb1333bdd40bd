//! Shows where in its source a guest trapped. That needs a module with debug information.

use std::fmt::Write as _;
use std::path::Path;

use wasmtime::{FrameInfo, WasmBacktrace};

/// The line that opens a backtrace in a guest's output. Rust programs print the same.
pub const BACKTRACE_HEADING: &str = "stack backtrace:";

/// Lists the calls, innermost first. Those in Rust's standard library are left out, and so is the SDK's way in.
pub fn describe(backtrace: &WasmBacktrace) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let symbols = backtrace.frames().iter().flat_map(FrameInfo::symbols);
    let calls = symbols.take_while(|symbol| !symbol.file().is_some_and(is_sdk_entry)).filter_map(|symbol| {
        let file = symbol.file().filter(|file| !is_standard_library(file)).map(Path::new)?;
        let line = symbol.line().map(|line| format!(":{line}")).unwrap_or_default();
        let function = rustc_demangle::demangle(symbol.name()?);
        Some(format!("{function:#}\n        at {}{line}", file.strip_prefix(&here).unwrap_or(file).display()))
    });
    calls.enumerate().fold(format!("{BACKTRACE_HEADING}\n"), |mut text, (index, call)| {
        let _ = writeln!(text, "{index:4}: {call}");
        text
    })
}

fn is_standard_library(file: &str) -> bool {
    file.starts_with("/rustc/") || file.contains("/rustlib/src/") || file.starts_with("wasisdk:")
}

fn is_sdk_entry(file: &str) -> bool {
    file.ends_with("sdk/src/glue.rs")
}
