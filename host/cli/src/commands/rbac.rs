//! `tenon rbac`: prints the roles that the host needs for each Plugin in a file.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tenon_core::spec::rbac::{self, Account};
use tenon_core::{Kind, Plugin, manifest};
use tenon_testkit::kinds::{Kinds, is_crd, plural_of};
use tenon_testkit::{case, read_crds};

use crate::bundle::BUNDLE;
use crate::connection::Connection;
use crate::output::{Output, print, print_json};

#[derive(Args)]
pub struct Rbac {
    /// A file with one or more Plugins. - is standard input
    file: PathBuf,
    /// Print a Role and a RoleBinding for each namespace that the Plugin names, in place of a ClusterRole
    #[arg(long)]
    namespaced: bool,
    /// The host's service account, in --host-namespace. It is needed only for --namespaced and the Secrets of endpoints
    #[arg(long, value_name = "NAME", default_value = "tenon")]
    service_account: String,
    #[command(flatten)]
    output: Output,
}

impl Rbac {
    /// Prints the roles. A kind's plural comes from a bundled or nearby CRD, and is otherwise guessed.
    pub fn run(self, connection: &Connection) -> Result<ExitCode> {
        let objects = case::read_objects(&self.file)?;
        let mut crds: Vec<_> =
            BUNDLE.crds.iter().flat_map(|yaml| manifest::objects(yaml).unwrap_or_default()).collect();
        crds.extend(read_crds(self.file.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new(".")))?);
        let kinds = Kinds::new(crds.iter().chain(objects.iter().filter(|object| is_crd(object))));
        let plural = |group: &str, kind: &str| {
            kinds.find(&Kind::any_version(group, kind)).map_or_else(|| plural_of(kind), |known| known.plural.clone())
        };

        let plugins = objects.iter().filter(|object| object["kind"] == "Plugin").map(Plugin::from_manifest);
        let plugins: Result<Vec<_>, _> = plugins.collect();
        let plugins = plugins.map_err(anyhow::Error::msg).with_context(|| self.file.display().to_string())?;
        ensure!(!plugins.is_empty(), "{} holds no object of kind Plugin", self.file.display());
        let is_namespaced =
            |group: &str, kind: &str| kinds.find(&Kind::any_version(group, kind)).is_none_or(|it| it.namespaced);
        let account = Account { namespace: &connection.host_namespace(), name: &self.service_account };
        let mut roles = Vec::new();
        for plugin in &plugins {
            if self.namespaced {
                for kind in plugin.spec.kinds().iter().filter(|kind| kinds.find(kind).is_none()) {
                    eprintln!(
                        "warning: {kind} is unknown, and is taken to be namespaced. Check its group, or put its CRD in crds/ beside the file"
                    );
                }
                let made = rbac::namespaced_roles(plugin, account, plural, is_namespaced).map_err(anyhow::Error::msg);
                roles.extend(made.with_context(|| format!("the Plugin {} cannot do with Roles", plugin.name))?);
            } else {
                roles.push(rbac::cluster_role(plugin, plural));
            }
            roles.extend(rbac::endpoint_roles(plugin, account));
        }
        for role in roles {
            if self.output.is_json() { print_json(&role) } else { print(format!("---\n{}", manifest::to_yaml(&role))) }
        }
        Ok(ExitCode::SUCCESS)
    }
}
