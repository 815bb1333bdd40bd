//! The generated side of the contract, and its translation to the host's own types.

use tenon_core::plan;

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "plugin",
    imports: { "tenon:operator/cluster": async | trappable, default: trappable },
    exports: { default: async },
});

pub use tenon::operator::{cluster, plan as planning, types};

impl From<types::ObjectRef> for plan::ObjectRef {
    fn from(types::ObjectRef { api_version, kind, namespace, name }: types::ObjectRef) -> Self {
        Self { api_version, kind, namespace, name }
    }
}

impl From<types::Cause> for plan::Cause {
    fn from(types::Cause { reason, message }: types::Cause) -> Self {
        Self { reason, message }
    }
}

impl From<types::Outcome> for plan::Outcome {
    fn from(outcome: types::Outcome) -> Self {
        match outcome {
            types::Outcome::Ready(cause) => Self::Ready(cause.map(Into::into)),
            types::Outcome::Progressing(cause) => Self::Progressing(cause.into()),
            types::Outcome::Waiting(cause) => Self::Waiting(cause.into()),
            types::Outcome::Invalid(cause) => Self::Invalid(cause.into()),
            types::Outcome::Failed(cause) => Self::Failed(cause.into()),
        }
    }
}
