//! The test-case format. It is public: a key may be added, but none may change its meaning.

use std::collections::{BTreeMap, HashSet};
use std::fs::DirEntry;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_saphyr::Spanned;
use tenon_core::{Plugin, manifest};

use crate::kinds::{Kinds, creation_order, is_crd};
use crate::table::{self, Filled};

/// One test case, which is one YAML document.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The file that the case was read from.
    #[serde(skip)]
    pub file: PathBuf,
    /// The case's name in reports and for `--filter`.
    pub name: Spanned<String>,
    /// The namespace of objects and references that name none.
    #[serde(default = "default_namespace")]
    pub namespace: String,
    /// The time at which the case begins.
    #[serde(default = "default_time")]
    pub now: Timestamp,
    /// A Plugin to use in place of that in `plugin.yaml`: a file name, or the object itself.
    pub plugin: Option<Value>,
    /// A merge patch to the Plugin's `spec.config`.
    pub config: Option<Value>,
    /// Grants that are added to the Plugin's own.
    #[serde(default)]
    pub grants: Vec<Value>,
    /// Kinds whose CRD is not installed.
    #[serde(default)]
    pub unserved: Vec<String>,
    /// The objects that exist when the case begins. An entry may also name a file of objects.
    #[serde(default)]
    pub given: Vec<Spanned<Value>>,
    /// What stands in for each of the Plugin's endpoints, by name: fixed replies and collections.
    pub endpoints: Option<Spanned<Value>>,
    /// What happens and what is expected, in order.
    pub steps: Vec<Spanned<Step>>,
}

/// One step of a case. It changes something, reconciles until the cluster has settled, and then checks.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    /// A label for the step in a failure's message.
    pub name: Option<String>,

    /// A duration by which the clock moves forward.
    pub advance: Option<String>,
    /// A merge patch to the Plugin's `spec.config`.
    pub config: Option<Value>,
    /// References to objects to delete.
    pub delete: Vec<String>,
    /// Objects to create or replace, or files of them.
    pub apply: Vec<Spanned<Value>>,
    /// A merge patch for each referenced object.
    pub patch: BTreeMap<String, Value>,
    /// Changes to what stands in for the endpoints.
    pub endpoints: Option<Spanned<Value>>,
    /// Requests of the host that fail during this step.
    pub fail: Vec<Failure>,

    /// How the latest run of each referenced object must have ended.
    pub outcome: BTreeMap<String, Spanned<Value>>,
    /// What each referenced object must contain, in the notation of [`crate::matching`].
    pub expect: BTreeMap<String, Spanned<Value>>,
    /// References to objects that must not exist.
    pub absent: Vec<String>,
    /// References to objects that the plugin must change in this step.
    pub changed: Vec<String>,
    /// References to objects that the plugin must leave as they are.
    pub unchanged: Vec<String>,
    /// The Events that must be sent in this step.
    pub events: Option<Spanned<Value>>,
    /// The requests that must be sent to outside services in this step.
    pub sends: Option<Spanned<Value>>,
    /// The items that collections must hold, by the endpoint's name and the collection's path.
    pub items: Option<Spanned<Value>>,
    /// The exact number of writes that the plugin must make in this step.
    pub writes: Option<usize>,
    /// A file that holds every object that the step leaves changed. `--update` writes it.
    pub snapshot: Option<PathBuf>,
}

/// Reads or writes that a step makes fail.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Failure {
    /// A reference to the object whose reads fail, or a kind.
    pub read: Option<String>,
    /// A reference to the object whose writes fail, or a kind.
    pub write: Option<String>,
    /// The HTTP status of the refusal.
    pub code: u16,
    /// How many requests fail before they succeed again.
    pub times: Option<usize>,
}

impl Step {
    /// Whether the step changes an object or the config. Moving the clock does not count, nor does `endpoints`.
    pub fn changes_cluster(&self) -> bool {
        self.config.is_some() || !self.delete.is_empty() || !self.apply.is_empty() || !self.patch.is_empty()
    }

    /// Whether the step states any expectation.
    pub fn checks_something(&self) -> bool {
        let named =
            self.outcome.len() + self.expect.len() + self.absent.len() + self.changed.len() + self.unchanged.len();
        let lists = [&self.events, &self.sends, &self.items];
        named > 0 || lists.iter().any(|list| list.is_some()) || self.writes.is_some() || self.snapshot.is_some()
    }
}

fn default_namespace() -> String {
    "default".into()
}

fn default_time() -> Timestamp {
    Timestamp::constant(1_893_456_000, 0)
}

/// Reads a text file of bounded size. `-` is standard input.
pub fn read_text(file: &Path) -> Result<String> {
    use std::io::Read;
    let mut bytes = Vec::new();
    let opened = if file == Path::new("-") { std::fs::File::open("/dev/stdin") } else { std::fs::File::open(file) };
    let read = opened.and_then(|opened| opened.take(manifest::MAX_FILE as u64 + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", file.display()))?;
    manifest::decode(&bytes).map_err(anyhow::Error::msg).with_context(|| file.display().to_string())
}

/// Lists the YAML and JSON files directly in a folder, sorted by name. A missing folder has none.
pub(crate) fn data_files(folder: &Path) -> Vec<PathBuf> {
    let is_data = |file: &PathBuf| {
        file.extension()
            .is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)))
    };
    // Emacs keeps a lock beside a file that is being edited, and macOS may keep a file's attributes there.
    let is_companion =
        |entry: &DirEntry| [".#", "._"].iter().any(|it| entry.file_name().to_string_lossy().starts_with(it));
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| !is_companion(entry));
    let mut files: Vec<_> = entries.map(|entry| entry.path()).filter(is_data).collect();
    files.sort();
    files
}

/// Reads the objects in a file, or in all the files of a folder, as kubectl does.
pub fn read_objects(file: &Path) -> Result<Vec<Value>> {
    if file.is_dir() {
        return Ok(data_files(file).iter().map(|file| read_objects(file)).collect::<Result<Vec<_>>>()?.concat());
    }
    manifest::objects(&read_text(file)?).map_err(anyhow::Error::msg).with_context(|| file.display().to_string())
}

/// Reads the first Plugin object in a file, and checks it.
pub(crate) fn read_plugin(file: &Path) -> Result<Value> {
    let found = read_objects(file)?.into_iter().find(|object| object["kind"] == "Plugin");
    let manifest = found.with_context(|| format!("{} holds no object of kind Plugin", file.display()))?;
    Plugin::from_manifest(&manifest).map_err(anyhow::Error::msg).with_context(|| file.display().to_string())?;
    Ok(manifest)
}

impl Case {
    /// Reads the cases in a file.
    pub fn read_all(file: &Path) -> Result<Vec<Self>> {
        Self::parse_all(&read_text(file)?, file)
    }

    /// Parses the cases in `text`. Their messages and relative paths refer to `file`.
    pub fn parse_all(text: &str, file: &Path) -> Result<Vec<Self>> {
        let parse = || {
            let (rows, others) = table::expand(text)?;
            let others: Vec<Self> = manifest::documents(&others).map_err(anyhow::Error::msg)?;
            rows.into_iter().map(Self::from_filled).chain(others.into_iter().map(Ok)).collect::<Result<Vec<_>>>()
        };
        let mut cases = parse().with_context(|| file.display().to_string())?;
        cases.sort_by_key(|case| case.name.referenced.line());
        Ok(cases.into_iter().map(|case| Self { file: file.into(), ..case }).collect())
    }

    /// Parses a case that was made from a table's row. Each part of a step gets the line of that step.
    fn from_filled(filled: Filled) -> Result<Self> {
        let mut case: Self = serde_path_to_error::deserialize(filled.case)
            .with_context(|| format!("the case of line {}", filled.place.line()))?;
        case.name.referenced = filled.place;
        case.endpoints.iter_mut().for_each(|endpoints| endpoints.referenced = filled.place);
        case.given.iter_mut().zip(filled.places_of_given).for_each(|(entry, place)| entry.referenced = place);
        for (step, place) in case.steps.iter_mut().zip(filled.places_of_steps) {
            step.referenced = place;
            let Step { apply, outcome, expect, events, endpoints, sends, items, .. } = &mut step.value;
            let parts = apply.iter_mut().chain(outcome.values_mut()).chain(expect.values_mut()).chain(events);
            parts.chain(endpoints).chain(sends).chain(items).for_each(|part| part.referenced = place);
        }
        Ok(case)
    }

    /// Names a step, such as `step 2 (rotate)`. Step 0 is the case's set-up.
    pub(crate) fn title_of_step(&self, number: usize) -> String {
        let Some(step) = number.checked_sub(1).map(|index| &self.steps[index]) else { return "the set-up".into() };
        format!("step {number}{}", step.value.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default())
    }

    /// Names a step and says where it is written, such as `FILE:LINE: step 2`.
    pub(crate) fn place_of_step(&self, number: usize) -> String {
        let place = number.checked_sub(1).map_or_else(|| self.place(&self.name), |it| self.place(&self.steps[it]));
        format!("{place}: {}", self.title_of_step(number))
    }

    /// The kinds that the case's cluster serves. `crds` are the plugin's, and `given` is from [`Self::objects`].
    pub(crate) fn kinds(&self, crds: &[Value], given: &[(String, Value)]) -> Result<Kinds> {
        let own = given.iter().map(|(_, object)| object).filter(|object| is_crd(object));
        let mut kinds = Kinds::new(crds.iter().chain(own));
        self.unserved.iter().try_for_each(|kind| kinds.remove(kind)).with_context(|| self.place(&self.name))?;
        Ok(kinds)
    }

    /// The files and folders that the case reads, apart from its own file and its snapshots.
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let entries = self.given.iter().chain(self.steps.iter().flat_map(|step| &step.value.apply));
        let named = entries.map(|entry| &entry.value).chain(&self.plugin).filter_map(Value::as_str);
        named.map(|file| self.beside(file.as_ref()))
    }

    /// Says where a part of the case is written, as `FILE:LINE`.
    pub fn place<T>(&self, of: &Spanned<T>) -> String {
        format!("{}:{}", self.file.display(), of.referenced.line())
    }

    /// Resolves a path that is relative to the case's file.
    pub fn beside(&self, file: &Path) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(file)
    }

    /// Reads each object of `given` or `apply`, with the place where it was named.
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
        objects.sort_by_key(|(_, object)| creation_order(object));
        Ok(objects)
    }

    /// Refuses a snapshot that `--update` would write over something else, or that would be read as a case or a CRD.
    pub(crate) fn check_snapshots(cases: &[Self]) -> Result<()> {
        let mut taken: HashSet<_> = cases.iter().flat_map(Self::inputs).collect();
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
