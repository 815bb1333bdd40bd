//! A plugin's folder: its module, its Plugin object, the CRDs that it needs, and its cases.

mod python;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tenon_core::Plugin;
use tenon_engine::{Program, describe};
use tenon_sandbox::{Compiler, Module, Sandbox, Wasm};

use crate::cargo;
use crate::case::{Case, data_files, read_objects};
use crate::kinds::{Kinds, is_crd};
use crate::memory::MemoryCluster;
use crate::report::{CaseResult, Report};
use crate::stage::{Stage, turn_of};

const HOST_NAMESPACE: &str = "tenon-system";

pub struct Project {
    pub folder: PathBuf,
    pub module_file: PathBuf,
    pub manifest: Value,
    pub crds: Vec<Value>,
    /// Whether `snapshot` files are written rather than compared.
    pub update: bool,
    module: Arc<Module>,
}

pub(crate) fn read_plugin(file: &Path) -> Result<Value> {
    let found = read_objects(file)?.into_iter().find(|object| object["kind"] == "Plugin");
    let manifest = found.with_context(|| format!("{} holds no object of kind Plugin", file.display()))?;
    Plugin::from_manifest(&manifest).map_err(anyhow::Error::msg).with_context(|| file.display().to_string())?;
    Ok(manifest)
}

/// Those of the nearest `crds/` in or above the folder, and then those of `tests/crds/`.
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
    /// Builds the plugin unless `module` names a component.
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

    /// Gives the component's path.
    pub fn build(folder: &Path) -> Result<PathBuf> {
        if python::is_plugin(folder) {
            return python::build(folder);
        }
        ensure!(
            folder.join("Cargo.toml").exists(),
            "{} has no Cargo.toml or app.py: build the plugin yourself, and pass --module FILE",
            folder.display()
        );
        let built = cargo::build(folder, &[]).map_err(anyhow::Error::msg)?.pop();
        built.context("the build made no component: add crate-type = [\"cdylib\"] under [lib] in Cargo.toml")
    }

    pub(crate) fn program(&self, manifest: &Value) -> Result<Arc<Program>> {
        let program = Plugin::from_manifest(manifest)
            .and_then(|plugin| Program::new(plugin, Some(self.module.clone()), HOST_NAMESPACE));
        program.map(Arc::new).map_err(anyhow::Error::msg)
    }

    /// Those in `tests/`.
    pub fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for file in data_files(&self.folder.join("tests")) {
            cases.extend(Case::read_all(&file)?);
        }
        Case::check_snapshots(&cases).map(|()| cases)
    }

    /// Runs the cases whose name or file name contains `filter`.
    pub async fn test(&self, filter: &str, mut progress: impl FnMut(&CaseResult)) -> Result<Report> {
        let mut cases = self.cases()?;
        ensure!(!cases.is_empty(), "{} holds no case: write one as a .yaml file", self.folder.join("tests").display());
        cases.retain(|case| {
            case.name.value.contains(filter)
                || case.file.file_name().is_some_and(|name| name.to_string_lossy().contains(filter))
        });
        ensure!(!cases.is_empty(), "no case's name or file contains {filter:?}");
        let mut results = Vec::new();
        for case in cases {
            let started = Instant::now();
            let failure = self.play(&case, None).await.err().map(|error| format!("{error:#}"));
            let result = CaseResult { name: case.name.value, file: case.file, time: started.elapsed(), failure };
            progress(&result);
            results.push(result);
        }
        Ok(Report(results))
    }

    /// One run's plan for each of these objects that the plugin reconciles. Nothing is written in between.
    pub async fn render(&self, mut objects: Vec<Value>, namespace: &str) -> Result<Vec<Value>> {
        objects.sort_by_key(turn_of);
        let kinds = Kinds::new(self.crds.iter().chain(objects.iter().filter(|object| is_crd(object))));
        let (cluster, now) = (MemoryCluster::new(kinds.clone()), jiff::Timestamp::now());
        cluster.set_time(now);
        let mut stage = Stage::new(Arc::new(cluster), kinds, self.program(&self.manifest)?, now);
        for object in objects
            .into_iter()
            .filter(|object| !is_crd(object) && object["apiVersion"] != tenon_core::plugin::API_VERSION)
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
