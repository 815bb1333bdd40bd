//! Keeps the shared flagd-proxy of OpenFeature running.

mod children;
mod demand;
mod spec;
mod takeover;

use tenon_sdk::Metadata;
use tenon_sdk::prelude::*;
use tenon_sdk::workload::Rollout;

use crate::children::{BUDGET, MANAGED_BY, MANAGER, SERVICE, SPEC_HASH};
use crate::spec::{NAME, Spec};

/// The Deployment that owns all that the OpenFeature Operator makes.
const ORIGINAL_OWNER: &str = "open-feature-operator-controller-manager";
const ACCOUNT_KIND: Kind = Kind::new("v1", "ServiceAccount");

type Proxy = Object<Spec>;

struct FlagdProxy;

impl Plugin for FlagdProxy {
    type Object = Proxy;
    type Config = NoConfig;

    fn reconcile(proxy: Proxy, _: NoConfig) -> Result<Outcome> {
        let spec = &proxy.spec;
        spec.check()?;
        tie_to_owner(spec)?;

        let [deployment, service, budget] =
            [Kind::DEPLOYMENT.named(NAME), Kind::SERVICE.named(SERVICE), Kind::POD_DISRUPTION_BUDGET.named(BUDGET)];
        let rollout = Rollout::read(&deployment)?;
        if rollout.as_ref().is_some_and(|rollout| !has_managed_label(rollout.metadata())) {
            [&deployment, &service, &budget].into_iter().for_each(plan::keep);
            let message = format!(
                "someone else runs {deployment}, so nothing is touched: to hand it over, label it {MANAGED_BY}={MANAGER}"
            );
            return Ok(Outcome::ready_because("Unmanaged", message));
        }
        let companions = [
            (cluster::metadata(&service)?, service, children::service(spec)),
            (cluster::metadata(&budget)?, budget, children::budget(spec)),
        ];
        let has_companion = companions
            .iter()
            .any(|(live, target, _)| live.as_ref().is_some_and(|live| live.is_child_as(target.kind(), &proxy)));
        let has_started = rollout.is_some() || has_companion;
        if spec.on_demand {
            demand::check(has_started)?;
        }

        let live = rollout.as_ref().map(Rollout::metadata);
        let planned = children::deployment(spec, live.and_then(|live| live.annotation(SPEC_HASH)));
        children::warn_of_ignored_labels(spec, &planned);
        // A Deployment that has the hash was written by a FlagdProxy, and not by the operator.
        if live.is_some_and(|live| live.annotation(SPEC_HASH).is_none()) {
            takeover::warn_of_changes(&cluster::get(&deployment)?.unwrap_or_default(), &planned);
        }
        plan::apply(&planned)?;
        let mut foreign = Vec::new();
        for (live, target, child) in companions {
            if live.is_none_or(|live| may_take(target.kind(), &live, &proxy)) {
                plan::apply(&child)?;
            } else {
                foreign.push(format!(
                    "{target} is someone else's: delete it, or label it {MANAGED_BY}={MANAGER} to hand it over"
                ));
            }
        }
        if !foreign.is_empty() {
            return Err(waiting("Conflict", foreign.join("; ")));
        }
        let address = format!("{SERVICE}.{}.svc:{}", proxy.namespace(), spec.port());
        plan::set_status(&json!({"address": address, "image": spec.image_reference()}))?;
        Ok(health(spec, &planned, rollout.as_ref()))
    }
}

fn tie_to_owner(spec: &Spec) -> Result<()> {
    let Some(owner) = spec.owner().map(|name| Kind::DEPLOYMENT.named(name)) else { return Ok(()) };
    if cluster::metadata(&owner)?.is_none_or(|owner| owner.is_deleting()) {
        let message = format!("{owner} is not in this namespace: install it, or remove spec.ownerDeployment");
        return Err(waiting("OwnerMissing", message));
    }
    plan::owned_by(&owner);
    Ok(())
}

fn has_managed_label(live: &Metadata) -> bool {
    live.label(MANAGED_BY) == Some(MANAGER)
}

/// The grants would adopt any object of the right name. Older operators left their Service with an owner and no label.
fn may_take(kind: &Kind, live: &Metadata, proxy: &Proxy) -> bool {
    let is_owned_by = |name: &str| live.owner_references.iter().any(|owner| owner.refers_to(&Kind::DEPLOYMENT, name));
    live.is_child_as(kind, proxy)
        || has_managed_label(live)
        || live.annotation("tenon.dev/adopt") == Some("flagd-proxy")
        || is_owned_by(ORIGINAL_OWNER)
        || proxy.spec.owner().is_some_and(is_owned_by)
}

fn health(spec: &Spec, planned: &Value, rollout: Option<&Rollout>) -> Outcome {
    let account = ACCOUNT_KIND.named(spec.service_account());
    if !cluster::exists(&account) {
        let message = format!("no pod can start without {account}: create it, or set spec.serviceAccountName");
        return Outcome::progressing("ServiceAccountMissing", message);
    }
    match Rollout::pending_for(rollout, SPEC_HASH, children::spec_hash(planned)) {
        Some(pending) => Outcome::progressing("RollingOut", format!("Deployment {NAME}: {pending}")),
        None => Outcome::ready(),
    }
}

tenon_sdk::export!(FlagdProxy);
