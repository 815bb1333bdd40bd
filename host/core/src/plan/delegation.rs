//! Checks the Roles and bindings of a plan against the Plugin's `delegates`.
//!
//! Each is parsed strictly and then written back, so the API server gets exactly what was checked.

use std::collections::{BTreeMap, HashMap};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::message::quote;
use crate::plan::content::{Options, invalid};
use crate::plan::step::{Action, Step};
use crate::spec::delegates::{Delegates, PolicyRule, SYSTEM_PREFIX, lists_subject};
use crate::spec::protected::{RBAC, is_delegable};
use crate::{Fault, Object, Plugin, Reason, Target, json};

/// For each binding, its Role and its ServiceAccounts. If those were a stranger's, it would hand out unknown rights.
pub type Prerequisites = BTreeMap<Target, Vec<Target>>;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Role {
    #[serde(default)]
    rules: Vec<PolicyRule>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Binding {
    role_ref: Reference,
    #[serde(default)]
    subjects: Vec<Reference>,
}

/// A binding's role, or one of its subjects.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Reference {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    api_group: String,
    kind: String,
    name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    namespace: String,
}

/// Refuses steps that would hand out more than the Plugin's `delegates`, and fills in the defaults of the others.
///
/// The steps must have passed the grants, which allow no Role or binding without `delegates`.
pub(super) fn check<'s>(steps: impl Iterator<Item = &'s mut Step>, plugin: &Plugin) -> Result<Prerequisites, Fault> {
    let Some(delegates) = &plugin.spec.delegates else { return Ok(Prerequisites::new()) };
    let mut checker = Checker { plugin: &plugin.name, delegates, applied: HashMap::new() };
    let mut bindings = Vec::new();
    for Step { target, action } in steps {
        let (target, resource) = (&*target, &target.resource);
        let is_rbac = is_delegable(resource.group(), &resource.kind);
        let misuse = loose_hold(action);
        if let Some(misuse) = misuse.filter(|_| is_rbac) {
            return Err(checker.refusal(format!("use {misuse} on {target}"), "apply it whole, with no such option"));
        }
        let Action::Apply(object, _) = action else { continue };
        if resource.is_role_binding() {
            bindings.push((target, object));
        } else if is_rbac || resource.is("", "ServiceAccount") {
            if is_rbac {
                rewrite(target, object, |role| checker.role(target, role))?;
            }
            checker
                .applied
                .insert([&resource.kind, &target.namespace, &target.name].map(String::clone), (target, misuse));
        }
    }
    let needs = bindings.into_iter().map(|(target, object)| {
        Ok((target.clone(), rewrite(target, object, |binding| checker.binding(target, binding))?))
    });
    needs.collect()
}

/// Whether an object that is not a child yet may become one. An adopted ServiceAccount could be bound by a later plan.
pub fn may_adopt(target: &Target, plugin: &Plugin) -> bool {
    let resource = &target.resource;
    plugin.spec.delegates.is_none() || !(resource.group() == RBAC || resource.is("", "ServiceAccount"))
}

/// Whether this is a binding whose `roleRef` must change. Kubernetes allows that only by making it again.
pub fn changes_role(target: &Target, planned: &Value, live: &Object) -> bool {
    target.resource.is_role_binding() && planned["roleRef"] != live.field("roleRef")
}

/// Whether a binding could name this object, and the plugin could have made that binding.
pub fn may_be_bound(target: &Target, plugin: &Plugin) -> bool {
    plugin.spec.delegates.is_some() && (target.resource.is(RBAC, "Role") || target.resource.is("", "ServiceAccount"))
}

/// Whether a live binding names this Role or ServiceAccount.
pub fn binds(binding: &Object, Target { resource, namespace, name }: &Target) -> bool {
    let is_it = |reference: &Value| {
        (reference["kind"] == resource.kind && reference["name"] == *name)
            && reference["namespace"].as_str().unwrap_or(&binding.namespace) == namespace
    };
    // A parent may have many bindings, and most can be ruled out with no parsing.
    binding.json().contains(namespace.as_str())
        && (is_it(&binding.field("roleRef")) || json::items(&binding.field("subjects")).iter().any(is_it))
}

/// Names the part of an action that would leave the object's content unchecked, or let it outlive its plan.
fn loose_hold(action: &Action) -> Option<&'static str> {
    match action {
        Action::Keep => Some("keep"),
        Action::Patch(_) => Some("a patch"),
        Action::Apply(_, Options { if_absent: true, .. }) => Some("ifAbsent"),
        Action::Apply(_, Options { retain: true, .. }) => Some("retain"),
        Action::Apply(object, _) if !object["metadata"]["finalizers"].is_null() => Some("finalizers"),
        Action::Apply(..) | Action::Delete => None,
    }
}

/// Parses all of a manifest but its type and metadata, lets `check` see and complete that, and writes it back.
fn rewrite<T: DeserializeOwned + Serialize, R>(
    target: &Target,
    object: &mut Value,
    check: impl FnOnce(&mut T) -> Result<R, Fault>,
) -> Result<R, Fault> {
    let mut content = std::mem::take(json::object_mut(object));
    json::object_mut(object)
        .extend(["apiVersion", "kind", "metadata"].into_iter().filter_map(|key| content.remove_entry(key)));
    let mut parsed: T = serde_path_to_error::deserialize(Value::Object(content))
        .map_err(|error| invalid(format!("{target} is malformed: {error}")))?;
    let checked = check(&mut parsed)?;
    json::merge(object, &json!(parsed));
    Ok(checked)
}

struct Checker<'a> {
    plugin: &'a str,
    delegates: &'a Delegates,
    /// The plan's Roles and ServiceAccounts by kind, namespace and name, each with its [`loose_hold`].
    applied: HashMap<[String; 3], (&'a Target, Option<&'static str>)>,
}

impl Checker<'_> {
    fn role(&self, target: &Target, role: &Role) -> Result<(), Fault> {
        let Some(rule) = role.rules.iter().find(|rule| !self.delegates.covers(rule)) else { return Ok(()) };
        Err(match rule.closed_part() {
            _ if rule.is_incomplete() => invalid(format!("each rule of {target} needs apiGroups, resources and verbs")),
            Some(part) => {
                self.refusal(format!("hand out {part} in {target}"), "no Plugin can allow that, so take it out")
            }
            None => self.unlisted(format!("hand out a rule of {target}"), &in_yaml(rule), "rules"),
        })
    }

    /// Returns the binding's prerequisites.
    fn binding(&self, target: &Target, Binding { role_ref, subjects }: &mut Binding) -> Result<Vec<Target>, Fault> {
        let mut needed = Vec::new();
        let (list, roles) = match target.resource.namespaced {
            true => ("clusterRoles", &self.delegates.cluster_roles),
            false => ("clusterWideRoles", &self.delegates.cluster_wide_roles),
        };
        complete(target, role_ref, RBAC)?;
        let name = quote(&role_ref.name);
        match role_ref.kind.as_str() {
            "ClusterRole" if roles.contains(&role_ref.name) => {}
            "ClusterRole" => {
                return Err(self.unlisted(format!("bind the ClusterRole {name} in {target}"), &name, list));
            }
            "Role" if target.resource.namespaced => needed.push(self.own(target, role_ref, &target.namespace)?),
            kind => return Err(invalid(format!("{target} cannot refer to the kind {}: use ClusterRole", quote(kind)))),
        }
        for subject in subjects {
            if subject.kind != "ServiceAccount" {
                complete(target, subject, RBAC)?;
                self.person(target, subject)?;
                continue;
            }
            let namespace = Some(std::mem::take(&mut subject.namespace)).filter(|stated| !stated.is_empty());
            complete(target, subject, "")?;
            subject.namespace = namespace.unwrap_or_else(|| target.namespace.clone());
            if subject.namespace.is_empty() {
                let name = quote(&subject.name);
                return Err(invalid(format!("in {target}, the ServiceAccount {name} has no namespace: state it")));
            }
            needed.push(self.own(target, subject, &subject.namespace)?);
        }
        Ok(needed)
    }

    fn person(&self, binding: &Target, subject: &Reference) -> Result<(), Fault> {
        let (list, globs) = match subject.kind.as_str() {
            "Group" => ("groups", &self.delegates.groups),
            "User" => ("users", &self.delegates.users),
            kind => {
                let advice = "use ServiceAccount, Group or User";
                return Err(invalid(format!("{binding} has a subject of the kind {}: {advice}", quote(kind))));
            }
        };
        if lists_subject(globs, &subject.name) {
            return Ok(());
        }
        let attempt = format!("bind the {} {} in {binding}", subject.kind, quote(&subject.name));
        Err(match subject.name.starts_with(SYSTEM_PREFIX) {
            true => self.refusal(attempt, "no Plugin can allow a name that starts with system:, so take it out"),
            false => self.unlisted(attempt, &quote(&subject.name), list),
        })
    }

    /// Finds the Role or ServiceAccount that a binding names among those that the plan applies.
    fn own(
        &self,
        binding: &Target,
        Reference { kind, name, .. }: &Reference,
        namespace: &str,
    ) -> Result<Target, Fault> {
        let attempt = || format!("bind the {kind} {} in {binding}", quote(&format!("{namespace}/{name}")));
        match self.applied.get(&[kind.clone(), namespace.into(), name.clone()]) {
            Some((target, None)) => Ok((*target).clone()),
            Some((_, Some(misuse))) => Err(self.refusal(attempt(), &format!("apply the {kind} without {misuse}"))),
            None => Err(self.refusal(attempt(), &format!("the same plan must apply that {kind}"))),
        }
    }

    fn unlisted(&self, attempt: String, entry: &str, list: &str) -> Fault {
        self.refusal(attempt, &format!("to allow it, add {entry} to the Plugin's delegates.{list}"))
    }

    fn refusal(&self, attempt: String, advice: &str) -> Fault {
        Reason::Forbidden.because(format!("plugin {} may not {attempt}: {advice}", self.plugin))
    }
}

/// Fills in a reference's API group as the server would, so that the stored object equals the plan.
fn complete(binding: &Target, reference: &mut Reference, group: &str) -> Result<(), Fault> {
    let name = quote(&reference.name);
    if !reference.api_group.is_empty() && reference.api_group != group {
        return Err(invalid(format!("in {binding}, the apiGroup of {name} is wrong: leave it out")));
    }
    if !reference.namespace.is_empty() {
        return Err(invalid(format!("in {binding}, {name} can have no namespace: leave it out")));
    }
    reference.api_group = group.into();
    Ok(())
}

/// The rule as one line of YAML.
fn in_yaml(PolicyRule { api_groups, resources, resource_names, verbs }: &PolicyRule) -> String {
    let lists =
        [("apiGroups", api_groups), ("resources", resources), ("resourceNames", resource_names), ("verbs", verbs)];
    let stated = lists.into_iter().filter(|(_, list)| !list.is_empty());
    let fields =
        stated.map(|(name, list)| format!("{name}: [{}]", Vec::from_iter(list.iter().map(|it| quote(it))).join(", ")));
    format!("{{{}}}", Vec::from_iter(fields).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{Scene, resource};

    fn delegates() -> Value {
        json!({
            "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
            "clusterRoles": ["edit"],
            "clusterWideRoles": ["reader"],
            "groups": ["team-*", "system:*"],
        })
    }

    fn step(kind: &str, action: Action) -> Step {
        let version = if kind == "ServiceAccount" { "v1".into() } else { format!("{RBAC}/v1") };
        Step { target: resource(&version, kind, kind != "ClusterRoleBinding").target("shop", "a"), action }
    }

    fn apply(kind: &str, content: Value) -> Step {
        step(kind, Action::Apply(content, Options::default()))
    }

    fn role(resource: &str) -> Step {
        apply("Role", json!({"rules": [{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]}))
    }

    /// The role and the subject are written as `Kind name`.
    fn binding(kind: &str, role: &str, subject: &str) -> Step {
        let reference = |text: &str| text.split_once(' ').map(|(kind, name)| json!({"kind": kind, "name": name}));
        apply(kind, json!({"roleRef": reference(role), "subjects": [reference(subject)]}))
    }

    fn checked(delegates: &Value, steps: &mut [Step]) -> Result<Prerequisites, Fault> {
        let mut plugin = Scene::granted(json!([])).plugin;
        plugin.spec.delegates = serde_json::from_value(delegates.clone()).unwrap();
        check(steps.iter_mut(), &plugin)
    }

    #[test]
    fn a_binding_needs_its_own_role_and_accounts_and_gets_the_servers_defaults() {
        let account = apply("ServiceAccount", json!({}));
        let mut steps = [binding("RoleBinding", "Role a", "ServiceAccount a"), role("pods"), account];
        let needs = checked(&delegates(), &mut steps).unwrap();
        assert_eq!(needs[&steps[0].target], [steps[1].target.clone(), steps[2].target.clone()]);
        let expected = json!({
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "a"},
            "subjects": [{"kind": "ServiceAccount", "name": "a", "namespace": "shop"}],
        });
        assert_eq!(steps[0].action, Action::Apply(expected, Options::default()));
    }

    #[test]
    fn a_role_with_no_rules_says_so_and_cannot_keep_someone_elses() {
        let mut steps = [apply("Role", json!({}))];
        checked(&delegates(), &mut steps).unwrap();
        assert_eq!(steps[0].action, Action::Apply(json!({"rules": []}), Options::default()));
    }

    #[test]
    fn the_line_in_a_refusal_is_yaml_and_is_enough() {
        for step in [
            role("secrets"),
            binding("RoleBinding", "ClusterRole reader", "Group team-a"),
            binding("ClusterRoleBinding", "ClusterRole edit", "Group team-a"),
            binding("RoleBinding", "ClusterRole edit", "Group a, b: \"c\""),
            binding("RoleBinding", "ClusterRole edit", "User team-a"),
        ] {
            let refusal = checked(&delegates(), &mut [step.clone()]).unwrap_err();
            assert_eq!(refusal.reason, Reason::Forbidden);
            let advice = refusal.message.split_once("to allow it, add ").unwrap().1;
            let (entry, list) = advice.split_once(" to the Plugin's delegates.").unwrap();
            let added = crate::manifest::documents::<Value>(&format!("{list}: [{entry}]")).unwrap();
            assert_eq!(checked(&json::merged(&delegates(), &added[0]), &mut [step]).err(), None);
        }
    }

    #[test]
    fn nothing_is_handed_to_or_from_a_stranger() {
        let with = |kind, options| step(kind, Action::Apply(json!({}), options));
        let (if_absent, retain) =
            (Options { if_absent: true, ..Options::default() }, Options { retain: true, ..Options::default() });
        let to_account = || binding("RoleBinding", "ClusterRole edit", "ServiceAccount a");
        for (mut steps, expected) in [
            (vec![role("*")], "no Plugin can allow that"),
            (vec![binding("RoleBinding", "ClusterRole edit", "Group system:authenticated")], "starts with system:"),
            (vec![binding("RoleBinding", "Role a", "Group team-a")], "must apply that Role"),
            (
                vec![binding("RoleBinding", "Role a", "Group team-a"), step("Role", Action::Delete)],
                "must apply that Role",
            ),
            (vec![to_account(), role("pods")], "must apply that ServiceAccount"),
            (vec![to_account(), step("ServiceAccount", Action::Keep)], "must apply that ServiceAccount"),
            (vec![to_account(), with("ServiceAccount", if_absent)], "without ifAbsent"),
            (vec![to_account(), with("ServiceAccount", retain)], "without retain"),
            (vec![with("Role", if_absent)], "ifAbsent on Role"),
            (vec![with("RoleBinding", retain)], "retain on RoleBinding"),
            (vec![apply("RoleBinding", json!({"metadata": {"finalizers": ["a.io/b"]}}))], "finalizers on"),
            (vec![step("Role", Action::Keep)], "keep on"),
            (vec![step("ClusterRoleBinding", Action::Patch(json!({})))], "a patch on"),
        ] {
            let refusal = checked(&delegates(), &mut steps).unwrap_err();
            assert!(refusal.reason == Reason::Forbidden && refusal.message.contains(expected), "{refusal}");
        }
    }

    #[test]
    fn a_field_that_the_check_does_not_know_is_refused() {
        let role_ref = json!({"kind": "ClusterRole", "name": "edit"});
        for step in [
            apply("Role", json!({"Rules": []})),
            apply("Role", json!({"rules": [{"nonResourceURLs": ["/"], "verbs": ["get"]}]})),
            apply("RoleBinding", json!({"roleRef": role_ref, "subjects": {"kind": "Group", "name": "a"}})),
            apply("RoleBinding", json!({"roleRef": {"kind": "ClusterRole", "name": "edit", "apiGroup": "a.io"}})),
            binding("RoleBinding", "ClusterRole edit", "group team-a"),
            binding("ClusterRoleBinding", "Role a", "Group team-a"),
            binding("ClusterRoleBinding", "ClusterRole reader", "ServiceAccount a"),
            apply("Role", json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": []}]})),
        ] {
            assert_eq!(checked(&delegates(), &mut [step.clone()]).unwrap_err().reason, Reason::InvalidPlan, "{step:?}");
        }
    }
}
