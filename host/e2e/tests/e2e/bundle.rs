//! All five bundled plugins in one host, each with its example.

use std::collections::BTreeMap;

use rustix::process::Signal;
use tenon_core::json::{differences, text};
use tenon_e2e::proxy::Fault;
use tenon_e2e::{Host, Value, World, eventually, json, repository};
use tenon_testkit::diff::essence;

const OBJECTS: [(&str, u64); 5] =
    [("auth-module", 2), ("authentik-secret", 1), ("config-watcher", 1), ("flagd-proxy", 1), ("ingress-tcp", 1)];
const EXAMPLES: [&str; 6] = [
    "auth-module/examples/stack",
    "authentik-secret/examples/connection",
    "config-watcher/examples/watch",
    "flagd-proxy/examples/source",
    "flagd-proxy/examples/proxy",
    "ingress-tcp/examples/coredb",
];

fn with_examples() -> World {
    let stand_ins = ["flagd-proxy/tests/crds/featureflagsources.yaml", "ingress-tcp/tests/crds/traefik.io.yaml"];
    let world = World::alone(&stand_ins.map(|file| repository().join("plugins").join(file)));
    world.tenon(&["install"]).ok();
    world.patch("Plugin/ingress-tcp", json!({"spec": {"config": {"baseDomain": "db.example.test"}}}));
    EXAMPLES.iter().for_each(|example| world.apply_file(&format!("plugins/{example}.yaml")));
    world
}

/// Plays the kubelet once, and says whether every plugin has all of its objects ready.
fn is_settled(world: &World) -> bool {
    let finish = |kind, object: &Value, status| {
        let target = world.target(&format!(
            "{kind}/{}/{}",
            text(&object["metadata"]["namespace"]),
            text(&object["metadata"]["name"])
        ));
        // The plugin may just have deleted it.
        let _ = world.write_as("kubelet", target, tenon_core::api::Verb::MergeStatus(json!({"status": status})));
    };
    let jobs = world.list("Job", "");
    jobs.iter().for_each(|job| finish("Job", job, json!({"succeeded": 1})));
    for deployment in world.list("Deployment", "") {
        let (generation, count) = (&deployment["metadata"]["generation"], &deployment["spec"]["replicas"]);
        finish(
            "Deployment",
            &deployment,
            json!({"observedGeneration": generation, "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count}),
        );
    }
    let is_ready = |(plugin, count): &(&str, u64)| {
        world.get(&format!("Plugin/{plugin}"))["status"]["objects"] == json!({"total": count, "ready": count})
    };
    jobs.is_empty() && OBJECTS.iter().all(is_ready)
}

fn settle(world: &World) -> Host {
    let host = world.start_host();
    eventually("all five to settle", || {
        is_settled(world).then_some(()).ok_or_else(|| json!(world.list("Plugin", "")).to_string())
    });
    host.wait_idle(6);
    host
}

/// Without what differs between any two clusters: uids, versions, times, addresses, and what is generated or salted.
fn end_state(world: &World) -> Value {
    fn blur(value: &mut Value) {
        const LOCAL: [&str; 8] = [
            "uid",
            "tenon.dev/parent",
            "lastTransitionTime",
            "clusterIP",
            "clusterIPs",
            "config.tenon.dev/version",
            "version",
            "stringData",
        ];
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| {
                if LOCAL.contains(&key.as_str()) { *field = Value::Null } else { blur(field) }
            }),
            Value::Array(items) => items.iter_mut().for_each(blur),
            _ => {}
        }
    }
    let kinds = "Auth AuthentikConnection ConfigMap ConfigWatch Database Deployment FlagdProxy GatewayHTTPAPI IngressRouteTCP Job PodDisruptionBudget Secret Service";
    let objects = kinds
        .split(' ')
        .flat_map(|kind| world.list(kind, ""))
        .filter(|object| !text(&object["metadata"]["namespace"]).ends_with("-system"));
    let name = |object: &Value| {
        ["/kind", "/metadata/namespace", "/metadata/name"].map(|field| object.pointer(field).map_or("", text)).join("/")
    };
    let mut state = json!(objects.map(|object| (name(&object), essence(&object))).collect::<BTreeMap<_, _>>());
    blur(&mut state);
    state
}

#[test]
fn settled_they_write_nothing_and_killing_the_host_after_every_write_changes_no_end() {
    let calm = with_examples();
    let host = settle(&calm);
    let (writes, runs) = (calm.writes(), host.runs());
    calm.kubectl(&[
        "annotate",
        "auths,databases,authentikconnections,configwatches,flagdproxies,coredbs",
        "--all",
        "touched=yes",
    ])
    .ok();
    host.wait_idle(runs + 6);
    calm.kubectl(&[
        "annotate",
        "auths,databases,authentikconnections,configwatches,flagdproxies,coredbs",
        "--all",
        "touched-",
    ])
    .ok();
    host.wait_idle(runs + 12);
    assert_eq!(calm.writes(), writes);
    let expected = end_state(&calm);
    drop((calm.assert_restart_writes_nothing(host, 6), calm));

    let world = with_examples();
    let proxy = world.start_proxy();
    let mut kills = 0;
    while !is_settled(&world) {
        let mut faults = std::iter::once(Fault::LoseReply).chain(std::iter::repeat(Fault::Swallow));
        let is_the_hosts_own = |url: &str| url.contains("/plugins") || url.contains("/tenon-system/");
        proxy.fail(move |call| (call.is_write() && !is_the_hosts_own(&call.url)).then(|| faults.next()).flatten());
        let mut host = world.start_host();
        eventually("a write", || {
            (host.metric("tenon_api_requests_total", &["code=\"0\""]) > 0.0 || is_settled(&world))
                .then_some(())
                .ok_or_else(String::new)
        });
        host.signal(Signal::KILL);
        host.wait_exit();
        world.delete("Lease/tenon-system/tenon");
        kills += 1;
        assert!(kills < 200, "the plugins do not get on");
    }
    proxy.heal();
    let host = settle(&world);
    assert!(kills > 20, "only {kills} writes");
    let differing = differences(&expected, &end_state(&world));
    assert_eq!(differing, GENERATED);
    world.assert_restart_writes_nothing(host, 6);
}

/// The signing key, and the hashes that follow from it or from a uid.
const GENERATED: [&str; 0] = [];
