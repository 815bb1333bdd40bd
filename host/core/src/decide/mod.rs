//! Decides what to write, from a checked plan and the live objects.
//!
//! Start with [`change`], which turns one plan entry into at most one change. It asks [`child`] who owns the live
//! object, and [`drift`] whether that still matches the plan. [`prepare`] and [`deletion`] work out the details of an
//! update or a deletion. [`parent`] and [`status`] cover the writes to the reconciled object itself. [`receipt`]
//! covers the Secrets that note a send.

pub mod change;
pub mod child;
pub mod defaults;
pub mod deletion;
pub mod drift;
pub mod notice;
mod outline;
pub mod parent;
pub mod prepare;
pub mod receipt;
pub mod status;
mod unblock;
