//! Finds out what is behind an error of the HTTP client.

use std::error::Error;

/// The error, then what caused it, and so on down to the root.
pub fn of<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| wrapped_by(*error))
}

/// Like `source`, which for an I/O error skips the very error that it wraps.
fn wrapped_by<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<std::io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}
