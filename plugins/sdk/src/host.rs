//! The host's side of the contract: the real imports in a module, and the stand-ins of a unit test anywhere else.

#[cfg(not(target_arch = "wasm32"))]
pub use crate::native::{cluster, http, plan};
#[cfg(target_arch = "wasm32")]
pub use crate::wit::bindings::tenon::operator::{cluster, http, plan};
