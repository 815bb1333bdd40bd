//! Notices an object whose runs keep writing, and says how long it must rest.

use std::time::Duration;

/// Writing runs in a row with nothing new to write about: a rival undoes them, or the plan never settles.
const REPEATS: u32 = 10;
/// Writing runs within [`WINDOW`], whatever their inputs: two controllers feed each other.
const BURST: u32 = 100;
const WINDOW: Duration = Duration::from_secs(10);
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(30);

/// A run that wrote.
#[derive(Clone, Copy, Default)]
pub struct Strike {
    pub at: Duration,
    /// A hash of what a person asked for: the generation and the program.
    pub request: u64,
    /// A hash of what the run read, apart from what it wrote.
    pub inputs: u64,
    /// Whether the parent was changed by someone else, or the plugin's own timer ran out.
    pub is_prompted: bool,
}

#[derive(Default)]
pub struct Flapping {
    last: Strike,
    repeats: u32,
    window_start: Duration,
    burst: u32,
    rest: Option<Duration>,
}

impl Flapping {
    /// Gives the time to rest if the object is flapping.
    pub fn strike(&mut self, strike: Strike) -> Option<Duration> {
        let has_calmed = strike.at.saturating_sub(self.last.at) > WINDOW + self.rest.unwrap_or_default();
        if has_calmed || strike.request != self.last.request {
            *self = Self::default();
        }
        if strike.at.saturating_sub(self.window_start) > WINDOW {
            (self.window_start, self.burst) = (strike.at, 0);
        }
        self.burst += 1;
        self.repeats = if strike.inputs == self.last.inputs && !strike.is_prompted { self.repeats + 1 } else { 1 };
        self.last = strike;
        let longer = self.rest.map_or(FIRST_REST, |rest| LONGEST_REST.min(rest * 2));
        self.rest = (self.repeats >= REPEATS || self.burst >= BURST).then_some(longer);
        self.rest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_flap(strike: impl Fn(u64) -> (u64, u64, u64)) -> Option<u64> {
        let mut flapping = Flapping::default();
        (1..=500).find(|count| {
            let (millis, request, inputs) = strike(*count);
            flapping.strike(Strike { at: Duration::from_millis(millis), request, inputs, is_prompted: false }).is_some()
        })
    }

    #[test]
    fn a_write_that_the_plugins_own_timer_asked_for_ends_the_flapping() {
        let mut flapping = Flapping::default();
        assert!((0..20).map(|_| flapping.strike(Strike::default())).last().unwrap().is_some());
        assert_eq!(
            flapping.strike(Strike { at: Duration::from_secs(5), is_prompted: true, ..Strike::default() }),
            None
        );
    }

    #[test]
    fn repeated_writes_flap_and_requested_ones_do_not() {
        assert_eq!(first_flap(|count| (count, 0, 0)), Some(10), "the same repair, over and over");
        assert_eq!(first_flap(|count| (count, 0, count)), Some(100), "a fast loop through other objects");
        assert_eq!(first_flap(|count| (count * 200, 0, count)), None, "an input that changes often");
        assert_eq!(first_flap(|count| (count, count, 0)), None, "a spec that changes all the time");
        assert_eq!(first_flap(|count| (count * 60_000, 0, 0)), None, "a repair now and then");
    }
}
