//! Carries out one decided change. An update may take several requests, or have to make the child again.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_core::decide::change::{Change, Update};
use tenon_core::decide::deletion::{self, Recreation};
use tenon_core::decide::prepare::Emptying;
use tenon_core::k8s::write::{Cascade, Verb, only_if_absent, with_preconditions};
use tenon_core::{Object, Reason, Target};

use super::stop::Stop;
use super::writer::Writer;
use crate::{events, requests};

/// Clearing what one refusal names can bring the next to light.
const UNBLOCK_ROUNDS: usize = 3;

/// Sends the requests for one change. Without `may_delete`, an update that needs the object to be made again fails.
pub async fn carry_out(
    writer: &mut Writer<'_>,
    target: &Target,
    change: &Change,
    may_delete: bool,
) -> Result<(), Stop> {
    // Between two entries a run can end safely, as it would by a crash. Within one, it could leave a child half made.
    if writer.context.cluster().defers_writes_to(&target.resource) {
        return Err(Stop::Stale);
    }
    match change {
        Change::Create(child) => create(writer, target, child).await,
        // Boxed, since it is by far the largest state that a run can be in.
        Change::Update(update) => Box::pin(update_child(writer, target, update, may_delete)).await,
        Change::Patch { fields, live, same_version } => {
            let mut live = live.clone();
            // A cache keeps no `managedFields` once the host has lost its last field, and the log needs them.
            if writer.is_repairing() && live.managed_fields().is_empty() {
                let whole = Box::pin(writer.context.cluster().fetch(target)).await.ok().flatten();
                live = whole.filter(|whole| whole.version == live.version).unwrap_or(live);
            }
            writer.merge(target, fields.clone(), &live, *same_version).await.map(drop)
        }
        Change::Delete { live, same_version } => {
            writer.delete(target, live, *same_version, Cascade::Background).await.map(drop)
        }
    }
}

async fn create(writer: &mut Writer<'_>, target: &Target, child: &Value) -> Result<(), Stop> {
    let mut child = child.clone();
    if writer.parent.annotations.get(deletion::REPLICAS_ANNOTATION).is_some()
        && let Some(path) = requests::replicas_path(writer.context, &target.resource).await.map_err(Stop::Refused)?
    {
        child = deletion::with_saved_replicas(&writer.parent, target, &path, &child);
    }
    writer.send(target, Verb::Apply(only_if_absent(child)), None).await.map(drop)
}

async fn update_child(writer: &mut Writer<'_>, target: &Target, update: &Update, may_delete: bool) -> Result<(), Stop> {
    let context = writer.context;
    let replicas = requests::replicas_path(context, &target.resource).await.map_err(Stop::Refused)?;
    let mut live = update.live.clone();
    if let Some(patch) = &update.reclaim {
        live = writer.merge(target, patch.clone(), &live, true).await?;
    }
    live = with_managers(writer, target, live).await?;
    match apply(writer, target, update, replicas.as_deref(), &mut live).await {
        Err(Stop::Refused(error))
            if update.recreate && requests::recreating_cures(context, target, &update.child, &error).await =>
        {
            if !may_delete {
                return Err(context.program.unapproved(&target.to_string()).into());
            }
            recreate(writer, target, update, replicas.as_deref(), &live).await
        }
        other => other,
    }
}

/// Keeps `live` at the latest version that it has seen.
async fn apply(
    writer: &mut Writer<'_>,
    target: &Target,
    update: &Update,
    replicas: Option<&str>,
    live: &mut Arc<Object>,
) -> Result<(), Stop> {
    let context = writer.context;
    let mut body = requests::apply_of(context, target, update, live, replicas).body().map_err(Stop::Refused)?;
    if let Some(patch) =
        requests::apply_of(context, target, update, live, replicas).preparation(update.adopt, update.is_new_plan)
    {
        *live = writer.merge(target, patch, live, true).await?;
        // A restored child's earlier plan is known only now. An adopted object's content was never planned.
        if !update.adopt {
            body = requests::apply_of(context, target, update, live, replicas).body().map_err(Stop::Refused)?;
        }
    }
    let mut applied = send_apply(writer, target, update, &body, live).await;
    for _ in 0..UNBLOCK_ROUNDS {
        let Err(Stop::Refused(error)) = &applied else { break };
        let Some(patch) = requests::apply_of(context, target, update, live, replicas).unblock(error) else { break };
        if !requests::is_valid_as_new(context, target, &update.child).await {
            break;
        }
        *live = writer.merge(target, patch, live, true).await?;
        applied = send_apply(writer, target, update, &body, live).await;
    }
    applied
}

async fn send_apply(
    writer: &mut Writer<'_>,
    target: &Target,
    update: &Update,
    body: &Value,
    live: &mut Arc<Object>,
) -> Result<(), Stop> {
    let context = writer.context;
    if let Some(Emptying { patch, rest }) = requests::apply_of(context, target, update, live, None).emptying() {
        // Nothing is emptied for an update that is refused anyway, unless the old entries are what is refused.
        if let Err(error) = requests::dry_run(context, target, Verb::Apply(rest.clone())).await
            && (error.is_transient() || requests::is_valid_as_new(context, target, &rest).await)
        {
            return Err(Stop::Refused(error));
        }
        *live = writer.merge(target, patch, live, true).await?;
    }
    let verb = |live: &Object| Verb::Apply(with_preconditions(body.clone(), live, true));
    let after = writer.send_on(target, live, update.same_version, verb).await?;
    if let Some(after) =
        after.filter(|after| requests::apply_of(context, target, update, after, None).lacks_empty_list())
    {
        *live = after;
        writer.send_on(target, live, update.same_version, verb).await?;
    }
    Ok(())
}

async fn recreate(
    writer: &mut Writer<'_>,
    target: &Target,
    update: &Update,
    replicas: Option<&str>,
    live: &Arc<Object>,
) -> Result<(), Stop> {
    if let Some(count) = replicas.and_then(|path| deletion::replicas_to_save(path, live, &update.child)) {
        writer.patch_parent(Verb::Merge, deletion::save_replicas_patch(&writer.parent, target, count), true).await?;
    }
    let Recreation { cascade, warning } = Recreation::of(target, live, &update.child, &writer.parent);
    let lingering = writer.delete(target, live, update.same_version, cascade).await?;
    events::warn_once(writer.context, warning).await;
    if lingering.is_some() {
        let message = format!("{target} must be recreated: it is made again once its finalizers let it go");
        return Err(Reason::WriteFailed.because(message).into());
    }
    create(writer, target, &update.child).await
}

/// The same object with all of its `managedFields`, which a cache keeps only where the host is among them.
async fn with_managers(writer: &mut Writer<'_>, target: &Target, live: Arc<Object>) -> Result<Arc<Object>, Stop> {
    if !live.managed_fields().is_empty() {
        return Ok(live);
    }
    let fresh = writer.context.cluster().fetch(target).await.map_err(Stop::Refused)?;
    let fresh = fresh.filter(|fresh| fresh.version == live.version).ok_or(Stop::Stale)?;
    if !fresh.managed_fields().is_empty() {
        return Ok(fresh);
    }
    // The server tracks nothing on such an object until its first apply, so one with no field goes first.
    let Target { resource, name, .. } = target;
    let empty = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}});
    writer.send(target, Verb::Apply(with_preconditions(empty, &fresh, true)), Some(&fresh)).await?;
    let tracked = writer.context.cluster().fetch(target).await.map_err(Stop::Refused)?;
    tracked.filter(|tracked| live.has_same_ownership(tracked)).ok_or(Stop::Stale)
}
