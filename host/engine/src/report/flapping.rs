//! Notices an object whose runs keep writing, says how long it must cool down, and when it has calmed down.

use std::time::Duration;

use tenon_core::Fault;

/// Writing runs in a row with nothing new to write about: a rival undoes them, or the plan never settles.
const REPEATS: u32 = 10;
/// Writing runs within [`WINDOW`], whatever their inputs: two controllers feed each other.
const BURST: u32 = 100;
/// Writes that are further apart than this are not in a row.
const WINDOW: Duration = Duration::from_secs(10);
const FIRST_COOL_DOWN: Duration = Duration::from_secs(1);
const LONGEST_COOL_DOWN: Duration = Duration::from_secs(30);
/// How often one Job may be made again after its time to live, and how far apart that still counts as in a row.
const RERUNS: u32 = 3;
const RERUN_WINDOW: Duration = Duration::from_secs(600);
const WRITES_NOTED: usize = 32;

/// A run that wrote.
#[derive(Clone, Copy, Default)]
pub struct Strike {
    /// A hash of what the run read, apart from what it wrote.
    pub inputs: u64,
    /// Whether the parent was changed by someone else, or the plugin's own timer ran out.
    pub is_prompted: bool,
    /// A hash of the one entry that is likeliest to be undone. The same entry is written again only if it was.
    pub entry: Option<u64>,
    /// If that entry created a Job, the time that the Job lives once it has finished.
    pub time_to_live: Option<Duration>,
}

/// How an object that is flapping is slowed down.
pub struct Slowdown {
    pub fault: Fault,
    /// How long it must wait for its next run.
    pub cool_down: Option<Duration>,
    /// When it counts as calm, unless it has to be written again.
    pub calm_in: Duration,
}

/// The number of times in a row that something happened, and the latest of them.
#[derive(Clone, Copy, Default)]
struct Streak {
    count: u32,
    last: Duration,
}

impl Streak {
    /// Gives the time since the one before.
    fn extend(&mut self, now: Duration, is_in_a_row: impl Fn(Duration) -> bool) -> Duration {
        let gap = now.saturating_sub(self.last);
        *self = Self { count: if is_in_a_row(gap) { self.count + 1 } else { 1 }, last: now };
        gap
    }
}

/// A time of flapping. It keeps its first message, so that one fight is one Event.
struct Episode {
    fault: Fault,
    cool_down: Duration,
    calm_at: Duration,
}

/// One object's recent writes.
#[derive(Default)]
pub struct Flapping {
    /// A hash of what a person asked for: the generation and the program. A new request starts afresh.
    request: u64,
    inputs: u64,
    repeats: Streak,
    burst: Streak,
    /// The entries that were written lately, the latest first.
    entries: Vec<(u64, Streak)>,
    episode: Option<Episode>,
}

impl Flapping {
    /// Goes on with what an earlier host found.
    pub fn resumed(fault: Fault, request: u64, now: Duration) -> Self {
        Self {
            request,
            episode: Some(Episode { fault, cool_down: Duration::ZERO, calm_at: now + WINDOW }),
            ..Self::default()
        }
    }

    /// Takes in one run.
    pub fn observe(
        &mut self,
        now: Duration,
        request: u64,
        strike: Option<Strike>,
        describe: impl FnOnce() -> Fault,
    ) -> Option<Slowdown> {
        if request != self.request {
            *self = Self { request, ..Self::default() };
        }
        let calm_after = strike.and_then(|strike| self.count_entry(now, strike).max(self.count_run(now, strike)));
        let Some(calm_after) = calm_after else {
            self.episode.take_if(|episode| episode.calm_at <= now);
            let episode = self.episode.as_ref()?;
            return Some(Slowdown { fault: episode.fault.clone(), cool_down: None, calm_in: episode.calm_at - now });
        };
        let episode =
            self.episode.get_or_insert_with(|| Episode { fault: describe(), cool_down: Duration::ZERO, calm_at: now });
        episode.cool_down = (episode.cool_down * 2).clamp(FIRST_COOL_DOWN, LONGEST_COOL_DOWN);
        episode.calm_at = episode.calm_at.max(now + calm_after);
        Some(Slowdown {
            fault: episode.fault.clone(),
            cool_down: Some(episode.cool_down),
            calm_in: episode.calm_at - now,
        })
    }

    /// If this run is one too many, gives how long the object must go without another to count as calm.
    fn count_run(&mut self, now: Duration, strike: Strike) -> Option<Duration> {
        let is_repeat = std::mem::replace(&mut self.inputs, strike.inputs) == strike.inputs && !strike.is_prompted;
        self.repeats.extend(now, |gap| is_repeat && gap <= WINDOW);
        if now.saturating_sub(self.burst.last) > WINDOW {
            self.burst = Streak { count: 0, last: now };
        }
        self.burst.count += 1;
        let goes_on = is_repeat && self.episode.is_some();
        (goes_on || self.burst.count >= BURST || self.repeats.count >= REPEATS).then_some(WINDOW)
    }

    /// The same for the run's entry, whatever else the runs in between read and wrote.
    fn count_entry(&mut self, now: Duration, strike: Strike) -> Option<Duration> {
        let entry = strike.entry?;
        let known = self.entries.iter().position(|(other, _)| *other == entry);
        let mut streak = known.map_or_else(Streak::default, |index| self.entries.remove(index).1);
        // A Job that went before its time was deleted by someone.
        let has_expired = |gap| strike.time_to_live.is_some_and(|time| (time..=RERUN_WINDOW).contains(&gap));
        let gap = streak.extend(now, |gap| gap <= WINDOW || has_expired(gap));
        self.entries.truncate(WRITES_NOTED - 1);
        self.entries.insert(0, (entry, streak));
        match has_expired(gap) {
            true if streak.count >= RERUNS => Some(WINDOW.max(gap * 2)),
            _ => (streak.count >= REPEATS || (known.is_some() && self.episode.is_some())).then_some(WINDOW),
        }
    }
}

#[cfg(test)]
mod tests {
    use tenon_core::Reason;

    use super::*;

    const REPAIR: Strike = Strike { inputs: 0, is_prompted: true, entry: Some(7), time_to_live: None };

    fn observe(flapping: &mut Flapping, millis: u64, request: u64, strike: Option<Strike>) -> Option<Slowdown> {
        flapping.observe(Duration::from_millis(millis), request, strike, || Reason::Flapping.because(""))
    }

    fn first_flap(run: impl Fn(u64) -> (u64, u64, Strike)) -> Option<u64> {
        let mut flapping = Flapping::default();
        (1..=500).find(|count| {
            let (millis, request, strike) = run(*count);
            observe(&mut flapping, millis, request, Some(strike)).is_some()
        })
    }

    #[test]
    fn repeated_writes_flap_and_requested_ones_do_not() {
        let reading = |inputs| Strike { inputs, ..Strike::default() };
        assert_eq!(first_flap(|count| (count, 0, reading(0))), Some(10), "the same write, over and over");
        assert_eq!(first_flap(|count| (count, 0, reading(count))), Some(100), "a fast loop through other objects");
        assert_eq!(first_flap(|count| (count * 200, 0, reading(count))), None, "an input that changes often");
        assert_eq!(first_flap(|count| (count, count, reading(0))), None, "a spec that changes all the time");
        assert_eq!(first_flap(|count| (count * 60_000, 0, REPAIR)), None, "a repair now and then");
        assert_eq!(first_flap(|count| (count * 2000, 0, REPAIR)), Some(10), "a rival, whatever else wakes the object");
    }

    #[test]
    fn a_job_flaps_only_if_its_time_to_live_can_be_what_removes_it() {
        let job = |count, seconds| Strike { inputs: count, time_to_live: Some(Duration::from_secs(seconds)), ..REPAIR };
        assert_eq!(first_flap(|count| (count * 60_000, 0, job(count, 0))), Some(3));
        assert_eq!(first_flap(|count| (count * 60_000, 0, job(count, 300))), None, "a person deletes it");
        assert_eq!(first_flap(|count| (count * 3_600_000, 0, job(count, 3000))), None, "it is meant to run hourly");
    }

    #[test]
    fn it_stays_flapping_between_a_rivals_writes_and_calms_down_after_the_last() {
        let mut flapping = Flapping::default();
        for second in 0..60 {
            let found = observe(&mut flapping, second * 1000, 0, (second % 2 == 0 && second <= 40).then_some(REPAIR));
            assert_eq!(found.is_some(), (18..50).contains(&second), "at {second} s");
        }
    }

    #[test]
    fn writes_that_the_plugins_own_timer_asks_for_do_not_prolong_it() {
        let mut flapping = Flapping::default();
        assert!((0..20).map(|_| observe(&mut flapping, 0, 0, Some(Strike::default()))).last().unwrap().is_some());
        let timed = Some(Strike { is_prompted: true, ..Strike::default() });
        assert_eq!(observe(&mut flapping, 5000, 0, timed).unwrap().cool_down, None);
        assert!(observe(&mut flapping, 10_000, 0, timed).is_none());
    }
}
