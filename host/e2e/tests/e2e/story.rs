//! All five bundled plugins in one host with the chart's rights, each with its example, and the changes to them.

use std::collections::BTreeMap;

use tenon_core::json::{differences, text};
use tenon_core::k8s::write::Verb;
use tenon_e2e::{Host, Value, World, eventually, eventually_equals, json, repository};
use tenon_testkit::diff::{essence, unified};
use tenon_testkit::matching::matches;

/// Each plugin, with the number of its objects.
pub const PLUGINS: [(&str, u64); 5] =
    [("auth-module", 3), ("authentik-secret", 1), ("config-watcher", 1), ("flagd-proxy", 1), ("ingress-tcp", 1)];
pub const OBJECTS: u64 = 7;

/// How many of a plugin's objects its active revision leaves out. Those of release 0.1.0 reconcile no AuthClient.
pub fn left_out(world: &World, plugin: &str) -> u64 {
    let with_clients = json!({"status": {"claims": {"$contains": {"kind": "AuthClient"}}}});
    (plugin == "auth-module" && !matches(&with_clients, &world.get("Plugin/auth-module"))).into()
}

/// How many objects the active revisions reconcile.
pub fn objects(world: &World) -> u64 {
    OBJECTS - left_out(world, "auth-module")
}

pub fn begin() -> World {
    let stand_ins = ["flagd-proxy/tests/crds/featureflagsources.yaml", "ingress-tcp/tests/crds/traefik.io.yaml"];
    let world = World::alone(&stand_ins.map(|file| repository().join("plugins").join(file)));
    world.install_chart(&[]);
    world.patch("Plugin/ingress-tcp", json!({"spec": {"config": {"baseDomain": "db.example.test"}}}));
    for example in [
        "auth-module/examples/stack",
        "authentik-secret/examples/connection",
        "config-watcher/examples/watch",
        "flagd-proxy/examples/source",
        "flagd-proxy/examples/proxy",
        "ingress-tcp/examples/coredb",
    ] {
        world.apply_file(&format!("plugins/{example}.yaml"));
    }
    world
}

/// What a person does to one object, and what then shows on another.
#[derive(Debug)]
pub struct Change {
    object: &'static str,
    /// Null deletes the object.
    patch: Value,
    shows_on: &'static str,
    shows_as: Value,
}

impl Change {
    pub fn make(&self, world: &World) {
        match &self.patch {
            Value::Null => world.delete(self.object),
            patch => drop(world.patch(self.object, patch.clone())),
        }
    }
}

/// One for each plugin's main job, and two repairs. No two of them touch one object. Each `round` gives new values.
pub fn changes(round: u64) -> Vec<Change> {
    let change = |object, patch, shows_on, shows_as| Change { object, patch, shows_on, shows_as };
    let running = |image: String| json!({"spec": {"template": {"spec": {"containers": [{"image": image}]}}}});
    let (token, version, domain) = (format!("token-{round}"), format!("v2.4.{round}"), format!("d{round}.shop.test"));
    let config =
        format!("apiVersion: web.fluxcd.controlplane.io/v1\nkind: Config\nspec: {{baseURL: https://{domain}}}");
    let config = json!({"stringData": {"config.yaml": config}});
    vec![
        change(
            "Secret/bootstrap",
            json!({"stringData": {"api-token": token}}),
            "Secret/main-authentik-server",
            json!({"stringData": {"token": token}}),
        ),
        change(
            "Stack/shop",
            json!({"spec": {"version": version}}),
            "Deployment/shop/auth",
            running(format!("ghcr.io/formancehq/auth:{version}")),
        ),
        change("Secret/web-config", config.clone(), "Secret/web-active", config),
        change(
            "FlagdProxy/shared",
            json!({"spec": {"tag": version}}),
            "Deployment/flagd-proxy",
            running(format!("ghcr.io/open-feature/flagd-proxy:{version}")),
        ),
        change(
            "CoreDB/orders",
            json!({"spec": {"extra_domains_rw": [domain]}}),
            "IngressRouteTCP/extra-orders-rw",
            json!({"spec": {"routes": [{"match": format!("HostSNI(`{domain}`)")}]}}),
        ),
        change("Service/flagd-proxy-svc", Value::Null, "Service/flagd-proxy-svc", json!({})),
        change("GatewayHTTPAPI/shop-auth", Value::Null, "GatewayHTTPAPI/shop-auth", json!({})),
    ]
}

/// Finishes every Job and every rollout. Returns whether there was nothing to do.
pub fn play_kubelet(world: &World) -> bool {
    let jobs = world.list("Job", "").into_iter().map(|job| (job, json!({"succeeded": 1})));
    let rollouts = world.list("Deployment", "").into_iter().map(|deployment| {
        let (generation, count) = (&deployment["metadata"]["generation"], &deployment["spec"]["replicas"]);
        let status = json!({"observedGeneration": generation, "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count});
        (deployment, status)
    });
    let due: Vec<_> = jobs.chain(rollouts).filter(|(object, status)| !matches(status, &object["status"])).collect();
    for (object, status) in &due {
        // The plugin may just have deleted it.
        let _ = world.write_as("kubelet", world.target(&name_of(object)), Verb::MergeStatus(json!({"status": status})));
    }
    due.is_empty()
}

/// Plays the kubelet once, and says what is still missing.
pub fn is_settled(world: &World, changes: &[Change]) -> Result<(), String> {
    if !play_kubelet(world) || !world.list("Job", "").is_empty() {
        return Err("a Job or a rollout is under way".into());
    }
    let counted = PLUGINS.map(|(plugin, count)| {
        let count = count - left_out(world, plugin);
        let status =
            json!({"objects": {"total": count, "ready": count}, "conditions": [{"type": "Ready", "status": "True"}]});
        (format!("Plugin/{plugin}"), json!({"status": status}))
    });
    let shown = changes.iter().map(|change| (change.shows_on.to_owned(), change.shows_as.clone()));
    let ready = ["Auth/shop", "ConfigWatch/web", "FlagdProxy/shared"]
        .map(|object| (object.to_owned(), json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}})));
    shown.chain(ready).chain(counted).try_for_each(|(reference, expected)| match world.find(&reference) {
        Some(actual) if matches(&expected, &actual) => Ok(()),
        actual => Err(format!("{reference} is not {expected}: {}", json!(actual))),
    })
}

#[track_caller]
pub fn settle(world: &World, changes: &[Change]) {
    eventually("all five to settle", || is_settled(world, changes));
}

/// Has the host run every object twice more.
pub fn writes_of_a_rerun(world: &World, host: &Host) -> Vec<String> {
    let before = world.writes().len();
    for annotation in ["touched=yes", "touched-"] {
        let kinds = "auths,authclients,databases,authentikconnections,configwatches,flagdproxies,coredbs";
        let runs = host.runs();
        world.kubectl(&["annotate", kinds, "--all", annotation]).ok();
        host.wait_idle(runs + objects(world));
    }
    world.writes().split_off(before)
}

/// A host that has lived through faults may still owe a Plugin's counts, which follow its objects by a moment.
#[track_caller]
pub fn assert_survivor_writes_nothing(world: &World, host: &Host) {
    eventually_equals(|| writes_of_a_rerun(world, host), [""; 0]);
}

fn name_of(object: &Value) -> String {
    ["/kind", "/metadata/namespace", "/metadata/name"].map(|field| object.pointer(field).map_or("", text)).join("/")
}

/// Fields that differ between any two clusters.
const LOCAL: [&str; 5] = ["uid", "tenon.dev/parent", "lastTransitionTime", "clusterIP", "clusterIPs"];
/// The signing key, the hashes that follow from it, a resourceVersion, a hash salted with a uid, and the API server's own port.
const GENERATED: [&str; 9] = [
    "Secret/shop/auth-signing-key.data.signing-key",
    "Secret/shop/auth-signing-key.stringData.signing-key",
    "Deployment/shop/auth.spec.template.metadata.annotations.secrets-hash",
    "Deployment/shop/auth.metadata.annotations.auth-module.tenon.dev/spec-hash",
    "Secret/default/web-active.metadata.annotations.config.tenon.dev/version",
    "Secret/default/web-active.metadata.annotations.config.tenon.dev/stamp",
    "Deployment/default/web.spec.template.metadata.annotations.config.tenon.dev/web",
    "ConfigWatch/default/web.status.version",
    "Service/default/kubernetes.spec.ports[0].targetPort",
];

fn end_state(world: &World) -> Value {
    fn blur(value: &mut Value) {
        match value {
            Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| {
                if LOCAL.contains(&key.as_str()) { *field = Value::Null } else { blur(field) }
            }),
            Value::Array(items) => items.iter_mut().for_each(blur),
            _ => {}
        }
    }
    let kinds = "Auth AuthentikConnection ConfigMap ConfigWatch CoreDB Database Deployment FlagdProxy GatewayHTTPAPI \
        IngressRouteTCP Job PodDisruptionBudget Secret Service ServiceAccount";
    let objects = kinds.split(' ').flat_map(|kind| world.list(kind, ""));
    let objects = objects.filter(|object| ["", "default", "shop"].contains(&text(&object["metadata"]["namespace"])));
    let mut state = json!(objects.map(|object| (name_of(&object), essence(&object))).collect::<BTreeMap<_, _>>());
    blur(&mut state);
    state
}

/// Waits until both are settled, and hold the same objects.
#[track_caller]
pub fn assert_same_end(undisturbed: &World, disturbed: &World, changes: &[Change]) {
    eventually("the same end as the undisturbed run's", || {
        is_settled(undisturbed, changes).and(is_settled(disturbed, changes))?;
        let (expected, actual) = (end_state(undisturbed), end_state(disturbed));
        let mut differing = differences(&expected, &actual);
        differing.retain(|path| !GENERATED.contains(&path.as_str()));
        let diff = || format!("{differing:#?}\n{}", unified("undisturbed", &expected, "disturbed", &actual));
        differing.is_empty().then_some(()).ok_or_else(diff)
    });
}
