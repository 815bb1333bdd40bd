//! flagd-proxy, from the first demand for it to the end of its owner.

use std::path::PathBuf;

use tenon_e2e::{Value, World, json, repository, upstream_crds};
use tenon_testkit::case::read_objects;

const PROXY: &str = "FlagdProxy/shared";
const DEPLOYMENT: &str = "Deployment/flagd-proxy";
const SERVICE: &str = "Service/flagd-proxy-svc";
const BUDGET: &str = "PodDisruptionBudget/flagd-proxy-pdb";
const OPERATOR: &str = "open-feature-operator-controller-manager";

fn openfeature_crds() -> Vec<PathBuf> {
    let stand_in = || vec![repository().join("plugins/flagd-proxy/tests/crds/featureflagsources.yaml")];
    upstream_crds(&["core.openfeature"]).unwrap_or_else(stand_in)
}

/// In the kubelet's place.
fn finish_rollout(world: &World) {
    let deployment = world.get(DEPLOYMENT);
    let (generation, count) = (&deployment["metadata"]["generation"], &deployment["spec"]["replicas"]);
    let pods = json!({"observedGeneration": generation, "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count});
    world.patch_status(DEPLOYMENT, pods);
}

fn with_container(container: Value) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [container]}}}})
}

fn writes_to_children(world: &World) -> Vec<String> {
    let is_child = |write: &String| {
        [" deployments ", " services ", " poddisruptionbudgets "].iter().any(|kind| write.contains(kind))
    };
    world.writes().into_iter().filter(is_child).collect()
}

#[test]
fn a_proxy_is_created_on_demand_rolled_repaired_and_collected_with_its_owner() {
    let world = World::alone(&[repository().join("crds")]);
    world.install_chart(&[]);
    let host = world.start_host();
    world.apply_file("plugins/flagd-proxy/examples/proxy.yaml");
    assert!(world.wait_reason(PROXY, "NoDemand").contains("install OpenFeature's CRDs"));
    for crd in openfeature_crds() {
        world.apply_file(crd.to_str().unwrap());
    }
    world.wait(PROXY, json!({"status": {"conditions": [{"type": "Ready", "message": {"$contains": "starts once"}}]}}));
    world.patch(PROXY, json!({"spec": {"ownerDeployment": OPERATOR}}));
    world.wait_reason(PROXY, "OwnerMissing");
    world.apply_file("plugins/flagd-proxy/tests/given/operator.yaml");
    world.wait_reason(PROXY, "NoDemand");
    assert_eq!(writes_to_children(&world), [""; 0]);

    world.add_namespace("shop");
    world.apply(json!({
        "apiVersion": "core.openfeature.dev/v1beta1",
        "kind": "FeatureFlagSource",
        "metadata": {"name": "flags", "namespace": "shop"},
        "spec": {"defaultSyncProvider": "flagd-proxy", "sources": [{"source": "shop/flags"}]},
    }));
    world.wait_reason(PROXY, "RollingOut");
    finish_rollout(&world);
    world.wait_ready(PROXY);
    world.kubectl(&["get", "flagdproxy"]).says(0, &["ADDRESS", "flagd-proxy-svc.default.svc:8015"]);
    let account = "--as=system:serviceaccount:default:open-feature-operator-flagd-proxy";
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {"verb": "watch", "group": "core.openfeature.dev", "resource": "featureflags"}},
    });
    let review = format!("--filename={}", world.file("review.json", review.to_string()).display());
    assert_eq!(
        world.kubectl(&["create", &review, account, "--validate=false", "-o=jsonpath={.status.allowed}"]).ok(),
        "true"
    );

    world.delete("FeatureFlagSource/shop/flags");
    world.patch(PROXY, json!({"spec": {"tag": "v0.9.5"}}));
    world.wait_reason(PROXY, "RollingOut");
    let rolled = world.wait(DEPLOYMENT, with_container(json!({"image": "ghcr.io/open-feature/flagd-proxy:v0.9.5"})));
    assert_eq!(rolled["metadata"]["generation"], 2);
    finish_rollout(&world);
    world.wait_ready(PROXY);

    let lost = world.get(SERVICE)["metadata"]["uid"].clone();
    world.delete(SERVICE);
    world.wait(SERVICE, json!({"metadata": {"uid": {"$not": lost}}, "spec": {"ports": [{"port": 8015}]}}));
    world.wait("Plugin/flagd-proxy", json!({"status": {"objects": {"total": 1, "ready": 1}}}));
    let _host = world.assert_restart_writes_nothing(host, 1);
    assert_eq!(world.get(DEPLOYMENT)["metadata"]["generation"], 2);

    world.delete(&format!("Deployment/{OPERATOR}"));
    [PROXY, DEPLOYMENT, SERVICE, BUDGET].into_iter().for_each(|object| world.wait_absent(object));
}

#[test]
fn a_strangers_proxy_is_left_alone_and_the_originals_is_adopted_in_place() {
    let world = World::alone(&[openfeature_crds(), vec![repository().join("crds")]].concat());
    world.install_chart(&[]);
    world.apply_file("plugins/flagd-proxy/tests/given/foreign.yaml");
    let theirs = world.get(DEPLOYMENT);
    let mut host = world.start_host();
    world.apply_file("plugins/flagd-proxy/examples/proxy.yaml");
    world.apply_file("plugins/flagd-proxy/examples/source.yaml");
    world.wait(PROXY, json!({"status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Unmanaged"}]}}));
    assert!(host.terminate().success());
    assert_eq!(world.get(DEPLOYMENT)["spec"], theirs["spec"]);
    assert_eq!(writes_to_children(&world), [""; 0]);

    world.delete(DEPLOYMENT);
    world.apply_file("plugins/flagd-proxy/tests/given/operator.yaml");
    let operator = world.get(&format!("Deployment/{OPERATOR}"));
    for mut object in read_objects(&repository().join("plugins/flagd-proxy/tests/given/original.yaml")).unwrap() {
        object["metadata"]["ownerReferences"][0]["uid"] = operator["metadata"]["uid"].clone();
        // The original creates its objects, which leaves other field managers than an apply does.
        world.kubectl(&["create", "-f", world.file("original.json", object.to_string()).to_str().unwrap()]).ok();
    }
    let [deployment, service] = [DEPLOYMENT, SERVICE].map(|object| world.get(object));
    world.patch(PROXY, json!({"spec": {"port": 9000, "replicas": 3, "ownerDeployment": OPERATOR}}));
    let host = world.start_host();
    world.wait_reason(PROXY, "RollingOut");

    let owners = json!([{"name": OPERATOR}, {"kind": "FlagdProxy", "controller": true}]);
    let adopted = |before: &Value| json!({"uid": before["metadata"]["uid"], "ownerReferences": owners});
    world.wait(
        DEPLOYMENT,
        json!({"metadata": adopted(&deployment), "spec": {"template": {"metadata": {"labels": {"team": null}}}}}),
    );
    let args = ["start", "--port", "9000", "--management-port", "8016"];
    let ports = json!([{"containerPort": 9000}, {"containerPort": 8016}]);
    let live = world.wait(DEPLOYMENT, with_container(json!({"args": args, "ports": ports})));
    assert_eq!(live["metadata"]["generation"], 2, "adoption rolls the pods once");
    let spread = &live["spec"]["template"]["spec"]["topologySpreadConstraints"];
    assert_eq!(spread[0]["topologyKey"], "kubernetes.io/hostname");
    assert_eq!(spread[0]["labelSelector"]["matchLabels"], service["spec"]["selector"]);
    let changed = world.wait_event(PROXY, "SettingsChanged");
    assert!(changed.contains("spec.port (was 8015); spec.replicas (was 1); spec.labels[\"team\"]"), "{changed}");
    let ports = json!([{"port": 9000, "targetPort": 9000, "appProtocol": "grpc"}]);
    let spec = json!({"clusterIP": service["spec"]["clusterIP"], "ports": ports});
    world.wait(SERVICE, json!({"metadata": adopted(&service), "spec": spec}));
    world.wait(BUDGET, json!({"spec": {"minAvailable": 1}}));

    finish_rollout(&world);
    world.wait_ready(PROXY);
    world.wait("Plugin/flagd-proxy", json!({"status": {"objects": {"total": 1, "ready": 1}}}));
    let _host = world.assert_restart_writes_nothing(host, 1);

    world.delete(&format!("Deployment/{OPERATOR}"));
    [PROXY, DEPLOYMENT, SERVICE, BUDGET].into_iter().for_each(|object| world.wait_absent(object));
}
