//! Runs a trial: compares a candidate with the active revision on every live object.

use std::sync::Arc;

use futures::future::{OptionFuture, join_all};
use futures::{StreamExt, stream};
use tenon_core::spec::{ObjectId, PluginReason};
use tenon_core::{ApiError, Fault, Kind, Target};
use tenon_engine::{Program, Trial};

use super::verdict::{Findings, Scope, Terms, Verdict};
use crate::cache::{Listener, Subscription, Watch};
use crate::runner::{Access, Coverage, Lineage, View};

/// Half of the Plugin's call slots, so that the active revision goes on with its own work.
const AT_ONCE: usize = 4;
/// The most objects whose inputs are watched for a reason to try again.
const WATCHED: usize = 100;

/// Gives the verdict, and subscriptions of `listener` to all that the objects in the candidate's way have read.
pub async fn run(
    trial: Trial,
    terms: Terms,
    access: Arc<Access>,
    listener: Arc<dyn Listener>,
) -> (Verdict, Vec<Subscription>) {
    // Both revisions read from the candidate's watches. They have the same grants, and the host may already have lost the
    // rights that only the active one needs.
    let coverage = Coverage::of(&trial.candidate.plugin.spec);
    let view = || Arc::new(View::new(access.clone(), coverage.clone(), listener.clone()));
    let parents = match parents_to_try(&trial, terms.scope, &access, &view()).await {
        Ok(parents) => parents,
        Err(fault) => return (Verdict::Inconclusive(PluginReason::ReadFailed.transient(fault.message)), Vec::new()),
    };
    let active = trial.active.as_ref().filter(|_| terms.has_steps);
    let watches = match OptionFuture::from(active.map(|active| parent_watches(active, &access))).await.transpose() {
        Ok(watches) => watches.unwrap_or_default(),
        Err(error) => {
            let message = format!("cannot tell which objects the active revision runs: {error}");
            return (Verdict::Inconclusive(PluginReason::ReadFailed.transient(message)), Vec::new());
        }
    };
    // A watch that fails shows none of its objects, and those then move with the last step.
    join_all(watches.iter().map(|watch| watch.synced())).await;
    let lineage = active.map(|program| Lineage { program, watches: &watches });
    let mut findings = Findings::new(terms, parents.len());
    let compare = async |parent: Target| {
        let view = view();
        (trial.compare(view.environment(), &parent).await, view.take_subscriptions(), parent)
    };
    let mut comparisons = stream::iter(parents).map(compare).buffered(AT_ONCE);
    let mut dependencies = Vec::new();
    while !findings.are_enough()
        && let Some((comparison, subscriptions, parent)) = comparisons.next().await
    {
        if let Some(lineage) = lineage.filter(|_| comparison.is_changed)
            && let Some((target, object)) = lineage.find(&parent)
        {
            findings.add_changed(ObjectId::of(&lineage.head_of(&target, &object).1.uid));
        }
        if findings.add(parent, &comparison) && dependencies.len() < WATCHED {
            dependencies.push(subscriptions);
        }
        tokio::task::yield_now().await;
    }
    (findings.verdict(), dependencies.into_iter().flatten().collect())
}

/// Where only deletions count, nothing needs trying unless an earlier revision or Plugin has left children.
async fn parents_to_try(trial: &Trial, scope: Scope, access: &Access, view: &View) -> Result<Vec<Target>, Fault> {
    if scope == Scope::Deletions && (has_no_objects(trial, access).await || !trial.meets_children(view).await?) {
        return Ok(Vec::new());
    }
    Ok(trial.parents(view).await?.0)
}

/// An idle plugin need not watch the kinds that it may write. In doubt the answer is no.
async fn has_no_objects(trial: &Trial, access: &Access) -> bool {
    let Ok(watches) = parent_watches(&trial.candidate, access).await else { return false };
    for watch in watches {
        if watch.is_empty().await != Ok(true) {
            return false;
        }
    }
    true
}

/// The watches on the kinds in the revision's `reconciles` that are served.
async fn parent_watches(program: &Program, access: &Access) -> Result<Vec<Arc<Watch>>, ApiError> {
    let Program { plugin, host_namespace, .. } = program;
    let (coverage, mut watches) = (Coverage::of(&plugin.spec), Vec::new());
    for rule in &plugin.spec.reconciles {
        let Ok(kind) = Kind::parse(&rule.api_version, &rule.kind) else { continue };
        if let Some(resource) = access.resource(&kind).await? {
            watches.extend(access.parent_watches(rule, &resource, &coverage, host_namespace));
        }
    }
    Ok(watches)
}
