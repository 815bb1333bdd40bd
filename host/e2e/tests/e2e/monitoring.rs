//! The metrics, and what is shipped to read them and the Plugins' status.

use std::fs::{File, read_to_string};
use std::process::Command;

use tenon_core::json::{items, text};
use tenon_core::manifest;
use tenon_e2e::puppet::{self, child};
use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Ran, Value, World, chart, eventually_equals, helm, json, repository, tools};

fn promtool() -> Command {
    Command::new(tools("prometheus").join("promtool"))
}

/// What Argo CD's script makes of a Plugin.
fn health(world: &World, plugin: &Value) -> String {
    fn lua(value: &Value) -> String {
        match value {
            Value::Object(fields) => {
                let fields = fields.iter().map(|(key, value)| format!("[{key:?}] = {},", lua(value)));
                format!("{{{}}}", fields.collect::<String>())
            }
            Value::Array(entries) => format!("{{{}}}", entries.iter().map(lua).collect::<Vec<_>>().join(",")),
            Value::Null => "nil".into(),
            plain => plain.to_string(),
        }
    }
    let patch = manifest::objects(&read_to_string(repository().join("deploy/argocd-health.yaml")).unwrap()).unwrap();
    let script = world.file("health.lua", text(&patch[0]["data"]["resource.customizations.health.tenon.dev_Plugin"]));
    let program = format!("obj = {}; io.write(dofile({script:?}).status)", lua(plugin));
    Ran::of(Command::new(tools("lua").join("lua")).args(["-e", &program])).ok()
}

#[test]
fn promtool_accepts_the_live_metrics_and_every_query_names_only_those() {
    let world = World::shared();
    let service = Service::start(|_, _| reply(200, &[], ""));
    let host = world.run_puppet(json!({"endpoints": [{"name": "api", "url": service.url(), "read": ["GET /"]}]}));
    world.play("a", json!([["read", ["api", "GET /"], "reply"], child("a")]), "Reconciled");
    world.wait_tally(1, 1);
    world.store_module(&world.name, &puppet::module(1));
    eventually_equals(|| host.metric("tenon_swaps_total", &[]), 1.0);
    let metrics = host.get("/metrics").1;
    Ran::of(promtool().args(["check", "metrics"]).stdin(File::open(world.file("metrics", &metrics)).unwrap())).ok();

    let switches = "--set=serviceMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true,\
                    prometheusRule.manualUrl=https://wiki.example.com/tenon/";
    let rendered = Ran::of(helm().args(["template", "tenon", switches]).arg(chart())).ok();
    let objects = manifest::objects(&rendered).unwrap();
    let one = |kind: &str| objects.iter().find(|object| object["kind"] == kind).unwrap();
    assert_eq!(one("ServiceMonitor")["spec"]["endpoints"][0]["port"], one("Service")["spec"]["ports"][0]["name"]);
    let dashboard: Value = serde_json::from_str(text(&one("ConfigMap")["data"]["tenon.json"])).unwrap();
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let mut rules = items(&one("PrometheusRule")["spec"]["groups"][0]["rules"]).to_vec();
    let page = read_to_string(repository().join("docs/troubleshooting.md")).unwrap();
    for rule in &rules {
        assert_eq!(rule["annotations"]["runbook_url"], "https://wiki.example.com/tenon/troubleshooting.md#alerts");
        assert!(page.split_once("\n## Alerts\n").unwrap().1.contains(&format!("`{}`", text(&rule["alert"]))), "{rule}");
    }
    rules.extend(targets.enumerate().map(|(index, target)| {
        json!({"record": format!("panel{index}"), "expr": text(&target["expr"]).replace("$__rate_interval", "5m")})
    }));
    let file = world.file("rules.yaml", json!({"groups": [{"name": "all", "rules": rules}]}).to_string());
    Ran::of(promtool().args(["check", "rules"]).arg(file)).says(0, &[&format!("{} rules found", rules.len())]);

    let is_break = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    let live: Vec<_> = metrics.lines().filter_map(|line| line.split(is_break).next()).collect();
    let variable = &dashboard["templating"]["list"][1]["query"];
    for query in rules.iter().map(|rule| &rule["expr"]).chain([variable]).map(text) {
        let named: Vec<_> = query.split(is_break).filter(|word| word.starts_with("tenon_")).collect();
        assert!(!named.is_empty() && named.iter().all(|metric| live.contains(metric)), "{query}\n{metrics}");
    }
}

#[test]
fn the_argo_cd_health_check_follows_a_plugin() {
    let world = World::shared();
    world.add_puppet_plugin(&world.name, json!({}));
    let seen = || health(&world, &world.get(&world.plugin()));
    assert_eq!(seen(), "Progressing");
    let host = world.start_host();
    eventually_equals(seen, "Healthy");
    world.store_module(&world.name, b"not a module");
    eventually_equals(seen, "Degraded");
    world.store_module(&world.name, &puppet::module(0));
    world.patch(&world.plugin(), json!({"spec": {"suspend": true}}));
    eventually_equals(seen, "Suspended");
    world.patch(&world.plugin(), json!({"spec": {"suspend": false}}));
    eventually_equals(seen, "Healthy");
    drop(host);
    world.patch(&world.plugin(), json!({"spec": {"config": {"unseen": true}}}));
    assert_eq!(seen(), "Progressing");
}
