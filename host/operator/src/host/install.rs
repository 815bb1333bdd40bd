//! Puts the namespace, the CRDs and the bundled Plugins in a cluster.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tenon_core::json::{self, text};
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::spec::crd;
use tenon_core::{ApiError, ErrorKind, Object, Target, manifest};

use crate::kube::{Api, HOST_MANAGER, resources};
use crate::modules::bundle::Bundle;

/// On a CRD that Tenon created for another project's kind, and so may upgrade.
const INSTALLED_ANNOTATION: &str = "tenon.dev/installed";
/// How long a new CRD may take until its kind is served.
pub const ESTABLISHED_WITHIN: Duration = Duration::from_secs(60);

/// What to install.
pub struct Options {
    /// The host's namespace.
    pub namespace: String,
    /// The names of the bundled plugins. `None` means all of them.
    pub plugins: Option<Vec<&'static str>>,
    /// Whether only to report what would happen.
    pub dry_run: bool,
}

/// What installing did to one object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InstallOutcome {
    /// It did not exist.
    Created,
    /// It is a CRD of Tenon's that was out of date.
    Upgraded,
    /// It was there already.
    Unchanged,
    /// A CRD that someone else installed.
    Foreign,
}

/// Why installing stopped.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    /// A write failed.
    #[error("cannot install {target} at {server}: {cause}{}", if .cause.kind == ErrorKind::NoAnswer { ". Check that it is running, and that the kubeconfig is right" } else { "" })]
    Refused {
        /// The object.
        target: String,
        /// The API server's URL.
        server: Arc<str>,
        /// Its answer.
        cause: ApiError,
    },
    /// This CRD was written, but is not served.
    #[error("{0} is not established after {ESTABLISHED_WITHIN:?}: see its conditions with kubectl describe")]
    NotEstablished(String),
    /// The binary itself is damaged.
    #[error("a built-in manifest is malformed: {0}")]
    Malformed(String),
}

/// `report` hears of each object as it is done.
pub async fn install(
    api: &Api,
    bundle: Bundle,
    options: &Options,
    mut report: impl FnMut(&Target, InstallOutcome),
) -> Result<(), InstallError> {
    let (namespace, dry_run) = (&options.namespace, options.dry_run);
    let (crds, plugins) = chosen(bundle, options.plugins.as_deref()).map_err(InstallError::Malformed)?;
    let name = |object: &Value| text(&object["metadata"]["name"]).to_owned();
    let refused = |target: &Target, cause| InstallError::Refused {
        target: target.to_string(),
        server: api.server.clone(),
        cause,
    };

    let target = resources::built_in("v1", "Namespace", "namespaces", false).target("", namespace);
    let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
    report(&target, create(api, &target, object, dry_run).await.map_err(|cause| refused(&target, cause))?);

    let targets: Vec<_> = crds.iter().map(|crd| resources::crds().target("", &name(crd))).collect();
    for (target, crd) in targets.iter().zip(crds) {
        report(target, install_crd(api, target, crd, dry_run).await.map_err(|cause| refused(target, cause))?);
    }
    for target in targets.iter().filter(|_| !dry_run) {
        let waited = tokio::time::timeout(ESTABLISHED_WITHIN, established(api, target)).await;
        waited
            .map_err(|_| InstallError::NotEstablished(target.to_string()))?
            .map_err(|cause| refused(target, cause))?;
    }
    for plugin in plugins {
        let target = resources::plugins().target("", &name(&plugin));
        report(&target, create(api, &target, plugin, dry_run).await.map_err(|cause| refused(&target, cause))?);
    }
    Ok(())
}

/// Gives the CRDs and the Plugins to install. As in the chart, a plugin brings the CRDs of each group that it reconciles.
fn chosen(bundle: Bundle, names: Option<&[&str]>) -> Result<(Vec<Value>, Vec<Value>), String> {
    let mut plugins = Vec::new();
    for bundled in bundle.plugins.iter().filter(|bundled| names.is_none_or(|names| names.contains(&bundled.name))) {
        plugins.extend(manifest::objects(bundled.manifest)?);
    }
    let rules = plugins.iter().flat_map(|plugin| json::items(&plugin["spec"]["reconciles"]));
    let groups: Vec<_> = rules.filter_map(|rule| Some(text(&rule["apiVersion"]).split_once('/')?.0)).collect();
    let is_needed = |crd: &Value| names.is_none() || groups.contains(&text(&crd["spec"]["group"]));
    let mut crds = vec![crd::plugin_crd()];
    for yaml in bundle.crds {
        crds.extend(manifest::objects(yaml)?.into_iter().filter(is_needed));
    }
    Ok((crds, plugins))
}

async fn send(api: &Api, target: &Target, verb: Verb, dry_run: bool) -> Result<Option<Object>, ApiError> {
    api.write(HOST_MANAGER, &Write { target: target.clone(), verb, dry_run }).await
}

async fn create(api: &Api, target: &Target, object: Value, dry_run: bool) -> Result<InstallOutcome, ApiError> {
    if api.get(target).await?.is_some() {
        return Ok(InstallOutcome::Unchanged);
    }
    // The server cannot try a Plugin whose CRD the same dry run has not created.
    if dry_run {
        return Ok(InstallOutcome::Created);
    }
    match api.send(target, Verb::Create(object)).await {
        Err(error) if error.kind == ErrorKind::Conflict => Ok(InstallOutcome::Unchanged),
        created => created.map(|_| InstallOutcome::Created),
    }
}

async fn install_crd(api: &Api, target: &Target, mut crd: Value, dry_run: bool) -> Result<InstallOutcome, ApiError> {
    json::section(json::section(&mut crd, "metadata"), "annotations")[INSTALLED_ANNOTATION] = "true".into();
    let Some(live) = api.get(target).await? else {
        return send(api, target, Verb::Apply(tenon_core::k8s::write::only_if_absent(crd)), dry_run)
            .await
            .map(|_| InstallOutcome::Created);
    };
    // The annotation survives when the kind's own project applies its CRD over ours, but our ownership of the schema does not.
    let is_rewritten = live
        .managed_fields()
        .iter()
        .any(|entry| entry["manager"] != HOST_MANAGER && entry["fieldsV1"]["f:spec"].get("f:versions").is_some());
    let is_ours = text(&crd["spec"]["group"]).rsplit('.').take(2).eq(["dev", "tenon"])
        || (live.annotations.get(INSTALLED_ANNOTATION).is_some() && !is_rewritten);
    if !is_ours {
        return Ok(InstallOutcome::Foreign);
    }
    let after = send(api, target, Verb::Apply(crd), dry_run).await?;
    Ok(if after.is_some_and(|after| after.generation != live.generation) {
        InstallOutcome::Upgraded
    } else {
        InstallOutcome::Unchanged
    })
}

/// Returns once the CRD's kind is served.
pub async fn established(api: &Api, crd: &Target) -> Result<(), ApiError> {
    let holds = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    while !api.get(crd).await?.is_some_and(|crd| json::items(&crd.field("status")["conditions"]).iter().any(holds)) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
