//! Which namespaces a `namespaces` list in a Plugin covers.

use crate::Resource;

/// Whether a `namespaces` list covers this namespace.
///
/// A trailing `*` matches any suffix, and an entry that starts with `!` excludes. An empty list covers nothing. If the
/// list is absent or has only exclusions, `by_default` is the answer for each namespace that is not excluded.
pub fn matches_namespace(globs: Option<&[String]>, namespace: &str, by_default: bool) -> bool {
    let matches = |glob: &str| glob.strip_suffix('*').map_or(glob == namespace, |prefix| namespace.starts_with(prefix));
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
