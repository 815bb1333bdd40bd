//! The log of writes, and its counter.

use tenon_core::json::text;
use tenon_e2e::puppet::{child, config_map, secret, write};
use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Host, Value, World, eventually_equals, json};

fn lines(host: &Host) -> Vec<Value> {
    host.records().into_iter().filter(|record| record["message"] == "wrote").collect()
}

/// Waits for the lines about anything but the parent itself, each as `verb name: why fields manager`.
#[track_caller]
fn expect(host: &Host, seen: &mut usize, expected: &[&str]) {
    let describe = |line: &Value| {
        let name = text(&line["target"]).rsplit('/').next().unwrap();
        let details = ["why", "fields", "manager"].map(|key| text(&line[key])).join(" ");
        format!("{} {name}: {}", text(&line["verb"]), details.trim())
    };
    let all = || {
        lines(host).iter().filter(|line| line["target"] != line["parent"]).skip(*seen).map(describe).collect::<Vec<_>>()
    };
    eventually_equals(all, expected);
    *seen += expected.len();
}

#[test]
fn each_write_is_one_line_with_its_reason_and_a_repair_names_who_had_changed_the_field() {
    let world = World::shared();
    world.apply(config_map("theirs", json!({"a": "0"})));
    world.apply(secret("source", json!({"user": "value-as-a-key"})));
    let host = world.run_puppet(json!({"grants": [write("", "ConfigMap"), write("", "Secret")]}));
    let seen = &mut 0;
    let script = |login: Value, more: Value| {
        json!([["get", ["v1", "Secret", "source"], "source"], ["apply", secret("login", login)], more])
    };
    world.play("a", script(json!({"token": "first-value"}), child("old")), "Reconciled");
    expect(&host, seen, &["create login: new", "create old: new"]);

    let patch = json!(["patch", ["v1", "ConfigMap", "theirs"], {"data": {"a": "1"}}]);
    world.play("a", script(json!({"token": "second-value", "value-as-a-key": "x"}), patch), "Reconciled");
    let changed = "update login: plan changed data.token, data.[redacted]";
    expect(&host, seen, &[changed, "update theirs: plan changed data.a", "delete old: prune"]);

    world.patch("Secret/login", json!({"stringData": {"token": "third-value"}}));
    expect(&host, seen, &["update login: drift data.token person"]);
    world.patch("ConfigMap/theirs", json!({"data": {"a": "2"}}));
    expect(&host, seen, &["update theirs: drift data.a person"]);
    world.patch("Secret/login", json!({"data": {"token": null}}));
    expect(&host, seen, &["update login: drift data.token unknown"]);
    world.delete("Secret/login");
    expect(&host, seen, &["create login: drift"]);

    let revision = world.wait_tally(1, 1)["status"]["active"]["revision"].take();
    host.wait_idle(6);
    let (all, parent) = (lines(&host), format!("Puppet {}/a", world.name));
    assert!(all.iter().all(|it| it["level"] == "INFO"
        && it["revision"] == revision
        && it["parent"] == parent
        && it["plugin"] == world.name));
    assert_eq!(all[2]["fields"], "status.conditions, status.observedGeneration");
    let to_objects = || {
        world
            .writes()
            .iter()
            .filter(|it| ["secrets", " puppets", "configmaps t", "configmaps o"].iter().any(|kind| it.contains(kind)))
            .count()
    };
    eventually_equals(to_objects, all.len());
    for why in ["new", "plan changed", "drift", "prune", "status"] {
        let logged = all.iter().filter(|line| line["why"] == why).count();
        assert_eq!(host.metric("tenon_writes_total", &[&format!("\"{why}\"")]), logged as f64, "{why}");
    }
    let log = host.log();
    assert!(!["-value", "value-as", "c2Vjb25k"].iter().any(|value| log.contains(value)), "{log}");

    let host = world.assert_restart_writes_nothing(host, 1);
    host.wait_idle(1);
    let before = host.records().len();
    world.tenon(&["reconcile", "puppet/a"]).ok();
    assert!(host.records()[before..].iter().all(|record| record["level"] == "DEBUG") && lines(&host).is_empty());
}

#[test]
fn sends_and_finalizers_are_logged_with_no_query_and_no_secret_in_the_path() {
    let world = World::shared();
    let service = Service::start(|_, _| reply(200, &[], ""));
    let rule = tenon_core::json::merged(&world.reconciles("Puppet"), &json!({"finalize": true}));
    let endpoint = json!({"name": "api", "url": service.url(), "send": ["DELETE /thing/*"]});
    let host =
        world.run_puppet(json!({"reconciles": [rule], "endpoints": [endpoint], "grants": [write("", "Secret")]}));
    world.apply(secret("hook", json!({"token": "in-the-path"})));
    world.puppet_with("Puppet/a", json!({"finalize": [["get", ["v1", "Secret", "hook"], "hook"], ["send", ["api", "DELETE /thing/in-the-path?key=hidden"]]]}));
    world.wait_ready("Puppet/a");
    world.delete("Puppet/a");
    let describe = |line: &Value| ["verb", "why"].map(|key| text(&line[key])).join(" ");
    let expected = ["update bookkeeping", "update status", "send send", "update bookkeeping"];
    eventually_equals(|| lines(&host).iter().map(describe).collect::<Vec<_>>(), expected);
    assert_eq!(
        (text(&lines(&host)[0]["fields"]), text(&lines(&host)[2]["target"])),
        ("metadata.finalizers", "DELETE /thing/[redacted] of the endpoint api")
    );
    assert_eq!(lines(&host)[2]["answer"], 200);
}
