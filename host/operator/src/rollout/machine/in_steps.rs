//! The transitions of a rollout in steps. What the objects' health means is decided in `steps.rs`.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::Plugin;
use tenon_core::spec::{Behaviour, MemberState, PluginReason, Problem, Revision, Roster, Source, Steps, Tried};

use super::attempt::Transition;
use crate::rollout::messages::Effect;
use crate::rollout::state::{Answer, Refusal, Rolling, Runnable, Stage, Storage};
use crate::rollout::steps::{Evidence, LONGEST_GAP, Next, Returned, StepProgress};
use crate::rollout::verdict::Objection;
use crate::runner::HealthCheck;

/// The pause between two looks at the objects. With many it is longer, so that looking takes a tenth of the time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

impl Transition {
    fn steps(&self) -> Option<Steps> {
        self.plugin()?.spec.rollout.in_steps().ok()?
    }

    pub fn begin_steps(&mut self, candidate: Runnable, plugin: &Plugin) {
        let roster = Roster::new(&self.state.changed.take().unwrap_or_default());
        let candidate = Runnable { tried: Some(Tried::default().with(&plugin.spec)), ..candidate };
        self.state.rolling = Some(Rolling { candidate, progress: StepProgress::new(roster, None), problem: None });
        self.continue_steps(Duration::ZERO);
    }

    pub fn rollout_restored(&mut self, result: Result<(Behaviour, Roster), Problem>) {
        let Some(mut unrestored) = self.state.unrestored.take() else { return };
        match result {
            Ok((behaviour, roster)) => {
                let revision = unrestored.rollout.entry().revision();
                let tried = unrestored.rollout.tried.or_else(|| self.state.tried().cloned());
                let candidate = Runnable { revision, behaviour, tried, storage: Storage::Stored };
                let progress = StepProgress::new(roster, unrestored.rollout.roster);
                self.state.rolling = Some(Rolling { candidate, progress, problem: None });
            }
            Err(problem) if problem.is_transient => {
                unrestored.problem = Some(problem);
                self.state.unrestored = Some(unrestored);
                return self.settle(Stage::AwaitingRestore);
            }
            // The active revision then runs every object, and the candidate starts again from its trial.
            Err(_) => self.state.has_surplus = true,
        }
        self.find();
    }

    /// Whether the spec alone shows that the candidate which is rolling out is no longer asked for.
    pub fn is_candidate_withdrawn(&self, Plugin { spec, .. }: &Plugin) -> bool {
        self.state.rolling.as_ref().is_some_and(|Rolling { candidate, .. }| {
            let digest = &candidate.revision.digest;
            spec.rollout.pin.is_some()
                || spec.behaviour().revision(digest) != candidate.id()
                || !spec.module.allows(digest)
        })
    }

    pub fn found_while_rolling(&mut self, result: Result<(String, Source), Problem>) {
        let Some(Rolling { candidate, .. }) = &mut self.state.rolling else { return };
        match result {
            Ok((digest, source)) if digest == candidate.revision.digest => {
                candidate.revision.source = source;
                self.continue_steps(Duration::ZERO);
            }
            // A module that is malformed is a newer candidate all the same, and one that is not signed may not stay.
            Err(problem) if !matches!(problem.reason, PluginReason::InvalidModule | PluginReason::Unverified) => {
                self.pause_steps(problem)
            }
            Ok(_) | Err(_) => self.state.stage = Stage::Returning,
        }
    }

    /// Leaves every object where it is, while it is not known what the Plugin asks for.
    pub fn pause_steps(&mut self, problem: Problem) {
        self.state.rolling.iter_mut().for_each(|rolling| rolling.progress.stop_timers());
        self.conclude(Err(Refusal { revision: None, problem, is_objection: false }));
    }

    /// Looks at the objects after a pause, unless the Plugin is suspended or no longer has steps.
    fn continue_steps(&mut self, pause: Duration) {
        let (steps, is_suspended) = (self.steps(), self.plugin().is_some_and(|plugin| plugin.spec.suspend));
        let Some(rolling) = &mut self.state.rolling else { return };
        (self.state.answer, self.state.stage) = (Answer::Pending, Stage::Rolling);
        match steps {
            None => self.finish_steps(),
            Some(_) if is_suspended => rolling.progress.stop_timers(),
            Some(steps) => self.effects.push(Effect::CheckHealth {
                pause,
                candidate: rolling.candidate.id().into(),
                first: steps.first,
            }),
        }
    }

    fn finish_steps(&mut self) {
        if let Some(Rolling { candidate, .. }) = &self.state.rolling {
            self.conclude(Ok(candidate.clone()));
        }
    }

    pub fn health_checked(&mut self, result: Result<HealthCheck, Problem>) {
        let (steps, active) = (self.steps(), self.state.running().map(|active| active.id().to_owned()));
        let (Some(steps), Some(active), Some(rolling)) = (steps, active, &mut self.state.rolling) else { return };
        let check = match result {
            Ok(check) => check,
            Err(problem) => {
                rolling.problem = Some(problem);
                return self.continue_steps(PAUSE_AFTER_FAILURE);
            }
        };
        let (candidate, returned) = (rolling.candidate.id(), self.state.returned.as_ref());
        let evidence = Evidence { steps: &steps, active: &active, candidate, returned, check: &check, now: self.now };
        match rolling.progress.judge(&evidence) {
            Next::Wait => {
                rolling.problem = None;
                self.continue_steps(((self.now - check.began) * 9).clamp(SHORTEST_PAUSE, LONGEST_GAP / 2));
            }
            Next::Change(roster) => {
                let roster = Arc::new(roster);
                self.enter(Stage::StoringRoster(roster.clone()), Effect::StoreRoster(roster));
            }
            Next::Finish => self.finish_steps(),
            Next::RollBack(failures) => self.roll_back(failures),
        }
    }

    pub fn roster_stored(&mut self, roster: Arc<Roster>, result: Result<String, Problem>) {
        let Some(rolling) = &mut self.state.rolling else { return };
        rolling.problem = result.clone().err();
        match result {
            Ok(digest) => self.state.stage = Stage::Moving(roster, digest),
            Err(_) => self.continue_steps(PAUSE_AFTER_FAILURE),
        }
    }

    pub fn move_objects(&mut self, roster: Arc<Roster>, digest: String) {
        let Some(rolling) = &mut self.state.rolling else { return };
        rolling.progress.apply(roster, digest, self.now);
        self.delete_surplus();
        self.continue_steps(SHORTEST_PAUSE);
    }

    fn roll_back(&mut self, count: usize) {
        let (Some(plugin), Some(Rolling { candidate, progress, .. })) = (self.plugin(), &self.state.rolling) else {
            return;
        };
        let (revision, step, moved) =
            (candidate.revision.clone(), progress.roster.step, progress.roster.moved().max(count));
        let mut named: Vec<_> = progress.failures.values().cloned().collect();
        named.sort();
        named.extend((count > named.len()).then(|| format!("and {} more", count - named.len())));
        let message = format!(
            "revision {} was rolled back in step {step}, where {count} of {moved} moved objects failed: {}. Push a mended \
             revision. To try this one again, change anything in spec.rollout, such as the deadline",
            revision.revision,
            named.join("; ")
        );
        self.state.objections.add(Objection {
            revision: revision.revision.clone(),
            reason: PluginReason::RolledBack,
            message,
            objects: None,
            losses: None,
            sends: 0,
            rollout: Some(plugin.spec.rollout.fingerprint()),
        });
        self.state.answer = self.standing_rollback(&revision).map_or(Answer::Pending, Answer::Refused);
        self.state.stage = Stage::Returning;
    }

    /// The refusal of a revision that was rolled back, unless `spec.rollout` has been edited since or pins it.
    pub fn standing_rollback(&self, revision: &Revision) -> Option<Refusal> {
        let (rollout, objection) =
            (&self.plugin()?.spec.rollout, self.state.objections.rollback_of(&revision.revision)?);
        let problem = PluginReason::RolledBack.lasting(&objection.message);
        let stands = rollout.pin.is_none() && objection.rollout == Some(rollout.fingerprint());
        stands.then(|| Refusal { revision: Some(revision.clone()), problem, is_objection: true })
    }

    pub fn return_objects(&mut self) {
        let Some(Rolling { progress, .. }) = self.state.rolling.take() else { return };
        let moved = progress.roster.members.iter().filter(|(_, member)| member.state != MemberState::Waiting);
        // A candidate that is replaced before it has moved anything must not hide what the one before it gave back.
        if progress.stored_as.is_some() {
            self.state.returned = Some(Returned { objects: moved.map(|(id, _)| *id).collect(), at: self.now });
        }
        self.delete_surplus();
        self.state.failures = 0;
        self.begin_attempt();
    }
}
