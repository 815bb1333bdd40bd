//! A plugin in Python, from `tenon new` to the real host.

use tempfile::TempDir;
use tenon_e2e::{Ran, World, eventually, json, repository, shell};

/// Installs pytest beside the tools that built the plugin, and runs it.
const PYTEST: &str = "target/venv/bin/pip install --quiet pytest==8.4.2; target/venv/bin/pytest";

#[test]
fn the_commands_that_new_prints_test_the_plugin_and_run_it_from_config_maps() {
    let world = World::alone(&[]);
    world.tenon(&["install"]).ok();
    // The host starts with an empty cache and compiles this module alone, which is slow in a debug build.
    world.kubectl(&["delete", "plugins", "--all"]).ok();
    let cache = format!("--cache-dir={}", world.folder.path().display());
    let host = world.start_host_with(&[&cache, "--compile-timeout=5m"]);

    let printed = Ran::of(&mut world.shell("tenon new snake --lang python")).ok();
    let ran = Ran::of(&mut world.shell(printed.split_once("Next:").unwrap().1));
    assert_eq!(ran.stderr.matches("Building").count(), 1, "`render` built it again:\n{}", ran.stderr);
    ran.says(0, &["2 passed, 0 failed", "Hello, world"]);
    let ran = Ran::of(&mut world.shell(&format!("cd snake; {PYTEST} --capture=no")));
    assert!(!ran.stderr.contains("Building"), "pytest's files made it build again:\n{}", ran.stderr);
    ran.says(0, &["2 passed, 0 failed", "4 passed"]);

    world.kubectl(&["wait", "--for=condition=Ready", "--timeout=5m", "plugin/snake"]).ok();
    world.wait("Plugin/snake", json!({"status": {"active": {"source": "ConfigMap"}}}));
    world.wait("ConfigMap/first", json!({"data": {"text": "Hello, world"}}));
    for (who, reason) in [("Zoë", "Reconciled"), (" ", "NobodyToGreet")] {
        let patch = json!({"spec": {"who": who}}).to_string();
        world.kubectl(&["patch", "greeting/first", "--type=merge", "-p", &patch]).ok();
        eventually(reason, || {
            let seen = world.kubectl(&["get", "greeting/first"]).ok();
            if seen.contains(reason) { Ok(()) } else { Err(seen) }
        });
        world.wait("ConfigMap/first", json!({"data": {"text": "Hello, Zoë"}}));
    }
    assert!(!host.log().contains("Trapped"), "{}", host.log());
}

#[test]
fn each_function_of_the_helper_module_reaches_the_host_and_a_broken_build_says_why() {
    let folder = TempDir::new().unwrap();
    let run = |script: &str| Ran::of(shell(folder.path(), script).env("FILES", repository().join("host/e2e/python")));
    run("tenon new snake --lang python; echo 'import no_such_module' >> snake/app.py; tenon test snake")
        .says(2, &["no_such_module", "does not build"]);

    run(r#"cd snake; cp "$FILES"/every_call.py app.py; cp "$FILES"/plugin.yaml .; cp "$FILES"/cases.yaml tests/greeting.yaml
        tenon test"#)
    .says(0, &["7 passed, 0 failed"]);
    run("cd snake; sed s/world/crash/ examples/greeting.yaml | tenon render -f -").says(
        1,
        &["KeyError at app.py:", "about to crash", "Traceback", "File \"app.py\", line", "in reconcile", "no such key"],
    );
    let case = "{name: crash, given: [../target/crash.yaml], steps: [{absent: [ConfigMap/seen]}]}";
    run(&format!("cd snake; sed s/world/crash/ examples/greeting.yaml > target/crash.yaml; echo '{case}' > tests/crash.yaml; tenon test --filter crash.yaml"))
        .says(1, &["ended as failed, Error", "about to crash", "Traceback", "in reconcile"]);

    run(&format!(
        r#"cd snake; cp "$FILES"/test_every_call.py tests; export TZ=JST-9; {PYTEST} tests/test_every_call.py"#
    ))
    .says(0, &["14 passed"]);
}
