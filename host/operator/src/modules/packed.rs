//! A module as its source holds it, and the wording of why one cannot be had.

use std::fmt::Display;
use std::sync::Arc;

use tenon_core::ApiError;
use tenon_core::spec::{PluginReason, Problem, Source};
use tenon_sandbox::{InvalidModule, Wasm};

/// The most data that one ConfigMap holds.
pub const CONFIG_MAP_BYTES: usize = 1 << 20;

/// A module's bytes, which may be compressed.
#[derive(Clone)]
pub struct Packed {
    /// The bytes.
    pub bytes: Arc<[u8]>,
    /// The kind of source that they came from.
    pub source: Source,
    /// The source in words, for messages.
    pub subject: String,
}

impl Packed {
    /// Decompresses it, and makes sure that it is a component.
    pub async fn unpack(&self) -> Result<Wasm, Problem> {
        let bytes = self.bytes.clone();
        let unpacked = tokio::task::spawn_blocking(move || Wasm::unpack(&bytes)).await;
        let unpacked = unpacked.unwrap_or_else(|error| Err(InvalidModule::new(error.to_string())));
        unpacked.map_err(|error| invalid(&self.subject, error))
    }
}

/// The module itself is at fault, so trying again cannot help.
pub fn invalid(subject: impl Display, error: impl Display) -> Problem {
    PluginReason::InvalidModule.lasting(format!("{subject} cannot be run: {error}"))
}

/// The sandbox did not take the module, which may be the compiler's fault.
pub fn unloadable(subject: impl Display, error: InvalidModule) -> Problem {
    Problem { is_transient: error.is_transient, ..invalid(subject, error) }
}

/// The API server did not hand the module over.
pub fn unreadable(subject: impl Display, error: ApiError) -> Problem {
    PluginReason::ReadFailed.transient(format!("cannot read {subject}: {error}"))
}
