//! Looks after each Plugin object: ties its rollout to its runner, writes its status, and cleans up after it.

mod claims;
mod context;
mod dropped;
mod final_cleanup;
pub mod finalizers;
mod handover;
mod held;
mod lifecycle;
mod metrics;
mod removal;
mod status;
mod status_writer;
mod supervisor;
mod watching;

pub(crate) use self::context::Context;
pub(crate) use self::lifecycle::serve_all;
pub(crate) use self::metrics::{MetricsByPlugin, PluginMetrics};
pub(crate) use self::status_writer::StatusWriter;
