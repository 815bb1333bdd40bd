//! Tests of the machine and the verdict, which need neither a cluster nor a compiler.

mod fixtures;
mod properties;
mod transitions;
mod verdicts;
