//! `tenon release`: removes a plugin's finalizers from its objects when no host is left to do it.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tenon_core::Object;
use tenon_operator::Api;
use tenon_operator::kube::discovery::Discovery;
use tenon_operator::kube::{Collection, resources};
use tenon_operator::plugin::finalizers::{self, Held};

use crate::connection::{Connection, dns_label};
use crate::installed::lease_of;
use crate::output::print;

#[derive(Args)]
pub struct Release {
    /// The Plugin
    #[arg(value_parser = dns_label, required_unless_present = "all")]
    name: Option<String>,
    /// Every Plugin
    #[arg(long, conflicts_with = "name")]
    all: bool,
}

impl Release {
    /// Releases the objects of each chosen Plugin. One Plugin's failure does not stop the others.
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let api = connection.open().await?;
        let mut plugins =
            api.list(&Collection::of(resources::plugins()), usize::MAX).await.context("cannot list the Plugins")?;
        plugins.retain(|plugin| self.name.as_ref().is_none_or(|name| *name == *plugin.name));
        if let Some(name) = self.name.filter(|_| plugins.is_empty()) {
            anyhow::bail!(
                "there is no Plugin {name}. If it was removed by force, apply its plugin.yaml again, so that its kinds are known"
            );
        }
        let (discovery, mut failures) = (Discovery::new(api.clone()), Vec::new());
        for plugin in plugins {
            let name = &plugin.name;
            warn_if_host_may_run(&api, &connection.host_namespace(), &plugin).await;
            match finalizers::release(&api, &discovery, name, &Held::possible_for(&plugin), &Held::default()).await {
                Ok(released) => {
                    for finalizers::Released { target, was_deleting } in released {
                        print(format!("{target}: released\n"));
                        if was_deleting {
                            eprintln!("warning: {target} was being deleted, and its children in other namespaces stay");
                        }
                    }
                    print(format!("{name} holds no object now\n"));
                }
                // A Plugin that was never given its permissions must not block an uninstall.
                Err(error) if error.is_forbidden() && !finalizers::awaits_release(&plugin) => {
                    eprintln!("warning: {name} is skipped, since it has noted no object as held: {error}")
                }
                Err(error) => failures.push(format!("cannot release the objects of {name}: {error}")),
            }
        }
        ensure!(failures.is_empty(), failures.join("\n"));
        Ok(ExitCode::SUCCESS)
    }
}

/// Warns if a host may still serve the Plugin, because it would put the finalizers back.
async fn warn_if_host_may_run(api: &Api, namespace: &str, plugin: &Object) {
    let warning = match lease_of(api, namespace, plugin).await {
        Ok(Some(lease)) if lease.field("spec").get("holderIdentity").is_some() => "a host still holds the lease".into(),
        Ok(None) if plugin.field("status")["lease"].is_string() => {
            format!("{namespace} has no lease, so --host-namespace may be wrong")
        }
        _ => return,
    };
    eprintln!("warning: for {}, {warning}. A host that is running will put the finalizers back", plugin.name);
}
