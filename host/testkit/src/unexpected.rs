//! Finds the runs that went wrong although the case does not say that they would.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;
use tenon_core::decide::status::Verdict;
use tenon_core::plan::Outcome;
use tenon_core::{Target, json};

use crate::case::{Case, Step};
use crate::stage::{Snapshot, Stage};

/// Remembers from step to step which failures the case has expected.
#[derive(Default)]
pub struct Expected {
    /// The reason of each object that still fails as an earlier step said it would.
    lasting: BTreeSet<(Target, String)>,
}

impl Expected {
    /// Returns one message for each crash in the step, and each object whose latest run failed, unless `step` expects
    /// it or an earlier step did.
    pub fn surprises(&mut self, case: &Case, step: &Step, stage: &Stage, after: &Snapshot) -> Result<Vec<String>> {
        let crashes = stage.journal.lock().crashes.clone();
        let latest =
            stage.verdicts.iter().filter(|(target, verdict)| is_failure(verdict) && after.contains_key(target));
        let failures: BTreeMap<_, _> = crashes
            .iter()
            .map(|(target, verdict)| (target, verdict))
            .chain(latest)
            .map(|(target, verdict)| ((target.clone(), verdict.cause().reason), verdict))
            .collect();

        let locate = |reference: &String| stage.kinds.parse_reference(reference, &case.namespace);
        let judged = step.outcome.keys().map(locate).collect::<Result<Vec<_>>>()?;
        let (mut messages, mut lasting) = (Vec::new(), BTreeSet::new());
        for (key @ (target, reason), verdict) in &failures {
            let is_latest = stage.verdicts.get(target).is_some_and(|latest| latest.cause().reason == *reason);
            let mut checks = step.expect.values().chain(&step.events);
            let is_expected = self.lasting.contains(key)
                || (is_latest && judged.contains(target))
                || checks.any(|check| mentions(&check.value, reason));
            let (name, outcome) = (stage.kinds.reference_to(target, &case.namespace), verdict.name());
            if !is_expected {
                let check = if is_latest {
                    format!("outcome: {{{name}: {outcome} {reason}}}")
                } else {
                    format!("the Event {reason}")
                };
                messages.push(format!(
                    "a run of {name} ended as {outcome}, {reason}: {}\nIf that is right, expect {check}\n",
                    verdict.cause().message
                ));
            } else if is_latest {
                lasting.insert(key.clone());
            }
        }
        self.lasting = lasting;
        Ok(messages)
    }
}

fn is_failure(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Host(_) | Verdict::Plugin(Outcome::Failed(_)))
}

/// Whether an expectation of an Event or a condition has this reason.
fn mentions(expected: &Value, reason: &str) -> bool {
    let fields = json::fields(expected).filter(|(key, _)| *key != "$not").map(|(_, value)| value);
    *expected == reason || fields.chain(json::items(expected)).any(|inner| mentions(inner, reason))
}
