//! Tests a compiled plugin in the production sandbox, under its Plugin's grants, with no cluster.
//!
//! ```no_run
//! #[test]
//! fn cases() {
//!     tenon_testkit::assert_cases(env!("CARGO_MANIFEST_DIR"));
//! }
//! ```

pub mod cargo;
pub mod case;
mod checks;
pub mod diff;
mod end;
mod expect;
pub mod kinds;
mod map_order;
pub mod matching;
pub mod memory;
mod order;
mod parallel;
mod play;
mod project;
mod real;
pub mod record;
pub mod report;
pub mod services;
pub mod stage;
mod table;
mod transcript;
mod unexpected;

use std::path::Path;

pub use project::{Project, read_crds, read_shipped_crds};

/// Builds the plugin in `folder` if it must, and runs its YAML cases as `tenon test` does, in this process. Outside
/// Tenon's own repository, `tenon_sdk::testing::assert_cases` does the same with no build of wasmtime.
///
/// # Panics
/// With the diffs, if a case fails.
pub fn assert_cases(folder: impl AsRef<Path>) {
    let run = async || Project::open(folder.as_ref(), None).await?.test("", |result| print!("{}", result.line())).await;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(run())) {
        Ok(report) => assert!(report.passed(), "\n{}", report.summary()),
        Err(error) => panic!("{error:#}"),
    }
}
