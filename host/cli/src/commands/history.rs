//! `tenon history`: lists a Plugin's stored revisions.

use std::ops::Range;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};
use tenon_core::json::text;
use tenon_core::spec::{Ending, Stored};

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::output::{Output, one_line, print, print_json, print_table};

/// The part of a digest that the table shows: the first twelve digits after `sha256:`.
const DIGITS_SHOWN: Range<usize> = 7..19;

#[derive(Args)]
pub struct History {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    #[command(flatten)]
    output: Output,
}

impl History {
    /// Prints the revisions, the latest first, and then the candidates that did not become active.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let installed = Installed::find(&connection.sources().await?, &self.name).await?;
        let status = &installed.status;
        let revisions: Vec<_> = status.history.iter().map(|entry| describe(&installed, entry)).collect();
        let next = status.rollback_target().map(|entry| &entry.revision);
        if self.output.is_json() {
            let (rollout, refused) = (&status.rollout, &status.refused);
            print_json(
                &json!({"plugin": self.name, "revisions": revisions, "rollbackTo": next, "rollout": rollout, "refused": refused}),
            );
            return Ok(ExitCode::SUCCESS);
        }
        if revisions.is_empty() {
            print(format!("{0} has no stored revision yet: see `tenon status {0}`\n", self.name));
        } else {
            print_table(
                ["REVISION", "STATE", "ACTIVE FROM", "UNTIL", "SOURCE", "MODULE", "CONFIG"],
                revisions.iter().map(row),
            );
        }
        if let Some(rollout) = &status.rollout {
            print(format!("\nRevision {} is rolling out, and is in step {}.\n", rollout.revision, rollout.step));
        }
        if !status.refused.is_empty() {
            print("\nCandidates that were stopped:\n");
            status.refused.iter().for_each(|it| print(format!("  {}: {}\n", it.reason, one_line(&it.message))));
        }
        next.inspect(|next| print(format!("\n`tenon rollback {}` would pin {next}.\n", self.name)));
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(Installed { plugin, status, .. }: &Installed, entry: &Stored) -> Value {
    let state = match status.ending(entry) {
        Some(ending) => Ending::name(ending),
        None if status.active.is_none() => "Missing",
        None if plugin.spec.rollout.pin.as_ref() == Some(&entry.revision) => "Pinned",
        None => "Active",
    };
    let Stored { revision, digest, spec_digest, source, active_since, active_until, .. } = entry;
    json!({"revision": revision, "state": state, "activeSince": active_since, "activeUntil": active_until, "source": source, "digest": digest, "specDigest": spec_digest})
}

/// Release 0.1.0 noted no times.
fn row(revision: &Value) -> [String; 7] {
    let has_ended = !["Active", "Pinned", "Missing"].contains(&text(&revision["state"]));
    let since = revision["activeSince"].as_str().unwrap_or("unknown");
    let until = revision["activeUntil"].as_str().unwrap_or(if has_ended { "unknown" } else { "-" });
    let [id, state, source] = ["revision", "state", "source"].map(|key| text(&revision[key]));
    let [module, config] =
        ["digest", "specDigest"].map(|key| text(&revision[key]).get(DIGITS_SHOWN).unwrap_or("unknown"));
    [id, state, since, until, source, module, config].map(str::to_owned)
}
