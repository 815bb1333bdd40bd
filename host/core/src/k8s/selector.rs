//! Label selectors, in the syntax of `kubectl -l`.

use std::str::FromStr;

use crate::k8s::object::Pairs;
use crate::k8s::target::is_dns_name;
use crate::message::quote;

const MAX_LENGTH: usize = 4096;

/// A parsed label selector. The default one selects every object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Selector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Requirement {
    key: String,
    /// The values that match. With `None`, any value does, so only the key has to be present.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    /// Whether an object with these labels meets every requirement.
    pub fn matches(&self, labels: &Pairs) -> bool {
        self.matches_with(|key| labels.get(key))
    }

    /// Each label that a selected object must have, with the values of which it must have one.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0.iter().filter(|it| !it.negated).filter_map(|it| Some((it.key.as_str(), it.values.as_deref()?)))
    }

    /// As [`Self::matches`], for any source of values, such as annotations.
    pub fn matches_with<'v>(&self, value_of: impl Fn(&str) -> Option<&'v str>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let accepts = |value: &str| values.as_ref().is_none_or(|values| values.iter().any(|one| one == value));
            value_of(key).is_some_and(accepts) != *negated
        })
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("a label selector has at most {MAX_LENGTH} characters"));
        }
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_set = false;
        let terms = text.split(|character| {
            in_set = (in_set || character == '(') && character != ')';
            character == ',' && !in_set
        });
        let refusal = |term: &str| {
            format!(
                "{} is not a label selector: write key=value, key!=value, key in (a,b), key notin (a,b), key or !key",
                quote(term)
            )
        };
        terms.map(|term| requirement(term.trim()).ok_or_else(|| refusal(term))).collect::<Result<_, _>>().map(Self)
    }
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, values, negated) = if let Some((head, set)) = term.split_once('(') {
        let (key, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let negated = match operator {
            "in" => false,
            "notin" => true,
            _ => return None,
        };
        (key, Some(set.strip_suffix(')')?.split(',').collect()), negated)
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, Some(vec![value]), true)
    } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        (key, Some(vec![value]), false)
    } else {
        term.strip_prefix('!').map_or((term, None, false), |key| (key, None, true))
    };
    let values = values.map(|values| values.iter().map(|value| value.trim().to_owned()).collect::<Vec<_>>());
    let is_valid = is_label_key(key.trim()) && values.iter().flatten().all(|value| is_label_value(value));
    is_valid.then(|| Requirement { key: key.trim().into(), values, negated })
}

/// Whether Kubernetes accepts this label key: a name, with an optional prefix such as `example.com/`.
pub fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_name) && !name.is_empty() && is_label_value(name)
}

/// Whether Kubernetes accepts this label value: at most 63 letters, digits, `-`, `_` and `.`, with no punctuation at
/// either end.
pub fn is_label_value(value: &str) -> bool {
    let is_punctuation = |character: char| "-_.".contains(character);
    value.len() <= 63
        && value.chars().all(|character| character.is_ascii_alphanumeric() || is_punctuation(character))
        && !value.starts_with(is_punctuation)
        && !value.ends_with(is_punctuation)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_match_as_kubernetes_does() {
        let labels: Pairs = [("tier", "gold"), ("a.io/b", "")].into_iter().collect();
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
        for text in ["", "tier", "tier=gold", "tier == gold", "x!=y", "!x", "tier in (a, gold),a.io/b=", "x notin (y)"]
        {
            assert!(matches(text), "{text}");
        }
        for text in ["x", "!tier", "tier!=gold", "tier notin (gold,b)", "tier,x in (y)"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in ["=a", "a=b=c", "a in b", "a in (b", "a,,b", "a is (b)", "a=é", "!", "a,", &" ".repeat(5000)] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
