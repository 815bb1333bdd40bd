//! `tenon diff`: the host's trial, run locally and shown in full.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use futures::{StreamExt, stream};
use serde_json::{Map, Value, json};
use tenon_core::json::{self, text};
use tenon_core::{Plugin, manifest, redact};
use tenon_engine::{Difference, Effect, Environment, Trial, describe};
use tenon_operator::runner::Direct;
use tenon_testkit::{case, diff};

use crate::connection::{Connection, dns_label};
use crate::endpoints::EndpointArgs;
use crate::installed::Installed;
use crate::output::{Output, name_of, print, print_diff, print_json, request_line};
use crate::sandbox::{check_module, local_sandbox};

/// How many objects are compared at once.
const CONCURRENT_OBJECTS: usize = 8;
/// Once the cluster has failed for this many objects, the rest are not tried.
const MAX_UNTRIED: usize = 8;

#[derive(Args)]
pub struct Diff {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    /// A component [default: the one in the Plugin's image, its ConfigMap or this binary]
    file: Option<PathBuf>,
    /// A whole new spec.config, or a Plugin object to take the spec from
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    endpoints: EndpointArgs,
    #[command(flatten)]
    output: Output,
}

impl Diff {
    /// Compares the active revision with the candidate on every object, and exits with 1 if they differ. If the
    /// cluster fails for some objects, it shows the others and exits with 2.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let installed = Installed::find(&connection.sources().await?, &self.name).await?.check_host_namespace().await?;
        let trial = self.prepare(&installed).await?;
        let cluster =
            Arc::new(Direct::new(installed.sources.api.clone()).for_all_objects_of(&trial.candidate.plugin.spec));
        let (parents, left_out) = trial.parents(&*cluster).await.map_err(|fault| anyhow::Error::msg(fault.message))?;
        left_out.iter().for_each(|fault| eprintln!("warning: a namespace is left out: {}", fault.message));

        let endpoints = self.endpoints.open(&installed.sources, &[&installed.plugin, &trial.candidate.plugin])?;
        let environment = || Environment::new(cluster.clone()).with_services(Arc::new(endpoints.session()));

        let mut progress = Progress { total: parents.len(), done: 0, shown: Instant::now() };
        let mut comparisons = stream::iter(&parents)
            .map(async |parent| (parent, trial.compare(environment(), parent).await))
            .buffered(CONCURRENT_OBJECTS);
        let (mut changes, mut effects, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        let (mut sends, mut untried) = (Vec::new(), Vec::new());
        while let Some((parent, comparison)) = comparisons.next().await {
            ensure!(untried.len() < MAX_UNTRIED, "{}", untried.join("\n"));
            match comparison.failure {
                Some(cause) if comparison.is_transient => {
                    untried.push(format!("cannot try {parent}: {}", cause.message))
                }
                Some(cause) => failures.push(
                    json!({"object": describe::target(parent), "reason": cause.reason, "message": cause.message}),
                ),
                None => {}
            }
            for difference in &comparison.differences {
                if let Some(change) =
                    describe_difference(difference, &describe::target(parent), &comparison.reply_scrubber)
                {
                    changes.push(change);
                    effects.push(difference.effect);
                }
            }
            sends.extend(
                comparison.sends.iter().map(|request| json!({"parent": describe::target(parent), "request": request})),
            );
            progress.advance();
        }
        let count = |counted: &[Effect]| effects.iter().filter(|effect| counted.contains(effect)).count();
        let digest = trial.candidate.module.as_ref().map_or("", |module| &module.digest);
        let mut report = json!({
            "revision": trial.candidate.plugin.spec.behaviour().revision(digest),
            "summary": {
                "objects": parents.len(),
                "creates": count(&[Effect::Create]),
                "changes": count(&[Effect::Change]),
                "deletes": count(&[Effect::Delete, Effect::Recreate]),
                "failures": failures.len(),
            },
            "changes": changes,
            "failures": failures,
        });
        if !trial.candidate.plugin.spec.endpoints.is_empty() {
            json::merge(&mut report, &json!({"summary": {"sends": sends.len()}, "sends": sends}));
        }
        if self.output.is_json() {
            print_json(&report)
        } else {
            show(&report)
        }
        ensure!(untried.is_empty(), "{}", untried.join("\n"));
        Ok(ExitCode::from(u8::from(!changes.is_empty() || !sends.is_empty() || !failures.is_empty())))
    }

    /// Loads the active revision, and makes the candidate from the arguments.
    async fn prepare(&self, installed: &Installed) -> Result<Trial> {
        let sandbox = local_sandbox()?;
        let active = installed.active(&sandbox).await?;
        let module = match (&self.file, active.as_ref().and_then(|active| active.module.clone())) {
            (Some(file), _) => check_module(&sandbox, file).await?.1.into(),
            // Only the config changes, so keep the running module. This binary may bundle another than the host does.
            (None, Some(running)) if self.config.is_some() && installed.status.candidate.is_none() => running,
            (None, _) => installed.wanted_module(&sandbox).await?,
        };
        let mut plugin = installed.plugin.clone();
        if let Some(file) = &self.config {
            configure(&mut plugin, file).with_context(|| file.display().to_string())?;
        }
        Ok(Trial { active, candidate: installed.program(plugin, module)?.into() })
    }
}

/// Replaces the Plugin's config with the file's, or its whole spec if the file holds a Plugin.
fn configure(plugin: &mut Plugin, file: &Path) -> Result<()> {
    let mut documents: Vec<Map<String, Value>> =
        manifest::documents(&case::read_text(file)?).map_err(anyhow::Error::msg)?;
    let (Some(config), None) = (documents.pop(), documents.pop()) else {
        bail!("it must hold one map: write {{}} for an empty config")
    };
    if config.get("kind").is_some_and(|kind| kind == "Plugin") {
        plugin.spec = Plugin::from_manifest(&config.into()).map_err(anyhow::Error::msg)?.spec;
    } else {
        plugin.spec.config = config;
    }
    Ok(())
}

/// Makes one entry of the report's `changes`, with Secret values and sensitive replies masked. Returns `None` if only
/// bookkeeping differs.
fn describe_difference(difference: &Difference, parent: &Value, replies: &redact::Scrubber) -> Option<Value> {
    let Difference { target, effect, before, after } = difference;
    let essence = |object: &Value| if object.is_null() { Value::Null } else { diff::essence(object) };
    let (mut before, mut after) =
        (essence(&before.as_ref().map(|live| live.value()).unwrap_or_default()), essence(after));
    if before == after && *effect == Effect::Change {
        return None;
    }
    if target.resource.is_secret() {
        redact::mask_pair(&mut before, &mut after);
    }
    replies.scrub_all([&mut before, &mut after].into_iter().flat_map(|side| json::strings_mut(side, &[])).collect());
    Some(
        json!({"object": describe::target(target), "parent": parent, "effect": format!("{effect:?}").to_lowercase(), "before": before, "after": after}),
    )
}

/// Prints the JSON report as text.
fn show(report: &Value) {
    for change in json::items(&report["changes"]) {
        let name = name_of(&change["object"]);
        let title = format!("{name} ({}, for {})", text(&change["effect"]), name_of(&change["parent"]));
        print_diff(&diff::unified(&format!("{name} (live)"), &change["before"], &title, &change["after"]));
    }
    for send in json::items(&report["sends"]) {
        print(format!("{} would newly send {}\n", name_of(&send["parent"]), request_line(&send["request"])));
    }
    for failure in json::items(&report["failures"]) {
        print(format!(
            "{} would newly fail: {}: {}\n",
            name_of(&failure["object"]),
            text(&failure["reason"]),
            text(&failure["message"])
        ));
    }
    let [objects, creates, changes, deletes, failures] =
        ["objects", "creates", "changes", "deletes", "failures"].map(|field| &report["summary"][field]);
    let revision = text(&report["revision"]);
    let sends = report["summary"].get("sends").map(|count| format!("{count} to send, ")).unwrap_or_default();
    print(format!(
        "Revision {revision} on {objects} objects: {creates} to create, {changes} to change, {deletes} to delete or recreate, {sends}{failures} new failures\n"
    ));
}

/// Tells on standard error how far a long comparison has come.
struct Progress {
    total: usize,
    done: usize,
    shown: Instant,
}

impl Progress {
    fn advance(&mut self) {
        self.done += 1;
        let is_terminal = std::io::stderr().is_terminal();
        if self.done == self.total && is_terminal {
            eprint!("\r\x1b[K");
        } else if self.shown.elapsed() > Duration::from_secs(if is_terminal { 1 } else { 5 }) {
            eprint!("Tried {} of {} objects{}", self.done, self.total, if is_terminal { '\r' } else { '\n' });
            self.shown = Instant::now();
        }
    }
}
