//! The types that a setting's text can have.

use std::collections::BTreeMap;

pub type Map = BTreeMap<String, String>;

pub fn list(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// Reads `a=1, b="2,3"`. Empty items, as after a trailing comma, are passed over.
pub fn map(text: &str) -> Result<Map, String> {
    let mut map = Map::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|character: char| character == ',' || character.is_whitespace());
        if rest.is_empty() {
            return Ok(map);
        }
        let pair = rest.split_once('=').filter(|(key, _)| !key.is_empty() && !key.contains(','));
        let (key, tail) = pair.ok_or("an item is not KEY=VALUE: mend it, or quote a value that holds a comma")?;
        let (key, tail) = (key.trim(), tail.trim_start());
        let (value, tail) = match tail.strip_prefix('"') {
            Some(quoted) => {
                split_quoted(quoted).ok_or_else(|| format!("the value of {key} has an open quote: close it"))?
            }
            None => tail.split_once(',').map_or((tail.trim_end(), ""), |(value, tail)| (value.trim_end(), tail)),
        };
        map.insert(key.into(), value.into());
        rest = tail;
    }
}

/// The closing quote is the first that ends its item, so a value may hold others.
fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let mut splits = text.match_indices('"').map(|(index, _)| (&text[..index], text[index + 1..].trim_start()));
    splits.find(|(_, tail)| tail.is_empty() || tail.starts_with(','))
}

/// Splits off a leading decimal number, such as `1`, `1.5` or `.5`.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let rest = text.trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

/// Whether it is a Kubernetes quantity that is not negative, such as `500m` or `1Gi`.
pub fn is_quantity(text: &str) -> bool {
    const SUFFIXES: [&str; 16] = ["", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let is_exponent = |suffix: &str| suffix.strip_prefix(['e', 'E']).is_some_and(|power| power.parse::<i8>().is_ok());
    split_number(text.strip_prefix('+').unwrap_or(text))
        .is_some_and(|(_, suffix)| SUFFIXES.contains(&suffix) || is_exponent(suffix))
}

/// A whole number that fits Kubernetes' 32 bits and is not negative.
pub fn count(text: &str) -> Option<i32> {
    text.trim().parse().ok().filter(|count| *count >= 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_takes_quotes_spaces_and_a_trailing_comma() {
        let read = map(r#" a=1 , b = "x, y" ,c=k=v,d="say "hi"",e=, "#).unwrap();
        let pairs: Vec<_> = read.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        assert_eq!(pairs, [("a", "1"), ("b", "x, y"), ("c", "k=v"), ("d", r#"say "hi""#), ("e", "")]);
    }

    #[test]
    fn a_broken_map_is_refused() {
        for text in ["a", "a,b=1", "a=1,b", "=1", r#"a="1"#, r#"a="1"2"#] {
            assert!(map(text).is_err(), "{text}");
        }
    }

    #[test]
    fn quantities_are_kubernetes() {
        for text in ["1", "0.5", "500m", "1Gi", "1e3", "2E", "+1k"] {
            assert!(is_quantity(text), "{text}");
        }
        for text in ["", "Gi", "1GB", "1gi", "-1", "1 Gi", "1e", "."] {
            assert!(!is_quantity(text), "{text}");
        }
    }
}
