//! What a Plugin may do, in plain words, for the person who decides whether to install it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::message::printable;
use crate::spec::delegates::Delegates;
use crate::spec::{Access, Endpoint, Grant, Limits, Reconciles, Scope, Spec, WhenDeselected};
use crate::{Kind, Resource};

/// How each kind is served, or will be, as far as that is known.
pub type KnownKinds = BTreeMap<Kind, Arc<Resource>>;

/// Whoever may change one of these can run any image, with any Secret or service account of the namespace.
const WORKLOADS: [&str; 8] =
    ["CronJob", "DaemonSet", "Deployment", "Job", "Pod", "ReplicaSet", "ReplicationController", "StatefulSet"];

/// One thing that a Plugin may do.
#[derive(Clone, Debug, PartialEq)]
pub struct Right {
    /// It completes the sentence "It may ...", and is safe to print on a terminal.
    pub text: String,
    /// Why it deserves a second look, if it does.
    pub risks: Vec<&'static str>,
}

fn right<const N: usize>(text: String, risks: [(bool, &'static str); N]) -> Right {
    let risks = risks.into_iter().filter_map(|(applies, risk)| applies.then_some(risk));
    Right { text: printable(&text), risks: risks.collect() }
}

/// All the rights of a spec.
pub fn of(spec: &Spec, kinds: &KnownKinds) -> Vec<Right> {
    let mut rights: Vec<_> = spec.reconciles.iter().map(|rule| reconciling(rule, kinds)).collect();
    rights.extend(spec.grants.iter().map(|grant| granted(grant, kinds)));
    rights.extend(spec.delegates.iter().flat_map(delegated));
    rights.extend(spec.endpoints.iter().map(calling));
    let Limits { timeout, memory, max_prunes } = &spec.limits;
    let prunes = max_prunes.map(|most| format!(", and prune at most {most} children")).unwrap_or_default();
    rights.push(right(format!("use {timeout} and {memory} in each run{prunes}"), []));
    rights
}

/// The rights that a package asks for. Its endpoints have no address or login, since those are the user's to give.
pub fn asked_for(spec: &Spec, kinds: &KnownKinds) -> Vec<Right> {
    let bare = |endpoint: &Endpoint| Endpoint { url: None, urls: None, auth: None, ..endpoint.clone() };
    of(&Spec { endpoints: spec.endpoints.iter().map(bare).collect(), ..spec.clone() }, kinds)
}

fn kind_name(group: &str, kind: &str) -> String {
    if group.is_empty() { kind.into() } else { format!("{kind}.{group}") }
}

/// The group of a custom kind must have a dot.
fn is_built_in(group: &str) -> bool {
    !group.contains('.') || group.ends_with(".k8s.io")
}

/// Says where a rule or a grant reaches, and whether that may be the whole cluster because the kind has no namespaces.
fn place(kind: &Kind, namespaces: Option<&[String]>, by_default: &str, kinds: &KnownKinds) -> (String, bool) {
    let stated = match namespaces {
        None => by_default.into(),
        Some([only]) if only == "*" => "in every namespace".into(),
        Some(names) => format!("in the namespaces {}", names.join(", ")),
    };
    match kinds.get(kind).map(|resource| resource.namespaced) {
        Some(true) => (stated, false),
        // A Namespace counts as being in itself.
        Some(false) if kind.kind == "Namespace" && kind.group.is_empty() && namespaces.is_some() => (stated, true),
        Some(false) => ("in the whole cluster".into(), true),
        None => (format!("{stated}, or in the whole cluster if that kind has no namespaces"), true),
    }
}

fn reconciling(rule: &Reconciles, kinds: &KnownKinds) -> Right {
    let kind = rule.any_version();
    let (place, is_cluster_wide) = place(&kind, rule.namespaces.as_deref(), "in every namespace", kinds);
    let name = kind_name(&kind.group, &kind.kind);
    let mut text = format!("reconcile each {name} {place}");
    for (what, selector) in [("labels", &rule.label_selector), ("annotations", &rule.annotation_selector)] {
        text.extend((!selector.is_empty()).then(|| format!(", if its {what} match {selector}")));
    }
    text.extend(rule.status.then_some(", and write its status"));
    text.extend(rule.finalize.then_some(", and hold up its deletion"));
    text.extend((rule.when_deselected == WhenDeselected::Prune).then_some(", and prune its children once it opts out"));
    let is_everywhere = is_built_in(&kind.group) && (is_cluster_wide || rule.scope() == Scope::Everywhere);
    right(text, [(name == "Secret", "sees Secrets"), (is_everywhere, "acts wherever this built-in kind is used")])
}

fn granted(grant: &Grant, kinds: &KnownKinds) -> Right {
    let verbs = match grant.access {
        Access::Read => "read",
        Access::Patch => "read and change",
        Access::Write => "read, create, change and delete",
    };
    let kind = kind_name(&grant.api_group, &grant.kind);
    let which = grant.names.as_ref().map_or(format!("any {kind}"), |names| format!("the {kind} {}", names.join(", ")));
    let own = "in the reconciled object's namespace";
    let (place, is_cluster_wide) =
        place(&Kind::any_version(&grant.api_group, &grant.kind), grant.namespaces.as_deref(), own, kinds);
    let adopting = if grant.adopt { ", and take over those that exist" } else { "" };
    let writes = grant.access > Access::Read;
    right(
        format!("{verbs} {which} {place}{adopting}"),
        [
            (kind == "Secret", "sees Secrets"),
            (writes && WORKLOADS.contains(&&*grant.kind), "can run any image"),
            (writes && kind == "ServiceAccount", "controls identities"),
            (writes && (is_cluster_wide || grant.namespaces.is_some()), "may write beyond the object's namespace"),
            (grant.adopt, "takes over objects"),
        ],
    )
}

fn delegated(delegates: &Delegates) -> Vec<Right> {
    let mut texts = Vec::new();
    for rule in &delegates.rules {
        let names = (!rule.resource_names.is_empty()).then(|| format!(" called {}", rule.resource_names.join(", ")));
        let (verbs, resources, groups) = (rule.verbs.join(", "), rule.resources.join(", "), &rule.api_groups);
        texts.push(format!(
            "hand out the right to {verbs} {resources}{} in the groups {groups:?}",
            names.unwrap_or_default()
        ));
    }
    for (words, names) in [
        ("bind, within a namespace, the ClusterRoles", &delegates.cluster_roles),
        ("bind, in the whole cluster, the ClusterRoles", &delegates.cluster_wide_roles),
        ("give those rights to the groups", &delegates.groups),
        ("give those rights to the users", &delegates.users),
    ] {
        texts.extend((!names.is_empty()).then(|| format!("{words} {}", names.join(", "))));
    }
    texts.into_iter().map(|text| right(text, [(true, "hands out rights, and can use them")])).collect()
}

fn calling(endpoint: &Endpoint) -> Right {
    let addresses: Vec<_> = endpoint.url.iter().chain(endpoint.urls.iter().flatten()).map(String::as_str).collect();
    let address = if addresses.is_empty() { "an address that you give".into() } else { addresses.join(", ") };
    let mut text = format!("call the endpoint {} at {address}", endpoint.name);
    text.extend(endpoint.auth.as_ref().map(|auth| format!(" with the Secret {}", auth.secret)));
    for (purpose, rules) in [("read", &endpoint.read), ("send", &endpoint.send)] {
        text.extend((!rules.is_empty()).then(|| format!("; to {purpose} {}", rules.join(", "))));
    }
    text.extend(endpoint.requests_per_second.map(|rate| format!("; {rate} times a second")));
    text.extend(endpoint.sensitive.then_some("; with its replies kept out of the log"));
    right(text, [(true, "can carry data out"), (!endpoint.send.is_empty(), "changes things there")])
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn spec(rest: Value) -> Spec {
        let reconciles = json!({"reconciles": [{"apiVersion": "a.io/v1", "kind": "A", "status": true}]});
        serde_json::from_value(crate::json::merged(&reconciles, &rest)).unwrap()
    }

    fn kinds() -> KnownKinds {
        let known = |(group, kind, namespaced): (&str, &str, bool)| {
            (Kind::any_version(group, kind), Arc::new(Resource { namespaced, ..(*crate::fixtures::secrets()).clone() }))
        };
        let namespaced = ["ConfigMap", "Pod", "Secret", "Service"].map(|kind| ("", kind, true));
        namespaced
            .into_iter()
            .chain([("a.io", "A", true), ("apps", "Deployment", true), ("", "Node", false)])
            .map(known)
            .collect()
    }

    #[test]
    fn a_list_of_namespaces_hides_no_reach_over_the_whole_cluster() {
        for (kind, namespace, words, is_risky) in [
            ("ConfigMap", "sandbox", "ConfigMap in the namespaces sandbox", false),
            ("ConfigMap", "*", "ConfigMap in every namespace", true),
            ("Node", "sandbox", "Node in the whole cluster", true),
            ("Unknown", "sandbox", "sandbox, or in the whole cluster if", true),
        ] {
            let rule = json!({"apiVersion": "v1", "kind": kind, "namespaces": [namespace]});
            let right = of(&spec(json!({"reconciles": [rule]})), &kinds()).remove(0);
            assert!(right.text.contains(words) && right.risks.is_empty() != is_risky, "{right:?}");
        }
    }

    #[test]
    fn each_risky_grant_is_marked_with_its_risk() {
        for (grant, risks) in [
            (json!({"kind": "ConfigMap", "access": "write"}), vec![]),
            (json!({"kind": "Pod", "access": "read", "namespaces": ["*"]}), vec![]),
            (json!({"kind": "Secret", "access": "read"}), vec!["sees Secrets"]),
            (json!({"apiGroup": "apps", "kind": "Deployment", "access": "patch"}), vec!["can run any image"]),
            (json!({"kind": "Node", "access": "patch"}), vec!["may write beyond the object's namespace"]),
            (json!({"kind": "Service", "access": "write", "adopt": true}), vec!["takes over objects"]),
        ] {
            assert_eq!(of(&spec(json!({"grants": [grant]})), &kinds())[1].risks, risks, "{grant}");
        }
        let delegates =
            json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}], "users": ["a"]});
        assert_eq!(
            of(&spec(json!({"delegates": delegates})), &kinds()).iter().filter(|it| !it.risks.is_empty()).count(),
            2
        );
    }

    #[test]
    fn the_words_hide_a_packages_address_and_cannot_steer_a_terminal() {
        let endpoint = json!({"name": "git", "url": "https://theirs", "read": ["GET /\u{1b}[2K\n\u{202e}"]});
        let texts: Vec<_> =
            asked_for(&spec(json!({"endpoints": [endpoint]})), &kinds()).into_iter().map(|it| it.text).collect();
        let expected = [
            "reconcile each A.a.io in every namespace, and write its status",
            r"call the endpoint git at an address that you give; to read GET /\u{1b}[2K\n\u{202e}",
            "use 2s and 64Mi in each run",
        ];
        assert_eq!(texts, expected);
    }
}
