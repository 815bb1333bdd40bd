//! What Tenon decides, with no client and no wasmtime.
//!
//! ```text
//! Plan (as the guest sent it) -> check -> Intent (within the grants) -> decide, against live objects -> Change
//! ```

pub mod api;
pub mod change;
pub mod child;
pub mod crd;
pub mod defaults;
pub mod deletion;
pub mod drift;
pub mod fault;
pub mod grants;
pub mod hash;
pub mod intent;
pub mod json;
pub mod managed;
pub mod manifest;
pub mod object;
mod outline;
pub mod parent;
pub mod plan;
pub mod plugin;
pub mod prepare;
pub mod rbac;
pub mod redact;
pub mod schema;
pub mod selector;
pub mod status;
pub mod target;
mod unblock;
pub mod units;

#[cfg(test)]
mod fixtures;

pub use fault::{Fault, Reason};
pub use object::{Object, Version};
pub use plugin::Plugin;
pub use selector::Selector;
pub use target::{Kind, Resource, Target};

/// Labels and annotations under this prefix are the host's, whatever a plugin plans.
pub const HOST_PREFIX: &str = "tenon.dev/";

/// The field manager of everything written for a plugin.
pub fn field_manager(plugin: &str) -> String {
    format!("tenon/{plugin}")
}
