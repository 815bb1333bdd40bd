//! A module that carries its own description, and the decisions of `tenon build`, `inspect` and `add`.
//!
//! The host uses none of this. It takes rights from the Plugin object alone.

pub mod crd;
mod description;
pub mod rights;
pub mod spec;
pub mod typed;

pub use self::description::{Description, SECTION};
