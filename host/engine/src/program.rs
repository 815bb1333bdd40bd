//! All that a run needs of its Plugin, prepared once.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tenon_core::plan::grants::{Rights, is_off_limits};
use tenon_core::spec::{Access, Grant, Reconciles, Scope, Spec, Tried};
use tenon_core::{Fault, Object, Plugin, Reason, Resource, Target};
use tenon_sandbox::{CallSlots, Module};

/// One revision of a Plugin, ready to run: its spec, its module and its limits.
pub struct Program {
    /// The name, grants and config that it runs under.
    pub plugin: Plugin,
    /// The id of the revision. It is empty where there is none, as in a test case.
    pub revision: Arc<str>,
    /// Without one, the host still cleans up after deleted objects.
    pub module: Option<Arc<Module>>,
    /// The host's own namespace, which is closed to every plugin.
    pub host_namespace: String,
    pub(crate) config: String,
    pub(crate) manager: String,
    pub(crate) timeout: Duration,
    /// The most bytes of memory that one call may use.
    pub memory: usize,
    pub(crate) slots: CallSlots,
    /// If the Plugin has gained grants since this revision was tried: the Plugin without them, and what to approve.
    tried: Option<(Plugin, String)>,
    /// Whether the log has said that the server refuses `blockOwnerDeletion`.
    pub(crate) has_warned_of_blocking: AtomicBool,
}

impl Program {
    /// Fails if `spec.limits` cannot be parsed, with a message for the Plugin's status.
    pub fn new(plugin: Plugin, module: Option<Arc<Module>>, host_namespace: &str) -> Result<Self, String> {
        let (timeout, memory) = plugin.spec.limits.parse()?;
        let config = serde_json::Value::from(plugin.spec.config.clone()).to_string();
        let manager = tenon_core::field_manager(&plugin.name);
        let (host_namespace, has_warned_of_blocking) = (host_namespace.into(), AtomicBool::default());
        Ok(Self {
            plugin,
            revision: Arc::default(),
            module,
            host_namespace,
            config,
            manager,
            timeout,
            memory,
            slots: CallSlots::default(),
            tried: None,
            has_warned_of_blocking,
        })
    }

    /// Shares call slots with the other programs of the same Plugin. Without this, a program has slots of its own.
    pub fn with_slots(self, slots: CallSlots) -> Self {
        Self { slots, ..self }
    }

    /// Names the revision, and makes deletions wait for approval if they come of a grant that was added after its trial.
    pub fn into_revision(mut self, revision: &str, tried: Option<&Tried>) -> Self {
        self.revision = revision.into();
        let Plugin { name, spec } = &self.plugin;
        self.tried = tried.filter(|tried| !tried.covers(spec)).map(|tried| {
            let spec_before = Spec { grants: tried.grants.clone(), delegates: tried.delegates.clone(), ..spec.clone() };
            let before = Plugin { name: name.clone(), spec: spec_before };
            (before, tried.approval(revision, spec))
        });
        self
    }

    /// Why these objects are not deleted yet.
    pub(crate) fn unapproved(&self, objects: &str) -> Fault {
        let (name, approval) = (&self.plugin.name, self.tried.as_ref().map_or("", |(_, approval)| approval));
        Reason::PruneHeld.because(format!(
            "a new grant would have {objects} deleted, which counts against rollout.maxDeletes. To let that through, run: \
             tenon approve {name} {approval}"
        ))
    }

    /// Whether its objects can have receipts. Only then are they looked for.
    pub(crate) fn may_have_receipts(&self) -> bool {
        let Spec { endpoints, grants, .. } = &self.plugin.spec;
        let writes_secrets = |it: &Grant| it.access == Access::Write && it.api_group.is_empty() && it.kind == "Secret";
        endpoints.iter().any(|endpoint| !endpoint.send.is_empty()) && grants.iter().any(writes_secrets)
    }

    /// Whether the two would do the same.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.plugin, &self.revision, &self.tried) == (&other.plugin, &other.revision, &other.tried)
            && self.module.as_ref().map(Arc::as_ptr) == other.module.as_ref().map(Arc::as_ptr)
    }

    /// The rights that the revision was tried under, if the Plugin has gained grants since.
    pub(crate) fn tried_rights<'a>(&'a self, parent: &'a Target) -> Option<Rights<'a>> {
        self.tried.as_ref().map(|(plugin, _)| Rights { plugin, ..self.rights(parent) })
    }

    /// The entry of `reconciles` that this object falls under.
    pub fn rule_for(&self, resource: &Resource, object: &Object) -> Option<&Reconciles> {
        let rule = self.plugin.spec.reconciles.iter().find(|rule| rule.selects(resource, object));
        rule.filter(|_| !is_off_limits(&self.host_namespace, resource, object))
    }

    /// Whether both select the object, or neither does. Only then can it move before the last step of a rollout.
    pub fn selects_as(&self, other: &Self, resource: &Resource, object: &Object) -> bool {
        let choice = |it: &Self| (it.rule_for(resource, object).is_some(), it.opt_out_rule(resource, object).is_some());
        choice(self) == choice(other)
    }

    /// The entry of `reconciles` under which this object is to have no children, because it is not selected.
    pub fn opt_out_rule(&self, resource: &Resource, object: &Object) -> Option<&Reconciles> {
        let rule = self.plugin.spec.reconciles.iter().find(|rule| rule.prunes(resource, object));
        rule.filter(|_| !is_off_limits(&self.host_namespace, resource, object))
    }

    /// The entry that gives a run of this object something to do, whether it selects the object or prunes its children.
    pub fn rule_in_charge(&self, resource: &Resource, object: &Object) -> Option<&Reconciles> {
        self.rule_for(resource, object).or_else(|| self.opt_out_rule(resource, object))
    }

    /// The scope without the host's own namespace, for this kind.
    pub fn open_part(&self, scope: Scope, resource: &Resource) -> Scope {
        scope.without(|namespace| namespace == self.host_namespace).for_kind(resource)
    }

    /// What the plugin may do while it reconciles this object.
    pub fn rights<'a>(&'a self, parent: &'a Target) -> Rights<'a> {
        Rights { plugin: &self.plugin, host_namespace: &self.host_namespace, parent }
    }
}
