//! Judges a rollout in steps from the health of the objects: wait, move more, finish or go back. It does no I/O.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tenon_core::k8s::health::Health;
use tenon_core::message::clip;
use tenon_core::spec::{Member, MemberState, ObjectId, Roster, Steps};
use tokio::time::Instant;

use crate::runner::{HealthCheck, ObjectHealth};

/// After a longer gap between two looks, as in an outage, `soak` and `deadline` begin again.
pub const LONGEST_GAP: Duration = Duration::from_secs(20);
/// How many failed objects a message names.
pub const NAMED: usize = 3;

/// What a rollout does next.
#[derive(Debug, PartialEq)]
pub enum Next {
    /// It looks again in a moment.
    Wait,
    /// This roster takes effect once it is stored.
    Change(Roster),
    /// The last step has soaked.
    Finish,
    /// Too many objects have failed. This is their number.
    RollBack(usize),
}

/// The objects that were healthy until an earlier candidate moved them, and have been given back.
#[derive(Clone, Debug, PartialEq)]
pub struct Returned {
    /// It is empty after a restart, when it is not known which they are.
    pub objects: HashSet<ObjectId>,
    pub at: Instant,
}

/// The timers of one step. They live in memory alone, and so begin again after a restart.
#[derive(Clone, Debug, PartialEq)]
struct Timers {
    began: Instant,
    last_look: Instant,
    /// How long each judged object has been unhealthy in all, since it was first seen to have run under the candidate.
    unhealthy_for: HashMap<ObjectId, Duration>,
    /// When an object last moved or had its first run. It bounds the wait for those that have had none.
    last_progress: Instant,
    healthy_since: Option<Instant>,
}

impl Timers {
    fn new(now: Instant) -> Self {
        Self { began: now, last_look: now, unhealthy_for: HashMap::new(), last_progress: now, healthy_since: None }
    }
}

/// How far a rollout in steps has come.
#[derive(Clone, Debug, PartialEq)]
pub struct StepProgress {
    /// Which objects have moved.
    pub roster: Arc<Roster>,
    /// The digest of its stored copy. That may lack the latest excuses and stamps, which a later host finds again.
    pub stored_as: Option<String>,
    /// What keeps the step from soaking, in words.
    pub waiting_for: Option<String>,
    /// Whether `rollout.first` selected none of the changed objects at the last look, and so may be misspelt.
    pub is_first_unmatched: bool,
    /// The first few failures that this host has seen, in words.
    pub failures: BTreeMap<ObjectId, String>,
    timers: Option<Timers>,
}

/// All that one judgement rests on.
pub struct Evidence<'a> {
    pub steps: &'a Steps,
    /// The ids of the two revisions.
    pub active: &'a str,
    pub candidate: &'a str,
    pub returned: Option<&'a Returned>,
    pub check: &'a HealthCheck,
    pub now: Instant,
}

impl Evidence<'_> {
    fn is_fit_to_move(&self, it: &ObjectHealth) -> bool {
        it.can_move && it.health == Health::Current && it.revision.as_deref() == Some(self.active)
    }

    fn has_run(&self, it: &ObjectHealth) -> bool {
        it.revision.as_deref() == Some(self.candidate)
    }

    fn recently_returned(&self) -> Option<&Returned> {
        self.returned.filter(|returned| self.now < returned.at + self.steps.deadline)
    }

    /// Whether the object only seems unhealthy, because the host has just started or has just given it back.
    fn is_recovering(&self, it: &ObjectHealth, timers: &Timers) -> bool {
        let was_returned = self.recently_returned().is_some_and(|returned| returned.objects.contains(&it.id));
        let has_not_run = it.revision.as_deref() != Some(self.active) && self.now < timers.began + self.steps.deadline;
        it.can_move && (has_not_run || (it.health != Health::Current && was_returned))
    }
}

impl StepProgress {
    /// Goes on from this roster.
    pub fn new(roster: Roster, stored_as: Option<String>) -> Self {
        Self {
            roster: roster.into(),
            stored_as,
            waiting_for: None,
            is_first_unmatched: false,
            failures: BTreeMap::new(),
            timers: None,
        }
    }

    /// Has `soak` and `deadline` begin again at the next look.
    pub fn stop_timers(&mut self) {
        self.timers = None;
    }

    /// Takes in that a roster from [`Next::Change`] is now in force.
    pub fn apply(&mut self, roster: Arc<Roster>, stored_as: String, now: Instant) {
        if roster.step != self.roster.step {
            self.timers = None;
        }
        if let Some(timers) = self.timers.as_mut().filter(|_| roster.moved() > self.roster.moved()) {
            (timers.last_progress, timers.healthy_since) = (now, None);
        }
        (self.roster, self.stored_as) = (roster, Some(stored_as));
    }

    /// Takes in one look at the objects.
    pub fn judge(&mut self, evidence: &Evidence) -> Next {
        let earlier = self.timers.take().filter(|timers| evidence.check.began <= timers.last_look + LONGEST_GAP);
        let mut timers = earlier.unwrap_or_else(|| Timers::new(evidence.now));
        let next = self.decide(evidence, &mut timers);
        self.timers = Some(Timers { last_look: evidence.now, ..timers });
        next
    }

    fn decide(&mut self, evidence: &Evidence, timers: &mut Timers) -> Next {
        let Evidence { steps, now, .. } = *evidence;
        let has_unseen_members = self.excuse(evidence);
        self.is_first_unmatched =
            !evidence.check.objects.iter().any(|it| it.is_first && self.roster.state(it.id).is_some());
        let mut next = Roster::clone(&self.roster);
        let unhealthy = self.find_failures(evidence, timers, &mut next);
        let failures = next.count(MemberState::Failed);
        if failures > steps.max_failures {
            return Next::RollBack(failures);
        }

        let unhealthy =
            unhealthy.or(has_unseen_members.then(|| "some objects or their children cannot be listed".into()));
        if unhealthy.is_some() {
            timers.healthy_since = None;
        }
        let (fit, recovering) = match self.choose(evidence, timers) {
            Ok(fit) => (fit, None),
            Err(it) => (Vec::new(), Some(format!("{} is not yet healthy under the active revision", it.target))),
        };
        // This replaces excused objects, and fills a step that had too few healthy ones.
        fill(&mut next, steps, &fit);
        let has_soaked =
            unhealthy.is_none() && (next.step == 0 || now >= *timers.healthy_since.get_or_insert(now) + steps.soak);
        self.waiting_for = unhealthy.or(recovering);
        if next != *self.roster {
            Next::Change(next)
        } else if !has_soaked || self.waiting_for.is_some() {
            Next::Wait
        } else if next.is_last_step {
            Next::Finish
        } else {
            Next::Change(advance(next, evidence, &fit))
        }
    }

    /// The waiting objects that are fit to move, in order. The error is an object whose recovery must be awaited first.
    /// To go on without it could take a bad revision straight to the last step, where it would not be judged.
    fn choose<'e>(&self, evidence: &Evidence<'e>, timers: &Timers) -> Result<Vec<&'e ObjectHealth>, &'e ObjectHealth> {
        let waiting =
            || evidence.check.objects.iter().filter(|it| self.roster.state(it.id) == Some(MemberState::Waiting));
        if let Some(recovering) = waiting().find(|it| evidence.is_recovering(it, timers)) {
            return Err(recovering);
        }
        let mut fit: Vec<_> = waiting().filter(|it| evidence.is_fit_to_move(it)).collect();
        fit.sort_by_key(|it| !it.is_first);
        // When all are unhealthy at the start, that may last only a moment.
        let may_pass = evidence.now < timers.began + evidence.steps.soak || evidence.recently_returned().is_some();
        match waiting().find(|it| it.can_move) {
            Some(unhealthy) if self.roster.step == 0 && fit.is_empty() && may_pass => Err(unhealthy),
            _ => Ok(fit),
        }
    }

    /// Stops judging the objects that someone has edited, paused or deleted since they moved. Returns whether a member is
    /// missing that may still exist.
    fn excuse(&mut self, evidence: &Evidence) -> bool {
        let seen: HashMap<_, _> = evidence.check.objects.iter().map(|it| (it.id, it)).collect();
        let (mut changes, mut has_unseen) = (Vec::new(), false);
        for (id, member) in &self.roster.members {
            let excused = (*id, Member { state: MemberState::Excused, ..*member });
            match (member.state, seen.get(id)) {
                (MemberState::Waiting | MemberState::Judged, None) if evidence.check.is_partial => has_unseen = true,
                (MemberState::Judged, None) => changes.push(excused),
                (MemberState::Judged, Some(it)) if !it.can_move => changes.push(excused),
                // Until its first run has ended, nothing shows whether the plugin has patched it.
                (MemberState::Judged, Some(it)) if it.stamp != member.stamp && evidence.has_run(it) => {
                    changes.push(if it.is_own_edit { judged(it) } else { excused });
                }
                _ => {}
            }
        }
        if !changes.is_empty() {
            Arc::make_mut(&mut self.roster).members.extend(changes);
        }
        has_unseen
    }

    /// Notes in `next` the judged objects that have failed. Says why one of the others is not healthy, if any is not.
    fn find_failures(&mut self, evidence: &Evidence, timers: &mut Timers, next: &mut Roster) -> Option<String> {
        let Evidence { steps, check, now, .. } = *evidence;
        let judged = || check.objects.iter().filter(|it| self.roster.state(it.id) == Some(MemberState::Judged));
        for it in judged() {
            let is_healthy = evidence.has_run(it) && it.health == Health::Current;
            match timers.unhealthy_for.entry(it.id) {
                Entry::Occupied(mut time) if !is_healthy => *time.get_mut() += now - timers.last_look,
                Entry::Vacant(time) if evidence.has_run(it) => {
                    time.insert(Duration::ZERO);
                    timers.last_progress = now;
                }
                _ => {}
            }
        }
        let mut unhealthy = None;
        for it in judged() {
            let is_overdue =
                *timers.unhealthy_for.get(&it.id).unwrap_or(&(now - timers.last_progress)) >= steps.deadline;
            let (why, has_failed) = match &it.health {
                _ if !evidence.has_run(it) => (format!("{} has not been run yet", it.target), is_overdue),
                Health::Current => continue,
                Health::InProgress(why) => (name_both(it, why), is_overdue),
                Health::Failed(why) => (name_both(it, why), true),
            };
            if !has_failed {
                unhealthy.get_or_insert(why);
                continue;
            }
            next.members.insert(it.id, Member { state: MemberState::Failed, stamp: it.stamp });
            if self.failures.len() < NAMED {
                let is_given_up = evidence.has_run(it) && matches!(it.health, Health::Failed(_));
                self.failures.insert(it.id, if is_given_up { why } else { format!("after the deadline, {why}") });
            }
        }
        unhealthy
    }
}

/// `why` is about the object itself, or about one of its children.
fn name_both(object: &ObjectHealth, why: &str) -> String {
    let name = object.target.to_string();
    let is_own = why.strip_prefix(&name).is_some_and(|rest| rest.starts_with(' '));
    clip(&if is_own { why.into() } else { format!("{name}: {why}") }, 300)
}

fn judged(it: &ObjectHealth) -> (ObjectId, Member) {
    (it.id, Member { state: MemberState::Judged, stamp: it.stamp })
}

/// Moves objects until the roster's step has as many as it should. Returns whether it moved any.
fn fill(roster: &mut Roster, steps: &Steps, fit: &[&ObjectHealth]) -> bool {
    let missing = steps.quota(roster.step, roster.changed as usize).saturating_sub(roster.moved());
    roster.members.extend(fit.iter().take(missing).map(|it| judged(it)));
    missing > 0 && !fit.is_empty()
}

/// Goes on to the next step that moves an object, which may be the last one.
fn advance(mut roster: Roster, evidence: &Evidence, fit: &[&ObjectHealth]) -> Roster {
    while roster.step + 1 < evidence.steps.last() {
        roster.step += 1;
        if fill(&mut roster, evidence.steps, fit) {
            return roster;
        }
    }
    (roster.step, roster.is_last_step) = (roster.step + 1, true);
    roster.members.retain(|_, member| member.state != MemberState::Waiting);
    let others =
        evidence.check.objects.iter().filter(|it| evidence.is_fit_to_move(it) && roster.state(it.id).is_none());
    let others: Vec<_> = others.take(Roster::MAX_MEMBERS - roster.members.len()).map(judged).collect();
    roster.members.extend(others);
    roster
}
