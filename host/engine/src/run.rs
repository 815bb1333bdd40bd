//! The order of a whole run: propose, write, and then report.

mod report;
mod slowdown;
mod write;

use std::sync::Arc;
use std::time::Duration;

use tenon_core::api::{Cascade, Verb};
use tenon_core::child::Family;
use tenon_core::grants::Rights;
use tenon_core::status::Verdict;
use tenon_core::{Fault, Object, Target, Version, parent};
use tenon_sandbox::Moment;

use crate::flapping::Flapping;
use crate::writer::{Confirmation, Halt, Writer};
use crate::{Announced, Cluster, Program, Proposal};

/// The most lines that one call's output becomes in the log. The last holds all the rest.
const LOG_LINES: usize = 100;

#[derive(Clone)]
pub struct Run {
    pub program: Arc<Program>,
    pub cluster: Arc<dyn Cluster>,
    pub target: Target,
    pub parent: Arc<Object>,
    pub moment: Moment,
    /// How the parent was ever seen being deleted, if not in the background. Kubernetes shows that only for a moment.
    pub cascade: Option<Cascade>,
}

/// What the host remembers about one object between runs. Losing it costs at most a needless request.
#[derive(Default)]
pub struct Memory {
    pub announced: Announced,
    flapping: Option<Box<Flapping>>,
    idle_requests: Vec<u64>,
    /// Hashes of the differences from the plan that are known to be the server's own doing.
    rewrites: Box<[u64]>,
    /// The parent's version when the last run ended.
    version: Version,
    timer: Option<Duration>,
    /// The uids of what the last run would have deleted, if it was stale.
    deletions: Box<[Box<str>]>,
}

impl Memory {
    /// For a test case, whose steps are far apart though its clock stands still.
    pub fn calm_down(&mut self) {
        self.flapping = None;
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Ending {
    Judged(Verdict),
    /// The cluster changed under the run, so it must be repeated.
    Stale,
    /// It is paused, there is no module to run, or its deletion waits for its children.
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
    match Writer::new(run, &[], Confirmation::default()).hold(false).await {
        Ok(()) => Ending::Released,
        Err(stop) => stop.during(format_args!("release {}", run.target)).into(),
    }
}

impl From<Halt> for Ending {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Stale => Self::Stale,
            Halt::Failed(fault) => Self::Judged(Verdict::Host(fault)),
        }
    }
}

type Progress = Result<(), Halt>;

impl Run {
    pub fn rights(&self) -> Rights<'_> {
        self.program.rights(&self.target)
    }

    pub(crate) fn family(&self) -> Family<'_> {
        Family::new(self.rights(), &self.parent)
    }

    fn has_finalizer(&self, parent: &Object) -> bool {
        parent.has_finalizer(&parent::finalizer(&self.program.plugin.name))
    }

    pub async fn execute(&self, memory: &mut Memory) -> Finished {
        let ended = |ending| Finished { ending, ..Finished::default() };
        let Some(rule) = self.program.rule_for(&self.target.resource, &self.parent) else {
            return ended(release(self).await);
        };
        if self.parent.deleting && !self.has_finalizer(&self.parent) {
            return ended(Ending::Released);
        }
        if self.parent.deleting
            && let Err(halt) = Box::pin(self.store_orphaning()).await
        {
            return ended(halt.into());
        }
        let must_call = !self.parent.deleting || rule.finalize;
        if parent::is_paused(&self.parent) || (must_call && self.program.module.is_none()) {
            return ended(Box::pin(self.skip()).await);
        }
        let known_idle = std::mem::take(&mut memory.idle_requests);
        let proposal = match self.program.module.as_ref().filter(|_| must_call) {
            Some(module) => Some(self.propose_entries(module, &memory.rewrites).await),
            None => None,
        };
        for line in proposal
            .iter()
            .flat_map(|proposal| proposal.output.trim().splitn(LOG_LINES, '\n'))
            .filter(|line| !line.is_empty())
        {
            tracing::info!(plugin = self.program.plugin.name, object = %self.target, output = line, "the plugin printed");
        }

        let confirmation = Confirmation {
            reads: proposal.as_ref().map(|proposal| &proposal.reads),
            wanted_before: std::mem::take(&mut memory.deletions).into_iter().collect(),
            has_fetched_parent: false,
        };
        let mut writer = Writer::new(self, &known_idle, confirmation);
        let checked = proposal.as_ref().and_then(|proposal| proposal.result.as_ref().ok());
        memory.rewrites = checked.iter().flat_map(|checked| &checked.rewrites).copied().collect();
        let verdict = match (self.write(&mut writer, proposal.as_ref(), rule).await, checked) {
            (Err(Halt::Stale), _) => {
                memory.deletions = writer.deletions.into();
                return ended(Ending::Stale);
            }
            (Err(Halt::Failed(fault)), _) => Verdict::Host(fault),
            (Ok(()), Some(checked)) if !self.may_go(proposal.as_ref()) => {
                Verdict::Plugin(checked.intent.outcome.clone())
            }
            (Ok(()), _) => {
                let ending = if self.has_finalizer(&writer.parent) { Ending::Skipped } else { Ending::Released };
                return Finished { writes: writer.written.len(), ..ended(ending) };
            }
        };
        self.report(writer, proposal.as_ref(), verdict, rule, memory).await
    }

    /// Notes on a parent that is being deleted that its children are to stay, if anything shows that and it is not
    /// noted yet. That makes the run stale: the next one, on this host or another, needs only the note.
    async fn store_orphaning(&self) -> Progress {
        let is_orphaning = match parent::cascade(&self.parent).or(self.cascade) {
            _ if parent::has_orphan_mark(&self.parent) => return Ok(()),
            Some(cascade) => cascade == Cascade::Orphan,
            None => self.has_orphaned_child().await?,
        };
        if !is_orphaning {
            return Ok(());
        }
        let mut writer = Writer::new(self, &[], Confirmation::default());
        let noted = writer.patch_parent(Verb::Merge, parent::orphan_patch(), true).await;
        noted.map_err(|stop| stop.during(format_args!("annotate {}", self.target)))?;
        Err(Halt::Stale)
    }

    /// The plugin is not called, but a person who pauses an object to hand its children over must not lose them.
    async fn skip(&self) -> Ending {
        if !parent::has_orphan_mark(&self.parent) {
            return Ending::Skipped;
        }
        let mut writer = Writer::new(self, &[], Confirmation::default());
        self.repair_owners(&mut writer).await.map_or_else(Ending::from, |()| Ending::Skipped)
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
}
