//! `tenon test`: runs a plugin's YAML cases against a cluster in memory.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use tenon_core::json::text;
use tenon_testkit::report::CaseResult;

use crate::output::{Output, print, print_diff, print_json};
use crate::plugin_folder::PluginFolder;

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    folder: PluginFolder,
    /// Run only the cases whose name or file name contains this
    #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
    filter: String,
    /// Write the snapshot files instead of comparing with them
    #[arg(long)]
    update: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Test {
    /// Runs the cases, and exits with 1 if one failed.
    pub async fn run(self) -> Result<ExitCode> {
        let mut project = self.folder.open().await?;
        project.update = self.update;
        let progress = |result: &CaseResult| print(if self.output.is_json() { String::new() } else { result.line() });
        let report = project.test(&self.filter, progress).await?;
        if self.output.is_json() {
            print_json(&report.json())
        } else {
            print_diff(&report.summary())
        }
        if let Some(file) = self.junit {
            let xml = report.junit(text(&project.manifest["metadata"]["name"]));
            file.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(&file, xml))
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok(ExitCode::from(u8::from(!report.passed())))
    }
}
