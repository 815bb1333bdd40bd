//! Runs a trial: compares a candidate with the active revision on every live object.

use std::sync::Arc;

use futures::{StreamExt, stream};
use tenon_core::spec::PluginReason;
use tenon_core::{Fault, Kind, Target};
use tenon_engine::{Program, Trial};

use super::verdict::{Findings, Scope, Terms, Verdict};
use crate::cache::{Listener, Subscription};
use crate::runner::{Access, Coverage, View};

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
    let Program { plugin, host_namespace, .. } = &*trial.candidate;
    let coverage = Coverage::of(&plugin.spec);
    for rule in &plugin.spec.reconciles {
        let Ok(kind) = Kind::parse(&rule.api_version, &rule.kind) else { continue };
        let resource = match access.resource(&kind).await {
            Ok(Some(resource)) => resource,
            Ok(None) => continue,
            Err(_) => return false,
        };
        for watch in access.parent_watches(rule, &resource, &coverage, host_namespace) {
            if watch.is_empty().await != Ok(true) {
                return false;
            }
        }
    }
    true
}
