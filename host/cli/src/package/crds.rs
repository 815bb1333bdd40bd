//! Decides which of a package's CRDs may be written to this cluster.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tenon_core::json::{self, text};
use tenon_core::package::crd;
use tenon_core::{Object, Target};
use tenon_operator::Api;
use tenon_operator::kube::resources;

/// On a CRD that `tenon add` made, with the name of the Plugin whose packages may update it.
const ADDED_FOR: &str = "tenon.dev/added-for";

/// What an installation does with one of the package's CRDs.
pub enum CrdStep {
    Create,
    Update,
    /// Someone else installed it.
    Leave,
}

/// Gives the CRD as it would be written, and what to do with it. It fails for an update that would lose data.
pub async fn crd_step(api: &Api, plugin: &str, crd: &Value) -> Result<(Target, Value, CrdStep)> {
    let target = resources::crds().target("", text(&crd["metadata"]["name"]));
    let is_ours = |live: &Object| live.annotations.get(ADDED_FOR) == Some(plugin);
    let step = match api.get(&target).await.with_context(|| format!("cannot read {target}"))? {
        None => CrdStep::Create,
        Some(live) if is_ours(&live) => {
            if let [first, rest @ ..] = &crd::dropped(&live.value(), crd)[..] {
                let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
                bail!(
                    "the package's CRD {} drops {first}{more}, which stored objects may use: keep that in the package, or first take it out of the live CRD yourself",
                    target.name
                );
            }
            CrdStep::Update
        }
        Some(_) => CrdStep::Leave,
    };
    Ok((target, json::merged(crd, &json!({"metadata": {"annotations": {ADDED_FOR: plugin}}})), step))
}
