//! Runs a plugin's YAML cases from `cargo test`. It starts the installed `tenon`, so the project builds no wasmtime.

use std::path::Path;
use std::process::Command;

/// Runs `tenon test` on the plugin in `folder`. The program is the one that `TENON` names, or else `tenon` on the path.
///
/// # Panics
/// If a case fails, or if the cases cannot be run. The test's output says why.
#[track_caller]
pub fn assert_cases(folder: impl AsRef<Path>) {
    let program = std::env::var_os("TENON").unwrap_or_else(|| "tenon".into());
    let ran = match Command::new(&program).arg("test").arg(folder.as_ref()).output() {
        Ok(ran) => ran,
        Err(error) => panic!("cannot run {} ({error}): put tenon on the PATH, or set TENON to it", program.display()),
    };
    // The test harness captures what these two print, and would not capture the child's own output.
    eprint!("{}", String::from_utf8_lossy(&ran.stderr));
    print!("{}", String::from_utf8_lossy(&ran.stdout));
    assert!(ran.status.success(), "`tenon test` failed: see its output above");
}
