//! One watch and one cache for each kind in use, or for each of its named namespaces, shared by all plugins.
//!
//! A read subscribes a [`Listener`] to what it read. That is what wakes an object when one of its inputs changes.

mod feed;
mod labels;
mod listeners;
mod objects;
mod store;
#[cfg(test)]
mod tests;
mod watch;
mod watches;

pub use self::feed::Health;
pub use self::listeners::{CacheEvent, Interest, Key, Listener, UnlessStatusAlone};
pub use self::objects::ParentId;
pub use self::watch::{Subscription, Watch};
pub use self::watches::Watches;
