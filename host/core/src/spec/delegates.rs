//! What a plugin may hand out in Roles and bindings. The doc comments here become the CRD's descriptions.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::protected::is_protected;
use crate::message::quote;

/// Each of these verbs lets its holder gain rights that no rule lists.
pub(super) const ESCALATING_VERBS: [&str; 3] = ["bind", "escalate", "impersonate"];
/// Whoever may create this can act as any service account.
pub(super) const TOKEN_REQUEST: &str = "serviceaccounts/token";
/// Kubernetes keeps the users and groups with this prefix for itself. `system:authenticated` is everyone.
pub const SYSTEM_PREFIX: &str = "system:";

const NO_WILDCARD: &str = r"^[^*]*$";
const SUBJECT_GLOB: &str = r"^[^*]*\*?$";

/// The most that the plugin may hand out in Roles and bindings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Delegates {
    /// A planned Role may hold these rules, or less.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub rules: Vec<PolicyRule>,
    /// The ClusterRoles that a RoleBinding may refer to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253), pattern(NO_WILDCARD)))]
    pub cluster_roles: Vec<String>,
    /// The ClusterRoles that a ClusterRoleBinding may refer to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253), pattern(NO_WILDCARD)))]
    pub cluster_wide_roles: Vec<String>,
    /// The groups that may be bound. A trailing * globs. A name that starts with system: never matches.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(min = 1, max = 253), pattern(SUBJECT_GLOB)))]
    pub groups: Vec<String>,
    /// The users that may be bound, written as the groups are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(min = 1, max = 253), pattern(SUBJECT_GLOB)))]
    pub users: Vec<String>,
}

/// One RBAC rule, as a Role has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyRule {
    /// The API groups. Empty text is the core group.
    #[schemars(length(min = 1, max = 16), inner(length(max = 253), pattern(NO_WILDCARD)))]
    pub api_groups: Vec<String>,
    /// The resources, such as pods or pods/log.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 253), pattern(NO_WILDCARD)))]
    pub resources: Vec<String>,
    /// The object names. Left out, it is all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253), pattern(NO_WILDCARD)))]
    pub resource_names: Vec<String>,
    /// The verbs, such as get.
    #[schemars(length(min = 1, max = 16), inner(length(min = 1, max = 63), pattern(NO_WILDCARD)))]
    pub verbs: Vec<String>,
}

impl PolicyRule {
    /// Whether one of the lists that a rule needs is empty. The API server refuses such a rule.
    pub fn is_incomplete(&self) -> bool {
        self.api_groups.is_empty() || self.resources.is_empty() || self.verbs.is_empty()
    }

    /// What in this rule no Plugin may delegate, if there is anything.
    pub fn closed_part(&self) -> Option<String> {
        let Self { api_groups, resources, resource_names, verbs } = self;
        if [api_groups, resources, resource_names, verbs].into_iter().flatten().any(|entry| entry.contains('*')) {
            return Some("a *".into());
        }
        // Kubernetes has further verbs that start with `impersonate`.
        if let Some(verb) = verbs.iter().find(|verb| ESCALATING_VERBS.iter().any(|closed| verb.starts_with(closed))) {
            return Some(format!("the verb {}", quote(verb)));
        }
        if resources.iter().any(|resource| resource == TOKEN_REQUEST) {
            return Some(TOKEN_REQUEST.into());
        }
        api_groups.iter().find(|group| is_protected(group)).map(|group| format!("the group {group}"))
    }
}

impl Delegates {
    /// Checks what the CRD checks, and names the entry at fault.
    pub(super) fn validate(&self) -> Result<(), String> {
        for (index, rule) in self.rules.iter().enumerate() {
            if let Some(part) = rule.closed_part() {
                return Err(format!("spec.delegates.rules[{index}]: no plugin may hand out {part}: take it out"));
            }
            if rule.is_incomplete() {
                return Err(format!(
                    "spec.delegates.rules[{index}]: apiGroups, resources and verbs each need an entry"
                ));
            }
        }
        if let Some(role) = self.cluster_roles.iter().chain(&self.cluster_wide_roles).find(|role| role.contains('*')) {
            return Err(format!("spec.delegates: {} is not a ClusterRole: name each one in full", quote(role)));
        }
        let has_inner_star = |glob: &&String| glob.strip_suffix('*').unwrap_or(glob).contains('*');
        match self.groups.iter().chain(&self.users).find(has_inner_star) {
            Some(glob) => Err(format!("spec.delegates: in {}, a * may only come last", quote(glob))),
            None => Ok(()),
        }
    }

    /// Whether [`Self::rules`] together allow all that this rule does. An incomplete rule is never covered.
    pub fn covers(&self, planned: &PolicyRule) -> bool {
        // Without repeats, the work is bounded by the size of the Plugin's rules and not by that of a plan's.
        let [groups, resources, verbs, names] =
            [&planned.api_groups, &planned.resources, &planned.verbs, &planned.resource_names].map(BTreeSet::from_iter);
        let is_covered = |group: &String, resource: &String, verb: &String| {
            let rules = self.rules.iter().filter(|rule| {
                rule.api_groups.contains(group) && rule.resources.contains(resource) && rule.verbs.contains(verb)
            });
            let is_listed = |name: &&String| rules.clone().any(|rule| rule.resource_names.contains(name));
            rules.clone().any(|rule| rule.resource_names.is_empty())
                || (!names.is_empty() && names.iter().all(is_listed))
        };
        !planned.is_incomplete()
            && groups
                .iter()
                .all(|group| resources.iter().all(|it| verbs.iter().all(|verb| is_covered(group, it, verb))))
    }
}

/// Whether a list of `groups` or `users` has this name.
pub fn lists_subject(globs: &[String], name: &str) -> bool {
    !name.starts_with(SYSTEM_PREFIX) && globs.iter().any(|glob| super::namespaces::matches_glob(glob, name))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn rule(resources: &str, verbs: &str, names: &str) -> Value {
        let [resources, verbs, names] = [resources, verbs, names].map(|list| Vec::from_iter(list.split_whitespace()));
        json!({"apiGroups": [""], "resources": resources, "verbs": verbs, "resourceNames": names})
    }

    #[test]
    fn a_rule_is_covered_if_each_of_its_rights_is_in_some_delegated_rule() {
        let rules = [
            rule("pods", "get list", ""),
            rule("services", "get", ""),
            rule("secrets", "get", "a"),
            rule("secrets", "get", "b"),
        ];
        let delegates: Delegates = serde_json::from_value(json!({"rules": rules})).unwrap();
        for (planned, expected) in [
            (rule("pods services", "get get", ""), true),
            (rule("pods", "list", "web"), true),
            (rule("secrets pods", "get", "a b"), true),
            (rule("pods services", "get list", ""), false),
            (rule("pods/exec", "get", ""), false),
            (rule("pods", "*", ""), false),
            (rule("*", "", ""), false),
            (rule("secrets", "get", ""), false),
            (rule("secrets", "get", "a c"), false),
            (json!({"apiGroups": ["", "apps"], "resources": ["pods"], "verbs": ["get"]}), false),
        ] {
            assert_eq!(delegates.covers(&serde_json::from_value(planned.clone()).unwrap()), expected, "{planned}");
        }
    }

    #[test]
    fn rights_that_lead_to_other_rights_cannot_be_delegated() {
        let protected = json!({"apiGroups": ["tenon.dev"], "resources": ["plugins"], "verbs": ["get"]});
        for (delegates, expected) in [
            (json!({"rules": [rule("*/scale", "get", "")]}), "a *"),
            (json!({"rules": [rule("users", "impersonate", "")]}), "impersonate"),
            (json!({"rules": [rule("pods", "impersonate-on:user-info:list", "")]}), "impersonate"),
            (json!({"rules": [rule("serviceaccounts/token", "create", "a")]}), "serviceaccounts/token"),
            (json!({"rules": [protected]}), "the group tenon.dev"),
            (json!({"rules": [rule("pods", "", "")]}), "each need an entry"),
            (json!({"clusterRoles": ["team-*"]}), "in full"),
            (json!({"users": ["*@example.com"]}), "may only come last"),
        ] {
            let refusal = serde_json::from_value::<Delegates>(delegates).unwrap().validate().unwrap_err();
            assert!(refusal.contains(expected), "{refusal}");
        }
    }

    #[test]
    fn kubernetes_own_subjects_never_match() {
        for glob in ["*", "sys*", "system:*", "system:masters"] {
            assert!(!lists_subject(&[glob.into()], "system:masters"), "{glob}");
        }
        assert_eq!(
            ["team-a", "team", "a-team-a"].map(|name| lists_subject(&["team-*".into()], name)),
            [true, false, false]
        );
    }
}
