//! Durations as Go reads and prints them. Other grammars take days and spaces, which the reader would refuse.

use std::fmt;

const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

/// In nanoseconds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Duration(i64);

impl Duration {
    pub const ZERO: Self = Self(0);
    pub const MINUTE: Self = Self(MINUTE);
    pub const WEEK: Self = Self(168 * HOUR);

    pub fn parse(text: &str) -> Option<Self> {
        tenon_sdk::duration::nanoseconds(text).map(Self)
    }

    pub fn positive_or(self, default: Self) -> Self {
        if self > Self::ZERO { self } else { default }
    }
}

/// For a positive duration: `1h30m0s`, `1m0s` or `0.5s`.
impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 >= HOUR {
            write!(f, "{}h", self.0 / HOUR)?;
        }
        if self.0 >= MINUTE {
            write!(f, "{}m", self.0 % HOUR / MINUTE)?;
        }
        let fraction = format!(".{:09}", self.0 % SECOND);
        write!(f, "{}{}s", self.0 % MINUTE / SECOND, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}
