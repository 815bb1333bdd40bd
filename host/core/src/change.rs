//! The decision: one step of an intent, and the live object, give at most one change.

use std::sync::Arc;

use serde_json::Value;

use crate::child::{ADOPT_MARK, Family, Standing, is_retained};
use crate::drift::Drift;
use crate::grants::token_refusal;
use crate::intent::{Action, Options, Step};
use crate::plugin::Access;
use crate::{Fault, Object, Reason, Target, defaults, field_manager, json, parent};

/// The target of a step, as the run found it.
#[derive(Clone, Debug)]
pub struct Found {
    pub live: Arc<Object>,
    /// Whether the plugin read it, so that the plan may depend on what it held.
    pub was_read: bool,
    /// Whether it is marked as the child of another parent that still exists.
    pub has_other_parent: bool,
    pub evidence: Evidence,
}

/// What shows whether marks that say "this parent's child" were made for the object that carries them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    Proven,
    /// Nothing does, as after a restore of what release 0.1.0 marked. A plan may state it, but not delete it.
    Lacking,
    /// They are those of a child of another kind.
    Copied,
}

impl Found {
    /// Whose it is, for the purpose of this action.
    fn standing(&self, step: &Step, family: &Family) -> Standing<'_> {
        match (family.standing(&step.target, &self.live), self.evidence, &step.action) {
            (Standing::Child, Evidence::Copied, _)
            | (Standing::Child, Evidence::Lacking, Action::Delete | Action::Patch(_)) => Standing::Unclaimed,
            (standing, ..) => standing,
        }
    }

    /// Whether a step that leaves the object's content alone treats it as a child. It adopts only by the annotation.
    pub fn is_kept_as_child(&self, step: &Step, family: &Family) -> bool {
        self.standing(step, family) == Standing::Child
            || (self.has_consent(family) && check_adoption(step, self, family).is_ok())
    }

    fn has_consent(&self, family: &Family) -> bool {
        self.live.marks.get(ADOPT_MARK) == Some(&family.rights.plugin.name) && self.evidence != Evidence::Copied
    }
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
    /// Whether the decision holds only for this version of `live`, and not for any with the same owners and marks.
    pub pinned: bool,
    /// A merge patch that must go first, to replace an outdated controller reference.
    pub reclaim: Option<Value>,
    pub adopt: bool,
    pub recreate: bool,
    /// Whether it was last applied from another planned object than this one.
    pub is_new_plan: bool,
    /// What has changed since it was applied, if that is the reason for the update.
    pub drift: Drift,
}

pub fn decide(step: &Step, found: Option<Found>, family: &Family) -> Result<Option<Change>, Fault> {
    let target = &step.target;
    let Some(found) = found else {
        return match &step.action {
            Action::Apply(object, options) => {
                check_keys(target, object)?;
                Ok(Some(Change::Create(family.stamp(target, object, options.retain))))
            }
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
    let is_child = found.standing(step, family) == Standing::Child;
    match &step.action {
        Action::Keep | Action::Apply(_, Options { if_absent: true, .. }) => {
            if found.live.deleting || !found.is_kept_as_child(step, family) {
                return Ok(None);
            }
            let retain = is_retained(target, &found.live)
                || matches!(step.action, Action::Apply(_, Options { retain: true, .. }));
            match is_child {
                true => Ok(when_settled(target, found.live, retain, family)),
                false => Ok(Some(reclaim(target, found.live, retain, family))),
            }
        }
        Action::Apply(object, options) => {
            if !is_child {
                check_adoption(step, &found, family)?;
            }
            update(target, object, *options, found, !is_child, family)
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
                check_adoption(step, &found, family)?;
            }
            Ok(Some(Change::Delete { pinned: found.was_read || !is_child, live: found.live }))
        }
    }
}

/// What is left to do for a child whose content is as planned.
pub fn when_settled(target: &Target, live: Arc<Object>, retain: bool, family: &Family) -> Option<Change> {
    family.has_outdated_marks(target, &live, retain).then(|| reclaim(target, live, retain, family))
}

/// The change that puts a child's marks and controller right, and nothing else.
pub fn reclaim(target: &Target, live: Arc<Object>, retain: bool, family: &Family) -> Change {
    Change::Patch { fields: family.reclaim(target, &live, retain), live, pinned: true }
}

fn check_keys(target: &Target, object: &Value) -> Result<(), Fault> {
    defaults::repeated_key(&target.resource, object).map_or(Ok(()), |repeated| Err(repeated_key(target, &repeated)))
}

pub fn repeated_key(target: &Target, repeated: &str) -> Fault {
    Reason::InvalidPlan.because(format!("in {target}, {repeated}: state each once"))
}

fn update(
    target: &Target,
    object: &Value,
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
    let is_applied = !adopt && family.has_marked(&live) && family.is_applied(target, object, options.retain, &live);
    let mut drift = Drift::default();
    if is_applied {
        drift = Drift::of(object, &live, &target.resource, &field_manager(&family.rights.plugin.name));
        if drift.is_empty() {
            return Ok(when_settled(target, live, options.retain, family));
        }
    }
    check_keys(target, object)?;
    let is_new_plan = !is_applied && !family.was_applied_from(target, object, &live);
    let must_reclaim = family.has_outdated_controller(target, &live, options.retain)
        || family.has_leftover_retain_mark(&live, options.retain);
    let reclaim = must_reclaim.then(|| family.reclaim_owners(target, &live, options.retain));
    // Consent to adopt was read from the object, so it holds for this version alone.
    let pinned = was_read || adopt || reclaim.is_some();
    let (child, recreate) = (family.stamp(target, object, options.retain), options.recreate);
    Ok(Some(Change::Update(Update { child, live, pinned, reclaim, adopt, recreate, is_new_plan, drift })))
}

fn check_adoption(step: &Step, found: &Found, family: &Family) -> Result<(), Fault> {
    let (target, plugin) = (&step.target, &family.rights.plugin.name);
    let first = if found.evidence == Evidence::Copied {
        "remove the tenon.dev/ annotations that were copied to it and "
    } else {
        ""
    };
    let consent = format!("{first}annotate it {ADOPT_MARK}={plugin}");
    let (whose, advice, takes_consent) = match found.standing(step, family) {
        Standing::Controlled(owner) => {
            (format!("is controlled by {} {}", owner.kind, owner.name), "use another name, or delete it".into(), false)
        }
        Standing::Claimed(parent) if found.has_other_parent => {
            (format!("is a child of {parent}"), "use another name, or delete that".into(), false)
        }
        _ if found.has_consent(family) => return Ok(()),
        Standing::Sibling(other) => (
            format!("is a child of the plugin {other}"),
            format!("use another name, or {consent} to hand it over"),
            true,
        ),
        _ if family.rights.adopts(target) => return Ok(()),
        _ => ("exists and is not this object's".into(), format!("delete it, or {consent} to hand it over"), true),
    };
    if step.action != Action::Delete {
        return Err(Reason::Conflict.because(format!("{target} {whose}: {advice}")));
    }
    // Consent would have the object deleted at once, so the way that keeps it comes first.
    let contents = if target.resource.is("", "Namespace") { " and all that is in it" } else { "" };
    let mut message = format!(
        "the plan would delete {target}{contents}, but it {whose}. To keep it, take that delete out of the plugin"
    );
    if family.is_ending {
        message += &format!(", or remove the finalizer {} from {}", parent::finalizer(plugin), family.rights.parent);
    }
    if takes_consent {
        message += &format!(". Only if it should be deleted, {consent}");
    }
    Err(Reason::Conflict.because(message))
}

/// Whether it is marked as a child that the host may write to.
pub fn is_writable_child(target: &Target, live: &Object, family: &Family) -> bool {
    family.standing(target, live) == Standing::Child
        && family.rights.allows(Access::Write, target)
        && target != family.rights.parent
        && !live.is_token
}

/// Whether the host may remove this object once the plan stops naming it, or once the parent goes, if it is proven.
pub fn is_prunable(target: &Target, live: &Object, family: &Family) -> bool {
    is_writable_child(target, live, family) && !is_retained(target, live) && !live.deleting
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
        decide(
            &step,
            Some(Found { live, was_read: false, has_other_parent, evidence: Evidence::Proven }),
            &scene.family(),
        )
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
    fn what_is_left_as_it_is_is_adopted_by_the_annotation_alone() {
        let renamed = json::merged(&marked("Widget.a.io/shop/web"), &json!({"labels": {"tenon.dev/plugin": "q"}}));
        let annotated = json::merged(&renamed, &json!({"annotations": {"tenon.dev/adopt": "p"}}));
        for action in [Action::Keep, Action::Apply(json!({}), Options { if_absent: true, ..Options::default() })] {
            assert!(decide_on(true, action.clone(), json!({}), false).unwrap().is_none());
            assert!(decide_on(true, action.clone(), renamed.clone(), false).unwrap().is_none());
            let change = decide_on(false, action, annotated.clone(), false).unwrap().unwrap();
            assert_eq!(change.body().unwrap()["metadata"]["labels"]["tenon.dev/plugin"], "p");
        }
    }

    #[test]
    fn a_refused_delete_says_so_and_gives_the_safe_way_first() {
        let message = decide_on(false, Action::Delete, json!({}), false).unwrap_err().message;
        assert!(message.starts_with("the plan would delete Secret shop/a"), "{message}");
        assert!(message.find("To keep it").unwrap() < message.find("tenon.dev/adopt").unwrap(), "{message}");
    }

    #[test]
    fn a_patch_that_changes_nothing_is_skipped() {
        let patch = Action::Patch(json!({"metadata": {"labels": {"a": "b"}}, "gone": null}));
        assert!(decide_on(false, patch, json!({"labels": {"a": "b"}}), false).unwrap().is_none());
    }
}
