//! `tenon completions`: prints the script that completes commands and flags in a shell.

use std::process::ExitCode;

use clap::Command;
use clap_complete::Shell;

use crate::output::print;

/// Prints the script for `root` and its subcommands.
pub fn run(shell: Shell, mut root: Command) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "tenon", &mut script);
    print(String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}
