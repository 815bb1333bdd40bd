//! The Plugin API, and the CRD and the role that are generated from it.

pub mod crd;
pub mod delegates;
mod endpoint;
mod fields;
mod history;
mod module;
pub mod namespaces;
mod plugin;
pub mod protected;
pub mod rbac;
mod reason;
mod reconcile;
mod reconciles;
mod rollout;
mod roster;
pub mod skew;
mod status;
mod tried;
mod verify;

pub use self::endpoint::{Auth, AuthType, Endpoint, LONGEST_INTERVAL};
pub use self::history::Ending;
pub use self::module::ModuleSpec;
pub use self::namespaces::Scope;
pub use self::plugin::{API_VERSION, Access, Behaviour, Grant, Limits, MAX_MEMORY, MAX_TIMEOUT, Plugin, Spec};
pub use self::reason::{ConditionType, PluginReason, Problem};
pub use self::reconcile::{RECONCILE_ANNOTATION, ReconcileRequest};
pub use self::reconciles::{Reconciles, WhenDeselected};
pub use self::rollout::{RolloutSpec, StepSize, Steps};
pub use self::roster::{Member, MemberState, ObjectId, Roster};
pub use self::status::{
    Condition, Failing, Objects, Reconciled, Refused, Revision, RolloutStatus, Source, Status, Stored,
};
pub use self::tried::Tried;
pub use self::verify::Verify;
