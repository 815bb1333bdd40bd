//! `tenon test`: runs a plugin's YAML cases against a cluster in memory, and on request against a real API server too.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use tenon_core::json::text;
use tenon_testkit::Project;
use tenon_testkit::report::{CaseDetails, CaseResult, DetailedReport};

use crate::output::{Output, error_chain, print, print_diff, print_json};
use crate::plugin_folder::PluginFolder;
use crate::real;
use crate::watch::Watcher;

/// The exit status that a shell gives a command which Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    folder: PluginFolder,
    /// Run only the cases whose name or file name contains this
    #[arg(long, default_value = "", hide_default_value = true, value_name = "TEXT")]
    filter: String,
    /// Show what the plugin prints in every case, and not only in one that fails
    #[arg(long)]
    nocapture: bool,
    /// Run again each time that a file is saved, until interrupted
    #[arg(long)]
    watch: bool,
    /// Also play the cases on a real API server, which is fetched and started on this machine, and compare the results
    #[arg(long)]
    real: bool,
    /// Write the snapshot files instead of comparing with them
    #[arg(long, conflicts_with_all = ["watch", "real"])]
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
        // Dropping the run stops its control plane, and removes its files.
        tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c(), if self.real => Ok(ExitCode::from(INTERRUPTED)),
            ended = self.run_or_watch() => ended,
        }
    }

    async fn run_or_watch(&self) -> Result<ExitCode> {
        if !self.watch {
            return Ok(ExitCode::from(u8::from(!self.run_once(|_| ()).await?)));
        }
        anyhow::ensure!(self.folder.dir.is_dir(), "{} is not a folder: name a plugin's", self.folder.dir.display());
        let mut watcher = Watcher::new(self.junit.clone());
        watcher.add([self.folder.dir.clone()].into_iter().chain(self.folder.module.clone()));
        loop {
            if let Err(error) = self.run_once(|project| watcher.add(project.inputs())).await {
                eprintln!("error: {}", error_chain(&error));
            }
            eprintln!("\nWaiting for a change. Press Ctrl-C to stop.");
            eprintln!("\n{} has changed", watcher.next_change().await.display());
        }
    }

    /// Returns whether all cases passed. `opened` is called once the plugin is built.
    async fn run_once(&self, opened: impl FnOnce(&Project)) -> Result<bool> {
        // An earlier report must not stand for this run, even if this one is killed.
        self.write_failing_junit("the run has not ended")?;
        let ran = self.run_cases(opened).await;
        let (plugin, report) = match ran {
            Ok(ran) => ran,
            Err(error) => return self.write_failing_junit(&error_chain(&error)).and(Err(error)),
        };
        if self.output.is_json() {
            print_json(&report.json())
        } else {
            print_diff(&report.summary())
        }
        self.write_junit(&plugin, &report).map(|()| report.passed())
    }

    /// Returns the Plugin's name, and the results.
    async fn run_cases(&self, opened: impl FnOnce(&Project)) -> Result<(String, DetailedReport)> {
        let mut project = self.folder.open().await?;
        project.update = self.update;
        opened(&project);
        let cases = project.cases_matching(&self.filter)?;
        let progress = |case: &CaseDetails| self.show_progress(case);
        let report =
            if self.real { real::run(&project, cases, progress).await } else { project.run(cases, progress).await };
        Ok((text(&project.manifest["metadata"]["name"]).into(), report?))
    }

    fn show_progress(&self, case: &CaseDetails) {
        if self.output.is_json() {
            return;
        }
        print(case.line());
        let details = match &case.result.failure {
            // A real server is slow enough that a person may not wait for the summary.
            Some(failure) if self.real => failure,
            None if self.nocapture => &case.output,
            _ => return,
        };
        details.lines().for_each(|line| print(format!("     {line}\n")));
    }

    /// Reports a run that gave no results as one case that failed.
    fn write_failing_junit(&self, cause: &str) -> Result<()> {
        let (name, file) = ("tenon test reaches a result".into(), self.folder.dir.clone());
        let result = CaseResult { name, file, time: Duration::ZERO, failure: Some(cause.into()) };
        self.write_junit("tenon test", &DetailedReport(vec![result.into()]))
    }

    fn write_junit(&self, suite: &str, report: &DetailedReport) -> Result<()> {
        let Some(file) = &self.junit else { return Ok(()) };
        let written = std::fs::create_dir_all(file.parent().unwrap_or(Path::new("")))
            .and_then(|()| std::fs::write(file, report.junit(suite)));
        written.with_context(|| format!("cannot write {}", file.display()))
    }
}
