//! Prepares a local run of one live object under the revision that runs it, for `explain` and `record`.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use tenon_core::decide::child::parent_of;
use tenon_core::decide::parent::finalizer;
use tenon_core::spec::{ObjectId, Revision};
use tenon_core::{Kind, Object, Target};
use tenon_engine::{Cluster, Environment, Program, Run};
use tenon_operator::runner::{Direct, GENERATIONS_FOLLOWED};
use tenon_sandbox::Module;

use crate::connection::Connection;
use crate::endpoints::EndpointArgs;
use crate::installed::Installed;
use crate::locate::{Located, PluginChoice, Search};
use crate::sandbox::local_sandbox;

/// The arguments that name one object, as kubectl does.
#[derive(Args)]
pub struct ObjectArgs {
    /// The object, or one of its children. The kind may be plural, short or in any case, with its group after a dot
    #[arg(value_name = "KIND/NAME")]
    object: String,
    #[command(flatten)]
    plugin: PluginChoice,
    #[command(flatten)]
    endpoints: EndpointArgs,
}

/// Everything that is needed to run one live object locally.
pub struct LiveRun {
    /// The Plugin that reconciles the object.
    pub installed: Installed,
    /// The revision that runs it.
    pub revision: Revision,
    /// That revision's module.
    pub module: Arc<Module>,
    /// The run. It reads from a snapshot of the cluster, which refuses writes, and it makes no send.
    pub run: Run,
    /// The child by which the object was named, if it was.
    pub child: Option<Target>,
}

impl ObjectArgs {
    /// Finds the object and the one Plugin that reconciles it, or says why there is none.
    pub async fn open(&self, connection: &Connection) -> Result<LiveRun> {
        let sources = connection.sources().await?;
        let cluster = Environment::new(Arc::new(Direct::new(sources.api.clone()))).freeze().fork().cluster;
        let search = Search { sources: &sources, cluster: &*cluster, namespace: connection.namespace.as_deref() };
        let Located { installed, target, parent, child } = search.locate(&self.object, &self.plugin).await?;

        let installed = installed.check_host_namespace().await?;
        let no_revision = || format!("{0} has no active revision: see `tenon status {0}`", installed.plugin.name);
        let (revision, program) =
            revision_for(&installed, &*cluster, &target, &parent).await?.with_context(no_revision)?;
        let module = program.module.clone().with_context(no_revision)?;
        let not_reconciled = || format!("revision {} does not reconcile {target}", revision.revision);
        let rule = program.rule_in_charge(&target.resource, &parent).with_context(not_reconciled)?;
        if parent.deleting && !(rule.finalize && parent.has_finalizer(&finalizer(&installed.plugin.name))) {
            let finalizers = parent.finalizers.join(", ");
            bail!("{target} is being deleted, and the plugin is not called for that. Its finalizers are: {finalizers}");
        }
        let (target, parent) = read_as(&program, &*cluster, &rule.any_version(), &target.namespace, &target.name)
            .await?
            .with_context(not_reconciled)?;
        let services = Arc::new(self.endpoints.open(&sources, &[&program.plugin])?.session());
        let environment = Environment::new(cluster).with_services(services).freeze().fork();
        let run = Run { program, environment, target, parent, cascade: None };
        Ok(LiveRun { installed, revision, module, run, child })
    }
}

/// Loads the revision that the host runs this object with, which during a rollout in steps may be the candidate.
async fn revision_for(
    installed: &Installed,
    cluster: &dyn Cluster,
    target: &Target,
    parent: &Arc<Object>,
) -> Result<Option<(Revision, Arc<Program>)>> {
    let sandbox = local_sandbox()?;
    let Some(active) = installed.status.active.clone().zip(installed.active(&sandbox).await?) else { return Ok(None) };
    let Some((entry, roster)) = installed.rollout().await? else { return Ok(Some(active)) };
    if !roster.has_moved(head_of(&active.1, cluster, target, parent).await?) {
        return Ok(Some(active));
    }
    let candidate = installed.load(&sandbox, &entry).await?;
    let has_moved = roster.is_last_step || candidate.selects_as(&active.1, &target.resource, parent);
    Ok(Some(if has_moved { (entry.revision(), candidate) } else { active }))
}

/// The object that this one moves with: the topmost of its reconciled parents, or else itself.
async fn head_of(active: &Program, cluster: &dyn Cluster, target: &Target, object: &Arc<Object>) -> Result<ObjectId> {
    let mut head = (target.clone(), object.clone());
    for _ in 0..GENERATIONS_FOLLOWED {
        let Some((kind, namespace, name)) = parent_of(&head.0, &head.1) else { break };
        let parent = read_as(active, cluster, &kind, namespace, name).await?;
        let Some(parent) = parent.filter(|(target, it)| active.rule_for(&target.resource, it).is_some()) else { break };
        head = parent;
    }
    Ok(ObjectId::of(&head.1.uid))
}

/// Reads an object in the API version that the program reconciles its kind in, if it does.
async fn read_as(
    program: &Program,
    cluster: &dyn Cluster,
    kind: &Kind,
    namespace: &str,
    name: &str,
) -> Result<Option<(Target, Arc<Object>)>> {
    let rule = program.plugin.spec.reconciles.iter().find(|rule| rule.any_version() == *kind);
    let Some(kind) = rule.and_then(|rule| Kind::parse(&rule.api_version, &rule.kind).ok()) else { return Ok(None) };
    let Some(resource) = cluster.resource(&kind).await? else { return Ok(None) };
    let target = resource.target(namespace, name);
    let object = cluster.get(&target).await.with_context(|| format!("cannot read {target}"))?;
    Ok(object.map(|object| (target, object)))
}
