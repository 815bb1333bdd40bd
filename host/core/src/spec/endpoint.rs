//! `spec.endpoints`: the outside services that a plugin may call. The doc comments here become the CRD's descriptions.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::http::{Request, Rule, ServerPattern, parse_base};
use crate::k8s::target::{is_dns_label, is_dns_name};
use crate::message::quote;
use crate::units;

/// The longest `interval`, and the longest `maxAge` of one read.
pub const LONGEST_INTERVAL: Duration = Duration::from_secs(30 * 24 * 3600);
const DEFAULT_INTERVAL: Duration = Duration::from_secs(300);
const DEFAULT_REQUESTS_PER_SECOND: f64 = 10.0;

pub(super) const ONE_ADDRESS: &str = "an endpoint needs either url or urls";
pub(super) const AUTH_NEEDS_URL: &str =
    "auth is sent only to a fixed url: remove it, and let the plugin send credentials of its own to urls";
pub(super) const HEADER_NEEDS_NAME: &str = "type: header needs header, and no other type takes it";
pub(super) const INTERVAL_RANGE: &str = "must be from 1s to 720h";

const SECRET_NAME: &str = r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$";
const RULE: &str = r"^[A-Z]{1,16} (/|(/(\*|[^/*?#\\\s]+))+/?|(/(\*|[^/*?#\\\s]+))*/\*\*)$";
const URL: &str = r"^https?://[^/@?#*{\\\s]+(/[^?#*{\\\s]*)?$";
const URL_PATTERN: &str = r"^https?://[^/@?#\\\s]+(/[^?#*\\\s]*)?$";

/// One outside service, and the requests that the plugin may make to it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Endpoint {
    /// The name by which the plugin asks for it.
    #[schemars(length(max = 63), pattern("^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub name: String,
    /// The service's address, such as https://git.example.com/api/v1. The plugin gives a path below it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), pattern(URL))]
    pub url: Option<String>,
    /// In place of url: patterns such as http://*.{namespace}.svc:8080/api. The plugin gives a whole URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 16), inner(length(max = 1024), pattern(URL_PATTERN)))]
    pub urls: Option<Vec<String>>,
    /// How the host logs in. The plugin never sees the credential.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    /// A Secret in the host's namespace, whose key ca.crt holds the only certificate authorities to trust.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(SECRET_NAME))]
    pub ca_secret: Option<String>,
    /// Requests that change nothing, such as GET /orgs/*. A * is one segment, and a final ** is any number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 512), pattern(RULE)))]
    pub read: Vec<String>,
    /// Requests that the plugin may plan, written as in read. A trial never makes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 512), pattern(RULE)))]
    pub send: Vec<String>,
    /// How old a read may be before its object is run again. Left out, it is 5m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), pattern(r"^([0-9]+(ms|s|m|h))+$"))]
    pub interval: Option<String>,
    /// The most requests in a second to one server. Left out, it is 10.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0.01, max = 100_000))]
    pub requests_per_second: Option<f64>,
    /// Whether the strings in its replies are kept out of the plugin's output and messages.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

/// How the host logs in to an endpoint.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Auth {
    /// basic takes the Secret's keys username and password. bearer and header take its key token.
    pub r#type: AuthType,
    /// A Secret in the host's namespace.
    #[schemars(length(max = 253), pattern(SECRET_NAME))]
    pub secret: String,
    /// For the type header: the header's name, such as X-Vault-Token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128), pattern("^[A-Za-z0-9_-]+$"))]
    pub header: Option<String>,
}

/// The form in which a credential is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuthType {
    /// HTTP basic authentication.
    Basic,
    /// A bearer token in the Authorization header.
    Bearer,
    /// The token by itself, in a header of the endpoint's choice.
    Header,
}

impl Auth {
    /// The name of the header that carries the credential.
    pub fn header_name(&self) -> &str {
        self.header.as_deref().unwrap_or("Authorization")
    }
}

impl Endpoint {
    /// How old a read may be, unless it says otherwise.
    pub fn interval(&self) -> Duration {
        self.interval.as_deref().and_then(|text| units::duration(text).ok()).unwrap_or(DEFAULT_INTERVAL)
    }

    /// The most requests in a second to one of its servers.
    pub fn requests_per_second(&self) -> f64 {
        self.requests_per_second.unwrap_or(DEFAULT_REQUESTS_PER_SECOND)
    }

    /// The names of the Secrets in the host's namespace that the host reads for it.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.auth.iter().map(|auth| auth.secret.as_str()).chain(self.ca_secret.as_deref())
    }

    /// Checks all endpoints of a Plugin, and names the one at fault.
    pub(super) fn validate_all(endpoints: &[Self]) -> Result<(), String> {
        for (index, endpoint) in endpoints.iter().enumerate() {
            endpoint.validate().map_err(|cause| format!("spec.endpoints[{index}]: {cause}"))?;
            if endpoints[..index].iter().any(|earlier| earlier.name == endpoint.name) {
                return Err(format!("spec.endpoints[{index}]: {} is listed twice: keep one entry", endpoint.name));
            }
        }
        Ok(())
    }

    fn validate(&self) -> Result<(), String> {
        if !is_dns_label(&self.name) {
            return Err(format!("the name {} must be up to 63 of a-z, 0-9 and -", quote(&self.name)));
        }
        match (&self.url, self.urls.as_deref()) {
            (Some(url), None) => parse_base(url).map(drop).map_err(|cause| format!("url {cause}"))?,
            (None, Some([_, ..])) if self.auth.is_some() => return Err(AUTH_NEEDS_URL.into()),
            (None, Some(patterns @ [_, ..])) => {
                for (index, pattern) in patterns.iter().enumerate() {
                    ServerPattern::parse(pattern).map_err(|cause| format!("urls[{index}] {cause}"))?;
                }
            }
            _ => return Err(ONE_ADDRESS.into()),
        }
        if let Some(auth) = &self.auth {
            if auth.header.is_some() != (auth.r#type == AuthType::Header) {
                return Err(format!("auth: {HEADER_NEEDS_NAME}"));
            }
            let login = Request { headers: vec![(auth.header_name().into(), String::new())], ..Request::default() };
            login.check_headers(None).map_err(|cause| format!("auth: {cause}"))?;
        }
        if let Some(secret) = self.secrets().find(|name| !is_dns_name(name)) {
            return Err(format!("{} is not the name of a Secret in the host's namespace", quote(secret)));
        }
        self.read.iter().chain(&self.send).try_for_each(|rule| Rule::parse(rule).map(drop))?;
        let interval = self.interval.as_deref().map(units::duration).transpose();
        let interval = interval.map_err(|cause| format!("interval: {cause}"))?;
        if interval.is_some_and(|interval| !(Duration::from_secs(1)..=LONGEST_INTERVAL).contains(&interval)) {
            return Err(format!("interval {INTERVAL_RANGE}"));
        }
        if !(0.01..=100_000.0).contains(&self.requests_per_second()) {
            return Err("requestsPerSecond must be from 0.01 to 100000".into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::merged;

    #[test]
    fn a_mistake_in_an_endpoint_is_named_and_a_password_is_not() {
        let good = json!({"name": "git", "url": "https://git.test/api", "auth": {"type": "basic", "secret": "admin"}});
        for (patch, expected) in [
            (json!({}), ""),
            (json!({"url": null}), ONE_ADDRESS),
            (json!({"urls": ["http://*.a"]}), ONE_ADDRESS),
            (json!({"url": null, "urls": ["http://*.a"]}), AUTH_NEEDS_URL),
            (json!({"url": "https://admin:s3cret@git.test"}), "no user name or password"),
            (json!({"auth": {"type": "header"}}), HEADER_NEEDS_NAME),
            (json!({"auth": {"type": "header", "header": "Host"}}), "the host's to set"),
            (json!({"caSecret": "other/ca"}), "not the name of a Secret"),
            (json!({"send": ["post /orgs"]}), "is not a rule"),
            (json!({"interval": "10ms"}), INTERVAL_RANGE),
            (json!({"requestsPerSecond": 0}), "from 0.01"),
        ] {
            let endpoint = serde_json::from_value(merged(&good, &patch)).unwrap();
            let problem = Endpoint::validate_all(&[endpoint]).err().unwrap_or_default();
            assert!(problem.contains(expected) && problem.is_empty() == expected.is_empty(), "{patch}: {problem}");
            assert!(!problem.contains("s3cret"));
        }
    }
}
