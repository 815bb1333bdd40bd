//! Release 0.1.0's own host fills a cluster with all five bundled plugins, and today's host then replaces it.
//!
//! `make test-upgrade` builds that release from git history and runs this.

use std::path::{Path, PathBuf};
use std::process::Command;

use tenon_core::hash;
use tenon_core::json::{items, text};
use tenon_e2e::{Host, Ran, Value, World, bundled_module, chart, json};

use super::baseline::{Baseline, Objects};
use crate::story::{self, PLUGINS};

/// Every kind that a bundled plugin writes, apart from its parents.
const COLLECTIONS: [&str; 11] = [
    "/api/v1/configmaps",
    "/api/v1/namespaces",
    "/api/v1/secrets",
    "/api/v1/services",
    "/apis/apps/v1/deployments",
    "/apis/batch/v1/jobs",
    "/apis/formance.com/v1beta1/databases",
    "/apis/formance.com/v1beta1/gatewayhttpapis",
    "/apis/policy/v1/poddisruptionbudgets",
    "/apis/traefik.io/v1alpha1/ingressroutetcps",
    "/apis/traefik.io/v1alpha1/middlewaretcps",
];
const ALLOW_LIST: [&str; 2] = ["10.0.0.0/8", "203.0.113.7"];

#[test]
#[ignore = "it needs release 0.1.0's source and binary, which `make test-upgrade` provides"]
fn a_project_that_release_0_1_0_made_can_call_outside_services_after_sdk_update() {
    let folder = tempfile::TempDir::new().unwrap();
    let script = r#"
        "$TENON_OLD_BINARY" new crab; "$TENON_OLD_BINARY" new snake --lang python
        echo 'pub use tenon_sdk::http::Endpoint;' >> crab/src/lib.rs; echo 'import tenon_http' >> snake/app.py
        for project in crab snake; do tenon sdk update $project; tenon test $project; done"#;
    assert_eq!(Ran::of(&mut tenon_e2e::shell(folder.path(), script)).ok().matches("2 passed, 0 failed").count(), 2);
}

#[test]
#[ignore = "it needs release 0.1.0's source and binary, which `make test-upgrade` provides"]
fn an_upgrade_from_release_0_1_0_disturbs_nothing_and_can_be_rolled_back() {
    let (world, mut old_host) = fill_with_the_old_release();

    eprintln!("Applying today's CRDs under the old host");
    let crds = chart().join("crds");
    world.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", crds.to_str().unwrap()]).ok();
    // The old host must act on a Plugin that was stored under the new schema.
    world.patch("Plugin/authentik-secret", json!({"spec": {"suspend": true}}));
    world.wait_reason("Plugin/authentik-secret", "Suspended");
    world.patch("Plugin/authentik-secret", json!({"spec": {"suspend": null}}));
    assert_old_host_bears_the_default_status(&world);
    change_everything(&world, 1);
    story::assert_survivor_writes_nothing(&world, &old_host);
    assert!(old_host.terminate().success());

    let old_histories = PLUGINS.map(|(plugin, _)| world.get(&format!("Plugin/{plugin}"))["status"]["history"].take());
    let mut baseline = Baseline::take(&world, &COLLECTIONS);
    for expected in ["Secret/shop/auth-signing-key", "Deployment/default/web", "MiddlewareTCP/default/orders"] {
        assert!(baseline.objects.contains_key(expected), "the old release did not leave {expected}");
    }

    eprintln!("Replacing the host, under the old Plugins and roles");
    let host = assert_undisturbed(&world, world.start_host(), &baseline);

    eprintln!("Upgrading to today's chart");
    upgrade_chart(&world, &chart(), "second");
    baseline
        .replay_from_now(&world, &Vec::from_iter(COLLECTIONS.into_iter().filter(|url| url.contains("formance.com"))));
    let _host = assert_undisturbed(&world, host, &baseline);

    eprintln!("Changing each plugin's inputs under today's host");
    change_everything(&world, 2);

    eprintln!("Rolling back to each old revision");
    for ((plugin, _), history) in PLUGINS.iter().zip(&old_histories) {
        roll_back_through(&world, plugin, items(history));
    }
    world.wait("IngressRouteTCP/orders-rw-0", json!({"spec": {"entryPoints": ["first"]}}));
    change_everything(&world, 3);
    let key = "Secret/shop/auth-signing-key";
    assert_eq!(world.get(key)["data"], baseline.objects[key]["data"]);
}

#[test]
#[ignore = "it needs release 0.1.0's source and binary, which `make test-upgrade` provides"]
fn allow_lists_whose_names_collide_move_with_no_approval_and_no_route_is_ever_without_its_own() {
    let databases = [("team-a", "db", "10.1.0.0/16"), ("team", "a-db", "10.2.0.0/16")];
    let (world, mut old_host) = fill_with_the_old_release();
    for (namespace, name, range) in databases {
        world.add_namespace(namespace);
        let metadata = json!({"namespace": namespace, "name": name});
        world.apply(json!({"apiVersion": "coredb.io/v1alpha1", "kind": "CoreDB", "metadata": metadata, "spec": {"ipAllowList": [range]}}));
        world.wait(&format!("IngressRouteTCP/{namespace}/{name}-rw-0"), json!({}));
    }
    assert!(old_host.terminate().success());
    let baseline = Baseline::take(&world, &COLLECTIONS);
    let assert_each_had_its_own_list = || {
        for objects in baseline.states(&world) {
            for (namespace, name, range) in databases {
                assert_is_behind(&objects, namespace, &format!("{name}-rw-0"), &[range]);
            }
        }
    };

    world.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", chart().join("crds").to_str().unwrap()]).ok();
    let _host = world.start_host();
    databases.iter().for_each(|(namespace, name, _)| world.wait_absent(&format!("MiddlewareTCP/{namespace}/{name}")));
    assert_eq!(baseline.changes_in(&baseline.states(&world)), [""; 0]);
    assert_each_had_its_own_list();

    world.tenon(&["rollback", "ingress-tcp"]).ok();
    databases
        .iter()
        .for_each(|(namespace, name, _)| drop(world.wait(&format!("MiddlewareTCP/{namespace}/{name}"), json!({}))));
    world.wait("Plugin/ingress-tcp", json!({"status": {"objects": {"total": 3, "ready": 3}}}));
    assert_each_had_its_own_list();
}

fn path_from(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run `make test-upgrade`")).into()
}

/// The chart, the CRDs and the examples are the old release's too. Each Plugin ends with two revisions.
fn fill_with_the_old_release() -> (World, Host) {
    let (source, binary) = (path_from("TENON_OLD_SOURCE"), path_from("TENON_OLD_BINARY"));
    let old_crd = std::fs::read_to_string(source.join("crds/tenon.dev_plugins.yaml")).unwrap();
    let is_old = Ran::of(Command::new(&binary).arg("crd")).ok() == old_crd;
    assert!(is_old, "{} prints another CRD than release 0.1.0's, so it is not that release", binary.display());

    eprintln!("Filling a cluster with release 0.1.0");
    let stand_ins = ["flagd-proxy/tests/crds/featureflagsources.yaml", "ingress-tcp/tests/crds/traefik.io.yaml"];
    let world = World::alone(&stand_ins.map(|file| source.join("plugins").join(file)));
    let old_chart = source.join("deploy/chart");
    world.install_chart_from(&old_chart, &["--values", values(&world, "first").to_str().unwrap()]);
    for example in [
        "auth-module/examples/stack",
        "authentik-secret/examples/connection",
        "config-watcher/examples/watch",
        "flagd-proxy/examples/source",
        "flagd-proxy/examples/proxy",
        "ingress-tcp/examples/coredb",
    ] {
        world.apply_file(source.join(format!("plugins/{example}.yaml")).to_str().unwrap());
    }
    world.patch("CoreDB/orders", json!({"spec": {"ipAllowList": ALLOW_LIST}}));
    let host = world.start_host_from(&binary);
    story::settle(&world, &[]);

    upgrade_chart(&world, &old_chart, "second");
    for (plugin, _) in PLUGINS {
        world.wait(&format!("Plugin/{plugin}"), json!({"status": {"history": [{}, {}]}}));
    }
    world.wait("IngressRouteTCP/orders-rw-0", json!({"spec": {"entryPoints": ["second"]}}));
    (world, host)
}

/// Today's CRDs give each new object the status `observedGeneration: -1`.
fn assert_old_host_bears_the_default_status(world: &World) {
    let copy = |mut original: Value| {
        original["metadata"] = json!({"name": "new"});
        original["status"].take();
        original
    };
    let mut plugin = copy(world.get("Plugin/authentik-secret"));
    plugin["spec"]["reconciles"][0]["labelSelector"] = "selects=nothing".into();
    let mut watch = copy(world.get("ConfigWatch/web"));
    watch["spec"] = json!({"secretName": "missing"});
    for (reference, object) in [("Plugin/new", plugin), ("ConfigWatch/new", watch)] {
        assert_eq!(world.apply(object)["status"], json!({"observedGeneration": -1}));
        world.wait(reference, json!({"status": {"observedGeneration": 1, "conditions": [{"type": "Ready"}]}}));
        world.delete(reference);
        world.wait_absent(reference);
    }
}

/// Each `word` gives every plugin another config, and so another revision. Only ingress-tcp reads its config.
fn values(world: &World, word: &str) -> PathBuf {
    let mut plugins = Value::from_iter(PLUGINS.map(|(plugin, _)| (plugin, json!({"config": {"note": word}}))));
    plugins["ingress-tcp"]["config"] = json!({"baseDomain": "db.example.test", "entryPoint": word});
    world.file("values.yaml", json!({"plugins": plugins}).to_string())
}

fn upgrade_chart(world: &World, chart: &Path, word: &str) {
    // The values replace auth-module's config, so they must repeat what today's chart has there.
    let copying = (chart == tenon_e2e::chart()).then_some("--set=plugins.auth-module.config.hasCopyGrants=true");
    Ran::of(world.helm().args(["upgrade", "tenon"]).arg(chart).args(copying).arg("--values").arg(values(world, word)))
        .ok();
    world.use_chart_account();
}

/// Gives each plugin something to do, and waits until all of it shows.
fn change_everything(world: &World, round: u64) {
    let changes = story::changes(round);
    changes.iter().for_each(|change| change.make(world));
    story::settle(world, &changes);
}

/// Waits for today's modules to take over, and checks all that has happened since the baseline. Restarts the host.
fn assert_undisturbed(world: &World, host: Host, baseline: &Baseline) -> Host {
    for (plugin, _) in PLUGINS {
        let digest = hash::digest(&std::fs::read(bundled_module(plugin)).unwrap());
        let reference = format!("Plugin/{plugin}");
        let generation = world.get(&reference)["metadata"]["generation"].take();
        let conditions = json!([{"type": "UpToDate", "status": "True", "observedGeneration": generation}]);
        let status = json!({"active": {"digest": digest}, "candidate": null, "conditions": conditions});
        world.wait(&reference, json!({"status": status}));
    }
    host.wait_idle(story::objects(world));
    story::settle(world, &[]);
    story::assert_survivor_writes_nothing(world, &host);

    let states = baseline.states(world);
    assert_eq!(baseline.changes_in(&states), [""; 0], "the upgrade made changes that are not known corrections");
    for (objects, route) in states.iter().flat_map(|objects| ["orders-rw-0", "extra-orders-rw"].map(|it| (objects, it)))
    {
        assert_is_behind(objects, "default", route, &ALLOW_LIST);
    }
    world.assert_restart_writes_nothing(host, story::objects(world))
}

/// Traefik refuses a route that names a missing middleware, so each one that is named must exist.
fn assert_is_behind(objects: &Objects, namespace: &str, route: &str, allow_list: &[&str]) {
    let route = &objects[&format!("IngressRouteTCP/{namespace}/{route}")];
    for entry in items(&route["spec"]["routes"]) {
        assert!(!items(&entry["middlewares"]).is_empty(), "a route had no allow list: {route}");
        for link in items(&entry["middlewares"]) {
            let middleware = objects.get(&format!("MiddlewareTCP/{namespace}/{}", text(&link["name"])));
            let ranges = middleware.map(|middleware| &middleware["spec"]["ipAllowList"]["sourceRange"]);
            assert_eq!(ranges, Some(&json!(allow_list)), "a route had the wrong allow list: {route}");
        }
    }
}

/// A module that has not changed makes no new revision, so the newest old one may be active already.
fn roll_back_through(world: &World, plugin: &str, old_history: &[Value]) {
    let reference = format!("Plugin/{plugin}");
    for stored in old_history {
        // Each rollback goes one revision further back, and fails at the end of the history.
        while world.get(&reference)["status"]["active"]["revision"] != stored["revision"] {
            world.tenon(&["rollback", plugin]).ok();
        }
        story::settle(world, &[]);
    }
}
