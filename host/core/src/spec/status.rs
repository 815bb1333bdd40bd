//! A Plugin's status. The doc comments here become the CRD's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plugin::Behaviour;
use super::reason::{ConditionType, PluginReason};
use super::reconciles::Reconciles;
use super::tried::Tried;

/// What is running, and how its objects fare.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The revision that is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active: Option<Revision>,
    /// The id of the last accepted revision, while the host cannot run it. A restart goes back to it and to no other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<String>,
    /// The revision that was asked for, while it is not running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub candidate: Option<Revision>,
    /// The id of the revision that the spec asks for, while a pin keeps another one running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_by_pin: Option<String>,
    /// The rollout in steps that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// The last five accepted revisions, the latest first. A stored one is run only if it matches its entry here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Stored>,
    /// The last eight revisions that a trial refused or that were rolled back, the latest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Refused>,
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
    /// The answer to the latest request in the annotation tenon.dev/reconcile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reconciled: Option<Reconciled>,
    /// The generation that this status is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready: a module is running. UpToDate: it is the one asked for. Stalled: a person must act.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// One module with one config and one list of reconciled kinds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    /// A hash of the module, config and reconciles.
    pub revision: String,
    /// The SHA-256 of the uncompressed component.
    pub digest: String,
    /// Where the module came from.
    pub source: Source,
}

/// Where a module came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Source {
    /// The binary.
    Bundled,
    /// The plugin's ConfigMap.
    ConfigMap,
    /// A registry.
    Image,
}

/// An accepted revision, with the digests that its stored copy must match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    /// A hash of the module, config and reconciles.
    pub revision: String,
    /// The SHA-256 of the uncompressed component.
    pub digest: String,
    /// The SHA-256 of its config and reconciles.
    pub spec_digest: String,
    /// Where the module came from.
    pub source: Source,
    /// When it last became the active revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_since: Option<String>,
    /// When it stopped being that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_until: Option<String>,
    /// Replaced or RolledBack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended: Option<String>,
}

impl Stored {
    /// The entry for this revision.
    pub fn of(revision: &Revision, behaviour: &Behaviour) -> Self {
        Self::with_spec_digest(revision, crate::hash::digest(behaviour.canonical().as_bytes()))
    }

    /// The same where only the digest of its config and reconciles is at hand.
    pub fn with_spec_digest(revision: &Revision, spec_digest: String) -> Self {
        let Revision { revision, digest, source } = revision.clone();
        Self { revision, digest, source, spec_digest, active_since: None, active_until: None, ended: None }
    }

    /// The same without the digest of its config.
    pub fn revision(&self) -> Revision {
        Revision { revision: self.revision.clone(), digest: self.digest.clone(), source: self.source }
    }
}

/// A candidate that runs some of the objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The id of the candidate.
    pub revision: String,
    /// The present step, counted from 1.
    pub step: u32,
    /// How many of the changed objects have moved to it.
    pub moved: u32,
    /// How many objects have another plan under it.
    pub changed: u32,
    /// The SHA-256 of its uncompressed component.
    pub digest: String,
    /// The SHA-256 of its config and reconciles.
    pub spec_digest: String,
    /// Where its module came from.
    pub source: Source,
    /// What it was tried under, if that is not what the active revision was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tried: Option<Tried>,
    /// The SHA-256 of the stored list of the objects that have moved. There is none until the first has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roster: Option<String>,
}

impl RolloutStatus {
    /// What the candidate's stored copy must match.
    pub fn entry(&self) -> Stored {
        let revision = Revision { revision: self.revision.clone(), digest: self.digest.clone(), source: self.source };
        Stored::with_spec_digest(&revision, self.spec_digest.clone())
    }
}

/// How the runs ended that someone asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reconciled {
    /// The value of the annotation that this answers.
    pub request: String,
    /// The objects that were run. Any that did not end ready count as failing here.
    pub objects: Objects,
}

/// What a trial, or a rollout in steps, found against a revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Refused {
    /// The id of the revision.
    pub revision: String,
    /// TrialFailed, ApprovalNeeded or RolledBack.
    pub reason: String,
    /// What UpToDate said.
    pub message: String,
    /// How many objects it would have deleted or recreated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deletions: Option<u32>,
    /// How many requests it would have sent that the active revision would not, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sends: Option<u32>,
    /// A hash of the spec.rollout under which it was rolled back. It is tried again under any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<String>,
}

/// How the reconciled objects fare.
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

/// An object that is in trouble.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failing {
    /// Its kind, namespace and name.
    pub object: String,
    /// The reason of its Ready condition.
    pub reason: String,
    /// The start of its message.
    pub message: String,
}

/// A standard Kubernetes condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What it is about.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    /// Why, in one word.
    pub reason: String,
    /// Why, for a person.
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: String,
    /// The generation that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

impl Status {
    /// The condition of this type, if there is one.
    pub fn condition(&self, wanted: ConditionType) -> Option<&Condition> {
        let wanted = wanted.to_string();
        self.conditions.iter().find(|condition| condition.r#type == wanted)
    }

    /// The entry in the history for the active revision.
    pub fn active_entry(&self) -> Option<&Stored> {
        let active = self.active.as_ref()?;
        self.history.iter().find(|stored| stored.revision == active.revision)
    }
}

impl Condition {
    /// Its status, or `None` for Unknown.
    pub fn is_true(&self) -> Option<bool> {
        match self.status.as_str() {
            "True" => Some(true),
            "False" => Some(false),
            _ => None,
        }
    }

    /// Its reason, unless a newer host wrote one that this host does not know.
    pub fn known_reason(&self) -> Option<PluginReason> {
        self.reason.parse().ok()
    }
}
