//! Kubernetes as the host sees it: kinds, objects, writes and API errors. Nothing here knows of plans.

pub mod error;
pub mod health;
pub mod managed;
pub mod object;
mod pairs;
pub mod schema;
pub mod selector;
mod shallow;
mod shared_text;
pub mod target;
pub mod write;
