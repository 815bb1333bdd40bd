//! `tenon push --dry-run`: prints the ConfigMaps and the Plugin as manifests, for Git.

use serde_json::{Value, json};
use tenon_core::spec::API_VERSION;
use tenon_core::{json, manifest};

use crate::config_maps::ConfigMaps;
use crate::installed::Installed;
use crate::output::{Output, print, print_json};

/// Prints all the objects. `patch` is what a real push would merge into the spec.
///
/// The Plugin comes first, so that a digest which is added to it is in force before the new module arrives.
pub fn show(installed: &Installed, config_maps: ConfigMaps, patch: &Value, digest: &str, output: &Output) {
    let live = installed.object.value();
    // The annotations are left out, since they are the host's notes and those of the tool that applied the Plugin.
    let mut metadata = json!({"name": installed.plugin.name, "labels": live["metadata"]["labels"]});
    json::drop_nulls(&mut metadata);
    let mut spec = json::merged(&live["spec"], patch);
    // A Git tool takes a while to apply all the parts, and must not take the Plugin for up to date meanwhile.
    if config_maps.is_split() {
        json::merge(&mut spec, &json!({"module": {"digest": digest}}));
    }
    let lacks_digest = spec["module"]["digest"].is_null();
    let plugin = json!({"apiVersion": API_VERSION, "kind": "Plugin", "metadata": metadata, "spec": spec});
    let items: Vec<_> = [plugin].into_iter().chain(config_maps.into_manifests()).collect();
    if output.is_json() {
        print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
    } else {
        print(items.iter().map(manifest::to_yaml).collect::<Vec<_>>().join("---\n"));
    }
    if lacks_digest {
        eprintln!("So that the module and the config change together, add this to the Plugin's spec:");
        eprintln!("  module: {{digest: \"{digest}\"}}");
    }
}
