//! Checks a request to an outside service against the Plugin's endpoints. Only a [`CheckedRequest`] is ever made.

use std::fmt;
use std::time::Duration;

use ring::digest::{Context, SHA256};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::http::{Request, Rule, ServerPattern, parse_base, path};
use crate::message::{clip, quote};
use crate::plan::grants::Rights;
use crate::spec::{Auth, Endpoint, LONGEST_INTERVAL};
use crate::{Fault, Reason};

/// Which of an endpoint's two lists must allow a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Purpose {
    /// It changes nothing, and may be made at any time.
    Read,
    /// It is an entry of the plan.
    Send,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Read { "read" } else { "send" })
    }
}

/// A request that an endpoint allows, with all that is needed to make it. It displays with no query.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckedRequest {
    /// The endpoint's name.
    pub endpoint: String,
    /// Such as `GET`.
    pub method: String,
    /// The endpoint's `url`, or as much of the plugin's URL as one of its `urls` matched. It has no trailing slash.
    pub base: String,
    /// The rest of the path, and the query.
    pub below: String,
    /// The plugin's own headers.
    pub headers: Vec<(String, String)>,
    /// Empty if there is none.
    pub body: Vec<u8>,
    /// More status codes that count as an answer to a read, or as the success of a send.
    pub accept: Vec<u16>,
    /// The rule that allows it.
    pub rule: String,
    /// Whether the host name is not one that the Plugin writes out, so that its addresses must be checked.
    pub is_guarded: bool,
    /// The endpoint's `auth`.
    pub auth: Option<Auth>,
    /// The endpoint's `caSecret`.
    pub ca_secret: Option<String>,
    /// The endpoint's `requestsPerSecond`.
    pub requests_per_second: f64,
    /// The endpoint's `sensitive`.
    pub is_sensitive: bool,
}

/// Stands for a whole request. Objects of different owners share cached replies by it, so it is a secure hash.
pub type RequestKey = [u8; 32];

impl CheckedRequest {
    /// The whole URL.
    pub fn url(&self) -> String {
        format!("{}{}", self.base, self.below)
    }

    /// The scheme, host name and port.
    pub fn server(&self) -> &str {
        self.base.match_indices('/').nth(2).map_or(&self.base, |(end, _)| &self.base[..end])
    }

    /// The path below the base, with no query.
    pub fn path(&self) -> &str {
        Some(path::without_query(&self.below)).filter(|path| !path.is_empty()).unwrap_or("/")
    }

    /// Two requests have the same key only if a server could not tell them apart, and they accept the same replies.
    pub fn key(&self) -> RequestKey {
        let accept: Vec<u8> = self.accept.iter().flat_map(|status| status.to_le_bytes()).collect();
        let login = self.auth.as_ref().map_or(["", ""], |auth| [&auth.secret, auth.header_name()]);
        let texts = [&self.endpoint, &self.method, &self.base, &self.below].map(String::as_str).into_iter();
        let texts = texts.chain(login).chain(self.headers.iter().flat_map(|(name, value)| [name.as_str(), value]));
        let mut hash = Context::new(&SHA256);
        for part in texts.map(str::as_bytes).chain([&self.body[..], &accept]) {
            hash.update(&part.len().to_le_bytes());
            hash.update(part);
        }
        hash.finish().as_ref().try_into().unwrap_or_default()
    }
}

impl fmt::Display for CheckedRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} of the endpoint {}", self.method, clip(self.path(), 200), self.endpoint)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ReadOptions {
    max_age: Option<u32>,
    accept: Vec<u16>,
}

/// The options of one `send`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SendOptions {
    receipt: Option<ReceiptRef>,
    accept: Vec<u16>,
}

/// The Secret in which the host notes a send.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ReceiptRef {
    pub name: String,
    pub namespace: Option<String>,
}

fn parse_options<T: DeserializeOwned + Default>(options: Option<&str>, purpose: Purpose) -> Result<T, Fault> {
    let parsed = options.map(serde_json::from_str).transpose().map(Option::unwrap_or_default);
    parsed.map_err(|error| {
        Reason::InvalidPlan.because(format!("the options of {purpose}: {}", clip(&error.to_string(), 300)))
    })
}

/// Checks a read. Also returns how old its reply may be.
pub fn check_read(
    request: Request,
    options: Option<&str>,
    rights: Rights,
) -> Result<(CheckedRequest, Duration), Fault> {
    let ReadOptions { max_age, accept } = parse_options(options, Purpose::Read)?;
    let endpoint = endpoint_of(&request, Purpose::Read, rights)?;
    let max_age = max_age.map_or_else(|| endpoint.interval(), |seconds| Duration::from_secs(seconds.into()));
    Ok((check(request, accept, Purpose::Read, endpoint, rights)?, max_age.min(LONGEST_INTERVAL)))
}

/// Checks a send, and returns the receipt that it asks for, which is yet to be checked against the grants.
pub(super) fn check_send(
    request: Request,
    options: Option<&str>,
    rights: Rights,
) -> Result<(CheckedRequest, Option<ReceiptRef>), Fault> {
    let SendOptions { receipt, accept } = parse_options(options, Purpose::Send)?;
    let endpoint = endpoint_of(&request, Purpose::Send, rights)?;
    Ok((check(request, accept, Purpose::Send, endpoint, rights)?, receipt))
}

fn endpoint_of<'a>(request: &Request, purpose: Purpose, rights: Rights<'a>) -> Result<&'a Endpoint, Fault> {
    let found = rights.plugin.spec.endpoints.iter().find(|endpoint| endpoint.name == request.endpoint);
    found.ok_or_else(|| {
        let (plugin, name) = (&rights.plugin.name, quote(&request.endpoint));
        let rule = if request.url.starts_with('/') { rule_for(&request.method, &request.url) } else { "...".into() };
        Reason::Forbidden.because(format!(
            "plugin {plugin} has no endpoint {name}: to allow it, add {{name: {name}, url: ..., {purpose}: [{rule}]}} \
             to the Plugin's endpoints"
        ))
    })
}

/// The narrowest rule that would allow a request, quoted for YAML.
fn rule_for(method: &str, below: &str) -> String {
    let path = Some(path::without_query(below)).filter(|path| !path.is_empty()).unwrap_or("/");
    format!("{:?}", clip(&format!("{method} {}", path.replace(' ', "%20").replace('*', "%2A")), 300))
}

fn check(
    request: Request,
    accept: Vec<u16>,
    purpose: Purpose,
    endpoint: &Endpoint,
    rights: Rights,
) -> Result<CheckedRequest, Fault> {
    let about = |problem: &str| format!("a {purpose} of the endpoint {} is refused: {problem}", endpoint.name);
    request.check_size().map_err(|problem| Reason::LimitExceeded.because(about(&problem)))?;
    if !Rule::is_method(&request.method) {
        return Err(Reason::InvalidPlan.because(about("its method must be one such as GET or POST, in capitals")));
    }
    if accept.iter().any(|status| !(100..600).contains(status)) {
        return Err(Reason::InvalidPlan.because(about("accept takes status codes from 100 to 599")));
    }
    let credential_header = endpoint.auth.as_ref().map(Auth::header_name);
    request.check_headers(credential_header).map_err(|problem| Reason::Forbidden.because(about(&problem)))?;
    let (base, below, is_guarded) = locate(&request.url, endpoint, &rights.parent.namespace)
        .map_err(|problem| Reason::Forbidden.because(about(&format!("its URL {problem}"))))?;

    let Request { method, headers, body, .. } = request;
    let allows = |rule: &&String| Rule::parse(rule).is_ok_and(|it| it.matches(&method, path::without_query(&below)));
    let rules = if purpose == Purpose::Read { &endpoint.read } else { &endpoint.send };
    let Some(rule) = rules.iter().find(allows).cloned() else {
        let (plugin, name, rule) = (&rights.plugin.name, &endpoint.name, rule_for(&method, &below));
        return Err(Reason::Forbidden.because(format!(
            "plugin {plugin} may not {purpose} {}: to allow it, add {rule} to the {purpose} list of the endpoint {name}",
            rule.trim_matches('"')
        )));
    };
    Ok(CheckedRequest {
        endpoint: endpoint.name.clone(),
        method,
        base,
        below,
        headers,
        body,
        accept,
        rule,
        is_guarded,
        auth: endpoint.auth.clone(),
        ca_secret: endpoint.ca_secret.clone(),
        requests_per_second: endpoint.requests_per_second(),
        is_sensitive: endpoint.sensitive,
    })
}

/// Gives the base, what is below it, and whether the address must be guarded.
fn locate(url: &str, endpoint: &Endpoint, namespace: &str) -> Result<(String, String, bool), String> {
    if let Some(base) = &endpoint.url {
        path::check(url)?;
        return Ok((parse_base(base)?, url.into(), false));
    }
    let server = ServerPattern::check_url(url)?;
    let patterns = endpoint.urls.iter().flatten().filter_map(|text| ServerPattern::parse(text).ok());
    let matches = patterns.filter_map(|pattern| Some((pattern.matches(url, namespace)?, pattern.is_open())));
    // A server that the Plugin writes out is trusted, even if a pattern covers it too.
    let (matched, is_open) = matches.min_by_key(|(_, is_open)| *is_open).ok_or_else(|| {
        format!("is under none of the endpoint's urls: to allow its server, add {} to them", quote(&server))
    })?;
    Ok((matched.base, matched.below.into(), is_open))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::Scene;

    fn read(endpoint: &str, line: &str, options: Option<&str>) -> Result<(CheckedRequest, Duration), Fault> {
        let mut scene = Scene::granted(json!([]));
        scene.plugin.spec.endpoints = serde_json::from_value(json!([
            {"name": "git", "url": "https://git.test/api/", "read": ["GET /orgs/*", "POST /search"], "send": ["GET /new"]},
            {"name": "broker", "urls": ["http://*.{namespace}.svc/api", "http://own.shop.svc/api"], "read": ["GET /**"], "interval": "1m"},
        ]))
        .unwrap();
        let (method, url) = line.split_once(' ').unwrap();
        let request =
            Request { endpoint: endpoint.into(), method: method.into(), url: url.into(), ..Request::default() };
        check_read(request, options, scene.rights())
    }

    #[test]
    fn the_host_builds_the_url_and_guards_only_a_name_that_a_pattern_let_through() {
        for (endpoint, line, options, expected) in [
            ("git", "GET /orgs/a?b=c", None, ("https://git.test/api/orgs/a?b=c", false, 300)),
            ("git", "POST /search", Some(r#"{"maxAge": 7}"#), ("https://git.test/api/search", false, 7)),
            ("broker", "GET http://a.shop.svc/api/b", None, ("http://a.shop.svc/api/b", true, 60)),
            ("broker", "GET http://own.shop.svc/api", None, ("http://own.shop.svc/api", false, 60)),
        ] {
            let (request, max_age) = read(endpoint, line, options).unwrap();
            assert_eq!((request.url().as_str(), request.is_guarded, max_age.as_secs()), expected);
            assert!(!request.to_string().contains('?') && request.server().matches('/').count() == 2);
        }
    }

    #[test]
    fn the_lists_decide_what_is_a_read_and_a_refusal_gives_the_rule_to_add_with_no_query() {
        for (endpoint, line, expected) in [
            ("git", "GET /new?token=s3cret", r#"add "GET /new" to the read list of the endpoint git"#),
            ("git", "DELETE /orgs/a", r#"add "DELETE /orgs/a" to the read list"#),
            ("git", "GET /orgs/%2e%2e?s3cret", "such as . or .."),
            ("git", "GET https://u:s3cret@other.test/orgs/a", "must be a path"),
            ("broker", "GET http://u:s3cret@a.shop.svc/api", "no user name or password"),
            ("broker", "GET http://a.blog.svc/api?s3cret", r#"add "http://a.blog.svc" to them"#),
            ("vault", "GET /v1/a?s3cret", r#"add {name: "vault", url: ..., read: ["GET /v1/a"]}"#),
        ] {
            let Fault { reason, message } = read(endpoint, line, None).unwrap_err();
            assert!(
                reason == Reason::Forbidden && message.contains(expected) && !message.contains("s3cret"),
                "{message}"
            );
        }
    }

    #[test]
    fn requests_share_a_key_only_if_all_of_their_parts_are_equal() {
        let (request, _) = read("git", "POST /search", None).unwrap();
        let header = |name: &str, value: &str| vec![(name.to_owned(), value.to_owned())];
        let keys = [
            request.clone(),
            CheckedRequest { body: b"a".into(), ..request.clone() },
            CheckedRequest { below: "/search?a".into(), ..request.clone() },
            CheckedRequest { headers: header("a", "bc"), ..request.clone() },
            CheckedRequest { headers: header("ab", "c"), ..request.clone() },
            CheckedRequest { accept: vec![503], ..request.clone() },
        ]
        .map(|request| request.key());
        assert_eq!(keys[0], request.key());
        assert_eq!(std::collections::HashSet::from(keys).len(), keys.len());
    }
}
