//! Tests a plugin with `cargo test`. This module is not compiled into a WebAssembly module.
//!
//! [`Test`] calls the plugin as ordinary Rust, so debuggers and coverage tools work. It applies nothing and checks no
//! grant. [`assert_cases`] runs the YAML cases, which do both.
//!
//! ```
//! # use tenon_sdk::prelude::*;
//! use tenon_sdk::testing::{Ending, Test};
//!
//! struct Copier;
//!
//! impl Plugin for Copier {
//!     type Object = Object;
//!     type Config = NoConfig;
//!
//!     fn reconcile(_: Object, _: NoConfig) -> Result<Outcome> {
//!         let source = cluster::get::<Secret>(&Kind::SECRET.named("source"))?;
//!         let source = source.ok_or_else(|| waiting("NoSource", "create the Secret source"))?;
//!         plan::apply(&Secret::manifest("copy", source.entries()))?;
//!         Ok(Outcome::ready())
//!     }
//! }
//!
//! let object = json!({"apiVersion": "example.com/v1", "kind": "Copy", "metadata": {"name": "first"}});
//! assert_eq!(Test::<Copier>::new().reconcile(&object).outcome, Ending::Waiting);
//!
//! let source = Secret::manifest("source", [("token", "abc")]);
//! let run = Test::<Copier>::new().given(&source).reconcile(&object);
//! assert_eq!(run.applied(&Kind::SECRET.named("copy"))["data"], source["data"]);
//! ```

mod cases;
mod unit;

pub use self::cases::assert_cases;
pub use self::unit::Test;
pub use crate::native::run::{Condition, Ending, Entry, Event, Read, Run, Sent};
