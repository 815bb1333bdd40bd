//! All that a run needs of its Plugin, prepared once.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::grants::{Rights, is_off_limits};
use tenon_core::plugin::Reconciles;
use tenon_core::{Object, Plugin, Resource, Target};
use tenon_sandbox::Module;

pub struct Program {
    pub plugin: Plugin,
    /// Without one, the host still cleans up after deleted objects.
    pub module: Option<Arc<Module>>,
    pub host_namespace: String,
    pub(crate) config: String,
    pub(crate) manager: String,
    pub(crate) timeout: Duration,
    pub(crate) memory: usize,
}

impl Program {
    pub fn new(plugin: Plugin, module: Option<Arc<Module>>, host_namespace: &str) -> Result<Self, String> {
        let (timeout, memory) = plugin.spec.limits.parse()?;
        let config = serde_json::Value::from(plugin.spec.config.clone()).to_string();
        let manager = tenon_core::field_manager(&plugin.name);
        Ok(Self { plugin, module, host_namespace: host_namespace.into(), config, manager, timeout, memory })
    }

    /// The entry of `reconciles` that this object falls under.
    pub fn rule_for(&self, resource: &Resource, object: &Object) -> Option<&Reconciles> {
        let rule = self.plugin.spec.reconciles.iter().find(|rule| rule.selects(resource, object));
        rule.filter(|_| !is_off_limits(&self.host_namespace, resource, object))
    }

    pub fn rights<'a>(&'a self, parent: &'a Target) -> Rights<'a> {
        Rights { plugin: &self.plugin, host_namespace: &self.host_namespace, parent }
    }
}
