//! An endpoint's `url`, and the patterns in its `urls`.

use url::Url;

use super::path;

const NAMESPACE: &str = "{namespace}";

/// Splits a whole URL after its port.
fn split_origin(url: &str) -> Option<(&str, &str)> {
    let authority = ["http://", "https://"].iter().find_map(|scheme| url.strip_prefix(scheme))?;
    let rest = authority.find(['/', '?', '#', '\\']).map_or("", |end| &authority[end..]);
    Some((&url[..url.len() - rest.len()], rest))
}

/// Parses a whole URL, and also returns its path and query as they were written. The error completes the sentence "its
/// URL ...", and does not quote the URL, which may hold a password.
fn parse_whole(text: &str) -> Result<(Url, &str), &'static str> {
    let (origin, rest) = split_origin(text).ok_or("must start with http:// or https://")?;
    if origin.contains('@') {
        return Err("may have no user name or password: send those in a header");
    }
    path::check(rest)?;
    let url = Url::parse(origin).ok().filter(|_| !origin.contains(char::is_whitespace));
    Ok((url.ok_or("has a malformed host name or port")?, rest))
}

/// Checks an endpoint's `url`, and returns it in its usual spelling, with no trailing slash.
pub fn parse_base(text: &str) -> Result<String, &'static str> {
    let (origin, path) = parse_whole(text)?;
    if path.contains('?') {
        return Err("may have no query");
    }
    if text.contains(['*', '{']) {
        return Err("is one fixed address: put a pattern in urls");
    }
    Ok(origin.origin().ascii_serialization() + path.trim_end_matches('/'))
}

/// One entry of an endpoint's `urls`, such as `http://*.{namespace}.svc:15672/api`.
#[derive(Debug)]
pub struct ServerPattern<'a> {
    scheme: &'a str,
    host: &'a str,
    port: Option<u16>,
    path: &'a str,
}

/// A whole URL, split where a pattern ends.
#[derive(Debug, PartialEq)]
pub struct Matched<'u> {
    /// The URL up to the end of the pattern's path.
    pub base: String,
    /// The rest of the path, and the query.
    pub below: &'u str,
}

impl<'a> ServerPattern<'a> {
    /// The error completes the sentence "it ...".
    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        let (origin, path) = split_origin(text).ok_or("must start with http:// or https://")?;
        if path.contains('*') {
            return Err("may have a * only in its host name: put paths in read and send");
        }
        let example = text.replace(NAMESPACE, "a").replace('*', "a");
        parse_base(&example)
            .map_err(|cause| if example.contains('{') { "may have no blank but {namespace}" } else { cause })?;
        let port = parse_whole(&example)?.0.port_or_known_default();
        let (scheme, authority) = origin.split_once("://").unwrap_or_default();
        let host =
            authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(authority, |(host, _)| host);
        if host.split('.').any(|label| label.matches('*').count() > 1) {
            return Err("may have one * in each part of its host name");
        }
        Ok(Self { scheme, host, port, path: path.trim_end_matches('/') })
    }

    /// Checks a whole URL from a plugin. The error completes the sentence "its URL ...".
    pub fn check_url(url: &str) -> Result<String, &'static str> {
        parse_whole(url).map(|(origin, _)| origin.origin().ascii_serialization())
    }

    /// Whether someone other than the Plugin's author can choose where its host name leads. That is so for
    /// `{namespace}` too, since whoever may make a Service there can point it anywhere.
    pub fn is_open(&self) -> bool {
        self.host.contains(['*', '{'])
    }

    /// Splits `url` if it is on a server that the pattern covers. `namespace` is the reconciled object's, or is empty.
    pub fn matches<'u>(&self, url: &'u str, namespace: &str) -> Option<Matched<'u>> {
        if namespace.is_empty() && (self.host.contains(NAMESPACE) || self.path.contains(NAMESPACE)) {
            return None;
        }
        let (origin, rest) = parse_whole(url).ok()?;
        let wanted = self.host.to_lowercase().replace(NAMESPACE, namespace);
        let (patterns, labels) = (wanted.split('.'), origin.host_str()?.split('.'));
        let is_covered = origin.scheme() == self.scheme
            && origin.port_or_known_default() == self.port
            && patterns.clone().count() == labels.clone().count()
            && patterns.zip(labels).all(|(pattern, label)| fits(pattern, label));
        let path = self.path.replace(NAMESPACE, namespace);
        let below = rest.strip_prefix(&path).filter(|below| below.is_empty() || below.starts_with(['/', '?']))?;
        is_covered.then(|| Matched { base: origin.origin().ascii_serialization() + &path, below })
    }
}

fn fits(pattern: &str, label: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => {
            label.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).is_some_and(|it| !it.is_empty())
        }
        None => pattern == label,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_one_label_for_a_star_and_only_the_objects_own_namespace() {
        let pattern = ServerPattern::parse("http://*.{namespace}.svc:15672/api/").unwrap();
        let matched = pattern.matches("http://Rabbit.shop.svc:15672/api/vhosts?a=1", "shop").unwrap();
        assert_eq!(matched, Matched { base: "http://rabbit.shop.svc:15672/api".into(), below: "/vhosts?a=1" });
        assert_eq!(pattern.matches("http://rabbit..svc:15672/api", ""), None);
        for other in [
            "http://rabbit.blog.svc:15672/api",
            "http://a.b.shop.svc:15672/api",
            "http://.shop.svc:15672/api",
            "http://rabbit.shop.svc.evil.test:15672/api",
            "http://rabbit.shop.svc/api",
            "https://rabbit.shop.svc:15672/api",
            "http://rabbit.shop.svc:15672/apis",
            "http://rabbit.shop.svc:15672/api/../admin",
            "http://rabbit.shop.svc:15672@evil.test/api",
            "http://evil.test\\.shop.svc:15672/api",
            "http://evil.test#.shop.svc:15672/api",
            "http://evil%2Etest.shop.svc:15672/api",
            "/api",
        ] {
            assert_eq!(pattern.matches(other, "shop"), None, "{other}");
        }
    }

    #[test]
    fn only_a_host_name_that_is_written_out_is_trusted() {
        for (text, url, is_open) in [
            ("https://db-*.example.com", "https://db-1.example.com:443/x", true),
            ("http://db.{namespace}.svc", "http://db.shop.svc", true),
            ("http://127.0.0.1:8/{namespace}", "http://127.0.0.1:8/shop/x", false),
            ("http://[::1]", "http://[::1]/x", false),
        ] {
            let pattern = ServerPattern::parse(text).unwrap();
            assert_eq!((pattern.matches(url, "shop").is_some(), pattern.is_open()), (true, is_open), "{text}");
        }
    }

    #[test]
    fn a_malformed_url_or_pattern_is_refused() {
        assert_eq!(parse_base("https://Git.example.com:443/api/v1/").unwrap(), "https://git.example.com/api/v1");
        for url in ["git.example.com", "ftp://a", "http://", "http://u:p@a", "http://a?b", "http://a/..", "http://*.a"]
        {
            assert!(parse_base(url).is_err(), "{url}");
        }
        for pattern in ["*", "http://a:*", "http://a/*", "http://**.a", "http://{name}.a", "http://u@*.a"] {
            assert!(ServerPattern::parse(pattern).is_err(), "{pattern}");
        }
    }
}
