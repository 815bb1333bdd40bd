//! The life of a revision, as one pure function: [`step`].
//!
//! Each attempt goes through these stages, and skips those that it does not need:
//!
//! ```text
//! Restoring -> StoringActive -> Finding -> Compiling -> OnTrial -> Storing -> Accepted -> Active or Pinned
//!                                  |           |           |          |
//!                                  +-----------+-----------+----------+-----> Refused, AwaitingModule or AwaitingApproval
//! ```
//!
//! At most one effect is under way at a time, and each new one cancels the last. So the input that reports on an effect
//! always belongs to the present stage.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::Plugin;
use tenon_core::spec::{Behaviour, PluginReason, Problem, Revision, Source, Status, Stored, Tried};
use tokio::time::Instant;

use super::messages::{Effect, Input};
use super::objections::Objections;
use super::state::{Answer, LastGood, Refusal, Request, Retry, Runnable, Stage, State, Storage};
use super::verdict::{Scope, Terms, Verdict};
use crate::backoff::Backoff;

/// How many accepted revisions are kept.
const HISTORY: usize = 5;
const RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
/// A compiler that runs into its time limit again and again should not take most of a core for good.
const LONGEST_WAIT_FOR_COMPILER: Duration = Duration::from_secs(600);

/// Gives the next state, and what must be done to get further.
pub fn step(state: State, input: Input, now: Instant) -> (State, Vec<Effect>) {
    let mut step = Step { state, effects: Vec::new(), now };
    match (step.state.stage.clone(), input) {
        (Stage::Idle, Input::Started(status, pin)) => step.resume(*status, pin),
        (_, Input::Requested(request)) => step.requested(request),
        (Stage::Restoring, Input::Restored(result)) => step.restored(result),
        (Stage::StoringActive, Input::Stored(result)) => step.active_stored(result),
        (Stage::FindingPinned, Input::FoundStored(result)) => step.found_pinned(result),
        (Stage::Finding(pin_problem), Input::Found(result)) => step.found(result, pin_problem),
        (Stage::Compiling(candidate), Input::Compiled(result)) => step.compiled(candidate, result),
        (Stage::OnTrial(candidate), Input::Tried(verdict)) => step.tried(candidate, verdict),
        (Stage::Storing(candidate), Input::Stored(result)) => step.stored(candidate, result),
        (Stage::TryingGrants(outcome), Input::Tried(verdict)) => step.grants_tried(*outcome, verdict),
        (Stage::Accepted(accepted), Input::Published) => step.take_over(accepted),
        (Stage::Pinned, Input::Found(result)) => step.found_behind_pin(result),
        (_, Input::DependencyChanged) => step.state.has_dependency_changed = true,
        (_, Input::Tick) if step.state.timer().is_some_and(|due| due <= now) => step.begin_attempt(),
        _ => {}
    }
    (step.state, step.effects)
}

/// One transition while it is being worked out. Its methods stand in the order of the stages.
struct Step {
    state: State,
    effects: Vec<Effect>,
    now: Instant,
}

impl Step {
    fn enter(&mut self, stage: Stage, effect: Effect) {
        self.state.stage = stage;
        self.effects.push(effect);
    }

    /// The Plugin as it asks now. No stage past `Restoring` is reached without one.
    fn plugin(&self) -> Option<Arc<Plugin>> {
        self.state.request.as_ref().map(|request| request.plugin.clone())
    }

    fn last_good_id(&self) -> Option<&str> {
        match &self.state.last_good {
            LastGood::None => None,
            LastGood::Missing { entry, .. } => Some(&entry.revision),
            LastGood::Running(running) => Some(running.id()),
        }
    }

    /// Takes from the status what an earlier host knew: the last good revision, and what it had refused.
    fn resume(&mut self, status: Status, pin: Option<String>) {
        self.state.objections = Objections::from_status(&status);
        self.state.history.clone_from(&status.history);
        self.state.behind_pin.clone_from(&status.hidden_by_pin);
        // Release 0.1.0 left a revision that it could not store out of the history. It must count as the last good one.
        if let Some(Revision { revision, digest, source }) =
            status.active.clone().filter(|_| status.active_entry().is_none())
        {
            self.state.history.insert(0, Stored { revision, digest, source, spec_digest: String::new() });
        }
        let (history, wanted) =
            (&self.state.history, status.active.map(|active| active.revision).or(status.missing).or(pin));
        let entry = history.iter().find(|entry| Some(&entry.revision) == wanted.as_ref()).or(history.first());
        if let Some(entry) = entry.cloned() {
            self.state.last_good = LastGood::Missing { entry, tried: status.tried, problem: None };
            self.begin_attempt();
        }
    }

    fn requested(&mut self, request: Request) {
        if self.state.request.as_ref() == Some(&request) {
            return;
        }
        (self.state.request, self.state.answer) = (Some(request), Answer::Pending);
        // These stages go on to the latest request by themselves.
        if !matches!(self.state.stage, Stage::Restoring | Stage::AwaitingRestore | Stage::Accepted(_)) {
            self.state.failures = 0;
            self.begin_attempt();
        }
    }

    fn begin_attempt(&mut self) {
        (self.state.started, self.state.retry, self.state.has_dependency_changed) = (Some(self.now), None, false);
        self.state.grants_problem = None;
        match self.state.last_good.clone() {
            LastGood::Missing { entry, .. } => self.enter(Stage::Restoring, Effect::Restore(entry)),
            LastGood::Running(active) if is_worth_storing(&active) => {
                self.enter(Stage::StoringActive, Effect::Store(active.into()))
            }
            LastGood::Running(_) | LastGood::None => self.find(),
        }
    }

    fn restored(&mut self, result: Result<Behaviour, Problem>) {
        let LastGood::Missing { entry, tried, problem } = &mut self.state.last_good else { return };
        match result {
            Ok(behaviour) => {
                let restored =
                    Runnable { revision: entry.revision(), behaviour, tried: tried.take(), storage: Storage::Stored };
                self.state.last_good = LastGood::Running(restored);
            }
            // A copy that is gone or does not compile must not keep a person from pushing another module.
            Err(failure) if failure.reason != PluginReason::ReadFailed => *problem = Some(failure),
            Err(failure) => {
                *problem = Some(failure);
                self.state.answer = Answer::Pending;
                return self.settle(Stage::AwaitingRestore);
            }
        }
        self.find();
    }

    fn active_stored(&mut self, result: Result<(), Problem>) {
        if let LastGood::Running(active) = &mut self.state.last_good {
            active.storage = result.map_or_else(Storage::Failed, |()| Storage::Stored);
        }
        self.find();
    }

    fn find(&mut self) {
        let Some(plugin) = self.plugin() else { return self.state.stage = Stage::Idle };
        let Some(pin) = &plugin.spec.rollout.pin else {
            return match plugin.spec.behaviour().validate() {
                Ok(()) => self.enter(Stage::Finding(None), Effect::Find),
                Err(message) => self.fail(None, PluginReason::InvalidSpec.lasting(message)),
            };
        };
        if let Some(active) = self.state.running().filter(|active| active.id() == pin).cloned() {
            return self.check_grants(Ok(active));
        }
        if let Some(entry) = self.state.history.iter().find(|entry| entry.revision == *pin).cloned() {
            return self.enter(Stage::FindingPinned, Effect::FindStored(entry));
        }
        let stored: Vec<_> = self.state.history.iter().map(|entry| entry.revision.as_str()).collect();
        let advice = format!("remove spec.rollout.pin, or set it to one of [{}]", stored.join(", "));
        let message = format!("the pinned revision {pin} cannot be run: it is not stored: {advice}");
        self.fail(None, PluginReason::InvalidModule.lasting(message));
    }

    fn found_pinned(&mut self, result: Result<(Revision, Behaviour), Problem>) {
        match result {
            Ok((revision, behaviour)) => {
                self.compile(Runnable { revision, behaviour, tried: None, storage: Storage::Stored })
            }
            Err(problem) if problem.is_transient => self.fail(self.pinned_revision(), problem),
            // The copy is gone, but the source may hold the very same revision.
            Err(problem) => self.enter(Stage::Finding(Some(problem)), Effect::Find),
        }
    }

    fn pinned_revision(&self) -> Option<Revision> {
        let pin = self.plugin()?.spec.rollout.pin.clone()?;
        self.state.history.iter().find(|entry| entry.revision == pin).map(Stored::revision)
    }

    fn found(&mut self, result: Result<(String, Source), Problem>, pin_problem: Option<Problem>) {
        let Some(plugin) = self.plugin() else { return };
        let candidate = result.map(|(digest, source)| {
            let behaviour = plugin.spec.behaviour();
            let revision = Revision { revision: behaviour.revision(&digest), digest, source };
            Runnable { revision, behaviour, tried: None, storage: Storage::Pending }
        });
        match (candidate, pin_problem) {
            (Ok(candidate), None) => self.compile(candidate),
            (Ok(candidate), Some(_)) if plugin.spec.rollout.pin.as_deref() == Some(candidate.id()) => {
                self.compile(candidate)
            }
            (Err(problem), None) => self.fail(None, problem),
            (other, Some(problem)) => {
                let is_transient = other.is_err_and(|unread| unread.is_transient);
                self.fail(self.pinned_revision(), Problem { is_transient, ..problem });
            }
        }
    }

    fn compile(&mut self, candidate: Runnable) {
        if let Some(active) = self.state.running().filter(|active| active.id() == candidate.id()) {
            // Only its source may differ.
            return self.check_grants(Ok(Runnable { revision: candidate.revision, ..active.clone() }));
        }
        let digest = candidate.revision.digest.clone();
        self.enter(Stage::Compiling(candidate), Effect::Compile(digest));
    }

    fn compiled(&mut self, candidate: Runnable, result: Result<(), Problem>) {
        let Some(plugin) = self.plugin() else { return };
        if let Err(problem) = result {
            return self.fail(Some(candidate.revision), problem);
        }
        if let LastGood::Missing { entry, tried, .. } = &mut self.state.last_good
            && entry.revision == candidate.id()
        {
            // The source has made up for the stored copy. The last good revision needs no second trial.
            self.state.last_good = LastGood::Running(Runnable { tried: tried.take(), ..candidate.clone() });
            return self.store(candidate);
        }
        let rollout = &plugin.spec.rollout;
        if rollout.pin.is_some() || rollout.approve.as_deref() == Some(candidate.id()) {
            return self.store(candidate);
        }
        // With no revision before it, a candidate cannot fail worse than one. It can still delete another's children.
        let scope = if self.state.last_good == LastGood::None { Scope::Deletions } else { Scope::Everything };
        let effect = self.trial_of(candidate.clone(), scope, &plugin);
        self.enter(Stage::OnTrial(candidate), effect);
    }

    fn trial_of(&self, candidate: Runnable, scope: Scope, plugin: &Plugin) -> Effect {
        let terms = Terms {
            plugin: plugin.name.clone(),
            revision: candidate.id().into(),
            scope,
            max_deletes: plugin.spec.rollout.max_deletes as usize,
            max_sends: plugin.spec.rollout.max_sends as usize,
            has_baseline: self.state.running().is_some(),
            earlier: self.state.objections.against(candidate.id()).cloned(),
        };
        Effect::Try(candidate.into(), terms)
    }

    fn tried(&mut self, candidate: Runnable, verdict: Verdict) {
        match self.refusal_by(verdict, &candidate.revision) {
            Some(refusal) => self.check_grants(Err(refusal)),
            None => self.store(candidate),
        }
    }

    /// Remembers an objection, so that it stands in later trials.
    fn refusal_by(&mut self, verdict: Verdict, revision: &Revision) -> Option<Refusal> {
        if verdict == Verdict::Passed {
            self.state.objections.withdraw(&revision.revision);
        }
        let revision = Some(revision.clone());
        match verdict {
            Verdict::Passed => None,
            Verdict::Inconclusive(problem) => Some(Refusal { revision, problem, is_objection: false }),
            Verdict::Objected { objection, is_transient } => {
                let problem = Problem { reason: objection.reason, message: objection.message.clone(), is_transient };
                self.state.objections.add(objection);
                Some(Refusal { revision, problem, is_objection: true })
            }
        }
    }

    fn store(&mut self, candidate: Runnable) {
        if candidate.storage == Storage::Stored {
            return self.check_grants(Ok(candidate));
        }
        self.enter(Stage::Storing(candidate.clone()), Effect::Store(candidate.into()));
    }

    fn stored(&mut self, mut candidate: Runnable, result: Result<(), Problem>) {
        let replaces_another = self.last_good_id().is_some_and(|id| id != candidate.id());
        candidate.storage = match result {
            Ok(()) => Storage::Stored,
            Err(problem) if replaces_another => return self.fail(Some(candidate.revision), problem),
            // It is better to run a revision that a restart could not go back to than to run none.
            Err(problem) => Storage::Failed(problem),
        };
        if let LastGood::Running(active) = &mut self.state.last_good
            && !replaces_another
        {
            active.storage = candidate.storage.clone();
        }
        self.check_grants(Ok(candidate));
    }

    fn fail(&mut self, revision: Option<Revision>, problem: Problem) {
        self.check_grants(Err(Refusal { revision, problem, is_objection: false }));
    }

    /// If the active revision stays, it may delete under a new grant what its own trial could not see. So it is tried.
    fn check_grants(&mut self, outcome: Result<Runnable, Refusal>) {
        let Some(plugin) = self.plugin() else { return };
        let stays = |active: &&Runnable| outcome.as_ref().map_or(true, |candidate| candidate.id() == active.id());
        let Some(active) = self.state.running().filter(stays) else {
            let tried = Some(Tried::default().with(&plugin.spec));
            return self.conclude(outcome.map(|candidate| Runnable { tried, ..candidate }));
        };
        match under_new_grants(active, &plugin) {
            Some(candidate) => {
                let effect = self.trial_of(candidate, Scope::Deletions, &plugin);
                self.enter(Stage::TryingGrants(outcome.into()), effect);
            }
            None => self.grants_passed(outcome, &plugin),
        }
    }

    fn grants_tried(&mut self, outcome: Result<Runnable, Refusal>, verdict: Verdict) {
        let (Some(plugin), Some(active)) = (self.plugin(), self.state.running()) else { return };
        let tried = under_new_grants(active, &plugin);
        match (tried.and_then(|tried| self.refusal_by(verdict, &tried.revision)), outcome) {
            (None, outcome) => self.grants_passed(outcome, &plugin),
            (Some(refusal), Ok(_)) => self.conclude(Err(refusal)),
            // The conditions have room for one refusal, and that of the revision which was asked for comes first.
            (Some(refusal), outcome) => {
                self.state.grants_problem = Some(refusal.problem);
                self.conclude(outcome);
            }
        }
    }

    fn grants_passed(&mut self, outcome: Result<Runnable, Refusal>, plugin: &Plugin) {
        let LastGood::Running(active) = &mut self.state.last_good else { return };
        let tried = Some(active.tried.clone().unwrap_or_default().with(&plugin.spec));
        if outcome.is_err() {
            active.tried.clone_from(&tried);
        }
        self.conclude(outcome.map(|same| Runnable { tried, ..same }));
    }

    fn conclude(&mut self, outcome: Result<Runnable, Refusal>) {
        match outcome {
            Ok(accepted) => {
                self.note_in_history(&accepted);
                if let Some(approved) = self.plugin().and_then(|plugin| plugin.spec.rollout.approve.clone()) {
                    self.state.objections.withdraw(&approved);
                }
                (self.state.answer, self.state.stage) = (Answer::Accepted, Stage::Accepted(accepted));
            }
            Err(refusal) => {
                let stage = match refusal.problem.reason {
                    PluginReason::ApprovalNeeded => Stage::AwaitingApproval,
                    PluginReason::AwaitingModule => Stage::AwaitingModule,
                    _ => Stage::Refused,
                };
                self.state.answer = Answer::Refused(refusal);
                self.settle(stage);
            }
        }
    }

    /// A pin leaves the order alone, so that each further rollback goes further back.
    fn note_in_history(&mut self, accepted: &Runnable) {
        if self.state.is_pinned() {
            return;
        }
        let entry = |runnable: &Runnable| {
            let mut entry = Stored::of(&runnable.revision, &runnable.behaviour);
            // A newer host may have stored fields that this one left out of the behaviour.
            let old =
                self.state.history.iter().find(|old| old.revision == entry.revision && !old.spec_digest.is_empty());
            if let Some(old) = old {
                entry.spec_digest.clone_from(&old.spec_digest);
            }
            entry
        };
        let replaced = self.state.running().filter(|active| active.id() != accepted.id());
        let mut history = vec![entry(accepted)];
        history.extend(replaced.filter(|active| active.storage == Storage::Stored).map(entry));
        let is_new_in_front =
            |old: &Stored| old.revision == accepted.id() || replaced.is_some_and(|it| it.id() == old.revision);
        history.extend(self.state.history.iter().filter(|old| !is_new_in_front(old)).cloned());
        self.state.has_surplus |= history.len() > HISTORY;
        history.truncate(HISTORY);
        self.state.history = history;
    }

    fn take_over(&mut self, accepted: Runnable) {
        self.state.last_good = LastGood::Running(accepted);
        if std::mem::take(&mut self.state.has_surplus) {
            self.effects.push(Effect::DeleteAllBut(self.state.history.clone()));
        }
        if self.state.is_deciding() {
            self.state.failures = 0;
            self.begin_attempt();
        } else if self.state.is_pinned() {
            self.settle(Stage::Pinned);
            self.look_behind_pin();
        } else {
            self.state.behind_pin = None;
            self.settle(Stage::Active);
        }
    }

    /// This comes last, so that a source which hangs cannot delay a rollback.
    fn look_behind_pin(&mut self) {
        let Some(plugin) = self.plugin() else { return };
        match &plugin.spec.module.digest {
            Some(digest) => self.state.behind_pin = Some(plugin.spec.behaviour().revision(digest)),
            None => self.effects.push(Effect::Find),
        }
    }

    fn found_behind_pin(&mut self, result: Result<(String, Source), Problem>) {
        let Some(plugin) = self.plugin() else { return };
        match result {
            Ok((digest, _)) => self.state.behind_pin = Some(plugin.spec.behaviour().revision(&digest)),
            Err(problem) if problem.is_transient => {
                self.state.retry =
                    self.state.retry.or(Some(Retry { at: self.now + RETRY.longest, needs_change: false }));
            }
            Err(_) => self.state.behind_pin = None,
        }
    }

    /// Ends the attempt, and plans the next one if anything is left to mend.
    fn settle(&mut self, stage: Stage) {
        let state = &mut self.state;
        state.stage = stage;
        let unstored = state.running().and_then(|active| match &active.storage {
            Storage::Failed(problem) if problem.is_transient => Some(problem),
            _ => None,
        });
        let refused = state.refusal().map(|refusal| &refusal.problem);
        let problems: Vec<_> =
            [refused, state.grants_problem.as_ref(), state.restore_problem(), unstored].into_iter().flatten().collect();
        if problems.is_empty() {
            state.failures = 0;
            return;
        }
        let is_transient = problems.iter().any(|problem| problem.is_transient);
        let is_compilers = problems.iter().any(|it| it.is_transient && it.reason == PluginReason::InvalidModule);
        let shortest = if is_transient { RETRY.after(state.failures) } else { RETRY.first };
        let longest = if is_compilers { LONGEST_WAIT_FOR_COMPILER } else { RETRY.longest };
        // A long attempt waits longer for its next try, however often the objects change.
        let took = state.started.map_or(Duration::ZERO, |started| self.now - started);
        state.retry = Some(Retry { at: self.now + (took * 4).clamp(shortest, longest), needs_change: !is_transient });
        state.failures = state.failures.saturating_add(1);
    }
}

fn is_worth_storing(active: &Runnable) -> bool {
    match &active.storage {
        Storage::Stored => false,
        Storage::Pending => true,
        Storage::Failed(problem) => problem.is_transient,
    }
}

/// The active revision as a candidate, if the spec has grants that it was neither tried under nor approved for.
fn under_new_grants(active: &Runnable, Plugin { spec, .. }: &Plugin) -> Option<Runnable> {
    let approval = active.tried.as_ref().filter(|tried| !tried.covers(spec))?.approval(active.id(), spec);
    let revision = Revision { revision: approval, ..active.revision.clone() };
    (spec.rollout.approve.as_ref() != Some(&revision.revision)).then(|| Runnable {
        revision,
        tried: None,
        ..active.clone()
    })
}
