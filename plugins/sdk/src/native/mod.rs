//! Stands in for the host when a plugin is built for its author's own machine. None of this is in a module.

pub mod call;
pub mod cluster;
pub mod http;
pub mod plan;
pub mod run;
mod selector;
