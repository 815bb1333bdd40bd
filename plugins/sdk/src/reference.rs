//! Names the kinds and the objects that a plugin reads or plans.

use std::borrow::Cow;
use std::fmt;

use crate::wit::types;

/// A Kubernetes kind, named by its `apiVersion` and `kind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    api_version: Cow<'static, str>,
    kind: Cow<'static, str>,
}

impl Kind {
    /// ConfigMap, in `v1`.
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    /// Deployment, in `apps/v1`.
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment");
    /// Job, in `batch/v1`.
    pub const JOB: Self = Self::new("batch/v1", "Job");
    /// Namespace, in `v1`.
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    /// PodDisruptionBudget, in `policy/v1`.
    pub const POD_DISRUPTION_BUDGET: Self = Self::new("policy/v1", "PodDisruptionBudget");
    /// Secret, in `v1`.
    pub const SECRET: Self = Self::new("v1", "Secret");
    /// Service, in `v1`.
    pub const SERVICE: Self = Self::new("v1", "Service");

    /// Names a kind in a constant: `const WIDGET: Kind = Kind::new("example.com/v1", "Widget")`.
    pub const fn new(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version: Cow::Borrowed(api_version), kind: Cow::Borrowed(kind) }
    }

    /// Names a kind that is known only at run time.
    pub fn owned(api_version: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { api_version: api_version.into().into(), kind: kind.into().into() }
    }

    /// Returns the kind of a k8s-openapi type.
    #[cfg(feature = "k8s-openapi")]
    pub const fn of<R: k8s_openapi::Resource>() -> Self {
        Self::new(R::API_VERSION, R::KIND)
    }

    /// Returns the group and version, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// Returns the kind's name, such as `Deployment`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// Refers to the object of this kind and name in the reconciled object's namespace. Use [`Ref::in_namespace`] for
    /// another namespace.
    pub fn named(&self, name: impl Into<String>) -> Ref {
        Ref { kind: self.clone(), namespace: None, name: name.into() }
    }
}

/// A reference to one object, such as `Kind::SECRET.named("db").in_namespace("shop")`, which displays as
/// `Secret shop/db`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ref {
    kind: Kind,
    namespace: Option<String>,
    name: String,
}

impl Ref {
    /// Refers to the object of the same kind and name in this namespace. A cluster-scoped kind ignores it.
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Returns the object's kind.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Returns the object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn from_wit(reference: &types::ObjectRef) -> Self {
        let types::ObjectRef { api_version, kind, namespace, name } = reference.clone();
        Self { kind: Kind::owned(api_version, kind), namespace, name }
    }

    pub(crate) fn to_wit(&self) -> types::ObjectRef {
        let Self { kind, namespace, name } = self.clone();
        types::ObjectRef { api_version: kind.api_version.into(), kind: kind.kind.into(), namespace, name }
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind.kind, self.name),
            None => write!(f, "{} {}", self.kind.kind, self.name),
        }
    }
}
