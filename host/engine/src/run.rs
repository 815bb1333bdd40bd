//! One run from start to end: whether to call the plugin at all, and then propose, write and report.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tenon_core::decide::parent;
use tenon_core::decide::status::Verdict;
use tenon_core::k8s::health::Health;
use tenon_core::k8s::write::Cascade;
use tenon_core::spec::Reconciles;
use tenon_core::{Fault, Object, Target};
use tenon_sandbox::Module;

use crate::children::{self, Children};
use crate::context::Context;
use crate::environment::Environment;
use crate::events;
use crate::program::Program;
use crate::propose::proposal::{Checked, Proposal};
use crate::propose::sends::still_sending;
use crate::propose::{call, prune};
use crate::report::conclude::conclude;
use crate::report::finished::{Ending, Finished};
use crate::report::state::RunState;
use crate::report::{slowdown, status};
use crate::write::stop::Halt;
use crate::write::writer::{Sends, Writer};
use crate::write::{cleanup, receipts, send, sequence};

/// The most lines that one call's output becomes in the log. The last has all that is left.
const LOG_LINES: usize = 100;

/// One run of a program for one object.
#[derive(Clone)]
pub struct Run {
    /// The revision that runs.
    pub program: Arc<Program>,
    /// The cluster, the clock and the seed.
    pub environment: Environment,
    /// The kind and name of the reconciled object.
    pub target: Target,
    /// The reconciled object, as the plugin is given it.
    pub parent: Arc<Object>,
    /// How the parent was deleted, if the host saw that. Kubernetes shows that only for a moment.
    pub cascade: Option<Cascade>,
}

impl Run {
    pub(crate) fn context(&self) -> Context<'_> {
        Context { program: &self.program, environment: &self.environment, target: &self.target, parent: &self.parent }
    }

    /// Calls the plugin, writes its plan, and reports. `state` is what the last run of this object left.
    pub async fn execute(&self, state: &mut RunState) -> Finished {
        let context = &self.context();
        let Some(rule) = self.program.rule_in_charge(&self.target.resource, &self.parent) else {
            return Box::pin(release(context)).await.into();
        };
        // The status of an object that is not selected may be another plugin's by now.
        let opt_out_rule = self.program.opt_out_rule(&self.target.resource, &self.parent);
        let without_status = opt_out_rule.map(|rule| Reconciles { status: false, ..rule.clone() });
        let rule = without_status.as_ref().unwrap_or(rule);
        if self.parent.deleting && !context.has_finalizer(&self.parent) {
            return Ending::Released.into();
        }
        if self.parent.deleting
            && let Err(halt) = Box::pin(cleanup::store_orphaning(context, self.cascade)).await
        {
            return Ending::from(halt).into();
        }
        let must_call = !self.parent.deleting || rule.finalize;
        if parent::is_paused(&self.parent) || (must_call && self.program.module.is_none()) {
            return Box::pin(skip(context)).await.into();
        }
        let mut open_receipt = None;
        if must_call && self.program.may_have_receipts() {
            match Box::pin(check_receipts(context, rule, state)).await {
                ControlFlow::Continue(open) => open_receipt = open,
                ControlFlow::Break(finished) => return finished,
            }
        }
        let known_idle = std::mem::take(&mut state.idle_requests);
        let proposal = match self.program.module.as_ref().filter(|_| must_call) {
            Some(module) => Some(propose_to_write(context, module, state).await),
            None => None,
        };
        let proposal = proposal.as_ref();
        if let Some(proposal) = proposal {
            // A change to the Plugin cuts the wait for a reply short, and that failure is not worth reporting.
            if proposal.record.http_reads().next().is_some() && context.cluster().is_superseded() {
                return Ending::Stale.into();
            }
            log_output(context, &proposal.output);
        }

        let wanted_before = std::mem::take(&mut state.deletions).into_iter().collect();
        let mut writer = Writer::new(context, proposal, &known_idle, wanted_before);
        let checked = proposal.and_then(|proposal| proposal.result.as_ref().ok());
        let outline = checked.filter(|checked| checked.intent.outcome.writes()).map(Checked::outline);
        writer.repeats_last_plan = outline == Some(state.written_outline);
        state.rewrites = checked.iter().flat_map(|checked| &checked.rewrites).copied().collect();
        let timer = open_receipt.as_ref().map(|(_, left)| *left);
        writer.sends = Sends { log: std::mem::take(&mut state.sends), timer, ..Sends::default() };
        checked.inspect(|checked| send::forget_unplanned(context, checked, &mut writer.sends.log));
        let progress = sequence::write_all(&mut writer, proposal, rule, self.cascade).await;
        state.sends = std::mem::take(&mut writer.sends.log);
        state.written_outline = outline.filter(|_| writer.has_written_entries).unwrap_or(state.written_outline);
        let own_patch = writer.written.iter().rfind(|it| it.target == self.target && !it.is_bookkeeping);
        state.own_edit = own_patch.and_then(|it| it.after.as_deref()).map(parent::edit_stamp).or(state.own_edit);
        let verdict = match (progress, checked) {
            (Err(Halt::Stale), _) => {
                state.deletions = writer.deletions.into();
                return Ending::Stale.into();
            }
            (Err(Halt::Failed(fault)), Some(checked)) => checked.verdict(Some(fault)),
            (Err(Halt::Failed(fault)), None) => Verdict::Host(fault),
            (Ok(()), Some(checked)) if !sequence::may_go(context, proposal) => {
                let open = open_receipt.map(|(receipt, _)| still_sending(&receipt));
                checked.verdict(Fault::join(&writer.sends.unconfirmed).or(open))
            }
            (Ok(()), _) => {
                let ending = if context.has_finalizer(&writer.parent) { Ending::Skipped } else { Ending::Released };
                return Finished { writes: writer.written.len(), ..ending.into() };
            }
        };
        conclude(&mut writer, proposal, verdict, rule, state).await
    }

    /// Reports by an Event that the object cannot be run at all.
    pub async fn refuse(&self, fault: Fault, state: &mut RunState) -> Finished {
        let verdict = Verdict::Host(fault);
        let owes_event = events::announce(&self.context(), &verdict, None, &mut state.announced).await;
        Finished { owes_event, ..Ending::Judged(verdict).into() }
    }

    /// Lets an object that an earlier host found to be flapping stay so, until it has been seen to be calm.
    pub fn resume_flapping(&self, state: &mut RunState) {
        slowdown::resume(&self.context(), state);
    }

    /// Calls the plugin and works out what would be written and pruned. It sends nothing but dry runs.
    pub async fn propose(&self, module: &Module) -> Proposal {
        let context = &self.context();
        let mut proposal = call::propose(context, module, &[], false).await;
        if let Ok(checked) = &mut proposal.result {
            checked.pruning = prune::find(context, checked).await;
        }
        proposal
    }

    /// The worst health among the parent's children, whether or not the plugin reads them. It is `None` if some cannot be
    /// read.
    pub async fn health_of_children(&self) -> Option<Health> {
        let context = &self.context();
        let Children { found, faults, .. } = children::by_annotation(context, &context.family(), |_, _| true).await;
        let each = found.iter().map(|(target, child)| Health::of(&target.resource, child).about(target));
        faults.is_empty().then(|| each.fold(Health::Current, Health::and))
    }

    /// The patch to the status that would follow if every write of the proposal went through.
    pub async fn status_patch(&self, proposal: &Proposal) -> Result<Option<Value>, Fault> {
        status::proposed_patch(&self.context(), proposal).await
    }
}

/// Calls the plugin. If its plan would send something on the strength of a cached reply, it is called again with fresh ones.
async fn propose_to_write(context: &Context<'_>, module: &Module, state: &RunState) -> Proposal {
    let mut must_be_fresh = false;
    loop {
        let proposal = call::propose(context, module, &state.rewrites, must_be_fresh).await;
        let is_cached = !must_be_fresh && proposal.record.http_reads().any(|read| !read.is_fresh);
        if !is_cached || !proposal.result.as_ref().is_ok_and(|checked| send::would_send(context, checked, &state.sends))
        {
            return proposal;
        }
        must_be_fresh = true;
    }
}

/// Expires overdue receipts, and keeps `finalize` waiting while a send may be under way. If the run can go on, this gives
/// the receipt that will be overdue next, and the time until then.
async fn check_receipts(
    context: &Context<'_>,
    rule: &Reconciles,
    state: &mut RunState,
) -> ControlFlow<Finished, Option<(Target, Duration)>> {
    let (fault, timer) = match receipts::expire_overdue(context).await {
        Ok(Some((receipt, left))) if context.is_leaving() => (still_sending(&receipt), Some(left)),
        Ok(sending) => return ControlFlow::Continue(sending),
        Err(Halt::Stale) => return ControlFlow::Break(Ending::Stale.into()),
        Err(Halt::Failed(fault)) => (fault, None),
    };
    let mut writer = Writer::without_plan(context);
    writer.sends.timer = timer;
    ControlFlow::Break(conclude(&mut writer, None, Verdict::Host(fault), rule, state).await)
}

/// Takes the plugin's finalizer off an object that it no longer reconciles. Its children stay.
async fn release(context: &Context<'_>) -> Ending {
    match Writer::without_plan(context).set_finalizer(false).await {
        Ok(()) => Ending::Released,
        Err(stop) => stop.during(format_args!("release {}", context.target)).into(),
    }
}

/// The plugin is not called, but a person who pauses an object to hand its children over must not lose them.
async fn skip(context: &Context<'_>) -> Ending {
    if !parent::has_orphan_annotation(context.parent) {
        return Ending::Skipped;
    }
    cleanup::repair_owners(&mut Writer::without_plan(context)).await.map_or_else(Ending::from, |()| Ending::Skipped)
}

fn log_output(context: &Context, output: &str) {
    context.cluster().note_output(context.target, output);
    for line in output.trim().splitn(LOG_LINES, '\n').filter(|line| !line.is_empty()) {
        tracing::info!(plugin = context.program.plugin.name, object = %context.target, output = line, "the plugin printed");
    }
}
