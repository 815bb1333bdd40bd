//! What is not a child is never harmed, however much it looks like one, and what is one is not lost by a restore.

use tenon_core::json::merged;
use tenon_core::k8s::write::Verb;
use tenon_e2e::puppet::{API_VERSION, child, config_map, deployment, secret, with_metadata, write};
use tenon_e2e::{Value, World, json};

fn login() -> Value {
    json!({"apiVersion": API_VERSION, "kind": "PlainPuppet", "metadata": {"name": "db-login"}, "spec": {"user": "a"}})
}

/// The labels and annotations that release 0.1.0 did not write, as a merge patch that removes them.
fn later_annotations() -> Value {
    json!({"metadata": {"annotations": {"tenon.dev/kind": null, "tenon.dev/fields": null}}})
}

#[test]
fn a_secret_that_a_controller_made_with_its_owners_annotations_is_neither_pruned_nor_overwritten() {
    for tracking_metadata in [json!({}), later_annotations()] {
        let world = World::shared();
        let _host = world.run_puppet(json!({"grants": [write("", "Secret"), write("test.tenon.dev", "PlainPuppet")]}));
        world.play("a", json!([["apply", login()]]), "Reconciled");
        let metadata = &merged(&world.get("PlainPuppet/db-login"), &tracking_metadata)["metadata"];
        let copied = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
        let made = Verb::Create(with_metadata(secret("db-login", json!({"k": "theirs"})), copied));
        world.write_as("its-controller", world.target("Secret/db-login"), made).unwrap();
        let theirs = world.get("Secret/db-login");

        for entry in [json!(["apply", secret("db-login", json!({}))]), json!(["delete", ["v1", "Secret", "db-login"]])]
        {
            world.play("a", json!([["apply", login()], entry]), "Conflict");
        }
        world.play("a", json!([["apply", login()], ["keep", ["v1", "Secret", "db-login"]]]), "Reconciled");
        world.play("a", json!([]), "Reconciled");
        world.play("a", json!([["status", {"runs": "again"}]]), "Reconciled");
        assert_eq!((world.find("PlainPuppet/db-login"), world.get("Secret/db-login")), (None, theirs));
    }
}

#[test]
fn consent_to_adopt_that_was_copied_along_is_no_consent() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("", "Secret"), write("test.tenon.dev", "PlainPuppet")]}));
    let consent = |plugin: Value| json!({"metadata": {"annotations": {"tenon.dev/adopt": plugin}}});
    world.apply(merged(&login(), &consent(json!(world.name))));
    world.play("a", json!([["apply", login()]]), "Reconciled");
    let copied = json!({"annotations": world.get("PlainPuppet/db-login")["metadata"]["annotations"]});
    let made = Verb::Create(with_metadata(secret("db-login", json!({"k": "theirs"})), copied));
    world.write_as("its-controller", world.target("Secret/db-login"), made).unwrap();

    world.play("a", json!([["apply", login()], ["apply", secret("db-login", json!({}))]]), "Conflict");
    world.patch("Secret/db-login", consent(Value::Null));
    world.patch("Secret/db-login", consent(json!(world.name)));
    world.wait_ready("Puppet/a");
}

/// Deletes the parent `a` and these children, and makes them again from what a backup tool keeps.
fn restore(world: &World, children: &[&str], changes: &Value) {
    let volatile =
        json!({"metadata": {"uid": null, "resourceVersion": null, "ownerReferences": null}, "stringData": null});
    let saved: Vec<_> = children.iter().map(|it| (*it, merged(&merged(&world.get(it), &volatile), changes))).collect();
    let parent = merged(&world.get("Puppet/a"), &volatile);
    world.delete("Puppet/a");
    children.iter().for_each(|child| world.wait_absent(child));
    for (reference, object) in saved.into_iter().chain([("Puppet/a", parent)]) {
        world.write_as("restorer", world.target(reference), Verb::Create(object)).unwrap();
    }
}

#[test]
fn after_a_restore_what_the_plan_drops_goes_and_what_others_added_stays() {
    let script = |is_whole: bool| {
        let only_at_first = |value: Value| if is_whole { value } else { Value::Null };
        let data = json!({"k": "v", "old": only_at_first(json!("v"))});
        let labels = json!({"labels": {"old": only_at_first(json!("v"))}});
        let env = json!({"env": only_at_first(json!([{"name": "OLD", "value": "v"}]))});
        let mut script = vec![
            json!(["apply", with_metadata(secret("s", data), labels)]),
            json!(["apply", deployment("d", "d", env)]),
        ];
        script.extend(is_whole.then(|| child("dropped")));
        Value::from(script)
    };
    for (is_seen_first, is_untracked) in [(true, false), (false, false), (false, true)] {
        let world = World::shared();
        let grants = [write("", "Secret"), write("", "ConfigMap"), write("apps", "Deployment")];
        let host = world.run_puppet(json!({"grants": grants}));
        world.play("a", script(true), "Reconciled");
        world.patch("Secret/s", json!({"stringData": {"theirs": "v"}, "metadata": {"labels": {"theirs": "v"}}}));
        let running = is_seen_first.then_some(host);
        restore(&world, &["Secret/s", "Deployment/d", "ConfigMap/dropped"], &json!({}));
        for reference in ["Secret/s", "Deployment/d"].into_iter().filter(|_| is_untracked) {
            world.patch(reference, json!({"metadata": {"managedFields": [{}]}}));
        }
        running.iter().for_each(|_| world.wait_ready("Puppet/a"));

        world.puppet("a", script(false));
        let host = running.unwrap_or_else(|| world.start_host());
        world.wait_ready("Puppet/a");
        let stored = world.get("Secret/s");
        assert_eq!(stored["stringData"], json!({"k": "v", "theirs": "v"}), "{is_seen_first} {is_untracked}");
        assert_eq!(
            [&stored["metadata"]["labels"]["old"], &stored["metadata"]["labels"]["theirs"]],
            [&Value::Null, &json!("v")]
        );
        assert_eq!(world.get("Deployment/d")["spec"]["template"]["spec"]["containers"][0]["env"], Value::Null);
        assert_eq!(world.config_maps(), [""; 0]);
        world.wait_tally(1, 1);
        world.assert_restart_writes_nothing(host, 1);
    }
}

#[test]
fn restored_children_of_the_first_release_stay_children_and_a_doubtful_one_is_named_rather_than_pruned() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("", "Secret"), write("", "ConfigMap")]}));
    let same_name = json!(["apply", config_map("s", json!({}))]);
    let script =
        json!([["apply", secret("s", json!({"k": "v", "old": "v"}))], same_name, child("dropped"), child("edited")]);
    world.play("a", script, "Reconciled");
    drop(host);
    world.patch("ConfigMap/edited", json!({"data": {"by": "someone"}}));
    restore(&world, &["Secret/s", "ConfigMap/s", "ConfigMap/dropped", "ConfigMap/edited"], &later_annotations());

    let _host = world.start_host();
    world.play(
        "a",
        json!([["apply", secret("s", json!({"k": "v"}))], same_name, child("dropped"), ["waiting", "Soon"]]),
        "Soon",
    );
    world.play("a", json!([["apply", secret("s", json!({"k": "v"}))], same_name]), "Reconciled");
    assert_eq!(world.get("Secret/s")["stringData"], json!({"k": "v"}));
    assert_eq!(world.config_maps(), ["edited", "s"]);
    assert!(world.wait_event("Puppet/a", "NotPruned").contains("/edited"));
}

#[test]
fn a_finalize_that_would_delete_a_strangers_namespace_says_so_and_its_first_advice_keeps_it() {
    let world = World::shared();
    let (theirs, rule) =
        (format!("{}-theirs", world.name), merged(&world.reconciles("Puppet"), &json!({"finalize": true})));
    world.add_namespace(&theirs);
    let grants = json!([{"kind": "Namespace", "access": "write", "namespaces": [theirs]}]);
    let _host = world.run_puppet(json!({"reconciles": [rule], "grants": grants}));
    world.puppet_with("Puppet/a", json!({"finalize": [["delete", ["v1", "Namespace", theirs]]]}));
    world.wait_ready("Puppet/a");
    world.delete("Puppet/a");

    let message = world.wait_reason("Puppet/a", "Conflict");
    let (safe, _) = message.split_once("tenon.dev/adopt").unwrap();
    assert!(
        safe.contains(&format!("would delete Namespace {theirs}")) && safe.contains("remove the finalizer"),
        "{message}"
    );
    world.patch("Puppet/a", json!({"metadata": {"finalizers": null}}));
    world.wait_absent("Puppet/a");
    assert_eq!(world.get(&format!("Namespace/{theirs}"))["metadata"]["deletionTimestamp"], Value::Null);
}

#[test]
fn namespaces_bound_what_is_changed_and_what_is_selected_and_can_exclude() {
    let world = World::shared();
    let [open, closed] = ["open", "closed"].map(|suffix| format!("{}-{suffix}", world.name));
    [&open, &closed].into_iter().for_each(|namespace| world.add_namespace(namespace));
    let namespaces = [format!("{}-*", world.name), format!("!{}-c*", world.name)];
    let label =
        |namespace: &str| json!(["patch", ["v1", "Namespace", namespace], {"metadata": {"labels": {"seen": "yes"}}}]);
    let _host = world.run_puppet(json!({
        "reconciles": [world.reconciles("Puppet"), {"apiVersion": "v1", "kind": "Namespace", "namespaces": namespaces}],
        "grants": [{"kind": "Namespace", "access": "patch"}, {"kind": "ConfigMap", "access": "write", "namespaces": namespaces}],
        "config": {"script": [label("$self/metadata/name")]},
    }));
    world.wait(&format!("Namespace/{open}"), json!({"metadata": {"labels": {"seen": "yes"}}}));

    let place =
        |namespace: &str| json!(["apply", with_metadata(config_map("b", json!({})), json!({"namespace": namespace}))]);
    world.play("a", json!([label(&closed)]), "Forbidden");
    world.play("a", json!([place(&closed)]), "Forbidden");
    world.play(
        "a",
        json!([["get", ["v1", "Namespace", closed], "read"], label(&world.name), place(&open)]),
        "Reconciled",
    );
    world.wait_tally(2, 2);
    assert_eq!(world.get(&format!("Namespace/{closed}"))["metadata"]["labels"]["seen"], Value::Null);
}

#[test]
fn a_renamed_plugin_adopts_an_if_absent_child_by_its_annotation() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let once = |value| json!([["apply", config_map("b", json!({"k": value})), {"ifAbsent": true}]]);
    world.play("a", once("first"), "Reconciled");
    world.delete(&world.plugin());
    world.wait_absent(&world.plugin());

    let renamed = format!("{}-renamed", world.name);
    world.patch("ConfigMap/b", json!({"metadata": {"annotations": {"tenon.dev/adopt": renamed}}}));
    world.add_puppet_plugin(&renamed, json!({}));
    world.play("a", once("second"), "Reconciled");
    world.wait("ConfigMap/b", json!({"data": {"k": "first"}, "metadata": {"labels": {"tenon.dev/plugin": renamed}}}));
    world.play("a", json!([]), "Reconciled");
    world.wait_absent("ConfigMap/b");
}

#[test]
fn the_children_of_a_removed_plugin_are_adopted_though_its_kind_can_no_longer_be_read() {
    let world = World::shared();
    let host = world.run_puppet(json!({"reconciles": [world.reconciles("StrictPuppet")]}));
    let retained = |name| json!(["apply", config_map(name, json!({})), {"retain": true}]);
    world.puppet_with("StrictPuppet/old", json!({"script": [retained("annotated"), retained("granted")]}));
    world.wait_ready("StrictPuppet/old");
    world.delete(&world.plugin());
    world.wait_absent(&world.plugin());
    drop(host);

    let heir = format!("{}-heir", world.name);
    world.add_puppet_plugin(&heir, json!({"grants": [write("", "ConfigMap"), {"kind": "ConfigMap", "access": "write", "adopt": true, "names": ["granted"]}]}));
    world.limit_host_to(&[("test.tenon.dev", &["puppets", "puppets/status", "puppets/finalizers"])]);
    world.patch("ConfigMap/annotated", json!({"metadata": {"annotations": {"tenon.dev/adopt": heir}}}));
    let _host = world.start_host();
    world.play("a", json!([child("annotated"), child("granted")]), "Reconciled");
    world.wait(&format!("Plugin/{heir}"), json!({"status": {"objects": {"ready": 1}}}));
    world.wait_reason(&format!("Plugin/{heir}"), "Running");
}
