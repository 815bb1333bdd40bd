//! When each of one plugin's objects runs next. It holds at most one entry for each object, and does no I/O.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;
use std::time::{Duration, Instant};

use tenon_core::Version;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// Stale runs in a row that are repeated at once. Later ones wait a little, so that a busy object cannot spin the host.
const FREE_REPEATS: u32 = 3;
/// Wakes noted one by one during a run. Past that, the run is simply repeated.
const NOTED_WAKES: usize = 4096;

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Queued(Instant),
    /// With the versions that woke it meanwhile. `None` stands for a wake that has no version.
    Running(Vec<Option<Version>>),
}

#[derive(Default)]
struct Slot {
    state: State,
    timer: Option<Instant>,
    resting_until: Option<Instant>,
    failures: u32,
    repeats: u32,
}

/// What follows a run.
#[derive(Default)]
pub struct Sequel {
    pub is_stale: bool,
    pub retry: bool,
    /// Whether to forget the object, unless it was woken meanwhile.
    pub is_done: bool,
    pub timer: Option<Duration>,
    pub rest: Option<Duration>,
    pub echoes: Vec<Version>,
}

pub struct Queue<K> {
    slots: HashMap<K, Slot>,
    waiting: VecDeque<K>,
    timers: BTreeSet<(Instant, K)>,
}

impl<K: Clone + Hash + Ord> Queue<K> {
    pub fn new() -> Self {
        Self { slots: HashMap::new(), waiting: VecDeque::new(), timers: BTreeSet::new() }
    }

    pub fn depth(&self) -> usize {
        self.waiting.len()
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    /// `cause` is the version of the object that changed. A resting object runs when its rest is over.
    /// Returns whether it was idle, so that there is something new to start or to wait for.
    pub fn wake(&mut self, key: &K, cause: Option<&Version>, now: Instant) -> bool {
        let slot = self.slots.entry(key.clone()).or_default();
        let was_idle = matches!(slot.state, State::Idle);
        match (&mut slot.state, slot.resting_until.filter(|until| *until > now)) {
            (State::Queued(_), _) => {}
            (State::Running(causes), _) if causes.len() >= NOTED_WAKES => causes[0] = None,
            (State::Running(causes), _) => causes.push(cause.cloned()),
            (State::Idle, Some(until)) => self.set_timer(key, Some(until)),
            (State::Idle, None) => {
                slot.state = State::Queued(now);
                self.waiting.push_back(key.clone());
                self.set_timer(key, None);
            }
        }
        was_idle
    }

    /// For what a person asked for, which need not wait behind a flapping object's rest.
    pub fn end_rest(&mut self, key: &K) {
        self.slots.get_mut(key).into_iter().for_each(|slot| slot.resting_until = None);
    }

    pub fn fire_timers(&mut self, now: Instant) {
        while let Some((_, key)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.set_timer(&key, None);
            self.wake(&key, None, now);
        }
    }

    /// The next object to run, and how long it waited.
    pub fn start(&mut self, now: Instant) -> Option<(K, Duration)> {
        let key = self.waiting.pop_front()?;
        let state = std::mem::replace(&mut self.slots.get_mut(&key)?.state, State::Running(Vec::new()));
        Some((key, if let State::Queued(since) = state { now - since } else { Duration::ZERO }))
    }

    /// Returns whether the object is still known.
    pub fn finish(&mut self, key: &K, sequel: Sequel, now: Instant) -> bool {
        let Some(slot) = self.slots.get_mut(key) else { return false };
        let is_news = |cause: &Option<Version>| cause.as_ref().is_none_or(|version| !sequel.echoes.contains(version));
        let was_woken = matches!(std::mem::take(&mut slot.state), State::Running(causes) if causes.iter().any(is_news));
        if sequel.is_done && !was_woken {
            self.slots.remove(key);
            return false;
        }
        slot.repeats = if sequel.is_stale { slot.repeats + 1 } else { 0 };
        let pause = slot
            .repeats
            .checked_sub(FREE_REPEATS + 1)
            .map(|extra| doubled(Duration::from_millis(10), extra, Duration::from_secs(2)));
        slot.resting_until = sequel.rest.max(pause).map(|rest| now + rest);
        let retry = sequel.retry.then(|| doubled(FIRST_RETRY, slot.failures, LONGEST_RETRY));
        if !sequel.is_stale {
            slot.failures = if sequel.retry { slot.failures.saturating_add(1) } else { 0 };
        }
        // A flapping object runs again after its rest, to find out whether it has calmed down.
        let timer = [sequel.timer, retry, sequel.rest].into_iter().flatten().min();
        self.set_timer(key, timer.and_then(|delay| now.checked_add(delay)));
        if was_woken || sequel.is_stale {
            self.wake(key, None, now);
        }
        true
    }

    fn set_timer(&mut self, key: &K, due: Option<Instant>) {
        let Some(slot) = self.slots.get_mut(key) else { return };
        if let Some(earlier) = std::mem::replace(&mut slot.timer, due) {
            self.timers.remove(&(earlier, key.clone()));
        }
        self.timers.extend(due.map(|due| (due, key.clone())));
    }
}

fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    longest.min(first * (1 << times.min(20)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running(now: Instant) -> Queue<&'static str> {
        let mut queue = Queue::new();
        queue.wake(&"a", None, now);
        queue.wake(&"a", None, now);
        assert_eq!(queue.start(now), Some(("a", Duration::ZERO)));
        queue
    }

    #[test]
    fn a_wake_during_a_run_is_kept_unless_it_is_an_echo() {
        let (now, version) = (Instant::now(), Version("7".into()));
        for (echoes, depth) in [(vec![], 1), (vec![version.clone()], 0)] {
            let mut queue = running(now);
            queue.wake(&"a", Some(&version), now);
            assert_eq!(queue.start(now), None, "never two runs at once");
            queue.finish(&"a", Sequel { echoes, ..Sequel::default() }, now);
            assert_eq!(queue.depth(), depth);
        }
    }

    #[test]
    fn back_off_doubles_to_its_limit_and_success_resets_it() {
        let now = Instant::now();
        let mut queue = running(now);
        let mut delay_after = |retry| {
            queue.finish(&"a", Sequel { retry, ..Sequel::default() }, now);
            let delay = queue.next_timer().map(|due| (due - now).as_millis());
            queue.wake(&"a", None, now);
            queue.start(now);
            delay
        };
        assert_eq!([true, true, false, true].map(&mut delay_after), [Some(500), Some(1000), None, Some(500)]);
        assert_eq!([true; 100].map(delay_after)[99], Some(300_000));
    }

    #[test]
    fn a_wake_during_a_rest_is_delayed_and_not_dropped() {
        let (now, rest) = (Instant::now(), Duration::from_secs(4));
        let mut queue = running(now);
        queue.finish(&"a", Sequel { rest: Some(rest), ..Sequel::default() }, now);
        queue.wake(&"a", None, now);
        assert_eq!(queue.depth(), 0);
        queue.fire_timers(now + rest);
        assert_eq!(queue.depth(), 1);
    }
}
