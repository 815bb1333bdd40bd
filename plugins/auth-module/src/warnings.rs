//! Keeps a pass within the host's limit on Events. One more would fail the pass, and users choose how many there are.

use std::sync::atomic::{AtomicUsize, Ordering};

use tenon_sdk::prelude::*;

const LIMIT: usize = 16;

/// Each pass has a fresh instance of the module, so this starts at 0.
static EMITTED: AtomicUsize = AtomicUsize::new(0);

pub fn emit(reason: &str, message: impl Into<String>) {
    match EMITTED.fetch_add(1, Ordering::Relaxed) + 1 {
        ..LIMIT => plan::warning(reason, message),
        LIMIT => plan::warning("MoreWarnings", "there are too many warnings to show: mend these to see the rest"),
        _ => {}
    }
}
