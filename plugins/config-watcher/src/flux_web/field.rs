//! Reads a document place by place. A wrong value is noted and read as an absent one, so one pass finds every problem.

use std::cell::RefCell;
use std::collections::BTreeSet;

use tenon_sdk::serde_json::{Map, Value};

#[derive(Default)]
pub struct Findings {
    /// Each problem with its depth, which is the order in which they are told.
    unknown: RefCell<BTreeSet<(usize, String)>>,
    broken: RefCell<Vec<String>>,
    refused_paths: RefCell<BTreeSet<String>>,
}

impl Findings {
    pub fn into_problems(self) -> Vec<String> {
        let unknown = self.unknown.into_inner().into_iter().map(|(_, problem)| problem);
        unknown.chain(self.broken.into_inner()).collect()
    }
}

/// One place in the document. A null counts as absent.
pub struct Field<'a> {
    value: &'a Value,
    path: String,
    depth: usize,
    /// Inside something that is not a mapping, where every missing key would only repeat that.
    is_muted: bool,
    findings: &'a Findings,
}

impl<'a> Field<'a> {
    pub fn root(document: &'a Value, findings: &'a Findings) -> Self {
        Self { value: document, path: String::new(), depth: 0, is_muted: false, findings }
    }

    fn child(&self, step: &str, value: &'a Value) -> Self {
        Self { value, path: format!("{}{step}", self.path), depth: self.depth + 1, ..*self }
    }

    fn place(&self) -> &str {
        if self.path.is_empty() { "the document" } else { &self.path }
    }

    /// Notes a broken rule. Only the first for each place is told, since later ones follow from it.
    pub fn refuse(&self, rule: &str) {
        if !self.is_muted && self.findings.refused_paths.borrow_mut().insert(self.path.clone()) {
            self.findings.broken.borrow_mut().push(format!("{} {rule}", self.place()));
        }
    }

    pub fn is_given(&self) -> bool {
        !self.value.is_null()
    }

    fn read<T>(&self, as_type: impl Fn(&'a Value) -> Option<T>, rule: &str) -> Option<T> {
        let read = as_type(self.value);
        if read.is_none() && self.is_given() {
            self.refuse(rule);
        }
        read
    }

    fn mapping(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.read(Value::as_object, "must be a mapping").into_iter().flat_map(Map::iter)
    }

    /// The fields of a mapping that may have these keys and no other.
    pub fn keys<const N: usize>(&self, known: [&str; N]) -> [Self; N] {
        for (key, value) in self.mapping().filter(|(key, _)| !known.contains(&key.as_str())) {
            // In `{clientSecret: abc,def}` the rest of the value is such a key.
            let problem = if value.is_null() {
                format!(
                    "{} has an unknown key with no value (look for an unquoted comma, or no space after a colon)",
                    self.place()
                )
            } else {
                format!("{}.{} is not a known key", self.path, shown(key))
            };
            self.findings.unknown.borrow_mut().insert((self.depth + 1, problem));
        }
        let is_muted = self.is_muted || (self.is_given() && !self.value.is_object());
        known.map(|key| Self { is_muted, ..self.child(&format!(".{key}"), &self.value[key]) })
    }

    /// The fields of a mapping with free keys.
    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        self.mapping().map(|(key, value)| (key.as_str(), self.child(&format!(".{}", shown(key)), value))).collect()
    }

    pub fn items(&self) -> Vec<Self> {
        let items = self.read(Value::as_array, "must be a list").into_iter().flatten();
        items.enumerate().map(|(index, item)| self.child(&format!("[{index}]"), item)).collect()
    }

    pub fn flag(&self) -> bool {
        self.read(Value::as_bool, "must be true or false").unwrap_or_default()
    }

    pub fn integer(&self) -> i64 {
        self.read(Value::as_i64, "must be a whole number").unwrap_or_default()
    }

    /// A whole number or a boolean serves, since people leave the quotes off a numeric client ID.
    pub fn text(&self) -> String {
        if self.value.is_f64() {
            self.refuse("is read as a number that may lose digits: put it in quotes");
        }
        let as_text = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
            _ => None,
        };
        self.read(as_text, "must be a string").unwrap_or_default()
    }

    pub fn required(&self) -> &Self {
        if self.text().is_empty() {
            self.refuse("is required");
        }
        self
    }

    pub fn one_of(&self, allowed: &[&str]) -> String {
        let text = self.text();
        if !allowed.contains(&text.as_str()) {
            let lead = if allowed.len() > 1 { "one of " } else { "" };
            self.refuse(&format!("must be {lead}{}", allowed.join(", ")));
        }
        text
    }
}

/// A key as far as it looks like one. With no space after the colon, `{clientSecret:abc}` is a key that holds a value.
fn shown(key: &str) -> String {
    let is_plain = |character: &char| character.is_alphanumeric() || "-_./".contains(*character);
    let plain: String = key.chars().take_while(is_plain).take(63).collect();
    if plain == key { plain } else { plain + "…" }
}

/// A list, or null in place of an empty one, so that `[]` and no key resolve alike.
pub fn unless_empty<T: Into<Value>>(items: impl Iterator<Item = T>) -> Value {
    let items: Vec<Value> = items.map(Into::into).collect();
    if items.is_empty() { Value::Null } else { items.into() }
}
