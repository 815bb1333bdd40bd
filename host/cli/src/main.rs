//! The `tenon` command: the host, and the tools around it.

mod admin;
mod cluster;
mod connection;
mod diff;
mod explain;
mod host;
mod install;
mod local;
mod new;
mod output;
mod reference;
mod rollout;
mod subject;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tenon_operator::bundle::{Bundle, Bundled};
use tenon_sandbox::compile;

const BUNDLE: Bundle = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));

/// A Kubernetes operator whose behaviours are WebAssembly plugins.
#[derive(Parser)]
#[command(name = "tenon", version)]
struct Cli {
    #[command(flatten)]
    connection: connection::Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create the namespace, the CRDs and the bundled Plugins
    ///
    /// Upgrades Tenon's own CRDs. Changes no one else's, and no Plugin.
    Install,
    /// Run the host
    Run(host::Run),
    /// Store a module in a Plugin's ConfigMap, lift any pin, and wait for the verdict
    ///
    /// Exits with 0 once the module is active, and with 1 if the host refuses or holds it.
    Push(rollout::Push),
    /// Show what a module or config would change across the live cluster
    ///
    /// Exits with 0 if nothing would change, 1 if something would, and 2 on an error.
    Diff(diff::Diff),
    /// Let one revision past a hold or a failed trial
    Approve(rollout::Approve),
    /// Pin the revision before the active one
    Rollback(rollout::Rollback),
    /// Make a working plugin, with a CRD, a Plugin object, an example and cases
    New(new::New),
    /// Run a plugin's YAML cases, with no cluster
    Test(local::Test),
    /// Print a plugin's plan for some objects, with no cluster
    Render(local::Render),
    /// Show what a run of one live object reads, plans and would write now
    Explain(explain::Explain),
    /// Print a run of one live object as a test case, with Secret values replaced
    Record(explain::Record),
    /// Print the ClusterRole that the host needs for a Plugin
    Rbac(admin::Rbac),
    /// Remove a plugin's finalizers when no host is left to do it. Nothing is deleted
    Release(admin::Release),
    /// Print the Plugin CRD
    Crd,
    /// Print the completions for a shell
    Completions {
        /// bash, elvish, fish, powershell or zsh
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Reference,
    #[command(name = compile::SUBCOMMAND, hide = true)]
    CompileModule { memory: u64, cpu_seconds: u64 },
}

impl Command {
    async fn run(self, connection: connection::Connection) -> Result<ExitCode> {
        match self {
            Self::Install => install::install(&connection).await,
            Self::Run(command) => command.run(&connection).await,
            Self::Push(command) => command.run(&connection).await,
            Self::Diff(command) => command.run(&connection).await,
            Self::Approve(command) => command.run(&connection).await,
            Self::Rollback(command) => command.run(&connection).await,
            Self::New(command) => command.run(),
            Self::Test(command) => command.run().await,
            Self::Render(command) => command.run(&connection).await,
            Self::Rbac(command) => command.run(),
            Self::Release(command) => command.run(&connection).await,
            Self::Explain(command) => command.run(&connection).await,
            Self::Record(command) => command.run(&connection).await,
            Self::Completions { shell } => printed(reference::completions(shell, Cli::command())),
            Self::Reference => printed(reference::markdown(Cli::command())),
            Self::Crd => install::print_crd(),
            Self::CompileModule { memory, cpu_seconds } => Ok(ExitCode::from(compile::serve(memory, cpu_seconds)?)),
        }
    }
}

fn printed(text: String) -> Result<ExitCode> {
    output::print(text);
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let Cli { connection, command } = Cli::parse();
    tenon_operator::heap::tune();
    // Threads that wake each other cost more than they give, and heavy runs go on threads of their own.
    let threads = (std::thread::available_parallelism().map_or(1, usize::from) / 2).clamp(1, 4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    let ended = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let ended = runtime.block_on(command.run(connection));
        runtime.shutdown_background();
        ended
    });
    ended.unwrap_or_else(|error| {
        eprintln!("error: {}", output::explain(&error));
        ExitCode::from(output::ERROR)
    })
}
