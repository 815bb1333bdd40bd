//! Checks the path of a URL, so that a server cannot read it as another path than the rules did.

use percent_encoding::percent_decode_str;

/// Splits a URL at its query, and returns the part before it.
pub fn without_query(url: &str) -> &str {
    url.split_once('?').map_or(url, |(before, _)| before)
}

/// The segments of a path, still percent-encoded. The empty path and `/` have none, and a trailing slash gives an empty
/// last segment.
pub fn segments(path: &str) -> Vec<&str> {
    match path.strip_prefix('/') {
        Some(rest) if !rest.is_empty() => rest.split('/').collect(),
        _ => Vec::new(),
    }
}

/// Undoes percent-encoding.
pub fn decode(segment: &str) -> Vec<u8> {
    percent_decode_str(segment).collect()
}

/// Checks a path with an optional query. It must be given the plugin's own text, because a URL parser would resolve `..`
/// and drop line breaks. The error completes the sentence "its URL ...".
pub fn check(path_and_query: &str) -> Result<(), &'static str> {
    let path = without_query(path_and_query);
    if !path.is_empty() && !path.starts_with('/') {
        return Err("must be a path that starts with /");
    }
    if path_and_query.contains(|letter: char| letter.is_control() || letter == '#') || path_and_query.ends_with(' ') {
        return Err("has a #, a control character or a trailing space: percent-encode it");
    }
    if path.contains("//") {
        return Err("has an empty segment: check that no name in it is empty");
    }
    for segment in segments(path) {
        // A proxy and the server behind it may each decode once.
        let decoded: Vec<u8> = percent_encoding::percent_decode(&decode(segment)).collect();
        // Java servers ignore what follows a `;`.
        let name = decoded.split(|byte| *byte == b';').next().unwrap_or_default();
        if matches!(name, b"." | b"..") || (name.is_empty() && !decoded.is_empty()) {
            return Err("has a segment such as . or .., which could lead to another path: take it out");
        }
        if decoded.iter().any(|byte| matches!(byte, b'/' | b'\\' | 0)) {
            return Err("has an encoded slash, a backslash or a NUL in a segment: take it out");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_a_server_could_read_as_another_is_refused() {
        for refused in [
            "orgs",
            "@evil.test/",
            ".evil.test",
            "/a/../b",
            "/a/..",
            "/./a",
            "/a/%2e%2E/b",
            "/a/.%2e",
            "/a/%252e%252e",
            "/a/..;x/b",
            "/a/;x",
            "/a%2Fb",
            "/a%252fb",
            "/a\\b",
            "/a%5cb",
            "//evil.test",
            "/a//b",
            "/a/.\t./b",
            "/a#b",
            "/a?b\n",
            "/a%00",
            "/a/.. ",
        ] {
            assert!(check(refused).is_err(), "{refused:?}");
        }
        for allowed in
            ["", "/", "?a=1", "/a/", "/a.b/..c", "/grüße/a b", "/a%20b", "/100%", "/a?to=..%2F..//b", "/a;v=1"]
        {
            assert_eq!(check(allowed), Ok(()), "{allowed:?}");
        }
    }
}
