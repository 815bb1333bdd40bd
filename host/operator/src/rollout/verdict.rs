//! Judges a trial from the comparison of each object. It does no I/O.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;
use tenon_core::Target;
use tenon_core::json::text;
use tenon_core::message::clip;
use tenon_core::plan::Cause;
use tenon_core::spec::{ObjectId, PluginReason, Problem};
use tenon_engine::Comparison;

/// Past this many the verdict is clear, and a candidate that spins should not be waited for on every object.
const ENOUGH_FAILURES: usize = 8;
/// How many objects a message names.
const NAMED: usize = 3;

/// What a trial holds against a candidate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// New failures, deletions and sends.
    Everything,
    /// Deletions alone. It is for a first revision, and for the active one under new grants.
    Deletions,
    /// Nothing. It is for an approved revision, whose trial only finds the objects to roll out over.
    Nothing,
}

/// What a trial found against one revision, and the objects that this rests on.
///
/// It stands until each of those objects is seen to be in order. Otherwise an input that is missing for a moment, so that
/// the candidate ends early and deletes nothing, would let the candidate through.
#[derive(Clone, Debug, PartialEq)]
pub struct Objection {
    /// The id of the revision.
    pub revision: String,
    /// `TrialFailed`, `ApprovalNeeded`, or `RolledBack` if it was a rollout in steps that found it.
    pub reason: PluginReason,
    /// What the Plugin's status says.
    pub message: String,
    /// The objects at fault. It is `None` after a restart, when it may be any of them.
    pub objects: Option<HashSet<Target>>,
    /// How many objects would be deleted or recreated. It is `None` if release 0.1.0 made the objection.
    pub losses: Option<usize>,
    /// How many requests it would send that the active revision would not.
    pub sends: usize,
    /// For a rollback, the fingerprint of the `spec.rollout` under which it happened.
    pub rollout: Option<String>,
}

/// How a trial ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The candidate may take over.
    Passed,
    /// It may, in steps. These are the objects whose plans it changes, and there is at least one.
    PassedInSteps(Arc<[ObjectId]>),
    /// It may not. `is_transient` is set if the cluster failed too, so that a later trial could see more.
    Objected { objection: Objection, is_transient: bool },
    /// The trial could not be held, or failed by the cluster's fault. That says nothing of the candidate.
    Inconclusive(Problem),
}

/// What a trial is judged by.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    /// The Plugin's name, for the commands that a message suggests.
    pub plugin: String,
    /// What to approve: the id of the candidate.
    pub revision: String,
    /// What counts.
    pub scope: Scope,
    /// `rollout.maxDeletes`.
    pub max_deletes: usize,
    /// `rollout.maxSends`.
    pub max_sends: usize,
    /// Whether there is an active revision to compare with.
    pub has_baseline: bool,
    /// Whether the candidate is to roll out in steps if it changes any plan.
    pub has_steps: bool,
    /// What an earlier trial found against this revision.
    pub earlier: Option<Objection>,
}

/// What the objects that have been compared so far show.
pub struct Findings {
    terms: Terms,
    total: usize,
    failures: Vec<(Target, Cause)>,
    /// The objects on which both revisions fail because of an outside service, while they are too few to count.
    unreachable: Vec<(Target, Cause)>,
    losses: Vec<Target>,
    /// Each send that only the candidate would make, in words.
    sends: Vec<String>,
    at_fault: HashSet<Target>,
    changed: BTreeSet<ObjectId>,
    /// Whether one of the failures is the candidate's own, and not the cluster's.
    has_own_failure: bool,
    has_transient_failure: bool,
    /// Whether an object that the earlier objection rests on has not been seen to be in order.
    is_unproven: bool,
}

impl Findings {
    /// For a trial on `total` objects.
    pub fn new(mut terms: Terms, total: usize) -> Self {
        terms.earlier.take_if(|earlier| {
            let is_now_allowed =
                earlier.losses.is_some_and(|losses| losses <= terms.max_deletes) && earlier.sends <= terms.max_sends;
            earlier.revision != terms.revision || (earlier.reason == PluginReason::ApprovalNeeded && is_now_allowed)
        });
        let (failures, losses, sends, at_fault) = Default::default();
        Self {
            terms,
            total,
            failures,
            unreachable: Vec::new(),
            losses,
            sends,
            at_fault,
            changed: BTreeSet::new(),
            has_own_failure: false,
            has_transient_failure: false,
            is_unproven: false,
        }
    }

    /// Notes that the candidate changes the plan of this object, or of one that moves with it.
    pub fn add_changed(&mut self, object: ObjectId) {
        self.changed.insert(object);
    }

    /// Takes in one object. Returns whether it stands in the candidate's way.
    pub fn add(&mut self, parent: Target, comparison: &Comparison) -> bool {
        if self.terms.scope == Scope::Nothing {
            return false;
        }
        let counts = self.terms.scope == Scope::Everything || comparison.is_transient;
        let failure = comparison.failure.clone().filter(|_| counts);
        let is_own_failure = failure.is_some() && !comparison.is_transient;
        let is_unproven = self.earlier_objection_rests_on(&parent, comparison);
        // A first revision is expected to send: making things outside the cluster is what it was installed for.
        let sends = if self.terms.scope == Scope::Everything { &comparison.sends[..] } else { &[] };
        let is_in_the_way = is_own_failure || is_unproven || comparison.losses().next().is_some() || !sends.is_empty();

        self.has_own_failure |= is_own_failure;
        self.has_transient_failure |= comparison.is_transient;
        self.is_unproven |= is_unproven;
        self.losses.extend(comparison.losses().cloned());
        let describe =
            |send: &Value| format!("{} {} for {parent}", text(&send["method"]), clip(text(&send["url"]), 150));
        self.sends.extend(sends.iter().map(describe));
        if is_in_the_way {
            self.at_fault.insert(parent.clone());
        }
        let list = if comparison.is_unreachable { &mut self.unreachable } else { &mut self.failures };
        list.extend(failure.map(|failure| (parent, failure)));
        // One object's dead server must not block every upgrade. But in a wider outage the trial has seen too little.
        if 2 * self.unreachable.len() > self.total {
            self.failures.append(&mut self.unreachable);
        }
        is_in_the_way
    }

    /// Whether no further object could change the verdict.
    pub fn are_enough(&self) -> bool {
        self.failures.len() >= ENOUGH_FAILURES
    }

    fn earlier_objection_rests_on(&self, parent: &Target, comparison: &Comparison) -> bool {
        let Terms { earlier: Some(earlier), max_deletes, max_sends, has_baseline, .. } = &self.terms else {
            return false;
        };
        let (active, candidate) = (comparison.active_is_complete, comparison.candidate_is_complete);
        let did_too_much = earlier.reason == PluginReason::ApprovalNeeded
            || earlier.losses > Some(*max_deletes)
            || earlier.sends > *max_sends;
        // A complete run of the active revision shows that the object's inputs are there. With none, nothing does.
        let is_in_order = if did_too_much { active && candidate } else { (active && *has_baseline) || candidate };
        !is_in_order && earlier.objects.as_ref().is_none_or(|objects| objects.contains(parent))
    }

    /// The verdict. The cluster's failures neither hide deletions and sends nor replace an earlier objection.
    pub fn verdict(self) -> Verdict {
        let excess = self.describe_excess();
        let is_inconclusive = !self.has_own_failure && excess.is_none() && !self.failures.is_empty();
        let is_transient = self.has_transient_failure;
        if let Some(earlier) = self.terms.earlier.clone().filter(|_| self.is_unproven || is_inconclusive) {
            return Verdict::Objected { objection: earlier, is_transient };
        }
        let (reason, message) = if is_inconclusive {
            return Verdict::Inconclusive(PluginReason::TrialFailed.transient(self.describe_failures()));
        } else if self.has_own_failure {
            (PluginReason::TrialFailed, self.describe_failures())
        } else if let Some(excess) = excess {
            (PluginReason::ApprovalNeeded, excess)
        } else if self.terms.has_steps && !self.changed.is_empty() {
            return Verdict::PassedInSteps(self.changed.into_iter().collect());
        } else {
            return Verdict::Passed;
        };
        let (objects, losses, sends) = (Some(self.at_fault), Some(self.losses.len()), self.sends.len());
        Verdict::Objected {
            objection: Objection {
                revision: self.terms.revision,
                reason,
                message,
                objects,
                losses,
                sends,
                rollout: None,
            },
            is_transient,
        }
    }

    fn describe_failures(&self) -> String {
        let (revision, count, total) = (&self.terms.revision, self.failures.len(), self.total);
        let each = self
            .failures
            .iter()
            .map(|(parent, cause)| format!("{parent}: {}: {}", cause.reason, clip(&cause.message, 170)));
        let (at_least, named) = (if self.are_enough() { "at least " } else { "" }, name_first_few(each, 640));
        format!(
            "revision {revision} would newly fail on {at_least}{count} of {total} objects: {named}. {}",
            self.advice()
        )
    }

    /// What the candidate would do beyond `maxDeletes` and `maxSends`, if anything. One approval covers both.
    fn describe_excess(&self) -> Option<String> {
        let Terms { revision, max_deletes, max_sends, .. } = &self.terms;
        let (losses, sends) = (self.losses.len(), self.sends.len());
        let room = if losses > *max_deletes && sends > *max_sends { 280 } else { 600 };
        let deletes = (losses > *max_deletes).then(|| {
            let named = name_first_few(self.losses.iter().map(Target::to_string), room);
            format!("would delete or recreate {losses} objects, and rollout.maxDeletes is {max_deletes}: {named}")
        });
        let sends = (sends > *max_sends).then(|| {
            let named = name_first_few(self.sends.iter().cloned(), room);
            format!("would make {sends} new sends, and rollout.maxSends is {max_sends}: {named}")
        });
        let parts: Vec<_> = deletes.into_iter().chain(sends).collect();
        (!parts.is_empty()).then(|| format!("revision {revision} {}. {}", parts.join(". It also "), self.advice()))
    }

    fn advice(&self) -> String {
        let Terms { plugin, revision, .. } = &self.terms;
        format!("See it all with `tenon diff {plugin}`. To run it all the same: `tenon approve {plugin} {revision}`")
    }
}

fn name_first_few(all: impl ExactSizeIterator<Item = String>, max_bytes: usize) -> String {
    let more = all.len().saturating_sub(NAMED);
    let named = clip(&all.take(NAMED).collect::<Vec<_>>().join("; "), max_bytes);
    if more > 0 { format!("{named}; and {more} more") } else { named }
}
