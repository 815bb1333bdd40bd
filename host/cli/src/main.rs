//! The `tenon` command: the host, and the tools around it.
//!
//! `commands/` has one file for each command. The files beside it hold what several commands share.

mod bundle;
mod commands;
mod config_maps;
mod connection;
mod endpoints;
mod image;
mod installed;
mod live_run;
mod locate;
mod output;
mod package;
mod plan_yaml;
mod plugin_folder;
mod real;
mod sandbox;
mod templates;
mod verdict;
mod watch;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;

fn main() -> ExitCode {
    let cli = Cli::parse();
    tenon_operator::heap::tune();
    // A few workers are enough: heavy runs get threads of their own, and more workers would mostly wake each other.
    let threads = (std::thread::available_parallelism().map_or(1, usize::from) / 2).clamp(1, 4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let ended = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let ended = runtime.block_on(cli.run());
        runtime.shutdown_background();
        ended
    });
    ended.unwrap_or_else(|error| {
        eprintln!("error: {}", output::error_chain(&error));
        ExitCode::from(output::ERROR)
    })
}
