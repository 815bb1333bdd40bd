//! How an object's last run ended, as far as the runner remembers it.

use std::sync::Arc;

use tenon_core::Target;
use tenon_core::decide::notice::Notice;
use tenon_core::k8s::health::Health;
use tenon_core::message::clip;
use tenon_core::plan::Cause;
use tenon_core::spec::Failing;
use tenon_engine::Ending;

/// How many failing objects the Plugin's status names.
pub const FAILING_SHOWN: usize = 5;

/// The end of an object's last run.
#[derive(Clone, Default, PartialEq)]
pub enum RunOutcome {
    /// There has been none.
    #[default]
    NotRunYet,
    /// The object is ready.
    Ready,
    /// It is on its way, or was skipped.
    Unready(Arc<Cause>),
    /// It is in trouble.
    Failing(Arc<Cause>),
    /// It is in trouble until a person acts.
    Stalled(Arc<Cause>),
}

impl RunOutcome {
    /// `None` if the run says nothing of the object.
    pub fn of(ending: &Ending) -> Option<Self> {
        let short = |Cause { reason, message }| Arc::new(Cause { reason, message: clip(&message, 512) });
        Some(match ending {
            Ending::Judged(verdict) if verdict.is_ready() => Self::Ready,
            Ending::Judged(verdict) if verdict.stalls() => Self::Stalled(short(verdict.cause())),
            Ending::Judged(verdict) if verdict.is_trouble() => Self::Failing(short(verdict.cause())),
            Ending::Judged(verdict) => Self::Unready(short(verdict.cause())),
            Ending::Skipped => Self::Unready(Notice::Paused.because("it is paused, or waits to be deleted").into()),
            Ending::Stale | Ending::Released => return None,
        })
    }

    /// Whether the object is in trouble.
    pub fn is_trouble(&self) -> bool {
        matches!(self, Self::Failing(_) | Self::Stalled(_))
    }

    /// The entry in the Plugin's status for an object that has been run and is not ready.
    pub fn describe(&self, object: &Target) -> Option<Failing> {
        let (Self::Unready(cause) | Self::Failing(cause) | Self::Stalled(cause)) = self else { return None };
        Some(Failing { object: object.to_string(), reason: cause.reason.clone(), message: cause.message.clone() })
    }

    /// The same in the terms of a rollout.
    pub fn health(&self) -> Health {
        let words = |cause: &Cause| format!("is not ready: {}: {}", cause.reason, cause.message);
        match self {
            Self::NotRunYet => Health::InProgress("has not been run yet".into()),
            Self::Ready => Health::Current,
            Self::Unready(cause) | Self::Failing(cause) => Health::InProgress(words(cause)),
            Self::Stalled(cause) => Health::Failed(words(cause)),
        }
    }
}
