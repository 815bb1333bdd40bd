//! The trait that a plugin implements.

use serde::de::DeserializeOwned;

use crate::{Outcome, Result};

/// A controller for the kinds that its Plugin object names. Implement it, and pass the type to
/// [`export!`](crate::export).
///
/// Each call runs in a fresh instance of the module, so a plugin keeps no state between calls.
pub trait Plugin {
    /// The type into which the reconciled object is deserialised, most often an [`Object`](crate::Object). If an object
    /// does not fit it, the call ends as [`invalid`](crate::invalid) with the reason `InvalidSpec`.
    type Object: DeserializeOwned;
    /// The type into which the Plugin object's `spec.config` is deserialised, or [`NoConfig`]. If the config does not
    /// fit it, the call ends as [`invalid`](crate::invalid) with the reason `InvalidConfig`.
    type Config: DeserializeOwned;

    /// Plans everything that should exist for `object`. After an `Ok`, the host prunes the children that the plan does
    /// not name. After an `Err`, it prunes nothing.
    fn reconcile(object: Self::Object, config: Self::Config) -> Result<Outcome>;

    /// Cleans up while the object is being deleted, or after it has opted out under `whenDeselected: Prune`. The host
    /// calls it only for a kind whose entry in the Plugin object says `finalize: true`, and removes its finalizer once
    /// this returns [`Outcome::ready`].
    fn finalize(_object: Self::Object, _config: Self::Config) -> Result<Outcome> {
        Ok(Outcome::ready())
    }
}

/// The config type of a plugin that takes no config. It ignores whatever `spec.config` holds.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub struct NoConfig {}
