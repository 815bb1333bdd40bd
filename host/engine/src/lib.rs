//! One run of a plugin for one object, over a [`Cluster`]. Production, tests and previews all come through here.
//!
//! ```text
//! Trial::compare propose twice -> dry runs     writes nothing
//! Run::propose   call -> check -> decide        reads only
//! Run::execute   propose -> write -> status -> Events
//! ```

mod children;
mod cluster;
pub mod describe;
mod events;
mod flapping;
mod program;
mod proposal;
mod reads;
mod rewrites;
mod run;
mod still;
mod trial;
mod writer;

pub use children::Pruning;
pub use cluster::{Cluster, Query};
pub use events::{Announced, Origin};
pub use program::Program;
pub use proposal::{Checked, Decision, Proposal};
pub use reads::Read;
pub use run::{Ending, Finished, Memory, Run, release};
pub use still::Still;
pub use trial::{Comparison, Difference, Effect, Trial};
