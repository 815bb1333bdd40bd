//! Finds out how the kinds that a package names are served. Its rights and its role both depend on that.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tenon_core::Kind;
use tenon_core::package::rights::KnownKinds;
use tenon_core::spec::Spec;
use tenon_operator::Api;
use tenon_operator::kube::discovery::Discovery;
use tenon_testkit::kinds::Kinds;

/// Goes by Kubernetes' own kinds and these CRDs.
pub fn offline<'a>(spec: &Spec, crds: impl IntoIterator<Item = &'a Value>) -> KnownKinds {
    let kinds = Kinds::new(crds);
    spec.kinds().into_iter().filter_map(|kind| kinds.find(&kind).map(|resource| (kind, resource))).collect()
}

/// The kinds of those that the cluster serves now.
pub async fn served(api: &Api, kinds: impl IntoIterator<Item = Kind>) -> Result<KnownKinds> {
    let (discovery, mut known) = (Discovery::new(api.clone()), KnownKinds::new());
    for kind in kinds {
        let resource = discovery.resource(&kind).await.with_context(|| format!("cannot look up the kind {kind}"))?;
        known.extend(resource.map(|resource| (kind, resource)));
    }
    Ok(known)
}

/// Refuses a kind that would never be served, such as a mistyped one. A granted custom kind may be optional, and come later.
pub fn check_exist(spec: &Spec, known: &KnownKinds) -> Result<()> {
    for kind in spec.kinds().iter().filter(|kind| !known.contains_key(kind)) {
        // No CRD can add a kind to a group with no dot, and a guess at its plural could name another kind's resource.
        ensure!(kind.group.contains('.'), "Kubernetes has no kind {kind}: correct its name or its group in the plugin");
        ensure!(
            spec.reconciles.iter().all(|rule| rule.any_version() != *kind),
            "the plugin reconciles {kind}, which neither the cluster nor the package defines: install its CRD first, or correct the name"
        );
    }
    Ok(())
}
