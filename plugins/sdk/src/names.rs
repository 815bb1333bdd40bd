//! Checks and makes the names that Kubernetes accepts.

use crate::hash::content_hash;

/// Checks a name for a namespace, a Service or one label of a host name: 1 to 63 of `a-z`, `0-9` and `-`, with no `-`
/// at either end.
pub fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len()) && is_segment(text)
}

/// Checks a host name: DNS labels joined by dots, with up to 253 characters in all.
pub fn is_dns_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_label)
}

/// Checks a name for a Secret, a Deployment or a custom object. The rule is that of [`is_dns_name`], except that a
/// label may be longer than 63 characters.
pub fn is_object_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_segment)
}

/// Checks a label's value: it is empty, or has up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at
/// each end.
pub fn is_label_value(text: &str) -> bool {
    let is_punctuation = |character: char| "-_.".contains(character);
    text.len() <= 63
        && text.chars().all(|character| character.is_ascii_alphanumeric() || is_punctuation(character))
        && !text.starts_with(is_punctuation)
        && !text.ends_with(is_punctuation)
}

/// Checks a label's key: a name such as `tier`, with an optional prefix such as `example.com/`.
pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_object_name) && !name.is_empty() && is_label_value(name)
}

/// Checks an annotation's key. The rule is that of [`is_label_key`], except that the prefix may have capitals.
pub fn is_annotation_key(text: &str) -> bool {
    is_label_key(&text.to_ascii_lowercase())
}

/// Turns any text into a DNS label. A valid label is returned as it is. Other text is cleaned, shortened and given a
/// hash, so that different texts give different labels.
pub fn safe_label(text: &str) -> String {
    if is_dns_label(text) {
        return text.to_owned();
    }
    let kept = text
        .chars()
        .map(|character| if character.is_ascii_alphanumeric() { character.to_ascii_lowercase() } else { '-' });
    let kept: String = kept.take(52).collect();
    format!("{}-{}", kept.trim_matches('-'), &content_hash([text])[..10]).trim_start_matches('-').to_owned()
}

fn is_segment(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        && !text.starts_with('-')
        && !text.ends_with('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_annotations_key_may_have_capitals_in_its_prefix() {
        let verdicts = |text| (is_label_key(text), is_annotation_key(text));
        assert_eq!(["Tier", "example.com/A_b"].map(verdicts), [(true, true); 2]);
        assert_eq!(verdicts("Example.com/a"), (false, true));
        assert_eq!(["", "/a", "a/", "a/b/c", "a b", "-a"].map(verdicts), [(false, false); 6]);
    }

    #[test]
    fn any_text_gives_a_label_of_its_own() {
        let texts = ["web", "Web", "a.b", "a-b", "", "é", &"a".repeat(300), &"a".repeat(301)];
        let labels: std::collections::BTreeSet<_> = texts.iter().map(|text| safe_label(text)).collect();
        assert!(labels.iter().all(|label| is_dns_label(label)), "{labels:?}");
        assert_eq!(labels.len(), texts.len());
        assert!(labels.contains("web"));
    }
}
