//! Plugins in each language, from `tenon new` to the real host.

mod conformance;
mod go;
mod python;
mod typescript;

use std::path::Path;

use tenon_e2e::{Ran, World, eventually, json, shell, with_toolchains};

fn run(folder: &Path, script: &str) -> Ran {
    Ran::of(&mut with_toolchains(shell(folder, script)))
}

/// Makes the plugin `greeter` with `tenon new`, and runs the commands that it prints. Returns the world and its host
/// once that plugin has been seen to work.
fn follow_the_printed_commands(language: &str) -> (World, tenon_e2e::Host) {
    let world = World::alone(&[]);
    world.tenon(&["install"]).ok();
    // Compiling is slow in a debug build, so the host shares the shell's cache. Python's module is the largest, and
    // shows that the host's own compiler copes.
    world.kubectl(&["delete", "plugins", "--all"]).ok();
    let cache = world.folder.path().join(if language == "python" { "empty" } else { ".cache/tenon" });
    let cache = format!("--cache-dir={}", cache.display());
    let host = world.start_host_with(&[&cache, "--compile-timeout=5m"]);

    let printed = run_in(&world, &format!("tenon new greeter --lang {language}")).ok();
    let ran = run_in(&world, printed.split_once("Next:").unwrap().1);
    assert!(ran.stderr.matches("Building").count() <= 1, "`render` built it again:\n{}", ran.stderr);
    ran.says(0, &["2 passed, 0 failed", "Hello, world"]);

    world.kubectl(&["wait", "--for=condition=Ready", "--timeout=5m", "plugin/greeter"]).ok();
    world.wait("Plugin/greeter", json!({"status": {"active": {"source": "ConfigMap"}}}));
    world.wait("ConfigMap/first", json!({"data": {"text": "Hello, world"}}));
    for (who, reason) in [(" ", "NobodyToGreet"), ("Zoë", "Reconciled")] {
        let patch = json!({"spec": {"who": who}}).to_string();
        world.kubectl(&["patch", "greeting/first", "--type=merge", "-p", &patch]).ok();
        eventually(reason, || {
            let seen = world.kubectl(&["get", "greeting/first"]).ok();
            if seen.contains(reason) { Ok(()) } else { Err(seen) }
        });
    }
    world.wait("ConfigMap/first", json!({"data": {"text": "Hello, Zoë"}}));
    assert!(!host.log().contains("Trapped"), "{}", host.log());
    (world, host)
}

fn run_in(world: &World, script: &str) -> Ran {
    Ran::of(&mut with_toolchains(world.shell(script)))
}

/// Shows that the module is in one ConfigMap, and that `tenon add` and `tenon dev` take an edit of `source` to it.
fn assert_one_config_map_and_a_working_dev_loop(world: &World, source: &str) {
    let stored = world.get("ConfigMap/tenon-system/plugin-greeter");
    let keys: Vec<_> = stored["binaryData"].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["plugin.wasm"], "the module was split");

    run_in(world, &format!("cd greeter; sed -i s/Hello/Hi/ {source} tests/*.yaml; tenon add $(tenon build) --yes"))
        .ok();
    world.wait("ConfigMap/first", json!({"data": {"text": "Hi, Zoë"}}));

    let log = world.file("dev.log", "");
    let mut dev = with_toolchains(world.shell(r#"exec tenon dev --yes "$HOME/greeter""#));
    let _dev = tenon_e2e::Daemon::start(dev.env("HOME", world.folder.path()), log.clone());
    eventually("the first round of `tenon dev`", || {
        let printed = std::fs::read_to_string(&log).unwrap();
        if printed.contains("2 passed") { Ok(()) } else { Err(printed) }
    });
    run_in(world, &format!("cd greeter; sed -i s/Hi,/Ahoy,/ {source} tests/*.yaml")).ok();
    world.wait("ConfigMap/first", json!({"data": {"text": "Ahoy, Zoë"}}));
}

/// Shows what `tenon test` says with no `program` on the PATH, and with one that prints an `old` version.
fn assert_toolchain_is_asked_for(language: &str, program: &str, old: &str, words: [&str; 2]) {
    let folder = tempfile::TempDir::new().unwrap();
    let test = "tenon=$(command -v tenon); PATH=$PWD/bin $tenon test p";
    let missing = format!("`{program}` cannot be run");
    run(folder.path(), &format!("tenon new p --lang {language}; {test}")).says(2, &[words[0], words[1], &missing]);
    let stand_in = format!(r"mkdir bin; printf '#!/bin/sh\necho {old}\n' > bin/{program}; chmod +x bin/*");
    run(folder.path(), &format!("{stand_in}; {test}")).says(2, &[words[0], words[1], old]);
}
