//! A plugin's folder: its module, its Plugin object, the CRDs that it needs, and its cases.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde_json::Value;
use tenon_engine::{Cluster, describe};
use tenon_sandbox::{Compiler, Module, Sandbox, Wasm};
use tokio::sync::oneshot;

use crate::case::{Case, data_files, read_objects, read_plugin};
use crate::kinds::{Kinds, creation_order, is_crd};
use crate::memory::MemoryCluster;
use crate::play::{self, PluginUnderTest};
use crate::report::{CaseResult, Report};
use crate::stage::Stage;

/// The most cases that run at once, however many processors there are.
const MAX_THREADS: usize = 8;
/// A case gets as much stack as on a program's main thread.
const STACK_BYTES: usize = 8 << 20;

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
}

/// Reads the CRDs of the nearest `crds/` in or above the folder, and then those of `tests/crds/`.
pub fn read_crds(folder: &Path) -> Result<Vec<Value>> {
    let absolute = folder.canonicalize()?;
    let nearest = absolute.ancestors().map(|above| above.join("crds")).find(|crds| crds.is_dir());
    let mut crds = Vec::new();
    for file in nearest.into_iter().chain([folder.join("tests/crds")]).flat_map(|folder| data_files(&folder)) {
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
        let file = module.map_or_else(|| Self::build(folder), |file| Ok(file.into()))?;
        let sandbox = Sandbox::new(Compiler::InProcess, tenon_sandbox::user_cache().as_deref())?;
        let module =
            sandbox.load(Wasm::read(&file)?).await.with_context(|| format!("{} cannot be run", file.display()))?;
        Ok(Self { folder: folder.into(), module_file: file, manifest, crds, update: false, module: module.into() })
    }

    /// Builds the plugin in `folder`, and returns the component's path.
    pub fn build(folder: &Path) -> Result<PathBuf> {
        tenon_builder::build(folder)
    }

    fn under_test(&self) -> PluginUnderTest<'_> {
        PluginUnderTest { manifest: &self.manifest, crds: &self.crds, module: &self.module, update: self.update }
    }

    /// Plays a case in memory, or on `cluster`, which must already serve the case's kinds. An error is the case's
    /// failure.
    pub async fn play(&self, case: &Case, cluster: Option<Arc<dyn Cluster>>) -> Result<()> {
        play::play(self.under_test(), case, cluster).await
    }

    /// Reads the cases in `tests/`.
    pub fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for file in data_files(&self.folder.join("tests")) {
            cases.extend(Case::read_all(&file)?);
        }
        Case::check_snapshots(&cases).map(|()| cases)
    }

    /// Runs the cases whose name or file name contains `filter`. They run side by side, and `progress` gets their
    /// results in the order of the files.
    pub async fn test(&self, filter: &str, mut progress: impl FnMut(&CaseResult)) -> Result<Report> {
        let mut cases = self.cases()?;
        ensure!(!cases.is_empty(), "{} holds no case: write one as a .yaml file", self.folder.join("tests").display());
        cases.retain(|case| {
            case.name.value.contains(filter)
                || case.file.file_name().is_some_and(|name| name.to_string_lossy().contains(filter))
        });
        ensure!(!cases.is_empty(), "no case's name or file contains {filter:?}");
        let mut results = Vec::new();
        for pending in self.start(cases)? {
            let result = pending.await.context("a case panicked: see the message above")?;
            progress(&result);
            results.push(result);
        }
        Ok(Report(results))
    }

    /// Starts to play the cases on one thread for each processor. Returns a receiver for each result, in order.
    fn start(&self, cases: Vec<Case>) -> Result<Vec<oneshot::Receiver<CaseResult>>> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(cases.len());
        let (senders, receivers): (Vec<_>, Vec<_>) = cases.iter().map(|_| oneshot::channel()).unzip();
        let queue = Arc::new(Mutex::new(cases.into_iter().zip(senders)));
        for _ in 0..threads {
            let (project, queue) = (self.clone(), queue.clone());
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            std::thread::Builder::new().name("cases".into()).stack_size(STACK_BYTES).spawn(move || {
                for (case, sender) in std::iter::from_fn(|| queue.lock().next()) {
                    if sender.send(runtime.block_on(project.result_of(case))).is_err() {
                        // The caller no longer waits for the results.
                        return;
                    }
                }
            })?;
        }
        Ok(receivers)
    }

    async fn result_of(&self, case: Case) -> CaseResult {
        let started = Instant::now();
        let failure = self.play(&case, None).await.err().map(|error| format!("{error:#}"));
        CaseResult { name: case.name.value, file: case.file, time: started.elapsed(), failure }
    }

    /// Returns one run's plan for each of these objects that the plugin reconciles. Nothing is written in between.
    pub async fn render(&self, mut objects: Vec<Value>, namespace: &str) -> Result<Vec<Value>> {
        objects.sort_by_key(creation_order);
        let kinds = Kinds::new(self.crds.iter().chain(objects.iter().filter(|object| is_crd(object))));
        let (cluster, now) = (MemoryCluster::new(kinds.clone()), jiff::Timestamp::now());
        cluster.set_time(now);
        let mut stage = Stage::new(Arc::new(cluster), kinds, self.under_test().program(&self.manifest)?, now);
        for object in objects
            .into_iter()
            .filter(|object| !is_crd(object) && object["apiVersion"] != tenon_core::spec::API_VERSION)
        {
            stage.put(object, namespace).await?;
        }
        let mut plans = Vec::new();
        for target in stage.parents().await? {
            if let Some(run) = stage
                .prepare(&target)
                .await?
                .filter(|run| run.program.rule_for(&target.resource, &run.parent).is_some())
            {
                plans.push(describe::proposal(&target, &run.propose(&self.module).await, false));
            }
        }
        if plans.is_empty() {
            let kinds: Vec<_> = stage.program.plugin.spec.reconciles.iter().map(|rule| rule.kind.as_str()).collect();
            bail!("the files hold no {} that the plugin reconciles: add one", kinds.join(" or "));
        }
        Ok(plans)
    }
}
