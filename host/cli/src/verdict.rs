//! Waits for the host's verdict on a revision, after `push`, `approve` or `rollback` has asked for it.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use serde_json::json;
use tenon_core::spec::{Condition, ConditionType, PluginReason, Revision};
use tenon_core::units;
use tenon_operator::modules::Sources;
use tokio::time::{Instant, timeout_at};

use crate::installed::Installed;
use crate::output::{Output, one_line, print, print_json};

/// How often a command that waits reads the Plugin.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
const ROLLOUT_POLL_INTERVAL: Duration = Duration::from_millis(500);
const READY_WITHIN: Duration = Duration::from_secs(30);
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
        let (verdict, revision) = self.until_decided(sources, name, is_ours).await?;
        let (revision, digest) = revision.map(|it| (it.revision, it.digest)).unzip();
        let is_active = verdict.is_true() == Some(true);
        if self.output.is_json() {
            print_json(
                &json!({"active": is_active, "revision": revision, "digest": digest, "reason": verdict.reason, "message": verdict.message}),
            );
        } else if is_active {
            print(format!("{name} runs revision {}\n", revision.unwrap_or_default()));
        } else {
            print(format!("{}: {}\n", verdict.reason, one_line(&verdict.message)));
        }
        Ok(ExitCode::from(u8::from(!is_active)))
    }

    /// For a Plugin whose revision is active. The exit status is 0 once it is Ready, and 1 if something stays in the way.
    pub async fn readiness(&self, sources: &Sources, name: &str) -> Result<ExitCode> {
        let deadline = Instant::now() + self.timeout.unwrap_or(READY_WITHIN).min(READY_WITHIN);
        loop {
            let status = Installed::find(sources, name).await?.status;
            match status.condition(ConditionType::Ready) {
                Some(ready) if ready.is_true() == Some(true) => return Ok(ExitCode::SUCCESS),
                ready if Instant::now() >= deadline => {
                    let cause = ready.map(|it| format!("{}: {}", it.reason, one_line(&it.message))).unwrap_or_default();
                    eprintln!("{name} is not Ready. {cause}");
                    return Ok(ExitCode::FAILURE);
                }
                _ => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// Gives the condition `UpToDate`, and the revision that it is about. Meanwhile it prints a rollout's progress.
    async fn until_decided(
        &self,
        sources: &Sources,
        name: &str,
        is_ours: impl Fn(&Revision) -> bool,
    ) -> Result<(Condition, Option<Revision>)> {
        let started = Instant::now();
        let mut deadline = started + self.timeout.unwrap_or(DEFAULT_TIMEOUT);
        let (mut rolling, mut shown) = (None, String::new());
        loop {
            let pause = if rolling.is_some() { ROLLOUT_POLL_INTERVAL } else { POLL_INTERVAL };
            let Ok(found) = timeout_at(deadline, Installed::poll(sources, name, pause)).await else {
                let state =
                    if rolling.is_some() { "its rollout goes on, so" } else { "check that a host is running, and" };
                let advice = format!("{state} see `tenon status {name}`");
                bail!("the change is made, but there is no verdict after {:.0?}: {advice}", deadline - started);
            };
            let installed = found?;
            let Some((verdict, revision)) = latest_verdict(&installed) else { continue };
            // No module becomes a candidate under an invalid spec.
            if verdict.known_reason() == Some(PluginReason::InvalidSpec) {
                return Ok((verdict.clone(), None));
            }
            let Some(revision) = revision else {
                // The host tries a source again by itself, so this is no verdict yet.
                let is_source =
                    matches!(verdict.known_reason(), Some(PluginReason::PullFailed | PluginReason::Unverified));
                if is_source && shown != verdict.message {
                    shown.clone_from(&verdict.message);
                    eprintln!("Waiting, since the host reports {}: {}", verdict.reason, one_line(&shown));
                }
                continue;
            };
            if rolling.as_ref().is_some_and(|rolling| *rolling != revision.revision) {
                bail!("a pin or another revision has ended the rollout: see `tenon status {name}`");
            }
            if !is_ours(revision) {
                continue;
            }
            if verdict.is_true().is_some() {
                return Ok((verdict.clone(), Some(revision.clone())));
            }
            if installed.status.rollout.is_some() && shown != verdict.message {
                (rolling, shown) = (Some(revision.revision.clone()), verdict.message.clone());
                eprintln!("{}", one_line(&shown));
                if let (None, Ok(Some(steps))) = (self.timeout, installed.plugin.spec.rollout.in_steps()) {
                    deadline = Instant::now() + steps.deadline + steps.soak + DEFAULT_TIMEOUT;
                }
            }
        }
    }
}

/// The condition `UpToDate` and the revision that it is about, once a host has answered the latest spec.
fn latest_verdict(Installed { object, status, .. }: &Installed) -> Option<(&Condition, Option<&Revision>)> {
    let verdict = status.condition(ConditionType::UpToDate).filter(|it| it.observed_generation == object.generation)?;
    let revision = if verdict.is_true() == Some(true) { &status.active } else { &status.candidate };
    Some((verdict, revision.as_ref()))
}
