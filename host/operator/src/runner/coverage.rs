//! Which watch serves a read: the one on the whole cluster, or the one on the object's namespace.

use std::sync::Arc;

use tenon_core::spec::{Scope, Spec};
use tenon_core::{Kind, Resource};

/// The kinds that a revision needs in the whole cluster. It watches the others namespace by namespace.
///
/// A plugin that names its namespaces never borrows another's watch on the whole cluster. That watch may lack its
/// rights, and goes when the other plugin does.
#[derive(Clone)]
pub struct Coverage(Arc<[Kind]>);

impl Coverage {
    /// For the revision that has this spec.
    pub fn of(spec: &Spec) -> Self {
        Self(spec.scopes().into_iter().filter(|(_, scope)| *scope == Scope::Everywhere).map(|(kind, _)| kind).collect())
    }

    /// The namespace of the watch that holds this kind's objects in `namespace`. Empty is the whole cluster.
    pub fn watched_in<'n>(&self, resource: &Resource, namespace: &'n str) -> &'n str {
        let is_cluster_wide = !resource.namespaced || self.0.iter().any(|kind| resource.is(&kind.group, &kind.kind));
        if is_cluster_wide { "" } else { namespace }
    }
}
