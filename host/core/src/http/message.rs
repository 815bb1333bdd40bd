//! A request as a plugin words it, and a response as a plugin is given it.

use http::{HeaderName, HeaderValue};

use crate::message::quote;
use crate::units::show_bytes;

/// The size of a request's URL.
const URL_BYTES: usize = 8 << 10;
/// The size of all of a request's headers.
const HEADER_BYTES: usize = 32 << 10;
/// The size of a request's body.
const BODY_BYTES: usize = 4 << 20;

/// These frame or route a request, or would have the reply arrive in a form that the host cannot check.
const HOSTS_HEADERS: [&str; 10] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
/// Some servers take the method or the path from these, which would get round the endpoint's rules.
const OVERRIDING_HEADERS: [&str; 5] =
    ["x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url"];

/// A request that has not been checked yet.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Request {
    /// The name of an endpoint in the Plugin.
    pub endpoint: String,
    /// Such as `GET`.
    pub method: String,
    /// A path and query below the endpoint's `url`, or a whole URL if the endpoint has `urls`.
    pub url: String,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    /// Empty if there is none.
    pub body: Vec<u8>,
}

/// A server's answer.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Response {
    /// The HTTP status code.
    pub status: u16,
    /// Names in lower case, with their values.
    pub headers: Vec<(String, String)>,
    /// The body, as it arrived.
    pub body: Vec<u8>,
}

fn size_of_headers(headers: &[(String, String)]) -> usize {
    headers.iter().map(|header| size_of_val(header) + header.0.len() + header.1.len()).sum()
}

impl Request {
    /// About how many bytes it takes in memory.
    pub fn size(&self) -> usize {
        self.endpoint.len() + self.method.len() + self.url.len() + size_of_headers(&self.headers) + self.body.len()
    }

    /// Fails if a part of the request is too large.
    pub fn check_size(&self) -> Result<(), String> {
        let parts = [
            ("URL", self.url.len(), URL_BYTES),
            ("headers", size_of_headers(&self.headers), HEADER_BYTES),
            ("body", self.body.len(), BODY_BYTES),
        ];
        match parts.into_iter().find(|(_, size, limit)| size > limit) {
            Some((part, _, limit)) => {
                Err(format!("a request's {part} may be at most {}: send less", show_bytes(limit)))
            }
            None => Ok(()),
        }
    }

    /// Fails if a header is malformed, or is not the plugin's to set. The error never quotes a value.
    ///
    /// `credential_header` is the header in which the host sends the endpoint's `auth`.
    pub fn check_headers(&self, credential_header: Option<&str>) -> Result<(), String> {
        for (name, value) in &self.headers {
            let Ok(name) = HeaderName::try_from(name) else {
                return Err("a header's name is malformed: use letters, digits and '-'".into());
            };
            // Many servers read `_` in a name as `-`.
            let usual = name.as_str().replace('_', "-");
            let is_credential =
                credential_header.is_some_and(|header| header.replace('_', "-").eq_ignore_ascii_case(&usual));
            let problem = if HOSTS_HEADERS.contains(&&*usual) || usual.starts_with("proxy-") || is_credential {
                "is the host's to set: leave it out"
            } else if OVERRIDING_HEADERS.contains(&&*usual) {
                "would get round the endpoint's rules: use the real method and path"
            } else if HeaderValue::from_bytes(value.as_bytes()).is_err() {
                "has a line break or a control character in its value: take that out"
            } else {
                continue;
            };
            return Err(format!("the header {} {problem}", quote(name.as_str())));
        }
        Ok(())
    }
}

impl Response {
    /// The first value of the header with this name, which must be in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// About how many bytes it takes in memory.
    pub fn size(&self) -> usize {
        size_of_headers(&self.headers) + self.body.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_refused_by_its_name_and_never_by_its_value() {
        for (name, value, expected) in [
            ("Accept", "s3cret", ""),
            ("X-Note", "grüße", ""),
            ("HOST", "s3cret", "is the host's to set"),
            ("Proxy-Authorization", "s3cret", "is the host's to set"),
            ("x_vault_token", "s3cret", "is the host's to set"),
            ("Accept-Encoding", "s3cret", "is the host's to set"),
            ("X-HTTP-Method-Override", "s3cret", "get round"),
            ("X-Note", "s3cret\r\nHost: other", "line break"),
            ("Token: s3cret", "", "malformed"),
        ] {
            let request = Request { headers: vec![(name.into(), value.into())], ..Request::default() };
            let problem = request.check_headers(Some("X-Vault-Token")).err().unwrap_or_default();
            assert!(problem.contains(expected) && problem.is_empty() == expected.is_empty(), "{name}: {problem}");
            assert!(!problem.contains("s3cret"), "{problem}");
        }
        let request = Request { headers: vec![("api_key".into(), "mine".into())], ..Request::default() };
        assert!(request.check_headers(Some("api_key")).is_err());
    }
}
