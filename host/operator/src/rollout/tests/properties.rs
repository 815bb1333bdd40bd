//! The machine in a simulated cluster, under random pushes, approvals, pins, suspensions, edits, faults, lost copies
//! and restarts. A third of the seeds roll out in steps.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use tenon_core::spec::PluginReason::{InvalidModule, ReadFailed, TrialFailed, WriteFailed};
use tenon_core::spec::{MemberState, Problem, Roster, Source, Status, Stored};
use tokio::time::Instant;

use super::fixtures::{Seen, comparison, id, plugin, request, target};
use super::fleet::{Fleet, assigned, object_id};
use crate::rollout::machine::step;
use crate::rollout::messages::{Effect, Input};
use crate::rollout::state::{LastGood, Stage, State};
use crate::rollout::verdict::{Findings, Scope, Terms, Verdict};

const SEEDS: u64 = 600;
const ACTIONS: usize = 150;
/// A rollout takes many inputs, so its seeds are longer, and most of their actions only help it along.
const ACTIONS_WITH_STEPS: usize = 900;
/// How many of the eight changed objects may have moved in each step of `[1, "50%"]`.
const QUOTAS: [usize; 3] = [0, 1, 4];
/// `fails` and `deletes` do so in every full trial that gets far enough to see it, and `broken` does not compile.
/// `crashes` passes its trial, and makes its objects unhealthy.
const MODULES: [&str; 12] =
    ["v1", "v2", "v3", "v4", "v5", "v6", "v7", "fails", "deletes", "broken", "crashes", "crashes"];

/// How often the seeds have reached what the test is about.
#[derive(Debug, Default)]
struct Reached {
    finished: usize,
    rolled_back: usize,
    abandoned: usize,
    resumed: usize,
    replaced: usize,
}

struct Simulation {
    rng: Rng,
    now: Instant,
    state: State,
    effect: Option<Effect>,
    has_faults: bool,
    // The cluster, which outlasts a restart.
    module: &'static str,
    approve: Option<String>,
    pin: Option<String>,
    has_grant: bool,
    has_steps: bool,
    is_suspended: bool,
    fleet: Fleet,
    /// Whether the objects were not run before the last look at them.
    is_behind: bool,
    rosters: HashMap<String, Roster>,
    reached: Reached,
    /// While it is, both revisions of a trial end early.
    is_input_missing: bool,
    status: Status,
    /// The revision that the status last named as active.
    last_active: Option<String>,
    copies: HashSet<String>,
    /// The revisions that a trial has refused, and that nobody has approved or pinned since.
    refused: HashSet<String>,
    /// Those of them that were refused after the last write of the status, which is all that a restart may forget.
    unpublished: HashSet<String>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let (mut rng, (state, effect, approve, pin, status, copies, refused)) =
            (Rng::with_seed(seed), Default::default());
        let module = rng.choice(MODULES).unwrap();
        let mut simulation = Self {
            rng,
            now: Instant::now(),
            state,
            effect,
            has_faults: true,
            module,
            approve,
            pin,
            has_grant: false,
            has_steps: seed.is_multiple_of(3),
            is_suspended: false,
            fleet: Fleet::default(),
            is_behind: false,
            rosters: HashMap::new(),
            reached: Reached::default(),
            is_input_missing: false,
            last_active: None,
            unpublished: HashSet::new(),
            status,
            copies,
            refused,
        };
        simulation.restart();
        simulation
    }

    fn running(&self) -> Option<String> {
        self.state.running().map(|running| running.id().to_owned())
    }

    fn feed(&mut self, input: Input) {
        let (ran, before, effects) = (self.running(), self.state.clone(), &mut Vec::new());
        (self.state, *effects) = step(std::mem::take(&mut self.state), input, self.now);
        self.effect.take_if(|_| self.state.stage != before.stage);
        for effect in effects.drain(..) {
            match effect {
                Effect::DeleteAllBut(revisions, roster) => {
                    self.copies.retain(|copy| revisions.contains(copy));
                    self.rosters.retain(|digest, _| Some(digest) == roster.as_ref());
                }
                other => self.effect = Some(other),
            }
        }
        self.check_steps(&before);
        let runs = self.running();
        assert!(ran.is_none() || runs.is_some(), "the active revision was lost");
        for revision in runs.iter().map(String::as_str).chain(self.state.accepted().map(|accepted| accepted.id())) {
            assert!(!self.refused.contains(revision), "a refused revision runs");
        }
        if ran.is_some() && ran != runs {
            assert_eq!(
                self.status.active.as_ref().map(|active| &active.revision),
                runs.as_ref(),
                "it took over unannounced"
            );
        }
    }

    /// The revision that a host which started now would give this object.
    fn stored_revision(&self, index: usize) -> Option<&str> {
        let roster = self.status.rollout.as_ref().and_then(|it| Some((it, self.rosters.get(it.roster.as_ref()?)?)));
        let rollout = roster.filter(|(_, roster)| roster.has_moved(object_id(index)));
        rollout.map(|(rollout, _)| rollout.revision.as_str()).or(self.status.last_accepted())
    }

    fn check_steps(&mut self, before: &State) {
        // Two hosts never disagree about an object: it changes its revision only to the one that the cluster has noted.
        for index in 0..Fleet::SIZE {
            let (was, is) = (assigned(before, index), assigned(&self.state, index));
            assert!(was.is_none() || is.is_some(), "an object has no revision");
            let is_resumed = was.is_none() && self.state.rolling.is_some();
            if (was.is_some() && was != is) || (is_resumed && before.unrestored.is_some()) {
                assert_eq!(is, self.stored_revision(index), "object {index} moved unannounced");
            }
        }
        if before.unrestored.is_some() && self.state.unrestored.is_none() && self.state.rolling.is_none() {
            let rollout = self.status.rollout.as_ref().unwrap();
            let both = [rollout.revision.as_str(), self.status.last_accepted().unwrap()];
            let is_whole = both.iter().all(|revision| self.copies.contains(*revision))
                && self.rosters.contains_key(rollout.roster.as_ref().unwrap());
            assert!(!is_whole || self.state.is_pinned(), "a restart gave up a rollout");
        }
        self.reached.resumed += usize::from(before.unrestored.is_some() && self.state.rolling.is_some());
        let Some(was) = &before.rolling else { return };
        let Some(is) = &self.state.rolling else {
            let (has_finished, candidate) = (self.running().as_deref() == Some(was.candidate.id()), was.candidate.id());
            let was_judged = was.progress.roster.count(MemberState::Judged) > 1;
            assert!(
                !(has_finished && self.has_steps && was_judged && candidate == id("crashes")),
                "a bad one is active"
            );
            let is_rolled_back = self.state.objections.rollback_of(candidate).is_some();
            assert!(!is_rolled_back || candidate == id("crashes"), "a good revision was rolled back");
            self.reached.finished += usize::from(has_finished);
            self.reached.rolled_back += usize::from(is_rolled_back);
            self.reached.abandoned += usize::from(!has_finished && !is_rolled_back);
            return;
        };
        let (old, new) = (&was.progress.roster, &is.progress.roster);
        assert!(
            new.step >= old.step && (0..Fleet::SIZE).map(object_id).all(|it| new.has_moved(it) || !old.has_moved(it))
        );
        if !new.is_last_step {
            assert!(new.moved() <= QUOTAS[new.step as usize], "too many objects have moved: {new:?}");
            assert!(!new.has_moved(object_id(0)) && !new.has_moved(object_id(Fleet::SIZE - 1)), "{new:?}");
            self.reached.replaced += usize::from(new.step == old.step && new.moved() > old.moved());
        }
    }

    fn ask(&mut self) {
        let grants = Vec::from_iter(self.has_grant.then(|| json!({"kind": "Secret", "access": "write"})));
        self.refused.retain(|revision| ![&self.approve, &self.pin].contains(&&Some(revision.clone())));
        let steps = if self.has_steps { json!([1, "50%"]) } else { json!([]) };
        let rollout =
            json!({"approve": self.approve, "pin": self.pin, "steps": steps, "soak": "15s", "deadline": "1m"});
        self.feed(request(self.module, json!({"grants": grants, "suspend": self.is_suspended, "rollout": rollout})));
    }

    fn restart(&mut self) {
        (self.state, self.effect, self.fleet.last_run) = (State::default(), None, Default::default());
        self.refused = &self.refused - &std::mem::take(&mut self.unpublished);
        self.feed(Input::Started(self.status.clone().into(), self.pin.clone()));
        let restoring =
            if let LastGood::Missing { entry, .. } = &self.state.last_good { Some(&entry.revision) } else { None };
        assert_eq!(restoring, self.last_active.as_ref(), "a restart goes back to another revision");
        self.ask();
    }

    fn publish(&mut self) {
        if !self.state.awaits_restore() {
            self.state.record_in(&mut self.status);
            self.last_active = self.status.active.clone().map(|active| active.revision).or(self.last_active.take());
            self.unpublished.clear();
            // The reply to the write may be lost.
            if !self.fails() {
                self.feed(Input::Published);
            }
        }
    }

    fn fails(&mut self) -> bool {
        self.has_faults && self.rng.u8(..4) == 0
    }

    fn maybe<T>(&mut self, fault: Problem, result: Result<T, Problem>) -> Result<T, Problem> {
        if self.fails() { Err(fault) } else { result }
    }

    fn read_copy(&mut self, entry: &Stored) -> Result<tenon_core::spec::Behaviour, Problem> {
        let copy = self.copies.contains(&entry.revision).then(|| plugin(json!({})).spec.behaviour());
        self.maybe(ReadFailed.transient(""), copy.ok_or(InvalidModule.lasting("gone")))
    }

    fn judge(&mut self, module: &str, terms: Terms) -> Verdict {
        let seen = match (terms.scope, module) {
            _ if self.is_input_missing => Seen::BothWait,
            (Scope::Everything, "fails") => Seen::Fails,
            (Scope::Everything, "deletes") => Seen::Deletes,
            _ => Seen::Fine,
        };
        // One that was once accepted may rightly be restored as the last good revision.
        let is_new = self.status.history.iter().all(|entry| entry.revision != terms.revision);
        if matches!(seen, Seen::Fails | Seen::Deletes) && is_new && self.refused.insert(terms.revision.clone()) {
            self.unpublished.insert(terms.revision.clone());
        }
        let mut findings = Findings::new(terms, 1);
        findings.add(target(0), &comparison(seen));
        Fleet::changed().for_each(|object| findings.add_changed(object));
        findings.verdict()
    }

    fn end_effect(&mut self) {
        let Some(effect) = self.effect.take() else { return };
        let killed = InvalidModule.transient("killed");
        let input = match effect {
            Effect::Restore(entry) => Input::Restored(self.read_copy(&entry).and_then(|it| self.maybe(killed, Ok(it)))),
            Effect::FindStored(entry) => Input::FoundStored(self.read_copy(&entry).map(|it| (entry.revision(), it))),
            Effect::Find => {
                Input::Found(self.maybe(ReadFailed.transient(""), Ok((self.module.into(), Source::ConfigMap))))
            }
            Effect::Compile(digest) if digest == "broken" => Input::Compiled(Err(InvalidModule.lasting(""))),
            Effect::Compile(_) => Input::Compiled(self.maybe(killed, Ok(()))),
            Effect::Try(..) if self.fails() => Input::Tried(Verdict::Inconclusive(TrialFailed.transient(""))),
            Effect::Try(candidate, terms) => Input::Tried(self.judge(&candidate.revision.digest, terms)),
            Effect::Store(runnable) => Input::Stored(self.maybe(WriteFailed.transient(""), Ok(())).inspect(|()| {
                self.copies.insert(runnable.id().into());
            })),
            Effect::RestoreRollout(entry, digest) => {
                let roster = self.rosters.get(&digest).cloned().ok_or(InvalidModule.lasting("gone"));
                Input::RolloutRestored(self.read_copy(&entry).and_then(|behaviour| Ok((behaviour, roster?))))
            }
            Effect::CheckHealth { .. } => {
                assert!(!self.is_suspended, "a suspended rollout goes on");
                self.now += Duration::from_secs(10);
                self.is_behind = !self.is_behind && self.rng.bool();
                if !self.is_behind {
                    self.fleet.run(&self.state);
                }
                Input::HealthChecked(Ok(self.fleet.check_health(self.now)))
            }
            Effect::StoreRoster(roster) => {
                let digest = tenon_core::hash::digest(&roster.to_bytes());
                self.rosters.insert(digest.clone(), Roster::from_bytes(&roster.to_bytes()).unwrap());
                Input::RosterStored(self.maybe(WriteFailed.transient(""), Ok(digest)))
            }
            Effect::DeleteAllBut(..) => unreachable!("it is carried out at once"),
        };
        self.feed(input);
    }

    fn help_along(&mut self) {
        match self.rng.u8(..100) {
            0 if self.rng.u8(..4) == 0 => self.has_steps ^= true,
            1..3 => self.is_suspended = self.rng.u8(..5) == 0,
            3..6 => self.publish(),
            6..8 if self.state.rolling.is_some() => self.restart(),
            8..16 if self.state.rolling.is_some() => self.fleet.edits[self.rng.usize(..Fleet::SIZE)] += 1,
            6..18 => return self.do_something(),
            18..40 => self.publish(),
            _ => self.end_effect(),
        }
        self.ask();
    }

    fn do_something(&mut self) {
        match self.rng.u8(..40) {
            0..3 => self.module = self.rng.choice(MODULES).unwrap(),
            3 => self.approve = self.rng.bool().then(|| id(self.module)),
            4 => {
                self.pin = self
                    .rng
                    .choice(&self.status.history)
                    .map(|entry| entry.revision.clone())
                    .filter(|_| self.rng.bool())
            }
            5 => self.has_grant ^= true,
            6 if self.rng.u8(..3) == 0 => self.copies.clear(),
            7 => self.restart(),
            8 => self.feed(Input::DependencyChanged),
            9..13 => {
                self.now += Duration::from_secs(self.rng.u64(..90));
                self.feed(Input::Tick);
            }
            13..21 => self.publish(),
            21 => self.is_input_missing ^= true,
            _ => self.end_effect(),
        }
        self.ask();
    }

    fn come_to_rest(&mut self) {
        (self.has_faults, self.is_input_missing, self.is_suspended) = (false, false, false);
        self.ask();
        for _ in 0..200 {
            match (&self.effect, self.state.awaits_status(), self.state.timer()) {
                (Some(_), ..) => self.end_effect(),
                (_, true, _) => self.publish(),
                (.., Some(due)) => {
                    self.now = self.now.max(due);
                    self.feed(Input::Tick);
                }
                (None, false, None) => return,
            }
        }
        panic!("it does not come to rest: {:?}", self.state);
    }

    fn check_at_rest(&mut self) {
        self.come_to_rest();
        assert!(
            matches!(self.state.stage, Stage::Active | Stage::Pinned | Stage::Refused | Stage::AwaitingApproval),
            "{:?}",
            self.state.stage
        );
        assert_eq!(self.state.rolling, None, "a rollout has not ended");
        if self.pin.is_none() && self.module.starts_with('v') {
            assert_eq!(self.running(), Some(id(self.module)), "a good module did not take over");
        }
        self.publish();
        let before = self.running().filter(|running| self.copies.contains(running));
        let rolled_back = self.reached.rolled_back;
        self.restart();
        self.come_to_rest();
        assert!(before.is_none() || self.reached.rolled_back == rolled_back, "a restart forgot a rollback");
        assert!(before.is_none() || self.running() == before, "a restart changed the active revision");
    }
}

#[test]
fn a_refused_revision_never_runs_the_active_one_is_never_lost_steps_are_kept_and_the_machine_comes_to_rest() {
    let (mut refusals, mut swaps, mut reached) = (0, 0, Reached::default());
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut simulation = Simulation { reached, ..Simulation::new(seed) };
        match simulation.has_steps {
            true => (0..ACTIONS_WITH_STEPS).for_each(|_| simulation.help_along()),
            false => (0..ACTIONS).for_each(|_| simulation.do_something()),
        }
        simulation.check_at_rest();
        refusals += simulation.refused.len();
        swaps += simulation.status.history.len().saturating_sub(1);
        reached = simulation.reached;
    }
    println!("{reached:?}");
    assert!(refusals > 40 && swaps > 200, "the seeds reach too little: {refusals} refusals and {swaps} swaps");
    let Reached { finished, rolled_back, abandoned, resumed, replaced } = reached;
    assert!([finished, rolled_back, abandoned, resumed, replaced].iter().all(|count| *count > 20), "{reached:?}");
}
