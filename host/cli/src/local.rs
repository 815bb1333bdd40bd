//! `tenon test` and `tenon render`: a plugin's folder, and no cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::Value;
use tenon_core::json::{self, text};
use tenon_core::manifest::to_yaml;
use tenon_testkit::report::CaseResult;
use tenon_testkit::{Project, case};

use crate::connection::Connection;
use crate::output::{Output, name_of, print, print_diff, print_json};

#[derive(Args)]
struct Folder {
    /// The plugin's folder, with its plugin.yaml
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// A component that is already built [default: build the plugin]
    #[arg(long, value_name = "FILE")]
    module: Option<PathBuf>,
}

impl Folder {
    async fn open(&self) -> Result<Project> {
        let project = Project::open(&self.dir, self.module.as_deref()).await?;
        if self.module.is_none() {
            eprintln!("The module is {}", project.module_file.display());
        }
        Ok(project)
    }
}

#[derive(Args)]
pub struct Test {
    #[command(flatten)]
    folder: Folder,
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

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    folder: Folder,
    /// The objects to reconcile, and those that the plugin reads: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Render {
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

/// The applied objects as documents, and all else as comments, so that the whole can be piped on.
pub fn plan_as_yaml(run: &Value) -> String {
    let comment = |text: &str| text.lines().map(|line| format!("# {line}\n")).collect::<String>();
    let section = |title: &str, value: &Value| comment(&to_yaml(&serde_json::json!({title: value})));
    let outcome = format!(
        "{}: {}, {}: {}",
        name_of(&run["object"]),
        text(&run["outcome"]),
        text(&run["reason"]),
        text(&run["message"])
    );
    let mut yaml = comment(&outcome);
    for title in ["status", "conditions", "events", "requeueAfter", "output"] {
        let is_empty = |value: &&Value| {
            value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(|fields| fields.is_empty())
        };
        yaml.extend(run.get(title).filter(|value| !is_empty(value)).map(|value| section(title, value)));
    }
    for entry in json::items(&run["plan"]) {
        let options =
            json::fields(&entry["options"]).filter(|(_, on)| **on == true).map(|(option, _)| format!(", {option}"));
        let heading =
            format!("{} {}{}", text(&entry["action"]), name_of(&entry["target"]), options.collect::<String>());
        yaml += &match text(&entry["action"]) {
            "apply" => format!("---\n{}{}", comment(&heading), to_yaml(&entry["object"])),
            "patch" => section(&heading, &entry["fields"]),
            _ => comment(heading.trim_end()),
        };
    }
    yaml
}
