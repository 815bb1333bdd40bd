//! Write a Tenon plugin: one trait, one macro, typed reads and writes.
//!
//! Tenon is a Kubernetes operator whose controllers are WebAssembly modules, called plugins. The operator process is
//! called the host. It does the watching, queueing, writing and retrying, so a plugin is only a function: it is given
//! one object, [reads](cluster) what else it needs, and states in a [plan] what should exist. The host watches
//! everything that the plugin read, and calls the plugin again when any of it changes.
//!
//! This plugin keeps a ConfigMap for each object that it reconciles:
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
//!
//! To call an outside service, see [`http`]. To test a plugin with `cargo test`, see [`testing`].
//!
//! # Terms
//!
//! - The **Plugin object** is the custom resource that installs a plugin. It names the kinds to reconcile, and holds
//!   the plugin's config.
//! - The **grants** are the part of the Plugin object that says which kinds the plugin may read, patch or write.
//! - A **child** is an object that the plugin applies. The reconciled object is its **parent**.
//! - To **prune** is to delete the children that a complete plan no longer names. See [`Outcome`] and [`Error`].
#![warn(missing_docs)]

pub mod cluster;
mod crds;
mod decode;
pub mod duration;
#[doc(hidden)]
pub mod glue;
pub mod hash;
mod host;
pub mod http;
pub mod names;
#[cfg(not(target_arch = "wasm32"))]
mod native;
mod object;
mod outcome;
pub mod plan;
mod plugin;
pub mod random;
mod reference;
pub mod secret;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod wit;
pub mod workload;

pub use jiff;
#[cfg(feature = "k8s-openapi")]
pub use k8s_openapi;
pub use object::{Metadata, Object, OwnerReference};
pub use outcome::{Error, Outcome, Result, failed, invalid, waiting};
pub use plugin::{NoConfig, Plugin};
pub use reference::{Kind, Ref};
pub use serde_json;

/// The names that nearly every plugin uses. Start a file with `use tenon_sdk::prelude::*`.
pub mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::secret::Secret;
    pub use crate::{Kind, NoConfig, Object, Outcome, Plugin, Ref, Result, cluster, failed, invalid, plan, waiting};
}

/// Returns the time at which this call began. The clock does not advance during a call, so use [`plan::requeue_after`]
/// to act at a later time.
pub fn now() -> jiff::Timestamp {
    #[cfg(not(target_arch = "wasm32"))]
    if let Some(now) = native::call::now() {
        return now;
    }
    jiff::Timestamp::try_from(std::time::SystemTime::now()).unwrap_or_default()
}

/// Exports a type that implements [`Plugin`], so that the host can call it. Use it once in a crate.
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
