//! All that a run needs of its Plugin, prepared once.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tenon_core::grants::{Rights, is_off_limits};
use tenon_core::plugin::{Grant, Reconciles, Spec};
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
    /// The Plugin with the grants that this revision was tried under, if it has gained others since.
    tried: Option<Plugin>,
    /// Whether the log has said that the server refuses `blockOwnerDeletion`.
    pub(crate) has_warned_of_blocking: AtomicBool,
}

impl Program {
    pub fn new(plugin: Plugin, module: Option<Arc<Module>>, host_namespace: &str) -> Result<Self, String> {
        let (timeout, memory) = plugin.spec.limits.parse()?;
        let config = serde_json::Value::from(plugin.spec.config.clone()).to_string();
        let manager = tenon_core::field_manager(&plugin.name);
        let (host_namespace, has_warned_of_blocking) = (host_namespace.into(), AtomicBool::default());
        Ok(Self {
            plugin,
            module,
            host_namespace,
            config,
            manager,
            timeout,
            memory,
            tried: None,
            has_warned_of_blocking,
        })
    }

    /// Holds back the deletions that any other grant than these brings about. `None` holds nothing back.
    pub fn tried_under(mut self, grants: Option<&[Grant]>) -> Self {
        let Plugin { name, spec } = &self.plugin;
        let with =
            |grants: &[Grant]| Plugin { name: name.clone(), spec: Spec { grants: grants.into(), ..spec.clone() } };
        self.tried = grants.filter(|grants| !spec.was_tried_under(grants)).map(with);
        self
    }

    /// Whether the two would do the same.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.plugin, &self.tried) == (&other.plugin, &other.tried)
            && self.module.as_ref().map(Arc::as_ptr) == other.module.as_ref().map(Arc::as_ptr)
    }

    pub(crate) fn tried_rights<'a>(&'a self, parent: &'a Target) -> Option<Rights<'a>> {
        self.tried.as_ref().map(|plugin| Rights { plugin, ..self.rights(parent) })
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
