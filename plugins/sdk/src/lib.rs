//! Write a Tenon plugin: one trait, one macro, typed reads and writes.
//!
//! A plugin is a pure function. It is given an object, [reads](cluster) what else it needs, and states in a [plan]
//! what should exist. The host watches all that it read, and calls it again when any of that changes.
//!
//! ```no_run
//! use tenon_sdk::prelude::*;
//!
//! #[derive(serde::Deserialize)]
//! struct Spec {
//!     who: String,
//! }
//!
//! struct Greeter;
//!
//! impl Plugin for Greeter {
//!     type Object = Object<Spec>;
//!     type Config = NoConfig;
//!
//!     fn reconcile(greeting: Object<Spec>, _: NoConfig) -> Result<Outcome> {
//!         plan::apply(&json!({
//!             "apiVersion": "v1",
//!             "kind": "ConfigMap",
//!             "metadata": {"name": greeting.name()},
//!             "data": {"text": format!("Hello, {}", greeting.spec.who)},
//!         }))?;
//!         Ok(Outcome::ready())
//!     }
//! }
//!
//! tenon_sdk::export!(Greeter);
//! ```
#![warn(missing_docs)]

pub mod cluster;
mod decode;
pub mod duration;
#[doc(hidden)]
pub mod glue;
pub mod hash;
pub mod names;
mod object;
mod outcome;
pub mod plan;
pub mod random;
mod reference;
pub mod secret;
pub mod workload;

pub use jiff;
#[cfg(feature = "k8s-openapi")]
pub use k8s_openapi;
pub use object::{Metadata, Object, OwnerReference};
pub use outcome::{Error, Outcome, Result, failed, invalid, waiting};
pub use reference::{Kind, Ref};
use serde::de::DeserializeOwned;
pub use serde_json;

/// What nearly every plugin uses.
pub mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::secret::Secret;
    pub use crate::{Kind, NoConfig, Object, Outcome, Plugin, Ref, Result, cluster, failed, invalid, plan, waiting};
}

/// One behaviour. Hand the type to [`export!`].
pub trait Plugin {
    /// The reconciled object, most often an [`Object`]. One that does not fit is `invalid`, as `InvalidSpec`.
    type Object: DeserializeOwned;
    /// The Plugin's `spec.config`. One that does not fit is `invalid`, as `InvalidConfig`.
    type Config: DeserializeOwned;

    /// States all that should exist for `object`. An `Ok` prunes the children that it did not name; an `Err` never does.
    fn reconcile(object: Self::Object, config: Self::Config) -> Result<Outcome>;

    /// Runs on deletion where the Plugin says `finalize: true`. [`Outcome::ready`] lets the object go.
    fn finalize(_object: Self::Object, _config: Self::Config) -> Result<Outcome> {
        Ok(Outcome::ready())
    }
}

/// The config of a plugin that has none. Whatever is set is ignored.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub struct NoConfig {}

/// The time of this call. It stands still until the call ends; [`plan::requeue_after`] asks for a later one.
pub fn now() -> jiff::Timestamp {
    jiff::Timestamp::try_from(std::time::SystemTime::now()).unwrap_or_default()
}

/// Makes a [`Plugin`] the one that this component exports.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        const _: () = {
            type Exported = $crate::glue::Exported<$plugin>;
            #[cfg(target_arch = "wasm32")]
    $crate::glue::bindings::export_bindings!(Exported with_types_in $crate::glue::bindings);
            // Elsewhere, as under `cargo test`, nothing is exported, and the plugin would look like dead code.
            let _ = <Exported as $crate::glue::Guest>::reconcile;
        };
    };
}
