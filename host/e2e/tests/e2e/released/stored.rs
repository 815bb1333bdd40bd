//! Today's host opens a cluster that holds the objects which release 0.1.0 stored.

use tenon_core::json::{merged, text};
use tenon_core::k8s::write::Verb;
use tenon_e2e::{Value, World, json, repository};
use tenon_testkit::case::read_objects;

use super::baseline::{Baseline, name_of};
use super::frozen;

const COLLECTIONS: [&str; 4] =
    ["/api/v1/configmaps", "/api/v1/secrets", "/api/v1/services", "/apis/apps/v1/deployments"];

/// Creates the frozen objects, owners first. The API server gives each a new uid, so later objects get that instead.
fn load(world: &World) {
    let mut uids: Vec<(String, String)> = Vec::new();
    for file in ["inputs", "plugins", "revisions", "parents", "children"] {
        for stored in read_objects(&frozen(&format!("objects/{file}.yaml"))).unwrap() {
            let mapped = uids.iter().fold(stored.to_string(), |object, (old, new)| object.replace(old, new));
            let created = create(world, &serde_json::from_str(&mapped).unwrap());
            uids.push((text(&stored["metadata"]["uid"]).into(), text(&created["metadata"]["uid"]).into()));
        }
    }
}

/// A create drops the status and makes the creator the manager of every field, so both are patched back.
fn create(world: &World, stored: &Value) -> Value {
    let name = name_of(stored);
    let write = |verb| world.write_as("loader", world.target(&name), verb).unwrap();
    let server_set = json!({"uid": null, "resourceVersion": null, "managedFields": null});
    write(Verb::Create(merged(stored, &json!({"metadata": server_set}))));
    if let Some(status) = stored.get("status") {
        write(Verb::MergeStatus(json!({"status": status})));
    }
    let managed = &stored["metadata"]["managedFields"];
    write(Verb::Merge(json!({"metadata": {"managedFields": managed}})));

    // The host's own client drops most managed fields as it reads, so kubectl has to confirm them.
    let target = world.target(&name);
    let get = ["get", text(&stored["kind"]), &target.name, "-n", &target.namespace, "-ojson", "--show-managed-fields"];
    let created: Value = serde_json::from_str(&world.kubectl(&get).ok()).unwrap();
    assert_eq!(created["metadata"]["managedFields"], *managed, "{name} did not get its managed fields back");
    created
}

#[test]
fn a_host_takes_over_the_objects_that_release_0_1_0_stored() {
    let world = World::alone(&[repository().join("crds/tenon.dev_plugins.yaml"), frozen("crds")]);
    world.add_namespace("far");
    world.add_namespace(&world.host_namespace);
    load(&world);
    let [relic, unapproved] = ["Plugin/relic", "Plugin/cluster-relic"].map(|plugin| world.get(plugin)["status"].take());
    let baseline = Baseline::take(&world, &COLLECTIONS);

    // These two edits come before the host starts, so that it must judge the children by their old labels and annotations alone.
    world.patch("Relic/shrinking", json!({"spec": {"children": []}}));
    world.delete("Relic/leaving");

    // No module is in the cluster yet, so only the stored revisions can run.
    let host = world.start_host();
    world.wait_ready("Relic/main");
    world.wait_absent("Relic/leaving");
    let unwanted = ["default/dropped", "default/dropped-once", "default/left", "far/dropped", "far/left"];
    unwanted.iter().for_each(|child| world.wait_absent(&format!("ConfigMap/{child}")));

    // The same module and config still give the same revision, and a candidate that was unapproved still is.
    let module = std::fs::read(frozen("relic.wasm.zst")).unwrap();
    for plugin in ["relic", "cluster-relic"] {
        world.wait_condition(&format!("Plugin/{plugin}"), "UpToDate", "NoModule");
        world.store_module(plugin, &module);
    }
    let up_to_date = json!([{"type": "Ready", "status": "True"}, {"type": "UpToDate", "status": "True"}]);
    let status = json!({"active": relic["active"], "history": relic["history"], "conditions": up_to_date});
    world.wait("Plugin/relic", json!({"status": merged(&status, &json!({"objects": {"total": 2, "ready": 2}}))}));
    world.wait_condition("Plugin/cluster-relic", "UpToDate", "ApprovalNeeded");
    let status = json!({"active": unapproved["active"], "candidate": unapproved["candidate"], "objects": {"ready": 1}});
    world.wait("Plugin/cluster-relic", json!({"status": status}));

    host.wait_idle(3);
    let mut deletions = unwanted.map(|child| format!("ConfigMap/{child} (deleted)"));
    deletions.sort();
    assert_eq!(baseline.changes_in(&baseline.states(&world)), deletions);
    let _host = world.assert_restart_writes_nothing(host, 3);

    let [newer, older] = [0, 1].map(|index| text(&relic["history"][index]["revision"]));
    world
        .tenon(&["history", "relic"])
        .says(0, &[&format!("{newer}  Active    unknown"), &format!("{older}  Replaced  unknown")]);
    world.tenon(&["rollback", "relic"]).says(0, &[text(&relic["history"][1]["revision"])]);
    world.wait("ConfigMap/far/distant", json!({"data": {"greeting": "hello"}}));

    world.delete("Relic/main");
    world.delete("ClusterRelic/wide");
    for gone in ["Relic/main", "ConfigMap/near", "ConfigMap/far/distant", "ClusterRelic/wide", "ConfigMap/wide"] {
        world.wait_absent(gone);
    }
    assert_eq!(world.get("ConfigMap/ledger")["data"]["wide"], "finalized");
    assert_eq!(world.get("ConfigMap/retained")["metadata"]["deletionTimestamp"], Value::Null);
}
