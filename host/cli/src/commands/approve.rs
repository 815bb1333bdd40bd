//! `tenon approve`: lets one revision go live although it failed its trial or is awaiting approval.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::verdict::Wait;

#[derive(Args)]
pub struct Approve {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    /// The revision, as the Plugin's status or `tenon diff` gives it
    revision: String,
    #[command(flatten)]
    wait: Wait,
}

impl Approve {
    /// Sets `spec.rollout.approve`, and waits for the verdict if that revision is the candidate.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let installed = Installed::find(&connection.sources().await?, &self.name).await?;
        installed.patch_spec(json!({"rollout": {"approve": self.revision}})).await?;
        match &installed.status.candidate {
            Some(candidate) if candidate.revision == self.revision => {
                self.wait.verdict(&installed.sources, &self.name, |_| true).await
            }
            other => {
                let waiting = other.as_ref().map_or_else(
                    || "no candidate is waiting".into(),
                    |other| format!("the candidate is {}", other.revision),
                );
                eprintln!("Revision {} is approved for when it is asked for, but {waiting}.", self.revision);
                Ok(ExitCode::from(u8::from(other.is_some())))
            }
        }
    }
}
