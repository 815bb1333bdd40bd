//! A settled cluster gets no writes, drift is repaired, and a fight is slowed.

use std::sync::atomic::{AtomicBool, Ordering};

use tenon_core::k8s::write::Verb;
use tenon_e2e::puppet::{child, config_map, deployment, secret, write};
use tenon_e2e::{World, eventually, json};

#[test]
fn server_defaults_and_others_fields_are_not_drift() {
    let world = World::shared();
    let kinds = [
        ("", "Pod"),
        ("", "Secret"),
        ("", "Service"),
        ("apps", "Deployment"),
        ("apps", "StatefulSet"),
        ("batch", "Job"),
    ];
    let host = world.run_puppet(json!({"grants": kinds.map(|(group, kind)| write(group, kind))}));
    world.wait("ServiceAccount/default", json!({}));
    let container = json!({"name": "c", "image": "a", "env": [], "ports": [{"containerPort": 80}], "resources": {"limits": {"cpu": 1}, "requests": {"cpu": "0.5"}}});
    let object = |api_version, kind, spec| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x"}, "spec": spec});
    let pod = json!({"containers": [container], "restartPolicy": "Never", "tolerations": [{"key": "a", "operator": "Exists"}], "volumes": [{"name": "v", "emptyDir": {}}]});
    let mut set = object("apps/v1", "StatefulSet", deployment("x", "set", json!({}))["spec"].clone());
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "v"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}}]);
    let objects = [
        object("v1", "Pod", pod.clone()),
        object("batch/v1", "Job", json!({"template": {"spec": pod}})),
        object("v1", "Service", json!({"selector": {"app": "x"}, "ports": [{"port": 80}]})),
        deployment("x", "x", container.clone()),
        secret("x", json!({"k": "v", "empty": ""})),
        set,
    ];
    world.play("a", json!(objects.map(|object| json!(["apply", object, {"recreate": true}]))), "Reconciled");
    world.wait("Pod/x", json!({"spec": {"tolerations": [{}, {}, {}]}}));
    world.wait_tally(1, 1);
    let writes = world.writes();

    let runs = host.runs();
    world.kubectl(&["scale", "deployment", "x", "--replicas=7"]).ok();
    host.wait_idle(runs + 1);
    world.patch("Secret/x", json!({"stringData": {"policy": "added"}}));
    host.wait_idle(runs + 2);
    assert_eq!(world.writes(), writes);
    world.assert_restart_writes_nothing(host, 1);
    assert_eq!(world.get("Deployment/x")["spec"]["replicas"], 7);
}

#[test]
fn a_changed_or_removed_field_is_put_back_and_a_dropped_one_goes() {
    let world = World::shared();
    let _host =
        world.run_puppet(json!({"grants": [write("", "Secret"), write("", "Service"), write("apps", "Deployment")]}));
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "x"}, "spec": {"selector": {"app": "x"}, "ports": [{"port": 80}]}});
    let script = |data| {
        json!([
            ["apply", secret("x", data)],
            ["apply", service],
            ["apply", deployment("x", "x", json!({"args": ["a"]}))]
        ])
    };
    world.play("a", script(json!({"k": "v", "old": "v"})), "Reconciled");
    for (reference, edit) in [
        ("Secret/x", json!({"stringData": {"k": "edited"}})),
        ("Secret/x", json!({"data": null})),
        ("Service/x", json!({"spec": {"selector": {"extra": "key"}}})),
        (
            "Deployment/x",
            json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "a", "args": ["a", "b"]}]}}}}),
        ),
    ] {
        let before = world.get(reference);
        world.patch(reference, edit);
        world.wait(reference, json!({"spec": {"$exactly": before["spec"]}, "data": before["data"]}));
    }
    world.play("a", script(json!({"k": "v"})), "Reconciled");
    assert_eq!(world.get("Secret/x")["stringData"], json!({"k": "v"}));
}

#[test]
fn a_fight_is_slowed_and_names_the_rival_and_a_spec_change_still_gets_through() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let script = |value| json!([["apply", config_map("b", json!({"contested": "ours", "other": value}))]]);
    world.play("a", script("first"), "Reconciled");
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            eventually("the fight to end", || {
                let revert = Verb::Merge(json!({"data": {"contested": "theirs"}}));
                world.write_as("the-rival", world.target("ConfigMap/b"), revert).unwrap();
                is_over.load(Ordering::SeqCst).then_some(()).ok_or_else(String::new)
            })
        });
        let message = world.wait_reason("Puppet/a", "Flapping");
        assert!(message.contains("the-rival") && message.contains("ConfigMap"), "{message}");
        world.puppet("a", script("second"));
        world.wait("ConfigMap/b", json!({"data": {"other": "second"}}));
        is_over.store(true, Ordering::SeqCst);
    });
    world.wait("ConfigMap/b", json!({"data": {"contested": "ours"}}));
    world.wait_ready("Puppet/a");
}

#[test]
fn a_plan_that_never_settles_is_slowed() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    world.play("a", json!([["status", {"value": "$random"}]]), "Flapping");
    let value = world.get("Puppet/a")["status"]["value"].clone();
    world.wait("Puppet/a", json!({"status": {"value": {"$not": value}}}));
    assert!(host.runs() < 20, "{} runs", host.runs());
}

#[test]
fn many_children_or_many_real_changes_are_not_flapping() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    let copy =
        json!([["get", ["v1", "ConfigMap", "source"], "source"], ["apply", config_map("copy", json!("$source/data"))]]);
    world.play("a", json!([["repeat", 100, [child("c{i}")]], copy[0], copy[1]]), "Reconciled");
    for count in 0..25 {
        world.apply(config_map("source", json!({"count": count.to_string()})));
        world.wait("ConfigMap/copy", json!({"data": {"count": count.to_string()}}));
    }
    assert_eq!(world.config_maps().len(), 102);
    assert_eq!(world.events("Puppet/a"), [""; 0]);
}

#[test]
fn the_echo_of_a_write_whose_target_was_not_read_runs_nothing() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    world.play("a", json!([child("b")]), "Reconciled");
    world.play("later", json!([child("c")]), "Reconciled");
    world.wait_tally(2, 2);
    assert_eq!(host.runs(), 2);
}

#[test]
fn an_edited_port_is_put_back_and_others_fields_outside_that_list_stay() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("", "Service"), write("apps", "Deployment")]}));
    let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "x"}, "spec": {"ports": [{"name": "web", "port": 80}]}});
    let workload = deployment("x", "x", json!({"ports": [{"name": "web", "containerPort": 80}]}));
    world.play("a", json!([["apply", service], ["apply", workload]]), "Reconciled");

    world
        .patch("Service/x", json!({"spec": {"sessionAffinity": "ClientIP", "ports": [{"name": "web", "port": 9000}]}}));
    world.wait("Service/x", json!({"spec": {"sessionAffinity": "ClientIP", "ports": [{"port": 80}]}}));
    let edited = deployment("x", "x", json!({"ports": [{"name": "web", "containerPort": 9000}]}));
    world.patch("Deployment/x", json!({"spec": {"replicas": 7, "template": edited["spec"]["template"]}}));
    world.wait("Deployment/x", json!({"spec": {"replicas": 7, "template": workload["spec"]["template"]}}));
    assert_eq!(world.events("Puppet/a"), [""; 0]);
}
