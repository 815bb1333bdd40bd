//! A module that is too large for one ConfigMap. The format is frozen.
//!
//! Its compressed bytes are cut into parts, each in a ConfigMap whose name follows from the content. The module's own
//! ConfigMap holds an index of them in place of the module, so one write of that swaps all of it.

use serde::Deserialize;
use serde_json::json;
use tenon_core::hash;
use tenon_core::k8s::target::is_object_name;

use super::packed::CONFIG_MAP_BYTES;

/// One fewer than a stored revision has, which leaves room there for the config.
const MAX_PARTS: usize = 15;
/// The most that a module may have after compression, to be delivered in ConfigMaps.
pub const SPLIT_BYTES: usize = MAX_PARTS * CONFIG_MAP_BYTES;
/// The key of a part in its ConfigMap.
pub const PART_KEY: &str = "part";

/// Names the parts of one module.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Index {
    /// The digest of all parts joined.
    pub digest: String,
    /// Their ConfigMaps, in order.
    pub parts: Vec<String>,
}

impl Index {
    /// For the compressed module of `plugin` that the ConfigMap called `home` is to hold. It names one part for each
    /// [`CONFIG_MAP_BYTES`].
    pub fn of(plugin: &str, home: &str, packed: &[u8]) -> Self {
        let digest = hash::digest(packed);
        let id = hash::fingerprint(&[home, &digest]);
        let parts = (0..packed.len().div_ceil(CONFIG_MAP_BYTES)).map(|number| format!("part-{plugin}-{id}-{number}"));
        Self { digest, parts: parts.collect() }
    }

    /// Gives `None` for anything else, such as a whole module.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    /// As it is stored.
    pub fn to_bytes(&self) -> Vec<u8> {
        json!({"digest": self.digest, "parts": self.parts}).to_string().into_bytes()
    }

    /// Whoever may replace a module may write any index, so this comes before the first part is read.
    pub(super) fn check(&self) -> Result<(), String> {
        if self.parts.len() <= MAX_PARTS && self.parts.iter().all(|name| is_object_name(name)) {
            return Ok(());
        }
        Err(format!("its index must name at most {MAX_PARTS} ConfigMaps: write it with tenon push"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_content_or_another_home_shares_no_part() {
        let packed = vec![0; CONFIG_MAP_BYTES + 1];
        let index = Index::of("a", "plugin-a", &packed);
        assert_eq!(index.parts.len(), 2);
        assert_eq!(Index::of("a", "plugin-a", &packed[1..]).parts.len(), 1);
        for other in [Index::of("a", "other", &packed), Index::of("a", "plugin-a", &packed[1..])] {
            assert!(!index.parts.contains(&other.parts[0]));
        }
        assert_eq!(Index::parse(&index.to_bytes()), Some(index));
    }

    #[test]
    fn an_index_names_only_so_many_parts_and_only_by_their_names() {
        let check = |name: &str, count| Index { digest: String::new(), parts: vec![name.into(); count] }.check();
        assert_eq!(check("a", MAX_PARTS), Ok(()));
        assert!(check("a", MAX_PARTS + 1).is_err() && check("../secrets/a", 1).is_err());
        assert_eq!(Index::parse(b"\0asm"), None);
    }
}
