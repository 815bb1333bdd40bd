//! `tenon rollback`: pins an earlier stored revision.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tenon_core::message::quote;
use tenon_core::spec::{Condition, ConditionType, Ending, PluginReason, Status, Stored};

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::verdict::Wait;

#[derive(Args)]
pub struct Rollback {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    /// A revision that `tenon history` lists [default: the last one before the active one that was not rolled back from]
    #[arg(long, value_name = "REVISION")]
    to: Option<String>,
    #[command(flatten)]
    wait: Wait,
}

impl Rollback {
    /// Sets `spec.rollout.pin`, and waits until the host runs that revision.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let installed = Installed::find(&connection.sources().await?, &self.name).await?;
        let chosen = self.choose(&installed.status)?;
        installed.patch_spec(json!({"rollout": {"pin": chosen.revision}})).await?;
        eprintln!("Pinned. `tenon push` lifts the pin. Removing spec.rollout.pin brings back what the source holds.");
        let verdict = installed.status.condition(ConditionType::UpToDate).and_then(Condition::known_reason);
        if let (None, Some(PluginReason::RolledBack), Some(active)) = (&self.to, verdict, &installed.status.active) {
            eprintln!(
                "warning: the host had already undone the last rollout, so this goes one revision further back. To \
                 return: `tenon rollback {} --to {}`",
                self.name, active.revision
            );
        }
        self.wait.verdict(&installed.sources, &self.name, |revision| revision.revision == chosen.revision).await
    }

    fn choose<'a>(&self, status: &'a Status) -> Result<&'a Stored> {
        let name = &self.name;
        if let Some(wanted) = &self.to {
            let stored: Vec<_> = status.history.iter().map(|entry| entry.revision.as_str()).collect();
            return status.history.iter().find(|entry| entry.revision == *wanted).with_context(|| {
                format!(
                    "{name} has no stored revision {}, but only [{}]: see `tenon history {name}`",
                    quote(wanted),
                    stored.join(", ")
                )
            });
        }
        status.rollback_target().with_context(|| {
            match status.history.iter().any(|entry| status.ending(entry) == Some(Ending::RolledBack)) {
                true => format!(
                    "{name} has no earlier stored revision that was not rolled back from: push the module that you \
                     want, or see `tenon history {name}` and choose one with --to"
                ),
                false => format!("{name} has no earlier stored revision: push the module that you want"),
            }
        })
    }
}
