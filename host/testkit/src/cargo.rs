//! Builds Rust plugins with cargo, for tests that choose the arguments themselves.

pub use tenon_builder::rust::cargo_build as build;
