//! Why a write, or a part of a run, did not go through.

use tenon_core::{ApiError, Fault, Reason};

/// How a part of a run went.
pub type Progress = Result<(), Halt>;

/// Why one write did not go through.
pub enum Stop {
    /// The cluster has moved on since the decision. The run is repeated, and nobody is told.
    Stale,
    /// The server said no. The caller may know a cure, or else words it with [`Self::during`].
    Refused(ApiError),
    Failed(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl Stop {
    /// Words a refusal as a failure of this attempt.
    pub fn during(self, attempt: impl std::fmt::Display) -> Halt {
        match self {
            Self::Stale => Halt::Stale,
            Self::Failed(fault) => Halt::Failed(fault),
            Self::Refused(error) => Halt::Failed(Reason::WriteFailed.because(format!("cannot {attempt}: {error}"))),
        }
    }
}

/// Why a part of a run did not finish.
#[derive(PartialEq)]
pub enum Halt {
    /// As [`Stop::Stale`].
    Stale,
    Failed(Fault),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl Halt {
    /// For a run that goes on past a failure, and so is stopped only by being stale.
    pub fn into_fault(self) -> Result<Fault, Self> {
        match self {
            Self::Failed(fault) => Ok(fault),
            Self::Stale => Err(self),
        }
    }
}
