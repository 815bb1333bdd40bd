//! Parses and prints durations, sizes and Kubernetes quantities.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde_json::Value;

use crate::message::quote;

/// Parses a duration such as `500ms`, `1m30s` or `30d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let signed = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let unsigned = signed.ok().and_then(|signed| Duration::try_from(signed).ok());
    unsigned.ok_or_else(|| format!("{} is not a duration: write it as 500ms, 2s, 1h30m or 30d", quote(text)))
}

/// Parses a size such as `64Mi` or `500M` into bytes.
pub fn bytes(text: &str) -> Result<usize, String> {
    const UNITS: [(&str, usize); 6] =
        [("Ki", 1 << 10), ("Mi", 1 << 20), ("Gi", 1 << 30), ("k", 1_000), ("M", 1_000_000), ("G", 1_000_000_000)];
    UNITS
        .iter()
        .find_map(|(unit, factor)| text.strip_suffix(unit)?.parse::<usize>().ok()?.checked_mul(*factor))
        .ok_or_else(|| format!("{} is not a size: write it as 512Ki, 64Mi or 1Gi", quote(text)))
}

/// Whether two Kubernetes quantities, such as `0.5` and `500m`, are the same amount.
pub fn is_same_quantity(one: &Value, other: &Value) -> bool {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let amount = |value: &Value| {
        let Some(text) = value.as_str() else { return value.as_f64() };
        let decimal = DECIMAL.iter().zip(-3..).map(|(unit, power)| (unit, 1000_f64.powi(power)));
        let binary = BINARY.iter().zip(1..).map(|(unit, power)| (unit, 1024_f64.powi(power)));
        decimal.chain(binary).find_map(|(unit, factor)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * factor))
    };
    amount(one).zip(amount(other)).is_some_and(|(one, other)| (one - other).abs() <= one.abs() * 1e-14)
}

/// Formats a size for a message, such as `64 MiB`.
pub fn show_bytes(bytes: usize) -> String {
    match bytes {
        ..1024 => format!("{bytes} bytes"),
        1024..0x10_0000 => format!("{} KiB", bytes >> 10),
        _ if bytes.is_multiple_of(1 << 20) => format!("{} MiB", bytes >> 20),
        _ => format!("{:.2} MiB", bytes as f64 / f64::from(1 << 20)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_and_sizes_are_read() {
        assert_eq!(duration("1m30s"), Ok(Duration::from_secs(90)));
        assert_eq!(duration("500ms"), Ok(Duration::from_millis(500)));
        assert_eq!(duration("30d"), Ok(Duration::from_secs(30 * 86_400)));
        assert_eq!(bytes("64Mi"), Ok(64 << 20));
        assert!(duration("-2s").is_err() && duration("2").is_err());
        assert!(bytes("64").is_err() && bytes("99999999999999999Gi").is_err());
    }
}
