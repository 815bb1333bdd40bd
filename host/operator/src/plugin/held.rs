//! The note on a Plugin that says where its finalizer may be. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenon_core::decide::parent;
use tenon_core::json::{self, text};
use tenon_core::k8s::target::group_of;
use tenon_core::k8s::write::with_preconditions;
use tenon_core::spec::Scope;
use tenon_core::{Kind, Object};

/// Its value is `Kind.group` for each kind, with commas between.
const KINDS_ANNOTATION: &str = "tenon.dev/held-kinds";
/// A JSON object from such a kind to its namespaces. A kind that it lacks is held everywhere, as all were in 0.1.0.
const NAMESPACES_ANNOTATION: &str = "tenon.dev/held-namespaces";
/// The dot keeps it apart from every plugin's own finalizer.
const FINALIZER: &str = "tenon.dev/release.objects";

/// Whether the Plugin waits for its objects to be released.
pub fn awaits_release(plugin: &Object) -> bool {
    plugin.has_finalizer(FINALIZER)
}

/// Some kinds, each with the namespaces in which its objects may have a plugin's finalizer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Held(pub BTreeMap<Kind, Scope>);

impl Held {
    /// What is noted on the Plugin.
    pub fn noted_on(plugin: &Object) -> Self {
        let namespaces = plugin.annotations.get(NAMESPACES_ANNOTATION).and_then(|json| serde_json::from_str(json).ok());
        let mut namespaces: BTreeMap<String, BTreeSet<String>> = namespaces.unwrap_or_default();
        let entries = plugin.annotations.get(KINDS_ANNOTATION).into_iter().flat_map(|kinds| kinds.split(','));
        let held = entries.filter_map(|entry| {
            let (kind, group) = entry.split_once('.')?;
            Some((Kind::any_version(group, kind), namespaces.remove(entry).map_or(Scope::Everywhere, Scope::Named)))
        });
        Self(held.collect())
    }

    /// Wherever the plugin's finalizer could be, noted or not.
    pub fn possible_for(plugin: &Object) -> Self {
        let mut held = Self::noted_on(plugin);
        for rule in json::items(&plugin.field("spec")["reconciles"]) {
            let kind = Kind::any_version(group_of(text(&rule["apiVersion"])), text(&rule["kind"]));
            let namespaces: Option<Vec<String>> = serde_json::from_value(rule["namespaces"].clone()).ok();
            held.add(kind, Scope::of_list(namespaces.as_deref(), || Scope::Everywhere));
        }
        held
    }

    /// Widens the scope of one kind.
    pub fn add(&mut self, kind: Kind, scope: Scope) {
        let earlier = self.0.remove(&kind);
        self.0.insert(kind, earlier.into_iter().chain([scope]).collect());
    }

    /// The kind and the namespace of each list that it takes to find them all. `None` is the whole cluster.
    pub fn parts(&self) -> Vec<(&Kind, Option<&str>)> {
        self.0.iter().flat_map(|(kind, scope)| scope.parts().map(move |namespace| (kind, namespace))).collect()
    }

    /// Where to look for finalizers that are outside `kept`.
    pub fn beyond(&self, kept: &Self) -> Self {
        let surplus = self.0.iter().filter_map(|(kind, scope)| {
            let rest = match kept.0.get(kind) {
                Some(Scope::Everywhere) => return None,
                Some(kept) => scope.clone().without(|namespace| kept.includes(namespace)),
                None => scope.clone(),
            };
            (rest != Scope::NOWHERE).then(|| (kind.clone(), rest))
        });
        Self(surplus.collect())
    }

    /// Whether nothing lies beyond `kept`.
    pub fn is_within(&self, kept: &Self) -> bool {
        self.beyond(kept).0.is_empty()
    }

    /// What is still held once the finalizers in `released` are gone, apart from those in `kept`.
    pub fn after(mut self, released: &Self, kept: &Self) -> Self {
        for (kind, done) in &released.0 {
            let Some(scope) = self.0.remove(kind) else { continue };
            let kept = kept.0.get(kind).unwrap_or(const { &Scope::NOWHERE });
            let left = match (scope, done) {
                (Scope::Everywhere, Scope::Everywhere) => kept.clone(),
                (scope, _) => scope.without(|namespace| done.includes(namespace) && !kept.includes(namespace)),
            };
            self.0.extend((left != Scope::NOWHERE).then(|| (kind.clone(), left)));
        }
        self
    }

    /// The merge patch that notes this on the Plugin, or `None` if that would change nothing.
    pub fn patch_for(&self, plugin: &Object) -> Option<Value> {
        let is_holding = !self.0.is_empty();
        if *self == Self::noted_on(plugin) && awaits_release(plugin) == is_holding {
            return None;
        }
        let entry = |kind: &Kind| format!("{}.{}", kind.kind, kind.group);
        let named = self.0.iter().filter_map(|(kind, scope)| match scope {
            Scope::Named(names) => Some((entry(kind), names)),
            Scope::Everywhere => None,
        });
        let named: BTreeMap<_, _> = named.collect();
        let mut patch = parent::finalizer_patch(plugin, FINALIZER, is_holding).unwrap_or_default();
        json::section(&mut patch, "metadata")["annotations"] = json!({
            KINDS_ANNOTATION: is_holding.then(|| Vec::from_iter(self.0.keys().map(entry)).join(",")),
            NAMESPACES_ANNOTATION: (!named.is_empty()).then(|| json!(named).to_string()),
        });
        Some(with_preconditions(patch, plugin, true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kube::resources;

    /// The kind Secret in these namespaces, where `*` is everywhere and no namespace is no entry.
    fn held(namespaces: &str) -> Held {
        let names: Vec<_> = namespaces.split_whitespace().map(String::from).collect();
        let entry = (Kind::any_version("", "Secret"), Scope::of_list(Some(&names), || Scope::NOWHERE));
        Held((!names.is_empty()).then_some(entry).into_iter().collect())
    }

    fn plugin(patch: &Value) -> Object {
        let whole = json::merged(&json!({"metadata": {"name": "p"}}), patch);
        Object::parse(&resources::plugins(), &whole.to_string()).unwrap()
    }

    #[test]
    fn what_lies_beyond_the_plugin_is_searched_and_then_no_longer_held() {
        for (noted, kept, searched, left) in [
            ("a b", "b c", "a", "b"),
            ("a b", "", "a b", ""),
            ("a b", "*", "", "a b"),
            ("*", "a", "*", "a"),
            ("*", "", "*", ""),
            ("*", "*", "", "*"),
        ] {
            assert_eq!(held(noted).beyond(&held(kept)), held(searched), "{noted} | {kept}");
            assert_eq!(held(noted).after(&held(searched), &held(kept)), held(left), "{noted} | {kept}");
        }
        assert_eq!(held("a b").after(&held("a"), &held("")), held("b"), "b could not be searched");
    }

    #[test]
    fn the_note_is_read_back_and_that_of_the_first_release_means_everywhere() {
        for noted in ["a b", "*"].map(held) {
            let stored = plugin(&noted.patch_for(&plugin(&json!({}))).unwrap());
            assert_eq!((Held::noted_on(&stored), noted.patch_for(&stored)), (noted, None));
            assert_eq!(stored.annotations.get("tenon.dev/held-kinds"), Some("Secret."));
        }
        let old = plugin(&json!({"metadata": {"annotations": {"tenon.dev/held-kinds": "Secret."}}}));
        assert_eq!(Held::noted_on(&old), held("*"));
    }
}
