//! A Plugin's status. The doc comments here become the CRD's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Behaviour, Reconciles, Tried};

/// What is running, and how its objects fare.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The revision that is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active: Option<Revision>,
    /// The revision that was asked for, while it is not running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Revision>,
    /// The last five accepted revisions, the latest first. A stored one is run only if it matches its entry here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Stored>,
    /// What the active revision writes the status of. Other Plugins keep off those objects.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Reconciles>,
    /// What the active revision was tried under. What it would delete under any other grant needs approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tried: Option<Tried>,
    /// The Lease of the shard that serves it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<String>,
    /// The reconciled objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objects: Option<Objects>,
    /// The generation that this status is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready: a module is running. UpToDate: it is the one asked for. Stalled: a person must act.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    /// A hash of the module, config and reconciles.
    pub revision: String,
    /// The SHA-256 of the uncompressed component.
    pub digest: String,
    /// Where the module came from.
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Source {
    Bundled,
    ConfigMap,
    Image,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub revision: String,
    /// The SHA-256 of the uncompressed component.
    pub digest: String,
    /// The SHA-256 of its config and reconciles.
    pub spec_digest: String,
    pub source: Source,
}

impl Stored {
    pub fn of(revision: &Revision, behaviour: &Behaviour) -> Self {
        let Revision { revision, digest, source } = revision.clone();
        Self { revision, digest, source, spec_digest: crate::hash::digest(behaviour.canonical().as_bytes()) }
    }

    pub fn revision(&self) -> Revision {
        Revision { revision: self.revision.clone(), digest: self.digest.clone(), source: self.source }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Objects {
    /// How many objects the plugin reconciles.
    pub total: i64,
    /// How many of them are ready.
    pub ready: i64,
    /// The first few that are in trouble.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing: Vec<Failing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failing {
    /// Its kind, namespace and name.
    pub object: String,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}
