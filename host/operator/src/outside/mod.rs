//! Makes one plugin's HTTP requests to outside services. The engine has already checked each against the endpoints.
//!
//! ```text
//! a read -> replies (the cache, and sharing) -> server (rate limit, back-off) -> exchange
//! a send ------------------------------------> server ------------------------> exchange
//! ```
//!
//! `secrets` and `clients` supply the credential and the connection, and `guard` checks the addresses of `urls`.

mod clients;
mod endpoints;
mod exchange;
mod guard;
mod metrics;
mod replies;
mod secrets;
mod server;

pub use self::endpoints::{Endpoints, Session};
pub use self::metrics::{EndpointMetrics, HttpMetrics};
