//! From the plan that a guest returns to one that is known to be within its grants.

mod content;
pub mod delegation;
pub mod grants;
pub mod intent;
mod order;
pub mod request;
mod step;
mod untrusted;

pub use self::untrusted::{Cause, Condition, Entry, Event, ObjectRef, Outcome, Plan};
