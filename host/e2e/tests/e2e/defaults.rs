//! What the server filled in never blocks a plan, nor outlives the field that it came from.

use tenon_core::json::merged;
use tenon_e2e::puppet::{self, API_VERSION, deployment, write};
use tenon_e2e::{Host, Value, World, json};

fn start() -> (World, Host) {
    let world = World::shared();
    let grants =
        [write("apps", "Deployment"), write("apps", "StatefulSet"), write("batch", "Job"), write("", "Service")];
    let host = world.run_puppet(json!({"grants": grants}));
    (world, host)
}

fn with_spec(spec: Value) -> Value {
    merged(&deployment("d", "d", json!({})), &json!({"spec": spec}))
}

fn with_pod(pod: Value) -> Value {
    with_spec(json!({"template": {"spec": pod}}))
}

/// Plans the object, and gives its stored spec once the parent is ready.
#[track_caller]
fn plan(world: &World, object: Value) -> Value {
    world.play("a", json!([["apply", object, {"recreate": object["kind"] == "Job"}]]), "Reconciled");
    world.get(&format!("{}/d", object["kind"].as_str().unwrap()))["spec"].clone()
}

#[test]
fn a_dropped_service_account_goes_under_either_name_in_one_rollout() {
    let (world, _host) = start();
    for name in ["serviceAccountName", "serviceAccount"] {
        for account in ["first", "second"] {
            assert_eq!(
                plan(&world, with_pod(json!({name: account})))["template"]["spec"]["serviceAccountName"],
                account
            );
        }
        let pod = &plan(&world, with_pod(json!({})))["template"]["spec"];
        assert_eq!([&pod["serviceAccountName"], &pod["serviceAccount"]], [&Value::Null; 2]);
    }
    assert_eq!(world.get("Deployment/d")["metadata"]["generation"], 6);

    let job = |account: Value| {
        let pod = json!({"restartPolicy": "Never", "serviceAccountName": account, "containers": [{"name": "c", "image": "a"}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "d"}, "spec": {"template": {"spec": pod}}})
    };
    plan(&world, job(json!("first")));
    assert_eq!(plan(&world, job(Value::Null))["template"]["spec"]["serviceAccountName"], Value::Null);
}

#[test]
fn a_default_strategy_gives_way_to_the_planned_one_also_after_an_edit() {
    let (world, _host) = start();
    plan(&world, with_spec(json!({})));
    let recreate = json!({"type": "Recreate"});
    assert_eq!(plan(&world, with_spec(json!({"strategy": recreate})))["strategy"], recreate);
    world.patch("Deployment/d", json!({"spec": {"strategy": {"type": "RollingUpdate"}}}));
    world.wait("Deployment/d", json!({"spec": {"strategy": {"$exactly": recreate}}}));
    assert_eq!(world.events("Puppet/a"), [""; 0]);

    let set = |spec| merged(&with_spec(spec), &json!({"kind": "StatefulSet"}));
    plan(&world, set(json!({})));
    let on_delete = json!({"type": "OnDelete"});
    assert_eq!(plan(&world, set(json!({"updateStrategy": on_delete})))["updateStrategy"], on_delete);
}

#[test]
fn a_trial_does_not_count_a_default_against_a_candidate() {
    let (world, _host) = start();
    let script = json!([[
        "if",
        "$version",
        0,
        [["apply", with_spec(json!({}))]],
        [["apply", with_spec(json!({"strategy": {"type": "Recreate"}}))]]
    ]]);
    world.play("a", script, "Reconciled");
    world.store_module(&world.name, &puppet::module(1));
    world.wait("Deployment/d", json!({"spec": {"strategy": {"type": "Recreate"}}}));
}

#[test]
fn a_default_inside_a_list_follows_the_field_that_it_came_from() {
    let (world, _host) = start();
    let running =
        |image, volume| with_pod(json!({"containers": [{"name": "main", "image": image}], "volumes": [volume]}));
    let first = plan(&world, running("a:latest", json!({"name": "v"})));
    assert_eq!(first["template"]["spec"]["volumes"], json!([{"name": "v", "emptyDir": {}}]));
    let pod = &plan(&world, running("a:1", json!({"name": "v", "secret": {"secretName": "s"}})))["template"]["spec"];
    assert_eq!(
        [&pod["containers"][0]["imagePullPolicy"], &pod["volumes"][0]["emptyDir"]],
        [&json!("IfNotPresent"), &Value::Null]
    );
}

#[test]
fn a_replica_count_that_is_left_to_an_autoscaler_stays_until_that_changes_it() {
    let (world, host) = start();
    plan(&world, with_spec(json!({"replicas": 5})));
    assert_eq!(plan(&world, with_spec(json!({})))["replicas"], 5);
    assert_eq!(plan(&world, with_spec(json!({"minReadySeconds": 1})))["replicas"], 5);
    world.kubectl(&["scale", "deployment", "d", "--replicas=7"]).ok();
    world.wait_tally(1, 1);
    let _host = world.assert_restart_writes_nothing(host, 1);
    assert_eq!(world.get("Deployment/d")["spec"]["replicas"], 7);
    assert_eq!(plan(&world, with_spec(json!({"replicas": 2})))["replicas"], 2);
}

#[test]
fn verbatim_keeps_nulls_and_finalizers_until_the_plan_drops_them() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("test.tenon.dev", "PlainPuppet")]}));
    let metadata = json!({"name": "b", "finalizers": ["test.tenon.dev/cascade"]});
    let spec = json!({"values": {"probe": null, "size": 1}});
    let script = |verbatim| json!([["apply", {"apiVersion": API_VERSION, "kind": "PlainPuppet", "metadata": metadata, "spec": spec}, {"verbatim": verbatim}]]);
    world.play("a", script(true), "Reconciled");
    let planned = json!({"metadata": metadata, "spec": {"$exactly": spec}});
    for edit in [
        json!({"spec": {"values": {"probe": 1}}}),
        json!({"spec": {"values": {"probe": {"a": 1}}}}),
        json!({"spec": {"values": {"probe": null}}}),
        json!({"metadata": {"finalizers": null}}),
    ] {
        world.patch("PlainPuppet/b", edit);
        world.wait("PlainPuppet/b", planned.clone());
    }
    world.wait_tally(1, 1);
    let _host = world.assert_restart_writes_nothing(host, 1);
    world.play("a", script(false), "Reconciled");
    world.wait(
        "PlainPuppet/b",
        json!({"metadata": {"finalizers": null}, "spec": {"$exactly": {"values": {"size": 1}}}}),
    );
}

#[test]
fn a_service_that_is_no_longer_planned_headless_or_dual_stack_does_not_stay_so() {
    let (world, _host) = start();
    let service = |spec: Value, recreate| {
        let spec = merged(&json!({"selector": {"app": "d"}, "ports": [{"port": 80}]}), &spec);
        json!([["apply", {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "d"}, "spec": spec}, {"recreate": recreate}]])
    };
    world.play("a", service(json!({"clusterIP": "None"}), false), "Reconciled");
    assert!(world.play("a", service(json!({}), false), "WriteFailed").contains("recreate"));
    world.play("a", service(json!({"ipFamilyPolicy": "PreferDualStack"}), true), "Reconciled");
    world.play("a", service(json!({}), false), "Reconciled");
    world.wait("Service/d", json!({"spec": {"clusterIP": {"$not": "None"}, "ipFamilyPolicy": "SingleStack"}}));
}

#[test]
fn a_child_that_is_in_the_way_is_named_and_a_delete_of_it_first_cures_that() {
    let (world, _host) = start();
    let service = |name, address: &Value| json!(["apply", {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"clusterIP": address, "ports": [{"port": 80}]}}]);
    world.play("a", json!([service("old", &Value::Null)]), "Reconciled");
    let address = &world.get("Service/old")["spec"]["clusterIP"];
    let message = world.play("a", json!([service("new", address)]), "WriteFailed");
    assert!(message.contains(&format!("Service {}/old", world.name)) && message.contains("`delete`"), "{message}");
    world.play("a", json!([["delete", ["v1", "Service", "old"]], service("new", address)]), "Reconciled");
    assert_eq!(world.get("Service/new")["spec"]["clusterIP"], *address);
}

#[test]
fn a_repeated_key_is_an_invalid_plan_that_names_the_list_and_the_key() {
    let (world, _host) = start();
    let env = deployment("d", "d", json!({"env": [{"name": "LEVEL", "value": "1"}, {"name": "LEVEL", "value": "2"}]}));
    let rarer = with_pod(json!({"schedulingGates": [{"name": "LEVEL"}, {"name": "LEVEL"}]}));
    for (object, list) in [(env, ".env "), (rarer, ".schedulingGates ")] {
        let message = world.play("a", json!([["apply", object]]), "InvalidPlan");
        assert!(message.contains(list) && message.contains("LEVEL") && !message.contains("500"), "{message}");
    }
}
