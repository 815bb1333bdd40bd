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

/// No CRD can add a kind to a group with no dot, and a guess at its plural could name another kind's resource.
pub fn check_built_in(spec: &Spec, known: &KnownKinds) -> Result<()> {
    for kind in spec.kinds() {
        let may_exist = kind.group.contains('.') || known.contains_key(&kind);
        ensure!(may_exist, "Kubernetes has no kind {kind}: correct its name or its group in the plugin");
    }
    Ok(())
}
