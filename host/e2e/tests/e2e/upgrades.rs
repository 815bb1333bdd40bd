//! Trials, approvals, stored revisions, and the commands that steer them.

use std::sync::atomic::{AtomicBool, Ordering};

use tenon_core::json::text;
use tenon_e2e::puppet::{self, child, config_map, deployment, secret, with_metadata, write};
use tenon_e2e::{Ran, Value, World, eventually, json};

/// A line that runs `then` in one version of the module, and `otherwise` in the rest.
fn in_version(version: u32, then: Value, otherwise: Value) -> Value {
    json!(["if", "$version", version, then, otherwise])
}

fn stamp(name: &str) -> Value {
    json!(["apply", with_metadata(config_map(name, json!({})), json!({"labels": {"version": "v{version}"}}))])
}

fn with_module(world: &World, command: &str, version: u32, more: &[&str]) -> Ran {
    let file = world.file("module.wasm", puppet::module(version));
    world.tenon(&[&[command, &world.name, file.to_str().unwrap()], more].concat())
}

fn push(world: &World, version: u32) -> Ran {
    with_module(world, "push", version, &[])
}

fn status(world: &World) -> Value {
    world.get(&world.plugin())["status"].clone()
}

/// The host's writes to anything but its own Plugin and Events.
fn writes_to_objects(world: &World) -> Vec<String> {
    world.writes().into_iter().filter(|write| !write.contains(" plugins") && !write.contains(" events")).collect()
}

#[test]
fn a_module_that_fails_where_the_active_one_does_not_is_refused_with_no_write() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("", "ConfigMap"), write("apps", "Deployment")]}));
    (0..197).for_each(|index| drop(world.puppet(&format!("p{index}"), json!([stamp(&format!("p{index}"))]))));
    world.puppet(
        "trap",
        json!([
            in_version(1, json!([["panic", "only here"]]), json!([])),
            in_version(4, json!([["status", "[]"]]), json!([]))
        ]),
    );
    world.puppet("greedy", json!([in_version(2, json!([["apply", secret("s", json!({}))]]), json!([]))]));
    let selecting = |app| json!([["apply", deployment("d", app, json!({}))]]);
    world.puppet("selector", json!([in_version(3, selecting("new"), selecting("old"))]));
    world.puppet("already-broken", json!([["panic", "everywhere"]]));
    world.puppet("already-refused", json!([["apply", config_map("bad", json!({"no spaces": "v{version}"}))]]));
    world.wait_tally(202, 200);
    host.wait_idle(202);
    let healthy = || writes_to_objects(&world).into_iter().filter(|write| !write.ends_with(" bad")).collect::<Vec<_>>();
    let (writes, active) = (healthy(), status(&world)["active"].clone());

    for (version, words) in
        [(1, "/trap: Trapped"), (2, "/greedy: Forbidden"), (3, "field is immutable"), (4, "/trap: InvalidPlan")]
    {
        let told = push(&world, version).says(1, &["TrialFailed", "1 of 202 objects", words]);
        let now = status(&world);
        assert!(
            told.contains(&format!("`tenon approve {} {}`", world.name, text(&now["candidate"]["revision"]))),
            "{told}"
        );
        assert_eq!(now["active"], active);
        tenon_e2e::eventually_equals(|| world.events(&world.plugin()).pop(), Some(told.trim().to_owned()));
    }
    assert_eq!(healthy(), writes);
    push(&world, 5).says(0, &["runs revision"]);
    world.wait("ConfigMap/p196", json!({"metadata": {"labels": {"version": "v5"}}}));
}

#[test]
fn a_refused_candidate_is_tried_again_when_the_grants_or_its_objects_change() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let needs_input =
        json!([["get", ["v1", "ConfigMap", "input"], "input"], ["if", "$input", null, [["invalid", "NoInput"]]]]);
    world.play(
        "a",
        json!([
            in_version(1, json!([["apply", secret("s", json!({}))]]), json!([])),
            in_version(2, needs_input, json!([])),
            stamp("b")
        ]),
        "Reconciled",
    );
    push(&world, 1).says(1, &["Forbidden"]);
    world.patch(
        &world.plugin(),
        json!({"spec": {"grants": [write("", "ConfigMap"), write("", "Secret")], "rollout": {"maxDeletes": 1}}}),
    );
    world.wait("Secret/s", json!({}));
    push(&world, 2).says(1, &["NoInput"]);
    world.apply(config_map("input", json!({})));
    world.wait("ConfigMap/b", json!({"metadata": {"labels": {"version": "v2"}}}));
    world.wait_absent("Secret/s");
}

#[test]
fn a_module_that_drops_children_waits_until_that_revision_is_approved_and_rollback_brings_them_back() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    world.play("a", json!([stamp("kept"), in_version(0, json!([child("x"), child("y")]), json!([]))]), "Reconciled");
    let first = world.wait_tally(1, 1)["status"]["active"].clone();
    let push_unapproved = |version| {
        push(&world, version).says(1, &["ApprovalNeeded", "2 objects", &format!("ConfigMap {}/x", world.name)]);
        text(&status(&world)["candidate"]["revision"]).to_owned()
    };
    let (other, candidate) = (push_unapproved(2), push_unapproved(1));
    world.tenon(&["approve", &world.name, &other]).says(1, &[&format!("the candidate is {candidate}")]);
    world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded");
    let _host = world.assert_restart_writes_nothing(host, 1);
    assert_eq!(world.config_maps(), ["kept", "x", "y"]);

    world.tenon(&["approve", &world.name, &candidate]).says(0, &[&candidate]);
    tenon_e2e::eventually_equals(|| world.config_maps(), ["kept"]);
    world.tenon(&["rollback", &world.name]).says(0, &[text(&first["revision"])]);
    tenon_e2e::eventually_equals(|| world.config_maps(), ["kept", "x", "y"]);
    world.wait_condition(&world.plugin(), "UpToDate", "Pinned");
    world.tenon(&["rollback", &world.name]).says(2, &["no earlier stored revision"]);
    push_unapproved(3);
    assert_eq!(
        (&status(&world)["active"], &world.get(&world.plugin())["spec"]["rollout"]["pin"]),
        (&first, &json!(null))
    );
}

#[test]
fn a_change_of_config_or_reconciles_is_tried_too_and_a_recreate_counts_as_a_delete() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"config": {"app": "old"}, "grants": [write("apps", "Deployment")]}));
    world.play("a", json!([["apply", deployment("d", "$config/app", json!({})), {"recreate": true}]]), "Reconciled");
    let uid = world.get("Deployment/d")["metadata"]["uid"].clone();
    world.patch(&world.plugin(), json!({"spec": {"config": {"app": "new"}}}));
    world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded");
    world.play("b", json!([["status", {"app": "$config/app"}]]), "Reconciled");
    assert_eq!(
        (&world.get("Puppet/b")["status"]["app"], &world.get("Deployment/d")["metadata"]["uid"]),
        (&json!("old"), &uid)
    );
    world.patch(&world.plugin(), json!({"spec": {"rollout": {"maxDeletes": 1}}}));
    world.wait("Deployment/d", json!({"metadata": {"uid": {"$not": uid}}}));

    world.puppet_with("StrictPuppet/c", json!({"script": [["panic", "new to it"]]}));
    world.patch(
        &world.plugin(),
        json!({"spec": {"reconciles": [world.reconciles("Puppet"), world.reconciles("StrictPuppet")]}}),
    );
    assert!(world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed").contains("StrictPuppet"));
    assert_eq!(world.get("StrictPuppet/c")["status"], json!(null));
}

#[test]
fn a_dry_run_that_fails_for_an_unwritten_entry_or_a_terminating_namespace_does_not_count_against_it() {
    let world = World::shared();
    let [fresh, going] = ["fresh", "going"].map(|suffix| format!("{}-{suffix}", world.name));
    world.add_namespace(&going);
    world.apply(with_metadata(
        config_map("anchor", json!({})),
        json!({"namespace": going, "finalizers": ["test.tenon.dev/hold"]}),
    ));
    world.delete(&format!("Namespace/{going}"));
    let grants = ["Namespace", "ConfigMap", "ServiceAccount", "Pod"]
        .map(|kind| json!({"kind": kind, "access": "write", "namespaces": [format!("{}*", world.name)]}));
    let _host = world.run_puppet(json!({"grants": grants}));
    let object = |kind, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
    let inside =
        |namespace| json!(["apply", with_metadata(config_map("b", json!({})), json!({"namespace": namespace}))]);
    let mut pod = object("Pod", "p");
    pod["spec"] = json!({"serviceAccountName": "runner", "containers": [{"name": "c", "image": "a"}]});
    let new = json!([
        ["apply", object("Namespace", &fresh)],
        inside(&fresh),
        ["apply", object("ServiceAccount", "runner")],
        ["apply", pod],
        inside(&going)
    ]);
    world.play(
        "a",
        json!([
            in_version(1, new, json!([])),
            in_version(2, json!([inside(&format!("{}-nowhere", world.name))]), json!([]))
        ]),
        "Reconciled",
    );
    push(&world, 2).says(1, &["nowhere", "not found"]);
    push(&world, 1).ok();
    world.wait(&format!("ConfigMap/{fresh}/b"), json!({}));
}

#[test]
fn a_long_trial_starves_nothing_and_a_newer_candidate_cancels_it() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"limits": {"timeout": "60s"}}));
    (0..10).for_each(|index| {
        drop(world.puppet(&format!("p{index}"), json!([in_version(1, json!([["sleep", 3600]]), json!([]))])))
    });
    world.wait_tally(10, 10);
    world.store_module(&world.name, &puppet::module(1));
    world.wait_condition(&world.plugin(), "UpToDate", "Trying");
    world.play("meanwhile", json!([stamp("b")]), "Reconciled");
    with_module(&world, "push", 2, &["--timeout=50s"]).ok();
    world.wait("ConfigMap/b", json!({"metadata": {"labels": {"version": "v2"}}}));
}

#[test]
fn a_restart_runs_the_last_good_revision_unless_that_was_tampered_with() {
    let world = World::shared();
    let host = world.run_puppet(json!({"config": {"word": "good"}}));
    let script = json!([["status", {"version": "$version", "word": "$config/word"}]]);
    world.play("a", script.clone(), "Reconciled");
    push(&world, 1).ok();
    let active = status(&world)["active"].clone();
    world.store_module(&world.name, b"garbage");
    drop(host);
    world.patch(&world.plugin(), json!({"spec": {"config": {"word": "untried"}}}));
    let host = world.start_host();
    world.play("b", script.clone(), "Reconciled");
    world.wait("Puppet/b", json!({"status": {"version": 1, "word": "good"}}));
    world.wait_condition(&world.plugin(), "UpToDate", "InvalidModule");
    drop(host);

    let name = format!("revision-{}-{}-0", world.name, text(&active["revision"]));
    let reference = format!("ConfigMap/{}/{name}", world.host_namespace);
    let line = |word| {
        format!("{}\n", json!({"config": {"word": word}, "reconciles": [world.reconciles("Puppet")]})).into_bytes()
    };
    let replace = |line: Vec<u8>, version| {
        let part =
            format!("--from-file=part={}", world.file("part", [line, puppet::module(version)].concat()).display());
        world.delete(&reference);
        world.kubectl(&["-n", &world.host_namespace, "create", "configmap", &name, &part]).ok();
    };
    world.puppet("c", script);
    for (word, version) in [("good", 6), ("evil", 1)] {
        replace(line(word), version);
        let host = world.start_host();
        eventually("the refusal", || {
            host.log().contains("does not match the digests").then_some(()).ok_or_else(|| host.log())
        });
        assert!(world.wait_reason(&world.plugin(), "InvalidModule").contains("does not match the digests"));
        host.wait_idle(3);
        assert_eq!(world.get("Puppet/c")["status"], json!(null));
    }
    replace(line("good"), 1);
    let _host = world.start_host();
    world.wait("Puppet/c", json!({"status": {"version": 1, "word": "good"}}));
}

#[test]
fn a_hundred_swaps_under_constant_change_lose_nothing_mix_nothing_and_keep_no_memory() {
    const OBJECTS: u64 = 5;
    let world = World::shared();
    let cache = format!("--cache-dir={}", world.folder.path().display());
    world.add_puppet_plugin(&world.name, json!({}));
    let host = world.start_host_with(&[&cache]);
    let script = |index| {
        json!([
            ["print", "$version"],
            ["apply", config_map(&format!("c{index}"), json!({"count": "$self/spec/count", "version": "v{version}"}))]
        ])
    };
    let change = |count: u64| {
        world.puppet_with(
            &format!("Puppet/p{}", count % OBJECTS),
            json!({"script": script(count % OBJECTS), "count": count.to_string()}),
        )
    };
    // Seven modules take turns, so each is loaded anew, stored anew and freed, though compiled only once.
    let swap = |count: u32| {
        let module = puppet::module(count % 7);
        world.store_module(&world.name, &zstd::encode_all(&module[..], 1).unwrap());
        world.wait(&world.plugin(), json!({"status": {"active": {"digest": tenon_core::hash::digest(&module)}}}));
    };
    let is_over = AtomicBool::new(false);
    let (changes, level) = std::thread::scope(|scope| {
        let churn = scope.spawn(|| {
            (0..20_000)
                .take_while(|_| !is_over.load(Ordering::SeqCst))
                .inspect(|count| drop(change(*count)))
                .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(30)))
                .count() as u64
        });
        (1..=20).for_each(swap);
        let level = host.resident_bytes();
        (21..=120).for_each(swap);
        is_over.store(true, Ordering::SeqCst);
        (churn.join().unwrap(), level)
    });
    for count in changes - OBJECTS..changes {
        world.wait(
            &format!("ConfigMap/c{}", count % OBJECTS),
            json!({"data": {"count": count.to_string(), "version": format!("v{}", 120 % 7)}}),
        );
    }
    host.wait_idle(0);

    // A run logs its output when it is called and "ran" when it has written, so two at once would break the alternation.
    for index in 0..OBJECTS {
        let object = format!("Puppet {}/p{index}", world.name);
        let has_output: Vec<_> = host
            .records()
            .iter()
            .filter(|record| record["object"] == object)
            .map(|record| record["output"].is_string())
            .collect();
        assert!(
            has_output.len() > 100 && has_output.windows(2).all(|pair| pair != [true, true]),
            "{object}: {has_output:?}"
        );
    }
    let grown = host.resident_bytes().saturating_sub(level);
    println!("resident after 20 swaps: {} MB, and {} kB more after 100 further ones", level / 1_000_000, grown / 1000);
    assert!(grown < 10 << 20, "one module's code is about 1 MB, and 100 swaps left {grown} bytes");
    assert_eq!(
        (status(&world)["history"].as_array().unwrap().len(), world.list("ConfigMap", &world.host_namespace).len()),
        (5, 6)
    );
}

#[test]
fn diff_shows_what_would_change_with_secrets_masked_and_writes_nothing() {
    let world = World::shared();
    let _host =
        world.run_puppet(json!({"config": {"word": "one"}, "grants": [write("", "ConfigMap"), write("", "Secret")]}));
    let secrets = json!(["apply", secret("s", json!({"same": "marked-same", "moves": "marked-{version}"}))]);
    let worded = json!(["apply", config_map("worded", json!({"word": "$config/word"}))]);
    world.play(
        "a",
        json!([secrets, worded, in_version(0, json!([child("old")]), json!([child("new")]))]),
        "Reconciled",
    );
    world.play("b", json!([in_version(1, json!([["failed", "Broken"]]), json!([]))]), "Reconciled");
    world.wait_tally(2, 2);
    let before = (world.list("ConfigMap", &world.name), world.list("Secret", &world.name));

    let mut elsewhere = std::process::Command::new(tenon_e2e::tenon_binary());
    Ran::of(elsewhere.args(["diff", &world.name]).env("KUBECONFIG", &world.plane.kubeconfig))
        .says(2, &["--host-namespace"]);
    world.tenon(&["diff", &world.name]).says(0, &["0 to create, 0 to change, 0 to delete or recreate, 0 new failures"]);
    let words = [
        "1 to create, 2 to change, 1 to delete or recreate, 1 new failures",
        "/b would newly fail: Broken",
        "-  name: old",
        "+  name: new",
        "(before)",
        "(after)",
    ];
    let shown = with_module(&world, "diff", 1, &[]).says(1, &words);
    let report = with_module(&world, "diff", 1, &["-o", "json"]).says(1, &[]);
    assert!([&shown, &report].iter().all(|text| !text.contains("marked") && !text.contains("bWFya2Vk")), "{shown}");
    let config = world.file("config.yaml", "\u{feff}word: two\r\n");
    world
        .tenon(&["diff", &world.name, "--config", config.to_str().unwrap()])
        .says(1, &["-  word: one", "+  word: two", "1 to change"]);
    assert_eq!((world.list("ConfigMap", &world.name), world.list("Secret", &world.name)), before);

    push(&world, 1).says(1, &[text(&serde_json::from_str::<Value>(&report).unwrap()["revision"])]);
    world.tenon(&["diff", &world.name]).says(1, &words);
}

#[test]
fn diff_shows_that_a_child_is_no_longer_retained() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let plan = |retain| json!([["apply", config_map("b", json!({})), {"retain": retain}]]);
    world.play("a", plan(false), "Reconciled");
    world.play("a", json!([in_version(0, plan(true), plan(false))]), "Reconciled");
    let shown = with_module(&world, "diff", 1, &[]).says(1, &["1 to change"]);
    let has_line = |sign, text| shown.lines().any(|line| line.starts_with(sign) && line.contains(text));
    assert!(has_line('-', "tenon.dev/retain") && has_line('+', "ownerReferences"), "{shown}");
}

#[test]
fn push_refuses_before_any_write_what_could_never_run() {
    let world = World::shared();
    world.apply(world.plugin_manifest(&world.name, json!({})));
    let push = |name: &str, module: &[u8]| {
        world.tenon(&["push", name, world.file("module.wasm", module).to_str().unwrap(), "--timeout=1s"])
    };
    push(&world.name, b"garbage").says(2, &["not WebAssembly"]);
    push("absent", &puppet::module(0)).says(2, &["no Plugin absent"]);
    push(&world.name, &puppet::large(0, 15)).says(2, &["is 15.", "the limit is 15", "--release"]);
    assert_eq!(world.list("ConfigMap", &world.host_namespace), Vec::<Value>::new());
    push(&world.name, &puppet::module(0)).says(2, &["no verdict", "host is running"]);
}
