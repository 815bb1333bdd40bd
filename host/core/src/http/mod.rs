//! Decisions about HTTP requests to outside services. This folder knows nothing of Plugins, and sends nothing.

pub mod address;
pub mod credential;
mod message;
pub mod path;
pub mod reply;
mod rule;
mod server;

pub use self::message::{Request, Response};
pub use self::rule::Rule;
pub use self::server::{ServerPattern, parse_base};
