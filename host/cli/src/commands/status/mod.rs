//! `tenon status`: shows how a Plugin fares, and lists every object of it that is not ready.

mod readiness;

use std::collections::HashMap;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_core::Target;
use tenon_core::decide::parent::finalizer;
use tenon_core::json::text;
use tenon_core::spec::Limits;
use tenon_engine::{Program, Survey, describe};
use tenon_operator::kube::events::{EventRecorder, SentEvent};
use tenon_operator::runner::{Direct, is_verdict};

use self::readiness::Unready;
use crate::connection::{Connection, dns_label};
use crate::installed::{Installed, lease_of};
use crate::output::{ERROR, Output, error_chain, one_line, print, print_json, print_table};

#[derive(Args)]
pub struct Status {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    #[command(flatten)]
    output: Output,
}

/// How a Plugin's objects fare.
struct Findings {
    total: usize,
    unready: Vec<(Target, Unready)>,
    /// How many more objects the host counts as not ready, than their Events show.
    unexplained: usize,
    /// Why some objects could not be listed.
    gaps: Vec<String>,
}

impl Status {
    /// Prints the report. It exits with 2 if some objects could not be listed, and otherwise with 0.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let installed = Installed::find(&connection.sources().await?, &self.name).await?;
        let findings = examine(&installed).await?;
        let has_leader = has_leader(&installed).await;
        if self.output.is_json() {
            print_json(&report(&installed, &findings, has_leader));
        } else {
            show_plugin(&installed, has_leader);
            show_objects(&self.name, &findings);
        }
        findings.gaps.iter().for_each(|gap| eprintln!("error: the report is incomplete: {gap}"));
        Ok(ExitCode::from(if findings.gaps.is_empty() { 0 } else { ERROR }))
    }
}

/// Whether the Lease of the Plugin's shard is held and was renewed in time. It is `None` if that cannot be read.
async fn has_leader(Installed { sources, object, .. }: &Installed) -> Option<bool> {
    let lease = lease_of(&sources.api, &sources.host_namespace, object).await.ok()??.field("spec");
    let renewed = text(&lease["renewTime"]).parse::<Timestamp>().map_or(0, Timestamp::as_second);
    let is_current =
        Timestamp::now().as_second() <= renewed + lease["leaseDurationSeconds"].as_i64().unwrap_or_default();
    Some(is_current && !text(&lease["holderIdentity"]).is_empty())
}

async fn examine(installed: &Installed) -> Result<Findings> {
    let Installed { sources, status, .. } = installed;
    // The report is needed most when something is broken, so it does not depend on a stored revision.
    let mut plugin = installed.selecting().await.unwrap_or_else(|error| {
        eprintln!(
            "warning: these are the objects that the spec selects, which may not be those that are run: {error:#}"
        );
        installed.plugin.clone()
    });
    // No module is run here, and a mistake in the limits must not cost the report.
    plugin.spec.limits = Limits::default();
    let program = Program::new(plugin, None, &sources.host_namespace).map_err(anyhow::Error::msg)?;
    let Survey { mut found, gaps, .. } = Survey::of_parents(&program, &Direct::new(sources.api.clone())).await;
    found.retain(|(_, object)| !object.deleting || object.has_finalizer(&finalizer(&program.plugin.name)));
    let mut gaps: Vec<_> = gaps.into_iter().map(|gap| gap.fault.message).collect();
    let goes_by_events = program.plugin.spec.reconciles.iter().any(|rule| !rule.status);
    let mut events = HashMap::new();
    if goes_by_events {
        events = verdicts_by_uid(installed).await.map_err(|error| gaps.push(error_chain(&error))).unwrap_or_default();
    }

    let counts = status.objects.as_ref().filter(|_| status.active.is_some());
    let mut unready = Vec::new();
    for (target, object) in &found {
        let shown = match program.rule_for(&target.resource, object).is_some_and(|rule| rule.status) {
            true => readiness::by_status(object),
            false => events
                .get(&object.uid)
                .and_then(|events| readiness::by_events(events))
                .or_else(|| readiness::by_counts(counts)),
        };
        let why = readiness::skipped(object).or(readiness::with_hosts_word(shown, counts, target));
        unready.extend(why.or_else(|| readiness::deleting(object)).map(|why| (target.clone(), why)));
    }
    let counted = counts.filter(|_| goes_by_events).map_or(0, |counts| counts.total - counts.ready);
    let unexplained = usize::try_from(counted).unwrap_or_default().saturating_sub(unready.len());
    Ok(Findings { total: found.len(), unready, unexplained, gaps })
}

async fn verdicts_by_uid(Installed { sources, plugin, .. }: &Installed) -> Result<HashMap<Box<str>, Vec<SentEvent>>> {
    let recorder = EventRecorder { api: sources.api.clone(), name: plugin.name.clone(), instance: String::new() };
    let mut by_uid: HashMap<_, Vec<_>> = HashMap::new();
    for sent in recorder.sent().await.context("cannot list the plugin's Events")?.into_iter().filter(is_verdict) {
        by_uid.entry(sent.uid.clone()).or_default().push(sent);
    }
    Ok(by_uid)
}

fn report(
    Installed { plugin, status, object, .. }: &Installed,
    findings: &Findings,
    has_leader: Option<bool>,
) -> Value {
    let describe = |(target, Unready { cause, since }): &(Target, Unready)| {
        let since = since.map(|since| format!("{since:.0}"));
        json!({"object": describe::target(target), "reason": cause.reason, "message": cause.message, "since": since})
    };
    json!({
        "plugin": plugin.name,
        "hasLeader": has_leader,
        "observed": status.observed_generation == object.generation,
        "active": status.active,
        "conditions": status.conditions,
        "rollout": status.rollout,
        "total": findings.total,
        "notReady": findings.unready.iter().map(describe).collect::<Vec<_>>(),
        "unexplained": findings.unexplained,
    })
}

fn show_plugin(Installed { plugin, status, object, .. }: &Installed, has_leader: Option<bool>) {
    if has_leader == Some(false) {
        print("No host holds this Plugin's Lease, so nothing is run, and what follows may be out of date\n");
    }
    match &status.active {
        Some(active) => {
            print(format!("Plugin {} runs revision {} from {:?}\n", plugin.name, active.revision, active.source))
        }
        None => print(format!("Plugin {} runs no revision\n", plugin.name)),
    }
    if status.observed_generation != object.generation {
        print("No host has answered its latest spec yet. If that lasts, check that one is running\n");
    }
    let mut shown = None;
    for condition in &status.conditions {
        // `Stalled` and `Reconciling` repeat the message of the condition that they come of.
        let is_repeated = shown.replace(&condition.message) == Some(&condition.message);
        let message = if is_repeated { String::new() } else { format!(": {}", one_line(&condition.message)) };
        print(format!("  {}={} ({}){message}\n", condition.r#type, condition.status, condition.reason));
    }
}

fn show_objects(plugin: &str, Findings { total, unready, unexplained, .. }: &Findings) {
    print(format!("\n{} of {total} objects are ready\n", total.saturating_sub(unready.len() + unexplained)));
    if !unready.is_empty() {
        let now = Timestamp::now();
        let row = |(target, Unready { cause, since }): &(Target, Unready)| {
            let since = since
                .map_or("unknown".into(), |since| format!("{since:.0} ({})", age(now.as_second() - since.as_second())));
            [target.to_string(), cause.reason.clone(), since, cause.message.clone()]
        };
        print_table(["NOT READY", "REASON", "SINCE", "MESSAGE"], unready.iter().map(row));
    }
    if *unexplained > 0 {
        print(format!(
            "The host counts {unexplained} more as not ready, of which no Event tells: they are progressing, or their \
             Events have expired. `tenon reconcile --all {plugin}` names the first few\n"
        ));
    }
}

/// In the largest unit of which there are two, as kubectl shows ages.
fn age(seconds: i64) -> String {
    let (size, unit) =
        [(86_400, "d"), (3600, "h"), (60, "m")].into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "s"));
    format!("{}{unit}", seconds.max(0) / size)
}
