//! Makes sure that only one host at a time writes for a Plugin.

mod deadline;
mod lease;
mod lifeline;
mod shard;
#[cfg(test)]
mod tests;

pub use self::deadline::WriteDeadline;
pub use self::lease::{Candidacy, Elector, leases_in};
pub use self::lifeline::Lifeline;
pub use self::shard::{Shard, served_under};
