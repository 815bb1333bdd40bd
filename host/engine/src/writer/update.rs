//! Brings an existing child in line with the plan: by an apply, or by making it again.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_core::api::{ApiError, Verb, only_on};
use tenon_core::change::Update;
use tenon_core::deletion::{self, Recreation};
use tenon_core::prepare::{Apply, Emptying};
use tenon_core::{Object, Reason, Resource, Target, defaults};

use super::{Stop, Writer};
use crate::Run;

impl Writer<'_> {
    pub(super) async fn update(&mut self, target: &Target, update: &Update, may_delete: bool) -> Result<(), Stop> {
        let run = self.run;
        let replicas = run.replicas_path(&target.resource).await.map_err(Stop::Refused)?;
        let mut live = update.live.clone();
        if let Some(patch) = &update.reclaim {
            live = self.merge(target, patch.clone(), &live, true).await?;
        }
        live = self.with_managers(target, live).await?;
        match self.apply(target, update, replicas.as_deref(), &mut live).await {
            Err(Stop::Refused(error))
                if update.recreate && run.recreating_cures(target, &update.child, &error).await =>
            {
                if !may_delete {
                    return Err(run.program.unapproved(&target.to_string()).into());
                }
                self.recreate(target, update, replicas.as_deref(), &live).await
            }
            other => other,
        }
    }

    /// Keeps `live` at the latest version that it has seen.
    async fn apply(
        &mut self,
        target: &Target,
        update: &Update,
        replicas: Option<&str>,
        live: &mut Arc<Object>,
    ) -> Result<(), Stop> {
        let run = self.run;
        let mut body = run.apply_of(target, update, live, replicas).body().map_err(Stop::Refused)?;
        if let Some(patch) = run.apply_of(target, update, live, replicas).preparation(update.adopt, update.is_new_plan)
        {
            *live = self.merge(target, patch, live, true).await?;
            // A restored child's earlier plan is known only now. What an adopted object holds was never planned.
            if !update.adopt {
                body = run.apply_of(target, update, live, replicas).body().map_err(Stop::Refused)?;
            }
        }
        let applied = self.send_apply(target, update, &body, live).await;
        if let Err(Stop::Refused(error)) = &applied
            && let Some(patch) = run.apply_of(target, update, live, replicas).unblock(error)
            && run.is_valid_as_new(target, &update.child).await
        {
            *live = self.merge(target, patch, live, true).await?;
            return self.send_apply(target, update, &body, live).await;
        }
        applied
    }

    async fn send_apply(
        &mut self,
        target: &Target,
        update: &Update,
        body: &Value,
        live: &mut Arc<Object>,
    ) -> Result<(), Stop> {
        let run = self.run;
        if let Some(Emptying { patch, rest }) = run.apply_of(target, update, live, None).emptying() {
            // Nothing is emptied for an update that is refused anyway, unless the old entries are what is refused.
            if let Err(error) = run.request(target, Verb::Apply(rest.clone()), true).await
                && (error.is_passing() || run.is_valid_as_new(target, &rest).await)
            {
                return Err(Stop::Refused(error));
            }
            *live = self.merge(target, patch, live, true).await?;
        }
        let verb = |live: &Object| Verb::Apply(only_on(body.clone(), live, true));
        self.send_on(target, live, update.pinned, verb).await.map(drop)
    }

    async fn recreate(
        &mut self,
        target: &Target,
        update: &Update,
        replicas: Option<&str>,
        live: &Arc<Object>,
    ) -> Result<(), Stop> {
        if let Some(count) = replicas.and_then(|path| deletion::count_to_carry(path, live, &update.child)) {
            self.patch_parent(Verb::Merge, deletion::note_count(&self.parent, target, count), true).await?;
        }
        let Recreation { cascade, warning } = Recreation::of(target, live, &update.child, &self.parent);
        let lingering = self.delete(target, live, update.pinned, cascade).await?;
        self.run.warn_once(warning).await;
        if lingering.is_some() {
            let message = format!("{target} must be recreated: it is made again once its finalizers let it go");
            return Err(Reason::WriteFailed.because(message).into());
        }
        self.create(target, &update.child).await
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
    pub(crate) async fn replicas_path(&self, resource: &Resource) -> Result<Option<String>, ApiError> {
        match resource.is_built_in() {
            true => Ok(defaults::replicas_of(resource).map(str::to_owned)),
            false => self.cluster.replicas_path(resource).await,
        }
    }

    pub(crate) fn apply_of<'a>(
        &'a self,
        target: &'a Target,
        update: &'a Update,
        live: &'a Object,
        replicas: Option<&'a str>,
    ) -> Apply<'a> {
        Apply { resource: &target.resource, manager: &self.program.manager, child: &update.child, live, replicas }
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
