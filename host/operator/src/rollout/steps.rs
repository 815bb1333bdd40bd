//! Judges a rollout in steps from the health of the objects: wait, move more, finish or go back. It does no I/O.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tenon_core::k8s::health::Health;
use tenon_core::message::clip;
use tenon_core::spec::{Member, ObjectId, Roster, Standing, Steps};
use tokio::time::Instant;

use crate::runner::{Checkup, Sighting};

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
    pub objects: HashSet<ObjectId>,
    pub at: Instant,
}

/// The timers of one step. They live in memory alone, and so begin again after a restart.
#[derive(Clone, Debug, PartialEq)]
struct Timers {
    began: Instant,
    last_look: Instant,
    /// When each judged object was first seen to have run under the candidate. Its deadline counts from there.
    first_runs: HashMap<ObjectId, Instant>,
    /// When an object last moved or had its first run. It bounds the wait for those that have had none.
    last_progress: Instant,
    healthy_since: Option<Instant>,
}

impl Timers {
    fn new(now: Instant) -> Self {
        Self { began: now, last_look: now, first_runs: HashMap::new(), last_progress: now, healthy_since: None }
    }
}

/// How far a rollout in steps has come.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    /// Which objects have moved.
    pub roster: Arc<Roster>,
    /// The digest of its stored copy. That may lack some excuses, which a later host finds again by itself.
    pub stored_as: Option<String>,
    /// What keeps the step from soaking, in words.
    pub waiting_for: Option<String>,
    /// The first few failures that this host has seen, in words.
    pub failures: BTreeMap<ObjectId, String>,
    timers: Option<Timers>,
}

/// All that one judgement rests on.
pub struct Look<'a> {
    pub steps: &'a Steps,
    /// The ids of the two revisions.
    pub active: &'a str,
    pub candidate: &'a str,
    pub returned: Option<&'a Returned>,
    pub checkup: &'a Checkup,
    pub now: Instant,
}

impl Look<'_> {
    fn is_fit_to_move(&self, it: &Sighting) -> bool {
        it.health == Health::Current && !it.is_paused && it.revision.as_deref() == Some(self.active)
    }

    /// Whether the object only seems unhealthy, because the host has just started or has just given it back. Moving on
    /// without such objects could take a bad revision straight to the last step, where none of them would be judged.
    fn is_recovering(&self, it: &Sighting, step_began: Instant) -> bool {
        let was_returned =
            |returned: &Returned| self.now < returned.at + self.steps.deadline && returned.objects.contains(&it.id);
        let has_not_run = it.revision.as_deref() != Some(self.active) && self.now < step_began + self.steps.deadline;
        !it.is_paused && (has_not_run || (it.health != Health::Current && self.returned.is_some_and(was_returned)))
    }
}

impl Progress {
    /// Goes on from this roster.
    pub fn new(roster: Roster, stored_as: Option<String>) -> Self {
        Self { roster: roster.into(), stored_as, waiting_for: None, failures: BTreeMap::new(), timers: None }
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
    pub fn judge(&mut self, look: &Look) -> Next {
        let earlier = self.timers.take().filter(|timers| look.checkup.began <= timers.last_look + LONGEST_GAP);
        let mut timers = Timers { last_look: look.now, ..earlier.unwrap_or_else(|| Timers::new(look.now)) };
        let next = self.decide(look, &mut timers);
        self.timers = Some(timers);
        next
    }

    fn decide(&mut self, look: &Look, timers: &mut Timers) -> Next {
        let Look { steps, checkup, now, .. } = *look;
        self.excuse(checkup);
        let mut next = Roster::clone(&self.roster);
        self.waiting_for = self.find_failures(look, timers, &mut next);
        let failures = next.count(Standing::Failed);
        if failures > steps.max_failures {
            return Next::RollBack(failures);
        }

        let waiting = || checkup.sightings.iter().filter(|it| self.roster.standing(it.id) == Some(Standing::Waiting));
        let recovering = waiting().find(|it| !next.is_last_step && look.is_recovering(it, timers.began));
        let mut fit: Vec<_> = waiting().filter(|it| recovering.is_none() && look.is_fit_to_move(it)).collect();
        fit.sort_by_key(|it| !it.is_first);
        if !next.is_last_step {
            fill(&mut next, steps, &fit);
        }
        if self.waiting_for.is_some() {
            timers.healthy_since = None;
        }
        if next != *self.roster {
            return Next::Change(next);
        }
        if self.waiting_for.is_some() {
            return Next::Wait;
        }
        let has_soaked = next.step == 0 || now >= *timers.healthy_since.get_or_insert(now) + steps.soak;
        if let Some(it) = recovering {
            self.waiting_for = Some(format!("{} is not yet healthy under the active revision", it.target));
            return Next::Wait;
        }
        match (has_soaked, next.is_last_step) {
            (false, _) => Next::Wait,
            (true, true) => Next::Finish,
            (true, false) => Next::Change(advance(next, look, &fit)),
        }
    }

    /// Stops judging the objects that someone has edited, paused or deleted since they moved.
    fn excuse(&mut self, checkup: &Checkup) {
        let seen: HashMap<_, _> = checkup.sightings.iter().map(|it| (it.id, it)).collect();
        let is_excused = |(id, member): &(&ObjectId, &Member)| {
            let is_edited = |it: &&Sighting| it.is_paused || (it.stamp != member.stamp && !it.is_own_edit);
            member.standing == Standing::Judged && seen.get(id).is_none_or(is_edited)
        };
        let excused = self.roster.members.iter().filter(is_excused);
        let excused: Vec<_> = excused.map(|(id, it)| (*id, Member { standing: Standing::Excused, ..*it })).collect();
        if !excused.is_empty() {
            Arc::make_mut(&mut self.roster).members.extend(excused);
        }
    }

    /// Notes in `next` the judged objects that have failed. Says why one of the others is not healthy, if any is not.
    fn find_failures(&mut self, look: &Look, timers: &mut Timers, next: &mut Roster) -> Option<String> {
        let Look { steps, candidate, checkup, now, .. } = *look;
        let has_run = |it: &Sighting| it.revision.as_deref() == Some(candidate);
        let judged = || checkup.sightings.iter().filter(|it| self.roster.standing(it.id) == Some(Standing::Judged));
        for it in judged().filter(|it| has_run(it)) {
            timers.last_progress = timers.last_progress.max(*timers.first_runs.entry(it.id).or_insert(now));
        }
        let mut unhealthy = None;
        for it in judged() {
            let is_overdue = now >= *timers.first_runs.get(&it.id).unwrap_or(&timers.last_progress) + steps.deadline;
            let (why, has_failed) = match &it.health {
                _ if !has_run(it) => (format!("{} has not been run yet", it.target), is_overdue),
                Health::Current => continue,
                Health::InProgress(why) => (name_both(it, why), is_overdue),
                Health::Failed(why) => (name_both(it, why), true),
            };
            if !has_failed {
                unhealthy.get_or_insert(why);
                continue;
            }
            next.members.insert(it.id, Member { standing: Standing::Failed, stamp: it.stamp });
            if self.failures.len() < NAMED {
                self.failures.insert(it.id, why);
            }
        }
        unhealthy
    }
}

/// `why` is about the object itself, or about one of its children.
fn name_both(object: &Sighting, why: &str) -> String {
    let name = object.target.to_string();
    let is_own = why.strip_prefix(&name).is_some_and(|rest| rest.starts_with(' '));
    clip(&if is_own { why.into() } else { format!("{name}: {why}") }, 300)
}

fn judged(it: &Sighting) -> (ObjectId, Member) {
    (it.id, Member { standing: Standing::Judged, stamp: it.stamp })
}

/// Moves objects until the roster's step has as many as it should. Returns whether it moved any.
fn fill(roster: &mut Roster, steps: &Steps, fit: &[&Sighting]) -> bool {
    let missing = steps.quota(roster.step, roster.changed as usize).saturating_sub(roster.moved());
    roster.members.extend(fit.iter().take(missing).map(|it| judged(it)));
    missing > 0 && !fit.is_empty()
}

/// Goes on to the next step that moves an object, which may be the last one.
fn advance(mut roster: Roster, look: &Look, fit: &[&Sighting]) -> Roster {
    while roster.step + 1 < look.steps.last() {
        roster.step += 1;
        if fill(&mut roster, look.steps, fit) {
            return roster;
        }
    }
    (roster.step, roster.is_last_step) = (roster.step + 1, true);
    roster.members.retain(|_, member| member.standing != Standing::Waiting);
    let others = look.checkup.sightings.iter().filter(|it| look.is_fit_to_move(it) && roster.standing(it.id).is_none());
    let others: Vec<_> = others.take(Roster::MAX_MEMBERS - roster.members.len()).map(judged).collect();
    roster.members.extend(others);
    roster
}
