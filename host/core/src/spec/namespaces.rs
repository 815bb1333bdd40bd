//! Which namespaces a `namespaces` list in a Plugin covers.

use std::collections::BTreeSet;

use crate::Resource;

/// Whether a name matches a pattern in which a trailing `*` stands for any suffix.
pub(super) fn matches_glob(glob: &str, name: &str) -> bool {
    glob.strip_suffix('*').map_or(glob == name, |prefix| name.starts_with(prefix))
}

/// Whether a `namespaces` list covers this namespace.
///
/// A trailing `*` matches any suffix, and an entry that starts with `!` excludes. An empty list covers nothing. If the
/// list is absent or has only exclusions, `by_default` is the answer for each namespace that is not excluded.
pub fn matches_namespace(globs: Option<&[String]>, namespace: &str, by_default: bool) -> bool {
    let matches = |glob: &str| matches_glob(glob, namespace);
    if globs.is_some_and(<[String]>::is_empty) {
        return false;
    }
    let globs = globs.into_iter().flatten();
    let mut included = globs.clone().filter(|glob| !glob.starts_with('!')).peekable();
    let is_included = if included.peek().is_none() { by_default } else { included.any(|glob| matches(glob)) };
    is_included && !globs.filter_map(|glob| glob.strip_prefix('!')).any(matches)
}

/// Returns the namespace that a `namespaces` list is checked against: the object's own, or its name if it is a
/// Namespace. Other cluster-scoped objects have none.
pub fn effective_namespace<'a>(resource: &Resource, namespace: &'a str, name: &'a str) -> Option<&'a str> {
    if resource.is("", "Namespace") { Some(name) } else { resource.namespaced.then_some(namespace) }
}

/// Where the host must list and watch a kind in order to see all that a plugin may.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    /// In the whole cluster.
    Everywhere,
    /// In each of these namespaces.
    Named(BTreeSet<String>),
}

impl Scope {
    /// No namespace at all.
    pub const NOWHERE: Self = Self::Named(BTreeSet::new());

    /// This one namespace, or none if it is empty.
    pub fn only(namespace: &str) -> Self {
        Self::Named((!namespace.is_empty()).then(|| namespace.to_owned()).into_iter().collect())
    }

    /// The scope of a `namespaces` list. `default` gives that of a list that is absent or has only exclusions.
    pub fn of_list(globs: Option<&[String]>, default: impl FnOnce() -> Self) -> Self {
        let Some(globs) = globs else { return default() };
        let (excluded, included): (Vec<_>, Vec<_>) = globs.iter().partition(|glob| glob.starts_with('!'));
        let scope = if included.iter().any(|glob| glob.ends_with('*')) {
            Self::Everywhere
        } else if included.is_empty() && !excluded.is_empty() {
            default()
        } else {
            Self::Named(included.into_iter().cloned().collect())
        };
        scope.without(|namespace| excluded.iter().any(|glob| matches_glob(&glob[1..], namespace)))
    }

    /// Leaves out some of the named namespaces. The whole cluster cannot be listed in part, so that stays as it is.
    pub fn without(mut self, is_left_out: impl Fn(&str) -> bool) -> Self {
        if let Self::Named(names) = &mut self {
            names.retain(|name| !is_left_out(name));
        }
        self
    }

    /// The scope for this kind. The objects of a cluster-scoped kind are in no namespace.
    pub fn for_kind(self, resource: &Resource) -> Self {
        if resource.namespaced { self } else { Self::Everywhere }
    }

    /// Whether the namespace is in the scope.
    pub fn includes(&self, namespace: &str) -> bool {
        match self {
            Self::Everywhere => true,
            Self::Named(names) => names.contains(namespace),
        }
    }

    /// The namespace of each list that the scope takes, in order. `None` is the whole cluster.
    pub fn parts(&self) -> impl Iterator<Item = Option<&str>> {
        let names = if let Self::Named(names) = self { Some(names) } else { None };
        names.is_none().then_some(None).into_iter().chain(names.into_iter().flatten().map(|name| Some(name.as_str())))
    }
}

/// Collects the union.
impl FromIterator<Scope> for Scope {
    fn from_iter<I: IntoIterator<Item = Scope>>(scopes: I) -> Self {
        let mut all = BTreeSet::new();
        for scope in scopes {
            let Self::Named(names) = scope else { return Self::Everywhere };
            all.extend(names);
        }
        Self::Named(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scope_of_a_list_is_named_unless_it_has_a_glob_and_holds_all_that_the_list_covers() {
        for (list, expected) in [
            ("b a", "a b"),
            ("a b !b", "a"),
            ("a kube-a !kube-*", "a"),
            ("a team-*", "*"),
            ("!a", "own"),
            ("!own", ""),
            ("", ""),
        ] {
            let globs: Vec<_> = list.split_whitespace().map(String::from).collect();
            let scope = Scope::of_list(Some(&globs), || Scope::only("own"));
            assert_eq!(Vec::from_iter(scope.parts().map(|part| part.unwrap_or("*"))).join(" "), expected, "{list}");
            for namespace in ["a", "b", "own", "kube-a", "team-a"] {
                assert!(scope.includes(namespace) || !matches_namespace(Some(&globs), namespace, namespace == "own"));
            }
        }
    }
}
