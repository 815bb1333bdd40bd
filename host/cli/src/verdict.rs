//! Waits for the host's verdict on a revision, after `push`, `approve` or `rollback` has asked for it.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tenon_core::spec::{ConditionType, Revision};
use tenon_core::units;
use tenon_operator::modules::Sources;

use crate::installed::Installed;
use crate::output::{Output, print, print_json};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The flags of the commands that wait for a verdict.
#[derive(Args)]
pub struct Wait {
    /// How long to wait for the host's verdict
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = units::duration)]
    timeout: Duration,
    /// How the verdict is printed
    #[command(flatten)]
    pub output: Output,
}

impl Wait {
    /// Polls the Plugin until the host has decided on a revision that `is_ours`, and prints the verdict. The exit
    /// status is 0 if the revision is active, and 1 if it is refused or awaiting approval.
    pub async fn verdict(
        &self,
        sources: &Sources,
        name: &str,
        is_ours: impl Fn(&Revision) -> bool,
    ) -> Result<ExitCode> {
        let waiting = async {
            loop {
                let Installed { object, status, .. } = Installed::find(sources, name).await?;
                let verdict =
                    status.condition(ConditionType::UpToDate).filter(|it| it.observed_generation == object.generation);
                let decided = verdict.and_then(|verdict| match verdict.is_true()? {
                    true => Some((true, verdict, status.active.as_ref()?)),
                    false => Some((false, verdict, status.candidate.as_ref()?)),
                });
                if let Some((is_active, verdict, revision)) = decided.filter(|(.., revision)| is_ours(revision)) {
                    return anyhow::Ok((is_active, verdict.clone(), revision.clone()));
                }
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        };
        let timed_out = || {
            format!(
                "the change is made, but there is no verdict after {:?}: check that a host is running, and see `kubectl describe plugin {name}`",
                self.timeout
            )
        };
        let (is_active, verdict, revision) =
            tokio::time::timeout(self.timeout, waiting).await.ok().with_context(timed_out)??;
        if self.output.is_json() {
            print_json(
                &json!({"active": is_active, "revision": revision.revision, "digest": revision.digest, "reason": verdict.reason, "message": verdict.message}),
            );
        } else if is_active {
            print(format!("{name} runs revision {}\n", revision.revision));
        } else {
            print(format!("{}: {}\n", verdict.reason, verdict.message));
        }
        Ok(ExitCode::from(u8::from(!is_active)))
    }
}
