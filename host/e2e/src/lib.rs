//! The fixtures of the end-to-end tests: a real control plane, a [`World`] of one's own in it, and the real binary.
//!
//! Everything here panics on failure, with what it saw, and waits for conditions rather than for time.

mod audit;
mod chart;
mod cleanup;
mod command;
mod daemon;
mod host;
mod other_release;
mod paths;
mod plane;
mod postgres;
pub mod proxy;
pub mod puppet;
mod raw;
pub mod rights;
pub mod service;
mod shell;
mod traefik;
mod wait;
mod webhook;
mod world;

pub use audit::AuditTail;
pub use chart::{chart, helm};
pub use command::Ran;
pub use daemon::{Daemon, free_port};
pub use host::Host;
pub use paths::{bundled_module, repository, tenon_binary, tools, upstream_crds};
pub use plane::Plane;
pub use postgres::Postgres;
pub use raw::{RawClient, Refusal};
pub use serde_json::{Value, json};
pub use shell::{shell, with_toolchains};
pub use traefik::Traefik;
pub use wait::{block_on, eventually, eventually_equals};
pub use webhook::Webhook;
pub use world::{Request, World};
