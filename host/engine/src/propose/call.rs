//! Calls the plugin in the sandbox, and turns what comes back into a [`Proposal`].

use std::sync::Arc;
use std::time::Duration;

use tenon_core::message::clip;
use tenon_core::plan::intent::Intent;
use tenon_core::plan::{Outcome, Plan};
use tenon_core::{Fault, Reason};
use tenon_sandbox::{BACKTRACE_HEADING, Call, Export, Module};

use super::decide;
use super::proposal::{MAX_SCRUBBED, Proposal};
use super::reader::Recorder;
use crate::context::Context;
use crate::record::Record;

/// Rust prints this after a panic. It would mislead, since a plugin has no environment.
const BACKTRACE_ADVICE: &str = "note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n";

/// Calls `finalize` for a parent that is leaving, and otherwise `reconcile`. It does not look for prunes.
///
/// `rewrites` is what an earlier run found, so that the server is not asked the same again. With `must_be_fresh`, and in
/// any `finalize`, no cached reply of an outside service is used.
pub async fn propose(context: &Context<'_>, module: &Module, rewrites: &[u64], must_be_fresh: bool) -> Proposal {
    let program = context.program;
    let is_leaving = context.is_leaving();
    if is_leaving && has_nothing_to_finalize(context) {
        return Box::pin(empty_proposal(context)).await;
    }
    let recorder = Arc::new(Recorder::new(context, must_be_fresh || is_leaving));
    let call = Call {
        export: if is_leaving { Export::Finalize } else { Export::Reconcile },
        object: context.parent.json(),
        config: &program.config,
        reader: recorder.clone(),
        moment: context.environment.moment,
        slots: &program.slots,
        timeout: program.timeout,
        memory: program.memory,
    };
    let called = module.call(call).await;
    let record = recorder.take();
    let result = match called.result {
        Ok(outcome) => decide::check(context, called.plan, outcome, &record, rewrites).await,
        Err(fault) => Err(fault),
    };
    let mut proposal = Proposal { result, output: called.output, guest_time: called.guest_time, record };
    if !proposal.output.is_empty() {
        proposal.output = proposal.scrubber().scrub(&proposal.output.replace(BACKTRACE_ADVICE, ""));
    }
    if let Ok(checked) = &mut proposal.result
        && program.plugin.spec.endpoints.iter().any(|endpoint| endpoint.sensitive)
    {
        scrub_messages(&mut checked.intent, &proposal.record);
    }
    if let Err(Fault { reason: Reason::Trapped, message }) = &mut proposal.result {
        *message = format!(
            "the plugin crashed, so it needs mending: {}",
            last_words(&proposal.output).unwrap_or_else(|| clip(message, 500))
        );
    }
    proposal
}

/// Whether the parent has opted out, and would get no call to `finalize` if it had been deleted.
fn has_nothing_to_finalize(context: &Context<'_>) -> bool {
    let rule = context.program.opt_out_rule(&context.target.resource, context.parent);
    rule.is_some_and(|rule| !rule.finalize || !context.has_finalizer(context.parent))
}

/// A complete plan with no entries, after which every child is pruned.
pub async fn empty_proposal(context: &Context<'_>) -> Proposal {
    let record = Record::new(context.target, context.parent);
    let result = decide::check(context, Plan::default(), Outcome::Ready(None), &record, &[]).await;
    Proposal { result, output: String::new(), guest_time: Duration::ZERO, record }
}

/// Keeps the strings of sensitive replies out of the plugin's own conditions and Events.
fn scrub_messages(intent: &mut Intent, record: &Record) {
    let conditions = intent.conditions.iter_mut().map(|condition| &mut condition.cause);
    let causes =
        conditions.chain(intent.events.iter_mut().map(|event| &mut event.cause)).chain(intent.outcome.cause_mut());
    let mut messages: Vec<_> = causes.map(|cause| &mut cause.message).collect();
    messages.iter_mut().for_each(|message| **message = clip(message, MAX_SCRUBBED));
    if !messages.is_empty() {
        record.reply_scrubber().scrub_all(messages);
    }
}

/// A panic's or an exception's text, which a guest prints just before it traps.
fn last_words(output: &str) -> Option<String> {
    let start = ["panicked at ", "Traceback (most"].iter().filter_map(|opener| output.rfind(opener)).max();
    let Some(start) = start else { return place_of_go_panic(output) };
    let lines: Vec<_> = output[start..].lines().map(str::trim).take_while(|line| *line != BACKTRACE_HEADING).collect();
    Some(clip(lines.join(" ").trim(), 900))
}

/// Where a goroutine panicked, which Go's SDK cannot catch. The text is left out, as the SDK leaves it out elsewhere.
fn place_of_go_panic(output: &str) -> Option<String> {
    let (_, stack) = output.rsplit_once(" [running]:\n").filter(|(before, _)| before.contains("panic: "))?;
    let mut places = stack.lines().filter_map(|line| line.strip_prefix('\t')?.split(' ').next());
    let place = places.find(|place| !place.starts_with("runtime/") && !place.starts_with("tenon.dev/sdk@"))?;
    let file = place.rsplit('/').next()?;
    Some(format!(
        "a goroutine panicked at {}: the stack is in the plugin's output, which the host logs",
        clip(file, 200)
    ))
}
