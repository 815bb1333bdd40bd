//! Talks to the API server. It knows nothing of what a plugin, a Lease or a metric is.

mod api;
pub(crate) mod availability;
mod client;
pub mod connect;
pub mod discovery;
pub mod events;
mod kubeconfig;
mod list;
mod memo;
mod proxy;
mod request;
pub mod resources;
#[cfg(test)]
pub(crate) mod scripted;
#[cfg(test)]
mod tests;
mod transport;

pub(crate) use self::api::absent_if_404;
pub use self::api::{Api, HOST_MANAGER};
pub(crate) use self::client::{WriteGate, unanswered};
pub(crate) use self::list::parse_item;
pub use self::list::{Collection, Cursor, Page};
pub use self::request::version_path;
