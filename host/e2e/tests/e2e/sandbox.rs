//! Each limit fails one call alone, with its own reason, and WASI gives nothing away.

use tenon_e2e::puppet::{child, config_map};
use tenon_e2e::{World, eventually_equals, json};

#[test]
fn each_limit_fails_one_call_with_its_own_reason() {
    let world = World::shared();
    world.apply(config_map("large", json!({"k": "x".repeat(1_000_000)})));
    let _host = world.run_puppet(json!({"limits": {"timeout": "1s", "memory": "48Mi"}}));
    let filled = |bytes: usize, line| json!([["filler", bytes, "x"], line]);
    for (script, reason, words) in [
        (json!([["spin"]]), "TimedOut", "spec.limits.timeout"),
        (json!([["sleep", 3600]]), "TimedOut", "1s"),
        (json!([["allocate", 48]]), "OutOfMemory", "48 MiB"),
        (json!([["recurse"]]), "Trapped", "wasm trap"),
        (json!([["panic", "the very words"]]), "Trapped", "the very words"),
        (json!([["repeat", 2001, [["barrier"]]]]), "LimitExceeded", "2000 entries"),
        (filled(9 << 20, json!(["status", "$x"])), "LimitExceeded", "8 MiB"),
        (filled(1 << 20, json!(["repeat", 9, [["apply", "$x"]]])), "LimitExceeded", "8 MiB"),
        (json!([["repeat", 2001, [["serves", ["v1", "Pod"], "x"]]]]), "LimitExceeded", "2000 reads"),
        (json!([["repeat", 40, [["get", ["v1", "ConfigMap", "large"], "x"]]]]), "LimitExceeded", "32 MiB"),
        (filled(70_000, json!(["print", "$x"])), "LimitExceeded", "64 KiB"),
        (json!([["repeat", 17, [["event", "E{i}"]]]]), "LimitExceeded", "16 Events"),
        (json!([["repeat", 33, [["condition", "C{i}"]]]]), "LimitExceeded", "32 conditions"),
    ] {
        let message = world.play("a", script.clone(), reason);
        assert!(message.contains(words), "{script}: {message}");
    }
    world.play("a", json!([["allocate", 40], child("b")]), "Reconciled");
    world.play("a", json!([["allocate", 100]]), "OutOfMemory");
    world.patch(&world.plugin(), json!({"spec": {"limits": {"memory": "128Mi"}}}));
    world.wait_ready("Puppet/a");
}

#[test]
fn a_guest_has_a_fresh_instance_a_still_clock_fresh_randomness_and_nothing_else() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    let script = json!([
        ["probe", host.address, "seen"],
        ["status", "$seen"],
        ["print", "two\nlines \u{1b}[31m"],
        ["apply", config_map("c-{i}", json!({}))]
    ]);
    for name in ["a", "b"] {
        let random = json!(["apply", config_map(name, json!({"random": "$random"}))]);
        world.play(name, json!([script[0], script[1], script[2], random]), "Reconciled");
        let seen = json!({"clockMoves": false, "files": false, "socket": false, "environment": 0, "arguments": 1, "earlierCalls": 0});
        world.wait(&format!("Puppet/{name}"), json!({"status": seen}));
    }
    assert_ne!(world.get("ConfigMap/a")["data"], world.get("ConfigMap/b")["data"]);
    let printed = host
        .records()
        .into_iter()
        .find(|record| record["output"] == "lines \u{1b}[31m")
        .expect("the output is in the log");
    assert_eq!(
        (&printed["plugin"], &printed["object"]),
        (&json!(world.name), &json!(format!("Puppet {}/a", world.name)))
    );
}

#[test]
fn spinning_guests_stall_neither_the_host_nor_another_plugin() {
    let world = World::shared();
    let mut host = world.run_puppet(json!({"limits": {"timeout": "60s"}}));
    (0..40).for_each(|index| drop(world.puppet(&format!("spin-{index}"), json!([["spin"]]))));
    eventually_equals(|| host.metric("tenon_runs_under_way", &[]), 24.0);

    world.add_puppet_plugin(
        &format!("{}-second", world.name),
        json!({"reconciles": [world.reconciles("StrictPuppet")]}),
    );
    world.puppet_with("StrictPuppet/a", json!({"script": [child("b")]}));
    world.wait_ready("StrictPuppet/a");
    assert_eq!(host.get("/healthz").0, 200);
    assert_eq!(host.metric("tenon_runs_total", &["TimedOut"]), 0.0, "all that happened while they were still spinning");
    assert!(host.terminate().success());
}

#[test]
fn compiling_is_capped_in_time_and_memory_and_is_not_repeated() {
    let world = World::shared();
    world.add_puppet_plugin(&world.name, json!({}));
    let cache = format!("--cache-dir={}", world.folder.path().display());
    for (cap, words) in [("--compile-timeout=1ms", "takes over 1ms"), ("--compile-memory=4Mi", "4 MiB of memory")] {
        let _host = world.start_host_with(&[&cache, cap]);
        let refused = json!({"type": "Ready", "reason": "InvalidModule", "message": {"$contains": words}});
        world.wait(&world.plugin(), json!({"status": {"conditions": [refused]}}));
    }
    let host = world.start_host_with(&[&cache]);
    world.play("a", json!([]), "Reconciled");
    drop(host);
    let _host = world.start_host_with(&[&cache, "--compile-timeout=1ms"]);
    world.play("b", json!([]), "Reconciled");
}

#[test]
fn output_is_scrubbed_of_thousands_of_secrets_and_the_lease_is_kept_meanwhile() {
    let world = World::alone(&["crds", "host/e2e/crds"].map(|folder| tenon_e2e::repository().join(folder)));
    world.add_namespace("tenon-system");
    let line = |secret: usize, line: usize| format!("{secret:032}{line:032}");
    for index in 0..2000 {
        let lines: Vec<_> = (0..125).map(|number| line(index, number)).collect();
        world.apply(tenon_e2e::puppet::secret(&format!("tls-{index}"), json!({"key": lines.join("\n")})));
    }
    let limits = json!({"timeout": "60s", "memory": "256Mi"});
    world.add_puppet_plugin("default", json!({"grants": [{"kind": "Secret", "access": "read"}], "limits": limits}));
    let host = world.start_host_with(&["--shard=default", "--lease-duration=6s"]);

    let script = json!([["list", ["v1", "Secret", ""], "all"], ["print", format!("saw {}", line(1999, 7))]]);
    world.play("a", script, "Reconciled");
    let log = host.log();
    assert!(log.contains("saw [redacted]") && !log.contains("cannot renew its lease"), "{log}");
}
