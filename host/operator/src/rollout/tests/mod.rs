//! Tests of the machine and the verdict, which need neither a cluster nor a compiler.

mod fixtures;
mod fleet;
mod properties;
mod steps;
mod transitions;
mod verdicts;
