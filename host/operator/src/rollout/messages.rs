//! What the machine and its driver say to each other: inputs go in, and effects come out.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::Selector;
use tenon_core::spec::{Behaviour, Problem, Revision, Roster, Source, Status, Stored};

use super::state::{Request, Runnable};
use super::verdict::{Terms, Verdict};
use crate::runner::HealthCheck;

/// Something that the machine is told.
#[derive(Clone, Debug)]
pub enum Input {
    /// The host has begun to serve the Plugin, which has this status and this `rollout.pin`. It is the first input.
    Started(Box<Status>, Option<String>),
    /// This is what the Plugin asks for now.
    Requested(Request),
    /// [`Effect::Restore`] has ended.
    Restored(Result<Behaviour, Problem>),
    /// [`Effect::RestoreRollout`] has ended.
    RolloutRestored(Result<(Behaviour, Roster), Problem>),
    /// [`Effect::Find`] has ended, with the module's digest and source.
    Found(Result<(String, Source), Problem>),
    /// [`Effect::FindStored`] has ended.
    FoundStored(Result<(Revision, Behaviour), Problem>),
    /// [`Effect::Compile`] has ended.
    Compiled(Result<(), Problem>),
    /// [`Effect::Try`] has ended.
    Tried(Verdict),
    /// [`Effect::Store`] has ended.
    Stored(Result<(), Problem>),
    /// [`Effect::CheckHealth`] has ended.
    HealthChecked(Result<HealthCheck, Problem>),
    /// [`Effect::StoreRoster`] has ended, with the roster's digest.
    RosterStored(Result<String, Problem>),
    /// The Plugin's status now says what the state does.
    Published,
    /// An input of an object that stood in the candidate's way has changed, or a kind has, or a stored revision has.
    DependencyChanged,
    /// Time has passed.
    Tick,
}

/// Something that the machine asks its driver to do.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Read this revision from its stored copy, and compile it.
    Restore(Stored),
    /// Do the same for a rollout's candidate, and read the roster that has this digest.
    RestoreRollout(Stored, String),
    /// Read the module from the Plugin's image, ConfigMap or bundle.
    Find,
    /// Read this revision from its stored copy.
    FindStored(Stored),
    /// Compile the module with this digest, which has just been found.
    Compile(String),
    /// Compare the candidate with the running revision on every object.
    Try(Box<Runnable>, Terms),
    /// Store this revision.
    Store(Box<Runnable>),
    /// Look at the health of every object.
    CheckHealth {
        /// How long to wait first.
        pause: Duration,
        /// The id of the revision that is rolling out.
        candidate: String,
        /// `rollout.first`.
        first: Selector,
    },
    /// Store this roster.
    StoreRoster(Arc<Roster>),
    /// Delete all that is stored but the revisions with these ids, and the roster with this digest. Nothing reports back.
    DeleteAllBut(Vec<String>, Option<String>),
}

impl Effect {
    /// Makes the input which says that this effect could not be carried out.
    pub fn failure(&self) -> fn(Problem) -> Input {
        match self {
            Self::Restore(_) => |problem| Input::Restored(Err(problem)),
            Self::Find => |problem| Input::Found(Err(problem)),
            Self::FindStored(_) => |problem| Input::FoundStored(Err(problem)),
            Self::Compile(_) => |problem| Input::Compiled(Err(problem)),
            Self::Try(..) => |problem| Input::Tried(Verdict::Inconclusive(problem)),
            Self::Store(_) => |problem| Input::Stored(Err(problem)),
            Self::RestoreRollout(..) => |problem| Input::RolloutRestored(Err(problem)),
            Self::CheckHealth { .. } => |problem| Input::HealthChecked(Err(problem)),
            Self::StoreRoster(_) => |problem| Input::RosterStored(Err(problem)),
            Self::DeleteAllBut(..) => |_| Input::Tick,
        }
    }
}
