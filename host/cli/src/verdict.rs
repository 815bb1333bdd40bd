//! Waits for the host's verdict on a revision, after `push`, `approve` or `rollback` has asked for it.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::json;
use tenon_core::spec::{ConditionType, Revision};
use tenon_core::units;
use tenon_operator::modules::Sources;
use tokio::time::{Instant, sleep, timeout_at};

use crate::installed::Installed;
use crate::output::{Output, one_line, print, print_json};

/// How often a command that waits reads the Plugin.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The flags of the commands that wait for a verdict.
#[derive(Args)]
pub struct Wait {
    /// How long to wait for the host's verdict [default: 5m, and for as long as a rollout in steps gets on]
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    timeout: Option<Duration>,
    /// How the verdict is printed
    #[command(flatten)]
    pub output: Output,
}

impl Wait {
    /// Polls the Plugin until the host has decided on a revision that `is_ours`, and prints the verdict. The exit
    /// status is 0 if the revision is active, and 1 if it is refused, rolled back or awaiting approval.
    pub async fn verdict(
        &self,
        sources: &Sources,
        name: &str,
        is_ours: impl Fn(&Revision) -> bool,
    ) -> Result<ExitCode> {
        let started = Instant::now();
        let (mut deadline, mut progress) = (started + self.timeout.unwrap_or(DEFAULT_TIMEOUT), None);
        let (is_active, verdict, revision) = loop {
            let found =
                timeout_at(deadline, Installed::find(sources, name)).await.ok().filter(|_| Instant::now() < deadline);
            let Installed { object, plugin, status, .. } = found.with_context(|| {
                format!(
                    "the change is made, but there is no verdict after {:.0?}: check that a host is running, and see `tenon status {name}`",
                    deadline - started
                )
            })??;
            if let Some(verdict) =
                status.condition(ConditionType::UpToDate).filter(|it| it.observed_generation == object.generation)
            {
                let subject = if verdict.is_true() == Some(true) { &status.active } else { &status.candidate };
                match (verdict.is_true(), subject.as_ref().filter(|revision| is_ours(revision))) {
                    (Some(is_active), Some(revision)) => break (is_active, verdict.clone(), revision.clone()),
                    (None, Some(_)) if status.rollout.is_some() => {
                        if progress.replace(verdict.message.clone()).as_ref() != Some(&verdict.message) {
                            eprintln!("{}", one_line(&verdict.message));
                            if let (None, Ok(Some(steps))) = (self.timeout, plugin.spec.rollout.in_steps()) {
                                deadline = Instant::now() + steps.deadline + steps.soak + DEFAULT_TIMEOUT;
                            }
                        }
                    }
                    (_, None) if progress.is_some() && subject.is_some() => {
                        bail!("a pin or another revision has ended the rollout: see `tenon status {name}`")
                    }
                    _ => {}
                }
            }
            sleep(POLL_INTERVAL).await;
        };
        if self.output.is_json() {
            print_json(
                &json!({"active": is_active, "revision": revision.revision, "digest": revision.digest, "reason": verdict.reason, "message": verdict.message}),
            );
        } else if is_active {
            print(format!("{name} runs revision {}\n", revision.revision));
        } else {
            print(format!("{}: {}\n", verdict.reason, one_line(&verdict.message)));
        }
        Ok(ExitCode::from(u8::from(!is_active)))
    }
}
