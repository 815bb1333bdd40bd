//! Tells the flapping guard what a run wrote and sent, and words what it finds.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tenon_core::decide::change::Change;
use tenon_core::decide::status::StatusChange;
use tenon_core::k8s::managed;
use tenon_core::message::clip;
use tenon_core::{Fault, HOST_PREFIX, Reason, Target, json};

use super::flapping::{Flapping, Slowdown, Strike};
use super::state::RunState;
use super::status::ready_condition;
use crate::context::Context;
use crate::hash::hash_of;
use crate::propose::proposal::Proposal;
use crate::write::writer::{Writer, Written};

/// How many fields, and how many rival managers, a message names.
const NAMED: usize = 3;

/// Lets an object that an earlier host found to be flapping stay so, until it has been seen to be calm.
pub fn resume(context: &Context<'_>, state: &mut RunState) {
    let flapping = Reason::Flapping.to_string();
    // Every object comes here at a start, and a search of its text is much cheaper than parsing its status.
    if !context.parent.json().contains(&flapping) {
        return;
    }
    let ready = ready_condition(context.parent)
        .filter(|(ready, generation)| ready.reason == flapping && *generation == context.parent.generation);
    if let Some((ready, _)) = ready {
        let fault = Reason::Flapping.because(ready.message);
        state.flapping = Some(Flapping::resumed(fault, context.request_hash(), context.now()).into());
    }
}

/// Counts this run, and gives the slowdown if the object is flapping.
pub fn observe(
    writer: &Writer,
    status: Option<&StatusChange>,
    proposal: &Proposal,
    state: &mut RunState,
) -> Option<Slowdown> {
    let context = writer.context;
    // Clearing `Flapping` is a write too, but must not count as one. Nor must a first run, which most often is the last.
    let clears =
        || ready_condition(context.parent).is_some_and(|(ready, _)| ready.reason == Reason::Flapping.to_string());
    let writes_status =
        || status.is_some_and(|status| status.patch.is_some() && (status.changes_plugin_fields || !clears()));
    let is_first_run = state.version == Default::default();
    let sent = &writer.sends.made;
    let counts = !is_first_run && (!writer.written.is_empty() || !sent.is_empty() || writes_status());
    if !counts && state.flapping.is_none() {
        return None;
    }
    let written: HashMap<_, _> = writer.written.iter().map(|written| (&written.target, written)).collect();
    let suspect = suspect(proposal, &written);
    let time_to_live = suspect.and_then(|(written, _)| time_to_live(written));
    let now = context.now();
    // Replies are left out, since many differ every time. Sends under other rules show that the plugin is getting on.
    let inputs = || {
        let objects = proposal.record.hash_of_inputs(|target| target == context.target || written.contains_key(target));
        hash_of((objects, sent.iter().map(|(_, rule)| rule).collect::<Vec<_>>()))
    };
    let strike = counts.then(|| Strike {
        inputs: inputs(),
        is_prompted: context.parent.version != state.version
            || state.timer.is_some_and(|due| now + Duration::from_millis(50) >= due),
        entry: suspect.map(|(written, change)| hash_of((&written.target, change.body()))),
        time_to_live,
    });
    let suspect = suspect.map(|(written, _)| &written.target);
    state.flapping.get_or_insert_default().observe(now, context.request_hash(), strike, || {
        match (suspect.zip(time_to_live), sent.first()) {
            (Some((job, time_to_live)), _) => rerun_job(job, time_to_live),
            (None, Some((request, _))) => Reason::Flapping.because(format!(
                "run after run sends a request such as {request}, so runs are slowed: keep the time and random values \
                 out of it, and plan it only while a read shows that it is needed"
            )),
            (None, None) => fight(context, &writer.written, suspect, status),
        }
    })
}

/// Words which fields are written again and again, and who else writes them.
fn fight(context: &Context<'_>, written: &[Written], suspect: Option<&Target>, status: Option<&StatusChange>) -> Fault {
    let planned =
        written.iter().find(|written| !written.is_bookkeeping && suspect.is_none_or(|it| *it == written.target));
    // From before the write, since a manager that loses its last field leaves no trace.
    let contested = planned.map_or(Some(context.parent), |written| written.before.as_ref());
    let entries = contested.map(|object| object.managed_fields()).unwrap_or_default();
    let mut rivals = managed::rivals(&entries, &context.program.manager, planned.is_none());
    rivals.truncate(NAMED);

    let before = contested.map(|object| object.value()).unwrap_or_default();
    let (subject, after) = match planned {
        Some(Written { target, .. }) => {
            let last = written.iter().rfind(|written| written.target == *target);
            (target.to_string(), last.and_then(|last| last.after.as_ref()).map(|after| after.value()))
        }
        None => {
            ("the status".into(), status.and_then(|it| it.patch.as_ref()).map(|patch| json::merged(&before, patch)))
        }
    };
    let fields = changed_fields(&before, &after.unwrap_or_default());
    let subject = if fields.is_empty() { subject } else { format!("{fields} of {subject}") };
    let advice = match rivals.as_slice() {
        [] => "keep the time and random values out of the plan, or find what removes it".to_owned(),
        rivals => {
            format!("it is also written by {}, so stop that or leave the field out of the plan", rivals.join(", "))
        }
    };
    Reason::Flapping.because(format!("{subject} has to be written again and again, so runs are slowed: {advice}"))
}

/// The written entry that is likeliest to be undone: a Job that expires, else a repair, else the first.
///
/// An update to a new plan is never the suspect, since a plan may well go back and forth with its input.
fn suspect<'a>(proposal: &'a Proposal, written: &HashMap<&Target, &'a Written>) -> Option<(&'a Written, &'a Change)> {
    let decisions = proposal.result.iter().flat_map(|checked| checked.objects());
    let changes = decisions.filter_map(|it| Some((*written.get(&it.target)?, it.change.as_ref().ok()?.as_ref()?)));
    let changes = changes.filter(|(_, change)| !matches!(change, Change::Update(update) if update.is_new_plan));
    changes.min_by_key(|(written, change)| (time_to_live(written).is_none(), !matches!(change, Change::Update(_))))
}

/// Read from the Job as it was stored, since a webhook may have added it.
fn time_to_live(Written { target, before, after, .. }: &Written) -> Option<Duration> {
    let created = after.as_ref().filter(|_| before.is_none() && target.resource.is("batch", "Job"))?;
    created.field("spec")["ttlSecondsAfterFinished"].as_u64().map(Duration::from_secs)
}

fn rerun_job(job: &Target, time_to_live: Duration) -> Fault {
    Reason::Flapping.because(format!(
        "{job} is run again and again, so runs are slowed: its TTL (ttlSecondsAfterFinished: {}) deletes it each time that \
         it ends. Take the TTL out, or note its result in the status and then stop planning it",
        time_to_live.as_secs()
    ))
}

fn changed_fields(before: &Value, after: &Value) -> String {
    let is_bookkeeping = |path: &String| {
        ["", "metadata.resourceVersion", "metadata.generation"].contains(&path.as_str()) || path.contains(HOST_PREFIX)
    };
    let paths = json::differences(before, after).into_iter().filter(|path| !is_bookkeeping(path));
    paths.take(NAMED).map(|path| clip(&path, 200)).collect::<Vec<_>>().join(", ")
}
