//! Machine code on disk, by digest.
//!
//! Loading a file from here runs it natively. So the folder must be this user's alone, and each file is signed with a
//! key that never leaves the folder: one that was damaged, renamed or copied in from elsewhere is compiled again.

use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::hmac;
use tempfile::NamedTempFile;

use crate::limits::CACHE_BYTES;

const TAG_BYTES: u64 = 32;

/// Where this user's compiled modules are kept unless a flag says otherwise.
pub fn user_cache() -> Option<PathBuf> {
    let stated = std::env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(Into::into);
    Some(stated.or_else(|| std::env::home_dir().map(|home| home.join(".cache")))?.join("tenon"))
}

/// One folder of compiled modules.
pub struct Cache {
    folder: PathBuf,
    key: hmac::Key,
    /// Differs between wasmtime versions, settings and processors.
    compatibility: u64,
}

impl Cache {
    pub fn open(folder: &Path, engine: &wasmtime::Engine) -> io::Result<Self> {
        let folder = folder.join("compiled");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let metadata = fs::symlink_metadata(&folder)?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("others can reach {}: remove it, or chmod it 700", folder.display())));
        }
        let key_file = folder.join("key");
        if !key_file.exists() {
            let mut fresh = NamedTempFile::new_in(&folder)?;
            fresh.write_all(&rand::random::<[u8; 32]>())?;
            // If another process got there first, its key serves both.
            let _ = fresh.persist_noclobber(&key_file);
        }
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, &fs::read(key_file)?),
            folder,
            compatibility: hasher.finish(),
        })
    }

    /// The file with this module's code. Files are replaced whole and never changed, so it is safe to map.
    pub fn get(&self, digest: &str) -> Option<PathBuf> {
        let name = self.name(digest);
        let path = self.folder.join(&name);
        let (mut file, mut tag) = (File::open(&path).ok()?, Vec::new());
        let code_bytes = file.metadata().ok()?.len().checked_sub(TAG_BYTES)?;
        let signed = self.sign(&name, (&mut file).take(code_bytes)).ok()?;
        if file.read_to_end(&mut tag).is_err() || signed.as_ref() != tag {
            tracing::warn!(file = %path.display(), "a cached module is not one that this host compiled, so it is compiled again");
            return None;
        }
        let _ = file.set_modified(SystemTime::now());
        Some(path)
    }

    pub fn put(&self, digest: &str, code: &[u8]) -> io::Result<PathBuf> {
        let name = self.name(digest);
        let (mut file, path) = (NamedTempFile::new_in(&self.folder)?, self.folder.join(&name));
        file.write_all(code)?;
        file.write_all(self.sign(&name, code)?.as_ref())?;
        file.persist(&path)?;
        self.evict().map(|()| path)
    }

    fn name(&self, digest: &str) -> String {
        format!("{}-{:016x}.cwasm", digest.trim_start_matches("sha256:"), self.compatibility)
    }

    fn sign(&self, name: &str, mut code: impl Read) -> io::Result<hmac::Tag> {
        let (mut context, mut buffer) = (hmac::Context::with_key(&self.key), [0; 16 << 10]);
        context.update(name.as_bytes());
        while let count @ 1.. = code.read(&mut buffer)? {
            context.update(&buffer[..count]);
        }
        Ok(context.sign())
    }

    /// Removes the least recently used files past the size limit.
    fn evict(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?.flatten().filter(|entry| entry.file_name() != "key");
        let mut files: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        files.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
        let mut total = 0;
        for (metadata, path) in files {
            total += metadata.len();
            if total > CACHE_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn open(folder: &Path) -> io::Result<Cache> {
        Cache::open(folder, &crate::tuning::compiling_engine().unwrap())
    }

    #[test]
    fn only_what_this_cache_stored_under_that_digest_comes_back() {
        let (here, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (cache, foreign) = (open(here.path()).unwrap(), open(elsewhere.path()).unwrap());
        let file = |cache: &Cache, digest| cache.folder.join(cache.name(digest));
        cache.put("a", b"code").unwrap();
        foreign.put("c", b"code").unwrap();
        fs::copy(file(&cache, "a"), file(&cache, "b")).unwrap();
        fs::copy(file(&foreign, "c"), file(&cache, "c")).unwrap();

        let reopened = open(here.path()).unwrap();
        assert_eq!(["a", "b", "c"].map(|digest| reopened.get(digest)), [Some(file(&cache, "a")), None, None]);
    }

    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(open(folder.path()).unwrap().folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(open(folder.path()).is_err());
    }
}
