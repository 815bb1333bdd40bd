//! The transitions of one attempt to run what the Plugin asks for.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::Plugin;
use tenon_core::spec::{Behaviour, PluginReason, Problem, Revision, Source, Status, Stored, Tried};
use tokio::time::Instant;

use crate::backoff::Backoff;
use crate::rollout::messages::Effect;
use crate::rollout::objections::Objections;
use crate::rollout::state::{Answer, LastGood, Refusal, Request, Retry, Runnable, Stage, State, Storage, Unrestored};
use crate::rollout::steps::Returned;
use crate::rollout::verdict::{Scope, Terms, Verdict};

/// How many accepted revisions are kept.
const HISTORY: usize = 5;
const RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
/// A compiler that runs into its time limit again and again should not take most of a core for good.
const LONGEST_WAIT_FOR_COMPILER: Duration = Duration::from_secs(600);

/// One transition while it is being worked out. Its methods stand in the order of the stages.
pub struct Transition {
    pub state: State,
    pub effects: Vec<Effect>,
    pub now: Instant,
}

impl Transition {
    pub fn enter(&mut self, stage: Stage, effect: Effect) {
        self.state.stage = stage;
        self.effects.push(effect);
    }

    /// The Plugin as it asks now. No stage past `Restoring` is reached without one.
    pub fn plugin(&self) -> Option<Arc<Plugin>> {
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
    pub fn resume(&mut self, status: Status, pin: Option<String>) {
        self.state.objections = Objections::from_status(&status);
        self.state.history.clone_from(&status.history);
        // The earlier host may have given objects back just before it stopped.
        let was_rolled_back =
            status.candidate.as_ref().and_then(|it| self.state.objections.rollback_of(&it.revision)).is_some();
        self.state.returned =
            (was_rolled_back || status.rollout.is_some()).then(|| Returned { objects: HashSet::new(), at: self.now });
        self.state.behind_pin.clone_from(&status.hidden_by_pin);
        // Release 0.1.0 left a revision that it could not store out of the history. It must count as the last good one.
        if let Some(active) = status.active.as_ref().filter(|_| status.active_entry().is_none()) {
            self.state.history.insert(0, Stored::with_spec_digest(active, String::new()));
        }
        let (history, wanted) =
            (&self.state.history, status.active.map(|active| active.revision).or(status.missing).or(pin));
        let entry = history.iter().find(|entry| Some(&entry.revision) == wanted.as_ref()).or(history.first());
        if let Some(entry) = entry.cloned() {
            self.state.last_good = LastGood::Missing { entry, tried: status.tried, problem: None };
            // With no roster nothing has moved yet, so the candidate can simply have a new trial.
            let rollout = status.rollout.filter(|rollout| rollout.roster.is_some());
            self.state.unrestored = rollout.map(|rollout| Unrestored { rollout, problem: None });
            self.begin_attempt();
        }
    }

    pub fn requested(&mut self, request: Request) {
        if self.state.request.as_ref() == Some(&request) {
            return;
        }
        (self.state.request, self.state.answer) = (Some(request), Answer::Pending);
        // These stages go on to the latest request by themselves.
        let is_restoring =
            matches!(self.state.stage, Stage::Restoring | Stage::RestoringRollout | Stage::AwaitingRestore);
        if !is_restoring && !matches!(self.state.stage, Stage::Accepted(_) | Stage::Returning) {
            self.state.failures = 0;
            self.begin_attempt();
        }
    }

    pub fn begin_attempt(&mut self) {
        (self.state.started, self.state.retry, self.state.has_dependency_changed) = (Some(self.now), None, false);
        (self.state.grants_problem, self.state.changed) = (None, None);
        match self.state.last_good.clone() {
            LastGood::Missing { entry, .. } => self.enter(Stage::Restoring, Effect::Restore(entry)),
            LastGood::Running(active) if is_worth_storing(&active) => {
                self.enter(Stage::StoringActive, Effect::Store(active.into()))
            }
            LastGood::Running(_) | LastGood::None => self.find(),
        }
    }

    pub fn restored(&mut self, result: Result<Behaviour, Problem>) {
        let is_rolling = self.state.unrestored.is_some() && !self.state.is_pinned();
        let LastGood::Missing { entry, tried, problem } = &mut self.state.last_good else { return };
        match result {
            Ok(behaviour) => {
                let restored =
                    Runnable { revision: entry.revision(), behaviour, tried: tried.take(), storage: Storage::Stored };
                self.state.last_good = LastGood::Running(restored);
            }
            // A copy that is gone or does not compile must not keep a person from pushing another module.
            // But without the active revision a candidate has no steps, so a rollout also waits for a compiler.
            Err(failure) if failure.reason != PluginReason::ReadFailed && !(failure.is_transient && is_rolling) => {
                (*problem, self.state.unrestored) = (Some(failure), None);
            }
            Err(failure) => {
                *problem = Some(failure);
                self.state.answer = Answer::Pending;
                return self.settle(Stage::AwaitingRestore);
            }
        }
        self.find();
    }

    pub fn active_stored(&mut self, result: Result<(), Problem>) {
        if let LastGood::Running(active) = &mut self.state.last_good {
            active.storage = result.map_or_else(Storage::Failed, |()| Storage::Stored);
        }
        self.find();
    }

    pub fn find(&mut self) {
        // A pin must not wait for a candidate that cannot be restored.
        if self.state.is_pinned() && self.state.unrestored.take().is_some() {
            self.state.has_surplus = true;
        }
        if let Some(Unrestored { rollout, .. }) = &self.state.unrestored {
            let effect = Effect::RestoreRollout(rollout.entry(), rollout.roster.clone().unwrap_or_default());
            return self.enter(Stage::RestoringRollout, effect);
        }
        let Some(plugin) = self.plugin() else { return self.state.stage = Stage::Idle };
        if self.is_candidate_withdrawn(&plugin) {
            return self.state.stage = Stage::Returning;
        }
        let Some(pin) = &plugin.spec.rollout.pin else {
            return match plugin.spec.validate_candidate() {
                Ok(()) => self.enter(Stage::Finding(None), Effect::Find),
                Err(message) if self.state.rolling.is_some() => {
                    self.pause_steps(PluginReason::InvalidSpec.lasting(message))
                }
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

    pub fn found_pinned(&mut self, result: Result<(Revision, Behaviour), Problem>) {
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

    pub fn found(&mut self, result: Result<(String, Source), Problem>, pin_problem: Option<Problem>) {
        let Some(plugin) = self.plugin() else { return };
        if self.state.rolling.is_some() {
            return self.found_while_rolling(result);
        }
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
        if let Some(refusal) = self.standing_rollback(&candidate.revision) {
            return self.check_grants(Err(refusal));
        }
        let digest = candidate.revision.digest.clone();
        self.enter(Stage::Compiling(candidate), Effect::Compile(digest));
    }

    pub fn compiled(&mut self, candidate: Runnable, result: Result<(), Problem>) {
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
        let is_approved = rollout.approve.as_deref() == Some(candidate.id());
        if rollout.pin.is_some() || (is_approved && !self.has_steps(&plugin)) {
            return self.store(candidate);
        }
        let scope = match &self.state.last_good {
            _ if is_approved => Scope::Nothing,
            // With no revision before it, a candidate cannot fail worse than one. It can still delete another's children.
            LastGood::None => Scope::Deletions,
            _ => Scope::Everything,
        };
        let effect = self.trial_of(candidate.clone(), scope, &plugin);
        self.enter(Stage::OnTrial(candidate), effect);
    }

    /// Whether a candidate would roll out in steps. That takes an active revision to run the other objects.
    fn has_steps(&self, plugin: &Plugin) -> bool {
        !plugin.spec.rollout.steps.is_empty() && self.state.running().is_some()
    }

    fn trial_of(&self, candidate: Runnable, scope: Scope, plugin: &Plugin) -> Effect {
        let earlier = self.state.objections.against(candidate.id());
        let earlier = earlier.filter(|earlier| scope != Scope::Nothing && earlier.reason != PluginReason::RolledBack);
        let terms = Terms {
            plugin: plugin.name.clone(),
            revision: candidate.id().into(),
            scope,
            max_deletes: plugin.spec.rollout.max_deletes as usize,
            max_sends: plugin.spec.rollout.max_sends as usize,
            has_baseline: self.state.running().is_some(),
            has_steps: scope != Scope::Deletions && self.has_steps(plugin),
            earlier: earlier.cloned(),
        };
        Effect::Try(candidate.into(), terms)
    }

    pub fn tried(&mut self, candidate: Runnable, verdict: Verdict) {
        if let Verdict::PassedInSteps(changed) = &verdict {
            self.state.changed = Some(changed.clone());
        }
        match self.refusal_by(verdict, &candidate.revision) {
            Some(refusal) => self.check_grants(Err(refusal)),
            None => self.store(candidate),
        }
    }

    /// Remembers an objection, so that it stands in later trials.
    fn refusal_by(&mut self, verdict: Verdict, revision: &Revision) -> Option<Refusal> {
        let (id, revision) = (&revision.revision, Some(revision.clone()));
        match verdict {
            Verdict::Passed | Verdict::PassedInSteps(_) => {
                self.state.objections.withdraw(id);
                None
            }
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

    pub fn stored(&mut self, mut candidate: Runnable, result: Result<(), Problem>) {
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
    /// It also stays during a rollout in steps, and may have to prune what the candidate made under that grant.
    fn check_grants(&mut self, outcome: Result<Runnable, Refusal>) {
        let Some(plugin) = self.plugin() else { return };
        let is_replaced = |active: &Runnable| outcome.as_ref().is_ok_and(|candidate| candidate.id() != active.id());
        let stays = |active: &&Runnable| !is_replaced(active) || self.state.is_to_roll();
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

    pub fn grants_tried(&mut self, outcome: Result<Runnable, Refusal>, verdict: Verdict) {
        let (Some(plugin), Some(active)) = (self.plugin(), self.state.running()) else { return };
        let tried = under_new_grants(active, &plugin);
        match (tried.and_then(|tried| self.refusal_by(verdict, &tried.revision)), outcome) {
            (None, outcome) => self.grants_passed(outcome, &plugin),
            (Some(_), Ok(candidate)) if self.state.is_to_roll() => self.begin_steps(candidate, &plugin),
            (Some(refusal), Ok(_)) => self.conclude(Err(refusal)),
            // The conditions have room for one refusal, and that of the revision which was asked for comes first.
            (Some(refusal), outcome) => {
                self.state.grants_problem = Some(refusal.problem);
                self.conclude(outcome);
            }
        }
    }

    fn grants_passed(&mut self, outcome: Result<Runnable, Refusal>, plugin: &Plugin) {
        let stays = outcome.is_err() || self.state.is_to_roll();
        let LastGood::Running(active) = &mut self.state.last_good else { return };
        let tried = Some(active.tried.clone().unwrap_or_default().with(&plugin.spec));
        if stays {
            active.tried.clone_from(&tried);
        }
        match outcome {
            Ok(candidate) if self.state.is_to_roll() => self.begin_steps(candidate, plugin),
            outcome => self.conclude(outcome.map(|same| Runnable { tried, ..same })),
        }
    }

    pub fn conclude(&mut self, outcome: Result<Runnable, Refusal>) {
        match outcome {
            Ok(accepted) => {
                self.note_in_history(&accepted);
                let (approved, is_pinned) =
                    (self.plugin().and_then(|it| it.spec.rollout.approve.clone()), self.state.is_pinned());
                let objections = &mut self.state.objections;
                // An approval waives a trial's verdict, but not that of a rollout.
                if let Some(approved) = approved.filter(|approved| objections.rollback_of(approved).is_none()) {
                    objections.withdraw(&approved);
                }
                if !is_pinned && objections.rollback_of(accepted.id()).is_some() {
                    objections.withdraw(accepted.id());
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

    pub fn take_over(&mut self, accepted: Runnable) {
        let has_rolled = self.state.rolling.take().is_some();
        // Grants that were added during a rollout get their trial only now.
        let has_new_grants = has_rolled && self.plugin().is_some_and(|it| under_new_grants(&accepted, &it).is_some());
        self.state.last_good = LastGood::Running(accepted);
        if std::mem::take(&mut self.state.has_surplus) || has_rolled {
            self.delete_surplus();
        }
        if self.state.is_deciding() || has_new_grants {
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

    /// Has all deleted from storage that the state no longer names.
    pub fn delete_surplus(&mut self) {
        let State { history, rolling, .. } = &self.state;
        let candidate = rolling.iter().map(|rolling| rolling.candidate.id().to_owned());
        let revisions = history.iter().map(|entry| entry.revision.clone()).chain(candidate).collect();
        self.effects
            .push(Effect::DeleteAllBut(revisions, rolling.as_ref().and_then(|it| it.progress.stored_as.clone())));
    }

    /// This comes last, so that a source which hangs cannot delay a rollback.
    fn look_behind_pin(&mut self) {
        let Some(plugin) = self.plugin() else { return };
        match &plugin.spec.module.digest {
            Some(digest) => self.state.behind_pin = Some(plugin.spec.behaviour().revision(digest)),
            None => self.effects.push(Effect::Find),
        }
    }

    pub fn found_behind_pin(&mut self, result: Result<(String, Source), Problem>) {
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
    pub fn settle(&mut self, stage: Stage) {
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
