//! The half of a run that only reads: call the plugin, check its plan, and decide what would be written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tenon_core::change::{self, Change, Found};
use tenon_core::child::{Family, Standing, is_retained, parse_parent_mark};
use tenon_core::fault::clip;
use tenon_core::grants::{PROTECTED_GROUPS, token_refusal};
use tenon_core::intent::{Action, Draft, Intent, Step};
use tenon_core::plan::{Outcome, Plan};
use tenon_core::redact::Scrubber;
use tenon_core::status::Verdict;
use tenon_core::{Fault, Object, Reason, Target};
use tenon_sandbox::{Call, Export, Module};

use crate::reads::{self, Reads, Recorder, read_failed};
use crate::{Read, Run};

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
    /// The children that a complete plan no longer names.
    pub prunes: Vec<(Target, Arc<Object>)>,
    pub(crate) owners: Vec<(Target, Arc<Object>)>,
    /// Whether the plan has a child that only a finalizer can clean up.
    pub(crate) needs_finalizer: bool,
}

pub struct Decision {
    pub target: Target,
    pub stage: usize,
    pub change: Result<Option<Change>, Fault>,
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
        let faults: Vec<_> =
            checked.decisions.iter().filter_map(|decision| decision.change.as_ref().err().cloned()).collect();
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
            Ok(outcome) => self.check(called.plan, outcome, &reads).await,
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

    async fn check(&self, plan: Plan, outcome: Outcome, reads: &Reads) -> Result<Checked, Fault> {
        let (cluster, family) = (&*self.cluster, self.family());
        let draft = Draft::parse(plan, outcome, self.rights())?;
        let mut served = HashMap::new();
        for kind in draft.kinds() {
            served.extend(reads::resource(cluster, kind).await?.map(|resource| (kind.clone(), resource)));
        }
        let intent = draft.check(&served, self.rights())?;

        let (mut decisions, mut needs_finalizer) = (Vec::new(), false);
        for step in &intent.steps {
            let found = self.find(&step.target, reads, &family).await?;
            needs_finalizer |= leaves_unowned_child(step, found.as_ref(), &family);
            let change = change::decide(step, found, &family);
            decisions.push(Decision { target: step.target.clone(), stage: step.stage, change });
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
        let mut prunes = Vec::new();
        if intent.outcome.is_complete() && !self.parent.deleting {
            let named: HashSet<_> = intent.steps.iter().map(|step| &step.target).collect();
            prunes = self.children(|target| !named.contains(target)).await?;
        }
        Ok(Checked { intent, decisions, prunes, owners, needs_finalizer })
    }

    async fn reachable(&self, target: &Target) -> Result<Option<Arc<Object>>, Fault> {
        match reads::get(&*self.cluster, target).await? {
            Some(object) if object.is_token => Err(token_refusal(target)),
            found => Ok(found),
        }
    }

    /// A target that the guest read is decided on as the guest saw it, however it has changed since.
    async fn find(&self, target: &Target, reads: &Reads, family: &Family<'_>) -> Result<Option<Found>, Fault> {
        let current = self.reachable(target).await?;
        let view = reads.view_of(target, current.as_ref());
        let was_read = view.is_some();
        let Some(live) = view.unwrap_or(current) else { return Ok(None) };
        let mut has_other_parent = false;
        if let Standing::Claimed(mark) = family.standing(target, &live)
            && let Some((kind, namespace, name)) = parse_parent_mark(mark)
            && let Some(resource) = reads::resource(&*self.cluster, &kind).await?
        {
            has_other_parent = reads::get(&*self.cluster, &resource.target(namespace, name)).await?.is_some();
        }
        Ok(Some(Found { live, was_read, has_other_parent }))
    }

    /// Those of the parent's children that the host may remove, in every kind that the plugin may write.
    pub(crate) async fn children(
        &self,
        is_wanted: impl Fn(&Target) -> bool,
    ) -> Result<Vec<(Target, Arc<Object>)>, Fault> {
        let (cluster, family) = (&*self.cluster, self.family());
        let mut children = Vec::new();
        for kind in self.program.plugin.spec.writable_kinds() {
            let Some(resource) = reads::resource(cluster, &kind).await? else { continue };
            for marked in
                cluster.marked(&resource, family.mark()).await.map_err(|error| read_failed(&resource.plural, error))?
            {
                let target = resource.target(&marked.namespace, &marked.name);
                if is_wanted(&target) && change::is_prunable(&target, &marked, &family) {
                    let whole = reads::get(cluster, &target)
                        .await?
                        .filter(|child| change::is_prunable(&target, child, &family));
                    children.extend(whole.map(|child| (target, child)));
                }
            }
        }
        Ok(children)
    }
}

fn leaves_unowned_child(Step { target, action, .. }: &Step, found: Option<&Found>, family: &Family) -> bool {
    let is_mortal_child =
        |found: &Found| family.standing(target, &found.live) == Standing::Child && !is_retained(target, &found.live);
    !family.can_own(target)
        && match action {
            Action::Apply(_, options) if !options.if_absent || found.is_none() => !options.retain,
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
