//! Tenon's decisions, as pure functions. This crate has no Kubernetes client and no WebAssembly runtime.
//!
//! ```text
//! Plan (as the plugin sent it) -> check -> Intent (within the grants) -> decide, against live objects -> Change
//! ```
//!
//! Each folder uses only those before it:
//!
//! 1. The files beside this one are helpers for JSON, messages, hashes and redaction.
//! 2. [`k8s`] describes kinds, objects, writes and API errors. [`http`] describes requests to outside services.
//! 3. [`spec`] is the Plugin API.
//! 4. [`plan`] checks an untrusted plan against a Plugin's grants.
//! 5. [`decide`] compares a checked plan with the live objects, and gives the writes.
//!
//! The *host* is the Tenon process. A *parent* is the object that a plugin reconciles, and its *children* are the
//! objects that the plugin applies for it.

pub mod decide;
pub mod fault;
pub mod hash;
pub mod http;
pub mod json;
pub mod k8s;
pub mod manifest;
pub mod message;
pub mod names;
pub mod package;
pub mod plan;
pub mod redact;
pub mod spec;
pub mod units;

#[cfg(test)]
mod fixtures;

pub use fault::{Fault, Reason};
pub use k8s::error::{ApiError, ErrorKind};
pub use k8s::object::{Object, Version};
pub use k8s::selector::Selector;
pub use k8s::target::{Kind, Resource, Target};
pub use names::{HOST_PREFIX, field_manager};
pub use spec::Plugin;
