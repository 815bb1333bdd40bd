//! Compares two revisions on one live object: the same reads, clock and seed, and dry runs in place of writes.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tenon_core::api::{ApiError, Verb, only_if_absent};
use tenon_core::change::{Change, Update};
use tenon_core::child::PLUGIN_LABEL;
use tenon_core::plan::{Cause, Outcome};
use tenon_core::prepare::Emptying;
use tenon_core::status::Verdict;
use tenon_core::{Kind, Object, Reason, Target, json, parent};
use tenon_sandbox::Moment;

use crate::reads::{self, read_failed};
use crate::still::Still;
use crate::{Cluster, Program, Proposal, Query, Run};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Create,
    Change,
    Recreate,
    Delete,
}

/// Something that the candidate would do and the active revision would not.
pub struct Difference {
    pub target: Target,
    pub effect: Effect,
    pub before: Option<Arc<Object>>,
    /// As the API server would store it, where a dry run could tell. Null once deleted.
    pub after: Value,
}

#[derive(Default)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// Why the candidate fails, if the active revision does not.
    pub failure: Option<Cause>,
    /// Whether the failure may be the cluster's, and so may pass by itself.
    pub may_pass: bool,
    /// Whether each revision's plan is complete and has no fault. One that ends early shows little of what it would do.
    pub active_is_complete: bool,
    pub candidate_is_complete: bool,
}

impl Comparison {
    /// The live objects that would be deleted or recreated.
    pub fn losses(&self) -> impl Iterator<Item = &Target> {
        self.differences
            .iter()
            .filter(|one| matches!(one.effect, Effect::Delete | Effect::Recreate))
            .map(|one| &one.target)
    }
}

pub struct Trial {
    /// With none, every failure and every deletion is the candidate's.
    pub active: Option<Arc<Program>>,
    pub candidate: Arc<Program>,
}

/// One revision's run for one object.
struct Side {
    run: Run,
    proposal: Proposal,
    verdict: Verdict,
    changes: Vec<(Target, Change)>,
    status: Option<Value>,
}

impl Trial {
    /// The objects that the candidate would run for.
    pub async fn parents(&self, cluster: &dyn Cluster) -> Result<Vec<Target>, tenon_core::Fault> {
        let mut parents = Vec::new();
        for kind in self
            .candidate
            .plugin
            .spec
            .reconciles
            .iter()
            .filter_map(|rule| Kind::parse(&rule.api_version, &rule.kind).ok())
        {
            let Some(resource) = reads::resource(cluster, &kind).await? else { continue };
            let objects = cluster
                .list(&resource, &Query::default())
                .await
                .map_err(|error| read_failed(&resource.plural, error))?;
            let selected = objects.iter().filter(|object| self.candidate.rule_for(&resource, object).is_some());
            parents.extend(selected.map(|object| resource.target(&object.namespace, &object.name)));
        }
        Ok(parents)
    }

    /// Whether the cluster holds children of an earlier Plugin of this name.
    pub async fn meets_children(&self, cluster: &dyn Cluster) -> Result<bool, tenon_core::Fault> {
        let plugin = &self.candidate.plugin;
        let query =
            Query { namespace: None, selector: format!("{PLUGIN_LABEL}={}", plugin.name).parse().unwrap_or_default() };
        for kind in plugin.spec.writable_kinds() {
            let Some(resource) = reads::resource(cluster, &kind).await? else { continue };
            if !cluster.list(&resource, &query).await.map_err(|error| read_failed(&resource.plural, error))?.is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub async fn compare(&self, cluster: Arc<dyn Cluster>, parent: &Target) -> Comparison {
        let (cluster, moment) = (Arc::new(Still::new(cluster)), Moment::now());
        let sides = async {
            let new = Side::of(&self.candidate, cluster.clone(), parent, moment).await?;
            let old = match self.active.as_ref().filter(|_| new.is_some()) {
                Some(active) => Side::of(active, cluster.clone(), parent, moment).await?,
                None => None,
            };
            Ok((old, new))
        };
        let (old, new) = match sides.await {
            Ok((old, Some(new))) => (old, new),
            Ok((_, None)) => {
                return Comparison { active_is_complete: true, candidate_is_complete: true, ..Comparison::default() };
            }
            Err(fault) => {
                return Comparison {
                    failure: Some(Verdict::Host(fault).cause()),
                    may_pass: true,
                    ..Comparison::default()
                };
            }
        };
        let mut comparison = new.rehearse(old.as_ref()).await;
        comparison.candidate_is_complete = new.is_complete();
        comparison.active_is_complete = old.as_ref().is_none_or(Side::is_complete);
        // Deletions that are held back are no failure of the plan, so they excuse only the same in the candidate.
        let can_excuse = |old: &Side| !old.holds_deletions() || new.holds_deletions();
        if let Some(old) = old.filter(|old| comparison.failure.is_some() && !comparison.may_pass && can_excuse(old)) {
            // That the active revision fails too is an excuse only if it would go on failing.
            let excuse = old.rehearse(None).await;
            comparison.may_pass = excuse.may_pass;
            comparison.failure.take_if(|_| excuse.failure.is_some() && !excuse.may_pass);
        }
        comparison
    }
}

impl Side {
    /// `None` if the program would not be called for this object.
    async fn of(
        program: &Arc<Program>,
        cluster: Arc<dyn Cluster>,
        parent: &Target,
        moment: Moment,
    ) -> Result<Option<Self>, tenon_core::Fault> {
        // Each revision sees the object in the version that it asks for.
        let rule = program.plugin.spec.reconciles.iter().find(|rule| rule.covers(&parent.resource));
        let Some(kind) = rule.and_then(|rule| Kind::parse(&rule.api_version, &rule.kind).ok()) else { return Ok(None) };
        let Some(resource) = reads::resource(&*cluster, &kind).await? else { return Ok(None) };
        let target = resource.target(&parent.namespace, &parent.name);
        let Some(parent) = reads::get(&*cluster, &target).await? else { return Ok(None) };
        let is_held = parent.has_finalizer(&parent::finalizer(&program.plugin.name));
        let rule = program.rule_for(&resource, &parent).filter(|rule| !parent.deleting || (rule.finalize && is_held));
        let Some(module) = rule.and(program.module.as_ref()) else { return Ok(None) };

        let run = Run { program: program.clone(), cluster, target, parent, moment, cascade: None };
        let proposal = run.propose(module).await;
        let mut changes = Vec::new();
        if let Ok(checked) = &proposal.result {
            changes.extend(
                checked
                    .decisions
                    .iter()
                    .filter(|decision| !decision.needs_approval || decision.at_risk().is_none())
                    .filter_map(|decision| Some((decision.target.clone(), decision.change.clone().ok()??))),
            );
            changes.extend(
                checked
                    .pruning
                    .due
                    .iter()
                    .chain(&checked.pruning.over_limit)
                    .map(|(target, live)| (target.clone(), Change::Delete { live: live.clone(), pinned: false })),
            );
            let is_complete = checked.intent.outcome.is_complete() && !run.parent.deleting;
            let owners = parent::own(&run.parent, &program.plugin.name, &checked.owners, is_complete);
            changes.extend(
                owners.map(|fields| {
                    (run.target.clone(), Change::Patch { fields, live: run.parent.clone(), pinned: false })
                }),
            );
        }
        let (verdict, status) = match (proposal.verdict(), run.status_patch(&proposal).await) {
            (verdict, _) if verdict.host_reason().is_some() => (verdict, None),
            (verdict, Ok(status)) => (verdict, status),
            (_, Err(fault)) => (Verdict::Host(fault), None),
        };
        Ok(Some(Self { run, proposal, verdict, changes, status }))
    }

    fn holds_deletions(&self) -> bool {
        self.verdict.host_reason() == Some(Reason::PruneHeld)
    }

    fn is_complete(&self) -> bool {
        !self.verdict.is_trouble() || self.holds_deletions()
    }

    /// Sends as dry runs the changes that `baseline` does not have.
    async fn rehearse(&self, baseline: Option<&Self>) -> Comparison {
        let verdict = &self.verdict;
        let fails =
            !matches!(&verdict, Verdict::Plugin(Outcome::Ready(_) | Outcome::Progressing(_) | Outcome::Waiting(_)));
        let may_pass = verdict.host_reason() == Some(Reason::ReadFailed);
        let mut comparison = Comparison { failure: fails.then(|| verdict.cause()), may_pass, ..Comparison::default() };
        let mut refusals = Vec::new();
        let baseline_changes: HashMap<_, _> = baseline
            .iter()
            .flat_map(|baseline| &baseline.changes)
            .rev()
            .map(|(target, change)| (target, change))
            .collect();
        for (index, (target, change)) in self.changes.iter().enumerate() {
            let planned = baseline_changes.get(target).copied();
            if planned.is_some_and(|planned| (planned.verb(), planned.body()) == (change.verb(), change.body())) {
                continue;
            }
            let (mut effect, answer) = self.dry_run(target, change).await;
            if let (Effect::Recreate, Some(baseline), Some(planned)) = (effect, baseline, planned)
                && matches!(baseline.dry_run(target, planned).await.0, Effect::Recreate | Effect::Delete)
            {
                effect = Effect::Change;
            }
            let before = change.live().cloned();
            let guess = || {
                change
                    .body()
                    .map(|body| json::merged(&before.as_ref().map(|live| live.value()).unwrap_or_default(), body))
            };
            let after = answer.as_ref().ok().cloned().flatten().or_else(guess).unwrap_or_default();
            refusals.extend(
                answer
                    .err()
                    .filter(|error| !is_excused(target, error, &self.changes[..index]))
                    .map(|error| (change.verb(), target, error)),
            );
            comparison.differences.push(Difference { target: target.clone(), effect, before, after });
        }
        if let Some(patch) =
            self.status.as_ref().filter(|_| baseline.is_none_or(|baseline| baseline.status != self.status))
        {
            let Run { target, parent, .. } = &self.run;
            let answer = self.send(target, Verb::MergeStatus(patch.clone())).await;
            refusals.extend(
                answer
                    .err()
                    .filter(|error| !is_excused(target, error, &[]))
                    .map(|error| ("write the status of", target, error)),
            );
            let after = json::merged(&parent.value(), patch);
            comparison.differences.push(Difference {
                target: target.clone(),
                effect: Effect::Change,
                before: Some(parent.clone()),
                after,
            });
        }
        if let Some((verb, target, error)) = refusals.first().filter(|_| !fails) {
            comparison.may_pass = error.is_passing();
            comparison.failure =
                Some(Verdict::Host(Reason::WriteFailed.because(format!("cannot {verb} {target}: {error}"))).cause());
        }
        comparison.failure.iter_mut().for_each(|cause| cause.message = self.proposal.scrubber().scrub(&cause.message));
        comparison
    }

    /// They carry no preconditions, so that an object which changes all the time can still be tried.
    async fn dry_run(&self, target: &Target, change: &Change) -> (Effect, Result<Option<Value>, ApiError>) {
        match change {
            Change::Create(child) => {
                (Effect::Create, self.send(target, Verb::Apply(only_if_absent(child.clone()))).await)
            }
            Change::Patch { fields, .. } => (Effect::Change, self.send(target, Verb::Merge(fields.clone())).await),
            Change::Delete { live, .. } => {
                (Effect::Delete, self.send(target, Verb::delete(&live.uid)).await.map(|_| None))
            }
            Change::Update(update) => self.dry_run_update(target, update).await,
        }
    }

    /// A real run replaces an outdated owner and moves the ownership of fields first, which a dry run cannot.
    async fn dry_run_update(&self, target: &Target, update: &Update) -> (Effect, Result<Option<Value>, ApiError>) {
        let run = &self.run;
        let replicas = run.replicas_path(&target.resource).await.ok().flatten();
        let apply = run.apply_of(target, update, &update.live, replicas.as_deref());
        let owners = if update.reclaim.is_some() { json!({"metadata": {"ownerReferences": null}}) } else { json!({}) };
        let send = async |body: &Value| self.send(target, Verb::Apply(json::merged(body, &owners))).await;
        let answer = match (apply.body(), apply.emptying()) {
            (Ok(body), None) => send(&body).await,
            (Ok(_), Some(Emptying { patch, rest })) => {
                send(&rest).await.map(|after| after.map(|it| json::merged(&it, &patch)))
            }
            (Err(refusal), _) => Err(refusal),
        };
        let Err(error) = answer else { return (Effect::Change, answer) };
        if update.recreate && run.recreating_cures(target, &update.child, &error).await {
            return (Effect::Recreate, Ok(None));
        }
        let moves_fields = update.adopt
            || apply.preparation(update.adopt, update.is_new_plan).is_some()
            || apply.unblock(&error).is_some();
        let may_be_mended = moves_fields && error.code == 422 && !error.tells_of_immutability();
        let goes_through = may_be_mended && run.is_valid_as_new(target, &update.child).await;
        (Effect::Change, goes_through.then_some(None).ok_or(error))
    }

    async fn send(&self, target: &Target, verb: Verb) -> Result<Option<Value>, ApiError> {
        Ok(self.run.request(target, verb, true).await?.map(|object| object.value()))
    }
}

/// Whether a dry run failed only because the cluster has moved on, or because the earlier entries were not written.
fn is_excused(target: &Target, error: &ApiError, earlier: &[(Target, Change)]) -> bool {
    let explains = |(other, change): &(Target, Change)| match change {
        Change::Create(_) if other.resource.is("", "Namespace") && error.is_namespace_missing() => {
            other.name == target.namespace
        }
        Change::Create(_) => error.misses(&other.name),
        _ => other.resource.kind == target.resource.kind && error.is_only_in_the_way(),
    };
    let has_moved_on = error.is_mismatch() || (error.code == 404 && !error.is_namespace_missing());
    has_moved_on || error.is_namespace_terminating() || earlier.iter().any(explains)
}
