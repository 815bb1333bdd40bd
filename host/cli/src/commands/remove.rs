//! `tenon remove`: deletes a Plugin, its module and its roles.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tenon_core::{Object, Target, units};
use tenon_operator::Api;
use tenon_operator::kube::{Collection, resources};
use tenon_operator::modules::default_config_map;

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::output::print;
use crate::package::installation::delete_if_there;
use crate::package::role_targets;
use crate::verdict::POLL_INTERVAL;

#[derive(Args)]
pub struct Remove {
    /// The Plugin
    #[arg(value_parser = dns_label)]
    name: String,
    /// How long to wait for the host to take its finalizers off the Plugin's objects
    #[arg(long, default_value = "2m", value_name = "DURATION", value_parser = units::duration)]
    timeout: Duration,
}

impl Remove {
    /// Deletes whichever of them are left, so that a second try finishes the job of one that was cut off.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let (sources, name) = (connection.sources().await?, &self.name);
        let (api, namespace) = (&sources.api, &sources.host_namespace);
        let listing = api.list(&Collection::of(resources::plugins()), usize::MAX).await;
        let (ours, others): (Vec<_>, Vec<_>) = listing
            .context("cannot list the Plugins, so check that Tenon is installed in this cluster")?
            .into_iter()
            .partition(|plugin| *plugin.name == **name);
        if let Some(Ok(installed)) = ours.first().map(|plugin| Installed::of(&sources, plugin.clone())) {
            installed.check_host_namespace().await?;
        }
        // This reads the one field, so that it also works for a Plugin whose spec is invalid.
        let module_of = |plugin: &Object| match plugin.field("spec")["module"]["configMap"].as_str() {
            Some(named) => resources::config_maps().target(namespace, named),
            None => default_config_map(namespace, &plugin.name),
        };
        let modules = ours.iter().map(module_of).chain([default_config_map(namespace, name)]);
        let modules: Vec<_> = modules.filter(|module| others.iter().all(|other| module_of(other) != *module)).collect();

        let plugin = resources::plugins().target("", name);
        let mut has_deleted = delete_all(api, [&plugin].into_iter().chain(&modules)).await?;
        // The host needs the roles until it has released the Plugin's objects.
        tokio::time::timeout(self.timeout, until_gone(api, &plugin)).await.with_context(|| {
            format!("{name} still holds finalizers: see `tenon status {name}`, or with no host run `tenon release {name}`. Then remove it again")
        })??;
        has_deleted |= delete_all(api, &role_targets(name, namespace)).await?;
        ensure!(has_deleted, "there is no Plugin {name}, and nothing is left of one: see `kubectl get plugins`");
        print("Its objects, their children and the CRDs stay.\n");
        Ok(ExitCode::SUCCESS)
    }
}

/// Returns whether there was any of them.
async fn delete_all(api: &Api, targets: impl IntoIterator<Item = &Target>) -> Result<bool> {
    let mut has_deleted = false;
    for target in targets {
        if delete_if_there(api, target).await? {
            print(format!("{target}: deleted\n"));
            has_deleted = true;
        }
    }
    Ok(has_deleted)
}

async fn until_gone(api: &Api, target: &Target) -> Result<()> {
    while api.get(target).await.with_context(|| format!("cannot read {target}"))?.is_some() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}
