//! Which Plugins a host serves, and how a Plugin moves to another shard without two hosts writing for it.
//!
//! `status.lease` names the shard that serves a Plugin. That shard clears the field once its runs have ended. Another
//! sets it only when it is clear, or when the shard that it names has no leader.

use tenon_core::Object;

const SHARD_LABEL: &str = "tenon.dev/shard";

/// A set of Plugins with one leader.
#[derive(Clone)]
pub struct Shard {
    /// The value of the Plugins' label. `None` is the shard of those with no label.
    name: Option<String>,
    /// The name of its Lease.
    pub lease: String,
}

impl Shard {
    /// The shard of this name, or the default one.
    pub fn new(name: Option<String>) -> Self {
        let lease = name.as_ref().map_or_else(|| "tenon".into(), |name| format!("tenon-{name}"));
        Self { name, lease }
    }

    /// Whether the Plugin's label puts it in this shard.
    pub fn includes(&self, plugin: &Object) -> bool {
        plugin.labels.get(SHARD_LABEL).filter(|shard| !shard.is_empty()) == self.name.as_deref()
    }

    /// Whether the Plugin has left this shard, which has yet to say that its runs have ended.
    pub fn must_hand_over(&self, plugin: &Object) -> bool {
        !self.includes(plugin) && served_under(plugin).as_ref() == Some(&self.lease)
    }
}

/// The Lease of the shard that serves the Plugin, as its status says.
pub fn served_under(plugin: &Object) -> Option<String> {
    plugin.field("status")["lease"].as_str().map(str::to_owned)
}
