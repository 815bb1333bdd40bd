//! Names of kinds and of objects.

use std::borrow::Cow;
use std::fmt;

use crate::glue::types;

/// An `apiVersion` and a `kind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    api_version: Cow<'static, str>,
    kind: Cow<'static, str>,
}

#[allow(missing_docs)]
impl Kind {
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment");
    pub const JOB: Self = Self::new("batch/v1", "Job");
    pub const NAMESPACE: Self = Self::new("v1", "Namespace");
    pub const POD_DISRUPTION_BUDGET: Self = Self::new("policy/v1", "PodDisruptionBudget");
    pub const SECRET: Self = Self::new("v1", "Secret");
    pub const SERVICE: Self = Self::new("v1", "Service");
}

impl Kind {
    /// For a constant.
    pub const fn new(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version: Cow::Borrowed(api_version), kind: Cow::Borrowed(kind) }
    }

    /// For a kind that is known only at run time.
    pub fn owned(api_version: impl Into<String>, kind: impl Into<String>) -> Self {
        Self { api_version: api_version.into().into(), kind: kind.into().into() }
    }

    /// The kind of a k8s-openapi type.
    #[cfg(feature = "k8s-openapi")]
    pub const fn of<R: k8s_openapi::Resource>() -> Self {
        Self::new(R::API_VERSION, R::KIND)
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// Such as `Deployment`.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The object of this name, in the reconciled object's namespace.
    pub fn named(&self, name: impl Into<String>) -> Ref {
        Ref { kind: self.clone(), namespace: None, name: name.into() }
    }
}

/// One object, such as `Kind::SECRET.named("db").in_namespace("shop")`. It displays as `Secret shop/db`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ref {
    kind: Kind,
    namespace: Option<String>,
    name: String,
}

impl Ref {
    /// The same name in this namespace.
    pub fn in_namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// The object's kind.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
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
