//! Writes as the API server takes them, and its refusals.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fault::clip;
use crate::redact::{cut_at_values, strip_value};
use crate::{Object, Target, Version, json};

/// Each cause that is acted on costs a pass over the object.
const MAX_CAUSES: usize = 16;

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Verb {
    /// A forced server-side apply.
    Apply(Value),
    Merge(Value),
    MergeStatus(Value),
    /// A plain create. For a child it is only ever a dry run, to learn whether the object would be valid as a new one.
    Create(Value),
    Delete {
        uid: String,
        version: Option<Version>,
        cascade: Cascade,
    },
}

impl Verb {
    /// Deletes this very object, whatever its version, and then its dependents.
    pub fn delete(uid: &str) -> Self {
        Self::Delete { uid: uid.into(), version: None, cascade: Cascade::Background }
    }
}

/// What becomes of the objects that a deleted one owns, under the names of Kubernetes' `propagationPolicy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Cascade {
    /// They go afterwards.
    Background,
    /// They go first.
    Foreground,
    /// They stay.
    Orphan,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub target: Target,
    pub verb: Verb,
    pub dry_run: bool,
}

/// Makes an apply create-only: no stored object has this resourceVersion, and a new one ignores it.
pub fn only_if_absent(mut body: Value) -> Value {
    json::section(&mut body, "metadata")["resourceVersion"] = "1".into();
    body
}

/// Binds a write to this very object, and if `pinned` to this version of it.
pub fn only_on(mut body: Value, live: &Object, pinned: bool) -> Value {
    let metadata = json::section(&mut body, "metadata");
    metadata["uid"] = (*live.uid).into();
    if pinned {
        metadata["resourceVersion"] = (*live.version.0).into();
    }
    body
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ErrorCause {
    pub reason: String,
    pub field: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ErrorDetails {
    pub kind: String,
    pub causes: Vec<ErrorCause>,
}

/// A failed request. The server's words may quote Secret values, so they are private, and `Display` leaves values out.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ApiError {
    /// The HTTP status, or 0 if no answer came.
    pub code: u16,
    message: String,
    details: ErrorDetails,
}

impl ApiError {
    pub fn new(code: u16, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), ..Self::default() }
    }

    pub fn invalid(field: &str, message: &str) -> Self {
        let cause = ErrorCause { reason: "FieldValueInvalid".into(), field: field.into(), message: message.into() };
        Self { code: 422, details: ErrorDetails { causes: vec![cause], ..ErrorDetails::default() }, ..Self::default() }
    }

    pub fn missing_namespace(namespace: &str) -> Self {
        let details = ErrorDetails { kind: "namespaces".into(), causes: vec![] };
        Self { code: 404, message: format!("namespaces \"{namespace}\" not found"), details }
    }

    pub fn terminating_namespace(namespace: &str) -> Self {
        let cause = ErrorCause { reason: "NamespaceTerminating".into(), ..ErrorCause::default() };
        let details = ErrorDetails { kind: String::new(), causes: vec![cause] };
        Self { code: 403, message: format!("the namespace {namespace} is being terminated"), details }
    }

    pub fn from_response(code: u16, body: &str) -> Self {
        Self { code, ..serde_json::from_str(body).unwrap_or_else(|_| Self::new(code, body.trim())) }
    }

    /// Whether the write met another object, or another version of it, than it was decided on.
    pub fn is_mismatch(&self) -> bool {
        self.code == 409 || self.details.causes.iter().any(|cause| cause.field == "metadata.uid")
    }

    pub fn is_namespace_missing(&self) -> bool {
        self.code == 404 && self.details.kind == "namespaces"
    }

    pub fn is_namespace_terminating(&self) -> bool {
        self.details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
    }

    /// Whether admission would take the same write with no `blockOwnerDeletion` on its owner reference.
    pub fn refuses_blocking(&self) -> bool {
        self.code == 403 && self.message.contains("cannot set blockOwnerDeletion")
    }

    /// The list and the key, if an apply was refused because two items of a keyed list have the same one.
    pub fn repeated_key(&self) -> Option<String> {
        let (before, after) = self.message.split_once(": duplicate entries for key ")?;
        let list = before.rsplit_once(" .").map_or(before, |(_, list)| list);
        Some(clip(&format!("{list} has two entries with the key {}", after.lines().next()?), 400))
    }

    /// Whether it complains that an object of this name is missing, as admission does of a pod's service account.
    pub fn misses(&self, name: &str) -> bool {
        self.message.contains(name)
            && ["not found", "was found", "does not exist"].iter().any(|words| self.message.contains(words))
    }

    /// Whether the server was busy, broken or silent. A write may have landed all the same.
    pub fn is_outage(&self) -> bool {
        matches!(self.code, 0 | 429 | 500..)
    }

    /// Whether the cause lies with the server or the caller's rights, and not with what was sent.
    pub fn is_passing(&self) -> bool {
        let is_malformed = self.message.contains("failed to create typed patch object");
        (self.is_outage() || self.code == 401) && !is_malformed || self.message.contains("add the RBAC rule")
    }

    /// The user and the verb, if it was RBAC that refused rather than an admission check.
    pub fn denial(&self) -> Option<(&str, &str)> {
        let (user, rest) = self.message.split_once("User \"")?.1.split_once("\" cannot ")?;
        (self.code == 403).then_some((user, rest.split_once(" resource ")?.0))
    }

    /// Whether a built-in kind refused to change a field. There is no code for that, only these words.
    pub fn tells_of_immutability(&self) -> bool {
        const WORDS: [&str; 4] = ["immutable", "may not change", "updates to", "cannot change"];
        self.details.causes.iter().any(|cause| WORDS.iter().any(|words| strip_value(&cause.message).contains(words)))
    }

    /// The causes that name an invalid field, such as `spec.ports[1].name`, unless one is that it cannot change.
    pub fn invalid_fields(&self) -> impl Iterator<Item = &ErrorCause> {
        let causes = if self.code == 422 && !self.tells_of_immutability() { &self.details.causes[..] } else { &[] };
        causes.iter().filter(|cause| !cause.field.starts_with("metadata.")).take(MAX_CAUSES)
    }

    /// Whether a dry-run create failed only because the object that it would replace is still there.
    pub fn is_only_in_the_way(&self) -> bool {
        let causes = &self.details.causes;
        self.code == 409
            || (!causes.is_empty() && causes.iter().all(|cause| cause.message.contains("already allocated")))
    }
}

impl std::fmt::Display for ApiError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let causes = &self.details.causes;
        let told = if self.code == 422 && !causes.is_empty() {
            let each = causes.iter().take(5).map(|cause| format!("{}: {}", cause.field, strip_value(&cause.message)));
            each.collect::<Vec<_>>().join(", ")
        } else {
            cut_at_values(&self.message)
        };
        match self.code {
            0 => write!(f, "{}", clip(&told, 600)),
            code => write!(f, "{} (HTTP {code})", clip(&told, 600)),
        }
    }
}

impl std::fmt::Debug for ApiError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ApiError {}
