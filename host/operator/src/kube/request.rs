//! The URL, headers and body of each request. It does no I/O.

use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method};
use hyper::body::Bytes;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use tenon_core::json::compact;
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::{ApiError, ErrorKind, Resource, Target};

/// The media type of whole objects.
pub const JSON: &str = "application/json";
/// The most bytes that any one reply may have.
pub const MAX_REPLY: usize = 256 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One request, in a form that can be sent more than once.
pub struct Request<'a> {
    /// The verb as RBAC names it.
    pub verb: &'static str,
    /// The most bytes that the reply may have.
    pub max_reply: usize,
    method: Method,
    url: String,
    accept: &'static str,
    body: Option<(&'static str, Bytes)>,
    /// The kind that it is about, and the subresource's suffix.
    resource: Option<(&'a Resource, &'static str)>,
}

impl<'a> Request<'a> {
    /// A get, list or watch.
    pub fn read(verb: &'static str, url: String, accept: &'static str, resource: Option<&'a Resource>) -> Self {
        let resource = resource.map(|resource| (resource, ""));
        Self { verb, method: Method::GET, url, accept, body: None, resource, max_reply: MAX_REPLY }
    }

    /// A write as the field manager `manager`.
    pub fn write(manager: &str, Write { target, verb, dry_run }: &'a Write) -> Self {
        const APPLY: &str = "application/apply-patch+yaml";
        const MERGE: &str = "application/merge-patch+json";
        let query = format!("?fieldManager={}{}", encode(manager), if *dry_run { "&dryRun=All" } else { "" });
        let (path, subresource) = match verb {
            Verb::Create(_) => (collection_path(&target.resource, &target.namespace), ""),
            Verb::MergeStatus(_) => (object_path(target), "/status"),
            _ => (object_path(target), ""),
        };
        // The default validation parses each body twice, for warnings that nobody reads. An apply refuses an unknown
        // field all the same.
        let (name, method, extra, body) = match verb {
            Verb::Apply(body) => {
                ("patch", Method::PATCH, "&force=true&fieldValidation=Ignore", (APPLY, as_yaml_safe(compact(body))))
            }
            Verb::Merge(body) => ("patch", Method::PATCH, "&fieldValidation=Strict", (MERGE, compact(body))),
            Verb::MergeStatus(body) => ("patch", Method::PATCH, "&fieldValidation=Ignore", (MERGE, compact(body))),
            Verb::Create(body) => ("create", Method::POST, "", (JSON, compact(body))),
            Verb::Delete { uid, version, cascade } => {
                let preconditions = json!({"uid": uid, "resourceVersion": version});
                let dry_run = Vec::from_iter(dry_run.then_some("All"));
                let options = json!({"propagationPolicy": cascade, "preconditions": preconditions, "dryRun": dry_run});
                ("delete", Method::DELETE, "", (JSON, options.to_string()))
            }
        };
        let url = format!("{path}{subresource}{query}{extra}");
        Self {
            verb: name,
            method,
            url,
            accept: JSON,
            body: Some((body.0, body.1.into())),
            resource: Some((&target.resource, subresource)),
            max_reply: MAX_REPLY,
        }
    }

    /// Whether it could change something.
    pub fn is_write(&self) -> bool {
        self.method != Method::GET
    }

    /// The request for the HTTP client.
    pub fn to_http(&self) -> Result<http::Request<Body>, ApiError> {
        let agent = concat!("tenon/", env!("CARGO_PKG_VERSION"));
        let builder = http::Request::builder()
            .method(&self.method)
            .uri(&self.url)
            .header(ACCEPT, HeaderValue::from_static(self.accept))
            .header(USER_AGENT, HeaderValue::from_static(agent));
        let request = match &self.body {
            Some((content_type, body)) => {
                builder.header(CONTENT_TYPE, HeaderValue::from_static(content_type)).body(body.clone().into())
            }
            None => builder.body(Body::empty()),
        };
        request.map_err(|error| ApiError::new(ErrorKind::BadRequest, error.to_string()))
    }

    /// Puts the rule to add in place of RBAC's refusal.
    pub fn explain(&self, error: ApiError) -> ApiError {
        const WHERE: &str = "The chart's host gets those of each ClusterRole labelled tenon.dev/aggregate-to-host=true. `tenon rbac` prints one for a Plugin, or Roles with --namespaced";
        if error.is_escalation() {
            let cause = "the host would hand out RBAC permissions not currently held by itself";
            return error.reworded(format!(
                "{cause}: give it the roles that `tenon rbac` prints for the Plugin, with --namespaced if it has Roles"
            ));
        }
        let (Some((user, verb)), Some((resource, subresource))) = (error.denial(), self.resource) else {
            return if error.kind == ErrorKind::Unauthorized {
                error.reworded("the API server rejects these credentials: renew them")
            } else {
                error
            };
        };
        let verbs = if matches!(verb, "get" | "list" | "watch") { "get, list, watch" } else { verb };
        let name = format!("{}{subresource}", resource.plural);
        let rule = format!("{{apiGroups: [\"{}\"], resources: [{name}], verbs: [{verbs}]}}", resource.group());
        let place = error.denied_namespace().map(|it| format!(" for the namespace {it}")).unwrap_or_default();
        let message = format!("{user} may not {verb} {name}: add the RBAC rule {rule}{place}. {WHERE}");
        error.reworded(message)
    }
}

/// An apply is parsed as YAML, which refuses some characters that JSON leaves bare and folds others into spaces.
fn as_yaml_safe(json: String) -> String {
    let is_unsafe = |character: char| {
        matches!(character, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    if json.bytes().all(|byte| byte < 0x7F) {
        return json;
    }
    json.chars()
        .map(
            |character| {
                if is_unsafe(character) { format!("\\u{:04x}", u32::from(character)) } else { character.into() }
            },
        )
        .collect()
}

/// Makes text safe as one segment or query value of a URL.
pub fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

/// The path under which an `apiVersion` is served.
pub fn version_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// The path of a kind's objects in one namespace, or in all if it is empty.
pub fn collection_path(resource: &Resource, namespace: &str) -> String {
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", encode(namespace)) };
    format!("{}{scope}/{}", version_path(&resource.api_version), resource.plural)
}

/// The path of one object.
pub fn object_path(target: &Target) -> String {
    format!("{}/{}", collection_path(&target.resource, &target.namespace), encode(&target.name))
}
