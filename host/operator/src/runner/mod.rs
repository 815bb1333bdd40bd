//! Runs one plugin's objects. Each plugin has its own queue and its own slots, so none can starve another.
//!
//! ```text
//! a watch event -> jobs (the queue) -> dispatch -> run -> the engine, reading through a view -> jobs
//! ```
//!
//! The runner does not choose revisions. It is told which one runs which object, by an [`Assignment`].

mod access;
mod asked;
mod assignment;
mod coverage;
mod direct;
mod dispatch;
mod events;
mod health_check;
mod jobs;
mod lane;
mod lineage;
mod metrics;
mod outcome;
mod queue;
mod run;
mod slots;
mod slow_writes;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use self::access::{Access, FinalizerLedger};
pub(crate) use self::assignment::Assignment;
pub(crate) use self::coverage::Coverage;
pub use self::direct::Direct;
pub(crate) use self::dispatch::Runner;
pub use self::events::is_verdict;
pub(crate) use self::events::recall;
pub(crate) use self::health_check::{HealthCheck, ObjectHealth, check_health};
pub(crate) use self::lane::{Lane, Lanes};
pub use self::lineage::GENERATIONS_FOLLOWED;
pub(crate) use self::lineage::Lineage;
pub(crate) use self::metrics::RunMetrics;
pub(crate) use self::view::View;
