//! The stage of a run that only reads: call the plugin, check its plan, and decide what each entry would change.

pub mod call;
pub mod decide;
mod lookup;
pub mod proposal;
pub mod prune;
mod reader;
mod rewrites;
pub mod sends;
mod untried;
