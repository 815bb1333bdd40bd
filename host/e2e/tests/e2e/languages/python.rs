//! What is particular to plugins in Python.

use tempfile::TempDir;

use super::conformance::{assert_fails, project};
use super::{follow_the_printed_commands, run, run_in};

/// Installs pytest beside the tools that built the plugin, and runs it.
const PYTEST: &str = "target/venv/bin/pip install --quiet pytest==8.4.2; target/venv/bin/pytest";

#[test]
fn the_scaffold_is_tested_and_runs_from_config_maps() {
    let (world, _host) = follow_the_printed_commands("python");
    let ran = run_in(&world, &format!("cd greeter; {PYTEST} --capture=no"));
    assert!(!ran.stderr.contains("Building"), "pytest's files made it build again:\n{}", ran.stderr);
    ran.says(0, &["2 passed, 0 failed", "4 passed"]);
}

#[test]
fn an_exception_fails_the_call_with_its_text_only_in_the_output() {
    let output = ["about to crash", "Traceback", "File \"app.py\", line", "in reconcile", "KeyError: '[redacted]'"];
    assert_fails("python", "crash", "KeyError at app.py:", &output);
    assert_fails("python", "exit", "SystemExit at app.py:", &[]);
}

#[test]
fn the_helper_for_unit_tests_shows_each_function_of_the_sdk() {
    run(project("python"), &format!("export TZ=JST-9; {PYTEST}")).says(0, &["14 passed"]);
}

#[test]
fn the_build_refuses_a_draw_at_the_top_level_and_a_missing_module() {
    let folder = TempDir::new().unwrap();
    run(folder.path(), "tenon new p --lang python; cp p/app.py .").ok();
    let refused = "draw random values only inside reconcile";
    for (line, words) in [
        ("tenon.password(8)", refused),
        ("import secrets; secrets.token_hex()", refused),
        ("import random; random.choice([1, 2])", refused),
        ("import random; random.Random()", refused),
        ("import no_such_module", "no_such_module"),
    ] {
        run(folder.path(), &format!("cp app.py p; echo '{line}' >> p/app.py; tenon test p"))
            .says(2, &[words, "does not build"]);
    }
}
