//! Decides which revision a plugin runs. Each candidate is compiled, tried and stored while the active one works.
//!
//! [`state`] says what is known, [`machine`] is the pure function that changes it, [`verdict`] judges a trial, and
//! [`steps`] judges a rollout in steps.
//! [`messages`] has its inputs and effects, and [`objections`] remembers the revisions that were refused.
//! [`driver`] carries out the machine's effects, with [`loader`] and [`trial`] for the largest of them.

mod driver;
mod loader;
mod machine;
mod messages;
mod objections;
mod state;
mod steps;
#[cfg(test)]
mod tests;
mod trial;
mod verdict;

pub use self::driver::{Canary, Rollout, Tools};
#[cfg(test)]
pub use self::state::{Answer, Refusal, Request};
pub use self::state::{Rolling, State, Storage};
