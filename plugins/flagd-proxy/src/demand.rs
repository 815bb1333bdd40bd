//! Whether anything in the cluster asks for the proxy.

use serde::Deserialize;
use serde::de::IgnoredAny;
use tenon_sdk::cluster::Scope;
use tenon_sdk::prelude::*;

const FLAG_SOURCE: Kind = Kind::new("core.openfeature.dev/v1beta1", "FeatureFlagSource");
const PROVIDER: &str = "flagd-proxy";
/// The text of an Event is cut at 1 KiB.
const MOST_NAMES: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FlagSource {
    default_sync_provider: String,
    rollout_on_change: bool,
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

/// Ends the call as `waiting` if the proxy has not started and no FeatureFlagSource uses it.
pub fn check(has_started: bool) -> Result<()> {
    let is_served = cluster::serves(&FLAG_SOURCE);
    let mut users =
        if is_served { cluster::list::<Object<FlagSource, IgnoredAny>>(&FLAG_SOURCE, Scope::All, "")? } else { vec![] };
    users.retain(|source| source.spec.uses_proxy());
    warn_of_rollouts(&users);
    if has_started || !users.is_empty() {
        Ok(())
    } else if is_served {
        Err(waiting("NoDemand", format!("the proxy starts once a FeatureFlagSource uses the provider {PROVIDER}")))
    } else {
        let message = "the cluster has no FeatureFlagSource kind: install OpenFeature's CRDs, or unset spec.onDemand";
        Err(waiting("NoDemand", message))
    }
}

/// The operator's controller that makes the proxy also restarts the workloads of a FeatureFlagSource that changes.
fn warn_of_rollouts(users: &[Object<FlagSource, IgnoredAny>]) {
    let asking = users.iter().filter(|source| source.spec.rollout_on_change);
    let mut names: Vec<_> = asking.map(|source| format!("{}/{}", source.namespace(), source.name())).collect();
    if names.len() > MOST_NAMES {
        let rest = names.split_off(MOST_NAMES);
        names.push(format!("and {} more", rest.len()));
    }
    if !names.is_empty() {
        let lead = "The plugin ignores rolloutOnChange. Unless the OpenFeature Operator runs, restart the workloads \
            yourself when these FeatureFlagSources change";
        plan::warning("RolloutOnChangeIgnored", format!("{lead}: {}", names.join(", ")));
    }
}
