//! Compares two revisions on one live object: the same reads, clock and seed, and dry runs in place of writes.

pub mod compare;
pub mod comparison;
mod dry_run;
mod preview;
