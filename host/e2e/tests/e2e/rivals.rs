//! Others who write a child too: people, mutating webhooks, and controllers that never give up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tenon_core::k8s::write::Verb;
use tenon_e2e::puppet::{config_map, deployment, secret, write};
use tenon_e2e::{Value, World, eventually, json};

fn job(spec: Value) -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "a"}]});
    let spec = tenon_core::json::merged(&json!({"template": {"spec": pod}}), &spec);
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "j"}, "spec": spec})
}

#[test]
fn a_change_that_moves_no_ownership_is_put_back() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("", "Secret"), write("apps", "Deployment")]}));
    let with_env = |names: [&str; 2]| deployment("d", "d", json!({"env": names.map(|name| json!({"name": name}))}));
    world.play(
        "a",
        json!([["apply", secret("s", json!({"k": "ours"}))], ["apply", with_env(["A", "B"])]]),
        "Reconciled",
    );
    let overwrite = || world.apply(secret("s", json!({"k": "theirs"})));
    overwrite();
    world.wait("Secret/s", json!({"stringData": {"k": "ours"}}));
    let containers = |names| with_env(names)["spec"]["template"]["spec"].clone();
    let reorder = json!([{"op": "move", "from": "/spec/template/spec/containers/0/env/0", "path": "/spec/template/spec/containers/0/env/1"}]);
    world.kubectl(&["patch", "deployment", "d", "--type=json", "-p", &reorder.to_string()]).ok();
    world.wait("Deployment/d", json!({"spec": {"template": {"spec": containers(["A", "B"])}}}));

    // With no host running, and with no trace left of who did it.
    drop(host);
    overwrite();
    world.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}));
    let host = world.start_host();
    world.wait("Secret/s", json!({"stringData": {"k": "ours"}}));
    world.wait_tally(1, 1);
    world.assert_restart_writes_nothing(host, 1);
}

#[test]
fn an_edit_that_clashes_with_the_plan_goes_and_a_sidecar_and_its_variable_stay() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("apps", "Deployment")]}));
    let ours = json!({"ports": [{"name": "web", "containerPort": 80}], "env": [{"name": "A", "value": "1"}], "readinessProbe": {"httpGet": {"port": 80}}});
    world.play("a", json!([["apply", deployment("d", "d", ours)]]), "Reconciled");
    let edit = |path: &str, value: Value| {
        let patch = json!([{"op": "add", "path": format!("/spec/template/spec/containers{path}"), "value": value}]);
        world.kubectl(&["patch", "deployment", "d", "--type=json", "-p", &patch.to_string()]).ok();
    };
    edit("/0", json!({"name": "mesh", "image": "a"}));
    edit("/1/env/-", json!({"name": "PROXY"}));
    let pod = world.get("Deployment/d")["spec"]["template"]["spec"].take();

    let from_field = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    for (path, value) in [
        ("/1/ports/0/containerPort", json!(81)),
        ("/1/readinessProbe", json!({"tcpSocket": {"port": 80}})),
        ("/1/env", json!([from_field, {"name": "PROXY"}])),
    ] {
        edit(path, value);
        world.wait("Deployment/d", json!({"spec": {"template": {"spec": {"$exactly": pod}}}}));
    }
}

#[test]
fn what_a_mutating_webhook_rewrites_is_not_drift() {
    let world = World::shared();
    let set = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let container = "/spec/template/spec/containers/0";
    let always =
        [set(&format!("{container}/image"), json!("mirror/a")), set(&format!("{container}/args"), json!(["$random"]))];
    let _webhook = world.start_webhook(&[
        json!({"operations": ["CREATE", "UPDATE"], "kind": "Deployment", "patch": always}),
        json!({"operations": ["CREATE"], "kind": "Job", "patch": [set(&format!("{container}/image"), json!("mirror/a"))]}),
        json!({"operations": ["CREATE"], "kind": "ConfigMap", "patch": [set("/data", json!({"k": "filled in"}))]}),
    ]);
    let host = world
        .run_puppet(json!({"grants": [write("", "ConfigMap"), write("apps", "Deployment"), write("batch", "Job")]}));
    let objects = [
        deployment("d", "d", json!({"args": ["a"], "workingDir": "/ours"})),
        job(json!({})),
        config_map("c", json!({"k": "blank"})),
    ];
    world.play("a", json!(objects.map(|object| json!(["apply", object, {"recreate": true}]))), "Reconciled");
    world.wait("ConfigMap/c", json!({"data": {"k": "filled in"}}));
    world.wait_tally(1, 1);
    let host = world.assert_restart_writes_nothing(host, 1);

    host.wait_idle(1);
    let (requests, runs) = (world.requests().iter().filter(|request| request.is_dry_run).count(), host.runs());
    world.patch("Puppet/a", json!({"metadata": {"annotations": {"touched": "yes"}}}));
    host.wait_idle(runs + 1);
    assert_eq!(world.requests().iter().filter(|request| request.is_dry_run).count(), requests, "it asks only once");
    let edit = json!([set(&format!("{container}/workingDir"), json!("/theirs"))]);
    world.kubectl(&["patch", "deployment", "d", "--type=json", "-p", &edit.to_string()]).ok();
    world.wait(
        "Deployment/d",
        json!({"spec": {"template": {"spec": {"containers": [{"image": "mirror/a", "workingDir": "/ours"}]}}}}),
    );
}

/// Runs `rival` again and again, `pause` apart, for as long as `test` takes.
fn beside(pause: Duration, rival: impl Fn() + Sync, test: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::SeqCst);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = Stop(&is_over);
        scope.spawn(|| {
            while !is_over.load(Ordering::SeqCst) {
                rival();
                std::thread::sleep(pause);
            }
        });
        test();
    });
}

#[test]
fn a_slow_rival_is_one_episode_of_flapping_that_names_the_field() {
    let world = World::shared();
    let host = world.run_puppet(json!({}));
    world.play("a", json!([["apply", config_map("b", json!({"contested": "ours"}))]]), "Reconciled");
    let rival = || drop(world.patch("ConfigMap/b", json!({"data": {"contested": "theirs"}})));
    beside(Duration::from_millis(1500), rival, || {
        let message = world.wait_reason("Puppet/a", "Flapping");
        assert!(message.contains("data.contested") && message.contains("person"), "{message}");
        // Among these is a run that finds nothing to repair, since the first cool-down is shorter than the rival's pause.
        let runs = host.runs();
        eventually("three more runs", || (host.runs() >= runs + 3).then_some(()).ok_or_else(String::new));
        assert_eq!(world.event_reasons("Puppet/a"), ["Flapping"]);
    });
    world.wait_event("Puppet/a", "Reconciled");
    assert_eq!(
        (world.event_reasons("Puppet/a").len(), &world.get("ConfigMap/b")["data"]["contested"]),
        (2, &json!("ours"))
    );
}

#[test]
fn a_job_that_its_time_to_live_has_run_again_and_again_is_flapping_and_the_recipe_runs_it_once() {
    let world = World::shared();
    let _host = world.run_puppet(json!({"grants": [write("batch", "Job")]}));
    let (read, apply) =
        (json!(["get", ["batch/v1", "Job", "j"], "job"]), json!(["apply", job(json!({"ttlSecondsAfterFinished": 0}))]));
    // There is no Job controller here, so the test ends each Job and expires it.
    let expire = || {
        if let Some(job) = world.find("Job/j") {
            let uid = tenon_core::json::text(&job["metadata"]["uid"]);
            let _ = world.write_as("ttl-controller", world.target("Job/j"), Verb::delete(uid));
        }
    };
    world.puppet("a", json!([read, apply, ["status", {"job": "$job/metadata/uid"}]]));
    beside(Duration::from_millis(500), expire, || {
        let message = world.wait_reason("Puppet/a", "Flapping");
        assert!(message.contains("ttlSecondsAfterFinished: 0") && message.contains("Job"), "{message}");
    });

    let (done, once) = (json!(["status", {"done": true}]), json!(["apply", job(json!({}))]));
    let unfinished = json!([read, once, ["if", "$job/status/succeeded", 1, [done], [["progressing", "Running"]]]]);
    world.play("a", json!([["if", "$self/status/done", true, [done], unfinished]]), "Running");
    world.patch_status("Job/j", json!({"succeeded": 1}));
    world.wait_absent("Job/j");
    world.wait_ready("Puppet/a");
}
