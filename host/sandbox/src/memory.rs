//! Keeps one call within its Plugin's memory limit, and all calls together within a budget.
//!
//! Most calls need little, and get that with no wait. A call that needs more first reserves its whole limit. It holds
//! none of the budget while it waits, and never waits again, so no two calls can wait for each other.

use tenon_core::units::show_bytes;
use tenon_core::{Fault, Reason};
use tokio::sync::OwnedSemaphorePermit;

use crate::limits::CALLS_AT_ONCE;
use crate::slots::CallSlots;

/// What the host assumes when it is not told its container's memory limit. It is the chart's default.
pub const DEFAULT_CONTAINER_MEMORY: usize = 3 << 30;
const MEBIBYTE: usize = 1 << 20;
/// An ordinary call of a plugin in Rust needs less than this, so it waits for no reservation even in a small container.
const SMALL_CALL: usize = 2 * MEBIBYTE;

/// The memory of all guests together. Clones share it.
#[derive(Clone)]
pub(crate) struct MemoryBudget {
    /// One slot for each mebibyte that can be reserved.
    pub mebibytes: CallSlots,
    /// How many bytes that is.
    pub reservable: usize,
    /// What each call may use with no reservation.
    unreserved: usize,
}

impl MemoryBudget {
    /// Half of the container can be reserved, and another eighth is shared out among the calls that can run at once.
    pub fn for_container(bytes: usize) -> Self {
        let mebibytes = (bytes / 2 / MEBIBYTE).clamp(1, u32::MAX as usize);
        Self {
            mebibytes: CallSlots::new(mebibytes),
            reservable: mebibytes * MEBIBYTE,
            unreserved: (bytes / 8 / CALLS_AT_ONCE).max(SMALL_CALL),
        }
    }

    /// Refuses a limit that could never be reserved.
    pub fn check(&self, limit: usize) -> Result<(), String> {
        if limit <= self.reservable {
            return Ok(());
        }
        let (limit, reservable) = (show_bytes(limit), show_bytes(self.reservable));
        Err(format!(
            "spec.limits.memory is {limit}, and all plugins together may reserve only {reservable}, which is half of the \
             host's memory limit. So nothing runs: lower spec.limits.memory, or raise the chart's resources.limits.memory \
             or the host's --memory-limit"
        ))
    }
}

/// The memory of one instance.
pub(crate) struct CallMemory {
    pub budget: MemoryBudget,
    /// The Plugin's slots, unless the instance only shows whether the module starts.
    plugin: Option<CallSlots>,
    limit: usize,
    used: usize,
    reservation: Option<OwnedSemaphorePermit>,
}

impl CallMemory {
    pub fn new(budget: &MemoryBudget, plugin: Option<&CallSlots>, limit: usize) -> Self {
        let limit = limit.min(budget.reservable);
        Self { budget: budget.clone(), plugin: plugin.cloned(), limit, used: 0, reservation: None }
    }

    /// Counts more memory. Gives whether [`Self::reserve`] must be awaited before the guest gets it.
    pub fn grow(&mut self, bytes: usize) -> Result<bool, Fault> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.limit {
            let limit = show_bytes(self.limit);
            return Err(
                Reason::OutOfMemory.because(format!("the plugin needs more than {limit}: raise spec.limits.memory"))
            );
        }
        Ok(self.used > self.budget.unreserved && self.reservation.is_none())
    }

    /// Only one call of each Plugin is in the queue at a time, so that Plugins take turns.
    pub async fn reserve(&mut self) {
        let _turn = match &self.plugin {
            Some(plugin) => Some(plugin.turn_to_reserve().await),
            None => None,
        };
        self.reservation = self.budget.mebibytes.acquire_many(self.limit.div_ceil(MEBIBYTE) as u32).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn only_a_call_past_its_share_reserves_and_a_limit_past_the_budget_is_refused() {
        let budget = MemoryBudget::for_container(DEFAULT_CONTAINER_MEMORY);
        let mut memory = CallMemory::new(&budget, None, 64 << 20);
        assert_eq!([3 << 20, 1].map(|bytes| memory.grow(bytes).unwrap()), [false, true]);
        assert_eq!(memory.grow(61 << 20).unwrap_err().reason, Reason::OutOfMemory);
        assert_eq!(budget.check(tenon_core::spec::MAX_MEMORY), Ok(()));
        assert!(MemoryBudget::for_container(1 << 30).check(513 << 20).unwrap_err().contains("only 512"));
    }

    #[tokio::test]
    async fn plugins_take_turns_and_a_large_call_is_not_overtaken_for_ever() {
        let (budget, order) = (MemoryBudget::for_container(128 << 20), Arc::new(Mutex::new(String::new())));
        let mut blocker = CallMemory::new(&budget, None, 64 << 20);
        blocker.reserve().await;
        let mut calls = tokio::task::JoinSet::new();
        for (name, limit, count) in [('a', 40 << 20, 3), ('b', 64 << 20, 2)] {
            let slots = CallSlots::default();
            for _ in 0..count {
                let (mut memory, order) = (CallMemory::new(&budget, Some(&slots), limit), order.clone());
                calls.spawn(async move {
                    memory.reserve().await;
                    order.lock().push(name);
                    tokio::task::yield_now().await;
                });
            }
        }
        tokio::task::yield_now().await;
        drop(blocker);
        calls.join_all().await;
        assert_eq!(*order.lock(), "ababa");
    }
}
