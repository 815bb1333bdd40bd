//! The process as a whole: start-up, the wiring of the other parts, probes and metrics.

pub mod install;
mod metrics;
mod probes;
mod server;
mod settings;
mod standby;
mod start;
#[cfg(test)]
mod tests;

pub use self::settings::Settings;
pub use self::start::{Ended, StartError, run};
