//! What a plugin can read, and when it is woken.

use tenon_e2e::puppet::{config_map, secret, with_metadata};
use tenon_e2e::{World, eventually_equals, json};

#[test]
fn each_read_wakes_its_reader_until_a_run_stops_making_it() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    let reads =
        json!([["get", ["v1", "ConfigMap", "one"], "one"], ["list", ["v1", "ConfigMap", "tier in (gold)"], "gold"]]);
    world.play("a", json!([reads[0], reads[1], ["status", {"one": "$one/data/k", "gold": "$gold"}]]), "Reconciled");
    let gold = |name| with_metadata(config_map(name, json!({})), json!({"labels": {"tier": "gold"}}));
    [gold("z"), gold("m"), config_map("one", json!({"k": "v"}))]
        .into_iter()
        .for_each(|object| drop(world.apply(object)));
    world.wait("Puppet/a", json!({"status": {"one": "v", "gold": ["m", "z"]}}));
    world.patch("ConfigMap/z", json!({"metadata": {"labels": null}}));
    world.delete("ConfigMap/one");
    world.wait("Puppet/a", json!({"status": {"one": null, "gold": ["m"]}}));

    world.play("a", json!([]), "Reconciled");
    world.play(
        "b",
        json!([["get", ["v1", "ConfigMap", "last"], "last"], ["if", "$last", null, [["waiting", "Later"]]]]),
        "Later",
    );
    host.wait_idle(0);
    let runs = host.runs();
    [gold("one"), config_map("last", json!({}))].into_iter().for_each(|object| drop(world.apply(object)));
    world.wait_ready("Puppet/b");
    host.wait_idle(runs + 1);
    assert_eq!(host.runs(), runs + 1, "only b ran");
}

#[test]
fn two_plugins_share_one_watch_and_both_wake() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [{"kind": "ServiceAccount", "access": "read"}]}));
    let spec = json!({"reconciles": [world.reconciles("StrictPuppet")], "grants": [{"kind": "ServiceAccount", "access": "read"}]});
    world.add_puppet_plugin(&format!("{}-second", world.name), spec);
    world.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "x"}}));
    let parents = ["Puppet/a", "StrictPuppet/a"];
    for parent in parents {
        world.puppet_with(
            parent,
            json!({"script": [["get", ["v1", "ServiceAccount", "x"], "x"], ["if", "$x", null, [["waiting", "Gone"]]]]}),
        );
        world.wait_ready(parent);
    }
    world.delete("ServiceAccount/x");
    parents.into_iter().for_each(|parent| drop(world.wait_reason(parent, "Gone")));
    // The shared cluster may have more ServiceAccounts than fit on one page, so the lists are not counted.
    let verbs: Vec<_> = world
        .requests()
        .into_iter()
        .filter(|request| request.resource == "serviceaccounts" && request.verb != "list")
        .map(|request| request.verb)
        .collect();
    assert_eq!(verbs, ["watch"]);
}

#[test]
fn a_plugin_sees_only_what_it_is_granted() {
    let world = World::shared();
    let grants = json!([
        {"kind": "Secret", "access": "read", "namespaces": [world.name, world.host_namespace]},
        {"kind": "ConfigMap", "access": "read", "names": ["open"]},
    ]);
    let _host = world.run_puppet(json!({"grants": grants}));
    let account = json!({"name": "token", "annotations": {"kubernetes.io/service-account.name": "tenon"}});
    world.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": account, "type": "kubernetes.io/service-account-token"}));
    world.apply(with_metadata(secret("hosts", json!({})), json!({"namespace": world.host_namespace})));
    world
        .kubectl(&[
            "apply",
            "-f",
            world.file("plain.json", secret("plain", json!({"k": "v"})).to_string()).to_str().unwrap(),
        ])
        .ok();
    ["open", "closed"].into_iter().for_each(|name| drop(world.apply(config_map(name, json!({})))));

    let seen = json!({"secrets": "$secrets", "maps": "$maps", "plain": "$plain/metadata", "own": "$own/kind", "served": "$served"});
    let script = json!([
        ["list", ["v1", "Secret", "", "*"], "secrets"],
        ["list", ["v1", "ConfigMap", ""], "maps"],
        ["get", ["v1", "Secret", "plain"], "plain"],
        ["get", ["test.tenon.dev/v1", "Puppet", "a"], "own"],
        ["serves", ["apps/v1", "Deployment"], "served"],
        ["status", seen],
    ]);
    world.puppet("a", script);
    let plain = json!({"name": "plain", "managedFields": null, "annotations": null});
    world.wait(
        "Puppet/a",
        json!({"status": {"secrets": ["plain"], "maps": ["open"], "plain": plain, "own": "Puppet", "served": true}}),
    );
    for read in [
        json!(["get", ["v1", "Secret", "token"], "x"]),
        json!(["get", ["v1", "Secret", "hosts", world.host_namespace], "x"]),
        json!(["get", ["v1", "ConfigMap", "closed"], "x"]),
        json!(["get", ["test.tenon.dev/v1", "Puppet", "other"], "x"]),
        json!(["list", ["v1", "Secret", "", "default"], "x"]),
    ] {
        world.play("a", json!([read]), "Forbidden");
    }
}

#[test]
fn the_cache_holds_no_body_of_a_secret_that_nobody_reads() {
    let world = World::shared();
    let large = |index: usize| world.apply(secret(&format!("large-{index}"), json!({"k": "x".repeat(100_000)})));
    (0..20).for_each(|index| drop(large(index)));
    let host = world.run_puppet(json!({"grants": [{"kind": "Secret", "access": "read"}]}));
    let read = |name| json!([["get", ["v1", "Secret", name], "x"], ["if", "$x", null, [["waiting", "Later"]]]]);
    world.play("a", read("large-39"), "Later");
    (20..40).for_each(|index| drop(large(index)));
    world.wait_ready("Puppet/a");
    let cached = || (host.metric("tenon_cache_bytes", &["\"Secret\""]) / 133_000.0).round();
    assert_eq!(cached(), 1.0);
    world.play("a", read("large-0"), "Reconciled");
    eventually_equals(cached, 1.0);
    world.delete("Puppet/a");
    eventually_equals(cached, 0.0);
}

#[test]
fn memory_does_not_follow_thousands_of_large_secrets() {
    let world = World::alone(&["crds", "host/e2e/crds"].map(|folder| tenon_e2e::repository().join(folder)));
    world.add_namespace(&world.host_namespace);
    world.add_puppet_plugin(&world.name, json!({"grants": [{"kind": "Secret", "access": "read"}]}));
    let resident_once_read = |name: &str| {
        let host = world.start_host_with(&["--shard=default"]);
        world.play(
            "a",
            json!([["get", ["v1", "Secret", name], "x"], ["if", "$x", null, [["waiting", "Later"]]]]),
            "Reconciled",
        );
        host.resident_bytes()
    };
    world.apply(secret("small", json!({})));
    let level = resident_once_read("small");
    (0..2000).for_each(|index| drop(world.apply(secret(&format!("large-{index}"), json!({"k": "x".repeat(32_000)})))));
    let grown = resident_once_read("large-1999").saturating_sub(level);
    assert!(grown < 10 << 20, "the Secrets hold 64 MB, and the host grew by {grown} bytes");
}

#[test]
fn small_secrets_come_with_the_first_list_even_after_large_ones() {
    let world = World::alone(&["crds", "host/e2e/crds"].map(|folder| tenon_e2e::repository().join(folder)));
    world.add_namespace(&world.host_namespace);
    (0..100).for_each(|index| drop(world.apply(secret(&format!("large-{index}"), json!({"k": "x".repeat(32_000)})))));
    (0..20).for_each(|index| drop(world.apply(secret(&format!("small-{index}"), json!({})))));
    world.add_puppet_plugin(&world.name, json!({"grants": [{"kind": "Secret", "access": "read"}]}));
    let _host = world.start_host_with(&["--shard=default"]);
    world.play("a", json!([["repeat", 20, [["get", ["v1", "Secret", "small-{i}"], "x"]]]]), "Reconciled");
    assert!(!world.requests().iter().any(|one| one.verb == "get" && one.resource == "secrets"));
}
