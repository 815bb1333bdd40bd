//! A plugin that was compiled against an earlier release keeps working.

use tenon_e2e::puppet::{API_VERSION, child, config_map, write};
use tenon_e2e::{World, json};

/// The puppet as release 0.1.0 built it. Never build it again: add a later release's beside it.
const PUPPET_0_1_0: &[u8] = include_bytes!("../../released/puppet-0.1.0.wasm.zst");

#[test]
fn a_component_of_release_0_1_0_still_reaches_every_import_and_export() {
    let world = World::shared();
    let mut rule = world.reconciles("Puppet");
    rule["finalize"] = true.into();
    let grants = [write("", "ConfigMap"), write("test.tenon.dev", "Puppet")];
    world.store_module(&world.name, PUPPET_0_1_0);
    world.apply(world.plugin_manifest(&world.name, json!({"reconciles": [rule], "grants": grants})));
    let _host = world.start_host();
    world.apply(config_map("owner", json!({"k": "read"})));
    world.play("a", json!([child("deleted"), child("kept")]), "Reconciled");

    let script = json!([
        ["get", ["v1", "ConfigMap", "owner"], "got"],
        ["list", ["v1", "ConfigMap", "tenon.dev/plugin"], "listed"],
        ["serves", [API_VERSION, "Puppet", ""], "served"],
        ["keep", ["v1", "ConfigMap", "kept"]],
        ["delete", ["v1", "ConfigMap", "deleted"]],
        ["barrier"],
        ["patch", ["v1", "ConfigMap", "owner"], {"data": {"patched": "yes"}}],
        ["ownedBy", ["v1", "ConfigMap", "owner"]],
        ["status", {"got": "$got/data/k", "listed": "$listed", "served": "$served"}],
        ["condition", "Checked"],
        ["event", "Told"],
        ["requeue", 3600]
    ]);
    let farewell = json!([["patch", ["v1", "ConfigMap", "owner"], {"data": {"finalized": "yes"}}]]);
    world.puppet_with("Puppet/a", json!({"script": script, "finalize": farewell}));
    let status = json!({"got": "read", "listed": ["kept"], "served": true, "conditions": [{"type": "Checked"}]});
    world.wait("Puppet/a", json!({"metadata": {"ownerReferences": [{"name": "owner"}]}, "status": status}));
    world.wait_event("Puppet/a", "Told");
    world.delete("Puppet/a");
    world.wait("ConfigMap/owner", json!({"data": {"patched": "yes", "finalized": "yes"}}));
    world.wait_absent("Puppet/a");
}
