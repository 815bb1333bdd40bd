//! Whether anything in the cluster asks for the proxy.

use serde::Deserialize;
use serde::de::IgnoredAny;
use tenon_sdk::cluster::Scope;
use tenon_sdk::prelude::*;

const FLAG_SOURCE: Kind = Kind::new("core.openfeature.dev/v1beta1", "FeatureFlagSource");
const PROVIDER: &str = "flagd-proxy";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FlagSource {
    default_sync_provider: String,
    sources: Vec<Source>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    provider: String,
}

impl FlagSource {
    fn uses_proxy(&self) -> bool {
        let providers = self.sources.iter().map(|source| &source.provider);
        providers.map(|own| if own.is_empty() { &self.default_sync_provider } else { own }).any(|used| used == PROVIDER)
    }
}

/// Ends the call as `waiting` unless some FeatureFlagSource uses the proxy.
pub fn require() -> Result<()> {
    if !cluster::serves(&FLAG_SOURCE) {
        let message = "the cluster has no FeatureFlagSource kind: install OpenFeature's CRDs, or unset spec.onDemand";
        return Err(waiting("NoDemand", message));
    }
    let sources = cluster::list::<Object<FlagSource, IgnoredAny>>(&FLAG_SOURCE, Scope::All, "")?;
    if sources.iter().any(|source| source.spec.uses_proxy()) {
        return Ok(());
    }
    Err(waiting("NoDemand", format!("the proxy starts once a FeatureFlagSource uses the provider {PROVIDER}")))
}
