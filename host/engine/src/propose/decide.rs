//! Checks a plan against the grants, and decides what each of its entries would change.

use std::collections::HashMap;

use tenon_core::decide::change::{self, Change, Found};
use tenon_core::decide::child::{Family, is_retained};
use tenon_core::plan::intent::{Action, CheckedEntry, Draft, Intent, PlannedSend, Step};
use tenon_core::plan::{Outcome, Plan};
use tenon_core::spec::protected::is_protected;
use tenon_core::{Fault, Reason};

use super::proposal::{Checked, Decision, ObjectDecision, Pruning};
use super::sends::{SendDecision, SendState};
use super::{lookup, rewrites, untried};
use crate::context::Context;
use crate::hash::hash_of;
use crate::record::Record;
use crate::requests::{self, read_failed};

/// A fault refuses the whole plan. Trouble with one live object is kept in that entry's decision instead.
pub async fn check(
    context: &Context<'_>,
    plan: Plan,
    outcome: Outcome,
    record: &Record,
    known_rewrites: &[u64],
) -> Result<Checked, Fault> {
    let intent = within_grants(context, plan, outcome).await?;
    let uses_untried_grant = untried::uses_untried_grant(context, &intent, record);
    let mut decider = Decider {
        context,
        family: context.family(),
        record,
        known_rewrites,
        uses_untried_grant,
        needs_finalizer: false,
        rewrites: Vec::new(),
    };
    let mut decisions = Vec::with_capacity(intent.entries.len());
    for entry in &intent.entries {
        let decision = match entry {
            CheckedEntry::Object(step) => Decision::Object(decider.object(step).await?),
            CheckedEntry::Send(send) => {
                let (receipt, state) = Box::pin(decider.receipt(send)).await?;
                decisions.extend(receipt.map(Decision::Object));
                let receipt = send.receipt.as_ref().map(|step| step.target.clone());
                Decision::Send(SendDecision { request: send.request.clone(), receipt, state }.into())
            }
            CheckedEntry::Barrier => Decision::Barrier,
            CheckedEntry::Owner(target) => {
                // A plan that can never be written is the more useful to hear of than a missing owner.
                decider.check_finalizer()?;
                let missing = || Reason::WriteFailed.because(format!("the owner {target} does not exist: create it"));
                Decision::Owner(target.clone(), lookup::reachable(context, target).await?.ok_or_else(missing)?)
            }
        };
        decisions.push(decision);
    }
    decider.check_finalizer()?;
    let Decider { needs_finalizer, rewrites, .. } = decider;
    Ok(Checked { intent, decisions, pruning: Pruning::default(), needs_finalizer, uses_untried_grant, rewrites })
}

async fn within_grants(context: &Context<'_>, plan: Plan, outcome: Outcome) -> Result<Intent, Fault> {
    let draft = Draft::parse(plan, outcome, context.rights())?;
    let mut served = HashMap::new();
    for kind in draft.kinds() {
        served.extend(requests::resource(context.cluster(), kind).await?.map(|resource| (kind.clone(), resource)));
    }
    draft.check(&served, context.rights())
}

/// Decides on one object after another, and gathers what they show about the plan as a whole.
struct Decider<'a> {
    context: &'a Context<'a>,
    family: Family<'a>,
    record: &'a Record,
    known_rewrites: &'a [u64],
    uses_untried_grant: bool,
    needs_finalizer: bool,
    rewrites: Vec<u64>,
}

impl Decider<'_> {
    async fn object(&mut self, step: &Step) -> Result<ObjectDecision, Fault> {
        let (context, family, target) = (self.context, &self.family, &step.target);
        let found = lookup::find(context, step, self.record, family).await?;
        self.needs_finalizer |= leaves_unowned_child(step, found.as_ref(), family);
        let is_terminating = found.as_ref().is_some_and(|found| found.live.deleting);
        let needs_approval = untried::needs_approval_to_delete(context, target, self.uses_untried_grant);
        let change = match (change::decide(step, found, family), &step.action) {
            (Ok(Some(Change::Delete { .. })), _) if needs_approval => {
                Err(context.program.unapproved(&target.to_string()))
            }
            (Ok(Some(Change::Update(update))), Action::Apply(_, options))
                if update.drift.lost.is_empty() && !update.drift.is_empty() =>
            {
                let rewrite = hash_of((&update.live.uid, &update.child, &update.drift));
                let is_rewritten = match self.known_rewrites.contains(&rewrite) {
                    true => Ok(true),
                    false => Box::pin(rewrites::is_rewritten_by_server(context, target, &update)).await,
                };
                match is_rewritten {
                    Ok(true) => {
                        self.rewrites.push(rewrite);
                        Ok(change::when_settled(target, update.live, options.retain, family))
                    }
                    Ok(false) => Ok(Some(Change::Update(update))),
                    Err(error) => Err(read_failed(format_args!("what the server makes of {target}"), error)),
                }
            }
            (change, _) => change,
        };
        let is_patch = matches!(step.action, Action::Patch(_));
        Ok(ObjectDecision { target: target.clone(), change, is_patch, is_terminating, needs_approval })
    }

    /// Gives what an existing receipt needs to stay this parent's child, and where it leaves its send.
    async fn receipt(&mut self, send: &PlannedSend) -> Result<(Option<ObjectDecision>, SendState), Fault> {
        let (context, family) = (self.context, &self.family);
        let Some(step @ Step { target, .. }) = &send.receipt else { return Ok((None, SendState::Due)) };
        if context.is_leaving() {
            let advice = "a namespace that is being deleted refuses new Secrets, so send with none";
            return Err(Reason::InvalidPlan.because(format!("finalize may not ask for the receipt {target}: {advice}")));
        }
        let found = lookup::find(context, step, self.record, family).await?;
        self.needs_finalizer |= leaves_unowned_child(step, found.as_ref(), family);
        let (change, state) = match found {
            _ if send.is_withdrawn => return Ok((None, SendState::Withheld)),
            None => return Ok((None, SendState::Due)),
            Some(found) if found.is_kept_as_child(step, family) => {
                let state = SendState::of(context, &found.live);
                (change::decide(step, Some(found), family), state)
            }
            Some(_) => {
                let message =
                    format!("{target} exists and is not this object's receipt: use another name, or delete it");
                (Err(Reason::Conflict.because(message)), SendState::Withheld)
            }
        };
        let decision = ObjectDecision {
            target: target.clone(),
            change,
            is_patch: false,
            is_terminating: false,
            needs_approval: false,
        };
        Ok((Some(decision), state))
    }

    /// Refuses a plan that needs a finalizer on a parent of a protected kind.
    fn check_finalizer(&self) -> Result<(), Fault> {
        let parent = self.context.target;
        if self.needs_finalizer && is_protected(parent.resource.group()) {
            let advice = "no plugin may put a finalizer on it, so apply a child outside its namespace with retain";
            return Err(Reason::Forbidden.because(format!("{parent} cannot have such a child: {advice}")));
        }
        Ok(())
    }
}

/// Whether the step leaves a child that must go with the parent, but can have no owner reference to it.
fn leaves_unowned_child(step: &Step, found: Option<&Found>, family: &Family) -> bool {
    let Step { target, action, .. } = step;
    let goes_with_parent = |found: &Found| found.is_kept_as_child(step, family) && !is_retained(target, &found.live);
    !family.can_own(target)
        && match action {
            Action::Apply(_, options) if !options.if_absent || options.retain || found.is_none() => !options.retain,
            Action::Apply(..) | Action::Keep => found.is_some_and(goes_with_parent),
            Action::Patch(_) | Action::Delete => false,
        }
}
