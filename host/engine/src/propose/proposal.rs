//! What a run would do: the plugin's checked plan, with a decision for each entry.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::decide::change::Change;
use tenon_core::decide::status::Verdict;
use tenon_core::plan::intent::{Action, Intent};
use tenon_core::plan::{Event, Outcome};
use tenon_core::redact::Scrubber;
use tenon_core::{Fault, Object, Reason, Target};

use super::sends::SendDecision;
use crate::children::Child;
use crate::hash::hash_of;
use crate::record::{Read, Record};

/// More than a condition can show. A plugin can make a message as long as its plan.
pub const MAX_SCRUBBED: usize = 16 << 10;

/// The result of calling a plugin once, before anything is written.
pub struct Proposal {
    /// The checked plan, or why the call failed or the plan was refused.
    pub result: Result<Checked, Fault>,
    /// What the guest printed, without the values of the Secrets that it read.
    pub output: String,
    /// The time that counted against the Plugin's `limits.timeout`.
    pub guest_time: Duration,
    pub(crate) record: Record,
}

/// A plan that is within the grants, and has been compared with the live objects.
pub struct Checked {
    /// What the plugin asked for.
    pub intent: Intent,
    /// One for each entry of the intent, in order. A send that has a receipt comes after one about that Secret.
    pub decisions: Vec<Decision>,
    /// What would be pruned. It is empty in a run that writes, which looks only once the entries are written.
    pub pruning: Pruning,
    /// Whether the plan has a child that only a finalizer can clean up.
    pub(crate) needs_finalizer: bool,
    /// Whether the run read or planned anything under a grant that its revision has had no trial under.
    pub(crate) uses_untried_grant: bool,
    /// Hashes of the differences from the plan that are the server's own doing.
    pub(crate) rewrites: Vec<u64>,
}

/// One entry of a checked plan, with all that is needed to carry it out.
pub enum Decision {
    /// An object that the plan applies, keeps, patches or deletes.
    Object(ObjectDecision),
    /// A request to an outside service.
    Send(Box<SendDecision>),
    /// Later entries are written only if all earlier ones were.
    Barrier,
    /// An object that is to own the parent, as it was found.
    Owner(Target, Arc<Object>),
}

/// What must happen to one object for it to match the plan.
pub struct ObjectDecision {
    /// The object that the entry names.
    pub target: Target,
    /// The write that is needed, `None` if the object is settled, or why the entry cannot be written.
    pub change: Result<Option<Change>, Fault>,
    /// Whether the entry is a patch of the plugin's. Any other patch corrects the host's own metadata.
    pub(crate) is_patch: bool,
    /// Whether the object is being deleted, and waits for its finalizers.
    pub(crate) is_terminating: bool,
    /// Whether deleting the object, even to make it again, has to wait for approval.
    pub(crate) needs_approval: bool,
}

/// What becomes of the children that a complete plan no longer names.
#[derive(Default)]
pub struct Pruning {
    /// Those that are to be deleted now.
    pub due: Vec<Child>,
    /// Those that stay because of `limits.maxPrunes`.
    pub over_limit: Vec<Child>,
    /// Why some of them stay for good.
    pub(crate) warnings: Vec<Event>,
    /// Why some of them stay for now.
    pub(crate) faults: Vec<Fault>,
    /// Why some namespaces could not be searched for them.
    pub(crate) unseen: Option<Fault>,
}

impl ObjectDecision {
    /// The live object that it may delete.
    pub(crate) fn at_risk(&self) -> Option<&Arc<Object>> {
        match &self.change {
            Ok(Some(Change::Delete { live, .. })) => Some(live),
            Ok(Some(Change::Update(update))) if update.recreate => Some(&update.live),
            _ => None,
        }
    }
}

impl Checked {
    /// The decisions about the objects that the plan applies, keeps, patches or deletes, in order.
    pub fn objects(&self) -> impl Iterator<Item = &ObjectDecision> {
        self.decisions.iter().filter_map(|it| if let Decision::Object(object) = it { Some(object) } else { None })
    }

    /// The decisions about the plan's sends, in order.
    pub fn sends(&self) -> impl Iterator<Item = &SendDecision> {
        self.decisions.iter().filter_map(|it| if let Decision::Send(send) = it { Some(&**send) } else { None })
    }

    /// A hash of which objects the plan names, and of what it patches into those that are not its children.
    pub(crate) fn outline(&self) -> u64 {
        let steps = self.intent.steps().filter(|step| step.action != Action::Delete);
        let entries =
            steps.map(|step| (&step.target, if let Action::Patch(it) = &step.action { Some(it) } else { None }));
        hash_of(entries.collect::<Vec<_>>())
    }

    /// How the run ends if its writes and sends come to `fault`. A send that is merely not done yet does not hide what a
    /// plugin that knows as much says about it.
    pub(crate) fn verdict(&self, fault: Option<Fault>) -> Verdict {
        let outcome = &self.intent.outcome;
        match fault.filter(|fault| fault.reason != Reason::Sending || matches!(outcome, Outcome::Ready(_))) {
            Some(fault) => Verdict::Host(fault),
            None => Verdict::Plugin(outcome.clone()),
        }
    }
}

impl Proposal {
    /// What the guest read, in order.
    pub fn reads(&self) -> &[Read] {
        self.record.reads()
    }

    /// How the run would end if every write went through.
    pub fn verdict(&self) -> Verdict {
        let checked = match &self.result {
            Ok(checked) => checked,
            Err(fault) => return Verdict::Host(fault.clone()),
        };
        let mut faults: Vec<_> =
            checked.objects().filter_map(|decision| decision.change.as_ref().err().cloned()).collect();
        if faults.is_empty() {
            faults.clone_from(&checked.pruning.faults);
        }
        faults.extend(checked.sends().filter_map(SendDecision::obstacle));
        checked.verdict(Fault::join(&faults))
    }

    /// A scrubber that knows the values of every Secret that the run read or planned, and of each sensitive reply.
    pub fn scrubber(&self) -> Scrubber {
        let mut scrubber = self.record.scrubber();
        let steps = self.result.iter().flat_map(|checked| checked.intent.steps());
        for step in steps.filter(|step| step.target.resource.is_secret()) {
            if let Action::Apply(secret, _) | Action::Patch(secret) = &step.action {
                scrubber.learn(&secret["data"]);
            }
        }
        scrubber
    }
}
