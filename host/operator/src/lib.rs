//! The host against a real cluster.
//!
//! Each folder uses only those above it in this list:
//!
//! | Folder | Job |
//! |---|---|
//! | [`kube`] | Requests to the API server, discovery and Events |
//! | `cache` | Shared watches, and who is subscribed to what in them |
//! | `leader` | The Lease, the deadline for writes, and shards |
//! | [`modules`] | Where modules come from, and where accepted revisions are stored |
//! | [`outside`] | HTTP requests to outside services, and their cache |
//! | [`runner`] | Queues and runs one plugin's objects |
//! | `rollout` | Decides which revision a plugin runs |
//! | [`plugin`] | Supervises one Plugin, and writes its status |
//! | [`host`] | Start-up, probes and metrics |

mod backoff;
mod cache;
mod causes;
pub mod heap;
pub mod host;
pub mod kube;
mod leader;
pub mod modules;
pub mod outside;
mod panics;
pub mod plugin;
mod rollout;
pub mod runner;

pub use self::host::{Ended, Settings, run};
pub use self::kube::Api;
