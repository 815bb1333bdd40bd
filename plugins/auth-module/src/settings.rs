//! Finds the one Settings object that answers a key for a stack.

use serde::Deserialize;
use tenon_sdk::cluster::Scope;
use tenon_sdk::prelude::*;

use crate::kinds;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    stacks: Vec<String>,
    key: String,
    value: String,
}

/// One Settings object.
pub struct Entry {
    pub name: String,
    is_fallback: bool,
    pub key: Vec<String>,
    pub value: String,
}

impl Entry {
    pub fn matches(&self, wanted: &[String]) -> bool {
        self.key.len() == wanted.len() && self.key.iter().zip(wanted).all(|(own, it)| own == "*" || own == it)
    }
}

/// The settings that apply to one stack.
pub struct Settings(Vec<Entry>);

impl Settings {
    pub fn read(stack: &str) -> Result<Self> {
        Ok(Self::of(stack, cluster::list(&kinds::SETTINGS, Scope::All, "")?))
    }

    fn of(stack: &str, objects: Vec<Object<Spec>>) -> Self {
        let applies = |object: &Object<Spec>| object.spec.stacks.iter().any(|name| name == stack || name == "*");
        let entry = |object: Object<Spec>| Entry {
            name: object.metadata.name,
            is_fallback: object.spec.stacks == ["*"],
            key: segments(&object.spec.key),
            value: object.spec.value,
        };
        Self(objects.into_iter().filter(applies).map(entry).collect())
    }

    /// An empty value wins like any other, and then means that the key is not set.
    fn winner(&self, key: &[String]) -> Option<&Entry> {
        let matches = |entry: &&Entry| entry.matches(key);
        let wildcards = |entry: &Entry| entry.key.iter().map(|segment| segment == "*").collect::<Vec<_>>();
        let best = self.0.iter().filter(matches).min_by_key(|entry| (entry.is_fallback, wildcards(entry), &entry.name));
        best.filter(|entry| !entry.value.is_empty())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.winner(&segments(key)).map(|entry| entry.value.as_str())
    }

    /// Only this exact text is true, as in Formance's operator.
    pub fn is_true(&self, key: &str) -> bool {
        self.text(key) == Some("true")
    }

    /// The objects that win for their own key.
    pub fn in_force(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(|entry| self.winner(&entry.key).is_some_and(|winner| winner.name == entry.name))
    }

    /// A refusal names the object to mend. It adds nothing of the value, which may hold a password.
    pub fn parse<T>(&self, key: &str, parser: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        let Some(entry) = self.winner(&segments(key)) else { return Ok(None) };
        let refuse = |cause| invalid("InvalidSetting", format!("Settings {} ({key}): {cause}", entry.name));
        parser(&entry.value).map(Some).map_err(refuse)
    }
}

/// Splits a key at the dots that are outside double quotes.
pub fn segments(key: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_separator = |character| {
        is_quoted ^= character == '"';
        character == '.' && !is_quoted
    };
    key.split(is_separator).map(|segment| segment.trim().replace('"', "")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is a name, which is also its value, its stacks and its key.
    fn winner(entries: &[(&str, &[&str], &str)]) -> Option<String> {
        let object = |(name, stacks, key): &(&str, &[&str], &str)| {
            let object = json!({"metadata": {"name": name}, "spec": {"stacks": stacks, "key": key, "value": name}});
            tenon_sdk::serde_json::from_value(object).unwrap()
        };
        Settings::of("s", entries.iter().map(object).collect()).text("a.b.c").map(str::to_owned)
    }

    #[test]
    fn quotes_protect_dots_and_nothing_else_separates() {
        assert_eq!(segments(r#"registries."ghcr.io".images.a/b"#), ["registries", "ghcr.io", "images", "a/b"]);
        assert_eq!(segments("a b.c "), ["a b", "c"]);
    }

    #[test]
    fn a_star_stands_for_one_whole_segment() {
        assert_eq!(winner(&[("x", &["s"], "*.b.*")]).unwrap(), "x");
        for key in ["a.*", "a.b.c.*", "a.b.c*", "*", ""] {
            assert_eq!(winner(&[("x", &["s"], key)]), None, "{key}");
        }
    }

    #[test]
    fn only_the_named_stacks_match() {
        assert_eq!(winner(&[("x", &[], "a.b.c"), ("y", &["other"], "a.b.c")]), None);
    }

    #[test]
    fn the_stack_ranks_first_then_the_leftmost_literal_then_the_name() {
        assert_eq!(winner(&[("x", &["*"], "a.b.c"), ("y", &["s"], "*.*.*")]).unwrap(), "y");
        assert_eq!(winner(&[("x", &["*"], "a.b.c"), ("y", &["*", "other"], "*.*.*")]).unwrap(), "y");
        assert_eq!(winner(&[("x", &["s"], "a.*.c"), ("y", &["s"], "a.b.*")]).unwrap(), "y");
        assert_eq!(winner(&[("y", &["s"], "a.b.c"), ("x", &["s"], "a.b.c")]).unwrap(), "x");
    }
}
