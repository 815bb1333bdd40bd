//! What a package says of itself. A package may come from anyone, so reading one checks all of it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Plugin;
use crate::json::text;
use crate::k8s::target::is_dns_name;
use crate::message::{clip, quote};
use crate::spec::API_VERSION;
use crate::spec::protected::is_protected;
use crate::units::show_bytes;

/// The name of the component's custom section that holds the description.
pub const SECTION: &str = "tenon-package";
const FORMAT: u64 = 1;
const MAX_BYTES: usize = 4 << 20;
const MAX_CRDS: usize = 64;
const VERSION_BYTES: usize = 64;

/// A checked description.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// The author's name for this release.
    pub version: String,
    /// The Plugin that the author suggests.
    pub plugin: Plugin,
    /// Its `spec` as the author wrote it, with no defaults filled in.
    pub spec: Value,
    /// The CRDs, each with nothing but its name and its `spec`.
    pub crds: Vec<Value>,
}

/// The section's JSON.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u64,
    version: String,
    plugin: Value,
    crds: Vec<Value>,
}

impl Description {
    /// Describes the plugin of `manifest`. Of the CRDs, it keeps those in the API groups that the plugin uses.
    pub fn new(version: &str, manifest: &Value, crds: &[Value]) -> Result<Self, String> {
        let plugin = Plugin::from_manifest(manifest)?;
        let crds = crds.iter().filter(|crd| may_define(&plugin, text(&crd["spec"]["group"]))).cloned().collect();
        let made = Self::check(Stored { format: FORMAT, version: version.into(), plugin: manifest.clone(), crds })?;
        Self::parse(&made.to_bytes())
    }

    /// Reads the content of the section.
    pub fn parse(section: &[u8]) -> Result<Self, String> {
        if section.len() > MAX_BYTES {
            return Err(format!("it is larger than {}: shorten the CRDs or the config", show_bytes(MAX_BYTES)));
        }
        let damaged = |error: serde_json::Error| {
            format!("it is damaged ({}): get the file again, or build it again", clip(&error.to_string(), 200))
        };
        let value: Value = serde_json::from_slice(section).map_err(damaged)?;
        if let Some(format) = value["format"].as_u64().filter(|format| *format != FORMAT) {
            return Err(format!("it has the format {format}, and this tenon reads {FORMAT}: upgrade tenon"));
        }
        Self::check(serde_json::from_value(value).map_err(damaged)?)
    }

    fn check(Stored { version, plugin: manifest, crds, .. }: Stored) -> Result<Self, String> {
        let is_plain = |character: char| character.is_ascii_alphanumeric() || ".+-_".contains(character);
        if version.is_empty() || version.len() > VERSION_BYTES || !version.chars().all(is_plain) {
            return Err(format!("the version {} must be up to 64 letters, digits and .+-_", quote(&version)));
        }
        if crds.len() > MAX_CRDS {
            return Err(format!("it has more than {MAX_CRDS} CRDs: leave some out"));
        }
        let plugin = Plugin::from_manifest(&manifest).map_err(|cause| clip(&cause, 700))?;
        let crds = crds.iter().map(|crd| checked_crd(&plugin, crd)).collect::<Result<Vec<_>, _>>()?;
        let name = |index: usize| &crds[index]["metadata"]["name"];
        if let Some(index) = (0..crds.len()).find(|index| (0..*index).any(|earlier| name(earlier) == name(*index))) {
            return Err(format!("it has the CRD {} twice: keep one", name(index)));
        }
        Ok(Self { version, plugin, spec: manifest["spec"].clone(), crds })
    }

    /// The content of the section. The same description always gives the same bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let plugin = json!({"apiVersion": API_VERSION, "kind": "Plugin", "metadata": {"name": self.plugin.name}, "spec": self.spec});
        let stored = Stored { format: FORMAT, version: self.version.clone(), plugin, crds: self.crds.clone() };
        json!(stored).to_string().into_bytes()
    }
}

/// Kubernetes keeps the groups under `k8s.io` and `kubernetes.io` for its own APIs.
fn may_define(plugin: &Plugin, group: &str) -> bool {
    let is_reserved = [".k8s.io", ".kubernetes.io"].iter().any(|domain| format!(".{group}").ends_with(domain));
    !is_reserved && !is_protected(group) && plugin.spec.kinds().iter().any(|kind| kind.group == group)
}

fn checked_crd(plugin: &Plugin, crd: &Value) -> Result<Value, String> {
    let (name, spec) = (text(&crd["metadata"]["name"]), &crd["spec"]);
    let (plural, group) = (text(&spec["names"]["plural"]), text(&spec["group"]));
    let problem = if !is_dns_name(name) || plural.contains('.') || name != format!("{plural}.{group}") {
        "must be named by its plural and its group"
    } else if !may_define(plugin, group) {
        "is in a protected API group, or in one that the plugin does not use: leave it out"
    } else if spec["conversion"]["strategy"] == "Webhook" {
        "has a conversion webhook, which would send objects to an address of the package's choice: install it apart"
    } else {
        let metadata = json!({"name": name});
        return Ok(
            json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec}),
        );
    };
    Err(format!("the CRD {} {problem}", quote(name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::merged;

    fn crd(group: &str) -> Value {
        let metadata = json!({"name": format!("things.{group}"), "labels": {"a": "b"}});
        json!({"metadata": metadata, "spec": {"group": group, "names": {"plural": "things"}}})
    }

    fn described() -> Description {
        let grants = json!([{"apiGroup": "tenon.dev", "kind": "Plugin", "access": "read"}]);
        let spec = json!({"reconciles": [{"apiVersion": "a.io/v1", "kind": "Thing"}], "grants": grants});
        let manifest = json!({"apiVersion": API_VERSION, "kind": "Plugin", "metadata": {"name": "p"}, "spec": spec});
        Description::new("1.0.0", &manifest, &["a.io", "unused.io", "tenon.dev"].map(crd)).unwrap()
    }

    #[test]
    fn a_description_holds_only_the_crds_that_its_plugin_uses_and_may_define() {
        let kept: Vec<_> = described().crds.iter().map(|crd| crd["metadata"].clone()).collect();
        assert_eq!(kept, [json!({"name": "things.a.io"})]);
    }

    #[test]
    fn each_fault_of_a_description_is_named() {
        let sound: Value = serde_json::from_slice(&described().to_bytes()).unwrap();
        let protected = json!([{"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "access": "write"}]);
        let hooked = merged(&crd("a.io"), &json!({"spec": {"conversion": {"strategy": "Webhook"}}}));
        for (change, expected) in [
            (json!({"format": 2, "crds": "otherwise"}), "upgrade tenon"),
            (json!({"crds": null}), "damaged"),
            (json!({"version": "1\u{1b}[2J"}), "the version"),
            (json!({"version": "1".repeat(MAX_BYTES)}), "larger than 4"),
            (json!({"plugin": {"spec": {"grants": protected}}}), "no plugin may write ClusterRole"),
            (json!({"crds": [crd("tenon.dev")]}), "protected API group"),
            (json!({"crds": [crd("unused.io")]}), "does not use"),
            (
                json!({"crds": [merged(&crd("a.io"), &json!({"metadata": {"name": "plugins.tenon.dev"}}))]}),
                "must be named",
            ),
            (json!({"crds": [hooked]}), "conversion webhook"),
            (json!({"crds": [crd("a.io"), crd("a.io")]}), "twice"),
            (json!({"crds": vec![crd("a.io"); 65]}), "more than 64"),
        ] {
            let refusal = Description::parse(merged(&sound, &change).to_string().as_bytes()).unwrap_err();
            assert!(refusal.contains(expected), "{refusal}");
        }
        assert!(Description::parse(&described().to_bytes()[..50]).unwrap_err().contains("damaged"));
    }
}
