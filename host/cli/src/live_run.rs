//! Prepares a local run of one live object under its plugin's active revision, for `explain` and `record`.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::Value;
use tenon_core::decide::parent::finalizer;
use tenon_core::json::{self, text};
use tenon_core::k8s::target::group_of;
use tenon_core::{Kind, Plugin, Resource};
use tenon_engine::{Cluster, Environment, Run};
use tenon_operator::Api;
use tenon_operator::kube::{Collection, resources};
use tenon_operator::runner::Direct;
use tenon_sandbox::Module;

use crate::connection::Connection;
use crate::endpoints::EndpointArgs;
use crate::installed::Installed;
use crate::sandbox::local_sandbox;

/// The arguments that name one object, as kubectl does.
#[derive(Args)]
pub struct ObjectArgs {
    /// The object. The kind may be plural, short or in any case, with its group after a dot
    #[arg(value_name = "KIND/NAME")]
    object: String,
    /// Which Plugin, where several reconcile it
    #[arg(long, value_name = "NAME")]
    plugin: Option<String>,
    #[command(flatten)]
    endpoints: EndpointArgs,
}

/// Everything that is needed to run one live object locally.
pub struct LiveRun {
    /// The Plugin that reconciles the object.
    pub installed: Installed,
    /// The active revision's module.
    pub module: Arc<Module>,
    /// The run. It reads from a snapshot of the cluster, which refuses writes, and it makes no send.
    pub run: Run,
}

impl ObjectArgs {
    /// Finds the object and the one Plugin that reconciles it, or says why there is none.
    pub async fn open(&self, connection: &Connection) -> Result<LiveRun> {
        let (kind, name) =
            self.object.split_once('/').filter(|(_, name)| !name.is_empty()).context("name the object as KIND/NAME")?;
        let sources = connection.sources().await?;
        let namespace = connection.namespace.as_deref().unwrap_or(sources.api.default_namespace());
        let cluster = Environment::new(Arc::new(Direct::new(sources.api.clone()))).freeze().fork().cluster;
        let mut plugins = sources
            .api
            .list(&Collection::of(resources::plugins()), usize::MAX)
            .await
            .context("cannot list the Plugins")?;
        plugins.retain(|plugin| self.plugin.as_ref().is_none_or(|name| *name == *plugin.name));
        if let Some(name) = self.plugin.as_ref().filter(|_| plugins.is_empty()) {
            bail!("there is no Plugin {name}: see `kubectl get plugins`");
        }

        let (mut found, mut pruning, mut why_not) = (Vec::new(), Vec::new(), None);
        for installed in plugins.into_iter().filter_map(|plugin| Installed::of(&sources, plugin).ok()) {
            let Some(resource) = reconciled_kind_named(kind, &installed, &sources.api, &*cluster).await? else {
                continue;
            };
            let target = resource.target(namespace, name);
            match cluster.get(&target).await.with_context(|| format!("cannot read {target}"))? {
                None => why_not = Some(format!("{target} does not exist: check the name, and -n")),
                Some(parent)
                    if installed.plugin.spec.reconciles.iter().any(|rule| rule.selects(&resource, &parent)) =>
                {
                    found.push((installed, target, parent))
                }
                Some(parent) if installed.plugin.spec.reconciles.iter().any(|rule| rule.prunes(&resource, &parent)) => {
                    pruning.push((installed, target, parent))
                }
                Some(parent) => {
                    let Plugin { name, spec } = &installed.plugin;
                    let cause = spec.why_not_selected(&resource, &parent).unwrap_or_default();
                    why_not = Some(format!("no Plugin selects {target}: under `reconciles` of {name}, {cause}"))
                }
            }
        }
        if found.is_empty() {
            found = pruning;
        }
        if found.len() > 1 {
            let names: Vec<_> = found.iter().map(|(installed, ..)| installed.plugin.name.as_str()).collect();
            bail!("several Plugins reconcile it: choose one of {} with --plugin", names.join(", "));
        }
        let no_plugin = || {
            format!(
                "no Plugin{} reconciles a kind called {kind}: see `kubectl get plugins`",
                self.plugin.as_ref().map(|name| format!(" {name}")).unwrap_or_default()
            )
        };
        let (installed, target, parent) = found.pop().with_context(|| why_not.unwrap_or_else(no_plugin))?;

        let installed = installed.check_host_namespace().await?;
        let no_revision =
            || format!("{0} has no active revision: see `kubectl describe plugin {0}`", installed.plugin.name);
        let program = installed.active(&local_sandbox()?).await?.with_context(no_revision)?;
        let module = program.module.clone().with_context(no_revision)?;
        let rule = program
            .rule_in_charge(&target.resource, &parent)
            .with_context(|| format!("the active revision does not reconcile {target}"))?;
        if parent.deleting && !(rule.finalize && parent.has_finalizer(&finalizer(&installed.plugin.name))) {
            let finalizers = parent.finalizers.join(", ");
            bail!("{target} is being deleted, and the plugin is not called for that. Its finalizers are: {finalizers}");
        }
        let services = Arc::new(self.endpoints.open(&sources, &[&program.plugin])?.session());
        let environment = Environment::new(cluster).with_services(services).freeze().fork();
        Ok(LiveRun { installed, module, run: Run { program, environment, target, parent, cascade: None } })
    }
}

/// Finds the kind in the Plugin's `reconciles` that has this name, in any form that kubectl accepts.
async fn reconciled_kind_named(
    name: &str,
    installed: &Installed,
    api: &Api,
    cluster: &dyn Cluster,
) -> Result<Option<Arc<Resource>>> {
    let name = name.to_lowercase();
    let (word, qualifier) = name.split_once('.').unwrap_or((&name, ""));
    for rule in &installed.plugin.spec.reconciles {
        let Ok(kind) = Kind::parse(&rule.api_version, &rule.kind) else { continue };
        let Some(resource) = cluster.resource(&kind).await? else { continue };
        let group = group_of(&rule.api_version);
        if !group.starts_with(qualifier) && qualifier != format!("{}.{group}", resource.version()) {
            continue;
        }
        let listing = api.get_path(&tenon_operator::kube::version_path(&rule.api_version)).await?.unwrap_or_default();
        let entry = json::items(&listing["resources"])
            .iter()
            .find(|entry| entry["name"] == resource.plural)
            .unwrap_or(&Value::Null);
        let mut names =
            json::items(&entry["shortNames"]).iter().chain(["name", "singularName", "kind"].map(|field| &entry[field]));
        if !word.is_empty() && names.any(|known| text(known).eq_ignore_ascii_case(word)) {
            return Ok(Some(resource));
        }
    }
    Ok(None)
}
