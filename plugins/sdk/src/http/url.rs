//! Puts text into a URL, so that it stays text.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Joins segments into a path, so that each stays one segment whatever it holds: `["orgs", "a b?"]` gives
/// `/orgs/a%20b%3F`. The host refuses a request in which a segment has a slash, or is `.` or `..`.
pub fn path<S: AsRef<str>>(segments: impl IntoIterator<Item = S>) -> String {
    segments.into_iter().map(|segment| format!("/{}", encode(segment.as_ref()))).collect()
}

/// Percent-encodes all but the characters that have no meaning anywhere in a URL.
pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
