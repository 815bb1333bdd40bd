//! The command line, with one file for each command.
//!
//! The doc comments on the commands and on their arguments are the text of `--help` and of `docs/commands.md`.

mod add;
mod approve;
mod build;
mod completions;
mod crd;
mod dev;
mod diff;
mod explain;
mod history;
mod inspect;
mod install;
mod new;
mod precompile;
mod push;
mod rbac;
mod reconcile;
mod record;
mod reference;
mod release;
mod remove;
mod render;
mod rollback;
mod run;
mod sdk;
mod status;
mod test;
mod uninstall_hook;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tenon_sandbox::compile;

use crate::connection::Connection;

/// A Kubernetes operator whose behaviours are WebAssembly plugins.
#[derive(Parser)]
#[command(name = "tenon", version)]
pub struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create the namespace, the CRDs and the bundled Plugins
    ///
    /// Upgrades Tenon's own CRDs. Changes no one else's, and no Plugin.
    Install(install::Install),
    /// Run the host
    Run(run::Run),
    /// Show a package's rights, ask, and then create or update its CRDs, role, Plugin and module
    ///
    /// Exits with 0 once the Plugin is Ready, and with 1 if you or the host refuse it.
    Add(add::Add),
    /// Delete a Plugin, its module and its role. Objects, children and CRDs stay
    Remove(remove::Remove),
    /// Show a package's version, digest, kinds and CRDs, and the rights that it asks for
    Inspect(inspect::Inspect),
    /// Store a module in a Plugin's ConfigMap, lift any pin, and wait for the verdict
    ///
    /// Exits with 0 once the module is active, and with 1 if the host refuses it, rolls it back or needs approval.
    Push(push::Push),
    /// Show what a module or config would change across the live cluster
    ///
    /// Exits with 0 if nothing would change, 1 if something would, and 2 on an error.
    Diff(diff::Diff),
    /// Let one revision run although its trial failed or it needs approval
    Approve(approve::Approve),
    /// Pin an earlier revision
    ///
    /// During a rollout in steps it pins the active revision, which takes back the objects that have moved. Once the
    /// host has undone a rollout by itself, it needs --to.
    Rollback(rollback::Rollback),
    /// List a Plugin's stored revisions: when each was active, where it came from, and how it ended
    History(history::History),
    /// Show how a Plugin and its rollout fare, and list every object that is not ready
    Status(status::Status),
    /// Have the host run objects now, with fresh replies from outside services, and wait for the result
    ///
    /// Exits with 0 if all of them end ready, and with 1 if not.
    Reconcile(reconcile::Reconcile),
    /// Make a working plugin, with a CRD, a Plugin object, an example and cases
    New(new::New),
    /// Look after the copy of the SDK in a plugin's folder
    #[command(subcommand)]
    Sdk(sdk::Sdk),
    /// Run a plugin's YAML cases, with no cluster of yours
    Test(test::Test),
    /// Build a package: one file with a plugin's module, its Plugin object and its CRDs. Prints its path
    Build(build::Build),
    /// On each saved change: build, test, and add the plugin to the current cluster
    Dev(dev::Dev),
    /// Print a plugin's plan for some objects, with no cluster
    Render(render::Render),
    /// Show what a run of one live object reads, plans and would write now
    Explain(explain::Explain),
    /// Print a run of one live object as a test case, with Secret values and the strings in replies replaced
    Record(record::Record),
    /// Print the ClusterRole that the host needs for a Plugin, and a Role for the Secrets of its endpoints
    Rbac(rbac::Rbac),
    /// Remove a plugin's finalizers when no host is left to do it. Nothing is deleted
    Release(release::Release),
    /// Print the Plugin CRD
    Crd,
    /// Print the completions for a shell
    Completions {
        /// bash, elvish, fish, powershell or zsh
        shell: clap_complete::Shell,
    },
    // `make generate` writes docs/commands.md with this.
    #[command(hide = true)]
    Reference,
    // `make build` and `make static` run this as their last step.
    #[command(hide = true)]
    Precompile,
    // The chart runs this in a Job before an uninstall.
    #[command(hide = true)]
    UninstallHook(uninstall_hook::UninstallHook),
    // The host runs this as a child process, so that it can limit what a compile may take.
    #[command(name = compile::SUBCOMMAND, hide = true)]
    CompileModule { memory: u64, cpu_seconds: u64 },
}

impl Cli {
    /// Runs the chosen command, and returns its exit status.
    pub async fn run(self) -> Result<ExitCode> {
        let Cli { connection, command } = self;
        match command {
            Command::Install(command) => command.run(&connection).await,
            Command::Run(command) => command.run(&connection).await,
            Command::Add(command) => command.run(&connection).await,
            Command::Remove(command) => command.run(&connection).await,
            Command::Inspect(command) => command.run(&connection).await,
            Command::Build(command) => command.run().await,
            Command::Dev(command) => command.run(&connection).await,
            Command::Push(command) => command.run(&connection).await,
            Command::Diff(command) => command.run(&connection).await,
            Command::Approve(command) => command.run(&connection).await,
            Command::Rollback(command) => command.run(&connection).await,
            Command::History(command) => command.run(&connection).await,
            Command::Status(command) => command.run(&connection).await,
            Command::Reconcile(command) => command.run(&connection).await,
            Command::New(command) => command.run(),
            Command::Sdk(command) => command.run(),
            Command::Test(command) => command.run().await,
            Command::Render(command) => command.run(&connection).await,
            Command::Rbac(command) => command.run(&connection),
            Command::Release(command) => command.run(&connection).await,
            Command::Explain(command) => command.run(&connection).await,
            Command::Record(command) => command.run(&connection).await,
            Command::Completions { shell } => Ok(completions::run(shell, Cli::command())),
            Command::Reference => Ok(reference::run(Cli::command())),
            Command::UninstallHook(command) => command.run(&connection).await,
            Command::Precompile => precompile::run(),
            Command::Crd => Ok(crd::run()),
            Command::CompileModule { memory, cpu_seconds } => Ok(ExitCode::from(compile::serve(memory, cpu_seconds)?)),
        }
    }
}
