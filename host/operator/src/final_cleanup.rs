//! Finishes the deletions that no host has, before a deleted Plugin lets go of its objects. Afterwards nothing could.

use std::pin::pin;
use std::sync::Arc;

use tenon_core::json::text;
use tenon_core::plugin::Status;
use tenon_core::status::Verdict;
use tenon_core::{Fault, Object, Plugin, Reason, Target, Version};
use tenon_engine::{Cluster, Ending, Memory, Program, Run};
use tenon_sandbox::Moment;

use crate::direct::Direct;
use crate::host::Host;
use crate::lane::Lane;

/// A run is repeated once to store a request to orphan, and again whenever the object changes under it.
const RUNS: usize = 5;

pub struct FinalCleanup {
    program: Arc<Program>,
    cluster: Arc<Direct>,
    lane: Lane,
    /// When the Plugin was deleted.
    deleted: (String, Version),
}

impl FinalCleanup {
    /// `None` for a Plugin under which a running host would delete nothing either.
    pub async fn new(host: &Host, object: &Object) -> Option<Self> {
        let mut plugin = Plugin::from_stored(&object.value()).ok().filter(|plugin| !plugin.spec.suspend)?;
        let Status { active, history, .. } = serde_json::from_value(object.field("status")).unwrap_or_default();
        let mut module = None;
        // With no module, the children of a kind that has a `finalize` stay, since that may still need them.
        if let Some(stored) =
            history.iter().find(|stored| active.as_ref().is_some_and(|it| it.revision == stored.revision))
            && let Ok((behaviour, wasm)) = host.sources.restore(&plugin.name, stored).await
        {
            plugin = plugin.behaving(&behaviour);
            if behaviour.reconciles.iter().any(|rule| rule.finalize) {
                module = host.sandbox.load(wasm).await.ok().map(Arc::new);
            }
        }
        let program = Program::new(plugin, module, &host.settings.namespace).ok()?.into();
        let cluster = Direct::new(host.api.clone()).with_fixed_lists().into();
        Some(Self { program, cluster, lane: host.lanes.open(), deleted: deletion_time(object) })
    }

    /// Runs a parent that was deleted before its Plugin. It fails only where another try could go better.
    pub async fn run(&self, target: &Target) -> Result<(), Fault> {
        let mut memory = Memory::default();
        for earlier_runs in 0..RUNS {
            let unread = |error| Reason::ReadFailed.because(format!("cannot read {target}: {error}"));
            let is_due =
                |parent: &Arc<Object>| parent.deleting && (earlier_runs > 0 || deletion_time(parent) < self.deleted);
            let Some(parent) = self.cluster.get(target).await.map_err(unread)?.filter(is_due) else { break };
            let (program, cluster) = (self.program.clone(), self.cluster.clone());
            let run = Run { program, cluster, target: target.clone(), parent, moment: Moment::now(), cascade: None };
            match self.lane.follow(pin!(run.execute(&mut memory))).await.ending {
                Ending::Stale => {}
                Ending::Judged(Verdict::Host(fault))
                    if matches!(fault.reason, Reason::ReadFailed | Reason::WriteFailed) =>
                {
                    return Err(fault);
                }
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
