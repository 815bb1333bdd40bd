//! A person's request to run objects now. It is an annotation on the Plugin, and the answer is in the status.

use crate::message::clip;
use crate::{Object, Target};

/// Holds any word that differs from the last one. To ask for one object alone, a space and its
/// `Kind.group/namespace/name` follow, as in the annotation `tenon.dev/parent-ref`.
pub const RECONCILE_ANNOTATION: &str = "tenon.dev/reconcile";
/// The status quotes the request, so a longer one is cut. No object's name makes it this long.
const MAX_BYTES: usize = 1024;

/// The value of the [`RECONCILE_ANNOTATION`].
#[derive(Clone, Debug, PartialEq)]
pub struct ReconcileRequest(pub String);

impl ReconcileRequest {
    /// Asks for one object, or for all. `token` tells it from earlier requests, and has no space.
    pub fn new(token: &str, object: Option<&Target>) -> Self {
        Self(object.map_or_else(|| token.into(), |object| format!("{token} {}", object.reference())))
    }

    /// The latest request on this Plugin, answered or not.
    pub fn on(plugin: &Object) -> Option<Self> {
        plugin.annotations.get(RECONCILE_ANNOTATION).map(|text| Self(clip(text, MAX_BYTES)))
    }

    /// Whether it asks for this object. A value that names none, such as the output of `date`, asks for all.
    pub fn covers(&self, object: &Target) -> bool {
        let named = self.0.split_once(' ').map(|(_, rest)| rest).filter(|rest| rest.contains('/'));
        named.is_none_or(|named| named == object.reference())
    }
}
