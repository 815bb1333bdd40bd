//! The plugins and CRDs that are built into this binary.

use tenon_operator::modules::bundle::{Bundle, Bundled};

/// The table that `build.rs` makes from `plugins/` and `crds/`.
pub const BUNDLE: Bundle = include!(concat!(env!("OUT_DIR"), "/bundle.rs"));
