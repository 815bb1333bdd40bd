//! Makes the sends of a plan: at least once, and with a receipt at most once.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::decide::receipt;
use tenon_core::http::Response;
use tenon_core::http::reply::{Delivery, refuses_login};
use tenon_core::plan::request::CheckedRequest;
use tenon_core::units::show_bytes;
use tenon_core::{Fault, Object, Reason, Target};

use super::send_log::{Attempt, SendLog};
use super::stop::{Halt, Stop};
use super::writer::Writer;
use super::{confirm, log, receipts};
use crate::context::Context;
use crate::hash::hash_of;
use crate::propose::proposal::Checked;
use crate::propose::sends::{SendDecision, SendState};
use crate::services::Unanswered;

/// A send that has been accepted this often, and is still planned, is reported as failing.
const TOO_OFTEN: u32 = 3;
/// A request takes up to 30 s, and must be over well before its receipt becomes `unknown`.
const LATEST_START: Duration = Duration::from_secs(60);

/// What a send is remembered under. A new generation or a new program gets a try at once.
fn log_key(context: &Context, send: &SendDecision) -> u64 {
    // A send with a receipt may hold a new password in each plan, and is still the same send.
    let identity = match &send.receipt {
        Some(receipt) => hash_of((receipt, send.request.to_string())),
        None => send.identity(),
    };
    hash_of((identity, context.request_hash(), context.is_leaving()))
}

/// The earlier try that holds this send back, if its back-off has not ended.
fn holding<'l>(context: &Context, send: &SendDecision, log: &'l SendLog) -> Option<&'l Attempt> {
    log.attempt(log_key(context, send)).filter(|attempt| attempt.not_before > context.now())
}

/// Whether writing this plan would send something now.
pub fn would_send(context: &Context, checked: &Checked, log: &SendLog) -> bool {
    checked.sends().any(|send| send.is_due() && holding(context, send, log).is_none())
}

/// Keeps in the log only what this plan still asks for.
pub fn forget_unplanned(context: &Context, checked: &Checked, log: &mut SendLog) {
    let open = checked.sends().filter(|send| !matches!(send.state, SendState::Answered));
    log.retain(&open.map(|send| log_key(context, send)).collect());
}

/// Carries out one send's decision. Gives the fault if later barriers must wait for it.
///
/// `earlier` is the log as it was before this run, so that a plan may hold the same request twice.
pub async fn carry_out(
    writer: &mut Writer<'_>,
    send: &SendDecision,
    earlier: &SendLog,
    is_last_run: bool,
) -> Result<Option<Fault>, Halt> {
    let context = writer.context;
    match (&send.state, &send.receipt) {
        (SendState::Due, _) => {}
        (SendState::Overdue(live), Some(target)) => {
            return receipts::expire(writer, target, live).await.into_fault().map(Some);
        }
        (SendState::Withheld, _) => {
            writer.sends.unconfirmed.extend(send.obstacle());
            return Ok(None);
        }
        (SendState::Sending(left), _) => {
            writer.sends.run_again_in(*left);
            return Ok(send.obstacle());
        }
        _ => return Ok(send.obstacle()),
    }
    let key = log_key(context, send);
    // A `finalize` that is ready is done once its sends succeed, even if the object then has to wait for its children.
    if is_last_run && earlier.attempt(key).is_some_and(|attempt| attempt.failure.is_none()) {
        return Ok(None);
    }
    if let Some(attempt) = holding(context, send, earlier) {
        writer.sends.run_again_in(attempt.not_before - context.now());
        return Ok(Some(attempt.failure.clone().unwrap_or_else(|| unconfirmed(&send.request, attempt.accepted))));
    }

    let failure = match make(writer, send).await {
        Ok(()) => None,
        Err(stop) => Some(stop.during(format_args!("note the send {}", send.request)).into_fault()?),
    };
    writer.sends.log.note(key, context.now() + context.services().elapsed(), failure.clone());
    if failure.is_none() {
        let accepted_before = earlier.attempt(key).map_or(0, |attempt| attempt.accepted);
        writer.sends.unconfirmed.push(unconfirmed(&send.request, accepted_before));
        writer.sends.run_again_in(Duration::ZERO);
    }
    Ok(failure)
}

/// The reason of an object whose send was accepted. `in_vain` counts those after which it was planned again.
fn unconfirmed(request: &CheckedRequest, in_vain: u32) -> Fault {
    if in_vain < TOO_OFTEN {
        return Reason::Sending.because(format!("{request} has been sent, and no read has shown its effect yet"));
    }
    Reason::SendFailed.because(format!(
        "{request} is accepted each time, and then planned again: plan it only while a read shows that it is needed"
    ))
}

async fn make(writer: &mut Writer<'_>, send: &SendDecision) -> Result<(), Stop> {
    let (context, request) = (writer.context, &send.request);
    let prepared = context.services().prepare_send(request).await;
    // A send cannot be taken back, and the wait for its turn may have been long.
    if context.cluster().is_superseded() {
        return Err(Stop::Stale);
    }
    let ready = prepared.map_err(|Unanswered { cause, .. }| failed(request, &cause))?;
    confirm::same_parent(context, &writer.parent, !writer.sends.made.is_empty()).await?;

    let started = context.services().elapsed();
    let noted = match &send.receipt {
        Some(target) => Some((target, receipts::create(writer, target).await?)),
        None => None,
    };
    let answer = if context.services().elapsed() - started > LATEST_START {
        Err(Unanswered::not_sent("creating its receipt took too long. It is tried again"))
    } else {
        writer.sends.made.push((request.to_string(), request.rule.clone()));
        let answer = ready.await;
        log::sent(context, writer.proposal, request, answer.as_ref().ok().map(|response| response.status));
        answer
    };
    match noted {
        Some((target, live)) => close_receipt(writer, request, target, &live, answer).await,
        None => match judge(request, &answer) {
            (Delivery::Done, _) => Ok(()),
            (_, cause) => Err(failed(request, &cause).into()),
        },
    }
}

fn judge(request: &CheckedRequest, answer: &Result<Response, Unanswered>) -> (Delivery, String) {
    match answer {
        Err(Unanswered { cause, delivery }) => (*delivery, cause.clone()),
        Ok(Response { status, .. }) => {
            let advice = match status {
                _ if refuses_login(*status) => "Check the endpoint's credential, and what that may do",
                300..400 => "The host follows no redirect, so correct the URL",
                _ => "See the server's log",
            };
            (Delivery::of(*status, &request.accept), format!("the server answered {status}. {advice}"))
        }
    }
}

async fn close_receipt(
    writer: &mut Writer<'_>,
    request: &CheckedRequest,
    target: &Target,
    live: &Arc<Object>,
    answer: Result<Response, Unanswered>,
) -> Result<(), Stop> {
    let (delivery, mut cause) = judge(request, &answer);
    if let (Delivery::Done, Ok(response)) = (delivery, &answer) {
        if let Some(patch) = receipt::answered(response) {
            return receipts::store(writer, target, live, patch).await;
        }
        cause = format!("its reply is larger than the {} that a receipt holds", show_bytes(receipt::BODY_BYTES));
    }
    match delivery {
        Delivery::NoEffect => receipts::remove(writer, target, live).await?,
        Delivery::UnderWay => writer.sends.run_again_in(receipt::PATIENCE),
        Delivery::Done | Delivery::Unknown => {
            let status = answer.ok().map(|response| response.status);
            receipts::store(writer, target, live, receipt::unknown(status)).await?;
        }
    }
    Err(failed(request, &cause).into())
}

fn failed(request: &CheckedRequest, cause: &str) -> Fault {
    Reason::SendFailed.because(format!("{request} failed: {cause}"))
}
