//! Remembers one object's recent sends, so that an identical one is repeated only after a back-off.

use std::collections::HashSet;
use std::time::Duration;

use tenon_core::Fault;

const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(300);

/// How the latest try of one send went.
#[derive(Clone)]
pub struct Attempt {
    identity: u64,
    /// How often it has been tried while plan after plan asked for it.
    tries: u32,
    /// How many of those tries the server accepted.
    pub accepted: u32,
    /// When it may be tried again, as the time since the Unix epoch.
    pub not_before: Duration,
    /// `None` if the server accepted it.
    pub failure: Option<Fault>,
}

/// The sends that an object's latest plan asked for and that have been tried. A plan has at most 100.
#[derive(Clone, Default)]
pub struct SendLog(Box<[Attempt]>);

impl SendLog {
    /// Whether no send has been tried that the plan still asks for.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The latest try of this send.
    pub fn attempt(&self, identity: u64) -> Option<&Attempt> {
        self.0.iter().find(|attempt| attempt.identity == identity)
    }

    /// Forgets the sends that are no longer planned, so that the same one is made at once when it is next needed.
    pub fn retain(&mut self, planned: &HashSet<u64>) {
        self.0 = std::mem::take(&mut self.0).into_iter().filter(|it| planned.contains(&it.identity)).collect();
    }

    /// Notes a try that ended at `now`.
    pub fn note(&mut self, identity: u64, now: Duration, failure: Option<Fault>) {
        let (tries, accepted) = self.attempt(identity).map_or((0, 0), |earlier| (earlier.tries, earlier.accepted));
        let not_before = now + LONGEST_BACK_OFF.min(FIRST_BACK_OFF * (1 << tries.min(20)));
        let accepted = accepted.saturating_add(failure.is_none().into());
        let attempt = Attempt { identity, tries: tries.saturating_add(1), accepted, not_before, failure };
        let others = std::mem::take(&mut self.0).into_iter().filter(|other| other.identity != identity);
        self.0 = others.chain([attempt]).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_for_each_send_by_itself_until_a_plan_leaves_that_send_out() {
        let mut log = SendLog::default();
        let wait_after = |log: &mut SendLog, identity| {
            log.note(identity, Duration::ZERO, None);
            log.attempt(identity).unwrap().not_before.as_secs()
        };
        let waits: Vec<_> = (0..11).map(|_| wait_after(&mut log, 1)).collect();
        assert_eq!(waits, [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
        assert_eq!(wait_after(&mut log, 2), 1);
        log.retain(&HashSet::from([2]));
        assert_eq!((wait_after(&mut log, 1), wait_after(&mut log, 2)), (1, 2));
    }

    #[test]
    fn a_try_that_failed_does_not_count_as_accepted() {
        let (mut log, failure) = (SendLog::default(), Some(tenon_core::Reason::SendFailed.because("no connection")));
        for failure in [failure.clone(), failure.clone(), failure, None] {
            log.note(1, Duration::ZERO, failure);
        }
        assert_eq!(log.attempt(1).unwrap().accepted, 1);
    }
}
