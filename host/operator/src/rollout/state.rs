//! All that is known of one Plugin's revisions. It is plain data: modules are named by digest, and the driver keeps them.

use std::sync::Arc;

use tenon_core::spec::{
    Behaviour, ObjectId, PluginReason, Problem, Revision, RolloutStatus, Roster, Status, Stored, Tried,
};
use tenon_core::{Plugin, Version};
use tokio::time::Instant;

use super::objections::Objections;
use super::steps::{Returned, StepProgress};

/// What a Plugin asks for. Any change to it starts a new attempt.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The Plugin's name and spec.
    pub plugin: Arc<Plugin>,
    /// Its generation.
    pub generation: Option<i64>,
    /// The version of the ConfigMap that holds its module, if there is one.
    pub config_map: Option<Version>,
    /// A fingerprint of the keys of `spec.verify`, once they have been read.
    pub keys: Option<String>,
}

impl Request {
    /// Whether an image that was pulled and checked for the one request will do for the other.
    pub fn has_same_image(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.plugin.spec, &other.plugin.spec);
        (&ours.image, &ours.verify, &self.keys) == (&theirs.image, &theirs.verify, &other.keys)
    }
}

/// A revision with all that it takes to run it, but for the compiled module.
#[derive(Clone, Debug, PartialEq)]
pub struct Runnable {
    /// Its id, and its module's digest and source.
    pub revision: Revision,
    /// Its `config` and `reconciles`.
    pub behaviour: Behaviour,
    /// The grants that it was tried under. It is `None` for a candidate, or if an older host kept no note.
    pub tried: Option<Tried>,
    /// Whether a restart could go back to it.
    pub storage: Storage,
}

impl Runnable {
    /// The id of the revision.
    pub fn id(&self) -> &str {
        &self.revision.revision
    }
}

/// Whether a revision has a copy in the host's namespace.
#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// It has.
    Stored,
    /// It has none yet.
    Pending,
    /// Storing it failed.
    Failed(Problem),
}

/// The last revision that was accepted.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LastGood {
    /// There has never been one.
    #[default]
    None,
    /// An earlier host ran it, and this host has not restored it.
    Missing {
        /// Its entry in the history.
        entry: Stored,
        /// The grants that it was tried under.
        tried: Option<Tried>,
        /// Why the last try to restore it failed, if there has been one.
        problem: Option<Problem>,
    },
    /// It is running.
    Running(Runnable),
}

/// A candidate that runs some of the objects, beside [`LastGood::Running`]. It outlasts the attempts that find it again.
#[derive(Clone, Debug, PartialEq)]
pub struct Rolling {
    /// The revision.
    pub candidate: Runnable,
    /// Which objects it runs, and how they fare.
    pub progress: StepProgress,
    /// Why the next objects cannot move, if storing their roster has failed.
    pub problem: Option<Problem>,
}

/// A rollout in steps that an earlier host began. No object is run until it is known which revision runs it.
#[derive(Clone, Debug, PartialEq)]
pub struct Unrestored {
    /// What that host left in the status.
    pub rollout: RolloutStatus,
    /// Why the last try to restore it failed, if there has been one.
    pub problem: Option<Problem>,
}

/// Where the revision that is asked for is in its life.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Stage {
    /// Nothing has been asked for yet.
    #[default]
    Idle,
    /// The last good revision is being restored first, so that a candidate has something to be compared with.
    Restoring,
    /// The candidate and the roster of an earlier host's rollout are being restored.
    RestoringRollout,
    /// The API server did not hand over what is being restored. Nothing else is tried until it does.
    AwaitingRestore,
    /// The active revision has no stored copy, and that is being mended first.
    StoringActive,
    /// The module is being read from its source. With a problem, the pinned revision's stored copy had that problem.
    Finding(Option<Problem>),
    /// The pinned revision is being read from its stored copy.
    FindingPinned,
    /// It has been found, and is being compiled.
    Compiling(Runnable),
    /// It is being compared with the active revision on every object.
    OnTrial(Runnable),
    /// It has passed, and is being stored.
    Storing(Runnable),
    /// The active revision stays, but is on trial under new grants. This holds what became of the revision asked for.
    TryingGrants(Box<Result<Runnable, Refusal>>),
    /// It runs the objects that have moved, and their health is being watched.
    Rolling,
    /// More objects are to move, and this roster of them is being stored.
    StoringRoster(Arc<Roster>),
    /// They move once the Plugin's status names the roster by this digest, so that a restart cannot move them back.
    Moving(Arc<Roster>, String),
    /// The moved objects go back once the Plugin's status no longer has the rollout, for the same reason.
    Returning,
    /// It takes over once the Plugin's status names it, so that a restart cannot go back past it.
    Accepted(Runnable),
    /// The source does not hold the module that `spec.module` names.
    AwaitingModule,
    /// It would delete more than `rollout.maxDeletes` allows.
    AwaitingApproval,
    /// It failed its trial, was rolled back, or could not be found, compiled or stored.
    Refused,
    /// It is running.
    Active,
    /// It is running because `rollout.pin` names it. The source is read only afterwards, to say what the pin hides.
    Pinned,
}

/// Why the revision that is asked for is not running.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// The revision, unless there was no module to make one of.
    pub revision: Option<Revision>,
    /// What the status says.
    pub problem: Problem,
    /// Whether a trial found something against the revision itself.
    pub is_objection: bool,
}

impl Refusal {
    /// Whether nothing will improve until a person acts.
    pub fn needs_person(&self) -> bool {
        self.is_objection || !self.problem.is_transient || self.problem.reason == PluginReason::Unverified
    }
}

/// What the last attempt at the present request came to. It stands while the request is tried again.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Answer {
    /// No attempt has ended yet.
    #[default]
    Pending,
    /// The revision was accepted.
    Accepted,
    /// It was not.
    Refused(Refusal),
}

/// When the next attempt at the same request begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retry {
    /// Not before this.
    pub at: Instant,
    /// Whether it also waits until something has changed that the last attempt depended on.
    pub needs_change: bool,
}

/// The state of one Plugin's rollout.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    /// What runs.
    pub last_good: LastGood,
    /// How far the revision that is asked for has come.
    pub stage: Stage,
    /// The rollout in steps that is under way.
    pub rolling: Option<Rolling>,
    /// One that is yet to be restored.
    pub unrestored: Option<Unrestored>,
    /// The objects whose plans the candidate changes, from the end of its trial until it begins to roll out in steps.
    pub changed: Option<Arc<[ObjectId]>>,
    /// The objects that the last rollout gave back.
    pub returned: Option<Returned>,
    /// What is asked for.
    pub request: Option<Request>,
    /// The verdict on that.
    pub answer: Answer,
    /// While a pin holds, the id of the revision that would be the candidate without it, if that is known.
    pub behind_pin: Option<String>,
    /// The latest accepted revisions, the latest first.
    pub history: Vec<Stored>,
    /// Whether a revision has left the history, and its stored copy is yet to be deleted.
    pub has_surplus: bool,
    /// What trials have found against revisions. That outlasts other candidates, and any trouble in between.
    pub objections: Objections,
    /// Why the active revision's trial under new grants must be repeated, where `answer` is about another revision.
    pub grants_problem: Option<Problem>,
    /// When the latest attempt began.
    pub started: Option<Instant>,
    /// Whether something has changed since then that the attempt depended on.
    pub has_dependency_changed: bool,
    /// When to try again, if at all.
    pub retry: Option<Retry>,
    /// How many attempts in a row have ended in trouble.
    pub failures: u32,
}

impl State {
    /// The revision that runs the objects.
    pub fn running(&self) -> Option<&Runnable> {
        match &self.last_good {
            LastGood::Running(running) => Some(running),
            LastGood::None | LastGood::Missing { .. } => None,
        }
    }

    /// The revision that selects the objects, and runs all that have not moved to [`Self::canary`].
    pub fn in_charge(&self) -> Option<&Runnable> {
        match &self.rolling {
            _ if self.unrestored.is_some() => None,
            Some(rolling) if rolling.progress.roster.is_last_step => Some(&rolling.candidate),
            // With nothing running there is nothing to go back past, so a first revision need not wait for the status.
            _ => self.running().or(self.accepted()),
        }
    }

    /// The candidate and its roster, while a rollout has not reached its last step.
    pub fn canary(&self) -> Option<(&Runnable, &Arc<Roster>)> {
        let Rolling { candidate, progress, .. } = self.rolling.as_ref()?;
        (!progress.roster.is_last_step).then_some((candidate, &progress.roster))
    }

    /// The revision that waits for the status to name it.
    pub fn accepted(&self) -> Option<&Runnable> {
        if let Stage::Accepted(accepted) = &self.stage { Some(accepted) } else { None }
    }

    /// Whether the candidate has passed its trial, and is to roll out in steps.
    pub fn is_to_roll(&self) -> bool {
        self.changed.is_some()
    }

    /// Whether something takes effect once the status is stored.
    pub fn awaits_status(&self) -> bool {
        matches!(self.stage, Stage::Accepted(_) | Stage::Moving(..) | Stage::Returning)
    }

    /// The rollout in steps, unless it is just ending.
    pub fn ongoing(&self) -> Option<&Rolling> {
        self.rolling.as_ref().filter(|_| !matches!(self.stage, Stage::Accepted(_) | Stage::Returning))
    }

    fn rollout_status(&self) -> Option<RolloutStatus> {
        let Rolling { candidate, progress, .. } = self.ongoing()?;
        let (roster, stored_as) = match &self.stage {
            Stage::Moving(roster, digest) => (roster, Some(digest)),
            _ => (&progress.roster, progress.stored_as.as_ref()),
        };
        let Stored { revision, digest, spec_digest, source, .. } =
            Stored::of(&candidate.revision, &candidate.behaviour);
        let (step, moved, changed) = (roster.step.max(1), roster.moved() as u32, roster.changed);
        let tried = candidate.tried.clone().filter(|tried| Some(tried) != self.tried());
        Some(RolloutStatus {
            revision,
            step,
            moved,
            changed,
            digest,
            spec_digest,
            source,
            tried,
            roster: stored_as.cloned(),
        })
    }

    /// Why the revision that is asked for is not running, if it has been refused.
    pub fn refusal(&self) -> Option<&Refusal> {
        if let Answer::Refused(refusal) = &self.answer { Some(refusal) } else { None }
    }

    /// Whether what is asked for now has had no verdict yet.
    pub fn is_deciding(&self) -> bool {
        self.answer == Answer::Pending
    }

    /// Whether `rollout.pin` is set.
    pub fn is_pinned(&self) -> bool {
        self.request.as_ref().is_some_and(|request| request.plugin.spec.rollout.pin.is_some())
    }

    /// The id of the revision that the spec asks for, while a pin keeps another one running.
    pub fn hidden_by_pin(&self) -> Option<&str> {
        let pin = self.request.as_ref()?.plugin.spec.rollout.pin.as_deref()?;
        self.behind_pin.as_deref().filter(|asked_for| *asked_for != pin)
    }

    /// Why the last good revision is not running, if a try to restore it, or its rollout, has failed.
    pub fn restore_problem(&self) -> Option<&Problem> {
        match &self.last_good {
            LastGood::Missing { problem, .. } => problem.as_ref(),
            _ => self.unrestored.as_ref()?.problem.as_ref(),
        }
    }

    /// Whether it is not yet known if the last good revision can run. The status must go on naming it meanwhile.
    pub fn awaits_restore(&self) -> bool {
        let has_had_no_verdict = self.is_deciding() && self.stage == Stage::Restoring;
        has_had_no_verdict || self.stage == Stage::AwaitingRestore || self.unrestored.is_some()
    }

    /// The grants that the revision which the status names was tried under.
    pub fn tried(&self) -> Option<&Tried> {
        match (self.accepted(), &self.last_good) {
            (Some(runnable), _) | (None, LastGood::Running(runnable)) => runnable.tried.as_ref(),
            (None, LastGood::Missing { tried, .. }) => tried.as_ref(),
            (None, LastGood::None) => None,
        }
    }

    /// Puts into the status all that a later host needs to go on from here.
    pub fn record_in(&self, status: &mut Status) {
        status.active = self.accepted().or(self.running()).map(|active| active.revision.clone());
        status.missing = match &self.last_good {
            LastGood::Missing { entry, .. } if status.active.is_none() => Some(entry.revision.clone()),
            _ => None,
        };
        let rolling = self.ongoing().map(|rolling| rolling.candidate.revision.clone());
        status.candidate = self.refusal().map_or(rolling, |refusal| refusal.revision.clone());
        status.rollout = self.rollout_status();
        status.hidden_by_pin = self.hidden_by_pin().map(str::to_owned);
        status.history.clone_from(&self.history);
        status.refused = self.objections.for_status();
        status.tried = self.tried().cloned();
    }

    /// When the machine next wants to hear that time has passed.
    pub fn timer(&self) -> Option<Instant> {
        self.retry.filter(|retry| !retry.needs_change || self.has_dependency_changed).map(|retry| retry.at)
    }

    /// The revisions whose modules are still needed.
    pub fn in_use(&self) -> impl Iterator<Item = &Runnable> {
        let candidate = match &self.stage {
            Stage::Compiling(it) | Stage::OnTrial(it) | Stage::Storing(it) | Stage::Accepted(it) => Some(it),
            _ => None,
        };
        candidate.into_iter().chain(self.running()).chain(self.rolling.as_ref().map(|rolling| &rolling.candidate))
    }
}
