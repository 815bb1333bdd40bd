//! Finds the runs that went wrong although the case does not say that they would.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;
use tenon_core::decide::status::Verdict;
use tenon_core::plan::Outcome;
use tenon_core::{Reason, Target, json};

use crate::case::{Case, Step};
use crate::expect::{expand_events, expand_outcome, outcome};
use crate::matching;
use crate::stage::{Snapshot, Stage};

/// Remembers from step to step which failures the case has expected.
#[derive(Default)]
pub struct Expected {
    /// Each object that still fails as an earlier step said it would, with the [`identity`] of its failure.
    lasting: BTreeSet<(Target, String)>,
}

impl Expected {
    /// Returns one message for each crash in the step, and each object whose latest run failed, unless `step` expects
    /// it or an earlier step did.
    pub fn surprises(&mut self, case: &Case, step: &Step, stage: &Stage, after: &Snapshot) -> Result<Vec<String>> {
        let crashes = stage.journal.lock().crashes.clone();
        let must_converge = sends_must_converge(stage);
        let is_wrong = |verdict: &Verdict| is_failure(verdict) && (must_converge || !verdict.is_sending());
        let latest = stage.verdicts.iter().filter(|(target, verdict)| is_wrong(verdict) && after.contains_key(target));
        let failures: BTreeMap<_, _> = crashes
            .iter()
            .map(|(target, verdict)| (target, verdict))
            .chain(latest)
            .map(|(target, verdict)| ((target.clone(), identity(verdict)), verdict))
            .collect();

        let (mut messages, mut lasting) = (Vec::new(), BTreeSet::new());
        for (key @ (target, failure), verdict) in &failures {
            let reason = verdict.cause().reason;
            let is_latest = stage.verdicts.get(target).is_some_and(|latest| identity(latest) == *failure);
            let is_expected = self.lasting.contains(key) || expects(case, step, stage, target, verdict)?;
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

/// What tells one failure from another. That is its reason, except that all panics have the same.
fn identity(verdict: &Verdict) -> String {
    let cause = verdict.cause();
    if verdict.host_reason() == Some(Reason::Trapped) { cause.message } else { cause.reason }
}

fn is_failure(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Host(_) | Verdict::Plugin(Outcome::Failed(_)))
}

/// Whether an object that is still `Sending` after the step plans a send that does not bring about what it wants. With
/// only fixed replies, no read could show a send's effect.
fn sends_must_converge(stage: &Stage) -> bool {
    let journal = stage.journal.lock();
    !journal.is_disturbed() && journal.sends.iter().any(|send| stage.services.has_collections(&send.endpoint))
}

/// Whether the step says that a run of `target` ends so: by its outcome, by its status, or by an Event.
fn expects(case: &Case, step: &Step, stage: &Stage, target: &Target, verdict: &Verdict) -> Result<bool> {
    let is_target = |reference| anyhow::Ok(stage.kinds.parse_reference(reference, &case.namespace)? == *target);
    let reason = verdict.cause().reason;
    for (reference, expected) in &step.outcome {
        if is_target(reference)? && matching::matches(&expand_outcome(&expected.value), &outcome(verdict)) {
            return Ok(true);
        }
    }
    for (reference, expected) in &step.expect {
        if is_target(reference)? && has_part(&expected.value["status"], &|part| part["reason"] == reason) {
            return Ok(true);
        }
    }
    let name = stage.kinds.reference_to(target, &case.namespace);
    let is_its_event = |event: &Value| event["reason"] == reason && event.get("object").is_none_or(|it| *it == name);
    Ok(step.events.as_ref().is_some_and(|events| has_part(&expand_events(&events.value), &is_its_event)))
}

/// Whether `is_wanted` holds for an expectation or for any part of it that is not negated.
fn has_part(expected: &Value, is_wanted: &impl Fn(&Value) -> bool) -> bool {
    let fields = json::fields(expected).filter(|(key, _)| *key != "$not").map(|(_, value)| value);
    is_wanted(expected) || fields.chain(json::items(expected)).any(|part| has_part(part, is_wanted))
}
