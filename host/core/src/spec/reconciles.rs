//! Which objects a plugin is run for. The doc comments on the types become the CRD's descriptions.

use std::cell::LazyCell;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::{KIND, NAMESPACE_GLOB, check_exclusions, is_default};
use super::namespaces::{Scope, effective_namespace, matches_namespace};
use super::protected::is_protected;
use crate::k8s::target::group_of;
use crate::message::quote;
use crate::{Kind, Object, Resource, Selector};

/// One kind whose objects the plugin is run for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reconciles {
    /// The group and version, such as apps/v1.
    #[schemars(length(max = 317), pattern(r"^([a-z0-9][a-z0-9.-]*/)?[a-z][a-z0-9-]*$"))]
    pub api_version: String,
    /// The kind, such as Deployment.
    #[schemars(length(max = 63), pattern(KIND))]
    pub kind: String,
    /// Whether this plugin writes the object's status. Otherwise it reports by Events only.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: bool,
    /// Whether the plugin's finalize export is called when the object is deleted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finalize: bool,
    /// Only objects whose labels match, such as tier=gold.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 4096))]
    pub label_selector: String,
    /// Only objects whose annotations match. It is written as labelSelector is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 4096))]
    pub annotation_selector: String,
    /// What becomes of the children of an object that stops matching the selectors: Keep, the default, or Prune.
    #[serde(default, skip_serializing_if = "is_default")]
    pub when_deselected: WhenDeselected,
    /// Only objects in these namespaces, or Namespaces of these names. A trailing * globs, and a leading ! excludes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256), inner(length(max = 64), pattern(NAMESPACE_GLOB)))]
    pub namespaces: Option<Vec<String>>,
}

/// What becomes of the children of an object that stops matching the selectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum WhenDeselected {
    /// They stay.
    #[default]
    Keep,
    /// They go, as if the object had been deleted.
    Prune,
}

impl Reconciles {
    /// Whether it is about this kind, in any version.
    pub fn covers(&self, resource: &Resource) -> bool {
        resource.is(group_of(&self.api_version), &self.kind)
    }

    /// Its kind, in any version.
    pub fn any_version(&self) -> Kind {
        Kind::any_version(group_of(&self.api_version), &self.kind)
    }

    /// Where its objects can be, if they are namespaced.
    pub fn scope(&self) -> Scope {
        Scope::of_list(self.namespaces.as_deref(), || Scope::Everywhere)
    }

    /// Whether the plugin is run for this object.
    pub fn selects(&self, resource: &Resource, object: &Object) -> bool {
        self.matches(resource, object) == Some(true)
    }

    /// Whether the object is to have no children, because it does not match the selectors.
    pub fn prunes(&self, resource: &Resource, object: &Object) -> bool {
        self.when_deselected == WhenDeselected::Prune && self.matches(resource, object) == Some(false)
    }

    /// Says which field turns down an object of this kind, if one does.
    pub fn why_not(&self, resource: &Resource, object: &Object) -> Option<String> {
        let labels_match = || self.label_selector.parse::<Selector>().is_ok_and(|it| it.matches(&object.labels));
        match self.matches(resource, object) {
            Some(false) if labels_match() => {
                Some(format!("its annotations do not match {}", quote(&self.annotation_selector)))
            }
            Some(false) => Some(format!("its labels do not match {}", quote(&self.label_selector))),
            None if self.covers(resource) => {
                let namespace = effective_namespace(resource, &object.namespace, &object.name)?;
                Some(format!("the namespace {namespace} is not in [{}]", self.namespaces.as_ref()?.join(", ")))
            }
            Some(true) | None => None,
        }
    }

    /// Whether the object matches both selectors. There is no answer for another kind or namespace, or a bad selector.
    fn matches(&self, resource: &Resource, object: &Object) -> Option<bool> {
        let namespace = effective_namespace(resource, &object.namespace, &object.name);
        let is_in_reach = |namespace| matches_namespace(self.namespaces.as_deref(), namespace, true);
        if !self.covers(resource) || !namespace.is_none_or(is_in_reach) {
            return None;
        }
        let (labels, annotations): (Selector, Selector) =
            (self.label_selector.parse().ok()?, self.annotation_selector.parse().ok()?);
        let others = LazyCell::new(|| object.annotations_for_selectors());
        let annotation = |key: &str| object.annotations.get(key).or_else(|| others.get(key));
        Some(labels.matches(&object.labels) && annotations.matches_with(annotation))
    }

    /// Checks the entry by itself.
    pub(super) fn validate(&self) -> Result<(), String> {
        let kind = Kind::parse(&self.api_version, &self.kind)?;
        self.label_selector.parse::<Selector>()?;
        self.annotation_selector.parse::<Selector>().map_err(|cause| {
            format!("annotationSelector is written as a label selector is, with values of up to 63 characters: {cause}")
        })?;
        check_exclusions(self.namespaces.as_deref())?;
        if (self.status || self.finalize) && is_protected(&kind.group) {
            return Err(format!("no plugin may write {kind}: turn status and finalize off"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{live, resource, secrets};
    use crate::json::merged;

    fn rule(extra: Value) -> Reconciles {
        serde_json::from_value(merged(&json!({"apiVersion": "v1", "kind": "Secret"}), &extra)).unwrap()
    }

    #[test]
    fn namespaces_select_the_kind_namespace_by_name() {
        let rule = rule(json!({"kind": "Namespace", "namespaces": ["team-*", "!team-b"]}));
        let kind = resource("v1", "Namespace", false);
        let selects = |name| rule.selects(&kind, &live(&kind, json!({"metadata": {"name": name}})));
        assert_eq!(["team-a", "team-b", "kube-system"].map(selects), [true, false, false]);
    }

    #[test]
    fn annotations_select_an_object_also_once_its_body_has_been_evicted() {
        let annotations = json!({"a.io/copy": "true", "long": "x".repeat(64), "free": "a, \"b\"", "tenon.dev/x": "y"});
        let whole = live(&secrets(), json!({"metadata": {"name": "a", "annotations": annotations}}));
        let mut evicted = whole.clone();
        evicted.evict_body();
        let selects = |selector| {
            [&whole, &evicted].map(|it| rule(json!({"annotationSelector": selector})).selects(&secrets(), it))
        };
        for selector in ["a.io/copy=true", "long,free", "long!=x", "tenon.dev/x=y", "!other"] {
            assert_eq!(selects(selector), [true; 2], "{selector}");
        }
        for selector in ["a.io/copy=false", "!long", "long=", "free in (a,b)", "other", "a.io/copy=true,other"] {
            assert_eq!(selects(selector), [false; 2], "{selector}");
        }
    }

    #[test]
    fn only_an_object_that_a_valid_selector_turns_down_is_pruned() {
        let secret = live(&secrets(), json!({"metadata": {"name": "a", "namespace": "shop"}}));
        for (extra, expected) in [
            (json!({"annotationSelector": "copy"}), true),
            (json!({"labelSelector": "copy", "namespaces": ["shop"]}), true),
            (json!({"annotationSelector": "copy", "whenDeselected": "Keep"}), false),
            (json!({"annotationSelector": "copy", "namespaces": ["other"]}), false),
            (json!({"annotationSelector": "copy", "kind": "Pod"}), false),
            (json!({"annotationSelector": "a=b=c"}), false),
            (json!({}), false),
        ] {
            let rule = rule(merged(&json!({"whenDeselected": "Prune"}), &extra));
            assert_eq!(rule.prunes(&secrets(), &secret), expected, "{extra}");
        }
    }

    #[test]
    fn the_field_that_turns_an_object_down_is_named() {
        let secret = live(&secrets(), json!({"metadata": {"name": "a", "namespace": "shop"}}));
        for (extra, expected) in [
            (json!({"namespaces": ["a", "b"]}), Some("the namespace shop is not in [a, b]")),
            (json!({"labelSelector": "copy"}), Some("its labels do not match \"copy\"")),
            (json!({"annotationSelector": "copy"}), Some("its annotations do not match \"copy\"")),
            (json!({"kind": "Pod", "namespaces": ["a"]}), None),
            (json!({}), None),
        ] {
            assert_eq!(rule(extra).why_not(&secrets(), &secret).as_deref(), expected);
        }
    }

    #[test]
    fn stating_the_default_makes_no_new_revision() {
        assert_eq!(json!(rule(json!({"whenDeselected": "Keep"}))), json!({"apiVersion": "v1", "kind": "Secret"}));
    }
}
