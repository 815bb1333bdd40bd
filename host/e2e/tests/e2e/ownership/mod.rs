//! A seeded property test: random plans, while the rest of a cluster edits, deletes, copies and restores.
//!
//! After each step, three things must hold:
//!
//! 1. The parent is Ready unless the model knows why not. Each child is what the plan says, with nothing left over.
//! 2. Nothing that Tenon did not create or adopt is changed or deleted, and orphaned and retained children stay.
//! 3. One more run writes nothing.
//!
//! The checks use none of the engine's code. The seed fixes the steps, but not how they fall between the host's requests.

mod content;
mod deletions;
mod edits;
mod leaves;
mod model;
mod plans;
mod rig;
mod slots;
mod steps;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use steps::Scenario;

const STEPS: usize = 40;
/// How many seeds run when no time is given.
const SEEDS: u64 = 3;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn passes(seed: u64) -> bool {
    let mut scenario = Scenario::new(seed);
    let played = catch_unwind(AssertUnwindSafe(|| (1..=STEPS).for_each(|number| scenario.step(number))));
    if played.is_err() {
        println!("Seed {seed} failed after these steps:\n{}", scenario.history.join("\n"));
        println!("To repeat it: make soak ONLY=ownership SEED={seed} SOAK_SECONDS=0");
    }
    scenario.rig.clean_up();
    played.is_ok()
}

#[test]
fn children_follow_the_plan_and_nothing_else_is_harmed() {
    let (first, seconds) = (setting("TENON_SOAK_SEED").unwrap_or(1), setting("TENON_SOAK_SECONDS"));
    let started = Instant::now();
    let mut failed = Vec::new();
    for seed in first.. {
        println!("ownership: seed {seed}, at {} s", started.elapsed().as_secs());
        if !passes(seed) {
            failed.push(seed);
        }
        if seconds.map_or(seed + 1 == first + SEEDS, |seconds| started.elapsed().as_secs() >= seconds) {
            break;
        }
    }
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
