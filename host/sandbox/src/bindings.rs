//! The generated side of the contract, and its translation to the host's own types.

use tenon_core::http::{Request, Response};
use tenon_core::plan;

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "plugin",
    imports: {
        "tenon:operator/cluster": async | trappable,
        "tenon:operator/http.read": async | trappable,
        default: trappable,
    },
    exports: { default: async },
});

pub use tenon::operator::{cluster, http, plan as planning, types};

impl From<types::ObjectRef> for plan::ObjectRef {
    fn from(types::ObjectRef { api_version, kind, namespace, name }: types::ObjectRef) -> Self {
        Self { api_version, kind, namespace, name }
    }
}

impl From<http::Request> for Request {
    fn from(http::Request { endpoint, method, url, headers, body }: http::Request) -> Self {
        Self { endpoint, method, url, headers, body }
    }
}

impl From<Response> for http::Response {
    fn from(Response { status, headers, body }: Response) -> Self {
        Self { status, headers, body }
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
