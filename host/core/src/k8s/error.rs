//! Why a request to the API server failed.
//!
//! Kubernetes gives some refusals no code of their own, so only their message tells them apart. Those messages are
//! matched in this file and nowhere else.

use serde::Deserialize;

use crate::message::clip;
use crate::redact::{cut_at_values, strip_value};

/// Bounds the causes that the host acts on, since each one costs a pass over the object.
const MAX_CAUSES: usize = 16;

/// What kind of failure an [`ApiError`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The connection failed, or the answer did not come in time. A write may have landed all the same.
    NoAnswer,
    /// The answer could not be parsed.
    BadAnswer,
    /// The answer was larger than the caller allows.
    AnswerTooLarge,
    /// The host did not send the request, for example because it has lost its Lease. It may be sent later.
    NotSent,
    /// The request is malformed (400), or is not one that may be made here.
    BadRequest,
    /// The credentials are not accepted (401).
    Unauthorized,
    /// RBAC does not allow it (403).
    Denied,
    /// Admission or a quota does not allow it (403).
    Forbidden,
    /// There is no such object, kind or namespace (404).
    NotFound,
    /// The object exists already, or has changed (409).
    Conflict,
    /// The resourceVersion from which a watch or a list would continue is too old (410).
    Expired,
    /// The object is not valid (422).
    Invalid,
    /// The server is too busy (429).
    Throttled,
    /// The server gave up waiting for its own work (504). A write may have landed all the same.
    ServerTimeout,
    /// Any other 5xx.
    ServerError,
    /// Any other refusal.
    Other,
}

impl ErrorKind {
    fn of(code: u16, message: &str) -> Self {
        match code {
            400 => Self::BadRequest,
            401 => Self::Unauthorized,
            403 if denial_in(message).is_some() => Self::Denied,
            403 => Self::Forbidden,
            404 => Self::NotFound,
            409 => Self::Conflict,
            410 => Self::Expired,
            422 => Self::Invalid,
            429 => Self::Throttled,
            504 => Self::ServerTimeout,
            500.. => Self::ServerError,
            _ => Self::Other,
        }
    }
}

/// Extracts the user and the verb from the message with which RBAC refuses a request.
fn denial_in(message: &str) -> Option<(&str, &str)> {
    let (user, rest) = message.split_once("User \"")?.1.split_once("\" cannot ")?;
    Some((user, rest.split_once(" resource ")?.0))
}

/// One entry of a refusal's `details.causes`, which most often names an invalid field.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ErrorCause {
    /// What is wrong with the field, such as `FieldValueDuplicate`.
    pub reason: String,
    /// The field's path, such as `spec.ports[1].name`.
    pub field: String,
    message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct ErrorDetails {
    kind: String,
    causes: Vec<ErrorCause>,
}

/// The body of a refusal.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: ErrorDetails,
}

/// A failed request. The server's message may quote Secret values, so it is private, and `Display` leaves values out.
#[derive(Clone, PartialEq)]
pub struct ApiError {
    /// The kind of failure. Callers decide by this, and not by the message.
    pub kind: ErrorKind,
    /// The HTTP status, if a server sent one.
    code: Option<u16>,
    message: String,
    details: ErrorDetails,
}

impl ApiError {
    /// A failure that the host found by itself.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, code: None, message: message.into(), details: ErrorDetails::default() }
    }

    /// A server's refusal with this HTTP status.
    pub fn refusal(code: u16, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code: Some(code), ..Self::new(ErrorKind::of(code, &message), message) }
    }

    /// The refusal of an invalid field.
    pub fn invalid(field: &str, message: &str) -> Self {
        let cause = ErrorCause { reason: "FieldValueInvalid".into(), field: field.into(), message: message.into() };
        Self { details: ErrorDetails { kind: String::new(), causes: vec![cause] }, ..Self::refusal(422, "") }
    }

    /// The refusal of a create in a namespace that does not exist.
    pub fn missing_namespace(namespace: &str) -> Self {
        let details = ErrorDetails { kind: "namespaces".into(), causes: vec![] };
        Self { details, ..Self::refusal(404, format!("namespaces \"{namespace}\" not found")) }
    }

    /// The refusal of a create in a namespace that is being deleted.
    pub fn terminating_namespace(namespace: &str) -> Self {
        let cause = ErrorCause { reason: "NamespaceTerminating".into(), ..ErrorCause::default() };
        let details = ErrorDetails { kind: String::new(), causes: vec![cause] };
        Self { details, ..Self::refusal(403, format!("the namespace {namespace} is being terminated")) }
    }

    /// Reads a refusal as it came over HTTP.
    pub fn from_response(code: u16, body: &str) -> Self {
        let as_text = |_| Status { message: body.trim().into(), ..Status::default() };
        let Status { message, details } = serde_json::from_str(body).unwrap_or_else(as_text);
        Self { details, ..Self::refusal(code, message) }
    }

    /// Replaces the message, and keeps the kind and the causes.
    pub fn reworded(self, message: impl Into<String>) -> Self {
        Self { message: message.into(), ..self }
    }

    /// Whether the server answered 403, by RBAC or by admission.
    pub fn is_forbidden(&self) -> bool {
        matches!(self.kind, ErrorKind::Denied | ErrorKind::Forbidden)
    }

    /// Whether a precondition failed: the object was created, replaced or changed after the host decided on the write.
    pub fn is_mismatch(&self) -> bool {
        self.kind == ErrorKind::Conflict || self.details.causes.iter().any(|cause| cause.field == "metadata.uid")
    }

    /// Whether the write failed because the object's namespace does not exist.
    pub fn is_namespace_missing(&self) -> bool {
        self.kind == ErrorKind::NotFound && self.details.kind == "namespaces"
    }

    /// Whether the object's namespace is being deleted.
    pub fn is_namespace_terminating(&self) -> bool {
        self.details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// Whether admission refused the `blockOwnerDeletion` of an owner reference. It would accept the write without
    /// that.
    pub fn refuses_block_owner_deletion(&self) -> bool {
        self.is_forbidden() && self.message.contains("cannot set blockOwnerDeletion")
    }

    /// If an apply was refused because two items of a list have the same key, returns a phrase that names the list and
    /// the key.
    pub fn repeated_key(&self) -> Option<String> {
        let (before, after) = self.message.split_once(": duplicate entries for key ")?;
        let list = before.rsplit_once(" .").map_or(before, |(_, list)| list);
        Some(clip(&format!("{list} has two entries with the key {}", after.lines().next()?), 400))
    }

    /// Whether the message says that an object of this name is missing, as admission does of a pod's service account.
    pub fn reports_missing(&self, name: &str) -> bool {
        self.message.contains(name)
            && ["not found", "was found", "does not exist"].iter().any(|words| self.message.contains(words))
    }

    /// Whether the server was busy, broken or silent. A write may have landed all the same.
    pub fn is_outage(&self) -> bool {
        use ErrorKind::*;
        matches!(self.kind, NoAnswer | BadAnswer | NotSent | Throttled | ServerTimeout | ServerError)
    }

    /// Whether the same request may succeed later, because the cause lies with the server or the host's RBAC rights and
    /// not with what was sent.
    pub fn is_transient(&self) -> bool {
        // The server answers 500 to an apply that does not fit the kind's schema, or has a value such as `memory: 512MB`.
        const MALFORMED: [&str; 2] = ["failed to create typed patch object", "unable to convert unstructured object"];
        let is_malformed = MALFORMED.iter().any(|words| self.message.contains(words));
        let lacks_right = matches!(self.kind, ErrorKind::Unauthorized | ErrorKind::Denied) || self.is_escalation();
        (self.is_outage() && !is_malformed) || lacks_right
    }

    /// Whether a Role or a binding was refused because the host does not hold the rights that it would hand out.
    pub fn is_escalation(&self) -> bool {
        self.is_forbidden() && self.message.contains("RBAC permissions not currently held")
    }

    /// The namespace in which RBAC refused the request, unless it was one for the whole cluster.
    pub fn denied_namespace(&self) -> Option<&str> {
        Some(self.message.split_once(" in the namespace \"")?.1.split_once('"')?.0)
    }

    /// Returns the user and the verb, if the request was refused by RBAC and not by admission.
    pub fn denial(&self) -> Option<(&str, &str)> {
        denial_in(&self.message).filter(|_| self.kind == ErrorKind::Denied)
    }

    /// Whether the server refused to change an immutable field. Kubernetes has no code for that, so this matches the
    /// message. A CRD's rule that has no message of its own is quoted there.
    pub fn is_immutable_field(&self) -> bool {
        const WORDS: [&str; 6] =
            ["immutable", "may not change", "updates to", "cannot change", "self == oldSelf", "oldSelf == self"];
        self.details.causes.iter().any(|cause| WORDS.iter().any(|words| strip_value(&cause.message).contains(words)))
    }

    /// Returns the causes that name an invalid field outside `metadata`. It returns none if any cause is an immutable
    /// field, since only recreating the object cures that.
    pub fn invalid_fields(&self) -> impl Iterator<Item = &ErrorCause> {
        let causes =
            if self.kind == ErrorKind::Invalid && !self.is_immutable_field() { &self.details.causes[..] } else { &[] };
        causes.iter().filter(|cause| !cause.field.starts_with("metadata.")).take(MAX_CAUSES)
    }

    /// Whether a dry-run create failed only because the object that it would replace still has the name, the IP address
    /// or the port.
    pub fn is_only_a_collision(&self) -> bool {
        let causes = &self.details.causes;
        self.kind == ErrorKind::Conflict
            || (!causes.is_empty() && causes.iter().all(|cause| cause.message.contains("already allocated")))
    }
}

impl std::fmt::Display for ApiError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let causes = &self.details.causes;
        let message = if self.kind == ErrorKind::Invalid && !causes.is_empty() {
            let each = causes.iter().take(5).map(|cause| format!("{}: {}", cause.field, strip_value(&cause.message)));
            each.collect::<Vec<_>>().join(", ")
        } else {
            cut_at_values(&self.message)
        };
        match self.code {
            None => write!(f, "{}", clip(&message, 600)),
            Some(code) => write!(f, "{} (HTTP {code})", clip(&message, 600)),
        }
    }
}

impl std::fmt::Debug for ApiError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ApiError {}
