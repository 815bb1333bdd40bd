//! The last stage of a real run: whether the object is flapping, its status, its Events, and what the queue is told.

pub mod conclude;
pub mod finished;
mod flapping;
pub mod slowdown;
pub mod state;
pub mod status;
