//! The Plugin object. The doc comments here become the CRD's descriptions.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::k8s::target::is_dns_label;
use crate::message::quote;
use crate::spec::delegates::Delegates;
use crate::spec::endpoint::Endpoint;
use crate::spec::fields::{KIND, NAMESPACE_GLOB, check_exclusions, is_default};
use crate::spec::module::ModuleSpec;
use crate::spec::namespaces::Scope;
use crate::spec::protected::{DELEGABLE_NEEDS, is_delegable, is_protected};
use crate::spec::reconciles::Reconciles;
use crate::spec::rollout::RolloutSpec;
use crate::spec::verify::Verify;
use crate::{Kind, Object, Resource, units};

/// The `apiVersion` of a Plugin object.
pub const API_VERSION: &str = "tenon.dev/v1";
/// The highest `limits.timeout`.
pub const MAX_TIMEOUT: Duration = Duration::from_secs(60);
/// The highest `limits.memory`, in bytes.
pub const MAX_MEMORY: usize = 1 << 30;

/// A Plugin object that has been parsed and checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Plugin {
    /// Its `metadata.name`.
    pub name: String,
    /// Its `spec`.
    pub spec: Spec,
}

/// What a plugin reconciles, what it may touch, and how it is configured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    /// The kinds whose objects the plugin is run for.
    #[schemars(length(min = 1, max = 16))]
    pub reconciles: Vec<Reconciles>,
    /// All that the plugin may read or write besides the reconciled object. Grants are a union.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub grants: Vec<Grant>,
    /// The most that the plugin may hand out in Roles and bindings. A write grant on those kinds needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delegates: Option<Delegates>,
    /// The outside services that the plugin may call over HTTP.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub endpoints: Vec<Endpoint>,
    /// Any JSON object. It is handed to every call.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "Map::is_empty")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub config: Map<String, Value>,
    /// The limits of one run.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub limits: Limits,
    /// Which module this spec is meant for. Left out, it is whichever the source holds.
    #[serde(default, deserialize_with = "null_as_empty", skip_serializing_if = "ModuleSpec::is_empty")]
    pub module: ModuleSpec,
    /// A component in an OCI registry, by tag or digest. It takes the place of the ConfigMap and the bundled module.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub image: Option<String>,
    /// A docker-registry Secret in the host's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern("^[a-z0-9][a-z0-9.-]*$"))]
    pub image_pull_secret: Option<String>,
    /// If set, a module is accepted only from image, and only with a signature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// How a new revision takes over.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub rollout: RolloutSpec,
    /// Stops every run. Nothing is deleted, and finalizers stay.
    #[serde(default, skip_serializing_if = "is_default")]
    pub suspend: bool,
}

/// The right to read, patch or write objects of one kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Grant {
    /// The API group. Empty is the core group.
    #[serde(default)]
    #[schemars(length(max = 253), pattern(r"^([a-z0-9][a-z0-9.-]*)?$"))]
    pub api_group: String,
    /// The kind, such as Secret.
    #[schemars(length(max = 63), pattern(KIND))]
    pub kind: String,
    /// read, patch or write. Each includes those before it.
    pub access: Access,
    /// Whether existing objects that no other controller owns may be taken over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopt: bool,
    /// The namespaces covered. A trailing * globs, and a leading ! excludes. Left out, it is the reconciled object's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), inner(length(max = 64), pattern(NAMESPACE_GLOB)))]
    pub namespaces: Option<Vec<String>>,
    /// The object names covered. Left out, it is all of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), inner(length(min = 1, max = 253)))]
    pub names: Option<Vec<String>>,
}

/// How much a grant allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Get, list and watch.
    Read,
    /// Also change fields of objects that exist.
    Patch,
    /// Also create, own and delete objects.
    Write,
}

/// The limits of one run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// Guest time, at most 60s. Waiting for a read does not count.
    #[schemars(length(max = 16), pattern(r"^([0-9]+(ms|s|m))+$"))]
    pub timeout: String,
    /// Guest memory, at most 1Gi.
    #[schemars(length(max = 16), pattern(r"^[1-9][0-9]*(Ki|Mi|Gi|k|M|G)$"))]
    pub memory: String,
    /// How many children one run may prune. A run that would prune more prunes none. Left out, there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1_000_000))]
    pub max_prunes: Option<u32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: "2s".into(), memory: "64Mi".into(), max_prunes: None }
    }
}

impl Limits {
    /// The time and the bytes of memory.
    pub fn parse(&self) -> Result<(Duration, usize), String> {
        let timeout = units::duration(&self.timeout).map_err(|cause| format!("spec.limits.timeout: {cause}"))?;
        let memory = units::bytes(&self.memory).map_err(|cause| format!("spec.limits.memory: {cause}"))?;
        if timeout.is_zero() || timeout > MAX_TIMEOUT {
            return Err("spec.limits.timeout must be above 0 and at most 60s".into());
        }
        if memory == 0 || memory > MAX_MEMORY {
            return Err("spec.limits.memory must be above 0 and at most 1Gi".into());
        }
        Ok((timeout, memory))
    }
}

/// A server-side apply that takes the last key out of a map leaves null in its place.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl Plugin {
    /// The same rights and limits, for another revision.
    pub fn behaving(&self, behaviour: &Behaviour) -> Self {
        let Behaviour { config, reconciles } = behaviour.clone();
        Self { name: self.name.clone(), spec: Spec { config, reconciles, ..self.spec.clone() } }
    }

    /// Reads a Plugin object, and checks what the CRD checks, since files and old CRDs do not.
    pub fn from_manifest(manifest: &Value) -> Result<Self, String> {
        let plugin = Self::parse(manifest)?;
        plugin.spec.validate_candidate().map(|()| plugin)
    }

    /// Leaves `reconciles` unchecked: a bad one is only a candidate, and the active revision goes on under these grants.
    pub(super) fn parse(manifest: &Value) -> Result<Self, String> {
        if manifest["apiVersion"] != API_VERSION || manifest["kind"] != "Plugin" {
            return Err(format!("this is not a Plugin: it needs apiVersion: {API_VERSION} and kind: Plugin"));
        }
        let name = crate::json::text(&manifest["metadata"]["name"]);
        if !is_dns_label(name) {
            return Err(format!("metadata.name {} must be a DNS label: up to 63 of a-z, 0-9 and -", quote(name)));
        }
        let spec: Spec = serde_path_to_error::deserialize(&manifest["spec"])
            .map_err(|error| format!("spec.{}: {}", error.path(), error.inner()).replace("spec..:", "spec:"))?;
        spec.validate()?;
        Ok(Self { name: name.into(), spec })
    }
}

impl Spec {
    fn validate(&self) -> Result<(), String> {
        for (index, grant) in self.grants.iter().enumerate() {
            if grant.access > Access::Read && is_delegable(&grant.api_group, &grant.kind) {
                if grant.access != Access::Write || grant.adopt || self.delegates.is_none() {
                    return Err(format!("spec.grants[{index}]: {DELEGABLE_NEEDS}"));
                }
            } else if grant.access > Access::Read && is_protected(&grant.api_group) {
                return Err(format!(
                    "spec.grants[{index}]: no plugin may write {} in {}: use access: read",
                    grant.kind, grant.api_group
                ));
            }
            if grant.api_group.contains('/') || grant.api_group == "v1" {
                return Err(format!(
                    "spec.grants[{index}]: apiGroup takes no version: write apps, or \"\" for the core group"
                ));
            }
            check_exclusions(grant.namespaces.as_deref()).map_err(|cause| format!("spec.grants[{index}]: {cause}"))?;
            if grant.adopt && grant.access != Access::Write {
                return Err(format!("spec.grants[{index}]: adopt needs access: write"));
            }
        }
        self.delegates.iter().try_for_each(Delegates::validate)?;
        Endpoint::validate_all(&self.endpoints)?;
        self.module.validate(self.image.is_some())?;
        self.verify.iter().try_for_each(Verify::validate)?;
        self.limits.parse().map(drop)
    }

    /// Checks the parts that only a candidate depends on. A mistake in those does not stop the active revision.
    pub fn validate_candidate(&self) -> Result<(), String> {
        self.behaviour().validate()?;
        self.rollout.in_steps().map(drop)
    }

    /// The kinds that may hold children, each once.
    pub fn writable_kinds(&self) -> BTreeSet<Kind> {
        let writable = self.grants.iter().filter(|grant| grant.access == Access::Write);
        writable.map(|grant| Kind::any_version(&grant.api_group, &grant.kind)).collect()
    }

    /// Where a grant on a namespaced kind can reach, whichever object is reconciled.
    pub fn scope_of_grant(&self, grant: &Grant) -> Scope {
        Scope::of_list(grant.namespaces.as_deref(), || self.reconciles.iter().map(Reconciles::scope).collect())
    }

    /// Where the plugin can meet objects of a namespaced kind, as parents or under a grant.
    pub fn scope_of(&self, group: &str, kind: &str) -> Scope {
        let granted = self.grants.iter().filter(|grant| grant.api_group == group && grant.kind == kind);
        let reconciled = self.reconciles.iter().filter(|rule| rule.any_version() == Kind::any_version(group, kind));
        reconciled.map(Reconciles::scope).chain(granted.map(|grant| self.scope_of_grant(grant))).collect()
    }

    /// [`Self::scope_of`] for each of [`Self::kinds`].
    pub fn scopes(&self) -> BTreeMap<Kind, Scope> {
        self.kinds().into_iter().map(|kind| (kind.clone(), self.scope_of(&kind.group, &kind.kind))).collect()
    }

    /// The kinds that it reconciles or has a grant on, each once.
    pub fn kinds(&self) -> BTreeSet<Kind> {
        let granted = self.grants.iter().map(|grant| Kind::any_version(&grant.api_group, &grant.kind));
        self.reconciles.iter().map(Reconciles::any_version).chain(granted).collect()
    }

    /// Says why `reconciles` does not select an object of one of its kinds.
    pub fn why_not_selected(&self, resource: &Resource, object: &Object) -> Option<String> {
        self.reconciles.iter().find_map(|rule| rule.why_not(resource, object))
    }

    /// The parts that belong to a revision.
    pub fn behaviour(&self) -> Behaviour {
        Behaviour { config: self.config.clone(), reconciles: self.reconciles.clone() }
    }
}

/// The parts of a spec that change what a module does. Grants, delegates, endpoints and limits are not among them,
/// and take effect at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Behaviour {
    /// The `config` of the spec.
    pub config: Map<String, Value>,
    /// The `reconciles` of the spec.
    pub reconciles: Vec<Reconciles>,
}

impl Behaviour {
    /// Checks `reconciles`, and names the entry at fault.
    pub fn validate(&self) -> Result<(), String> {
        if self.reconciles.is_empty() {
            return Err("spec.reconciles needs at least one kind".into());
        }
        for (index, rule) in self.reconciles.iter().enumerate() {
            let at = |cause: String| format!("spec.reconciles[{index}]: {cause}");
            rule.validate().map_err(at)?;
            if self.reconciles[..index].iter().any(|other| other.any_version() == rule.any_version()) {
                return Err(at(format!("{} is listed twice: keep one entry", rule.kind)));
            }
        }
        Ok(())
    }

    /// One line with sorted keys. Revision ids are made from it, so a new field must be left out while it is unset.
    pub fn canonical(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The id of the revision that this makes with the module of that digest.
    pub fn revision(&self, digest: &str) -> String {
        crate::hash::fingerprint(&[digest, &self.canonical()])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(extra: Value) -> Result<Plugin, String> {
        let spec = crate::json::merged(&json!({"reconciles": [{"apiVersion": "a.io/v1", "kind": "A"}]}), &extra);
        Plugin::from_manifest(
            &json!({"apiVersion": API_VERSION, "kind": "Plugin", "metadata": {"name": "p"}, "spec": spec}),
        )
    }

    #[test]
    fn a_bad_spec_is_refused_by_path() {
        let rbac = |kind, access, adopt| json!([{"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "access": access, "adopt": adopt}]);
        for (extra, expected) in [
            (json!({"grants": rbac("ClusterRole", "write", false), "delegates": {}}), "grants[0]: no plugin may write"),
            (json!({"grants": rbac("Role", "write", false)}), "needs spec.delegates"),
            (json!({"grants": rbac("Role", "patch", false), "delegates": {}}), "takes access: write"),
            (json!({"grants": rbac("RoleBinding", "write", true), "delegates": {}}), "with no adopt"),
            (json!({"grants": [{"kind": "Secret", "acess": "read"}]}), "unknown field `acess`"),
            (json!({"limits": {"timeout": "5m"}}), "at most 60s"),
            (
                json!({"grants": [{"kind": "Pod", "access": "read", "namespaces": ["!*-system"]}]}),
                "excludes no namespace",
            ),
            (json!({"reconciles": []}), "at least one"),
            (json!({"module": {"digest": "0".repeat(64)}}), "must be sha256: and"),
            (json!({"module": {"configMap": "../a"}}), "spec.module.configMap"),
            (json!({"module": {"configMap": "a"}, "image": "a.io/b"}), "two sources"),
        ] {
            let refusal = read(extra).unwrap_err();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }

    #[test]
    fn a_grant_that_names_no_namespaces_has_the_scope_of_reconciles() {
        let reconciles = json!([{"apiVersion": "a.io/v1", "kind": "A", "namespaces": ["a", "b"]}]);
        let grant = |kind, namespaces| json!({"kind": kind, "access": "read", "namespaces": namespaces});
        let grants = [grant("Secret", json!(null)), grant("Secret", json!(["c"])), grant("Pod", json!(["c*"]))];
        let spec = read(json!({"reconciles": reconciles, "grants": grants})).unwrap().spec;
        assert_eq!(spec.scope_of("", "Secret"), ["a", "b", "c"].map(Scope::only).into_iter().collect());
        assert_eq!((spec.scope_of("", "Pod"), spec.scope_of("", "Node")), (Scope::Everywhere, Scope::NOWHERE));
        assert_eq!(read(json!({"grants": grants})).unwrap().spec.scope_of("", "Secret"), Scope::Everywhere);
    }

    #[test]
    fn a_revision_follows_config_but_not_grants_or_limits() {
        let revision = |extra| read(extra).unwrap().spec.behaviour().revision("sha256:0");
        assert_ne!(revision(json!({})), revision(json!({"config": {"a": 1}})));
        let granted = json!({"grants": [{"kind": "Secret", "access": "read"}], "limits": {"timeout": "1s"}});
        assert_eq!(revision(json!({})), revision(granted));
    }
}
