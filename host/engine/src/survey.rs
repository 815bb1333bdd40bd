//! Finds all the objects that a revision has work for, in the namespaces that its Plugin names.

use std::collections::HashSet;
use std::sync::Arc;

use tenon_core::decide::child::is_retained;
use tenon_core::decide::parent;
use tenon_core::names::{PARENT_LABEL, PLUGIN_LABEL};
use tenon_core::spec::{Reconciles, Scope, WhenDeselected};
use tenon_core::{ErrorKind, Fault, Kind, Object, Selector, Target};

use crate::cluster::{Cluster, Query};
use crate::program::Program;
use crate::requests::{self, read_failed};

/// What a search has found. A kind or a namespace that cannot be listed does not hide the others.
#[derive(Default)]
pub struct Survey {
    /// The objects, which may lack their bodies.
    pub found: Vec<(Target, Arc<Object>)>,
    /// The lists that failed.
    pub gaps: Vec<Gap>,
    /// Whether any list succeeded.
    pub has_listed: bool,
}

/// One list that failed.
pub struct Gap {
    /// Why it failed.
    pub fault: Fault,
    /// Its namespace, if it was for one alone and RBAC refused it.
    pub denied_in: Option<String>,
}

impl Survey {
    /// The objects that the program selects.
    pub async fn of_parents(program: &Program, cluster: &dyn Cluster) -> Self {
        let mut survey = Self::of_rules(program, cluster, |_| true).await;
        survey.found.retain(|(target, object)| program.rule_for(&target.resource, object).is_some());
        survey
    }

    /// The objects that have opted out under `whenDeselected: Prune`, and still have children or the finalizer.
    pub async fn of_opt_outs(program: &Program, cluster: &dyn Cluster) -> Self {
        let mut survey = Self::of_rules(program, cluster, |rule| rule.when_deselected == WhenDeselected::Prune).await;
        survey.found.retain(|(target, object)| program.opt_out_rule(&target.resource, object).is_some());
        if survey.found.is_empty() {
            return survey;
        }
        let children = Self::of_children(program, cluster).await;
        let prunable = children.found.iter().filter(|(target, child)| !is_retained(target, child));
        let parents: HashSet<_> = prunable.filter_map(|(_, child)| child.labels.get(PARENT_LABEL)).collect();
        let finalizer = parent::finalizer(&program.plugin.name);
        survey.found.retain(|(_, object)| object.has_finalizer(&finalizer) || parents.contains(&*object.uid));
        survey.gaps.extend(children.gaps);
        survey
    }

    /// The objects that are labelled as children of a Plugin of the program's name.
    pub async fn of_children(program: &Program, cluster: &dyn Cluster) -> Self {
        let (plugin, mut survey) = (&program.plugin, Self::default());
        let selector = format!("{PLUGIN_LABEL}={}", plugin.name).parse().unwrap_or_default();
        for kind in plugin.spec.writable_kinds() {
            survey.add(program, cluster, &kind, plugin.spec.scope_of(&kind.group, &kind.kind), &selector).await;
        }
        survey
    }

    async fn of_rules(program: &Program, cluster: &dyn Cluster, is_wanted: fn(&Reconciles) -> bool) -> Self {
        let mut survey = Self::default();
        for rule in &program.plugin.spec.reconciles {
            if let Some(kind) = Kind::parse(&rule.api_version, &rule.kind).ok().filter(|_| is_wanted(rule)) {
                survey.add(program, cluster, &kind, rule.scope(), &Selector::default()).await;
            }
        }
        survey
    }

    async fn add(&mut self, program: &Program, cluster: &dyn Cluster, kind: &Kind, scope: Scope, selector: &Selector) {
        let resource = match requests::resource(cluster, kind).await {
            Ok(Some(resource)) => resource,
            Ok(None) => return,
            Err(fault) => return self.gaps.push(Gap { fault, denied_in: None }),
        };
        for namespace in program.open_part(scope, &resource).parts() {
            let query = Query { namespace: namespace.map(Into::into), selector: selector.clone() };
            match cluster.list(&resource, &query).await {
                Ok(objects) => {
                    self.has_listed = true;
                    self.found.extend(objects.into_iter().map(|it| (resource.target(&it.namespace, &it.name), it)));
                }
                Err(error) => {
                    let denied_in = query.namespace.filter(|_| error.kind == ErrorKind::Denied);
                    self.gaps.push(Gap { fault: read_failed(&resource.plural, error), denied_in });
                }
            }
        }
    }
}
