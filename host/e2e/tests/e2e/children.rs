//! Who owns an object: labels, annotations, owners, finalizers and adoption.

use tenon_core::k8s::write::Verb;
use tenon_e2e::puppet::{child, config_map, deployment, with_metadata, write};
use tenon_e2e::{Host, Value, World, json};

#[test]
fn a_child_is_labelled_and_goes_with_its_parent_unless_it_is_retained() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", json!([child("b"), ["apply", config_map("retained", json!({})), {"retain": true}]]), "Reconciled");
    let parent = world.get("Puppet/a")["metadata"].clone();
    let tracking_metadata = json!({
        "labels": {"tenon.dev/plugin": world.name, "tenon.dev/parent": parent["uid"]},
        "annotations": {"tenon.dev/parent-ref": format!("Puppet.test.tenon.dev/{}/a", world.name)},
        "ownerReferences": [{"kind": "Puppet", "name": "a", "uid": parent["uid"], "controller": true}],
    });
    world.wait("ConfigMap/b", json!({"metadata": tracking_metadata}));
    assert_eq!(parent["finalizers"], Value::Null);
    world.delete("Puppet/a");
    world.wait_absent("ConfigMap/b");
    assert_eq!(world.config_maps(), ["retained"]);
}

#[test]
fn a_recreated_parent_gets_its_children_back() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", json!([child("applied"), child("kept"), child("dropped")]), "Reconciled");
    let uid = world.get("ConfigMap/applied")["metadata"]["uid"].clone();
    world.kubectl(&["delete", "puppet", "a", "--cascade=orphan"]).ok();
    world.play("a", json!([child("applied"), ["keep", ["v1", "ConfigMap", "kept"]]]), "Reconciled");
    let parent = world.get("Puppet/a")["metadata"]["uid"].clone();
    let tied = json!({"metadata": {"labels": {"tenon.dev/parent": parent}, "ownerReferences": [{"uid": parent}]}});
    assert_eq!(world.wait("ConfigMap/applied", tied.clone())["metadata"]["uid"], uid);
    world.wait("ConfigMap/kept", tied);
    assert_eq!(world.config_maps(), ["applied", "kept"]);
}

/// A Puppet `a` with a child in another namespace. Gives the reference to that child.
pub fn with_far_child(world: &World) -> (Host, String) {
    let far = format!("{}-far", world.name);
    world.add_namespace(&far);
    let host = world.run_puppet(json!({"grants": [{"kind": "ConfigMap", "access": "write", "namespaces": [far]}]}));
    world.play(
        "a",
        json!([["apply", with_metadata(config_map("b", json!({})), json!({"namespace": far}))]]),
        "Reconciled",
    );
    world.wait("Puppet/a", json!({"metadata": {"finalizers": [format!("tenon.dev/{}", world.name)]}}));
    (host, format!("ConfigMap/{far}/b"))
}

#[test]
fn a_child_in_another_namespace_lives_as_long_as_its_parent_even_if_the_plugin_is_broken() {
    let world = World::shared();
    let (_host, far_child) = with_far_child(&world);
    world.wait(&far_child, json!({"metadata": {"ownerReferences": null}}));
    let writes = world.writes();
    let position = |write: &str| writes.iter().position(|other| other == write).unwrap();
    assert!(position("patch puppets a") < position("patch configmaps b"), "the finalizer goes first: {writes:?}");

    world.play("a", json!([["panic", "broken"]]), "Trapped");
    assert!(world.find(&far_child).is_some());
    world.delete("Puppet/a");
    world.wait_absent("Puppet/a");
    assert_eq!(world.find(&far_child), None);
}

#[test]
fn no_finalizer_is_put_on_a_kind_that_no_plugin_may_write() {
    let world = World::shared();
    let rule = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "namespaces": [world.name]});
    let script = json!([["apply", with_metadata(config_map("b", json!({})), json!({"namespace": "default"}))]]);
    let grants = json!([{"kind": "ConfigMap", "access": "write", "namespaces": ["default"]}]);
    let _host = world.run_puppet(json!({"reconciles": [rule], "grants": grants, "config": {"script": script}}));
    let role =
        world.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "a"}}));
    assert!(world.wait_event("Role/a", "Forbidden").contains("retain"));
    assert_eq!(world.get("Role/a"), role);
}

#[test]
fn orphaning_deletion_leaves_a_child_in_another_namespace() {
    let world = World::shared();
    let (_host, far_child) = with_far_child(&world);
    world.kubectl(&["delete", "puppet", "a", "--cascade=orphan"]).ok();
    assert!(world.find(&far_child).is_some());
}

#[test]
fn letting_go_of_an_object_releases_its_finalizer_and_deletes_nothing() {
    let ways: [fn(&World); 4] = [
        |world| world.delete(&world.plugin()),
        |world| drop(world.patch(&world.plugin(), json!({"spec": {"grants": []}}))),
        |world| {
            drop(world.patch(&world.plugin(), json!({"spec": {"reconciles": [world.reconciles("ClusterPuppet")]}})))
        },
        |world| drop(world.patch("Puppet/a", json!({"metadata": {"labels": {"world": "other"}}}))),
    ];
    for (let_go, while_stopped) in ways.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let world = World::shared();
        let (host, far_child) = with_far_child(&world);
        let running = (!while_stopped).then_some(host);
        let_go(&world);
        let _host = running.unwrap_or_else(|| world.start_host());
        world.wait("Puppet/a", json!({"metadata": {"finalizers": null}}));
        world.delete("Puppet/a");
        assert_eq!(world.find("Puppet/a"), None);
        world.kubectl(&["delete", "plugin", &world.name, "--ignore-not-found", "--timeout=60s"]).ok();
        assert!(world.find(&far_child).is_some());
    }
}

#[test]
fn finalize_may_write_and_keeps_the_object_until_it_is_ready() {
    let world = World::shared();
    let mut rule = world.reconciles("Puppet");
    rule["finalize"] = true.into();
    let _host = world.run_puppet(json!({"reconciles": [rule]}));
    let farewell = json!(["apply", config_map("farewell", json!({})), {"retain": true}]);
    let finalize =
        json!([farewell, ["get", ["v1", "ConfigMap", "go"], "go"], ["if", "$go", null, [["waiting", "NotYet"]]]]);
    world.puppet_with("Puppet/a", json!({"script": [child("b")], "finalize": finalize}));
    world.wait_ready("Puppet/a");
    world.delete("Puppet/a");
    world.wait_reason("Puppet/a", "NotYet");
    assert_eq!(world.config_maps(), ["b", "farewell"]);
    world.apply(config_map("go", json!({})));
    world.wait_absent("Puppet/a");
    world.wait_absent("ConfigMap/b");
}

#[test]
fn a_cluster_scoped_parent_must_name_its_namespaces_and_owns_its_children_there() {
    let world = World::shared();
    let parent = format!("ClusterPuppet/{}", world.name);
    let _host = world.run_puppet(json!({"reconciles": [world.reconciles("ClusterPuppet")]}));
    world.puppet_with(&parent, json!({"script": [child("b")]}));
    assert!(world.wait_reason(&parent, "InvalidPlan").contains("must name one"));
    world.puppet_with(
        &parent,
        json!({"script": [["apply", with_metadata(config_map("b", json!({})), json!({"namespace": world.name}))]]}),
    );
    world.wait_reason(&parent, "Forbidden");
    world.patch(
        &world.plugin(),
        json!({"spec": {"grants": [{"kind": "ConfigMap", "access": "write", "namespaces": [world.name]}]}}),
    );
    world.wait("ConfigMap/b", json!({"metadata": {"ownerReferences": [{"kind": "ClusterPuppet"}]}}));
    world.wait_event(&parent, "Reconciled");
}

#[test]
fn owned_by_has_the_parent_collected_with_its_owner() {
    let world = World::shared();
    let _host = world
        .run_puppet(json!({"grants": [{"kind": "ConfigMap", "access": "read"}, write("test.tenon.dev", "Puppet")]}));
    for owner in ["first", "second"] {
        world.apply(config_map(owner, json!({})));
        world.play("a", json!([["ownedBy", ["v1", "ConfigMap", owner]]]), "Reconciled");
        world.wait("Puppet/a", json!({"metadata": {"ownerReferences": [{"name": owner, "controller": null}]}}));
    }
    world.delete("ConfigMap/second");
    world.wait_absent("Puppet/a");
}

#[test]
fn nothing_else_is_overwritten() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let plan = |name| json!([["apply", config_map(name, json!({"k": "ours"})), {"retain": true}]]);
    let stranger = world.apply(config_map("stranger", json!({"k": "theirs"})));
    assert!(world.play("a", plan("stranger"), "Conflict").contains("tenon.dev/adopt"));
    world.wait_condition("Puppet/a", "Stalled", "Conflict");
    assert_eq!(world.get("ConfigMap/stranger"), stranger);

    world
        .patch(&world.plugin(), json!({"spec": {"grants": [{"kind": "ConfigMap", "access": "write", "adopt": true}]}}));
    world.wait("ConfigMap/stranger", json!({"data": {"k": "ours"}, "metadata": {"uid": stranger["metadata"]["uid"]}}));

    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "stranger", "uid": stranger["metadata"]["uid"], "controller": true});
    world.apply(with_metadata(config_map("controlled", json!({})), json!({"ownerReferences": [owner]})));
    assert!(world.play("b", plan("controlled"), "Conflict").contains("controlled by ConfigMap stranger"));
    assert!(world.play("b", plan("stranger"), "Conflict").contains("is a child of Puppet"));
    world.delete("Puppet/a");
    world.wait_ready("Puppet/b");
}

#[test]
fn adoption_leaves_nothing_of_the_old_spec_and_keeps_the_old_metadata() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("apps", "Deployment")]}));
    let old = deployment("d", "app", json!({"name": "old", "ports": [{"name": "http", "containerPort": 80}]}));
    let old = with_metadata(old, json!({"annotations": {"tenon.dev/adopt": world.name, "note": "theirs"}}));
    let uid =
        world.write_as("original", world.target("Deployment/d"), Verb::Create(old)).unwrap()["metadata"]["uid"].clone();
    world.play(
        "a",
        json!([["apply", deployment("d", "app", json!({"ports": [{"name": "http", "containerPort": 81}]}))]]),
        "Reconciled",
    );
    let containers = json!([{"name": "main", "ports": [{"containerPort": 81}]}]);
    world.wait("Deployment/d", json!({"metadata": {"uid": uid, "annotations": {"note": "theirs"}}, "spec": {"template": {"spec": {"containers": containers}}}}));
}

#[test]
fn an_adoption_that_was_refused_once_does_not_recreate_a_headless_service() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("", "Service")]}));
    let service = |spec| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s"}, "spec": spec});
    let old = service(json!({"clusterIP": "None", "ports": [{"port": 80}]}));
    let old = with_metadata(old, json!({"annotations": {"tenon.dev/adopt": world.name}}));
    let old = world.write_as("original", world.target("Service/s"), Verb::Create(old)).unwrap();
    let plan = |port| json!([["apply", service(json!({"ports": [{"port": port}]})), {"recreate": true}]]);
    world.play("a", plan(100_000), "WriteFailed");
    world.play("a", plan(80), "Reconciled");
    assert_eq!(world.get("Service/s")["metadata"]["uid"], old["metadata"]["uid"]);
}

#[test]
fn a_plugin_that_is_replaced_notes_again_which_kinds_have_its_finalizer() {
    let world = World::shared();
    let (_host, _) = with_far_child(&world);
    world.wait_tally(1, 1);
    world.patch(&world.plugin(), json!({"metadata": {"finalizers": null, "annotations": null}}));
    world.wait(&world.plugin(), json!({"metadata": {"finalizers": {"$any": true}}}));
    world.delete(&world.plugin());
    world.wait("Puppet/a", json!({"metadata": {"finalizers": null}}));
}

#[test]
fn neither_a_copy_of_a_child_nor_one_that_was_retained_later_is_pruned() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let once = |retain| json!([["apply", config_map("b", json!({})), {"ifAbsent": true, "retain": retain}]]);
    world.play("a", once(false), "Reconciled");
    let tracking_metadata = world.get("ConfigMap/b")["metadata"].clone();
    world.apply(with_metadata(
        config_map("copy", json!({})),
        json!({"labels": tracking_metadata["labels"], "annotations": tracking_metadata["annotations"]}),
    ));
    world.play("a", once(true), "Reconciled");
    world.play("a", json!([]), "Reconciled");
    assert_eq!(world.config_maps(), ["b", "copy"]);
    assert_eq!(world.get("ConfigMap/b")["metadata"]["ownerReferences"], Value::Null);
}
