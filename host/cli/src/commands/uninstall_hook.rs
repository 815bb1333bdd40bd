//! `tenon uninstall-hook`: what the chart's Job does before Helm deletes the release.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use tenon_core::Target;
use tenon_core::k8s::write::Verb;
use tenon_operator::Api;
use tenon_operator::kube::resources;

use super::release::Release;
use crate::connection::Connection;

/// The chart's name for the host's service account, its ClusterRole and the binding between them.
const HOST: &str = "tenon";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const DENIED_WITHIN: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct UninstallHook {
    #[command(flatten)]
    release: Release,
    /// A RoleBinding through which the host has a plugin's permissions in one namespace
    #[arg(long, value_name = "NAMESPACE/NAME")]
    binding: Vec<String>,
}

impl UninstallHook {
    /// Takes the host's permissions away, releases the objects, and deletes the host's role.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let api = connection.open().await?;
        // A running host would put its finalizers back.
        for binding in &self.binding {
            let (namespace, name) = binding.split_once('/').context("write --binding as NAMESPACE/NAME")?;
            delete(&api, &resources::built_in(RBAC, "RoleBinding", "rolebindings", true).target(namespace, name))
                .await?;
        }
        delete(&api, &hosts_own("ClusterRoleBinding", "clusterrolebindings")).await?;
        await_denial(&api, &connection.host_namespace()).await.context("cannot check the host's permissions")?;
        let status = self.release.run(connection).await?;
        // If Helm deletes this role together with its parts, the aggregation controller can create it again with no
        // owner, and then the next install fails.
        delete(&api, &hosts_own("ClusterRole", "clusterroles")).await?;
        Ok(status)
    }
}

fn hosts_own(kind: &str, plural: &str) -> Target {
    resources::built_in(RBAC, kind, plural, false).target("", HOST)
}

async fn delete(api: &Api, target: &Target) -> Result<()> {
    if let Some(live) = api.get(target).await.with_context(|| format!("cannot read {target}"))? {
        api.send(target, Verb::delete(&live.uid)).await.with_context(|| format!("cannot delete {target}"))?;
    }
    Ok(())
}

/// Waits until the API server's authorizer has seen the binding go.
async fn await_denial(api: &Api, namespace: &str) -> Result<()> {
    const VERSION: &str = "authorization.k8s.io/v1";
    let reviews = resources::built_in(VERSION, "SubjectAccessReview", "subjectaccessreviews", false).target("", HOST);
    let user = format!("system:serviceaccount:{namespace}:{HOST}");
    let spec =
        json!({"user": user, "resourceAttributes": {"group": "tenon.dev", "resource": "plugins", "verb": "patch"}});
    let review = json!({"apiVersion": VERSION, "kind": "SubjectAccessReview", "spec": spec});
    let started = Instant::now();
    while started.elapsed() < DENIED_WITHIN {
        if api.review(&reviews, review.clone()).await?["status"]["allowed"] != true {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    eprintln!("warning: {user} has permissions from outside the chart, so a running host may put finalizers back");
    Ok(())
}
