//! Loads a Plugin's module, ahead of other Plugins' if it has objects to run.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::Plugin;
use tenon_core::spec::Problem;
use tenon_sandbox::{Module, Sandbox, Wasm};

use crate::modules::unloadable;
use crate::runner::Access;

/// A Plugin whose objects cannot be seen this soon is taken to have none.
const LONGEST_LOOK: Duration = Duration::from_millis(500);
const LOOK_AGAIN_AFTER: Duration = Duration::from_millis(10);

/// What the loading of one Plugin's module needs.
pub struct Loader {
    pub sandbox: Sandbox,
    pub access: Arc<Access>,
    /// `None` while its last good revision is restored, before its spec has been read.
    pub plugin: Option<Arc<Plugin>>,
}

impl Loader {
    /// `subject` names the module in a message.
    pub async fn load(&self, wasm: Wasm, subject: &str) -> Result<Arc<Module>, Problem> {
        let is_urgent = async { tokio::time::timeout(LONGEST_LOOK, self.has_objects()).await.unwrap_or(false) };
        Ok(self.sandbox.load_in_turn(wasm, is_urgent).await.map_err(|error| unloadable(subject, error))?.into())
    }

    /// The supervisor opens the watches on the reconciled kinds while the module loads, so they may not be there yet.
    async fn has_objects(&self) -> bool {
        loop {
            let mut watches = self.access.watches();
            if let Some(plugin) = &self.plugin {
                watches.retain(|watch| plugin.spec.reconciles.iter().any(|rule| rule.covers(watch.resource())));
            }
            for watch in &watches {
                if watch.is_empty().await == Ok(false) {
                    return true;
                }
            }
            if !watches.is_empty() {
                return false;
            }
            tokio::time::sleep(LOOK_AGAIN_AFTER).await;
        }
    }
}
