//! `tenon rollback`: pins the stored revision before the active one.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::verdict::Wait;

#[derive(Args)]
pub struct Rollback {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    #[command(flatten)]
    wait: Wait,
}

impl Rollback {
    /// Sets `spec.rollout.pin`, and waits until the host runs that revision.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let installed = Installed::find(&connection.sources().await?, &self.name).await?;
        let (history, active) = (&installed.status.history, installed.status.active.as_ref());
        let index =
            active.and_then(|active| history.iter().position(|stored| stored.revision == active.revision)).unwrap_or(0);
        let earlier = history
            .get(index + 1)
            .with_context(|| format!("{} has no earlier stored revision: push the module that you want", self.name))?;
        installed.patch_spec(json!({"rollout": {"pin": earlier.revision}})).await?;
        eprintln!("Pinned. `tenon push`, or removing spec.rollout.pin, lifts the pin.");
        self.wait.verdict(&installed.sources, &self.name, |revision| revision.revision == earlier.revision).await
    }
}
