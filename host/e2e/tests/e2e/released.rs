//! What an earlier release compiled, wrote or stored keeps working.

mod baseline;
mod corrections;
mod stored;
mod upgrade;

use std::path::{Path, PathBuf};
use std::process::Command;

use tenon_core::hash;
use tenon_e2e::puppet::{API_VERSION, child, config_map, write};
use tenon_e2e::{Ran, World, json, repository, tenon_binary};

/// The digest of every file's name and content in `released/0.1.0`. If it differs, restore the files.
const CHECKSUM_0_1_0: &str = "sha256:00d016eb773c78457245c31a315982fcf7bdb7923cc60461df7ef087bb01560f";

/// The puppet as release 0.1.0 built it. Never build it again: add a later release's beside it.
const PUPPET_0_1_0: &[u8] = include_bytes!("../../released/puppet-0.1.0.wasm.zst");

/// A path in the folder that holds release 0.1.0's plugin, cases and objects.
fn frozen(path: &str) -> PathBuf {
    repository().join("released/0.1.0").join(path)
}

/// Describes each file below `path` by its name and digest, in a fixed order.
fn listing(path: &Path) -> String {
    if path.is_file() {
        let name = path.strip_prefix(frozen("")).unwrap().display();
        return format!("{name} {}\n", hash::digest(&std::fs::read(path).unwrap()));
    }
    let mut entries: Vec<_> = std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries.iter().map(|entry| listing(entry)).collect()
}

#[test]
fn nobody_has_edited_the_files_of_release_0_1_0() {
    let checksum = hash::digest(listing(&frozen("")).as_bytes());
    assert_eq!(checksum, CHECKSUM_0_1_0, "released/0.1.0 is frozen: restore it from git, and mend the code instead");
}

#[test]
fn the_cases_of_release_0_1_0_still_pass() {
    let mut command = Command::new(tenon_binary());
    command.env("XDG_CACHE_HOME", tenon_binary().with_file_name("test-cache"));
    command.arg("test").arg(frozen("")).arg("--module").arg(frozen("relic.wasm.zst"));
    Ran::of(&mut command).says(0, &["15 passed"]);
}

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
