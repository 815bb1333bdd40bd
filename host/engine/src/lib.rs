//! One run of a plugin for one object, over a [`Cluster`]. Production, trials, tests and previews all use it.
//!
//! ```text
//! Run::execute     propose -> walk, writing each change -> report (flapping, status, Events)
//! Trial::compare   propose -> walk, noting each change, for both revisions -> dry runs of what differs
//! Run::propose     propose, and write nothing
//! ```
//!
//! The reconciled object is called the *parent*, and the objects that its plan applies are its *children*.
//!
//! | Module | Job |
//! |---|---|
//! | `why` | The reasons for a write |
//! | `cluster`, `services`, `environment`, `program`, `context` | What a run is given |
//! | `record` | What the plugin read |
//! | `requests`, `children`, `events` | Requests to the cluster that several stages make |
//! | `survey` | Finds all the objects that a revision has work for |
//! | `propose` | Calls the plugin, checks its plan, and decides what each entry would change |
//! | `walk` | The order of a plan's entries, barriers, owners and prune |
//! | `write` | Carries out changes, sends, finalizers and the clean-up of a deleted parent, and logs them |
//! | `report` | Flapping, the parent's status and Events |
//! | `run`, `trial`, `describe` | The entry points |
//!
//! A module uses only those that come before it in this table.

mod children;
mod cluster;
mod context;
pub mod describe;
mod environment;
mod events;
mod hash;
mod program;
mod propose;
mod record;
mod report;
mod requests;
mod run;
mod services;
mod survey;
mod trial;
mod walk;
mod why;
mod write;

#[cfg(test)]
mod fixtures;

pub use cluster::{Cluster, Origin, Query};
pub use environment::{Environment, FrozenEnvironment};
pub use events::Announced;
pub use program::Program;
pub use propose::proposal::{Checked, Decision, ObjectDecision, Proposal, Pruning};
pub use propose::sends::{SendDecision, SendState};
pub use record::{HttpRead, Read};
pub use report::finished::{Ending, Finished};
pub use report::state::RunState;
pub use run::Run;
pub use services::{ReadySend, Reply, Services, Unanswered};
pub use survey::Survey;
pub use trial::compare::Trial;
pub use trial::comparison::{Comparison, Difference, Effect};
pub use why::Why;
pub use write::log::WriteLine;
