//! Plays one case, step by step.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tenon_core::{Plugin, json, units};
use tenon_engine::{Cluster, Program};
use tenon_sandbox::Module;

use crate::case::{Case, Step, read_plugin};
use crate::checks;
use crate::expect::StepCheck;
use crate::kinds::{Kinds, is_crd};
use crate::memory::MemoryCluster;
use crate::stage::Stage;

const HOST_NAMESPACE: &str = "tenon-system";

/// What all the cases of one plugin share.
pub struct PluginUnderTest<'a> {
    /// The Plugin object for cases that name no other.
    pub manifest: &'a Value,
    /// The CRDs that are installed before a case begins.
    pub crds: &'a [Value],
    /// The compiled plugin.
    pub module: &'a Arc<Module>,
    /// Whether snapshot files are written rather than compared.
    pub update: bool,
}

impl PluginUnderTest<'_> {
    /// Pairs the module with a Plugin object.
    pub fn program(&self, manifest: &Value) -> Result<Arc<Program>> {
        let program = Plugin::from_manifest(manifest)
            .and_then(|plugin| Program::new(plugin, Some(self.module.clone()), HOST_NAMESPACE));
        program.map(Arc::new).map_err(anyhow::Error::msg)
    }
}

/// One case while it is being played.
struct Play<'a> {
    plugin: PluginUnderTest<'a>,
    case: &'a Case,
    manifest: Value,
    stage: Stage,
    /// The cluster, if it is in memory. Only then can it be copied, which the automatic checks need.
    memory: Option<Arc<MemoryCluster>>,
}

/// Plays a case on `cluster`, or else in memory. An error is the case's failure.
pub async fn play(plugin: PluginUnderTest<'_>, case: &Case, cluster: Option<Arc<dyn Cluster>>) -> Result<()> {
    let here = || case.place(&case.name);
    ensure!(
        case.steps.iter().any(|step| step.value.checks_something()),
        "{}: the case checks nothing: add expect or outcome to a step",
        here()
    );
    let given = case.objects(&case.given)?;
    let mut kinds =
        Kinds::new(plugin.crds.iter().chain(given.iter().map(|(_, object)| object).filter(|object| is_crd(object))));
    case.unserved.iter().try_for_each(|kind| kinds.remove(kind)).with_context(here)?;

    let mut manifest = match &case.plugin {
        Some(Value::String(file)) => read_plugin(&case.beside(file.as_ref()))?,
        stated => stated.as_ref().unwrap_or(plugin.manifest).clone(),
    };
    let grants = [json::items(&manifest["spec"]["grants"]), &case.grants].concat();
    json::merge(
        &mut manifest,
        &json!({"spec": {"grants": grants, "config": case.config.as_ref().unwrap_or(&json!({}))}}),
    );

    let in_memory = Arc::new(MemoryCluster::new(kinds.clone()));
    in_memory.set_time(case.now);
    let memory = cluster.is_none().then(|| in_memory.clone());
    let stage =
        Stage::new(cluster.unwrap_or(in_memory), kinds, plugin.program(&manifest).with_context(here)?, case.now);
    for (place, object) in given.into_iter().filter(|(_, object)| !is_crd(object)) {
        stage.put(object, &case.namespace).await.context(place)?;
    }
    Play { plugin, case, manifest, stage, memory }.steps().await
}

impl Play<'_> {
    async fn steps(&mut self) -> Result<()> {
        let case = self.case;
        let opens_with_change =
            case.steps.first().is_some_and(|step| step.value.changes_cluster() || step.value.advance.is_some());
        if opens_with_change {
            self.step(&Step::default())
                .await
                .with_context(|| format!("{}: before the first step", case.place(&case.name)))?;
        }
        for (index, step) in case.steps.iter().enumerate() {
            let name = step.value.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
            self.step(&step.value).await.with_context(|| format!("{}: step {}{name}", case.place(step), index + 1))?;
        }
        Ok(())
    }

    async fn step(&mut self, step: &Step) -> Result<()> {
        self.change(step).await?;
        *self.stage.journal.lock() = Default::default();
        let before = self.stage.snapshot().await?;
        let unsettled = self.memory.as_ref().map(|memory| memory.fork());
        let only_timers = step.advance.is_some() && !step.changes_cluster();
        self.stage.settle(only_timers).await?;

        let failures = StepCheck { case: self.case, stage: &self.stage, before: &before, update: self.plugin.update }
            .failures(step)
            .await?;
        if !failures.is_empty() {
            bail!("\n{}", failures.join("\n").trim_end());
        }
        if let (Some(settled), Some(unsettled)) = (&self.memory, unsettled) {
            checks::settled_run_writes_nothing(&self.stage, settled).await?;
            checks::any_write_may_be_the_last(&self.stage, &unsettled).await?;
        }
        Ok(())
    }

    async fn change(&mut self, step: &Step) -> Result<()> {
        let Self { plugin, case, manifest, stage, memory } = self;
        if let Some(span) = &step.advance {
            stage.now = stage.now.checked_add(units::duration(span).map_err(anyhow::Error::msg)?)?;
            memory.iter().for_each(|memory| memory.set_time(stage.now));
        }
        if let Some(config) = &step.config {
            json::merge(manifest, &json!({"spec": {"config": config}}));
            stage.program = plugin.program(manifest)?;
        }
        for reference in &step.delete {
            let target = stage.kinds.parse_reference(reference, &case.namespace)?;
            stage.delete(&target).await?;
            stage.verdicts.remove(&target);
        }
        for (place, object) in case.objects(&step.apply)? {
            stage.put(object, &case.namespace).await.context(place)?;
        }
        for (reference, patch) in &step.patch {
            stage.patch(&stage.kinds.parse_reference(reference, &case.namespace)?, patch).await?;
        }
        Ok(())
    }
}
