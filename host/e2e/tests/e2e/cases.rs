//! What a test case can say, and when a step fails that states nothing of it.

use tempfile::TempDir;
use tenon_e2e::puppet::{child, config_map, with_metadata};
use tenon_e2e::{Ran, Value, json};

use crate::authoring::{case, puppet_folder, puppet_object, test_case};

fn test(folder: &TempDir, script: Value, steps: &[&str]) -> Ran {
    test_case(folder.path(), &case(script, &steps.join("\n  - ")), &["--junit=out.xml"])
}

#[test]
fn a_run_that_crashes_or_fails_fails_its_step_unless_the_case_expects_it() {
    let folder = puppet_folder();
    let (silent, touch) = ("absent: [ConfigMap/c]", "patch: {Puppet/a: {metadata: {labels: {a: b}}}}");
    for (line, outcome, reason) in [
        (json!(["panic", "oh"]), "error", "Trapped"),
        (json!(["allocate", 1000]), "error", "OutOfMemory"),
        (json!(["get", ["v1", "Service", "s"], "s"]), "error", "Forbidden"),
        (json!(["failed", "Broken"]), "failed", "Broken"),
    ] {
        let test = |steps: &[&str]| test(&folder, json!([line]), steps);
        let expected = format!("outcome: {{Puppet/a: {outcome} {reason}}}");
        test(&[silent]).says(1, &["step 1", &format!("If that is right, expect {expected}")]);
        test(&[touch, silent]).says(1, &["the set-up", reason]);
        test(&["{patch: {Puppet/a: {spec: {script: []}}}, outcome: {Puppet/a: ready}}"])
            .says(1, &["the set-up", reason]);
        test(&[&expected, touch, silent]).ok();
        test(&[&format!("{{{touch}, {expected}}}")]).ok();
        test(&[&format!("events: [{reason}]")]).ok();
        test(&[&format!("expect: {{Puppet/a: {{status: {{conditions: [{{type: Ready, reason: {reason}}}]}}}}}}")]).ok();
    }
    let impatient =
        std::fs::read_to_string(folder.path().join("plugin.yaml")).unwrap() + "  limits: {timeout: 100ms}\n";
    test(&folder, json!([["waiting", "Later"]]), &[silent]).ok();
    test(&folder, json!([["invalid", "Wrong"]]), &[silent]).ok();
    let another = "patch: {Puppet/a: {spec: {script: [[failed, Other]]}}}";
    test(&folder, json!([["failed", "Broken"]]), &["outcome: {Puppet/a: failed}", another])
        .says(1, &["step 2", "Other"]);
    let another = "patch: {Puppet/a: {spec: {script: [[panic, again]]}}}";
    test(&folder, json!([["panic", "oh"]]), &["outcome: {Puppet/a: Trapped}", another]).says(1, &["step 2", "again"]);
    std::fs::write(folder.path().join("plugin.yaml"), impatient).unwrap();
    test(&folder, json!([["spin"]]), &[silent]).says(1, &["ended as error, TimedOut"]);
}

#[test]
fn what_is_expected_of_one_object_excuses_no_other() {
    let folder = puppet_folder();
    let with_other = |script: Value, check: &str| {
        let other = with_metadata(puppet_object(script), json!({"name": "b"}));
        test(
            &folder,
            json!([["panic", "oh"]]),
            &["outcome: {Puppet/a: Trapped}", &format!("{{apply: [{other}], {check}}}")],
        )
    };
    for check in [
        "expect: {Puppet/a: {status: {conditions: [{type: Ready, reason: Trapped}]}}}",
        "expect: {Puppet/b: {spec: {script: [[panic, Trapped]]}}}",
        "events: {$not: {$contains: {reason: Trapped, object: Puppet/a}}}",
    ] {
        with_other(json!([["panic", "Trapped"]]), check).says(1, &["step 2", "a run of Puppet/b ended as error"]);
    }
    with_other(json!([["if", "$now", "2030-01-01T00:00:00Z", [], [["panic", "later"]]]]), "outcome: {Puppet/b: ready}")
        .says(1, &["if the host restarts a second later: a run of Puppet default/b ends as Trapped"]);
}

#[test]
fn a_crash_counts_even_if_a_later_run_succeeds_or_it_needs_the_host_to_stop() {
    let folder = puppet_folder();
    let ready = "outcome: {Puppet/a: ready}";
    let at_first = json!([["if", "$self/status", null, [["panic", "no status yet"]]]]);
    test(&folder, at_first.clone(), &[ready]).says(1, &["no status yet", "expect the Event Trapped"]);
    test(&folder, at_first, &["events: {$contains: Trapped}"]).ok();

    let get = |name: &str| json!(["get", ["v1", "ConfigMap", name], name]);
    let halfway = json!(["if", "$first", null, [], [["if", "$second", null, [["panic", "only half is there"]]]]]);
    test(&folder, json!([get("first"), get("second"), halfway, child("first"), child("second")]), &[ready])
        .says(1, &["if the host stops after write 1", "The plugin printed:", "only half is there"]);
}

#[test]
fn a_step_makes_a_read_or_a_write_fail_and_the_next_one_sees_the_recovery() {
    let folder = puppet_folder();
    let script =
        json!([["get", ["v1", "Secret", "s"], "s"], ["list", ["v1", "Secret", ""], "all"], child("c"), child("d")]);
    let test = |steps: &[&str]| test(&folder, script.clone(), steps);
    let recovered = "{advance: 1s, outcome: {Puppet/a: ready}, expect: {ConfigMap/c: {}}}";
    for (failure, reason, left) in [
        ("write: ConfigMap/c, code: 500", "WriteFailed", "expect: {ConfigMap/d: {}}"),
        ("write: ConfigMap, code: 403", "WriteFailed", "absent: [ConfigMap/d]"),
        ("read: Secret/s, code: 503", "ReadFailed", "absent: [ConfigMap/d]"),
        ("read: Secret, code: 429", "ReadFailed", "absent: [ConfigMap/d]"),
    ] {
        let code = &failure[failure.len() - 3..];
        let outcome = format!("outcome: {{Puppet/a: {{reason: {reason}, message: {{$contains: '{code}'}}}}}}");
        test(&[&format!("{{fail: [{{{failure}}}], {outcome}, {left}}}"), recovered]).ok();
    }
    let ready = |failure: &str| test(&[&format!("{{fail: [{{{failure}}}], outcome: {{Puppet/a: ready}}}}")]);
    ready("write: ConfigMap/c, code: 500").says(1, &["+is: error"]);
    ready("write: ConfigMap/c, code: 500, times: 3").ok();
    ready("write: Puppet/a, code: 500, times: 2").ok();
    ready("write: ConfigMap/c, code: 409").ok();
    for (failure, words) in [
        ("write: ConfigMap/other, code: 500", "there was no write of ConfigMap/other"),
        ("read: Secret/s, code: 404", "leave it out of given"),
        ("read: Secret/s, code: 200", "use 400 to 599"),
        ("read: Secrets, code: 500", "the kind Secrets is unknown"),
        ("code: 500", "either read or write"),
        ("read: Secret, code: 500, times: 11", "1 to 10"),
    ] {
        ready(failure).says(1, &["case.yaml:6: step 1", words]);
    }
}

#[test]
fn a_table_gives_a_case_for_each_row_and_a_case_that_does_not_parse_fails_the_junit_file() {
    let folder = puppet_folder();
    let script = json!([["apply", config_map("$(name)", json!({"k": "v-$(name)"}))]]);
    let step = "{expect: {ConfigMap/$(name): {data: {k: $(value)}}}, writes: $(writes)}";
    let test = |rows: &str| {
        test_case(folder.path(), &format!("{}table:\n{rows}", case(script.clone(), step)), &["--junit=out.xml"])
    };
    let junit = || std::fs::read_to_string(folder.path().join("out.xml")).unwrap();
    let good = "  - {name: a, value: v-a, writes: 2}\n";
    test(&format!("{good}  - {{name: b, value: v-a, writes: 2}}"))
        .says(1, &["ok   the case (row 1)", "FAIL the case (row 2)", "case.yaml:6: ConfigMap/b is not as expected"]);
    test(good).says(0, &["1 passed"]);
    assert!(junit().contains(r#"failures="0""#));
    test("  - {name: a, value: v-a, writes: two}").says(2, &["case.yaml", "line 8", "steps[0]", "writes"]);
    assert!(junit().contains(r#"failures="1""#) && junit().contains("line 8"), "{}", junit());
}
