//! `tenon rollback`: pins an earlier stored revision.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;
use tenon_core::message::quote;
use tenon_core::spec::{Ending, Status, Stored};

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::verdict::Wait;

#[derive(Args)]
pub struct Rollback {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    /// A revision that `tenon history` lists, or its first digits [default: the last one before the active one that was not rolled back from]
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
        explain(&installed, chosen);
        self.wait.verdict(&installed.sources, &self.name, |revision| revision.revision == chosen.revision).await
    }

    fn choose<'a>(&self, status: &'a Status) -> Result<&'a Stored> {
        let name = &self.name;
        if let Some(wanted) = &self.to {
            let matching: Vec<_> = status.history.iter().filter(|entry| entry.revision.starts_with(wanted)).collect();
            let (&[only], false) = (&matching[..], wanted.is_empty()) else {
                let stored: Vec<_> = status.history.iter().map(|entry| entry.revision.as_str()).collect();
                bail!(
                    "{name} has no stored revision {}, but only [{}]: see `tenon history {name}`",
                    quote(wanted),
                    stored.join(", ")
                );
            };
            return Ok(only);
        }
        if let Some(target) = status.rollback_target() {
            return Ok(target);
        }
        let choose = format!("see `tenon history {name}` and choose one with --to");
        if let Some(active) = status.last_accepted().filter(|_| status.is_rolled_back()) {
            bail!(
                "the host has already undone the rollout, and every object is back on revision {active}. To go to an earlier revision, {choose}"
            );
        }
        if status.history.iter().any(|entry| status.ending(entry) == Some(Ending::RolledBack)) {
            bail!(
                "{name} has no earlier stored revision that was not rolled back from: push the module that you want, or {choose}"
            );
        }
        bail!("{name} has no earlier stored revision: push the module that you want")
    }
}

/// Says what the pin does, and what will come back without it.
fn explain(Installed { plugin, status, .. }: &Installed, pinned: &Stored) {
    match (&status.rollout, status.last_accepted().filter(|active| *active != pinned.revision)) {
        (Some(rollout), _) => eprintln!("Pinned {}. That stops the rollout of {}.", pinned.revision, rollout.revision),
        (None, Some(active)) => eprintln!("Pinned {} in place of {active}.", pinned.revision),
        (None, None) => eprintln!("Pinned {}.", pinned.revision),
    }
    eprintln!("`tenon push`, or removing spec.rollout.pin, lifts the pin.");
    if plugin.spec.behaviour().revision(&pinned.digest) != pinned.revision {
        eprintln!("The spec has another `config` or `reconciles` than that revision, and they come back then too.");
    }
}
