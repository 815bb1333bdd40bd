//! Where the tests find the checkout, what it has built, and the programs that they run.

use std::path::{Path, PathBuf};

use crate::command::Ran;

/// The root of the checkout.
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

/// The folder with the programs of one of the tool sets in `tools/cluster/tools.py`, which is installed on first use.
pub fn tools(set: &str) -> PathBuf {
    Ran::of(std::process::Command::new("python3").arg(repository().join("tools/cluster/tools.py")).arg(set))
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
