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
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
        if rest == "0" {
            return Some(Self::ZERO);
        }
        let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
        let mut total = 0_i64;
        loop {
            let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
            let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
            total = total.checked_add(nanoseconds(number, unit)?)?;
            if after.is_empty() {
                return Some(Self(sign * total));
            }
            rest = after;
        }
    }

    pub fn positive_or(self, default: Self) -> Self {
        if self > Self::ZERO { self } else { default }
    }
}

fn nanoseconds(number: &str, unit: &str) -> Option<i64> {
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let whole: i64 = if whole.is_empty() { 0 } else { whole.parse().ok()? };
    let fraction = fraction.bytes().rev().fold(0, |below, digit| (i64::from(digit - b'0') * unit + below) / 10);
    whole.checked_mul(unit)?.checked_add(fraction)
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
