//! One entry of an endpoint's `read` or `send` list, such as `GET /orgs/*`.

use super::path;
use crate::message::quote;

/// A method and a pattern of paths. `*` is one segment, and a final `**` is any number of them.
#[derive(Debug, PartialEq)]
pub struct Rule<'a> {
    method: &'a str,
    segments: Vec<&'a str>,
    is_open_ended: bool,
}

impl<'a> Rule<'a> {
    /// The error says how to write it.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let malformed = |advice: &str| format!("{} is not a rule: {advice}", quote(text));
        let (method, pattern) = text
            .split_once(' ')
            .filter(|(method, pattern)| Self::is_method(method) && pattern.starts_with('/'))
            .ok_or_else(|| malformed("write a method in capitals, a space and a path, as in GET /orgs/*"))?;
        if pattern.contains(['?', ' ']) || path::check(pattern).is_err() {
            return Err(malformed("its path may have no query, space, empty segment or .."));
        }
        let mut segments = path::segments(pattern);
        let is_open_ended = segments.pop_if(|last| *last == "**").is_some();
        if segments.iter().any(|segment| segment.contains('*') && *segment != "*") {
            return Err(malformed("* stands for one whole segment, and ** may come only last"));
        }
        Ok(Self { method, segments, is_open_ended })
    }

    /// Whether a request may have this method. `CONNECT` opens a tunnel, and `TRACE` echoes the credential.
    pub fn is_method(text: &str) -> bool {
        (1..=16).contains(&text.len())
            && text.bytes().all(|letter| letter.is_ascii_uppercase())
            && !["CONNECT", "TRACE"].contains(&text)
    }

    /// Whether it covers a request. `path` has no query, and is below the endpoint's URL.
    pub fn matches(&self, method: &str, path: &str) -> bool {
        let asked = path::segments(path);
        let fits = |(pattern, segment): (&&str, &&str)| match *pattern {
            // `DELETE /orgs/` may mean all of them.
            "*" => !segment.is_empty(),
            literal => path::decode(literal) == path::decode(segment),
        };
        method == self.method
            && (asked.len() == self.segments.len() || (self.is_open_ended && asked.len() > self.segments.len()))
            && self.segments.iter().zip(&asked).all(fits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_one_segment_and_a_final_pair_is_any_number() {
        for (rule, matching, others) in [
            (
                "GET /orgs/*",
                &["/orgs/a", "/%6Frgs/a%20b"][..],
                &["/orgs", "/orgs/", "/orgs/a/", "/orgs/a/b", "/Orgs/a"][..],
            ),
            ("GET /orgs/*/repos/", &["/orgs/a/repos/"], &["/orgs/a/repos"]),
            ("GET /data/**", &["/data", "/data/", "/data/a/b"], &["/database", "/"]),
            ("GET /**", &["", "/", "/a/b"], &[]),
            ("GET /", &["", "/"], &["/a"]),
        ] {
            let parsed = Rule::parse(rule).unwrap();
            matching.iter().for_each(|path| assert!(parsed.matches("GET", path), "{rule} {path}"));
            matching.iter().for_each(|path| assert!(!parsed.matches("POST", path), "{rule} {path}"));
            others.iter().for_each(|path| assert!(!parsed.matches("GET", path), "{rule} {path}"));
        }
    }

    #[test]
    fn a_rule_that_would_not_mean_what_it_seems_to_is_refused() {
        for rule in
            ["/orgs", "get /orgs", "* /orgs", "GET orgs", "GET /a?b=1", "GET /a*", "GET /**/a", "GET /a/..", "TRACE /"]
        {
            assert!(Rule::parse(rule).is_err(), "{rule}");
        }
    }
}
