//! `tenon remove`: deletes a Plugin, its module and its roles.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tenon_core::k8s::write::Verb;
use tenon_core::{Target, units};
use tenon_operator::Api;
use tenon_operator::kube::{Collection, resources};
use tenon_operator::modules::{config_map_of, default_config_map};

use crate::connection::{Connection, dns_label};
use crate::installed::Installed;
use crate::output::print;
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
        let mut modules = vec![default_config_map(namespace, name)];
        if let Some(installed) = Installed::find_if_there(&sources, name).await? {
            modules.push(config_map_of(namespace, &installed.check_host_namespace().await?.plugin));
        }
        let plugin = resources::plugins().target("", name);
        let mut has_deleted = delete(api, &plugin).await?;
        // The host needs the roles until it has released the Plugin's objects.
        tokio::time::timeout(self.timeout, until_gone(api, &plugin)).await.with_context(|| {
            format!("{name} still holds finalizers: see `tenon status {name}`, or with no host run `tenon release {name}`. Then remove it again")
        })??;

        let others =
            api.list(&Collection::of(resources::plugins()), usize::MAX).await.context("cannot list the Plugins")?;
        let others: Vec<_> = others.into_iter().filter_map(|other| Installed::of(&sources, other).ok()).collect();
        modules.retain(|module| others.iter().all(|other| config_map_of(namespace, &other.plugin) != *module));
        for target in modules.iter().chain(&role_targets(name, namespace)) {
            has_deleted |= delete(api, target).await?;
        }
        ensure!(has_deleted, "there is no Plugin {name}, and nothing is left of one: see `kubectl get plugins`");
        print("Its objects, their children and the CRDs stay.\n");
        Ok(ExitCode::SUCCESS)
    }
}

/// Returns whether there was such an object.
async fn delete(api: &Api, target: &Target) -> Result<bool> {
    let Some(live) = api.get(target).await.with_context(|| format!("cannot read {target}"))? else { return Ok(false) };
    api.send(target, Verb::delete(&live.uid)).await.with_context(|| format!("cannot delete {target}"))?;
    print(format!("{target}: deleted\n"));
    Ok(true)
}

async fn until_gone(api: &Api, target: &Target) -> Result<()> {
    while api.get(target).await.with_context(|| format!("cannot read {target}"))?.is_some() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    Ok(())
}
