//! What is particular to plugins in TypeScript.

use tempfile::TempDir;

use super::conformance::{assert_fails, project, render};
use super::{
    assert_one_config_map_and_a_working_dev_loop, assert_toolchain_is_asked_for, follow_the_printed_commands, run,
    run_in,
};

#[test]
fn the_scaffold_is_tested_installed_and_edited() {
    let (world, _host) = follow_the_printed_commands("typescript");
    let ran = run_in(&world, "cd greeter; echo '// a remark' >> src/index.ts; npm test; tenon inspect $(tenon build)");
    assert!(!ran.stderr.contains("Building") && !ran.stderr.contains("Installing"), "{ran:?}");
    ran.says(0, &["pass 3", "0.1.0"]);
    assert_one_config_map_and_a_working_dev_loop(&world, "src/index.ts");
}

#[test]
fn a_missing_or_old_node_is_named_with_the_way_to_get_it() {
    assert_toolchain_is_asked_for(
        "typescript",
        "node",
        "v18.20.4",
        ["needs Node.js 20.0 or later", "https://nodejs.org"],
    );
}

#[test]
fn whatever_is_thrown_fails_the_call_with_its_text_only_in_the_output() {
    assert_fails(
        "typescript",
        "crash",
        "RangeError in crash",
        &["about to crash", "RangeError: [redacted]", "at crash"],
    );
    assert_fails("typescript", "error", "a string was thrown", &["Uncaught [redacted]"]);
    assert_fails("typescript", "unwritable", "TypeError", &[r#"the field "size" is NaN"#]);
    assert_fails("typescript", "forgetful", "made a Promise", &[]);
}

#[test]
fn the_sandbox_has_the_globals_that_it_declares() {
    let run = render("typescript", "globals", Vec::new());
    assert_eq!(run["message"], "é🦀\u{fffd}a 2");
    assert_eq!(run["output"], format!("{} {{\"large\":18446744073709551616}}\n", "x".repeat(10_000)));
}

#[test]
fn the_helper_for_unit_tests_shows_each_function_of_the_sdk() {
    run(project("typescript"), "npm test").says(0, &["pass 8", "fail 0"]);
}

#[test]
fn the_build_refuses_a_draw_at_the_top_level_and_what_the_sandbox_lacks() {
    let folder = TempDir::new().unwrap();
    run(folder.path(), "tenon new p --lang typescript; cp p/src/index.ts .").ok();
    let refused = "draw random values only inside reconcile";
    for (line, words) in [
        ("Math.random();", refused),
        ("crypto.randomUUID();", refused),
        (r#"import { password } from "tenon-sdk"; password(8);"#, refused),
        ("Buffer.alloc(1);", "Cannot find name 'Buffer'"),
        (r#"setStatus("text");"#, "is not assignable"),
    ] {
        run(folder.path(), &format!("cp index.ts p/src; echo '{line}' >> p/src/index.ts; tenon test p"))
            .says(2, &[words, "does not build"]);
    }
}
