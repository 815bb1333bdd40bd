//! `tenon status`, `explain` of a child, `reconcile`, `history` and `rollback`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use tenon_core::json::{items, merged, text};
use tenon_e2e::puppet::{self, child, config_map, secret, write};
use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Value, World, eventually_equals, json};

fn report(world: &World, arguments: &[&str]) -> Value {
    serde_json::from_str(&world.tenon(&[arguments, &["-o", "json"]].concat()).ok()).unwrap()
}

#[test]
fn status_lists_every_object_that_is_not_ready_by_its_status_or_its_events() {
    let world = World::shared();
    let by_events = merged(&world.reconciles("PlainPuppet"), &json!({"status": false}));
    let host = world.run_puppet(json!({"reconciles": [world.reconciles("Puppet"), by_events]}));
    world.play("fine", json!([]), "Reconciled");
    (0..7).for_each(|index| drop(world.puppet(&format!("bad{index}"), json!([["invalid", "Bad"]]))));
    world.play("paused", json!([]), "Reconciled");
    world.patch("Puppet/paused", json!({"metadata": {"annotations": {"tenon.dev/paused": "true"}}}));
    for name in ["mended", "waits"] {
        world.puppet_with(&format!("PlainPuppet/{name}"), json!({"script": [["waiting", "NoInput"]]}));
        world.wait_event(&format!("PlainPuppet/{name}"), "NoInput");
    }
    world.puppet_with("PlainPuppet/mended", json!({"script": [["event", "Chatter"]]}));
    world.wait_event("PlainPuppet/mended", "Reconciled");
    world.puppet_with("PlainPuppet/slow", json!({"script": [["progressing", "Slow"]]}));
    world.wait_tally(12, 2);

    let status = report(&world, &["status", &world.name]);
    let describe =
        |it: &Value| format!("{} {} {}", text(&it["object"]["name"]), text(&it["reason"]), it["since"].is_string());
    let expected = (0..7)
        .map(|index| format!("bad{index} Bad true"))
        .chain(["paused Paused false".into(), "waits NoInput true".into()]);
    assert_eq!(items(&status["notReady"]).iter().map(describe).collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    assert_eq!(json!([status["total"], status["unexplained"], status["hasLeader"]]), json!([12, 1, true]));
    assert_eq!(
        status["notReady"][0]["since"],
        world.get("Puppet/bad0")["status"]["conditions"][0]["lastTransitionTime"]
    );
    world
        .tenon(&["status", &world.name])
        .says(0, &["2 of 12 objects are ready", "/bad6", "said the puppet", "counts 1 more"]);

    drop(host);
    world.puppet("fine", json!([child("unseen")]));
    world.patch_status(
        "Puppet/bad0",
        json!({"conditions": [{"type": "Ready", "status": "False", "message": "a\u{1b}[2Jb\nc"}]}),
    );
    world.tenon(&["status", &world.name]).says(0, &["No host holds", "NotRunYet", "a [2Jb c"]);
    let unrun = format!("{}-unrun", world.name);
    let rule = merged(&world.reconciles("PlainPuppet"), &json!({"status": false}));
    world.apply(world.plugin_manifest(&unrun, json!({"reconciles": [rule]})));
    world.tenon(&["status", &unrun]).says(0, &["runs no revision", "0 of 3 objects are ready", "NotRunYet"]);
    world.tenon(&["status", "absent"]).says(2, &["there is no Plugin absent"]);
}

#[test]
fn a_child_leads_to_its_parent_and_a_copy_of_one_does_not() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("", "Secret")]}));
    world.play("a", json!([["apply", secret("login", json!({"token": "the-value"}))]]), "Reconciled");
    world.wait_tally(1, 1);
    let found = format!("Secret {0}/login is a child of Puppet {0}/a\nPlugin {0}, revision", world.name);
    assert!(!world.tenon(&["explain", "secret/login"]).says(0, &[&found]).contains("the-value"));
    assert_eq!(report(&world, &["explain", "secrets/login"])["child"]["name"], "login");
    world.tenon(&["reconcile", "secret/login"]).says(0, &["/a was run, and is ready"]);

    let mut metadata = world.get("Secret/login")["metadata"].take();
    let copied = json!({"labels": metadata["labels"].take(), "annotations": metadata["annotations"].take()});
    world.apply(puppet::with_metadata(secret("copy", json!({})), copied));
    world.tenon(&["explain", "secret/copy", "--plugin", &world.name]).says(2, &["is no plugin's child"]);
    world.tenon(&["explain", "secret/absent", "--plugin", &world.name]).says(2, &["does not exist"]);
}

#[test]
fn reconcile_runs_objects_now_with_fresh_replies_and_gives_the_result() {
    let world = World::shared();
    let answer = Arc::new(AtomicU16::new(200));
    let status = answer.clone();
    let service = Service::start(move |_, _| reply(status.load(Ordering::SeqCst), &[], ""));
    let endpoint = json!({"name": "api", "url": service.url(), "read": ["GET /"], "interval": "1h"});
    let host = world.run_puppet(json!({"endpoints": [endpoint]}));
    for name in ["a", "b", "c"] {
        let script = json!([
            ["read", ["api", "GET /"], "reply"],
            ["if", "$reply/status", 201, [["apply", config_map(name, json!({}))]]]
        ]);
        world.play(name, script, "Reconciled");
    }
    let generation = world.wait_tally(3, 3)["metadata"]["generation"].take();

    answer.store(201, Ordering::SeqCst);
    world.tenon(&["reconcile", "puppet/b"]).says(0, &["/b was run, and is ready"]);
    assert_eq!((world.config_maps(), service.lines().len()), (vec!["b".to_owned()], 2));
    assert_eq!(report(&world, &["reconcile", "--all", &world.name])["ready"], 3);
    assert_eq!((world.config_maps().len(), service.lines().len()), (3, 3));

    answer.store(500, Ordering::SeqCst);
    world.tenon(&["reconcile", "puppet/a"]).says(1, &["/a is not ready: ReadFailed", "answered 500"]);
    answer.store(201, Ordering::SeqCst);
    std::thread::scope(|scope| {
        for object in ["puppet/a", "puppet/b", "puppet/c"] {
            scope.spawn(|| world.tenon(&["reconcile", object]).says(0, &["was run, and is ready"]));
        }
    });
    assert_eq!(world.wait_tally(3, 3)["metadata"]["generation"], generation);
    let host = world.assert_restart_writes_nothing(host, 3);

    drop(host);
    world.tenon(&["reconcile", "puppet/a", "--timeout=200ms"]).says(2, &["the request stands"]);
    world.kubectl(&["annotate", "--overwrite", "plugin", &world.name, "tenon.dev/reconcile=Mon 1 Jan"]).ok();
    let _host = world.start_host();
    world.wait(&world.plugin(), json!({"status": {"reconciled": {"request": "Mon 1 Jan", "objects": {"total": 3}}}}));
    world.patch(&world.plugin(), json!({"spec": {"suspend": true}}));
    world.tenon(&["reconcile", "--all", &world.name]).says(2, &["is suspended"]);
    world.tenon(&["reconcile"]).says(2, &["--all"]);
}

#[test]
fn history_tells_how_each_revision_ended_and_a_rollback_never_returns_to_a_bad_one() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    let push = |version| {
        let file = world.file("module.wasm", puppet::module(version));
        text(&report(&world, &["push", &world.name, file.to_str().unwrap()])["revision"]).to_owned()
    };
    let states = || {
        let history = report(&world, &["history", &world.name]);
        items(&history["revisions"]).iter().map(|it| text(&it["state"])).collect::<Vec<_>>().join(" ")
    };
    let (good, bad) = (push(0), push(1));
    world.tenon(&["history", &world.name]).says(0, &["ConfigMap", &format!("would pin {good}")]);
    world.tenon(&["rollback", &world.name]).says(0, &[&good]);
    push(2);
    eventually_equals(states, "Active Replaced RolledBack");
    world.wait_tally(0, 0);
    drop(host);
    let _host = world.start_host();
    world.tenon(&["rollback", &world.name]).says(0, &[&good]);
    world
        .tenon(&["rollback", &world.name])
        .says(2, &["no earlier stored revision that was not rolled back from", "--to"]);
    assert_eq!(states(), "RolledBack Pinned RolledBack");
    let ended = report(&world, &["history", &world.name])["revisions"][2].take();
    assert!(
        ended["revision"] == bad
            && ended["activeSince"].as_str() <= ended["activeUntil"].as_str()
            && ended["activeSince"].is_string()
    );

    world.tenon(&["rollback", &world.name, "--to", "0123"]).says(2, &["no stored revision \"0123\"", &bad]);
    world.tenon(&["rollback", &world.name, "--to", &bad[..8]]).says(0, &[&bad]);
}
