//! Waits until a file is saved.
//!
//! It compares modification times, which also works on the mounts of containers and virtual machines. Those often send
//! no notice of a change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::{DirEntry, WalkDir};

const LOOK_EVERY: Duration = Duration::from_millis(150);

/// The time and the size of each file.
type Stamps = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

/// Some files and folders, and how they were when last seen.
pub struct Watcher {
    roots: BTreeSet<PathBuf>,
    seen: Stamps,
    own_output: Option<PathBuf>,
}

impl Watcher {
    /// Watches nothing yet. `own_output` is a file that the caller writes, whose changes do not count.
    pub fn new(own_output: Option<PathBuf>) -> Self {
        Self { roots: BTreeSet::new(), seen: Stamps::new(), own_output }
    }

    /// Watches these files and folders too, from now on.
    pub fn add(&mut self, roots: impl IntoIterator<Item = PathBuf>) {
        for root in roots.into_iter().map(|root| root.canonicalize().unwrap_or(root)) {
            for (file, stamp) in self.stamps_below(&root) {
                self.seen.entry(file).or_insert(stamp);
            }
            self.roots.insert(root);
        }
    }

    /// Returns a file that was written, made or removed since the last call returned.
    pub async fn next_change(&mut self) -> PathBuf {
        let mut previous = self.stamps();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let current = self.stamps();
            let changed =
                current.keys().chain(self.seen.keys()).find(|file| current.get(*file) != self.seen.get(*file));
            // An editor may save in several steps, so two looks in a row must agree.
            if let Some(changed) = changed.filter(|_| current == previous).cloned() {
                self.seen = current;
                return changed;
            }
            previous = current;
        }
    }

    fn stamps(&self) -> Stamps {
        self.roots.iter().flat_map(|root| self.stamps_below(root)).collect()
    }

    fn stamps_below(&self, root: &Path) -> Stamps {
        let own_output = self.own_output.as_ref().and_then(|file| file.canonicalize().ok());
        let walk = WalkDir::new(root).follow_links(true).into_iter();
        let entries = walk.filter_entry(|entry| entry.depth() == 0 || is_source(entry)).flatten();
        let files = entries.filter(|entry| entry.file_type().is_file() && Some(entry.path()) != own_output.as_deref());
        let stamp = |file: &DirEntry| file.metadata().ok().map(|it| (it.modified().ok(), it.len()));
        files.filter_map(|file| Some((file.path().into(), stamp(&file)?))).collect()
    }
}

/// Whether it is neither a build's output, nor an editor's backup, nor hidden. A log is most likely this command's own.
fn is_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_output =
        ["target", "__pycache__", "node_modules"].contains(&&*name) || entry.path().join("pyvenv.cfg").exists();
    !is_output && !name.starts_with(['.', '#']) && !name.ends_with('~') && !name.ends_with(".log")
}
