//! Cleans up after the objects whose deletion no host finished, before their deleted Plugin lets go of them.

use std::sync::Arc;

use tenon_core::api::ApiError;
use tenon_core::json::text;
use tenon_core::status::Verdict;
use tenon_core::{Object, Plugin, Target, Version};
use tenon_engine::{Cluster, Ending, Memory, Program, Run};
use tenon_sandbox::Moment;

use crate::Api;
use crate::direct::Direct;

/// A run is repeated once to store a request to orphan, and again whenever the object changes under it.
const TRIES: usize = 5;

pub struct Farewell {
    program: Arc<Program>,
    cluster: Arc<Direct>,
    /// When the Plugin was deleted.
    deleted: (String, Version),
}

impl Farewell {
    /// `None` for a Plugin under which a host would delete nothing either.
    pub fn new(api: &Api, host_namespace: &str, object: &Object) -> Option<Self> {
        let mut plugin = Plugin::from_stored(&object.value()).ok().filter(|plugin| !plugin.spec.suspend)?;
        // Its module is not run: it may be gone, and nothing would be left to wait for a `finalize` that is not ready.
        for rule in &mut plugin.spec.reconciles {
            (rule.finalize, rule.status) = (false, false);
        }
        let program = Program::new(plugin, None, host_namespace).ok()?.into();
        let cluster = Direct::new(api.clone()).with_fixed_lists().into();
        Some(Self { program, cluster, deleted: deletion_time(object) })
    }

    /// Deletes the children that the garbage collector cannot, if the parent was deleted while it was the plugin's.
    pub async fn clean_up(&self, target: &Target) -> Result<(), ApiError> {
        let mut memory = Memory::default();
        for attempt in 0..TRIES {
            let parent = self.cluster.get(target).await?;
            let Some(parent) =
                parent.filter(|parent| parent.deleting && (attempt > 0 || deletion_time(parent) < self.deleted))
            else {
                break;
            };
            let (program, cluster) = (self.program.clone(), self.cluster.clone());
            let run = Run { program, cluster, target: target.clone(), parent, moment: Moment::now(), cascade: None };
            match run.execute(&mut memory).await.ending {
                Ending::Stale => {}
                Ending::Judged(Verdict::Host(fault)) => return Err(ApiError::new(0, fault.message)),
                Ending::Judged(_) | Ending::Skipped | Ending::Released => break,
            }
        }
        Ok(())
    }
}

/// It is in whole seconds, so within one second the order of the writes decides.
fn deletion_time(object: &Object) -> (String, Version) {
    (text(&object.field("metadata")["deletionTimestamp"]).to_owned(), object.version.clone())
}
