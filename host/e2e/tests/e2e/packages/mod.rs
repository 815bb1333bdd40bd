//! Packages: building, inspecting, signing, adding and removing them.

mod adding;
mod authoring;
mod signatures;

use tenon_core::json::merged;
use tenon_core::manifest;
use tenon_e2e::{Host, Ran, Value, World, json, puppet, repository};

/// A cluster with nothing but Tenon's own CRD, and a host whose only rights are those of the chart.
fn empty_cluster(flags: &[&str]) -> (World, Host) {
    let world = World::alone(&[repository().join("crds/tenon.dev_plugins.yaml")]);
    let deployed =
        manifest::objects(&std::fs::read_to_string(repository().join("deploy/tenon.yaml")).unwrap()).unwrap();
    let is_hosts = |object: &Value| {
        ["ClusterRole", "Role", "RoleBinding"].iter().any(|kind| object["kind"] == *kind)
            && ["tenon", "tenon-host"].iter().any(|name| object["metadata"]["name"] == *name)
    };
    world.add_namespace(&world.host_namespace);
    deployed.into_iter().filter(is_hosts).for_each(|object| drop(world.apply(object)));
    world.bind_role("tenon");
    let account = json!({"kind": "ServiceAccount", "namespace": world.name, "name": "tenon"});
    world.patch("RoleBinding/tenon-system/tenon", json!({"subjects": [account]}));
    let host = world.start_host_with(flags);
    (world, host)
}

fn puppet_crd() -> Value {
    let crds = manifest::objects(&std::fs::read_to_string(repository().join("host/e2e/crds/puppets.yaml")).unwrap());
    crds.unwrap().into_iter().find(|crd| crd["spec"]["names"]["kind"] == "Puppet").unwrap()
}

/// Builds a package of the Plugin `toy` from this module and CRD, and gives its path. `spec` is a merge patch.
fn package_of(world: &World, module: &[u8], crd: &Value, spec: Value) -> String {
    let rule = json!({"apiVersion": puppet::API_VERSION, "kind": "Puppet", "status": true});
    let spec = merged(&json!({"reconciles": [rule], "grants": [puppet::write("", "ConfigMap")]}), &spec);
    let metadata = json!({"name": "toy", "labels": {"app.kubernetes.io/version": "1.2.3"}});
    let plugin = json!({"apiVersion": "tenon.dev/v1", "kind": "Plugin", "metadata": metadata, "spec": spec});
    let folder = tempfile::tempdir_in(world.folder.path()).unwrap().keep();
    std::fs::create_dir(folder.join("crds")).unwrap();
    std::fs::write(folder.join("crds/puppets.yaml"), crd.to_string()).unwrap();
    std::fs::write(folder.join("plugin.yaml"), plugin.to_string()).unwrap();
    std::fs::write(folder.join("module.wasm"), module).unwrap();
    let folder = folder.to_str().unwrap();
    world.tenon(&["build", folder, &format!("--module={folder}/module.wasm")]).ok().trim().into()
}

fn package(world: &World, version: u32, spec: Value) -> String {
    package_of(world, &puppet::module(version), &puppet_crd(), spec)
}

/// Runs `tenon add --yes` with this `--spec`.
fn add(world: &World, source: &str, spec: Value, flags: &[&str]) -> Ran {
    let file = world.file("spec.yaml", manifest::to_yaml(&spec));
    world.tenon(&[&["add", source, "--yes", "--timeout=60s", "--spec", file.to_str().unwrap()], flags].concat())
}

/// The name and the resourceVersion of all that `add` can write, but of a Plugin its generation.
fn written(world: &World) -> String {
    let list = |kinds: &str, field: &str| {
        let path = format!("-ojsonpath={{range .items[*]}}{{.metadata.name}}={{.metadata.{field}}} {{end}}");
        world.kubectl(&["get", kinds, "--namespace=tenon-system", &path]).ok()
    };
    list("crds,clusterroles,roles,rolebindings,configmaps", "resourceVersion") + &list("plugins", "generation")
}
