//! The host against a real cluster.
//!
//! ```text
//! host -> one supervisor for each Plugin -> its worker -> queue -> a run, through a view
//!                  |                           ^                        |
//!               rollout                        +------ watches <--------+  (shared; each read subscribes)
//! ```

pub mod api;
pub mod bundle;
pub mod connect;
pub mod direct;
pub mod discovery;
mod events;
mod final_cleanup;
pub mod heap;
pub mod holds;
pub mod host;
pub mod install;
mod lane;
mod lease;
mod lifeline;
mod metrics;
mod plugin_status;
mod queue;
pub mod registry;
mod revisions;
mod rollout;
mod server;
mod shard;
pub mod source;
mod standby;
mod store;
mod supervisor;
mod view;
mod watch;
mod worker;

pub use api::Api;
pub use host::{Ended, Settings, run};
