//! When each of one plugin's objects runs next. It holds at most one entry for each object, and does no I/O.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use tenon_core::Version;
use tokio::time::Instant;

use crate::backoff::Backoff;

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(300) };
const REPEAT: Backoff = Backoff { first: Duration::from_millis(10), longest: Duration::from_secs(2) };
/// Stale runs in a row that are repeated at once. Later ones wait a little, so that a busy object cannot spin the host.
const FREE_REPEATS: u32 = 3;
/// Wakes noted one by one during a run. Past that, the run is simply repeated.
const NOTED_WAKES: usize = 4096;
/// While changes are waiting, one start in this many still goes to the other lines.
const TURNS: usize = 4;
/// How many objects of [`Line::Stalled`] run at once.
pub const STALLED_AT_ONCE: usize = 8;

/// Where an object waits for its run. An earlier line goes first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Line {
    /// The object or one of its inputs has changed.
    Change,
    /// Its timer has run out, or all objects are run, as after a start or a swap.
    Routine,
    /// It is tried again after a failure that was slow to come, or its run was deferred.
    Stalled,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Queued(Instant, Line),
    /// With the versions that woke it meanwhile. `None` stands for a wake that has no version.
    Running(Vec<Option<Version>>),
}

#[derive(Default)]
struct Entry {
    state: State,
    timer: Option<Instant>,
    cooling_until: Option<Instant>,
    failures: u32,
    repeats: u32,
    /// Whether its last run failed after a slow write.
    has_stalled: bool,
}

/// When an object runs again, as its last run asks.
#[derive(Default)]
pub struct Requeue {
    /// Whether the cluster changed under the run, so that it must be repeated.
    pub is_stale: bool,
    /// Whether the run failed, and is tried again with back-off.
    pub retry: bool,
    /// Whether one of its writes was slow.
    pub had_slow_write: bool,
    /// Whether it was ended before a write that would be slow. It is then stale too.
    pub is_deferred: bool,
    /// Whether to forget the object, unless it was woken meanwhile.
    pub is_done: bool,
    /// The delay that the plugin asked for.
    pub timer: Option<Duration>,
    /// How long a flapping object must wait, whatever wakes it.
    pub cool_down: Option<Duration>,
    /// The versions that the run's own writes made. A wake by one of them is no news.
    pub echoes: Vec<Version>,
}

/// A work queue with back-off and timers, in which an object is never twice.
pub struct Queue<K> {
    /// An object that is idle, with no timer and no failure to remember, has none.
    entries: HashMap<K, Entry>,
    /// By [`Line`]. An object that has moved to an earlier line leaves its key behind, which is skipped.
    lines: [VecDeque<K>; 3],
    /// How many objects wait in each line.
    depths: [usize; 3],
    starts: usize,
    /// Those that were started from [`Line::Stalled`], and have not finished.
    running_stalled: Vec<K>,
    timers: BTreeSet<(Instant, K)>,
}

impl<K: Clone + Hash + Ord> Queue<K> {
    /// An empty queue.
    pub fn new() -> Self {
        let (entries, lines, depths, running_stalled, timers) = Default::default();
        Self { entries, lines, depths, starts: 0, running_stalled, timers }
    }

    /// How many objects wait for their run.
    pub fn depth(&self) -> usize {
        self.depths.iter().sum()
    }

    /// How many of those could be started now.
    pub fn due(&self) -> usize {
        [Line::Change, Line::Routine, Line::Stalled].map(|line| self.due_in(line)).iter().sum()
    }

    fn due_in(&self, line: Line) -> usize {
        let room = if line == Line::Stalled { STALLED_AT_ONCE - self.running_stalled.len() } else { usize::MAX };
        self.depths[line as usize].min(room)
    }

    /// When [`Self::fire_timers`] next has something to do.
    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    /// `cause` is the version of the object that changed. An object that is cooling down runs when its cool-down is over.
    /// Returns whether there may be something new to start or to wait for.
    pub fn wake(&mut self, key: &K, line: Line, cause: Option<&Version>, now: Instant) -> bool {
        let entry = self.entries.entry(key.clone()).or_default();
        let is_news = !matches!(entry.state, State::Running(_) | State::Queued(_, Line::Change));
        let line = if line == Line::Routine && entry.has_stalled { Line::Stalled } else { line };
        match (&mut entry.state, entry.cooling_until.filter(|until| *until > now)) {
            (State::Queued(_, waits_in), _) if *waits_in <= line => {}
            (State::Queued(_, waits_in), _) => {
                let left = std::mem::replace(waits_in, line);
                self.leave(left);
                self.join(line, key);
            }
            (State::Running(causes), _) if causes.len() >= NOTED_WAKES => causes[0] = None,
            (State::Running(causes), _) => causes.push(cause.cloned()),
            (State::Idle, Some(until)) => self.set_timer(key, Some(until)),
            (State::Idle, None) => {
                entry.state = State::Queued(now, line);
                self.join(line, key);
                self.set_timer(key, None);
            }
        }
        is_news
    }

    fn join(&mut self, line: Line, key: &K) {
        self.lines[line as usize].push_back(key.clone());
        self.depths[line as usize] += 1;
    }

    fn leave(&mut self, line: Line) {
        self.depths[line as usize] -= 1;
        if self.depths[line as usize] == 0 {
            self.lines[line as usize].clear();
        }
    }

    /// For what a person asked for, which need not wait behind a flapping object's cool-down.
    pub fn end_cool_down(&mut self, key: &K) {
        self.entries.get_mut(key).into_iter().for_each(|entry| entry.cooling_until = None);
    }

    /// Moves an object that is waiting for a change to the front.
    pub fn put_first(&mut self, key: &K) {
        self.lines[Line::Change as usize].push_front(key.clone());
    }

    /// Wakes the objects whose time has come.
    pub fn fire_timers(&mut self, now: Instant) {
        while let Some((_, key)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            self.set_timer(&key, None);
            self.wake(&key, Line::Routine, None, now);
        }
    }

    /// The next object to run, and how long it waited.
    pub fn start(&mut self, now: Instant) -> Option<(K, Duration)> {
        self.starts += 1;
        let order = match self.starts % TURNS {
            0 => [Line::Stalled, Line::Routine, Line::Change],
            _ => [Line::Change, Line::Routine, Line::Stalled],
        };
        let line = order.into_iter().find(|line| self.due_in(*line) > 0)?;
        loop {
            let key = self.lines[line as usize].pop_front()?;
            if let Some(entry) = self.entries.get_mut(&key)
                && let State::Queued(since, waits_in) = entry.state
                && waits_in == line
            {
                entry.state = State::Running(Vec::new());
                self.leave(line);
                self.running_stalled.extend((line == Line::Stalled).then(|| key.clone()));
                return Some((key, now - since));
            }
        }
    }

    /// Whether the object's present run was started from [`Line::Stalled`].
    pub fn is_running_stalled(&self, key: &K) -> bool {
        self.running_stalled.contains(key)
    }

    /// Returns whether the object is still known.
    pub fn finish(&mut self, key: &K, requeue: Requeue, now: Instant) -> bool {
        self.running_stalled.retain(|other| other != key);
        let Some(entry) = self.entries.get_mut(key) else { return false };
        entry.has_stalled = requeue.retry && requeue.had_slow_write;
        let is_news = |cause: &Option<Version>| cause.as_ref().is_none_or(|version| !requeue.echoes.contains(version));
        let was_woken =
            matches!(std::mem::take(&mut entry.state), State::Running(causes) if causes.iter().any(is_news));
        if requeue.is_done && !was_woken {
            self.entries.remove(key);
            return false;
        }
        entry.repeats = if requeue.is_stale { entry.repeats + 1 } else { 0 };
        let pause = entry.repeats.checked_sub(FREE_REPEATS + 1).map(|extra| REPEAT.after(extra));
        entry.cooling_until = requeue.cool_down.max(pause).map(|cool_down| now + cool_down);
        let retry = requeue.retry.then(|| RETRY.after(entry.failures));
        if !requeue.is_stale {
            entry.failures = if requeue.retry { entry.failures.saturating_add(1) } else { 0 };
        }
        // A flapping object runs again after its cool-down, to find out whether it has calmed down.
        let timer = [requeue.timer, retry, requeue.cool_down].into_iter().flatten().min();
        self.set_timer(key, timer.and_then(|delay| now.checked_add(delay)));
        if requeue.is_deferred {
            self.wake(key, Line::Stalled, None, now);
        } else if was_woken || requeue.is_stale {
            self.wake(key, Line::Change, None, now);
        } else if timer.is_none() {
            self.entries.remove(key);
        }
        true
    }

    /// Gives back the memory that a burst of wakes took.
    pub fn shrink(&mut self) {
        self.entries.shrink_to_fit();
        self.lines.iter_mut().for_each(VecDeque::shrink_to_fit);
    }

    fn set_timer(&mut self, key: &K, due: Option<Instant>) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        if let Some(earlier) = std::mem::replace(&mut entry.timer, due) {
            self.timers.remove(&(earlier, key.clone()));
        }
        self.timers.extend(due.map(|due| (due, key.clone())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn running(now: Instant) -> Queue<&'static str> {
        let mut queue = Queue::new();
        queue.wake(&"a", Line::Change, None, now);
        queue.wake(&"a", Line::Change, None, now);
        assert_eq!(queue.start(now), Some(("a", Duration::ZERO)));
        queue
    }

    #[test]
    fn a_wake_during_a_run_is_kept_unless_it_is_an_echo() {
        let (now, version) = (Instant::now(), Version("7".into()));
        for (echoes, depth) in [(vec![], 1), (vec![version.clone()], 0)] {
            let mut queue = running(now);
            queue.wake(&"a", Line::Change, Some(&version), now);
            assert_eq!(queue.start(now), None, "never two runs at once");
            queue.finish(&"a", Requeue { echoes, ..Requeue::default() }, now);
            assert_eq!(queue.depth(), depth);
        }
    }

    #[test]
    fn a_change_overtakes_the_first_pass_and_does_not_starve_it() {
        let (mut queue, now) = (Queue::new(), Instant::now());
        (0..10).for_each(|key| _ = queue.wake(&key, Line::Routine, None, now));
        (5..10).for_each(|key| _ = queue.wake(&key, Line::Change, None, now));
        queue.put_first(&9);
        assert_eq!(queue.depth(), 10);
        let order: Vec<_> = std::iter::from_fn(|| queue.start(now)).map(|(key, _)| key).collect();
        assert_eq!(order, [9, 5, 6, 0, 7, 8, 1, 2, 3, 4]);
    }

    #[test]
    fn only_a_few_slow_failures_are_retried_at_once_unless_they_change() {
        let (mut queue, now) = (Queue::new(), Instant::now());
        for key in 0..100 {
            queue.wake(&key, Line::Routine, None, now);
            queue.start(now);
            queue.finish(&key, Requeue { retry: true, had_slow_write: key < 90, ..Requeue::default() }, now);
        }
        let later = now + RETRY.first;
        queue.fire_timers(later);
        assert_eq!(std::iter::from_fn(|| queue.start(later)).count(), STALLED_AT_ONCE + 10);
        queue.wake(&89, Line::Change, None, later);
        assert_eq!((queue.start(later).map(|(key, _)| key), queue.due()), (Some(89), 0));
        queue.finish(&0, Requeue::default(), later);
        assert_eq!(queue.due(), 1);
    }

    #[test]
    fn a_deferred_run_is_repeated_among_the_stalled() {
        let now = Instant::now();
        let mut queue = running(now);
        queue.finish(&"a", Requeue { is_stale: true, is_deferred: true, ..Requeue::default() }, now);
        assert!(queue.start(now).is_some() && queue.is_running_stalled(&"a"));
    }

    #[test]
    fn back_off_doubles_to_its_limit_and_success_resets_it() {
        let now = Instant::now();
        let mut queue = running(now);
        let mut delay_after = |retry| {
            queue.finish(&"a", Requeue { retry, ..Requeue::default() }, now);
            let delay = queue.next_timer().map(|due| (due - now).as_millis());
            queue.wake(&"a", Line::Change, None, now);
            queue.start(now);
            delay
        };
        assert_eq!([true, true, false, true].map(&mut delay_after), [Some(500), Some(1000), None, Some(500)]);
        assert_eq!([true; 100].map(delay_after)[99], Some(300_000));
    }

    #[test]
    fn a_wake_during_a_cool_down_is_delayed_and_not_dropped() {
        let (now, cool_down) = (Instant::now(), Duration::from_secs(4));
        let mut queue = running(now);
        queue.finish(&"a", Requeue { cool_down: Some(cool_down), ..Requeue::default() }, now);
        queue.wake(&"a", Line::Change, None, now);
        assert_eq!(queue.depth(), 0);
        queue.fire_timers(now + cool_down);
        assert_eq!(queue.depth(), 1);
    }
}
