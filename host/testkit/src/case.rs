//! The test-case format. It is public: a key may be added, but none may change its meaning.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;
use tenon_core::manifest;

/// One YAML document.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    #[serde(skip)]
    pub file: PathBuf,
    pub name: Spanned<String>,
    /// Of objects and references that name none.
    #[serde(default = "default_namespace")]
    pub namespace: String,
    #[serde(default = "default_time")]
    pub now: Timestamp,
    /// Another Plugin than that of `plugin.yaml`: a file, or the object itself.
    pub plugin: Option<Value>,
    /// A merge patch to the Plugin's `spec.config`.
    pub config: Option<Value>,
    /// Added to the Plugin's.
    #[serde(default)]
    pub grants: Vec<Value>,
    /// Kinds whose CRD is not installed.
    #[serde(default)]
    pub unserved: Vec<String>,
    /// Objects, and files of objects.
    #[serde(default)]
    pub given: Vec<Spanned<Value>>,
    pub steps: Vec<Spanned<Step>>,
}

/// Changes something, reconciles until all is settled, and then checks.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub name: Option<String>,

    pub advance: Option<String>,
    pub config: Option<Value>,
    pub delete: Vec<String>,
    pub apply: Vec<Spanned<Value>>,
    pub patch: BTreeMap<String, Value>,

    pub outcome: BTreeMap<String, Spanned<Value>>,
    pub expect: BTreeMap<String, Spanned<Value>>,
    pub absent: Vec<String>,
    pub changed: Vec<String>,
    pub unchanged: Vec<String>,
    pub events: Option<Spanned<Value>>,
    pub writes: Option<usize>,
    /// A file that holds every object that the step leaves changed. `--update` writes it.
    pub snapshot: Option<PathBuf>,
}

impl Step {
    pub fn changes_cluster(&self) -> bool {
        self.config.is_some() || !self.delete.is_empty() || !self.apply.is_empty() || !self.patch.is_empty()
    }

    pub fn checks_something(&self) -> bool {
        let named =
            self.outcome.len() + self.expect.len() + self.absent.len() + self.changed.len() + self.unchanged.len();
        named > 0 || self.events.is_some() || self.writes.is_some() || self.snapshot.is_some()
    }
}

fn default_namespace() -> String {
    "default".into()
}

fn default_time() -> Timestamp {
    Timestamp::constant(1_893_456_000, 0)
}

pub fn read_text(file: &Path) -> Result<String> {
    use std::io::Read;
    let mut bytes = Vec::new();
    let opened = if file == Path::new("-") { std::fs::File::open("/dev/stdin") } else { std::fs::File::open(file) };
    let read = opened.and_then(|opened| opened.take(manifest::MAX_FILE as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", file.display()))?;
    manifest::decode(&bytes).map_err(anyhow::Error::msg).with_context(|| file.display().to_string())
}

/// The YAML and JSON files directly in a folder, by name. None if there is no such folder.
pub(crate) fn data_files(folder: &Path) -> Vec<PathBuf> {
    let is_data = |file: &PathBuf| {
        file.extension().is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known))
    };
    let mut files: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).filter(is_data).collect();
    files.sort();
    files
}

/// A folder stands for its files, as with kubectl.
pub fn read_objects(file: &Path) -> Result<Vec<Value>> {
    if file.is_dir() {
        return Ok(data_files(file).iter().map(|file| read_objects(file)).collect::<Result<Vec<_>>>()?.concat());
    }
    manifest::objects(&read_text(file)?).map_err(anyhow::Error::msg).with_context(|| file.display().to_string())
}

impl Case {
    pub fn read_all(file: &Path) -> Result<Vec<Self>> {
        Self::parse_all(&read_text(file)?, file)
    }

    pub fn parse_all(text: &str, file: &Path) -> Result<Vec<Self>> {
        let cases: Vec<Self> =
            manifest::documents(text).map_err(anyhow::Error::msg).with_context(|| file.display().to_string())?;
        Ok(cases.into_iter().map(|case| Self { file: file.into(), ..case }).collect())
    }

    /// `FILE:LINE`.
    pub fn place<T>(&self, of: &Spanned<T>) -> String {
        format!("{}:{}", self.file.display(), of.referenced.line())
    }

    pub fn beside(&self, file: &Path) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(file)
    }

    /// Each object of `given` or `apply`, with the place where it was named.
    pub fn objects(&self, entries: &[Spanned<Value>]) -> Result<Vec<(String, Value)>> {
        let mut objects = Vec::new();
        for entry in entries {
            let found = match &entry.value {
                Value::String(file) => read_objects(&self.beside(Path::new(file))),
                object => manifest::unwrap_lists(vec![object.clone()]).map_err(anyhow::Error::msg),
            };
            objects.extend(
                found.with_context(|| self.place(entry))?.into_iter().map(|object| (self.place(entry), object)),
            );
        }
        objects.sort_by_key(|(_, object)| crate::stage::turn_of(object));
        Ok(objects)
    }

    /// Refuses a snapshot that `--update` would write over something else, or that would be read as a case or a CRD.
    pub(crate) fn check_snapshots(cases: &[Self]) -> Result<()> {
        let inputs = cases.iter().flat_map(|case| {
            let entries = case.given.iter().chain(case.steps.iter().flat_map(|step| &step.value.apply));
            entries.filter_map(|entry| Some(case.beside(entry.value.as_str()?.as_ref())))
        });
        let mut taken: HashSet<_> = inputs.collect();
        for (case, step) in cases.iter().flat_map(|case| case.steps.iter().map(move |step| (case, step))) {
            let Some(file) = &step.value.snapshot else { continue };
            let parts: Vec<_> = file.components().filter(|part| *part != Component::CurDir).collect();
            let is_apart = parts.len() > 1
                && parts[0].as_os_str() != "crds"
                && parts.iter().all(|part| matches!(part, Component::Normal(_)));
            ensure!(
                is_apart && taken.insert(case.beside(file)),
                "{}: a snapshot needs a file of its own in a folder below tests/, such as snapshots/NAME.yaml",
                case.place(step)
            );
        }
        Ok(())
    }
}
