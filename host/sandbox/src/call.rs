//! What goes into one call of a plugin, and what comes out.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tenon_core::Fault;
use tenon_core::plan::{Outcome, Plan};

use crate::reads::Reader;
use crate::slots::CallSlots;

/// Which of a plugin's two functions to call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Export {
    /// For an object that exists.
    Reconcile,
    /// For an object that is being deleted.
    Finalize,
}

/// The clock and the random seed: all that a guest can learn besides its arguments and reads. The same moment repeats
/// a call exactly.
#[derive(Clone, Copy)]
pub struct Moment {
    /// The time that the guest sees throughout the call.
    pub since_epoch: Duration,
    /// Where the guest's random bytes come from.
    pub seed: [u8; 32],
}

impl Moment {
    /// The real time, and a fresh secure seed.
    pub fn now() -> Self {
        Self { since_epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), seed: rand::random() }
    }
}

/// The arguments and the limits of one call.
pub struct Call<'a> {
    /// The function to call.
    pub export: Export,
    /// The reconciled object, as JSON.
    pub object: &'a str,
    /// The Plugin's `spec.config`, as JSON.
    pub config: &'a str,
    /// What answers the guest's reads.
    pub reader: Arc<dyn Reader>,
    /// The guest's clock and seed.
    pub moment: Moment,
    /// The Plugin's slots. The call takes one for as long as it has an instance.
    pub slots: &'a CallSlots,
    /// The most guest time that it may take. Waiting for a read or a slot does not count.
    pub timeout: Duration,
    /// The most bytes of memory that it may use.
    pub memory: usize,
}

/// How a call ended.
pub struct Called<T = Outcome> {
    /// What the guest returned, or why it was stopped.
    pub result: Result<T, Fault>,
    /// What the guest had planned by then. Nothing in it is checked yet.
    pub plan: Plan,
    /// What the guest printed, a panic's text included.
    pub output: String,
    /// The time that counted against [`Call::timeout`].
    pub guest_time: Duration,
}
