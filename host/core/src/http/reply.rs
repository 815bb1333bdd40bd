//! What a reply's status means, and when a cached reply may be used again.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

/// Whether this status ends a read as a failure. These say nothing about the thing that was asked for, so a plugin must
/// not take them for its absence.
pub fn fails_read(status: u16, accept: &[u16]) -> bool {
    (refuses_login(status) || status == 429 || status >= 500) && !accept.contains(&status)
}

/// Whether a new login might get another answer.
pub fn refuses_login(status: u16) -> bool {
    matches!(status, 401 | 403)
}

/// What became of a send.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    /// The server did it.
    Done,
    /// It certainly had no effect.
    NoEffect,
    /// It is over, and may or may not have had its effect.
    Unknown,
    /// The server may still be working on it.
    UnderWay,
}

impl Delivery {
    /// For a send that was answered with this status.
    pub fn of(status: u16, accept: &[u16]) -> Self {
        match status {
            200..300 => Self::Done,
            _ if accept.contains(&status) => Self::Done,
            400..500 => Self::NoEffect,
            // A proxy says this when it has lost the server behind it, or has given up waiting.
            502..=504 => Self::UnderWay,
            _ => Self::Unknown,
        }
    }
}

/// How long a `Retry-After` header asks to wait. It holds either seconds or a date.
pub fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    let until_date =
        || Duration::try_from(DateTimeParser::new().parse_timestamp(header).ok()?.duration_since(now)).ok();
    header.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

/// When a cached reply was asked for and when it came, by any one steady clock.
#[derive(Clone, Copy, Debug)]
pub struct Fetched<T> {
    /// When the request left.
    pub asked: T,
    /// When the reply was complete.
    pub answered: T,
}

/// What a reader needs of a reply.
#[derive(Clone, Copy, Debug)]
pub struct Need<T> {
    /// When the reader began to wait. A reply that came since then is as new as any can be.
    pub since: T,
    /// How old an earlier reply may be.
    pub max_age: Duration,
    /// If it is set, the request must have left after this time.
    pub asked_after: Option<T>,
}

impl<T: Copy + Ord + std::ops::Add<Duration, Output = T>> Fetched<T> {
    /// Whether the reply can be used. `last_send` is when a send to its server last began or ended.
    pub fn serves(self, need: Need<T>, last_send: Option<T>) -> bool {
        let is_young = self.answered >= need.since || self.answered + need.max_age > need.since;
        // A request of the reader's own would have overlapped with a send that came after it began to wait, too.
        let is_outdated = self.asked < need.since && last_send.is_some_and(|time| self.asked <= time);
        is_young && !is_outdated && need.asked_after.is_none_or(|time| self.asked >= time)
    }
}

/// When to run an object again whose reply came at `answered`. Both times count from one moment, which is the same for
/// all of a plugin's objects. `chance` is from 0 to 1.
///
/// It adds up to a tenth of `max_age` as jitter, so that objects which began together drift apart. It never takes any
/// away, so that objects which share a reply all find it expired, and make one request.
pub fn poll_time(answered: Duration, max_age: Duration, chance: f64) -> Duration {
    let due = answered + max_age.mul_f64(1.0 + 0.08 * chance);
    // Polls fall on shared ticks, because the host then wakes less often, and each run costs a little less.
    let tick = (max_age / 50).clamp(Duration::from_millis(1), Duration::from_secs(1));
    tick.mul_f64(due.div_duration_f64(tick).ceil()).max(due)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_are_never_early_at_most_a_tenth_late_and_on_few_ticks() {
        for max_age in [1, 30, 300, 30 * 24 * 3600].map(Duration::from_secs) {
            let mut times = std::collections::BTreeSet::new();
            for step in 0..1000 {
                let answered = Duration::from_millis(step);
                let time = poll_time(answered, max_age, (step * 37 % 100) as f64 / 100.0);
                assert!((max_age..=max_age.mul_f64(1.1)).contains(&(time - answered)), "{time:?} after {answered:?}");
                times.insert(time);
            }
            assert!(times.len() > 3 && (times.len() < 60 || max_age.as_secs() > 300), "{}", times.len());
        }
    }

    #[test]
    fn an_outage_fails_a_read_and_absence_does_not() {
        let failing: Vec<_> =
            [200, 301, 400, 401, 403, 404, 429, 500, 503].into_iter().filter(|it| fails_read(*it, &[503])).collect();
        assert_eq!(failing, [401, 403, 429, 500]);
    }

    #[test]
    fn only_a_4xx_certainly_had_no_effect() {
        use Delivery::{Done, NoEffect, UnderWay, Unknown};
        let deliveries = [201, 409, 422, 302, 500, 504].map(|status| Delivery::of(status, &[409]));
        assert_eq!(deliveries, [Done, Done, NoEffect, Unknown, Unknown, UnderWay]);
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let waits = ["7", "Tue, 01 Jan 2030 00:01:00 GMT", "Mon, 31 Dec 2029 00:00:00 GMT", "-1", "soon"]
            .map(|header| retry_after(header, now).map(|wait| wait.as_secs()));
        assert_eq!(waits, [Some(7), Some(60), None, None, None]);
    }

    #[test]
    fn a_reply_is_used_until_it_is_too_old_or_a_send_follows_it() {
        let at = Duration::from_secs;
        let fetched = Fetched { asked: at(10), answered: at(12) };
        for (since, max_age, asked_after, last_send, expected) in [
            (71, 60, None, None, true),
            (72, 60, None, None, false),
            (11, 0, None, None, true),
            (13, 0, None, None, false),
            (11, 60, Some(10), None, true),
            (11, 60, Some(11), None, false),
            (13, 60, None, Some(9), true),
            (13, 60, None, Some(11), false),
            (11, 60, None, Some(11), false),
            (9, 60, None, Some(11), true),
        ] {
            let need = Need { since: at(since), max_age: at(max_age), asked_after: asked_after.map(at) };
            assert_eq!(fetched.serves(need, last_send.map(at)), expected, "{need:?} {last_send:?}");
        }
    }
}
