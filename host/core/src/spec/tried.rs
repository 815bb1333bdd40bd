//! The grants that the active revision was tried under.
//!
//! A trial sees only the deletions that the grants of its time allow. So those that a later grant brings about need a
//! trial, or an approval, of their own. The doc comments on the type become the CRD's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::delegates::Delegates;
use super::plugin::{Grant, Spec};
use crate::hash;

const MAX_GRANTS: usize = 128;

/// What the active revision was tried under. What it would delete under any other grant needs approval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tried {
    /// The grants, with those that have been withdrawn since.
    pub grants: Vec<Grant>,
    /// The latest delegates. Others could let a plan through that the trial saw refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegates: Option<Delegates>,
    /// The value of spec.rollout.approve at that time, which approves nothing further.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approve: Option<String>,
}

impl Tried {
    /// Whether the spec has no grant and no delegates that are new to the revision.
    pub fn covers(&self, spec: &Spec) -> bool {
        spec.grants.iter().all(|grant| self.grants.contains(grant))
            && (spec.delegates.is_none() || spec.delegates == self.delegates)
    }

    /// The same once the revision has been accepted under this spec too.
    pub fn with(&self, spec: &Spec) -> Self {
        let withdrawn = self.grants.iter().filter(|grant| !spec.grants.contains(grant));
        let grants = match self.covers(spec) {
            true => self.grants.clone(),
            false => spec.grants.iter().chain(withdrawn).take(MAX_GRANTS).cloned().collect(),
        };
        let delegates = spec.delegates.clone().or_else(|| self.delegates.clone());
        Self { grants, delegates, approve: spec.rollout.approve.clone() }
    }

    /// The value of `rollout.approve` that lets the revision delete under the spec's grants. It is the revision's own
    /// id, unless that is still set from an earlier approval.
    pub fn approval(&self, revision: &str, spec: &Spec) -> String {
        let delegates = spec.delegates.as_ref().map(|it| json!(it).to_string()).unwrap_or_default();
        match self.approve.as_deref() == Some(revision) {
            true => hash::fingerprint(&[revision, &(json!(spec.grants).to_string() + &delegates)]),
            false => revision.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Scene;

    #[test]
    fn a_withdrawn_grant_stays_tried_and_a_standing_approval_is_spent() {
        let spec = |kind| Scene::granted(json!([{"kind": kind, "access": "write"}])).plugin.spec;
        let tried = Tried::default().with(&spec("Secret")).with(&spec("ConfigMap"));
        assert_eq!(["Secret", "ConfigMap", "Pod"].map(|kind| tried.covers(&spec(kind))), [true, true, false]);
        assert_eq!(tried.approval("r1", &spec("Pod")), "r1");
        assert_ne!(Tried { approve: Some("r1".into()), ..tried }.approval("r1", &spec("Pod")), "r1");
    }
}
