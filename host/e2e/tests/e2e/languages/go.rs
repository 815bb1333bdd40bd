//! What is particular to plugins in Go.

use tempfile::TempDir;

use super::conformance::{assert_fails, project};
use super::{
    assert_one_config_map_and_a_working_dev_loop, assert_toolchain_is_asked_for, follow_the_printed_commands, run,
    run_in,
};

#[test]
fn the_scaffold_is_tested_installed_and_edited() {
    let (world, _host) = follow_the_printed_commands("go");
    run_in(&world, r#"cd greeter; go vet ./...; test -z "$(gofmt -l .)"; go test -v"#).says(0, &["2 passed", "PASS"]);
    run_in(&world, "cp -r greeter moved; rm -r moved/target; tenon test moved; cmp {greeter,moved}/target/plugin.wasm")
        .ok();
    run_in(&world, "cd moved; go test .; sed -i s/Hello/Bye/ tests/*.yaml; go test .")
        .says(1, &["`tenon test` failed"]);
    assert_one_config_map_and_a_working_dev_loop(&world, "main.go");
}

#[test]
fn a_missing_or_old_go_is_named_with_the_way_to_get_it() {
    assert_toolchain_is_asked_for("go", "go", "go1.23.4", ["needs Go 1.24 or later", "https://go.dev/dl"]);
}

#[test]
fn a_panic_or_an_error_fails_the_call_with_its_text_only_in_the_output() {
    assert_fails("go", "crash", "panic at main.go:", &["about to crash", "panic: [redacted]", "main.reconcile"]);
    assert_fails("go", "error", "*strconv.NumError", &[r#"parsing "[redacted]""#]);
    assert_fails("go", "unwritable", "*json.UnsupportedValueError", &["NaN"]);
}

#[test]
fn the_helper_for_unit_tests_shows_each_function_of_the_sdk() {
    run(project("go"), "go test -v").says(0, &["--- PASS: TestRepliesAreGivenAndSendsAreNoted"]);
}

#[test]
fn each_trap_is_named() {
    let folder = TempDir::new().unwrap();
    run(folder.path(), "tenon new p --lang go; cp p/main.go .").ok();
    let test_with = |line: &str, statement: &str| {
        let source = std::fs::read_to_string(folder.path().join("main.go")).unwrap();
        let source = source.replacen(line, &format!("{line}\n{statement}\n"), 1);
        std::fs::write(
            folder.path().join("p/main.go"),
            source.replace(r#""strings""#, r#""strings"; "os""#) + "var _ = os.Args\n",
        )
        .unwrap();
        run(folder.path(), "tenon test p")
    };
    let start_of_reconcile = "(tenon.Outcome, error) {";
    // The smallest map that has an order keeps it in most calls, and this order reaches nothing but Events.
    let in_map_order = r#"for reason := range map[string]int{"One": 1, "Two": 2} { tenon.Event(reason, "") }"#;
    test_with(start_of_reconcile, in_map_order).says(1, &["Go's map order", "slices.Sorted", "events[0].reason"]);
    let only_at_first = r#"joined := ""; for key := range map[string]int{"a": 1, "b": 2} { joined += key }
        tenon.Apply(tenon.Map{"apiVersion": "v1", "kind": "ConfigMap", "metadata": tenon.Map{"name": "joined"},
            "data": tenon.Map{"keys": joined}}, tenon.IfAbsent)"#;
    test_with(start_of_reconcile, only_at_first).says(1, &["Go's map order", "plan[0].object.data.keys"]);
    let once = r#"tenon.Apply(tenon.Map{"apiVersion": "v1", "kind": "ConfigMap", "metadata": tenon.Map{"name": "drawn"},
            "data": tenon.Map{"password": tenon.Password(9)}}, tenon.IfAbsent)"#;
    test_with(start_of_reconcile, once).says(0, &["2 passed"]);
    let elsewhere = r#"go func() { panic("elsewhere") }(); select {}"#;
    test_with(start_of_reconcile, elsewhere)
        .says(1, &["so it needs mending: a goroutine panicked at main.go:", "panic: elsewhere"]);
    test_with("func init() {", r#"panic("no good: " + os.Args[0])"#)
        .says(2, &["it does not start", "It printed: panic: no good: plugin"]);
    test_with("func init() {", "return").says(1, &["call tenon.Export in init"]);
    test_with("func init() {", "nonsense()").says(2, &["undefined: nonsense", "does not build"]);
}
