//! One run of a plugin for one object, over a [`Cluster`]. Production, tests and previews all come through here.
//!
//! ```text
//! Run::propose   call -> check -> decide        reads only
//! Run::execute   propose -> write -> status -> Events
//! ```

mod cluster;
pub mod describe;
mod events;
mod flapping;
mod program;
mod proposal;
mod reads;
mod run;
mod writer;

pub use cluster::{Cluster, Query};
pub use events::{Announced, Origin};
pub use program::Program;
pub use proposal::{Checked, Decision, Proposal};
pub use reads::Read;
pub use run::{Ending, Finished, Memory, Run, release};
