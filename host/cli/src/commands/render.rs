//! `tenon render`: prints a plugin's plan for objects from files, with no cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use tenon_core::json::text;
use tenon_testkit::case;

use crate::connection::Connection;
use crate::output::{Output, print, print_json};
use crate::plan_yaml::plan_as_yaml;
use crate::plugin_folder::PluginFolder;

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    folder: PluginFolder,
    /// The objects to reconcile, and those that the plugin reads: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Render {
    /// Prints one plan for each reconciled object, and exits with 1 if a run failed.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let objects = self.files.iter().map(|file| case::read_objects(file)).collect::<Result<Vec<_>>>()?.concat();
        let plans =
            self.folder.open().await?.render(objects, connection.namespace.as_deref().unwrap_or("default")).await?;
        let has_failed = plans.iter().any(|plan| ["invalid", "failed", "error"].contains(&text(&plan["outcome"])));
        if self.output.is_json() {
            print_json(&plans.into())
        } else {
            plans.iter().for_each(|plan| print(plan_as_yaml(plan)))
        }
        Ok(ExitCode::from(u8::from(has_failed)))
    }
}
