//! The stage of a real run that writes: the finalizer, the plan's changes and sends, and the clean-up of a deleted parent.
//!
//! Rare steps are boxed, so that their state is not part of every run's future.

mod change;
pub mod cleanup;
pub mod confirm;
mod executor;
pub mod log;
pub mod receipts;
pub mod send;
pub mod send_log;
pub mod sequence;
pub mod stop;
pub mod writer;
