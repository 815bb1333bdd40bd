//! Parses durations as Go and Kubernetes write them.

/// Parses text such as `1m30s` or `-1.5h` into nanoseconds, as Go's `time.ParseDuration` does. Returns `None` for
/// anything else, which includes days and spaces.
pub fn nanoseconds(text: &str) -> Option<i64> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = 0_i64;
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        total = total.checked_add(term(number, unit)?)?;
        if after.is_empty() {
            return Some(sign * total);
        }
        rest = after;
    }
}

fn term(number: &str, unit: &str) -> Option<i64> {
    const SECOND: i64 = 1_000_000_000;
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_gos() {
        let millis = [("0", 0), ("1m30s", 90_000), ("1.5h", 5_400_000), (".5s", 500), ("-3ms", -3), ("1000µs", 1)];
        for (text, millis) in millis.into_iter().chain([("2562047h", 2_562_047 * 3_600_000)]) {
            assert_eq!(nanoseconds(text), Some(millis * 1_000_000), "{text}");
        }
        for text in ["", "-", "10", "1d", "s", "1m30", "1 s", "1.2.3s", "2562048h"] {
            assert_eq!(nanoseconds(text), None, "{text}");
        }
    }
}
