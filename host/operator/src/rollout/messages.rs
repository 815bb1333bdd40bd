//! What the machine and its driver say to each other: inputs go in, and effects come out.

use tenon_core::spec::{Behaviour, Problem, Revision, Source, Status, Stored};

use super::state::{Request, Runnable};
use super::verdict::{Terms, Verdict};

/// Something that the machine is told.
#[derive(Clone, Debug)]
pub enum Input {
    /// The host has begun to serve the Plugin, which has this status and this `rollout.pin`. It is the first input.
    Started(Box<Status>, Option<String>),
    /// This is what the Plugin asks for now.
    Requested(Request),
    /// [`Effect::Restore`] has ended.
    Restored(Result<Behaviour, Problem>),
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
    /// Delete the stored revisions that are not in this history. Nothing reports back.
    DeleteAllBut(Vec<Stored>),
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
            Self::DeleteAllBut(_) => |_| Input::Tick,
        }
    }
}
