//! A plugin's folder: its module, its Plugin object, the CRDs that it needs, and its cases.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tenon_core::Reason;
use tenon_engine::{Cluster, describe};
use tenon_sandbox::{Compiler, Module, Sandbox, Wasm};

use crate::case::{Case, data_files, read_objects, read_plugin};
use crate::kinds::{Kinds, creation_order, is_crd};
use crate::memory::MemoryCluster;
use crate::parallel;
use crate::play::{self, PluginUnderTest};
use crate::real::{self, Comparison};
use crate::report::{CaseDetails, CaseResult, DetailedReport, Report};
use crate::stage::Stage;

/// A plugin that is built and loaded, and ready to run its cases.
#[derive(Clone)]
pub struct Project {
    /// The folder with its `plugin.yaml`.
    pub folder: PathBuf,
    /// The component that was loaded.
    pub module_file: PathBuf,
    /// The Plugin object of `plugin.yaml`.
    pub manifest: Value,
    /// The CRDs that [`read_crds`] found for it.
    pub crds: Vec<Value>,
    /// Whether `snapshot` files are written rather than compared.
    pub update: bool,
    module: Arc<Module>,
    /// Whether the module was built from the folder, rather than named.
    is_built_here: bool,
    is_go: bool,
}

fn nearest_crds(folder: &Path) -> Result<Option<PathBuf>> {
    Ok(folder.canonicalize()?.ancestors().map(|above| above.join("crds")).find(|crds| crds.is_dir()))
}

/// Reads the CRDs of the nearest `crds/` in or above the folder, and then those of `tests/crds/`.
pub fn read_crds(folder: &Path) -> Result<Vec<Value>> {
    Ok([read_shipped_crds(folder)?, crds_in(&folder.join("tests/crds"))?].concat())
}

/// Reads the CRDs of the nearest `crds/` in or above the folder, without the stand-ins that only cases use.
pub fn read_shipped_crds(folder: &Path) -> Result<Vec<Value>> {
    nearest_crds(folder)?.map_or(Ok(Vec::new()), |crds| crds_in(&crds))
}

fn crds_in(folder: &Path) -> Result<Vec<Value>> {
    let mut crds = Vec::new();
    for file in data_files(folder) {
        if file.file_stem().is_none_or(|stem| stem != "kustomization") {
            crds.extend(read_objects(&file)?.into_iter().filter(is_crd));
        }
    }
    Ok(crds)
}

impl Project {
    /// Loads the plugin in `folder`, and builds it first unless `module` names a component.
    pub async fn open(folder: &Path, module: Option<&Path>) -> Result<Self> {
        let file = folder.join("plugin.yaml");
        ensure!(file.exists(), "{} has no plugin.yaml: name a plugin's folder", folder.display());
        let (manifest, crds) = (read_plugin(&file)?, read_crds(folder)?);
        let is_built_here = module.is_none();
        let file = module.map_or_else(|| Self::build(folder), |file| Ok(file.into()))?;
        let sandbox = Sandbox::new(Compiler::InProcess, tenon_sandbox::user_cache().as_deref())?;
        let wasm = Wasm::read(&file)?;
        let is_go = wasm.custom_sections(tenon_builder::GO_SECTION).is_ok_and(|marks| !marks.is_empty());
        let module = sandbox.load(wasm).await.with_context(|| format!("{} cannot be run", file.display()))?;
        Ok(Self {
            folder: folder.into(),
            module_file: file,
            manifest,
            crds,
            update: false,
            module: module.into(),
            is_built_here,
            is_go,
        })
    }

    /// Builds the plugin in `folder`, and returns the component's path.
    pub fn build(folder: &Path) -> Result<PathBuf> {
        tenon_builder::build(folder)
    }

    fn under_test(&self) -> PluginUnderTest<'_> {
        PluginUnderTest {
            manifest: &self.manifest,
            crds: &self.crds,
            module: &self.module,
            update: self.update,
            is_go: self.is_go,
        }
    }

    /// Plays a case in memory, or on `cluster`, which must already serve the case's kinds. An error is the case's
    /// failure.
    pub async fn play(&self, case: &Case, cluster: Option<Arc<dyn Cluster>>) -> Result<()> {
        play::play(self.under_test(), case, cluster, usize::MAX).await.failure.map_or(Ok(()), Err)
    }

    /// The kinds that a case's cluster serves, with their CRDs.
    pub fn kinds_of(&self, case: &Case) -> Result<Kinds> {
        case.kinds(&self.crds, &case.objects(&case.given)?)
    }

    /// Plays a case in memory and then on `server`, which must be empty and serve [`Self::kinds_of`] it. The case
    /// fails if it fails in either place, or if a step's result is not the same in both.
    pub async fn compare(&self, case: &Case, server: Arc<dyn Cluster>) -> Result<CaseDetails> {
        let started = Instant::now();
        let Comparison { failure, shown, unplayed } =
            real::compare(self.under_test(), case, &self.kinds_of(case)?, server).await;
        let (output, has_trapped) = (shown.transcript.text(), shown.has_trapped);
        Ok(CaseDetails { result: result_of(case, started, failure), output, unplayed, has_trapped })
    }

    /// Reads the cases in `tests/`.
    pub fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for file in data_files(&self.folder.join("tests")) {
            cases.extend(Case::read_all(&file)?);
        }
        Case::check_snapshots(&cases).map(|()| cases)
    }

    /// Reads the cases whose name or file name contains `filter`, and fails if there is none.
    pub fn cases_matching(&self, filter: &str) -> Result<Vec<Case>> {
        let mut cases = self.cases()?;
        ensure!(!cases.is_empty(), "{} holds no case: write one as a .yaml file", self.folder.join("tests").display());
        cases.retain(|case| {
            case.name.value.contains(filter)
                || case.file.file_name().is_some_and(|name| name.to_string_lossy().contains(filter))
        });
        ensure!(!cases.is_empty(), "no case's name or file contains {filter:?}");
        Ok(cases)
    }

    /// Runs the cases whose name or file name contains `filter`. They run side by side, and `progress` gets their
    /// results in the order of the files.
    pub async fn test(&self, filter: &str, mut progress: impl FnMut(&CaseResult)) -> Result<Report> {
        Ok(self.run(self.cases_matching(filter)?, |case| progress(&case.result)).await?.into())
    }

    /// Runs these cases as [`Self::test`] does, and keeps what the plugin printed in each.
    pub async fn run(&self, cases: Vec<Case>, mut progress: impl FnMut(&CaseDetails)) -> Result<DetailedReport> {
        let project = self.clone();
        let pending = parallel::start(cases, async move |case: Case| (project.details_of(&case).await, case))?;
        let (mut results, mut trapped) = (Vec::new(), Vec::new());
        for pending in pending {
            let (details, case) = pending.await.context("a case panicked: see the message above")?;
            progress(&details);
            trapped.extend(details.has_trapped.then_some((results.len(), case)));
            results.push(details);
        }
        if !trapped.is_empty()
            && let Some(debugging) = self.for_debugging().await
        {
            for (index, case) in trapped {
                results[index].take_backtrace(debugging.details_of(&case).await);
            }
        }
        Ok(DetailedReport(results))
    }

    async fn details_of(&self, case: &Case) -> CaseDetails {
        let started = Instant::now();
        let played = play::play(self.under_test(), case, None, usize::MAX).await;
        let result = result_of(case, started, played.failure.map(|error| format!("{error:#}")));
        CaseDetails { output: played.transcript.text(), has_trapped: played.has_trapped, ..result.into() }
    }

    /// The same plugin with a module whose traps have backtraces. That takes a second build, so it is made only after
    /// a trap. If there can be none, this says why on standard error.
    pub async fn for_debugging(&self) -> Option<Self> {
        let load = async || {
            ensure!(self.is_built_here, "leave out --module, so that the plugin can be built with line numbers");
            let Some(file) = tenon_builder::build_for_debugging(&self.folder)? else { return Ok(None) };
            let sandbox = Sandbox::with_backtraces(tenon_sandbox::user_cache().as_deref())?;
            let module = sandbox.load(Wasm::read(&file)?).await?.into();
            Ok(Some(Self { module, update: false, ..self.clone() }))
        };
        load().await.inspect_err(|error| eprintln!("There is no backtrace: {error:#}")).ok().flatten()
    }

    /// The files and folders that the results depend on, as far as they are known. Some may be outside the folder.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let sources = match self.is_built_here {
            true => tenon_builder::rust::sources_of(&self.module_file),
            false => vec![self.module_file.clone()],
        };
        let cases = self.cases().unwrap_or_default();
        let crds = nearest_crds(&self.folder).ok().flatten();
        sources.into_iter().chain(crds).chain(cases.iter().flat_map(Case::inputs)).collect()
    }

    /// Returns one run's plan for each of these objects that the plugin reconciles. Nothing is written in between.
    pub async fn render(&self, objects: Vec<Value>, namespace: &str) -> Result<Vec<Value>> {
        self.render_with(objects, &serde_json::json!({}), namespace).await
    }

    /// As [`Self::render`], with `endpoints` as in a case to answer the plugin's reads of outside services.
    pub async fn render_with(&self, objects: Vec<Value>, endpoints: &Value, namespace: &str) -> Result<Vec<Value>> {
        let plans = self.plans(objects.clone(), endpoints, namespace).await?;
        let has_trapped = |plan: &Value| plan["outcome"] == "error" && plan["reason"] == Reason::Trapped.to_string();
        if plans.iter().any(has_trapped)
            && let Some(debugging) = self.for_debugging().await
        {
            return debugging.plans(objects, endpoints, namespace).await;
        }
        Ok(plans)
    }

    async fn plans(&self, mut objects: Vec<Value>, endpoints: &Value, namespace: &str) -> Result<Vec<Value>> {
        objects.sort_by_key(creation_order);
        let kinds = Kinds::new(self.crds.iter().chain(objects.iter().filter(|object| is_crd(object))));
        let (cluster, now) = (MemoryCluster::new(kinds.clone()), jiff::Timestamp::now());
        cluster.set_time(now);
        let mut stage = Stage::new(Arc::new(cluster), kinds, self.under_test().program(&self.manifest)?, now);
        stage.services.change(endpoints, &stage.program.plugin)?;
        for object in objects
            .into_iter()
            .filter(|object| !is_crd(object) && object["apiVersion"] != tenon_core::spec::API_VERSION)
        {
            stage.put(object, namespace).await?;
        }
        let (mut plans, mut advice) = (Vec::new(), "add one".to_owned());
        for target in stage.parents().await? {
            let Some(run) = stage.prepare(&target).await? else { continue };
            if run.program.rule_for(&target.resource, &run.parent).is_some() {
                plans.push(describe::proposal(&target, &run.propose(&self.module).await, false));
            } else if let Some(cause) = run.program.plugin.spec.why_not_selected(&target.resource, &run.parent) {
                advice = format!("for {target}, {cause}");
            }
        }
        if plans.is_empty() {
            let kinds: Vec<_> = stage.program.plugin.spec.reconciles.iter().map(|rule| rule.kind.as_str()).collect();
            bail!("the files hold no {} that the plugin reconciles: {advice}", kinds.join(" or "));
        }
        Ok(plans)
    }
}

fn result_of(case: &Case, started: Instant, failure: Option<String>) -> CaseResult {
    CaseResult { name: case.name.value.clone(), file: case.file.clone(), time: started.elapsed(), failure }
}
