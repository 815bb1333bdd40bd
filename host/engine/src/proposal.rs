//! The half of a run that only reads: call the plugin, check its plan, and decide what would be written.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::change::{self, Change, Found};
use tenon_core::child::{ADOPT_MARK, Family, PLUGIN_LABEL, Standing, is_retained, parse_parent_mark};
use tenon_core::fault::clip;
use tenon_core::grants::{PROTECTED_GROUPS, token_refusal};
use tenon_core::intent::{Action, Draft, Intent, Step};
use tenon_core::plan::{Outcome, Plan};
use tenon_core::redact::Scrubber;
use tenon_core::status::Verdict;
use tenon_core::target::group_of;
use tenon_core::{Fault, Kind, Object, Reason, Target, plugin};
use tenon_sandbox::{Call, Export, Module};

use crate::reads::{self, Reads, Recorder, read_failed};
use crate::writer::hash_of;
use crate::{Pruning, Read, Run};

pub struct Proposal {
    pub result: Result<Checked, Fault>,
    /// What the guest printed, without the values of the Secrets that it read.
    pub output: String,
    pub guest_time: Duration,
    pub(crate) reads: Reads,
}

pub struct Checked {
    pub intent: Intent,
    /// One for each step of the intent, in order.
    pub decisions: Vec<Decision>,
    /// Empty in a run that writes, which looks for them only once the entries are written.
    pub pruning: Pruning,
    pub(crate) owners: Vec<(Target, Arc<Object>)>,
    /// Whether the plan has a child that only a finalizer can clean up.
    pub(crate) needs_finalizer: bool,
    pub(crate) uses_untried_grant: bool,
    /// Hashes of the differences from the plan that are the server's own doing.
    pub(crate) rewrites: Vec<u64>,
}

pub struct Decision {
    pub target: Target,
    pub stage: usize,
    pub change: Result<Option<Change>, Fault>,
    /// Whether the object is being deleted, and waits for its finalizers.
    pub(crate) is_lingering: bool,
    /// Whether deleting the object, even to make it again, has to wait for approval.
    pub(crate) needs_approval: bool,
}

impl Decision {
    /// The live object that it may delete.
    pub(crate) fn at_risk(&self) -> Option<&Arc<Object>> {
        match &self.change {
            Ok(Some(Change::Delete { live, .. })) => Some(live),
            Ok(Some(Change::Update(update))) if update.recreate => Some(&update.live),
            _ => None,
        }
    }
}

impl Proposal {
    pub fn reads(&self) -> &[Read] {
        &self.reads.asked
    }

    /// How the run would end if every write went through.
    pub fn verdict(&self) -> Verdict {
        let checked = match &self.result {
            Ok(checked) => checked,
            Err(fault) => return Verdict::Host(fault.clone()),
        };
        let mut faults: Vec<_> =
            checked.decisions.iter().filter_map(|decision| decision.change.as_ref().err().cloned()).collect();
        if faults.is_empty() {
            faults.clone_from(&checked.pruning.faults);
        }
        Fault::join(&faults).map_or_else(|| Verdict::Plugin(checked.intent.outcome.clone()), Verdict::Host)
    }

    /// Knows the values of every Secret that the run read or planned.
    pub fn scrubber(&self) -> Scrubber {
        let mut scrubber = Scrubber::default();
        for (_, secret) in self.reads.seen.iter().filter(|(target, _)| target.resource.is_secret()) {
            secret.iter().for_each(|secret| scrubber.learn(&secret.field("data")));
        }
        for step in
            self.result.iter().flat_map(|checked| &checked.intent.steps).filter(|step| step.target.resource.is_secret())
        {
            if let Action::Apply(secret, _) | Action::Patch(secret) = &step.action {
                scrubber.learn(&secret["data"]);
            }
        }
        scrubber
    }
}

impl Run {
    /// Calls `finalize` for an object that is being deleted, and otherwise `reconcile`.
    pub async fn propose(&self, module: &Module) -> Proposal {
        let mut proposal = self.propose_entries(module, &[]).await;
        if let Ok(checked) = &mut proposal.result {
            checked.pruning = self.pruning(checked).await;
        }
        proposal
    }

    /// `rewrites` is what an earlier run found, so that the server is not asked the same again.
    pub(crate) async fn propose_entries(&self, module: &Module, rewrites: &[u64]) -> Proposal {
        let program = &self.program;
        let recorder = Arc::new(Recorder::new(self));
        let call = Call {
            export: if self.parent.deleting { Export::Finalize } else { Export::Reconcile },
            object: self.parent.json(),
            config: &program.config,
            reader: recorder.clone(),
            moment: self.moment,
            timeout: program.timeout,
            memory: program.memory,
        };
        let called = module.call(call).await;
        let reads = recorder.take();
        let result = match called.result {
            Ok(outcome) => self.check(called.plan, outcome, &reads, rewrites).await,
            Err(fault) => Err(fault),
        };
        let mut proposal = Proposal { result, output: called.output, guest_time: called.guest_time, reads };
        if !proposal.output.is_empty() {
            proposal.output = proposal.scrubber().scrub(&proposal.output);
        }
        if let Err(Fault { reason: Reason::Trapped, message }) = &mut proposal.result {
            *message = format!(
                "the plugin crashed, so it needs mending: {}",
                last_words(&proposal.output).unwrap_or_else(|| clip(message, 500))
            );
        }
        proposal
    }

    async fn check(&self, plan: Plan, outcome: Outcome, reads: &Reads, known: &[u64]) -> Result<Checked, Fault> {
        let (cluster, family) = (&*self.cluster, self.family());
        let draft = Draft::parse(plan, outcome, self.rights())?;
        let mut served = HashMap::new();
        for kind in draft.kinds() {
            served.extend(reads::resource(cluster, kind).await?.map(|resource| (kind.clone(), resource)));
        }
        let intent = draft.check(&served, self.rights())?;

        let uses_untried_grant = self.uses_untried_grant(&intent.steps, reads);
        let (mut decisions, mut needs_finalizer, mut rewrites) = (Vec::new(), false, Vec::new());
        for step in &intent.steps {
            let target = step.target.clone();
            let found = self.find(step, reads, &family).await?;
            needs_finalizer |= leaves_unowned_child(step, found.as_ref(), &family);
            let is_lingering = found.as_ref().is_some_and(|found| found.live.deleting);
            let needs_approval = self.needs_approval_to_delete(&target, uses_untried_grant);
            let change = match (change::decide(step, found, &family), &step.action) {
                (Ok(Some(Change::Delete { .. })), _) if needs_approval => {
                    Err(self.program.unapproved(&target.to_string()))
                }
                (Ok(Some(Change::Update(update))), Action::Apply(_, options))
                    if update.drift.lost.is_empty() && !update.drift.is_empty() =>
                {
                    let rewrite = hash_of((&update.live.uid, &update.child, &update.drift));
                    let is_rewritten = match known.contains(&rewrite) {
                        true => Ok(true),
                        false => Box::pin(self.is_rewritten_by_server(&target, &update)).await,
                    };
                    match is_rewritten {
                        Ok(true) => {
                            rewrites.push(rewrite);
                            Ok(change::when_settled(&target, update.live, options.retain, &family))
                        }
                        Ok(false) => Ok(Some(Change::Update(update))),
                        Err(error) => Err(read_failed(format_args!("what the server makes of {target}"), error)),
                    }
                }
                (change, _) => change,
            };
            decisions.push(Decision { target, stage: step.stage, change, is_lingering, needs_approval });
        }
        if needs_finalizer && PROTECTED_GROUPS.contains(&self.target.resource.group()) {
            let advice = "no plugin may put a finalizer on it, so apply a child outside its namespace with retain";
            return Err(Reason::Forbidden.because(format!("{} cannot have such a child: {advice}", self.target)));
        }
        let mut owners = Vec::new();
        for target in &intent.owners {
            let missing = || Reason::WriteFailed.because(format!("the owner {target} does not exist: create it"));
            owners.push((target.clone(), self.reachable(target).await?.ok_or_else(missing)?));
        }
        Ok(Checked {
            intent,
            decisions,
            pruning: Pruning::default(),
            owners,
            needs_finalizer,
            uses_untried_grant,
            rewrites,
        })
    }

    async fn reachable(&self, target: &Target) -> Result<Option<Arc<Object>>, Fault> {
        match reads::get(&*self.cluster, target).await? {
            Some(object) if object.is_token => Err(token_refusal(target)),
            found => Ok(found),
        }
    }

    /// A target that the guest read is decided on as the guest saw it, however it has changed since.
    async fn find(&self, step: &Step, reads: &Reads, family: &Family<'_>) -> Result<Option<Found>, Fault> {
        let target = &step.target;
        let current = self.reachable(target).await?;
        let view = reads.view_of(target, current.as_ref());
        let was_read = view.is_some();
        let Some(live) = view.unwrap_or(current) else { return Ok(None) };
        let may_take_over = match &step.action {
            Action::Apply(_, options) if !options.if_absent => true,
            Action::Apply(..) | Action::Keep => live.marks.get(ADOPT_MARK).is_some(),
            Action::Delete => true,
            Action::Patch(_) => false,
        };
        let has_other_parent = match family.standing(target, &live) {
            Standing::Claimed(mark) if may_take_over => Box::pin(self.is_still_claimed(&live, mark)).await?,
            _ => false,
        };
        let evidence = self.evidence(step, &live, family).await?;
        Ok(Some(Found { live, was_read, has_other_parent, evidence }))
    }

    /// Whether the other parent, which `mark` names, still exists.
    async fn is_still_claimed(&self, child: &Object, mark: &str) -> Result<bool, Fault> {
        let cluster = &*self.cluster;
        let Some((kind, namespace, name)) = parse_parent_mark(mark) else { return Ok(false) };
        let Some(resource) = reads::resource(cluster, &kind).await? else { return Ok(false) };
        let other = resource.target(namespace, name);
        let refusal = match cluster.peek(&other).await {
            // It is read again so that its deletion wakes this object.
            Ok(found) => return Ok(found.is_some() && reads::get(cluster, &other).await?.is_some()),
            Err(error) if error.code == 403 => error,
            Err(error) => return Err(read_failed(&other, error)),
        };
        // The right to read that kind goes with its plugin's role, and then nothing looks after the child any more.
        if child.marks.get(ADOPT_MARK) == Some(&self.program.plugin.name) {
            return Ok(false);
        }
        let plugins = reads::resource(cluster, &Kind::any_version(group_of(plugin::API_VERSION), "Plugin")).await?;
        let its_plugin = plugins.map(|plugins| plugins.target("", child.labels.get(PLUGIN_LABEL).unwrap_or_default()));
        match its_plugin {
            Some(its_plugin) if matches!(cluster.peek(&its_plugin).await, Ok(None)) => Ok(false),
            _ => Err(read_failed(&other, refusal)),
        }
    }
}

fn leaves_unowned_child(step: &Step, found: Option<&Found>, family: &Family) -> bool {
    let Step { target, action, .. } = step;
    let is_mortal_child = |found: &Found| found.is_kept_as_child(step, family) && !is_retained(target, &found.live);
    !family.can_own(target)
        && match action {
            Action::Apply(_, options) if !options.if_absent || options.retain || found.is_none() => !options.retain,
            Action::Apply(..) | Action::Keep => found.is_some_and(is_mortal_child),
            Action::Patch(_) | Action::Delete => false,
        }
}

/// A panic's or an exception's text, which a guest prints just before it traps.
fn last_words(output: &str) -> Option<String> {
    let start = ["panicked at ", "Traceback (most"].iter().filter_map(|opener| output.rfind(opener)).max()?;
    let lines: Vec<_> =
        output[start..].lines().map(str::trim).filter(|line| !line.starts_with("note: run with")).collect();
    Some(clip(lines.join(" ").trim(), 900))
}
