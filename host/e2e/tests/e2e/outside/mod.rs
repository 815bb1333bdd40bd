//! Plugins that call outside services, in the real host.

mod cases;
mod faults;
mod gitea;
mod metacontroller;
mod previews;
mod reads;
mod rights;
mod sends;
mod vault;

use tenon_core::json::merged;
use tenon_e2e::puppet::{config_map, secret, with_metadata, write};
use tenon_e2e::{Value, World, json, repository};
use tenon_testkit::Project;

/// An endpoint that allows every GET as a read, and every POST and DELETE as a send.
fn endpoint(name: &str, url: &str, more: Value) -> Value {
    merged(&json!({"name": name, "url": url, "read": ["GET /**"], "send": ["POST /**", "DELETE /**"]}), &more)
}

/// The spec of a puppet that has these endpoints, and may write ConfigMaps and Secrets.
fn spec(endpoints: Value) -> Value {
    json!({"endpoints": endpoints, "grants": [write("", "ConfigMap"), write("", "Secret")]})
}

/// A script that reads a path, and keeps the body in a ConfigMap that has the object's name.
fn copy(endpoint: &str, path: &str) -> Value {
    let copy = config_map("$self/metadata/name", json!({"text": "$reply/text"}));
    json!([["read", [endpoint, format!("GET {path}")], "reply"], ["apply", copy]])
}

fn put_host_secret(world: &World, name: &str, data: Value) {
    world.apply(with_metadata(secret(name, data), json!({"namespace": world.host_namespace})));
}

/// Sets an example up in a cluster of its own as its README says, with `changes` merged into its one endpoint.
fn install_example(name: &str, changes: Value) -> World {
    let folder = repository().join("examples").join(name);
    let module = Project::build(&folder).unwrap();
    let world = World::alone(&[folder.join("crds")]);
    world.tenon(&["install"]).ok();
    world.kubectl(&["delete", "plugins", "--all"]).ok();
    world.store_module(name, &std::fs::read(module).unwrap());
    let mut plugin = tenon_testkit::case::read_objects(&folder.join("plugin.yaml")).unwrap().remove(0);
    tenon_core::json::merge(&mut plugin["spec"]["endpoints"][0], &changes);
    world.apply(plugin);
    world
}
