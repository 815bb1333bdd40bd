//! The kinds that the host itself uses, which need no discovery.

use std::sync::Arc;

use tenon_core::Resource;

/// A kind whose names are known in advance.
pub fn built_in(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Arc<Resource> {
    Arc::new(Resource {
        api_version: api_version.into(),
        kind: kind.into(),
        plural: plural.into(),
        namespaced,
        has_status: false,
    })
}

/// Tenon's own Plugin objects.
pub fn plugins() -> Arc<Resource> {
    built_in(tenon_core::spec::API_VERSION, "Plugin", "plugins", false)
}

/// CustomResourceDefinitions.
pub fn crds() -> Arc<Resource> {
    built_in("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false)
}

/// Leases, by which hosts choose a leader.
pub fn leases() -> Arc<Resource> {
    built_in("coordination.k8s.io/v1", "Lease", "leases", true)
}

/// ConfigMaps, which hold modules and stored revisions.
pub fn config_maps() -> Arc<Resource> {
    built_in("v1", "ConfigMap", "configmaps", true)
}

/// The kind Event, in the API that the host sends them through.
pub fn events() -> Arc<Resource> {
    built_in("events.k8s.io/v1", "Event", "events", true)
}
