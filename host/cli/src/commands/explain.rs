//! `tenon explain`: runs one live object locally, and shows what it reads, plans and would write.

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use tenon_core::json::{self, text};
use tenon_engine::describe;

use crate::connection::Connection;
use crate::live_run::{LiveRun, ObjectArgs};
use crate::output::{Output, name_of, print, print_json, request_line};
use crate::plan_yaml::plan_as_yaml;

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    object: ObjectArgs,
    #[command(flatten)]
    output: Output,
}

impl Explain {
    /// Runs the object without writing anything, and prints the report.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let LiveRun { installed, revision, module, run, child } = self.object.open(connection).await?;
        let proposal = run.propose(&module).await;
        let mut report = describe::proposal(&run.target, &proposal, true);
        let is_paused = installed.plugin.spec.suspend || tenon_core::decide::parent::is_paused(&run.parent);
        json::merge(&mut report, &json!({"plugin": installed.plugin.name, "revision": revision, "paused": is_paused}));
        if let Some(child) = child {
            report["child"] = describe::target(&child);
        }
        if let Some(rollout) = &installed.status.rollout {
            report["moved"] = (rollout.revision == revision.revision).into();
        }
        if let Some(cause) = run.program.plugin.spec.why_not_selected(&run.target.resource, &run.parent) {
            report["deselected"] = cause.into();
        }
        if run
            .status_patch(&proposal)
            .await
            .inspect_err(|fault| eprintln!("warning: {}", fault.message))
            .is_ok_and(|patch| patch.is_some())
        {
            let status = json!({"verb": "write the status of", "target": report["object"]});
            report["writes"] = json::items(&report["writes"]).iter().cloned().chain([status]).collect();
        }
        if self.output.is_json() {
            print_json(&report)
        } else {
            show(&report)
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints the JSON report as text.
fn show(report: &Value) {
    let section = |title: &str, lines: Vec<String>| {
        let body: String = lines.iter().map(|line| format!("  {line}\n")).collect();
        print(format!("\n{title}:\n{}", if lines.is_empty() { "  nothing\n" } else { &body }));
    };
    let (revision, paused) = (&report["revision"], if report["paused"] == true { ", and paused" } else { "" });
    if let Some(child) = report.get("child") {
        print(format!("{} is a child of {}\n", name_of(child), name_of(&report["object"])));
    }
    print(format!(
        "Plugin {}, revision {} from {}{paused}\n",
        text(&report["plugin"]),
        text(&revision["revision"]),
        text(&revision["source"])
    ));
    match report["moved"].as_bool() {
        Some(true) => print("A rollout is under way, and this object has moved to the candidate\n"),
        Some(false) => print("A rollout is under way, and this object has not moved yet\n"),
        None => {}
    }
    if let Some(cause) = report["deselected"].as_str() {
        print(format!(
            "Not selected: {cause}. Under whenDeselected: Prune its children go, unless it has tenon.dev/orphan\n"
        ));
    }
    let mut shown = HashSet::new();
    section(
        "Reads",
        json::items(&report["reads"]).iter().map(describe_read).filter(|line| shown.insert(line.clone())).collect(),
    );
    section("Outcome and plan", plan_as_yaml(report).lines().map(str::to_owned).collect());
    section(
        if paused.is_empty() { "It would now" } else { "Once resumed, it would" },
        json::items(&report["writes"])
            .iter()
            .map(|write| {
                let subject = write.get("request").map_or_else(|| name_of(&write["target"]), request_line);
                format!("{} {subject}", text(&write["verb"]))
            })
            .collect(),
    );
}

/// Formats one entry of the report's `reads` as a line.
fn describe_read(read: &Value) -> String {
    let (found, list) = (read["found"] == true, &read["list"]);
    if let Some(target) = read.get("get") {
        format!("get {}: {}", name_of(target), if found { "found" } else { "not found" })
    } else if let Some(request) = read.get("http") {
        let answer = read["status"].as_u64().map_or("no reply".into(), |status| status.to_string());
        format!("read {}: {answer}", request_line(request))
    } else if let Some(kind) = read["serves"].as_str() {
        format!("serves {kind}: {}", if found { "yes" } else { "no" })
    } else {
        let scope = list["namespace"].as_str().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        let selector = Some(text(&list["labelSelector"])).filter(|selector| !selector.is_empty());
        let selector = selector.map(|selector| format!(" with {selector}")).unwrap_or_default();
        format!("list {}{scope}{selector}: {} found", text(&list["kind"]), read["found"])
    }
}
