//! What the supervisors of all Plugins are handed when the host starts.

use std::sync::Arc;

use tenon_core::Object;

use super::metrics::MetricsByPlugin;
use super::status_writer::StatusWriter;
use crate::cache::{Key, Watch, Watches};
use crate::kube::Api;
use crate::kube::discovery::Discovery;
use crate::leader::{Elector, Shard};
use crate::rollout::Tools;

/// The shared parts that a supervisor hands on to its Plugin's runner and rollout.
pub struct Context {
    /// It writes only while this host leads.
    pub api: Api,
    /// This process, as Events name it.
    pub identity: String,
    /// The Plugins that this host serves.
    pub shard: Shard,
    /// Tells when another shard has no leader.
    pub elector: Arc<Elector>,
    /// The kinds that the cluster serves.
    pub discovery: Arc<Discovery>,
    /// Opens the watches that plugins read from.
    pub watches: Arc<Watches>,
    /// The watch on Plugins.
    pub plugins: Arc<Watch>,
    /// Writes their status.
    pub status: StatusWriter,
    /// Finds and compiles modules.
    pub tools: Tools,
    /// Where each Plugin's measurements are shown.
    pub metrics: Arc<MetricsByPlugin>,
}

impl Context {
    /// The same Plugin as the cache has it now, unless it is gone or has been made again.
    pub fn latest(&self, plugin: &Object) -> Option<Arc<Object>> {
        self.plugins.peek(|store| store.get(&Key::of(plugin))).filter(|latest| latest.uid == plugin.uid)
    }
}
