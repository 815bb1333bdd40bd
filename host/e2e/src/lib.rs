//! What the end-to-end tests stand on: a real control plane, a [`World`] of one's own in it, and the real binary.
//!
//! Everything here panics on failure, with what it saw, and waits for conditions rather than for time.

mod audit;
mod chart;
mod host;
mod other_release;
mod plane;
mod postgres;
pub mod proxy;
pub mod puppet;
mod raw;
mod shell;
mod traefik;
mod webhook;
mod world;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use audit::AuditTail;
pub use chart::{chart, helm};
pub use host::Host;
pub use plane::Plane;
pub use postgres::Postgres;
pub use raw::{RawClient, Refusal};
pub use serde_json::{Value, json};
pub use shell::shell;
pub use traefik::Traefik;
pub use webhook::Webhook;
pub use world::{Ran, Request, World};

const PATIENCE: Duration = Duration::from_secs(90);

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The binary that `cargo test --workspace` has just built, beside the running test.
pub fn tenon_binary() -> PathBuf {
    let test = std::env::current_exe().expect("the test's own path");
    let binary = test.ancestors().skip(1).take(2).map(|folder| folder.join("tenon")).find(|binary| binary.is_file());
    binary.expect("tenon is not built: run `make test`, or `cargo build --workspace` first")
}

/// The module of a bundled plugin, as the build left it.
pub fn bundled_module(name: &str) -> PathBuf {
    tenon_binary().with_file_name(format!("../plugins/{name}.wasm"))
}

/// The folder with the programs of one of the tool sets in `deploy/local/tools.py`, which is installed on first use.
pub fn tools(set: &str) -> PathBuf {
    Ran::of(std::process::Command::new("python3").arg(repository().join("deploy/local/tools.py")).arg(set))
        .ok()
        .trim()
        .into()
}

/// Other projects' own CRDs whose file names start with one of `prefixes`, if `TENON_UPSTREAM_CRDS` names their folder.
/// A test that can run under them uses these in place of the stand-ins.
pub fn upstream_crds(prefixes: &[&str]) -> Option<Vec<PathBuf>> {
    let folder =
        std::fs::read_dir(std::env::var_os("TENON_UPSTREAM_CRDS")?).expect("TENON_UPSTREAM_CRDS names a folder");
    let is_wanted = |entry: &std::fs::DirEntry| {
        prefixes.iter().any(|prefix| entry.file_name().to_string_lossy().starts_with(prefix))
    };
    let files: Vec<_> = folder.flatten().filter(is_wanted).map(|entry| entry.path()).collect();
    assert!(!files.is_empty(), "TENON_UPSTREAM_CRDS holds no file that starts with one of {prefixes:?}");
    Some(files)
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> =
        LazyLock::new(|| tokio::runtime::Runtime::new().expect("a runtime"));
    RUNTIME.block_on(future)
}

/// Asks until the answer is `Ok`. An `Err` says what was seen instead, for the panic at the end.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Result<T, String>) -> T {
    let patience = std::env::var("TENON_PATIENCE")
        .ok()
        .and_then(|seconds| seconds.parse().ok())
        .map_or(PATIENCE, Duration::from_secs);
    let started = Instant::now();
    loop {
        match look() {
            Ok(found) => return found,
            Err(seen) if started.elapsed() > patience => panic!("gave up waiting for {what}. Last seen:\n{seen}"),
            Err(_) => {
                std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(200)))
            }
        }
    }
}

/// Waits until `look` gives `expected`.
#[track_caller]
pub fn eventually_equals<T: PartialEq<E> + std::fmt::Debug, E: std::fmt::Debug>(
    mut look: impl FnMut() -> T,
    expected: E,
) {
    eventually(&format!("{expected:?}"), || {
        Some(look()).filter(|seen| *seen != expected).map_or(Ok(()), |seen| Err(format!("{seen:?}")))
    });
}
