//! `tenon push --dry-run`: prints the ConfigMap and the Plugin as manifests, for Git.

use serde_json::{Value, json};
use tenon_core::spec::API_VERSION;
use tenon_core::{json, manifest};

use crate::installed::Installed;
use crate::output::{Output, print, print_json};

/// Prints both objects. `patch` is what a real push would merge into the spec.
///
/// The Plugin comes first, so that a digest which is added to it is in force before the new module arrives.
pub fn show(installed: &Installed, config_map: Value, patch: &Value, digest: &str, output: &Output) {
    let live = installed.object.value();
    // The annotations are left out, since they are the host's notes and those of the tool that applied the Plugin.
    let mut metadata = json!({"name": installed.plugin.name, "labels": live["metadata"]["labels"]});
    json::drop_nulls(&mut metadata);
    let spec = json::merged(&live["spec"], patch);
    let plugin = json!({"apiVersion": API_VERSION, "kind": "Plugin", "metadata": metadata, "spec": spec});
    if output.is_json() {
        print_json(&json!({"apiVersion": "v1", "kind": "List", "items": [plugin, config_map]}));
    } else {
        print(format!("{}---\n{}", manifest::to_yaml(&plugin), manifest::to_yaml(&config_map)));
    }
    if installed.plugin.spec.module.digest.is_none() {
        eprintln!("So that the module and the config change together, add this to the Plugin's spec:");
        eprintln!("  module: {{digest: \"{digest}\"}}");
    }
}
