//! `tenon rbac` and `tenon release`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tenon_core::{Kind, Object, Plugin, manifest, rbac};
use tenon_operator::api::{self, Api, Collection};
use tenon_operator::discovery::Discovery;
use tenon_operator::holds;
use tenon_testkit::kinds::{Kinds, is_crd, plural_of};
use tenon_testkit::{case, read_crds};

use crate::connection::{Connection, dns_label};
use crate::output::{Output, print, print_json};
use crate::{BUNDLE, cluster};

#[derive(Args)]
pub struct Rbac {
    /// A file with one or more Plugins. - is standard input
    file: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Rbac {
    pub fn run(self) -> Result<ExitCode> {
        let objects = case::read_objects(&self.file)?;
        let mut crds: Vec<_> =
            BUNDLE.crds.iter().flat_map(|yaml| manifest::objects(yaml).unwrap_or_default()).collect();
        crds.extend(read_crds(self.file.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new(".")))?);
        let kinds = Kinds::new(crds.iter().chain(objects.iter().filter(|object| is_crd(object))));
        let plural = |group: &str, kind: &str| {
            kinds.find(&Kind::any_version(group, kind)).map_or_else(|| plural_of(kind), |known| known.plural.clone())
        };

        let plugins = objects.iter().filter(|object| object["kind"] == "Plugin").map(Plugin::from_manifest);
        let roles: Result<Vec<_>, _> =
            plugins.map(|plugin| plugin.map(|plugin| rbac::cluster_role(&plugin, plural))).collect();
        let roles = roles.map_err(anyhow::Error::msg).with_context(|| self.file.display().to_string())?;
        ensure!(!roles.is_empty(), "{} holds no object of kind Plugin", self.file.display());
        for role in roles {
            if self.output.is_json() { print_json(&role) } else { print(format!("---\n{}", manifest::to_yaml(&role))) }
        }
        Ok(ExitCode::SUCCESS)
    }
}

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
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let api = connection.open().await?;
        let mut plugins =
            api.list(&Collection::of(api::plugins()), usize::MAX).await.context("cannot list the Plugins")?;
        plugins.retain(|plugin| self.name.as_ref().is_none_or(|name| *name == *plugin.name));
        if let Some(name) = self.name.filter(|_| plugins.is_empty()) {
            anyhow::bail!(
                "there is no Plugin {name}. If it was removed by force, apply its plugin.yaml again, so that its kinds are known"
            );
        }
        let (discovery, mut stuck) = (Discovery::new(api.clone()), Vec::new());
        for plugin in plugins {
            let name = &plugin.name;
            warn_of_hosts(&api, &connection.host_namespace(), &plugin).await;
            match holds::release(&api, &discovery, name, &holds::possible_kinds(&plugin)).await {
                Ok(released) => {
                    for holds::Released { target, was_deleting } in released {
                        print(format!("{target}: released\n"));
                        if was_deleting {
                            eprintln!("warning: {target} was being deleted, and its children in other namespaces stay");
                        }
                    }
                    print(format!("{name} holds no object now\n"));
                }
                // A Plugin that was never given its permissions must not hold up an uninstall.
                Err(error) if error.code == 403 && !holds::is_held(&plugin) => {
                    eprintln!("warning: {name} is skipped, since it has noted no object as held: {error}")
                }
                Err(error) => stuck.push(format!("cannot release the objects of {name}: {error}")),
            }
        }
        ensure!(stuck.is_empty(), stuck.join("\n"));
        Ok(ExitCode::SUCCESS)
    }
}

async fn warn_of_hosts(api: &Api, namespace: &str, plugin: &Object) {
    let doubt = match cluster::lease_of(api, namespace, plugin).await {
        Ok(Some(lease)) if lease.field("spec").get("holderIdentity").is_some() => "a host still holds the lease".into(),
        Ok(None) if plugin.field("status")["lease"].is_string() => {
            format!("{namespace} has no lease, so --host-namespace may be wrong")
        }
        _ => return,
    };
    eprintln!("warning: for {}, {doubt}. A host that is running will put the finalizers back", plugin.name);
}
