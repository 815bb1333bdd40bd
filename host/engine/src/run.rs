//! The order of a whole run: propose, write, and then report.

mod report;

use std::sync::Arc;
use std::time::Duration;

use tenon_core::api::Verb;
use tenon_core::change::Change;
use tenon_core::child::Family;
use tenon_core::grants::Rights;
use tenon_core::plugin::Reconciles;
use tenon_core::status::Verdict;
use tenon_core::{Fault, Object, Reason, Target, Version, parent};
use tenon_sandbox::Moment;

use crate::flapping::Flapping;
use crate::writer::{Stop, Writer};
use crate::{Announced, Checked, Cluster, Decision, Program, Proposal};

/// The most lines that one call's output becomes in the log. The last holds all the rest.
const LOG_LINES: usize = 100;

#[derive(Clone)]
pub struct Run {
    pub program: Arc<Program>,
    pub cluster: Arc<dyn Cluster>,
    pub target: Target,
    pub parent: Arc<Object>,
    pub moment: Moment,
    /// Whether the parent was ever seen being deleted with `--cascade=orphan`.
    pub orphaning: bool,
}

/// What the host remembers about one object between runs. Losing it costs at most a needless request.
#[derive(Default)]
pub struct Memory {
    pub announced: Announced,
    flapping: Option<Box<Flapping>>,
    idle_requests: Vec<u64>,
    /// The parent's version when the last run ended.
    version: Version,
    timer: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    Judged(Verdict),
    /// The cluster changed under the run, so it must be repeated.
    Stale,
    /// It is paused, or there is no module to run.
    Skipped,
    /// It is no longer the plugin's concern.
    #[default]
    Released,
}

#[derive(Default)]
pub struct Finished {
    pub ending: Ending,
    /// Whether an Event failed in a way that may pass, so that the run should be tried again.
    pub owes_event: bool,
    pub requeue_after: Option<Duration>,
    /// How long a flapping object must wait for its next run.
    pub rest: Option<Duration>,
    /// The versions made by writes that cannot change the plan. Seeing them is no reason to run again.
    pub echoes: Vec<Version>,
    pub writes: usize,
    /// `None` if the plugin was not called.
    pub guest_time: Option<Duration>,
}

/// Takes the plugin's finalizer off an object that it no longer reconciles. Its children stay.
pub async fn release(run: &Run) -> Ending {
    match Writer::new(run, &[]).hold(false).await {
        Ok(()) => Ending::Released,
        Err(stop) => stop
            .into_fault(format_args!("release {}", run.target))
            .map_or(Ending::Stale, |fault| Ending::Judged(Verdict::Host(fault))),
    }
}

fn same_stage(one: &Decision, next: &Decision) -> bool {
    one.stage == next.stage
}

/// `Err(None)` is a stale run.
type Progress = Result<(), Option<Fault>>;

impl Run {
    pub fn rights(&self) -> Rights<'_> {
        self.program.rights(&self.target)
    }

    pub(crate) fn family(&self) -> Family<'_> {
        Family::new(self.rights(), &self.parent.uid)
    }

    pub async fn execute(&self, memory: &mut Memory) -> Finished {
        let ended = |ending| Finished { ending, ..Finished::default() };
        let Some(rule) = self.program.rule_for(&self.target.resource, &self.parent) else {
            return ended(release(self).await);
        };
        let is_held = self.parent.has_finalizer(&parent::finalizer(&self.program.plugin.name));
        if self.parent.deleting && !is_held {
            return ended(Ending::Released);
        }
        let must_call = !self.parent.deleting || rule.finalize;
        if parent::is_paused(&self.parent) || (must_call && self.program.module.is_none()) {
            return ended(Ending::Skipped);
        }
        let proposal = match self.program.module.as_ref().filter(|_| must_call) {
            Some(module) => Some(self.propose(module).await),
            None => None,
        };
        for line in proposal
            .iter()
            .flat_map(|proposal| proposal.output.trim().splitn(LOG_LINES, '\n'))
            .filter(|line| !line.is_empty())
        {
            tracing::info!(plugin = self.program.plugin.name, object = %self.target, output = line, "the plugin printed");
        }

        let known_idle = std::mem::take(&mut memory.idle_requests);
        let mut writer = Writer::new(self, &known_idle);
        let progress = self.write(&mut writer, proposal.as_ref(), rule, is_held).await;
        let outcome =
            proposal.as_ref().and_then(|proposal| proposal.result.as_ref().ok()).map(|checked| &checked.intent.outcome);
        let verdict = match (progress, outcome) {
            (Err(None), _) => return ended(Ending::Stale),
            (Err(Some(fault)), _) => Verdict::Host(fault),
            (Ok(()), Some(outcome)) if !self.may_go(proposal.as_ref()) => Verdict::Plugin(outcome.clone()),
            (Ok(()), _) => return Finished { writes: writer.written.len(), ..ended(Ending::Released) },
        };
        self.report(writer, proposal.as_ref(), verdict, rule, memory).await
    }

    /// Reports by an Event that the object cannot be run at all.
    pub async fn refuse(&self, fault: Fault, memory: &mut Memory) -> Finished {
        let verdict = Verdict::Host(fault);
        let owes_event = self.announce(&verdict, None, memory).await;
        Finished { ending: Ending::Judged(verdict), owes_event, ..Finished::default() }
    }

    /// Whether the parent is being deleted and the plugin has nothing against it.
    fn may_go(&self, proposal: Option<&Proposal>) -> bool {
        self.parent.deleting && proposal.is_none_or(|proposal| proposal.verdict().is_ready())
    }

    async fn write(
        &self,
        writer: &mut Writer<'_>,
        proposal: Option<&Proposal>,
        rule: &Reconciles,
        is_held: bool,
    ) -> Progress {
        let checked = proposal.map(|proposal| proposal.result.as_ref());
        let needs_finalizer = rule.finalize || matches!(checked, Some(Ok(checked)) if checked.needs_finalizer);
        if needs_finalizer {
            self.hold(writer, true).await?;
        }
        let mut progress = match checked {
            Some(Ok(checked)) => self.write_plan(writer, checked).await,
            Some(Err(fault)) => Err(Some(fault.clone())),
            None => Ok(()),
        };
        if self.may_go(proposal) && progress.is_ok() {
            if !self.orphaning && !parent::is_orphaning(&self.parent) {
                // The garbage collector removes the others, but not one that a recreated parent has yet to reclaim.
                let family = self.family();
                let mut children = self.children(|_| true).await?;
                children.retain(|(target, child)| !family.can_own(target) || child.controller().is_none());
                self.prune(writer, &children).await?;
            }
            progress = self.hold(writer, false).await;
        } else if is_held && !needs_finalizer && progress != Err(None) {
            let family = self.family();
            if self.children(|target| !family.can_own(target)).await?.is_empty() {
                self.hold(writer, false).await?;
            }
        }
        progress
    }

    async fn hold(&self, writer: &mut Writer<'_>, wanted: bool) -> Progress {
        writer
            .hold(wanted)
            .await
            .map_err(|stop| stop.into_fault(format_args!("change the finalizers of {}", self.target)))
    }

    async fn write_plan(&self, writer: &mut Writer<'_>, checked: &Checked) -> Progress {
        let mut faults = Vec::new();
        for stage in checked.decisions.chunk_by(same_stage) {
            for decision in stage {
                match &decision.change {
                    Ok(None) => {}
                    Ok(Some(change)) => faults.extend(self.attempt(writer, &decision.target, change).await?),
                    Err(fault) => faults.push(fault.clone()),
                }
            }
            if !faults.is_empty() {
                break;
            }
        }
        let is_complete = checked.intent.outcome.is_complete() && faults.is_empty() && !self.parent.deleting;
        if let Some(patch) = parent::own(&writer.parent, &self.program.plugin.name, &checked.owners, is_complete)
            && let Err(stop) = writer.patch_parent(Verb::Merge, patch, false).await
        {
            faults.push(stop.into_fault(format_args!("set the owners of {}", self.target)).ok_or(None)?);
        }
        match Fault::join(&faults) {
            Some(fault) => Err(Some(fault)),
            None => self.prune(writer, &checked.prunes).await,
        }
    }

    async fn prune(&self, writer: &mut Writer<'_>, children: &[(Target, Arc<Object>)]) -> Progress {
        let mut faults = Vec::new();
        for (target, child) in children {
            // Pinned, because someone may just have taken its labels off to keep it.
            faults.extend(self.attempt(writer, target, &Change::Delete { live: child.clone(), pinned: true }).await?);
        }
        Fault::join(&faults).map_or(Ok(()), |fault| Err(Some(fault)))
    }

    /// Gives the fault, if any, of one change. Only a stale run is an error, since that alone stops the others.
    async fn attempt(
        &self,
        writer: &mut Writer<'_>,
        target: &Target,
        change: &Change,
    ) -> Result<Option<Fault>, Option<Fault>> {
        match writer.change(target, change).await {
            Ok(()) => Ok(None),
            Err(Stop::Refused(error))
                if error.tells_of_immutability() && matches!(change, Change::Update(update) if !update.recreate) =>
            {
                Ok(Some(
                    Reason::WriteFailed
                        .because(format!("cannot update {target}: {error}. Delete it, or apply it with recreate")),
                ))
            }
            Err(stop) => stop.into_fault(format_args!("{} {target}", change.verb())).map(Some).ok_or(None),
        }
    }
}
