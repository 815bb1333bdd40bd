//! How a run ended, and what its queue should do next.

use std::time::Duration;

use tenon_core::Version;
use tenon_core::decide::status::Verdict;

use crate::write::stop::Halt;

/// How a run ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    /// The run came to a verdict on the object, which its status and Events show.
    Judged(Verdict),
    /// The cluster changed under the run, so it must be repeated.
    Stale,
    /// The object is paused, there is no module to run, or its deletion waits for its children.
    Skipped,
    /// The object is no longer the plugin's concern.
    #[default]
    Released,
}

/// What a run tells its queue.
#[derive(Default)]
pub struct Finished {
    /// How the run ended.
    pub ending: Ending,
    /// Whether an Event failed with a transient error, so that the run should be tried again.
    pub owes_event: bool,
    /// When to run the object again even if nothing wakes it.
    pub requeue_after: Option<Duration>,
    /// How long a flapping object must wait for its next run.
    pub cool_down: Option<Duration>,
    /// The versions made by writes that cannot change the plan. Seeing them is no reason to run again.
    pub echoes: Vec<Version>,
    /// How many requests changed something.
    pub writes: usize,
    /// The time that the plugin took, or `None` if it was not called.
    pub guest_time: Option<Duration>,
}

impl From<Halt> for Ending {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Stale => Self::Stale,
            Halt::Failed(fault) => Self::Judged(Verdict::Host(fault)),
        }
    }
}

impl From<Ending> for Finished {
    fn from(ending: Ending) -> Self {
        Self { ending, ..Self::default() }
    }
}
