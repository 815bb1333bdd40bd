//! The test-case format. It is public: a key may be added, but none may change its meaning.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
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

pub fn read_objects(file: &Path) -> Result<Vec<Value>> {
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
        Ok(objects)
    }
}
