//! What a reconciled object is told: conditions, the plugin's own fields, and Events.

use tenon_e2e::puppet::{child, config_map, secret, write};
use tenon_e2e::{World, eventually_equals, json};

#[test]
fn status_keeps_what_is_others_and_prunes_what_is_the_plugins_even_after_a_restart() {
    for (kind, observed) in [("Puppet", json!(1)), ("StrictPuppet", json!(null))] {
        let world = World::shared();
        let parent = format!("{kind}/a");
        world.puppet_with(&parent, json!({"script": [["status", {"note": "mine"}], ["condition", "Mine"]]}));
        world.patch_status(&parent, json!({"conditions": [{"type": "Theirs", "status": "True"}]}));
        let host = world.run_puppet(json!({"reconciles": [world.reconciles(kind)]}));
        let conditions =
            json!([{"type": "Theirs"}, {"type": "Mine", "status": "True"}, {"type": "Ready", "status": "True"}]);
        world.wait(
            &parent,
            json!({"status": {"note": "mine", "observedGeneration": observed, "conditions": conditions}}),
        );
        world.wait_tally(1, 1);
        let _host = world.assert_restart_writes_nothing(host, 1);

        world.puppet_with(&parent, json!({"script": [["invalid", "Wrong"]]}));
        world.wait_condition(&parent, "Stalled", "Wrong");
        world.wait(
            &parent,
            json!({"status": {"note": "mine", "conditions": [{"type": "Mine"}, {"type": "Ready", "status": "False"}]}}),
        );
        world.puppet_with(&parent, json!({"script": []}));
        world.wait_ready(&parent);
        let status = world.get(&parent)["status"].clone();
        let types: Vec<_> =
            status["conditions"].as_array().unwrap().iter().map(|condition| &condition["type"]).collect();
        assert_eq!((json!(types), &status["note"]), (json!(["Theirs", "Ready"]), &json!(null)), "{kind}");
    }
}

#[test]
fn a_status_that_the_crd_cannot_hold_is_reported() {
    let world = World::shared();
    let host =
        world.run_puppet(json!({"reconciles": [world.reconciles("StrictPuppet"), world.reconciles("PlainPuppet")]}));
    world.puppet_with("PlainPuppet/a", json!({"script": [child("b")]}));
    assert!(world.wait_event("PlainPuppet/a", "KindNotServed").contains("no status subresource"));
    world.puppet_with("StrictPuppet/a", json!({"script": [["status", {"unknown": 1}]]}));
    assert!(world.wait_event("StrictPuppet/a", "StatusFieldDropped").contains("status.unknown"));
    world.wait_tally(2, 1);
    assert_eq!(host.runs(), 2, "neither loops");
    world.puppet_with("StrictPuppet/a", json!({"script": [["status", {"note": 1}]]}));
    assert!(world.wait_reason("StrictPuppet/a", "WriteFailed").contains("note in body must be of type string"));
}

#[test]
fn trouble_and_recovery_are_events_and_none_is_sent_twice_even_across_a_restart() {
    let world = World::shared();
    let mut rule = world.reconciles("Puppet");
    rule["status"] = false.into();
    let host = world.run_puppet(json!({"reconciles": [rule]}));
    let script = json!([
        ["event", "Noted"],
        ["get", ["v1", "ConfigMap", "stop"], "stop"],
        ["if", "$stop", null, [], [["waiting", "Stopped"]]]
    ]);
    world.puppet("a", script);
    world.wait_tally(1, 1);
    world.apply(config_map("stop", json!({})));
    let plugin = world.wait_tally(1, 0);
    assert_eq!(
        plugin["status"]["objects"]["failing"],
        json!([{"object": format!("Puppet {}/a", world.name), "reason": "Stopped", "message": "said the puppet"}])
    );
    let _host = world.assert_restart_writes_nothing(host, 1);
    world.delete("ConfigMap/stop");
    eventually_equals(|| world.event_reasons("Puppet/a"), ["Noted", "Stopped", "Reconciled"]);
    assert_eq!(world.get("Puppet/a")["status"], json!(null));
}

#[test]
fn a_failure_is_retried_and_a_timer_fires() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    world.play("failing", json!([["failed", "Broken"]]), "Broken");
    eventually_equals(|| host.metric("tenon_runs_total", &["Failed"]).min(3.0), 3.0);
    assert_eq!(world.event_reasons("Puppet/failing"), ["Broken"]);
    world.play(
        "ticking",
        json!([["requeue", 3600], ["requeue", 1], ["apply", config_map("tick", json!({"at": "$now"}))]]),
        "Reconciled",
    );
    let first = world.get("ConfigMap/tick")["data"]["at"].clone();
    world.wait("ConfigMap/tick", json!({"data": {"at": {"$not": first}}}));
}

#[test]
fn a_paused_object_and_a_suspended_plugin_are_left_alone_until_they_resume() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", json!([]), "Reconciled");
    world.patch("Puppet/a", json!({"metadata": {"annotations": {"tenon.dev/paused": "true"}}}));
    world.puppet("a", json!([child("b")]));
    world.play("later", json!([]), "Reconciled");
    world.wait_tally(2, 1);
    world.patch(&world.plugin(), json!({"spec": {"suspend": true}}));
    world.wait_reason(&world.plugin(), "Suspended");
    world.patch("Puppet/a", json!({"metadata": {"annotations": null}}));
    world.patch(&world.plugin(), json!({"spec": {"limits": {"timeout": "3s"}}}));
    world.wait_reason(&world.plugin(), "Suspended");
    assert_eq!(world.config_maps(), [""; 0]);
    world.patch(&world.plugin(), json!({"spec": {"suspend": null}}));
    world.wait("ConfigMap/b", json!({}));
}

#[test]
fn only_one_plugin_writes_an_objects_status() {
    let world = World::shared();
    let _host = world.run_puppet(json!({}));
    world.play("a", json!([["status", {"by": "$config/name"}]]), "Reconciled");
    let second = format!("{}-second", world.name);
    world.add_puppet_plugin(&second, json!({"config": {"name": "second"}}));
    assert!(world.wait_event("Puppet/a", "Conflict").contains(&format!("Plugin {} already writes", world.name)));
    assert_eq!(world.get("Puppet/a")["status"]["by"], json!(null));
    world.delete(&world.plugin());
    world.wait("Puppet/a", json!({"status": {"by": "second"}}));
}

#[test]
fn no_secret_value_reaches_a_log_an_event_a_status_or_a_metric() {
    const MARKED: [&str; 2] = ["Marked Value!", "TWFya2VkIFZhbHVlIQ"];
    let world = World::shared();
    let host =
        world.run_puppet(json!({"grants": [write("", "Secret"), write("", "ConfigMap"), write("batch", "Job")]}));
    world.apply(secret("source", json!({"k": MARKED[0]})));
    let job = |image| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": image, "env": [{"name": "K", "value": "$source/data/k"}]}]});
        json!(["apply", {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": {"template": {"spec": pod}}}])
    };
    let object = |kind, extra| {
        json!([
            "apply",
            tenon_core::json::merged(&json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}}), &extra)
        ])
    };
    let mut told = String::new();
    for (line, reason) in [
        (job("one"), "Reconciled"),
        (job("two"), "WriteFailed"),
        (object("Secret", json!({"data": "$source/data/k"})), "InvalidPlan"),
        (object("Secret", json!({"immutable": "$source/data/k"})), "WriteFailed"),
        (
            object(
                "Secret",
                json!({"type": "kubernetes.io/dockerconfigjson", "data": {".dockerconfigjson": "$source/data/k"}}),
            ),
            "WriteFailed",
        ),
        (object("ConfigMap", json!({"metadata": {"labels": {"k": "$source/data/k"}}})), "WriteFailed"),
        (object("ConfigMap", json!({"data": {"k": ["$source/data/k"]}})), "WriteFailed"),
        (json!(["patch", ["v1", "Secret", "source"], {"immutable": 7}]), "WriteFailed"),
        (json!(["patch", ["v1", "Secret", "source"], {"unknown": 7}]), "WriteFailed"),
        (json!(["delete", ["v1", "Secret", "$source/data/k"]]), "InvalidPlan"),
        (json!(["print", "$source"]), "Reconciled"),
        (json!(["panic", "$source/data/k"]), "Trapped"),
    ] {
        told += &world.play("a", json!([["get", ["v1", "Secret", "source"], "source"], line]), reason);
    }
    let plugin = world.wait_tally(1, 0);
    told += &format!("{plugin}{:?}{}{}", world.events("Puppet/a"), host.log(), host.get("/metrics").1);
    assert!(told.contains("[redacted]") && MARKED.iter().all(|marked| !told.contains(marked)), "{told}");
}
