//! The host when the way to the API server is slow, lossy or broken.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tenon_core::json::merged;
use tenon_e2e::proxy::Fault;
use tenon_e2e::puppet::{API_VERSION, child, config_map, secret, with_metadata, write};
use tenon_e2e::{Value, World, eventually, eventually_equals, json};
use tenon_testkit::matching::matches;

/// Generates a password if its Secret is absent, and tells the one in use.
fn generated_password() -> Value {
    let keep = json!([["keep", ["v1", "Secret", "password"]], ["status", {"uses": "$found/data/k"}]]);
    json!([
        ["get", ["v1", "Secret", "password"], "found"],
        ["if", "$found", null, [["apply", secret("password", json!({"k": "$random"}))]], keep]
    ])
}

fn assert_one_password(world: &World) {
    let stored = world.wait("Secret/password", json!({}));
    world.wait("Puppet/a", json!({"status": {"uses": stored["data"]["k"]}}));
    assert_eq!(world.writes().iter().filter(|write| write.contains("secrets")).count(), 1);
}

#[test]
fn a_password_is_generated_once_though_the_childs_watch_is_late() {
    let world = World::shared();
    let proxy = world.start_proxy();
    proxy.freeze_watches("/secrets");
    let _host = world.run_puppet(json!({"grants": [write("", "Secret")]}));
    world.play("a", generated_password(), "Reconciled");
    world.puppet_with("Puppet/a", json!({"script": generated_password(), "touched": true}));
    world.wait_ready("Puppet/a");
    assert_one_password(&world);
}

#[test]
fn a_password_is_generated_once_though_the_reply_to_its_create_is_lost() {
    let world = World::shared();
    let proxy = world.start_proxy();
    proxy.freeze_watches("/secrets");
    proxy.fail(|call| (call.is_write() && call.url.contains("/secrets/")).then_some(Fault::LoseReply));
    let _host = world.run_puppet(json!({"grants": [write("", "Secret")]}));
    world.play("a", generated_password(), "Reconciled");
    assert_one_password(&world);
}

#[test]
fn a_stale_cache_overwrites_nothing() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let _host = world.run_puppet(json!({}));
    world.play("recreated", json!([child("recreated")]), "Reconciled");
    world.play("released", json!([child("released")]), "Reconciled");
    world.play("read", json!([["apply", config_map("read", json!({"k": "first"}))]]), "Reconciled");
    proxy.freeze_watches("/configmaps");
    world.delete("ConfigMap/recreated");
    let strangers = ["unseen", "recreated"].map(|name| (name, world.apply(config_map(name, json!({"k": "theirs"})))));
    for (name, stranger) in strangers {
        world.play(name, json!([["apply", config_map(name, json!({"k": "ours"}))]]), "Conflict");
        assert_eq!(world.get(&format!("ConfigMap/{name}")), stranger);
        assert_eq!(
            world.event_reasons(&format!("Puppet/{name}")).iter().filter(|reason| *reason != "Conflict").count(),
            0
        );
    }

    world.patch("ConfigMap/released", json!({"metadata": {"labels": null}}));
    world.play("released", json!([]), "Reconciled");
    assert!(world.find("ConfigMap/released").is_some());

    world.patch("ConfigMap/read", json!({"data": {"k": "second"}}));
    let data = json!({"k": "$read/data/k", "more": ""});
    world.play(
        "read",
        json!([["get", ["v1", "ConfigMap", "read"], "read"], ["apply", config_map("read", data)]]),
        "Reconciled",
    );
    assert_eq!(world.get("ConfigMap/read")["data"], json!({"k": "second", "more": ""}));
}

#[test]
fn a_list_that_fails_is_not_taken_for_an_empty_one() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let _host = world.run_puppet(json!({"grants": [write("", "ConfigMap"), {"kind": "Secret", "access": "read"}]}));
    world.apply(secret("wanted", json!({})));
    world.play("a", json!([child("b")]), "Reconciled");
    proxy.fail(|call| call.is_list_of("secrets").then_some(Fault::Answer(500)));
    world.play("a", json!([["list", ["v1", "Secret", ""], "all"], ["if", "$all", [], [], [child("b")]]]), "ReadFailed");
    proxy.heal();
    world.wait_ready("Puppet/a");
    assert!(!world.writes().iter().any(|write| write.starts_with("delete configmaps")));
}

#[test]
fn a_relist_finds_what_was_deleted_while_the_watch_was_down() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let host = world.run_puppet(json!({}));
    world.play("a", json!([child("b")]), "Reconciled");
    let lists = || world.requests().iter().filter(|one| one.verb == "list" && one.resource == "configmaps").count();
    let warnings =
        || host.records().iter().filter(|record| record["level"] == "WARN" && record["kind"] == "ConfigMap").count();
    let lists_at_first = lists();
    proxy.cut_watches();
    world.delete("ConfigMap/b");
    world.wait("ConfigMap/b", json!({}));
    eventually_equals(|| host.get("/readyz").0, 200);
    assert_eq!(lists(), lists_at_first, "a cut watch resumes where it was");

    let warnings_of_the_cut = warnings();
    proxy.freeze_watches("/configmaps");
    world.delete("ConfigMap/b");
    proxy.expire_watches();
    world.wait("ConfigMap/b", json!({}));
    assert!(warnings_of_the_cut > 0 && warnings() == warnings_of_the_cut, "an expiry is routine: {}", host.log());
    assert_eq!(world.events("Puppet/a"), [""; 0]);
}

#[test]
fn a_silent_watch_is_noticed_and_reopened() {
    let world = World::shared();
    let proxy = world.start_proxy();
    world.add_puppet_plugin(&world.name, json!({}));
    let host = world.start_host_with(&["--watch-timeout=1s"]);
    world.play("a", json!([]), "Reconciled");
    proxy.freeze_watches("/puppets");
    proxy.fail(|call| (call.is_watch() && call.url.contains("/puppets")).then_some(Fault::Swallow));
    world.puppet("a", json!([child("b")]));
    eventually("/readyz to show it", || {
        Some(host.get("/readyz"))
            .filter(|(code, body)| *code == 503 && body.contains("puppets"))
            .ok_or_else(String::new)
    });
    assert_eq!(host.metric("tenon_watch_healthy", &["\"Puppet\""]), 0.0);
    proxy.heal();
    world.wait("ConfigMap/b", json!({}));
    eventually_equals(|| (host.get("/readyz").0, host.metric("tenon_watch_healthy", &["\"Puppet\""])), (200, 1.0));
}

#[test]
fn throttling_is_waited_out_and_a_server_error_is_reported_and_retried() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let _host = world.run_puppet(json!({}));
    let mut faults = vec![Fault::Answer(500), Fault::Answer(429), Fault::Answer(429)];
    proxy.fail(move |call| (call.is_write() && call.url.contains("/configmaps/")).then(|| faults.pop()).flatten());
    world.play("a", json!([child("b")]), "Reconciled");
    eventually_equals(|| world.event_reasons("Puppet/a"), ["WriteFailed", "Reconciled"]);
    assert!(world.events("Puppet/a")[0].contains("HTTP 500"));
}

#[test]
fn a_host_that_starts_before_the_api_server_is_ready_waits_for_it() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let mut faults = Vec::from([403, 503, 500, 503, 503, 429, 429, 429, 429].map(Fault::Answer));
    let mut denials = vec![Fault::Answer(403); 2];
    proxy.fail(move |call| match call.is_list_of("plugins") {
        true => faults.pop(),
        false => denials.pop_if(|_| call.is_write() && call.url.contains("/leases/")),
    });
    let host = world.run_puppet(json!({}));
    world.play("a", json!([child("b")]), "Reconciled");
    assert_eq!(host.log().matches("may not be ready yet").count(), 6);
}

#[test]
fn a_plugin_whose_last_good_revision_cannot_be_restored_yet_says_so_and_forgets_nothing() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let host = world.run_puppet(json!({}));
    let before = world.wait_tally(0, 0)["status"].take();
    drop(host);
    proxy.fail(|call| call.url.contains("/configmaps/revision-").then_some(Fault::Answer(500)));
    let _host = world.start_host();
    assert!(world.wait_reason(&world.plugin(), "ReadFailed").contains("HTTP 500"));
    let after = world.get(&world.plugin())["status"].take();
    assert!(["active", "history", "claims"].iter().all(|key| !before[key].is_null() && before[key] == after[key]));
    proxy.heal();
    world.wait_reason(&world.plugin(), "Running");
    world.play("a", json!([child("b")]), "Reconciled");
}

#[test]
fn a_trial_that_fails_by_the_clusters_fault_does_not_count_against_the_candidate() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let mut host = world.run_puppet(json!({"config": {"word": "first"}}));
    // It is never complete, so no later trial could show it to be in order.
    world.play("a", json!([["apply", config_map("b", json!({"k": "$config/word"}))], ["waiting", "Later"]]), "Later");
    for word in ["survives", "restarts"] {
        proxy.fail(|call| call.url.contains("dryRun=").then_some(Fault::Answer(500)));
        world.patch(&world.plugin(), json!({"spec": {"config": {"word": word}}}));
        world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed");
        if word == "restarts" {
            drop(host);
            host = world.start_host();
        }
        proxy.heal();
        world.wait("ConfigMap/b", json!({"data": {"k": word}}));
    }
}

#[test]
fn a_trial_that_fails_by_the_clusters_fault_does_not_excuse_the_candidate() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let script = json!([child("b")]);
    let _host = world.run_puppet(json!({"config": {"script": script}}));
    // Paused, so that the active revision still has a write to try.
    let metadata = json!({"name": "a", "labels": {"world": world.name}, "annotations": {"tenon.dev/paused": "true"}});
    world.apply(json!({"apiVersion": API_VERSION, "kind": "Puppet", "metadata": metadata, "spec": {}}));
    let active = world.wait_tally(1, 0)["status"]["active"].take();
    proxy.fail(|call| call.url.contains("dryRun=").then_some(Fault::Answer(500)));
    world.patch(&world.plugin(), json!({"spec": {"config": {"script": [["invalid", "Broken"]]}}}));
    world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed");
    proxy.heal();
    world.wait_condition(&world.plugin(), "Stalled", "TrialFailed");
    assert_eq!(world.get(&world.plugin())["status"]["active"], active);
}

#[test]
fn a_trial_that_fails_by_the_clusters_fault_keeps_an_earlier_verdict() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let _host = world.run_puppet(json!({"config": {"script": [child("b")]}}));
    world.puppet_with("Puppet/a", json!({}));
    world.wait_ready("Puppet/a");
    let rejected = json!([["apply", config_map("b", json!({"no key": ""}))]]);
    for (script, reason) in [(json!([]), "ApprovalNeeded"), (rejected, "TrialFailed")] {
        proxy.heal();
        world.patch(&world.plugin(), json!({"spec": {"config": {"script": script}}}));
        let verdict = world.wait_condition(&world.plugin(), "Stalled", reason);
        let dry_runs = Arc::new(AtomicUsize::new(0));
        let counted = dry_runs.clone();
        proxy.fail(move |call| {
            call.url.contains("dryRun=").then(|| counted.fetch_add(1, Ordering::SeqCst)).map(|_| Fault::Answer(500))
        });
        world.puppet_with("Puppet/a", json!({"touched": reason}));
        // A trial makes at most two, so by the third an earlier one has had its verdict.
        eventually_equals(|| dry_runs.load(Ordering::SeqCst) > 2, true);
        let stalled = json!({"status": {"conditions": [{"type": "Stalled", "message": verdict}]}});
        assert!(matches(&stalled, &world.get(&world.plugin())), "{}", world.get(&world.plugin()));
    }
}

#[test]
fn recovery_is_told_however_the_events_before_it_fared() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let fail_once = |method: &'static str, fault| {
        let mut fault = Some(fault);
        proxy.fail(move |call| fault.take_if(|_| call.method == method && call.url.contains("/events?")));
    };
    let told_last = |reason| eventually_equals(|| world.event_reasons("Puppet/a").pop(), Some(String::from(reason)));
    let host = world.run_puppet(json!({}));
    let trouble = || {
        world.play("a", json!([["invalid", "Broken"]]), "Broken");
        told_last("Broken");
    };
    let recover = || {
        world.play("a", json!([]), "Reconciled");
        told_last("Reconciled");
    };

    fail_once("POST", Fault::LoseReply);
    trouble();
    recover();

    trouble();
    fail_once("POST", Fault::Answer(500));
    recover();

    trouble();
    drop(host);
    fail_once("GET", Fault::Answer(500));
    world.puppet("a", json!([]));
    let _host = world.start_host();
    recover();
}

const MARKED: [&str; 2] = ["Marked Value!", "TWFya2VkIFZhbHVlIQ"];

#[test]
fn no_answer_to_a_trial_brings_a_secret_value_to_light() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let host = world.run_puppet(json!({"grants": [write("", "Secret")], "config": {"word": "first"}}));
    world.apply(secret("source", json!({"k": MARKED[0]})));
    let copy = with_metadata(secret("copy", json!({})), json!({"labels": {"word": "$config/word"}}));
    let copy = merged(&copy, &json!({"data": {"k": "$source/data/k"}}));
    world.play("a", json!([["get", ["v1", "Secret", "source"], "source"], ["apply", copy]]), "Reconciled");
    for code in [400, 403, 422, 500] {
        proxy.fail(move |call| call.url.contains("dryRun=").then_some(Fault::Answer(code)));
        let edited = world.patch(&world.plugin(), json!({"spec": {"config": {"word": format!("w{code}")}}}));
        let refused =
            json!({"type": "UpToDate", "status": "False", "observedGeneration": edited["metadata"]["generation"]});
        let plugin = world.wait(&world.plugin(), json!({"status": {"conditions": [refused]}})).to_string();
        let told = format!("{plugin}{:?}{}", world.events(&world.plugin()), host.log());
        assert!(plugin.contains("the proxy says no") && MARKED.iter().all(|marked| !told.contains(marked)), "{told}");
    }
}

#[test]
fn no_answer_of_the_api_server_brings_a_secret_value_to_light() {
    let world = World::shared();
    let proxy = world.start_proxy();
    let host = world.run_puppet(json!({"grants": [write("", "Secret"), write("", "ConfigMap")]}));
    world.apply(secret("source", json!({"k": MARKED[0]})));
    let copy = json!({"k": "$source/data/k"});
    let script = json!([
        ["get", ["v1", "Secret", "source"], "source"],
        ["apply", {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "copy"}, "data": copy}],
        ["apply", config_map("copy", copy)]
    ]);
    let mut told = String::new();
    for code in [400, 401, 403, 404, 405, 409, 410, 413, 415, 422, 429, 500, 502, 503, 504] {
        proxy.fail(move |call| (call.is_write() && call.url.contains("/copy?")).then_some(Fault::Answer(code)));
        let name = format!("p{code}");
        told += &world.play(&name, script.clone(), "WriteFailed");
        told += &world.wait_event(&format!("Puppet/{name}"), "WriteFailed");
    }
    told += &format!("{}{}{}", world.wait_tally(15, 0), host.log(), host.get("/metrics").1);
    assert!(told.contains("the proxy says no") && MARKED.iter().all(|marked| !told.contains(marked)), "{told}");
}
