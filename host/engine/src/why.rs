//! Why the host makes a write, as the log of writes and its counter give it.

/// The reason for one write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    /// The plan has a child that it did not have before, or adopts one.
    New,
    /// The plan for an object differs from the one that was last written.
    PlanChanged,
    /// Someone has changed or deleted what the plan states.
    Drift,
    /// The plan deletes the object or no longer names it, or its parent is going.
    Prune,
    /// The parent's status reports the run.
    Status,
    /// The plan has a request to an outside service. The writes of its receipt count too.
    Send,
    /// The host keeps its own finalizers, annotations and owner references in order.
    Bookkeeping,
}

impl Why {
    /// Every reason, in the order of the variants.
    pub const ALL: [Self; 7] =
        [Self::New, Self::PlanChanged, Self::Drift, Self::Prune, Self::Status, Self::Send, Self::Bookkeeping];

    /// Its name in the log and in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::PlanChanged => "plan changed",
            Self::Drift => "drift",
            Self::Prune => "prune",
            Self::Status => "status",
            Self::Send => "send",
            Self::Bookkeeping => "bookkeeping",
        }
    }
}
