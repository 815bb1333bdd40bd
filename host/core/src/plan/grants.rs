//! What one plugin may do on behalf of one reconciled object. Every access check is here.

use std::sync::Arc;

use crate::k8s::target::{is_dns_label, is_object_name};
use crate::manifest::to_yaml;
use crate::message::quote;
use crate::spec::namespaces::{effective_namespace, matches_namespace};
use crate::spec::protected::{is_delegable, is_protected};
use crate::spec::{Access, Grant, Scope};
use crate::{Fault, Kind, Object, Plugin, Reason, Resource, Target};

/// Whether no plugin may see this object, as a parent or otherwise.
pub fn is_off_limits(host_namespace: &str, resource: &Resource, object: &Object) -> bool {
    object.is_token_secret || effective_namespace(resource, &object.namespace, &object.name) == Some(host_namespace)
}

/// The fault for a read or a write of a service-account token Secret.
pub fn token_refusal(target: &Target) -> Fault {
    Reason::Forbidden.because(format!("{target} is a token Secret, which no plugin may touch: use an ordinary Secret"))
}

/// A Plugin's grants, as they apply while it reconciles one object.
#[derive(Clone, Copy)]
pub struct Rights<'a> {
    /// The Plugin whose grants these are.
    pub plugin: &'a Plugin,
    /// The host's own namespace, which no grant reaches.
    pub host_namespace: &'a str,
    /// The reconciled object. A grant that names no namespace covers only the namespace of this one.
    pub parent: &'a Target,
}

impl Rights<'_> {
    /// Validates a name and namespace that came from the plugin.
    pub fn locate(&self, resource: &Arc<Resource>, namespace: Option<&str>, name: &str) -> Result<Target, Fault> {
        if !is_object_name(name) {
            let rule = "use up to 253 letters, digits, '-' and '.'";
            return Err(Reason::InvalidPlan.because(format!(
                "{} is not a name for a {}: {rule}",
                quote(name),
                resource.kind
            )));
        }
        Ok(resource.target(self.namespace(resource, namespace)?, name))
    }

    fn namespace<'n>(&'n self, resource: &Resource, stated: Option<&'n str>) -> Result<&'n str, Fault> {
        let problem = match stated {
            _ if !resource.namespaced => return Ok(""),
            Some(namespace) if is_dns_label(namespace) => return Ok(namespace),
            None if !self.parent.namespace.is_empty() => return Ok(&self.parent.namespace),
            Some(namespace) => format!("{} is not a namespace: use up to 63 of a-z, 0-9 and '-'", quote(namespace)),
            None => {
                format!("{} has no namespace to lend to a {}: the plugin must name one", self.parent, resource.kind)
            }
        };
        Err(Reason::InvalidPlan.because(problem))
    }

    /// Refuses a kind that no grant names, before the cluster is asked about it. The advice covers the namespace
    /// and the name that the plugin has stated, so that following it once is enough.
    pub fn require_kind(&self, access: Access, kind: &Kind, namespace: Option<&str>, name: &str) -> Result<(), Fault> {
        let is_own_kind = access == Access::Read && self.parent.resource.is(&kind.group, &kind.kind);
        if is_own_kind || self.grants(access, &kind.group, &kind.kind).next().is_some() {
            return Ok(());
        }
        let changes_a_namespace = access > Access::Read && kind.group.is_empty() && kind.kind == "Namespace";
        let namespace = if changes_a_namespace { Some(name) } else { namespace };
        let namespace = namespace.filter(|namespace| *namespace == "*" || is_dns_label(namespace));
        Err(self.refusal(access, &kind.group, &kind.kind, namespace, &kind.kind))
    }

    /// Refuses an access that no grant allows, with the grant to add. A plugin may always read its own object.
    pub fn require(&self, access: Access, target: &Target) -> Result<(), Fault> {
        if (access == Access::Read && target == self.parent) || self.allows(access, target) {
            return Ok(());
        }
        let namespace = effective_namespace(&target.resource, &target.namespace, &target.name);
        Err(self.refusal(access, target.resource.group(), &target.resource.kind, namespace, &target.to_string()))
    }

    /// The namespace to list, or `None` for every granted one.
    pub fn list_scope(&self, resource: &Resource, stated: Option<&str>) -> Result<Option<String>, Fault> {
        let everywhere = stated == Some("*") || !resource.namespaced;
        let namespace = if everywhere { None } else { Some(self.namespace(resource, stated)?) };
        let mut grants = self.grants(Access::Read, resource.group(), &resource.kind);
        if grants.any(|grant| namespace.is_none_or(|namespace| self.reaches(grant, Access::Read, resource, namespace)))
        {
            return Ok(namespace.map(str::to_owned));
        }
        let subject = format!("the list of {}", resource.plural);
        let namespace = namespace.or(resource.namespaced.then_some("*"));
        Err(self.refusal(Access::Read, resource.group(), &resource.kind, namespace, &subject))
    }

    /// Where to look for the objects of a kind to which the grants give this access.
    pub fn scope(&self, access: Access, resource: &Resource) -> Scope {
        let of_grant =
            |grant: &Grant| Scope::of_list(grant.namespaces.as_deref(), || Scope::only(&self.parent.namespace));
        let scope: Scope = self.grants(access, resource.group(), &resource.kind).map(of_grant).collect();
        scope.without(|namespace| namespace == self.host_namespace).for_kind(resource)
    }

    /// Whether some grant gives this access to the object.
    pub fn allows(&self, access: Access, target: &Target) -> bool {
        self.covering(access, target).next().is_some()
    }

    /// Whether a grant with `adopt` lets the plugin take over the object if it already exists.
    pub fn adopts(&self, target: &Target) -> bool {
        self.covering(Access::Write, target).any(|grant| grant.adopt)
    }

    fn grants<'s>(&'s self, access: Access, group: &'s str, kind: &'s str) -> impl Iterator<Item = &'s Grant> {
        let is_delegated = self.plugin.spec.delegates.is_some() && is_delegable(group, kind);
        let is_open = access == Access::Read || !is_protected(group) || is_delegated;
        let grants = self.plugin.spec.grants.iter();
        grants.filter(move |grant| is_open && grant.access >= access && grant.api_group == group && grant.kind == kind)
    }

    fn covering<'s>(&'s self, access: Access, target: &'s Target) -> impl Iterator<Item = &'s Grant> {
        let Target { resource, namespace, name } = target;
        self.grants(access, resource.group(), &resource.kind).filter(move |grant| {
            effective_namespace(resource, namespace, name)
                .is_none_or(|namespace| self.reaches(grant, access, resource, namespace))
                && grant.names.as_ref().is_none_or(|names| names.contains(name))
        })
    }

    fn reaches(&self, grant: &Grant, access: Access, resource: &Resource, namespace: &str) -> bool {
        let parent = self.parent;
        let by_default = match resource.namespaced {
            true => namespace == parent.namespace,
            // Of the kind Namespace itself, a plugin may read all, and change only that of its own object.
            false => {
                access == Access::Read
                    || effective_namespace(&parent.resource, &parent.namespace, &parent.name) == Some(namespace)
            }
        };
        namespace != self.host_namespace && matches_namespace(grant.namespaces.as_deref(), namespace, by_default)
    }

    fn refusal(&self, access: Access, group: &str, kind: &str, namespace: Option<&str>, subject: &str) -> Fault {
        let verb = format!("{access:?}").to_lowercase();
        let advice = if namespace == Some(self.host_namespace) {
            "the host's namespace is closed to every plugin, so use another".to_owned()
        } else if access > Access::Read
            && is_protected(group)
            && !(access == Access::Write && is_delegable(group, kind))
        {
            format!("no grant allows that in {group}, so take it out of the plan")
        } else {
            let elsewhere = namespace.filter(|namespace| *namespace != self.parent.namespace);
            // Unless they are quoted, `*`, `no` and `123` are not text in YAML.
            let scope = elsewhere.map(|namespace| format!(", namespaces: [{}]", to_yaml(&namespace).trim()));
            let scope = scope.unwrap_or_default();
            let lacks_delegates = access > Access::Read && is_protected(group) && self.plugin.spec.delegates.is_none();
            let also = if lacks_delegates { ", and say in its delegates what it may hand out" } else { "" };
            format!(
                "to allow it, add {{apiGroup: \"{group}\", kind: {kind}, access: {verb}{scope}}} to the Plugin's grants{also}"
            )
        };
        Reason::Forbidden.because(format!("plugin {} may not {verb} {subject}: {advice}", self.plugin.name))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Scene, resource, secrets};

    #[test]
    fn grants_are_a_union_bounded_by_access_namespace_and_name() {
        let scene = Scene::granted(json!([
            {"kind": "Secret", "access": "patch"},
            {"kind": "Secret", "access": "write", "namespaces": ["stack-*"], "names": ["one"]},
            {"kind": "Secret", "access": "read", "namespaces": ["tenon-*"]},
        ]));
        for (access, namespace, name, expected) in [
            (Access::Read, "shop", "any", true),
            (Access::Patch, "shop", "any", true),
            (Access::Write, "shop", "one", false),
            (Access::Write, "stack-a", "one", true),
            (Access::Read, "stack-a", "two", false),
            (Access::Read, "other", "one", false),
            (Access::Read, "tenon-other", "any", true),
            (Access::Read, "tenon-system", "any", false),
        ] {
            assert_eq!(
                scene.rights().allows(access, &secrets().target(namespace, name)),
                expected,
                "{access:?} {namespace}/{name}"
            );
        }
    }

    #[test]
    fn a_plugin_sees_its_own_object_and_no_other() {
        let scene = Scene::granted(json!([]));
        assert!(scene.rights().require(Access::Read, &scene.target).is_ok());
        assert!(scene.rights().require(Access::Read, &scene.target.resource.target("shop", "other")).is_err());
        assert!(scene.rights().list_scope(&scene.target.resource, None).is_err());
    }

    #[test]
    fn a_refusal_gives_the_grant_to_add() {
        let scene = Scene::granted(json!([]));
        let refusal = scene.rights().require(Access::Read, &secrets().target("sso", "a")).unwrap_err();
        assert!(
            refusal.message.contains(r#"{apiGroup: "", kind: Secret, access: read, namespaces: [sso]}"#),
            "{refusal}"
        );
    }

    #[test]
    fn the_grant_in_a_refusal_is_yaml_and_is_enough() {
        for namespace in ["shop", "sso", "no", "123", "*"] {
            let kind = Kind::any_version("", "Secret");
            let refusal = Scene::granted(json!([])).rights().require_kind(Access::Read, &kind, Some(namespace), "a");
            let message = refusal.unwrap_err().message;
            let grant = &message[message.find('{').unwrap()..=message.find('}').unwrap()];
            let scene = Scene::granted(crate::manifest::documents::<serde_json::Value>(grant).unwrap().into());
            assert!(
                scene.rights().allows(Access::Read, &secrets().target(&namespace.replace('*', "any"), "a")),
                "{grant}"
            );
        }
    }

    #[test]
    fn a_grant_on_namespaces_that_names_none_changes_only_the_objects_own() {
        let scene = Scene::granted(json!([{"kind": "Namespace", "access": "write"}]));
        let allows = |access, name| scene.rights().allows(access, &resource("v1", "Namespace", false).target("", name));
        assert_eq!([Access::Read, Access::Patch, Access::Write].map(|it| allows(it, "shop")), [true; 3]);
        assert_eq!(
            [Access::Read, Access::Patch, Access::Write].map(|it| allows(it, "kube-system")),
            [true, false, false]
        );
    }

    #[test]
    fn an_exclusion_narrows_the_other_entries_or_else_the_default() {
        for (namespaces, expected) in [
            (json!(["!kube-*", "*"]), [true, true, false]),
            (json!(["*", "!shop"]), [false, true, true]),
            (json!(["!kube-*"]), [true, false, false]),
            (json!(["!shop"]), [false, false, false]),
        ] {
            let scene = Scene::granted(json!([{"kind": "Secret", "access": "write", "namespaces": namespaces}]));
            let allows = |namespace| scene.rights().allows(Access::Write, &secrets().target(namespace, "a"));
            assert_eq!(["shop", "other", "kube-system"].map(allows), expected, "{namespaces}");
        }
    }

    #[test]
    fn namespaces_also_bound_a_grant_on_namespaces() {
        let scene = Scene::granted(
            json!([{"kind": "Namespace", "access": "write", "namespaces": ["stack-*", "tenon-system"]}]),
        );
        let allows = |name| scene.rights().allows(Access::Write, &resource("v1", "Namespace", false).target("", name));
        assert_eq!([allows("stack-a"), allows("kube-system"), allows("tenon-system")], [true, false, false]);
    }
}
