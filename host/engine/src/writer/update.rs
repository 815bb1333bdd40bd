//! Brings an existing child in line with the plan: by an apply, or by making it again.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_core::api::{ApiError, Verb, only_if_absent, only_on};
use tenon_core::change::Update;
use tenon_core::deletion::{self, Recreation};
use tenon_core::handover::Handover;
use tenon_core::managed::Managers;
use tenon_core::{Object, Reason, Resource, Target, defaults};

use super::{Stop, Writer};
use crate::{Origin, Run};

impl Writer<'_> {
    pub(super) async fn update(&mut self, target: &Target, update: &Update, may_delete: bool) -> Result<(), Stop> {
        let run = self.run;
        let mut live = update.live.clone();
        if let Some(patch) = &update.reclaim {
            live = self.merge(target, patch.clone(), &live, true).await?;
        }
        if update.adopt || update.is_new_plan {
            live = self.with_managers(target, live).await?;
        }
        if let Some(patch) = run.handover(target, update, &live).await.map_err(Stop::Refused)? {
            live = self.merge(target, patch, &live, true).await?;
        }
        let apply = |live: &Object| Verb::Apply(only_on(update.child.clone(), live, true));
        let mut applied = self.send_on(target, &mut live, update.pinned, apply).await;
        if let Err(Stop::Refused(error)) = &applied
            && let Some(patch) = run.cure(target, &update.child, &live, error).await
        {
            live = self.merge(target, patch, &live, true).await?;
            applied = self.send_on(target, &mut live, update.pinned, apply).await;
        }
        match applied {
            Err(Stop::Refused(error))
                if update.recreate && run.recreating_cures(target, &update.child, &error).await =>
            {
                if !may_delete {
                    return Err(run.unapproved(&target.to_string()).into());
                }
                self.recreate(target, update, &live).await
            }
            other => other.map(drop),
        }
    }

    async fn recreate(&mut self, target: &Target, update: &Update, live: &Arc<Object>) -> Result<(), Stop> {
        let run = self.run;
        let Recreation { cascade, warning } = Recreation::of(target, live, &update.child, &self.parent);
        let mut child = update.child.clone();
        if let Some(path) = run.replicas_path(&target.resource).await.map_err(Stop::Refused)? {
            deletion::carry_over(&path, live, &mut child);
        }
        let lingering = self.delete(target, live, update.pinned, cascade).await?;
        // At once, since no later run can tell that the object was made again.
        if let Some(warning) = warning
            && let Err(error) = run.cluster.emit(&run.target, &run.parent.uid, &warning, Origin::Plugin).await
        {
            let (plugin, detail) = (&run.program.plugin.name, &warning.cause.message);
            tracing::warn!(plugin, object = %run.target, detail, %error, "cannot send an Event");
        }
        if lingering.is_some() {
            let message = format!("{target} must be recreated: it is made again once its finalizers let it go");
            return Err(Reason::WriteFailed.because(message).into());
        }
        self.send(target, Verb::Apply(only_if_absent(child)), None).await.map(drop)
    }

    /// The same object with all of its `managedFields`, which a cache keeps only where the host is among them.
    async fn with_managers(&mut self, target: &Target, live: Arc<Object>) -> Result<Arc<Object>, Stop> {
        if !live.managed_fields().is_empty() {
            return Ok(live);
        }
        let fresh = self.run.cluster.fetch(target).await.map_err(Stop::Refused)?;
        let fresh = fresh.filter(|fresh| fresh.version == live.version).ok_or(Stop::Stale)?;
        if !fresh.managed_fields().is_empty() {
            return Ok(fresh);
        }
        // The server tracks nothing on such an object until its first apply, so one with no field goes first.
        let Target { resource, name, .. } = target;
        let empty = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}});
        self.send(target, Verb::Apply(only_on(empty, &fresh, true)), Some(&fresh)).await?;
        let tracked = self.run.cluster.fetch(target).await.map_err(Stop::Refused)?;
        tracked.filter(|tracked| live.has_same_ties(tracked)).ok_or(Stop::Stale)
    }
}

impl Run {
    async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        match resource.is_built_in() {
            true => Ok(defaults::replicas_of(resource).map(str::to_owned)),
            false => self.cluster.replicas_path(resource).await,
        }
    }

    /// The merge patch that must go before the update's apply, if any.
    pub(crate) async fn handover(
        &self,
        target: &Target,
        update: &Update,
        live: &Object,
    ) -> Result<Option<Value>, ApiError> {
        let resource = &target.resource;
        let replicas = self.replicas_path(resource).await?;
        let handover = Handover { resource, manager: &self.program.manager, child: &update.child, live };
        Ok(handover.patch(update.adopt, update.is_new_plan, replicas.as_deref()))
    }

    /// Whether the plan drops something that the server derived, from a kind on which that cannot change.
    pub(crate) fn drops_immutable_default(&self, target: &Target, Update { child, live, .. }: &Update) -> bool {
        let resource = &target.resource;
        let managers = Managers::new(live.managed_fields(), &self.program.manager, &resource.api_version);
        defaults::are_immutable(resource) && !defaults::outdated(resource, child, &live.value(), &managers).is_empty()
    }

    /// The merge patch under which a refused apply may go through.
    pub(crate) async fn cure(
        &self,
        target: &Target,
        child: &Value,
        live: &Object,
        refusal: &ApiError,
    ) -> Option<Value> {
        let patch =
            Handover { resource: &target.resource, manager: &self.program.manager, child, live }.cure(refusal)?;
        self.is_valid_as_new(target, child).await.then_some(patch)
    }

    /// Whether the update was refused for an immutable field, and the same object would be accepted as a new one.
    /// A CRD's rules use their author's words, so for those only the second half can be asked.
    pub(crate) async fn recreating_cures(&self, target: &Target, child: &Value, refusal: &ApiError) -> bool {
        if refusal.code != 422 || (target.resource.is_built_in() && !refusal.tells_of_immutability()) {
            return false;
        }
        self.is_valid_as_new(target, child).await
    }

    pub(crate) async fn is_valid_as_new(&self, target: &Target, child: &Value) -> bool {
        self.request(target, Verb::Create(child.clone()), true).await.is_err_and(|error| error.is_only_in_the_way())
    }
}
