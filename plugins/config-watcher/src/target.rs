//! The target Secret. It is the only record of the last good configuration, so that outlasts the host.

use tenon_sdk::hash::content_hash;
use tenon_sdk::prelude::*;

use crate::spec::{self, RESOLVED_KEY, Watch};

const VERSION: &str = "config.tenon.dev/version";
const HASH: &str = "config.tenon.dev/hash";
const STAMP: &str = "config.tenon.dev/stamp";
/// Of the accepted bytes. It shows when someone has edited the target itself.
const CHECKSUM: &str = "config.tenon.dev/checksum";

/// A configuration that passed.
pub struct Accepted {
    pub bytes: Vec<u8>,
    /// The source's resourceVersion when these bytes were accepted.
    pub version: String,
    /// Of the parsed result.
    pub hash: String,
    /// What pod templates get: `hash`, salted with the source's uid so that who reads pods cannot test guesses.
    /// A random salt would be lost with the target. It is stored, since a source that is made again has a new uid.
    pub stamp: String,
}

impl Accepted {
    /// What the target holds, unless it is missing, someone else's or edited.
    pub fn read(watch: &Watch) -> Result<Option<Self>> {
        let target = cluster::get::<Secret>(&spec::target(watch))?;
        Ok(target.filter(|target| target.metadata.is_child_as(&Kind::SECRET, watch)).as_ref().and_then(Self::held_by))
    }

    /// The bytes are found by their checksum, since `spec.key` may have changed after they were written.
    fn held_by(target: &Secret) -> Option<Self> {
        let annotation = |key| target.metadata.annotation(key).map(str::to_owned);
        let checksum = annotation(CHECKSUM)?;
        let (_, bytes) = target.entries().find(|(_, bytes)| content_hash([bytes]) == checksum)?;
        Some(Self { bytes, version: annotation(VERSION)?, hash: annotation(HASH)?, stamp: annotation(STAMP)? })
    }

    pub fn manifest(&self, watch: &Watch, resolved: Option<&str>) -> Value {
        let resolved = resolved.map(|resolved| (RESOLVED_KEY, resolved.as_bytes()));
        let data = [(watch.spec.key(), self.bytes.as_slice())].into_iter().chain(resolved);
        let mut secret = Secret::manifest(spec::target(watch).name(), data);
        secret["metadata"]["annotations"] =
            json!({VERSION: self.version, HASH: self.hash, STAMP: self.stamp, CHECKSUM: content_hash([&self.bytes])});
        secret
    }
}
