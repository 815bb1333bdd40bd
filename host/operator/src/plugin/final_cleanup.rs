//! Finishes the deletions that no host has, before a deleted Plugin lets go of its objects. Afterwards nothing could.

use std::pin::pin;
use std::sync::Arc;

use tenon_core::decide::status::Verdict;
use tenon_core::json::text;
use tenon_core::spec::skew;
use tenon_core::{Fault, Object, Reason, Target, Version};
use tenon_engine::{Cluster, Ending, Environment, Program, Run, RunState};

use crate::modules::RevisionStore;
use crate::outside::Endpoints;
use crate::rollout::Tools;
use crate::runner::{Direct, Lane};

/// A run is repeated once to store a request to orphan, and again whenever the object changes under it.
const RUNS: usize = 5;

/// The last revision of a deleted Plugin, made ready to run with no watches.
pub struct FinalCleanup {
    program: Arc<Program>,
    cluster: Arc<Direct>,
    endpoints: Arc<Endpoints>,
    lane: Lane,
    /// When the Plugin was deleted.
    deleted: (String, Version),
}

impl FinalCleanup {
    /// `None` for a Plugin under which a running host would delete nothing either.
    pub async fn new(Tools { sources, sandbox, lanes, .. }: &Tools, object: &Object) -> Option<Self> {
        let mut plugin =
            skew::read_plugin(&object.value()).ok().map(|read| read.plugin).filter(|plugin| !plugin.spec.suspend)?;
        let status = skew::read_status(&object.field("status"));
        let mut module = None;
        // With no module, the children of a kind that has a `finalize` stay, since that may still need them.
        if let Some(stored) = status.active_entry()
            && let Ok((behaviour, wasm)) = RevisionStore::of(sources, &plugin.name).restore(stored).await
        {
            plugin = plugin.behaving(&behaviour);
            if behaviour.reconciles.iter().any(|rule| rule.finalize) {
                module = sandbox.load(wasm).await.ok().map(Arc::new);
            }
        }
        let cluster = Direct::new(sources.api.clone()).with_fixed_lists().for_all_objects_of(&plugin.spec).into();
        let program = Program::new(plugin, module, &sources.host_namespace).ok()?;
        let program = program.into_revision(status.last_accepted().unwrap_or_default(), None).into();
        let endpoints = Endpoints::new(sources.api.clone(), &sources.host_namespace, Arc::default()).into();
        Some(Self { program, cluster, endpoints, lane: lanes.open(), deleted: deletion_time(object) })
    }

    /// Runs a parent that was deleted before its Plugin. It fails only where another try could go better.
    pub async fn run(&self, target: &Target) -> Result<(), Fault> {
        let mut state = RunState::default();
        for earlier_runs in 0..RUNS {
            let unread = |error| Reason::ReadFailed.because(format!("cannot read {target}: {error}"));
            let is_due =
                |parent: &Arc<Object>| parent.deleting && (earlier_runs > 0 || deletion_time(parent) < self.deleted);
            let Some(parent) = self.cluster.get(target).await.map_err(unread)?.filter(is_due) else { break };
            let environment = Environment::new(self.cluster.clone()).with_services(Arc::new(self.endpoints.session()));
            let run = Run { program: self.program.clone(), environment, target: target.clone(), parent, cascade: None };
            match self.lane.follow(pin!(run.execute(&mut state))).await.ending {
                Ending::Stale => {}
                Ending::Judged(Verdict::Host(fault))
                    if matches!(
                        fault.reason,
                        Reason::ReadFailed | Reason::WriteFailed | Reason::SendFailed | Reason::Sending
                    ) =>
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
