//! Helpers for plugins that run pods: security contexts, and the progress of a Deployment's rollout.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Metadata, Object, Ref, Result, cluster};

const NOT_OBSERVED: &str = "the latest change is not observed yet";

/// Returns a pod's `securityContext` that passes the restricted Pod Security profile.
pub fn hardened_pod() -> Value {
    json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})
}

/// Returns a container's `securityContext` that passes the restricted Pod Security profile, and makes the root file
/// system read-only.
pub fn hardened_container() -> Value {
    json!({
        "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]},
        "privileged": false,
        "readOnlyRootFilesystem": true,
        "runAsNonRoot": true,
    })
}

/// Escapes an `env` value or an argument, so that the container gets exactly `text`. Otherwise the kubelet turns `$(X)`
/// into the value of X, and `$$` into `$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: Option<i64>,
    template: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: i64,
    replicas: i64,
    updated_replicas: i64,
    available_replicas: i64,
}

/// The parts of a live Deployment that show how far its rollout has come.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct Rollout(Object<Spec, Status>);

impl Rollout {
    /// Reads a Deployment, or returns `None` if it does not exist.
    pub fn read(deployment: &Ref) -> Result<Option<Self>> {
        cluster::get(deployment)
    }

    /// Returns the Deployment's metadata.
    pub fn metadata(&self) -> &Metadata {
        &self.0.metadata
    }

    /// Returns the live pod template. Compare it with the planned one: until the host has written that, the status
    /// describes the rollout of the old template.
    pub fn template(&self) -> &Value {
        &self.0.spec.template
    }

    /// Says what the rollout still waits for, by the checks of `kubectl rollout status`. Returns `None` once every
    /// replica is updated and available.
    pub fn pending(&self) -> Option<String> {
        let Status { observed_generation, replicas, updated_replicas: updated, available_replicas: available } =
            self.0.status.clone().unwrap_or_default();
        let desired = self.0.spec.replicas.unwrap_or(1);
        if observed_generation < self.0.metadata.generation {
            Some(NOT_OBSERVED.into())
        } else if updated < desired {
            Some(format!("{updated} of {desired} replicas are updated"))
        } else if replicas > updated {
            Some(format!("{} old replicas are still terminating", replicas - updated))
        } else if available < updated {
            Some(format!("{available} of {updated} updated replicas are available"))
        } else {
            None
        }
    }

    /// Works as [`pending`](Self::pending) does, but also waits until the live Deployment is the planned one. Before
    /// that, its status describes the previous spec.
    ///
    /// Plan the Deployment with a `hash` of its spec in an `annotation`, and pass the same two values here.
    pub fn pending_for(live: Option<&Self>, annotation: &str, hash: &str) -> Option<String> {
        let current = live.filter(|live| live.metadata().annotation(annotation) == Some(hash));
        current.map_or_else(|| Some(NOT_OBSERVED.into()), Self::pending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollout_is_pending_until_every_replica_is_new_and_available() {
        let pending = |observed, replicas, updated, available| {
            let status = json!({"observedGeneration": observed, "replicas": replicas, "updatedReplicas": updated, "availableReplicas": available});
            let deployment = json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status});
            serde_json::from_value::<Rollout>(deployment).unwrap().pending()
        };
        assert_eq!(pending(1, 2, 2, 2).unwrap(), "the latest change is not observed yet");
        assert_eq!(pending(2, 2, 1, 2).unwrap(), "1 of 2 replicas are updated");
        assert_eq!(pending(2, 3, 2, 2).unwrap(), "1 old replicas are still terminating");
        assert_eq!(pending(2, 2, 2, 1).unwrap(), "1 of 2 updated replicas are available");
        assert_eq!(pending(2, 2, 2, 2), None);
    }

    #[test]
    fn a_finished_rollout_of_another_spec_does_not_count() {
        let status = json!({"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
        let live: Rollout =
            serde_json::from_value(json!({"metadata": {"annotations": {"hash": "old"}}, "status": status})).unwrap();
        assert_eq!(Rollout::pending_for(Some(&live), "hash", "old"), None);
        assert_eq!(Rollout::pending_for(Some(&live), "hash", "new").unwrap(), NOT_OBSERVED);
        assert_eq!(Rollout::pending_for(None, "hash", "new").unwrap(), NOT_OBSERVED);
    }
}
