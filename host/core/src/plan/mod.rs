//! From the plan that a guest returns to one that is known to be within its grants.

pub mod grants;
pub mod intent;
mod untrusted;

pub use self::untrusted::{Cause, Condition, Entry, Event, ObjectRef, Outcome, Plan};
