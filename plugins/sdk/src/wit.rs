//! The bindings that are generated from the WIT contract between a plugin and the host.

pub use bindings::tenon::operator::types;

/// The generated code.
#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({ world: "plugin", pub_export_macro: true, export_macro_name: "export_bindings" });
}

/// Builds the reason and message that outcomes, conditions and Events all carry.
pub fn cause(reason: &str, message: impl Into<String>) -> types::Cause {
    types::Cause { reason: reason.into(), message: message.into() }
}
