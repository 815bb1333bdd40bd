//! Plays one case, step by step.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use serde_saphyr::Spanned;
use tenon_core::{Plugin, Reason, json, units};
use tenon_engine::{Cluster, Program};
use tenon_sandbox::Module;

use crate::case::{Case, Step, read_plugin};
use crate::checks;
use crate::expect::StepCheck;
use crate::kinds::is_crd;
use crate::map_order::{self, When};
use crate::memory::MemoryCluster;
use crate::order::put_parents_first;
use crate::stage::{Injection, Stage};
use crate::transcript::Transcript;
use crate::unexpected::Expected;

const HOST_NAMESPACE: &str = "tenon-system";

/// What all the cases of one plugin share.
#[derive(Clone, Copy)]
pub struct PluginUnderTest<'a> {
    /// The Plugin object for cases that name no other.
    pub manifest: &'a Value,
    /// The CRDs that are installed before a case begins.
    pub crds: &'a [Value],
    /// The compiled plugin.
    pub module: &'a Arc<Module>,
    /// Whether snapshot files are written rather than compared.
    pub update: bool,
    /// Whether the module was built from Go.
    pub is_go: bool,
}

impl PluginUnderTest<'_> {
    /// Pairs the module with a Plugin object.
    pub fn program(&self, manifest: &Value) -> Result<Arc<Program>> {
        let program = Plugin::from_manifest(manifest)
            .and_then(|plugin| Program::new(plugin, Some(self.module.clone()), HOST_NAMESPACE));
        program.map(Arc::new).map_err(anyhow::Error::msg)
    }
}

/// How a case went. Step 0 is its set-up: the objects in `given`, and any runs before the first step.
#[derive(Default)]
pub struct Played {
    /// What each step that passed came to. So the length is the number of the step that failed, if one did.
    pub steps: Vec<Value>,
    /// Why that step failed.
    pub failure: Option<anyhow::Error>,
    /// Whether the plugin trapped in that step.
    pub has_trapped: bool,
    /// What the plugin printed.
    pub transcript: Transcript,
}

/// One case while it is being played.
struct Play<'a> {
    plugin: PluginUnderTest<'a>,
    case: &'a Case,
    manifest: Value,
    stage: Stage,
    /// The cluster, if it is in memory. Only then can it be copied, which the check of crashes needs.
    memory: Option<Arc<MemoryCluster>>,
    expected: Expected,
}

/// Plays a case on `cluster`, or else in memory. It stops before the step with the number `end`, which is at least 1.
pub async fn play(plugin: PluginUnderTest<'_>, case: &Case, cluster: Option<Arc<dyn Cluster>>, end: usize) -> Played {
    let mut played = Played::default();
    let playing = async { Play::begin(plugin, case, cluster).await?.steps(end, &mut played).await };
    let failure = playing.await.err();
    Played { has_trapped: played.has_trapped && failure.is_some(), failure, ..played }
}

impl<'a> Play<'a> {
    async fn begin(plugin: PluginUnderTest<'a>, case: &'a Case, cluster: Option<Arc<dyn Cluster>>) -> Result<Self> {
        let here = || case.place(&case.name);
        ensure!(
            case.steps.iter().any(|step| step.value.checks_something()),
            "{}: the case checks nothing: add expect or outcome to a step",
            here()
        );
        let mut given = case.objects(&case.given)?;
        if cluster.is_some() {
            put_parents_first(&mut given);
        }
        let kinds = case.kinds(plugin.crds, &given)?;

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
        change_endpoints(&stage, case, &case.endpoints)?;
        Ok(Self { plugin, case, manifest, stage, memory, expected: Expected::default() })
    }

    async fn steps(&mut self, end: usize, played: &mut Played) -> Result<()> {
        let (case, nothing) = (self.case, Step::default());
        let Some(first) = case.steps.first().map(|step| &step.value) else { return Ok(()) };
        if first.changes_cluster() || first.advance.is_some() || first.endpoints.is_some() {
            // These runs have no step of their own, so the first step may say that they fail.
            self.noted_step(0, &nothing, first, played).await?;
        } else {
            played.steps.push(Value::Null);
        }
        for (number, step) in (1..end).zip(&case.steps) {
            self.noted_step(number, &step.value, &step.value, played).await?;
        }
        Ok(())
    }

    /// Plays a step, and adds what it printed and how it went to `played`.
    async fn noted_step(&mut self, number: usize, step: &Step, excuses: &Step, played: &mut Played) -> Result<()> {
        *self.stage.journal.lock() = Default::default();
        let result = self.step(step, excuses).await;
        let journal = self.stage.journal.lock();
        for (about, output) in &journal.printed {
            let object = self.stage.kinds.reference_to(about, &self.case.namespace);
            played.transcript.add(&format!("{object}, {}", self.case.title_of_step(number)), output);
        }
        played.has_trapped = journal.crashes.iter().any(|(_, verdict)| verdict.host_reason() == Some(Reason::Trapped));
        played.steps.push(result.with_context(|| self.case.place_of_step(number))?);
        Ok(())
    }

    /// Returns what the step came to. A run may fail if `excuses` expects that.
    async fn step(&mut self, step: &Step, excuses: &Step) -> Result<Value> {
        self.change(step).await?;
        let Self { case, plugin, stage, memory, expected, .. } = self;
        let injections = step.fail.iter().map(|failure| Injection::new(failure, &stage.kinds, &case.namespace));
        stage.journal.lock().injections = injections.collect::<Result<_>>()?;
        let before = stage.snapshot().await?;
        let unsettled = memory.as_ref().map(|memory| (memory.fork(), stage.services.fork()));
        let only_timers = step.advance.is_some() && !step.changes_cluster();
        let checks_map_order = plugin.is_go && memory.is_some() && step.fail.is_empty();
        if checks_map_order {
            map_order::plans_do_not_vary(stage, plugin.module, When::BeforeRuns).await?;
        }
        let settling = stage.settle(only_timers).await;
        // This comes first, because map order can be why the plugin does not settle, or why an expectation fails.
        if checks_map_order && !stage.journal.lock().is_disturbed() {
            map_order::plans_do_not_vary(stage, plugin.module, When::AfterRuns).await?;
        }
        settling?;

        let after = stage.snapshot().await?;
        let check =
            StepCheck { case, stage, before: &before, after: &after, update: plugin.update, is_real: memory.is_none() };
        let failures = [expected.surprises(case, excuses, stage, &after)?, check.failures(step).await?].concat();
        if !failures.is_empty() {
            bail!("\n{}", failures.join("\n").trim_end());
        }
        // A host that meets none of the step's failures would rightly end elsewhere.
        if !stage.journal.lock().is_disturbed() {
            let settled = memory.as_ref().map_or(stage.cluster.clone(), |memory| Arc::new(memory.fork()));
            checks::settled_run_writes_nothing(stage, settled).await?;
            if let (Some(unsettled), Some(settled)) = (&unsettled, memory) {
                checks::any_write_may_be_the_last(stage, unsettled, settled, &after).await?;
            }
        }
        Ok(check.result())
    }

    async fn change(&mut self, step: &Step) -> Result<()> {
        let Self { plugin, case, manifest, stage, memory, .. } = self;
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
        change_endpoints(stage, case, &step.endpoints)
    }
}

fn change_endpoints(stage: &Stage, case: &Case, endpoints: &Option<Spanned<Value>>) -> Result<()> {
    let Some(endpoints) = endpoints else { return Ok(()) };
    stage.services.change(&endpoints.value, &stage.program.plugin).with_context(|| case.place(endpoints))
}
