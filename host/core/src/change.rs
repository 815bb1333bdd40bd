//! The decision: one step of an intent, and the live object, give at most one change.

use std::sync::Arc;

use serde_json::Value;

use crate::child::{ADOPT_MARK, Family, Standing, is_retained};
use crate::grants::token_refusal;
use crate::intent::{Action, Options, Step};
use crate::plugin::Access;
use crate::{Fault, Object, Reason, Target, drift, field_manager, json};

/// The target of a step, as the run found it.
#[derive(Clone, Debug)]
pub struct Found {
    pub live: Arc<Object>,
    /// Whether the plugin read it, so that the plan may depend on what it held.
    pub was_read: bool,
    /// Whether it is marked as the child of another parent that still exists.
    pub has_other_parent: bool,
}

#[derive(Clone, Debug)]
pub enum Change {
    Create(Value),
    Update(Update),
    Patch { fields: Value, live: Arc<Object>, pinned: bool },
    Delete { live: Arc<Object>, pinned: bool },
}

impl Change {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Update(_) => "update",
            Self::Patch { .. } => "patch",
            Self::Delete { .. } => "delete",
        }
    }

    /// The object or the patch that it sends.
    pub fn body(&self) -> Option<&Value> {
        match self {
            Self::Create(body) | Self::Update(Update { child: body, .. }) | Self::Patch { fields: body, .. } => {
                Some(body)
            }
            Self::Delete { .. } => None,
        }
    }

    /// The object that it was decided on.
    pub fn live(&self) -> Option<&Arc<Object>> {
        match self {
            Self::Create(_) => None,
            Self::Update(Update { live, .. }) | Self::Patch { live, .. } | Self::Delete { live, .. } => Some(live),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Update {
    pub child: Value,
    pub live: Arc<Object>,
    /// Whether the write must carry the resourceVersion of `live` as well as its uid.
    pub pinned: bool,
    /// A merge patch that must go first, to replace an outdated controller reference.
    pub reclaim: Option<Value>,
    pub adopt: bool,
    pub recreate: bool,
}

pub fn decide(step: &Step, found: Option<Found>, family: &Family) -> Result<Option<Change>, Fault> {
    let target = &step.target;
    let Some(found) = found else {
        return match &step.action {
            Action::Apply(object, options) => Ok(Some(Change::Create(family.stamp(target, object, options.retain)))),
            Action::Patch(_) => {
                Err(Reason::WriteFailed
                    .because(format!("cannot patch {target}: it does not exist, so create it first")))
            }
            Action::Keep | Action::Delete => Ok(None),
        };
    };
    if found.live.is_token {
        return Err(token_refusal(target));
    }
    let is_child = family.standing(target, &found.live) == Standing::Child;
    match &step.action {
        Action::Keep | Action::Apply(_, Options { if_absent: true, .. }) => {
            let Found { live, .. } = found;
            let is_retained = is_retained(target, &live);
            let retain = is_retained || matches!(step.action, Action::Apply(_, Options { retain: true, .. }));
            let is_outdated = is_child && !live.deleting && (family.is_inherited(&live) || retain != is_retained);
            let fields = is_outdated.then(|| family.reclaim(target, &live, retain));
            Ok(fields.map(|fields| Change::Patch { fields, live, pinned: true }))
        }
        Action::Apply(object, options) => {
            if !is_child {
                check_adoption(target, &found, family)?;
            }
            update(target, family.stamp(target, object, options.retain), *options, found, !is_child, family)
        }
        Action::Patch(_) if is_child => Err(Reason::InvalidPlan
            .because(format!("{target} is this object's own child: apply it instead of patching it"))),
        Action::Patch(fields) => {
            let Found { live, was_read, .. } = found;
            let before = live.value();
            let differs = json::merged(&before, fields) != before;
            Ok(differs.then(|| Change::Patch { fields: fields.clone(), live, pinned: was_read }))
        }
        Action::Delete if found.live.deleting => Ok(None),
        Action::Delete => {
            if !is_child {
                check_adoption(target, &found, family)?;
            }
            Ok(Some(Change::Delete { pinned: found.was_read || !is_child, live: found.live }))
        }
    }
}

fn update(
    target: &Target,
    child: Value,
    options: Options,
    found: Found,
    adopt: bool,
    family: &Family,
) -> Result<Option<Change>, Fault> {
    let Found { live, was_read, .. } = found;
    if live.deleting {
        let message = format!("{target} is still being deleted: it is made again once its finalizers let it go");
        return Err(Reason::WriteFailed.because(message));
    }
    let reclaim =
        family.has_outdated_controller(&live, options.retain).then(|| family.reclaim(target, &live, options.retain));
    if !adopt && reclaim.is_none() && drift::is_settled(&child, &live, &field_manager(&family.rights.plugin.name)) {
        return Ok(None);
    }
    // Consent to adopt was read from the object, so it holds for this version alone.
    let pinned = was_read || adopt || reclaim.is_some();
    Ok(Some(Change::Update(Update { child, live, pinned, reclaim, adopt, recreate: options.recreate })))
}

fn check_adoption(target: &Target, found: &Found, family: &Family) -> Result<(), Fault> {
    let plugin = &family.rights.plugin.name;
    let problem = match family.standing(target, &found.live) {
        Standing::Controlled(owner) => {
            format!("is controlled by {} {}: use another name, or delete it", owner.kind, owner.name)
        }
        Standing::Claimed(parent) if found.has_other_parent => {
            format!("is a child of {parent}: use another name, or delete that")
        }
        _ if found.live.marks.get(ADOPT_MARK) == Some(plugin) => return Ok(()),
        Standing::Sibling(other) => format!(
            "is a child of the plugin {other}: use another name, or annotate it {ADOPT_MARK}={plugin} to hand it over"
        ),
        _ if family.rights.adopts(target) => return Ok(()),
        _ => {
            format!("exists and is not this object's: delete it, or annotate it {ADOPT_MARK}={plugin} to hand it over")
        }
    };
    Err(Reason::Conflict.because(format!("{target} {problem}")))
}

/// Whether the host may remove this object once the plan stops naming it, or once the parent goes.
pub fn is_prunable(target: &Target, live: &Object, family: &Family) -> bool {
    family.standing(target, live) == Standing::Child
        && family.rights.allows(Access::Write, target)
        && target != family.rights.parent
        && !is_retained(target, live)
        && !live.is_token
        && !live.deleting
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Scene, live, secrets};

    fn decide_on(
        adopt: bool,
        action: Action,
        metadata: Value,
        has_other_parent: bool,
    ) -> Result<Option<Change>, Fault> {
        let scene = Scene::granted(json!([{"kind": "Secret", "access": "write", "adopt": adopt}]));
        let live = Arc::new(live(
            &secrets(),
            json::merged(&json!({"metadata": {"name": "a"}}), &json!({"metadata": metadata})),
        ));
        let step = Step { target: secrets().target("shop", "a"), action, stage: 0 };
        decide(&step, Some(Found { live, was_read: false, has_other_parent }), &scene.family())
    }

    fn marked(parent: &str) -> Value {
        json!({"labels": {"tenon.dev/plugin": "p", "tenon.dev/parent": "old"}, "annotations": {"tenon.dev/parent-ref": parent}})
    }

    #[test]
    fn only_what_nobody_controls_is_adopted_and_only_with_consent() {
        let owned_by = |name| json!({"ownerReferences": [{"apiVersion": "a.io/v1", "kind": "Widget", "name": name, "controller": true}]});
        for (adopt, metadata, has_other_parent, allowed) in [
            (false, json!({}), false, false),
            (true, json!({}), false, true),
            (false, json!({"annotations": {"tenon.dev/adopt": "p"}}), false, true),
            (false, json!({"annotations": {"tenon.dev/adopt": "q"}}), false, false),
            (false, owned_by("web"), false, false),
            (true, owned_by("web"), false, true),
            (true, owned_by("other"), false, false),
            (true, marked("Widget.a.io/shop/other"), true, false),
            (true, marked("Widget.a.io/shop/other"), false, true),
            (false, marked("Widget.a.io/shop/web"), false, true),
            (
                true,
                json::merged(&marked("Widget.a.io/shop/web"), &json!({"labels": {"tenon.dev/plugin": "q"}})),
                false,
                false,
            ),
            (
                false,
                json::merged(&marked("Widget.a.io/shop/web"), &json!({"annotations": {"tenon.dev/name": "shop/b"}})),
                false,
                false,
            ),
        ] {
            for action in [Action::Apply(json!({}), Options::default()), Action::Delete] {
                let decision = decide_on(adopt, action, metadata.clone(), has_other_parent);
                assert_eq!(decision.is_ok(), allowed, "{adopt} {metadata}: {decision:?}");
            }
        }
    }

    #[test]
    fn a_kept_child_is_tied_to_a_recreated_parent() {
        let change = decide_on(false, Action::Keep, marked("Widget.a.io/shop/web"), false);
        let Ok(Some(Change::Patch { fields, .. })) = change else { panic!("{change:?}") };
        assert_eq!(fields["metadata"]["ownerReferences"][0]["uid"], "u1");
    }

    #[test]
    fn a_patch_that_changes_nothing_is_skipped() {
        let patch = Action::Patch(json!({"metadata": {"labels": {"a": "b"}}, "gone": null}));
        assert!(decide_on(false, patch, json!({"labels": {"a": "b"}}), false).unwrap().is_none());
    }
}
