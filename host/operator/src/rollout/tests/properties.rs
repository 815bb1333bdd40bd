//! The machine in a simulated cluster, under random pushes, approvals, pins, faults, lost copies and restarts.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use tenon_core::spec::PluginReason::{InvalidModule, ReadFailed, TrialFailed, WriteFailed};
use tenon_core::spec::{Problem, Source, Status, Stored};
use tokio::time::Instant;

use super::fixtures::{Seen, comparison, id, plugin, request, target};
use crate::rollout::machine::step;
use crate::rollout::messages::{Effect, Input};
use crate::rollout::state::{LastGood, Stage, State};
use crate::rollout::verdict::{Findings, Scope, Terms, Verdict};

const SEEDS: u64 = 400;
const STEPS: usize = 150;
/// `fails` and `deletes` do so in every full trial that gets far enough to see it, and `broken` does not compile.
const MODULES: [&str; 10] = ["v1", "v2", "v3", "v4", "v5", "v6", "v7", "fails", "deletes", "broken"];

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
        let (ran, was_in, effects) = (self.running(), self.state.stage.clone(), &mut Vec::new());
        (self.state, *effects) = step(std::mem::take(&mut self.state), input, self.now);
        self.effect.take_if(|_| self.state.stage != was_in);
        for effect in effects.drain(..) {
            match effect {
                Effect::DeleteAllBut(kept) => {
                    self.copies.retain(|copy| kept.iter().any(|entry| entry.revision == *copy))
                }
                other => self.effect = Some(other),
            }
        }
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

    fn ask(&mut self) {
        let grants = Vec::from_iter(self.has_grant.then(|| json!({"kind": "Secret", "access": "write"})));
        self.refused.retain(|revision| ![&self.approve, &self.pin].contains(&&Some(revision.clone())));
        self.feed(request(
            self.module,
            json!({"grants": grants, "rollout": {"approve": self.approve, "pin": self.pin}}),
        ));
    }

    fn restart(&mut self) {
        (self.state, self.effect) = (State::default(), None);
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
            Effect::DeleteAllBut(_) => unreachable!("it is carried out at once"),
        };
        self.feed(input);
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
        (self.has_faults, self.is_input_missing) = (false, false);
        for _ in 0..40 {
            match (&self.effect, self.state.accepted(), self.state.timer()) {
                (Some(_), ..) => self.end_effect(),
                (_, Some(_), _) => self.publish(),
                (.., Some(due)) => {
                    self.now = self.now.max(due);
                    self.feed(Input::Tick);
                }
                (None, None, None) => return,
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
        if self.pin.is_none() && self.module.starts_with('v') {
            assert_eq!(self.running(), Some(id(self.module)), "a good module did not take over");
        }
        self.publish();
        let before = self.running().filter(|running| self.copies.contains(running));
        self.restart();
        self.come_to_rest();
        assert!(before.is_none() || self.running() == before, "a restart changed the active revision");
    }
}

#[test]
fn a_refused_revision_never_runs_the_active_one_is_never_lost_and_the_machine_comes_to_rest() {
    let (mut refusals, mut swaps) = (0, 0);
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let mut simulation = Simulation::new(seed);
        (0..STEPS).for_each(|_| simulation.do_something());
        simulation.check_at_rest();
        refusals += simulation.refused.len();
        swaps += simulation.status.history.len().saturating_sub(1);
    }
    assert!(refusals > 40 && swaps > 200, "the seeds reach too little: {refusals} refusals and {swaps} swaps");
}
