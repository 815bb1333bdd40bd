//! Puts the namespace, the CRDs and the bundled Plugins in a cluster.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tenon_core::api::{ApiError, Verb};
use tenon_core::json::{self, text};
use tenon_core::{Target, crd, manifest};

use crate::api::{self, Api};
use crate::bundle::Bundle;

/// On a CRD that Tenon created for another project's kind, and so may upgrade.
const INSTALLED_MARK: &str = "tenon.dev/installed";
const ESTABLISHED_WITHIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    Created,
    Upgraded,
    Unchanged,
    /// A CRD that someone else installed.
    Foreign,
}

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("cannot install {target} at {server}: {cause}{}", if .cause.code == 0 { ". Check that it is running, and that the kubeconfig is right" } else { "" })]
    Refused { target: String, server: Arc<str>, cause: ApiError },
    #[error("{0} is not established after {ESTABLISHED_WITHIN:?}: see its conditions with kubectl describe")]
    NotEstablished(String),
    #[error("a built-in manifest is malformed: {0}")]
    Malformed(String),
}

/// `report` hears of each object as it is done.
pub async fn install(
    api: &Api,
    namespace: &str,
    bundle: Bundle,
    mut report: impl FnMut(&Target, Effect),
) -> Result<(), InstallError> {
    let parse = |yaml: &str| manifest::objects(yaml).map_err(InstallError::Malformed);
    let name = |object: &Value| text(&object["metadata"]["name"]).to_owned();
    let refused = |target: &Target, cause| InstallError::Refused {
        target: target.to_string(),
        server: api.server.clone(),
        cause,
    };

    let target = api::built_in("v1", "Namespace", "namespaces", false).target("", namespace);
    let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
    report(&target, create(api, &target, object).await.map_err(|cause| refused(&target, cause))?);

    let mut crds = vec![crd::plugin_crd()];
    for yaml in bundle.crds {
        crds.extend(parse(yaml)?);
    }
    let targets: Vec<_> = crds.iter().map(|crd| api::crds().target("", &name(crd))).collect();
    for (target, crd) in targets.iter().zip(crds) {
        report(target, install_crd(api, target, crd).await.map_err(|cause| refused(target, cause))?);
    }
    for target in &targets {
        let waited = tokio::time::timeout(ESTABLISHED_WITHIN, established(api, target)).await;
        waited
            .map_err(|_| InstallError::NotEstablished(target.to_string()))?
            .map_err(|cause| refused(target, cause))?;
    }
    for bundled in bundle.plugins {
        for plugin in parse(bundled.manifest)? {
            let target = api::plugins().target("", &name(&plugin));
            report(&target, create(api, &target, plugin).await.map_err(|cause| refused(&target, cause))?);
        }
    }
    Ok(())
}

async fn create(api: &Api, target: &Target, object: Value) -> Result<Effect, ApiError> {
    if api.get(target).await?.is_some() {
        return Ok(Effect::Unchanged);
    }
    match api.send(target, Verb::Create(object)).await {
        Err(error) if error.code == 409 => Ok(Effect::Unchanged),
        created => created.map(|_| Effect::Created),
    }
}

async fn install_crd(api: &Api, target: &Target, mut crd: Value) -> Result<Effect, ApiError> {
    json::section(json::section(&mut crd, "metadata"), "annotations")[INSTALLED_MARK] = "true".into();
    let Some(live) = api.get(target).await? else {
        return api.send(target, Verb::Apply(tenon_core::api::only_if_absent(crd))).await.map(|_| Effect::Created);
    };
    // The mark survives when the kind's own project applies its CRD over ours, but our hold on the schema does not.
    let is_rewritten = live
        .managed_fields()
        .iter()
        .any(|entry| entry["manager"] != api::HOST_MANAGER && entry["fieldsV1"]["f:spec"].get("f:versions").is_some());
    let is_ours = text(&crd["spec"]["group"]).rsplit('.').take(2).eq(["dev", "tenon"])
        || (live.marks.get(INSTALLED_MARK).is_some() && !is_rewritten);
    if !is_ours {
        return Ok(Effect::Foreign);
    }
    let after = api.send(target, Verb::Apply(crd)).await?;
    Ok(if after.is_some_and(|after| after.generation != live.generation) {
        Effect::Upgraded
    } else {
        Effect::Unchanged
    })
}

async fn established(api: &Api, crd: &Target) -> Result<(), ApiError> {
    let holds = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    while !api.get(crd).await?.is_some_and(|crd| json::items(&crd.field("status")["conditions"]).iter().any(holds)) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
