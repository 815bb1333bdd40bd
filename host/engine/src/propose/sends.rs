//! Decides whether a planned send is due, from its receipt.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::decide::receipt::{self, State};
use tenon_core::plan::request::CheckedRequest;
use tenon_core::{Fault, Object, Reason, Target};

use crate::context::Context;
use crate::hash::hash_of;

/// What must happen to one send of a plan.
#[derive(Clone)]
pub struct SendDecision {
    /// The request.
    pub request: CheckedRequest,
    /// The Secret that notes it, if the plan asks for one.
    pub receipt: Option<Target>,
    /// Whether it is to be made.
    pub state: SendState,
}

/// Where a send stands.
#[derive(Clone)]
pub enum SendState {
    /// It has no receipt, so it is to be made.
    Due,
    /// Its receipt holds the reply, so there is nothing to do.
    Answered,
    /// It may be under way for this much longer.
    Sending(Duration),
    /// It has been `sending` for too long, so this receipt is to be made `unknown`.
    Overdue(Arc<Object>),
    /// Nobody knows whether it happened.
    Unknown,
    /// Its receipt is being deleted by this plan, or is someone else's Secret.
    Withheld,
}

impl SendState {
    /// For a send whose receipt exists, and is this parent's child.
    pub(crate) fn of(context: &Context, live: &Arc<Object>) -> Self {
        match receipt::state(live, context.present()) {
            State::Answered => Self::Answered,
            State::Sending(left) => Self::Sending(left),
            State::Overdue => Self::Overdue(live.clone()),
            State::Unknown => Self::Unknown,
        }
    }
}

impl SendDecision {
    /// Whether a run would make it.
    pub fn is_due(&self) -> bool {
        matches!(self.state, SendState::Due)
    }

    /// Two sends have the same identity if their requests and their receipts are the same.
    pub(crate) fn identity(&self) -> u64 {
        hash_of((self.request.key(), &self.receipt))
    }

    /// Why the object is not ready while the send stands as it does. An answered one is no such reason.
    pub(crate) fn obstacle(&self) -> Option<Fault> {
        let request = &self.request;
        Some(match (&self.state, &self.receipt) {
            (SendState::Answered, _) => return None,
            (SendState::Sending(_), Some(receipt)) => still_sending(receipt),
            (SendState::Overdue(_) | SendState::Unknown, Some(receipt)) => Reason::SendFailed.because(format!(
                "nobody knows whether {request} happened: see whether it did, and delete {receipt} to send it again"
            )),
            (SendState::Withheld, Some(receipt)) => {
                Reason::Sending.because(format!("{request} is sent once {receipt} is gone"))
            }
            _ => Reason::Sending.because(format!("{request} is to be sent")),
        })
    }
}

/// The reason of an object that waits for a receipt which says `sending`.
pub fn still_sending(receipt: &Target) -> Fault {
    Reason::Sending.because(format!(
        "the send that {receipt} notes has had no reply, and may still be under way. It is given two minutes"
    ))
}
