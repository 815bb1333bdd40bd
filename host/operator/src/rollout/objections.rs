//! Remembers what trials and rollouts have found against revisions, also across restarts and moves to another shard.

use tenon_core::spec::{ConditionType, PluginReason, Refused, Status};

use super::verdict::Objection;

/// How many refused revisions are remembered.
const REMEMBERED: usize = 8;

/// At most one objection for each revision, the latest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Objections(Vec<Objection>);

impl Objections {
    /// Those that an earlier host left in the status.
    pub fn from_status(status: &Status) -> Self {
        let read = |Refused { revision, reason, message, deletions, sends, rollout }: Refused| {
            let (reason, losses) =
                (reason.parse().unwrap_or(PluginReason::TrialFailed), deletions.map(|it| it as usize));
            Objection {
                revision,
                reason,
                message,
                objects: None,
                losses,
                sends: sends.unwrap_or_default() as usize,
                rollout,
            }
        };
        let mut objections = Self(status.refused.iter().take(REMEMBERED).cloned().map(read).collect());
        if let Some(objection) = in_conditions(status).filter(|it| objections.against(&it.revision).is_none()) {
            objections.add(objection);
        }
        objections
    }

    /// The value of `status.refused`.
    pub fn for_status(&self) -> Vec<Refused> {
        let entry = |objection: &Objection| Refused {
            revision: objection.revision.clone(),
            reason: objection.reason.to_string(),
            message: objection.message.clone(),
            deletions: objection.losses.and_then(|losses| losses.try_into().ok()),
            sends: objection.sends.try_into().ok().filter(|sends| *sends > 0),
            rollout: objection.rollout.clone(),
        };
        self.0.iter().map(entry).collect()
    }

    /// The objection to this revision, if there is one.
    pub fn against(&self, revision: &str) -> Option<&Objection> {
        self.0.iter().find(|objection| objection.revision == revision)
    }

    /// The same, if it is that the revision was rolled back.
    pub fn rollback_of(&self, revision: &str) -> Option<&Objection> {
        self.against(revision).filter(|objection| objection.reason == PluginReason::RolledBack)
    }

    /// Replaces any earlier objection to the same revision.
    pub fn add(&mut self, objection: Objection) {
        self.withdraw(&objection.revision);
        self.0.insert(0, objection);
        self.0.truncate(REMEMBERED);
    }

    /// Forgets the objection to a revision that has passed a trial or has been approved.
    pub fn withdraw(&mut self, revision: &str) {
        self.0.retain(|objection| objection.revision != revision);
    }
}

/// Release 0.1.0 has no `status.refused`. A trial that failed by the cluster's fault is not `Stalled`, and does not count.
fn in_conditions(status: &Status) -> Option<Objection> {
    let verdict = status.condition(ConditionType::UpToDate)?;
    let reason = verdict.known_reason().filter(|reason| match reason {
        PluginReason::ApprovalNeeded => true,
        PluginReason::TrialFailed => status.condition(ConditionType::Stalled).is_some(),
        _ => false,
    })?;
    let revision = status.candidate.as_ref()?.revision.clone();
    Some(Objection {
        revision,
        reason,
        message: verdict.message.clone(),
        objects: None,
        losses: None,
        sends: 0,
        rollout: None,
    })
}
