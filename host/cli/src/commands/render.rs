//! `tenon render`: prints a plugin's plan for objects from files, with no cluster.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::{Value, json};
use tenon_core::json::text;
use tenon_core::manifest;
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
    /// What outside services answer: a file with the key `endpoints`, as in a test case
    #[arg(long, value_name = "FILE")]
    replies: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Render {
    /// Prints one plan for each reconciled object, and exits with 1 if a run failed.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let objects = self.files.iter().map(|file| case::read_objects(file)).collect::<Result<Vec<_>>>()?.concat();
        let endpoints = self.replies.as_deref().map_or(Ok(json!({})), read_endpoints)?;
        let namespace = connection.namespace.as_deref().unwrap_or("default");
        let plans = self.folder.open().await?.render_with(objects, &endpoints, namespace).await?;
        let has_failed = plans.iter().any(|plan| ["invalid", "failed", "error"].contains(&text(&plan["outcome"])));
        if self.output.is_json() {
            print_json(&plans.into())
        } else {
            plans.iter().for_each(|plan| print(plan_as_yaml(plan)))
        }
        Ok(ExitCode::from(u8::from(has_failed)))
    }
}

/// Reads `endpoints` from the first document that has it, so that a file of test cases will do.
fn read_endpoints(file: &Path) -> Result<Value> {
    let documents = manifest::documents(&case::read_text(file)?).map_err(anyhow::Error::msg);
    let documents: Vec<Value> = documents.with_context(|| file.display().to_string())?;
    match documents.iter().find_map(|document| document.get("endpoints")) {
        Some(endpoints) => Ok(endpoints.clone()),
        None => bail!("{} has no key endpoints: write it as endpoints: {{NAME: {{replies: ...}}}}", file.display()),
    }
}
