//! Plays one case, step by step.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tenon_core::{json, units};
use tenon_engine::Cluster;

use crate::case::{Case, Step};
use crate::expect::Judge;
use crate::kinds::{Kinds, is_crd};
use crate::memory::MemoryCluster;
use crate::stage::Stage;
use crate::{Project, checks};

struct Play<'a> {
    project: &'a Project,
    case: &'a Case,
    manifest: Value,
    stage: Stage,
    /// Only a cluster in memory can be copied, as the further checks need.
    memory: Option<Arc<MemoryCluster>>,
}

impl Project {
    /// Plays a case in memory, or on `cluster`, which must already serve the case's kinds. An error is the case's failure.
    pub async fn play(&self, case: &Case, cluster: Option<Arc<dyn Cluster>>) -> Result<()> {
        let here = || case.place(&case.name);
        ensure!(
            case.steps.iter().any(|step| step.value.checks_something()),
            "{}: the case checks nothing: add expect or outcome to a step",
            here()
        );
        let given = case.objects(&case.given)?;
        let mut kinds =
            Kinds::new(self.crds.iter().chain(given.iter().map(|(_, object)| object).filter(|object| is_crd(object))));
        case.unserved.iter().try_for_each(|kind| kinds.remove(kind)).with_context(here)?;

        let mut manifest = match &case.plugin {
            Some(Value::String(file)) => crate::project::read_plugin(&case.beside(file.as_ref()))?,
            stated => stated.as_ref().unwrap_or(&self.manifest).clone(),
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
            Stage::new(cluster.unwrap_or(in_memory), kinds, self.program(&manifest).with_context(here)?, case.now);
        for (place, object) in given.into_iter().filter(|(_, object)| !is_crd(object)) {
            stage.put(object, &case.namespace).await.context(place)?;
        }
        Play { project: self, case, manifest, stage, memory }.steps().await
    }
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

        let failures = Judge { case: self.case, stage: &self.stage, before: &before, update: self.project.update }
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
        let Self { project, case, manifest, stage, memory } = self;
        if let Some(span) = &step.advance {
            stage.now = stage.now.checked_add(units::duration(span).map_err(anyhow::Error::msg)?)?;
            memory.iter().for_each(|memory| memory.set_time(stage.now));
        }
        if let Some(config) = &step.config {
            json::merge(manifest, &json!({"spec": {"config": config}}));
            stage.program = project.program(manifest)?;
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
