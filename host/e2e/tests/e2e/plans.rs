//! How a plan is checked, ordered and pruned.

use tenon_e2e::puppet::{child, config_map, deployment, secret, with_metadata, write};
use tenon_e2e::{World, json};

#[test]
fn one_bad_entry_and_no_object_is_written() {
    let world = World::shared();
    let everywhere = json!({"kind": "ConfigMap", "access": "write", "namespaces": [world.name, "host-*"]});
    let _host =
        world.run_puppet(json!({"grants": [everywhere, write("", "Secret"), write("absent.tenon.dev", "Absent")]}));
    let in_namespace =
        |namespace: &str| json!(["apply", with_metadata(config_map("b", json!({})), json!({"namespace": namespace}))]);
    let token = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "t"}, "type": "kubernetes.io/service-account-token"});
    for (entry, reason, words) in [
        (json!(["apply", deployment("b", "b", json!({}))]), "Forbidden", "kind: Deployment, access: write"),
        (in_namespace("default"), "Forbidden", "namespaces: [default]"),
        (in_namespace(&world.host_namespace), "Forbidden", "the host's namespace"),
        (json!(["apply", token]), "Forbidden", "token Secret"),
        (json!(["ownedBy", ["v1", "ConfigMap", "b"]]), "Forbidden", "may not write Puppet"),
        (in_namespace("../default"), "InvalidPlan", "is not a namespace"),
        (child("b?dryRun=All"), "InvalidPlan", "is not a name"),
        (json!(["delete", ["v1", "ConfigMap", "good"]]), "InvalidPlan", "twice"),
        (json!(["apply", config_map("b", json!({})), {"forever": true}]), "InvalidPlan", "unknown field `forever`"),
        (json!(["apply", "{"]), "InvalidPlan", "must be a JSON object"),
        (
            json!(["patch", ["v1", "ConfigMap", "b"], {"metadata": {"finalizers": []}}]),
            "InvalidPlan",
            "metadata.finalizers",
        ),
        (json!(["condition", "Ready"]), "InvalidPlan", "the host's"),
        (json!(["waiting", "two words"]), "InvalidPlan", "CamelCase"),
        (
            json!(["apply", {"apiVersion": "absent.tenon.dev/v1", "kind": "Absent", "metadata": {"name": "b"}}]),
            "KindNotServed",
            "install its CRD",
        ),
    ] {
        let message = world.play("a", json!([child("good"), entry]), reason);
        assert!(message.contains(words), "{entry}: {message}");
    }
    assert_eq!(world.config_maps(), [""; 0]);
}

#[test]
fn a_misspelt_field_is_refused_rather_than_dropped() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let misspelt = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}, "dtaa": {}});
    assert!(world.play("a", json!([["apply", misspelt]]), "WriteFailed").contains("dtaa"));
    assert_eq!(world.config_maps(), [""; 0]);
}

#[test]
fn an_object_that_was_read_can_be_applied_again_without_its_bookkeeping() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let metadata = json!({"finalizers": ["a.b/c"], "uid": "1", "resourceVersion": "1", "labels": {"tenon.dev/plugin": "x", "kept": "yes"}});
    world.play("a", json!([["apply", with_metadata(config_map("b", json!({"k": "v"})), metadata)]]), "Reconciled");
    world.wait(
        "ConfigMap/b",
        json!({"metadata": {"finalizers": null, "labels": {"tenon.dev/plugin": world.name, "kept": "yes"}}}),
    );
    let before = world.get("ConfigMap/b");
    world.play("a", json!([["get", ["v1", "ConfigMap", "b"], "b"], ["apply", "$b"]]), "Reconciled");
    assert_eq!(world.get("ConfigMap/b"), before);
}

#[test]
fn entries_go_in_order_and_a_failure_stops_only_those_past_a_barrier() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", json!([child("old")]), "Reconciled");
    let bad = |name| json!(["apply", config_map(name, json!({"no spaces": ""}))]);
    let message = world.play(
        "a",
        json!([child("z"), bad("bad1"), child("m"), bad("bad2"), ["barrier"], child("late")]),
        "WriteFailed",
    );
    assert!(message.contains("bad1") && message.contains("bad2"), "{message}");
    assert_eq!(world.config_maps(), ["m", "old", "z"], "nothing past the barrier, and nothing pruned");
    let names: Vec<_> = world
        .requests()
        .into_iter()
        .filter(|request| request.verb == "patch" && request.resource == "configmaps")
        .map(|request| request.name)
        .collect();
    assert_eq!(names[..5], ["old", "z", "bad1", "m", "bad2"]);
    let managers = world
        .kubectl(&["get", "configmap", "z", "-o", "jsonpath={.metadata.managedFields[*]['manager','operation']}"])
        .ok();
    assert_eq!(managers, format!("tenon/{} Apply", world.name));

    world.play("a", json!([child("z"), ["barrier"], child("late")]), "Reconciled");
    assert_eq!(world.config_maps(), ["late", "z"]);
}

#[test]
fn only_a_complete_plan_prunes() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let retained = json!(["apply", config_map("retained", json!({})), {"retain": true}]);
    world.play("a", json!([child("a"), child("kept"), retained]), "Reconciled");
    world.play("a", json!([child("partial"), ["waiting", "Later"]]), "Later");
    world.play("a", json!([child("never"), ["invalid", "Wrong"]]), "Wrong");
    world.play("a", json!([child("never"), ["failed", "Broken"]]), "Broken");
    world.play("a", json!([child("never"), ["panic", "oops"]]), "Trapped");
    assert_eq!(world.config_maps(), ["a", "kept", "partial", "retained"]);
    world.play("a", json!([["keep", ["v1", "ConfigMap", "kept"]], ["progressing", "Soon"]]), "Soon");
    assert_eq!(world.config_maps(), ["kept", "retained"]);
}

#[test]
fn a_child_of_a_kind_that_the_plan_no_longer_names_is_pruned_after_a_restart() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("", "ConfigMap"), write("", "Secret")]}));
    world.play("a", json!([child("a"), ["apply", secret("b", json!({}))]]), "Reconciled");
    drop(host);
    world.puppet("a", json!([child("a")]));
    let _host = world.start_host();
    world.wait_absent("Secret/b");
    assert_eq!(world.config_maps(), ["a"]);
}

#[test]
fn delete_takes_a_child_or_what_could_be_adopted_and_nothing_else() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.apply(config_map("theirs", json!({})));
    world.play("a", json!([["apply", config_map("ours", json!({})), {"retain": true}]]), "Reconciled");
    let deletes = ["ours", "theirs", "missing"].map(|name| json!(["delete", ["v1", "ConfigMap", name]]));
    world.play("a", json!(deletes), "Conflict");
    assert_eq!(world.config_maps(), ["theirs"]);
    world.patch("ConfigMap/theirs", json!({"metadata": {"annotations": {"tenon.dev/adopt": world.name}}}));
    world.wait_ready("Puppet/a");
    assert_eq!(world.config_maps(), [""; 0]);
}

#[test]
fn a_patch_never_creates_is_not_repeated_and_is_never_undone() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [{"kind": "Secret", "access": "patch"}, write("", "ConfigMap")]}));
    let patch = json!(["patch", ["v1", "Secret", "theirs"], {"stringData": {"added": "1"}}]);
    assert!(world.play("a", json!([patch]), "WriteFailed").contains("does not exist"));
    world.apply(secret("theirs", json!({"own": "0"})));
    world.wait_ready("Puppet/a");
    world.play("a", json!([patch, child("ours")]), "Reconciled");
    assert!(world.play("a", json!([["patch", ["v1", "ConfigMap", "ours"], {}]]), "InvalidPlan").contains("own child"));
    world.play("a", json!([]), "Reconciled");
    world.wait(
        "Secret/theirs",
        json!({"stringData": {"own": "0", "added": "1"}, "metadata": {"labels": null, "ownerReferences": null}}),
    );
    assert_eq!(world.writes().iter().filter(|write| write.contains("secrets")).count(), 1);
}

#[test]
fn if_absent_leaves_whatever_exists() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let theirs = world.apply(config_map("theirs", json!({"k": "theirs"})));
    let script = |value| {
        json!(
            ["theirs", "ours"].map(|name| json!(["apply", config_map(name, json!({"k": value})), {"ifAbsent": true}]))
        )
    };
    world.play("a", script("first"), "Reconciled");
    world.play("a", script("second"), "Reconciled");
    assert_eq!((world.get("ConfigMap/theirs"), &world.get("ConfigMap/ours")["data"]["k"]), (theirs, &json!("first")));
}

#[test]
fn an_immutable_change_is_an_error_unless_recreate_would_cure_it() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("batch", "Job"), write("", "PersistentVolumeClaim")]}));
    let job = |container, recreate| {
        let pod = json!({"restartPolicy": "Never", "containers": [container]});
        json!([["apply", {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": {"template": {"spec": pod}}}, {"recreate": recreate}]])
    };
    let uid = || world.get("Job/j")["metadata"]["uid"].clone();
    world.play("a", job(json!({"name": "c", "image": "one"}), false), "Reconciled");
    let first = uid();
    let message = world.play("a", job(json!({"name": "c", "image": "two"}), false), "WriteFailed");
    assert!(message.contains("immutable") && message.contains("recreate"), "{message}");
    world.play("a", job(json!({"name": "Not Valid", "image": "two"}), true), "WriteFailed");
    assert_eq!(uid(), first, "it is not deleted for an object that could not be created");
    world.play("a", job(json!({"name": "c", "image": "two"}), true), "Reconciled");
    assert_ne!(uid(), first);

    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim =
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec});
    world.play("a", json!([["apply", claim, {"recreate": true}]]), "InvalidPlan");
    world.play("a", json!([["apply", claim]]), "Reconciled");
    world.play("a", json!([]), "Reconciled");
    world.wait("PersistentVolumeClaim/data", json!({"metadata": {"ownerReferences": null, "deletionTimestamp": null}}));
}

#[test]
fn any_text_reaches_a_child_unchanged() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let text = "a: b\n\t\"c\" \\ \u{7f} \u{85} \u{2028} \u{feff} \u{1F600} <&> \u{0} #";
    world.play("a", json!([["apply", config_map("b", json!({"k": text}))]]), "Reconciled");
    assert_eq!(world.get("ConfigMap/b")["data"]["k"], text);
}

#[test]
fn a_terminating_namespace_does_not_keep_the_others_from_their_copy() {
    let world = World::shared();
    let [going, staying] = ["going", "staying"].map(|suffix| format!("{}-{suffix}", world.name));
    [&going, &staying].into_iter().for_each(|namespace| world.add_namespace(namespace));
    world.apply(with_metadata(
        config_map("anchor", json!({})),
        json!({"namespace": going, "finalizers": ["test.tenon.dev/hold"]}),
    ));
    world.delete(&format!("Namespace/{going}"));
    let _host = world.run_puppet(
        json!({"grants": [{"kind": "ConfigMap", "access": "write", "namespaces": [format!("{}-*", world.name)]}]}),
    );
    let copies = [&going, &staying].map(|namespace| {
        json!(["apply", with_metadata(config_map("copy", json!({})), json!({"namespace": namespace}))])
    });
    assert!(world.play("a", json!(copies), "WriteFailed").contains("being terminated"));
    assert!(world.find(&format!("ConfigMap/{staying}/copy")).is_some());
}
