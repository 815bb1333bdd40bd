//! Checks a plan against the grants. Only what passes becomes an [`Intent`], and only an intent is ever written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value};

use crate::json::{self, text};
use crate::k8s::selector::is_label_key;
use crate::message::quote;
pub use crate::plan::content::{Options, encode_string_data};
use crate::plan::content::{check_patch, clean_object, invalid};
use crate::plan::delegation::{self, Prerequisites};
use crate::plan::grants::Rights;
use crate::plan::order::put_bindings_in_order;
use crate::plan::request::{self, CheckedRequest};
pub use crate::plan::step::{Action, CheckedEntry, PlannedSend, Step};
use crate::plan::{Cause, Condition, Entry, Event, ObjectRef, Outcome, Plan};
use crate::spec::Access;
use crate::spec::protected::is_protected;
use crate::{Fault, Kind, Reason, Resource, Target};

/// A plan that is well formed and within the grants.
#[derive(Clone, Debug, PartialEq)]
pub struct Intent {
    /// What the plugin returned.
    pub outcome: Outcome,
    /// In the order of writing, and so with the owners last. A barrier is always between two steps or sends. There
    /// are no entries if the outcome is one that writes nothing.
    pub entries: Vec<CheckedEntry>,
    /// For each binding, the objects that must have been written before it. They come earlier in `entries`.
    pub prerequisites: Prerequisites,
    /// The plugin's own fields of the status.
    pub status: Map<String, Value>,
    /// The plugin's own conditions, one for each type.
    pub conditions: Vec<Condition>,
    /// The Events that the plugin emitted.
    pub events: Vec<Event>,
    /// In how many seconds the plugin wants to run again.
    pub requeue_after: Option<u32>,
}

impl Intent {
    /// The entries that apply, keep, patch or delete an object, and the receipts of sends, in order.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.entries.iter().filter_map(|entry| match entry {
            CheckedEntry::Object(step) => Some(step),
            CheckedEntry::Send(send) => send.receipt.as_ref(),
            CheckedEntry::Barrier | CheckedEntry::Owner(_) => None,
        })
    }

    /// The objects that are to own the reconciled one.
    pub fn owners(&self) -> impl Iterator<Item = &Target> {
        self.entries.iter().filter_map(|entry| if let CheckedEntry::Owner(owner) = entry { Some(owner) } else { None })
    }
}

/// A plan whose kinds are yet to be looked up.
pub struct Draft {
    intent: Intent,
    /// Each with the number of barriers that come before it.
    lines: Vec<(Line, usize)>,
}

enum Line {
    Object(ObjectLine),
    /// With its receipt.
    Send(Box<CheckedRequest>, Option<ObjectLine>),
}

struct ObjectLine {
    kind: Kind,
    reference: ObjectRef,
    /// `None` is `owned-by`.
    action: Option<Action>,
}

impl ObjectLine {
    /// Checks that some grant names the kind.
    fn new(reference: ObjectRef, action: Option<Action>, rights: Rights) -> Result<Self, Fault> {
        let kind = Kind::parse(&reference.api_version, &reference.kind).map_err(invalid)?;
        rights.require_kind(access_for(action.as_ref()), &kind, reference.namespace.as_deref(), &reference.name)?;
        Ok(Self { kind, reference, action })
    }

    fn of_receipt(receipt: request::ReceiptRef, rights: Rights) -> Result<Self, Fault> {
        let request::ReceiptRef { name, namespace } = receipt;
        let reference = ObjectRef { api_version: "v1".into(), kind: "Secret".into(), namespace, name };
        Self::new(
            reference,
            Some(Action::Apply(Value::Null, Options { if_absent: true, ..Options::default() })),
            rights,
        )
    }

    /// Checks the object against the grants. Gives `None` if its kind is not served, and so there is nothing to do.
    fn locate(&self, served: &HashMap<Kind, Arc<Resource>>, rights: Rights) -> Result<Option<Target>, Fault> {
        let resource = match (served.get(&self.kind), &self.action) {
            (Some(resource), _) => resource,
            (None, Some(Action::Keep | Action::Delete)) => return Ok(None),
            (None, _) => return Err(not_served(&self.kind)),
        };
        let target = rights.locate(resource, self.reference.namespace.as_deref(), &self.reference.name)?;
        rights.require(access_for(self.action.as_ref()), &target)?;
        Ok(Some(target))
    }
}

/// The fault for a kind that the cluster does not have.
pub fn not_served(kind: &Kind) -> Fault {
    Reason::KindNotServed.because(format!("the cluster does not serve {kind}: install its CRD"))
}

fn access_for(action: Option<&Action>) -> Access {
    action.map_or(Access::Read, Action::access)
}

impl Draft {
    /// Checks all that needs no cluster: the JSON, the reasons, and that some grant names each kind.
    pub fn parse(plan: Plan, outcome: Outcome, rights: Rights) -> Result<Self, Fault> {
        let stated = plan.conditions.iter().map(|condition| &condition.cause);
        stated.chain(plan.events.iter().map(|event| &event.cause)).chain(outcome.cause()).try_for_each(check_cause)?;
        plan.conditions.iter().try_for_each(check_condition)?;
        let mut status = plan.status.map(|status| parse_object(&status, "the status")).transpose()?.unwrap_or_default();
        // The host's, but dropped rather than refused, so that a status that was read can be set again.
        status.retain(|key, _| key != "conditions" && key != "observedGeneration");

        let mut lines = Vec::new();
        let mut stage = 0;
        for entry in plan.entries.into_iter().filter(|_| outcome.writes()) {
            let (reference, action) = match entry {
                Entry::Barrier => {
                    stage += 1;
                    continue;
                }
                Entry::Send { request, options } => {
                    let (request, receipt) = request::check_send(request, options.as_deref(), rights)?;
                    let receipt = receipt.map(|receipt| ObjectLine::of_receipt(receipt, rights)).transpose()?;
                    lines.push((Line::Send(request.into(), receipt), stage));
                    continue;
                }
                Entry::Apply { object, options } => parse_apply(&object, options.as_deref())?,
                Entry::Patch(target, fields) => (target, Some(Action::Patch(parse_object(&fields, "a patch")?.into()))),
                Entry::Keep(target) => (target, Some(Action::Keep)),
                Entry::Delete(target) => (target, Some(Action::Delete)),
                Entry::OwnedBy(owner) => (owner, None),
            };
            lines.push((Line::Object(ObjectLine::new(reference, action, rights)?), stage));
        }
        let Plan { conditions, events, requeue_after, .. } = plan;
        let intent = Intent {
            outcome,
            entries: vec![],
            prerequisites: Prerequisites::new(),
            status,
            conditions,
            events,
            requeue_after,
        };
        Ok(Self { intent, lines })
    }

    /// The kinds that the caller must look up for [`Self::check`].
    pub fn kinds(&self) -> HashSet<&Kind> {
        let objects = self.lines.iter().filter_map(|(line, _)| match line {
            Line::Object(object) => Some(object),
            Line::Send(_, receipt) => receipt.as_ref(),
        });
        objects.map(|object| &object.kind).collect()
    }

    /// Checks each entry against the grants. One bad entry refuses the whole plan.
    ///
    /// `served` has those of [`Self::kinds`] that the cluster serves.
    pub fn check(self, served: &HashMap<Kind, Arc<Resource>>, rights: Rights) -> Result<Intent, Fault> {
        let Self { mut intent, lines } = self;
        let (mut named, mut owners, mut last_stage) = (HashSet::new(), Vec::new(), None);
        for (line, stage) in lines {
            let entry = match line {
                Line::Send(request, receipt) => {
                    let target = receipt.as_ref().map(|line| line.locate(served, rights)).transpose()?.flatten();
                    let receipt = target
                        .zip(receipt.and_then(|line| line.action))
                        .map(|(target, action)| Step { target, action });
                    CheckedEntry::Send(PlannedSend { request: *request, receipt, is_withdrawn: false }.into())
                }
                Line::Object(line) => {
                    let Some(target) = line.locate(served, rights)? else { continue };
                    let Some(action) = line.action else {
                        check_owner(&target, rights)?;
                        if !owners.contains(&target) {
                            owners.push(target);
                        }
                        continue;
                    };
                    if !named.insert(target.clone()) {
                        return Err(named_twice(&target));
                    }
                    CheckedEntry::Object(check_step(target, action, rights)?)
                }
            };
            if last_stage.replace(stage).is_some_and(|last| last != stage) {
                intent.entries.push(CheckedEntry::Barrier);
            }
            intent.entries.push(entry);
        }
        check_receipts(&mut intent, &named, rights)?;
        let steps = intent.entries.iter_mut().filter_map(|entry| match entry {
            CheckedEntry::Object(step) => Some(step),
            _ => None,
        });
        intent.prerequisites = delegation::check(steps, rights.plugin)?;
        put_bindings_in_order(&mut intent.entries, &intent.prerequisites)?;
        intent.entries.extend(owners.into_iter().map(CheckedEntry::Owner));
        Ok(intent)
    }
}

fn named_twice(target: &Target) -> Fault {
    invalid(format!("the plan names {target} twice: state it once"))
}

fn check_step(target: Target, mut action: Action, rights: Rights) -> Result<Step, Fault> {
    match &mut action {
        Action::Apply(..) if target == *rights.parent => {
            return Err(invalid(format!("{target} cannot be its own child: patch it instead")));
        }
        Action::Apply(object, options) => clean_object(&target, object, options)?,
        Action::Patch(fields) => check_patch(&target, fields)?,
        Action::Keep | Action::Delete => {}
    }
    Ok(Step { target, action })
}

/// A receipt belongs to one send, and the only other entry that may name it is a `delete`. That lets an SDK always plan
/// the send, so that a plugin which does nothing about an unknown receipt does not have it pruned and the send repeated.
fn check_receipts(intent: &mut Intent, named: &HashSet<Target>, rights: Rights) -> Result<(), Fault> {
    let deletions = intent.steps().filter(|step| step.action == Action::Delete);
    let deleted: HashSet<_> = deletions.map(|step| step.target.clone()).collect();
    let mut receipts = HashSet::new();
    for entry in &mut intent.entries {
        let CheckedEntry::Send(send) = entry else { continue };
        let Some(Step { target, .. }) = &send.receipt else { continue };
        send.is_withdrawn = deleted.contains(target);
        if !receipts.insert(target.clone()) || (named.contains(target) && !send.is_withdrawn) || target == rights.parent
        {
            return Err(invalid(format!(
                "{target} is the receipt of a send and something else too: give it a name of its own"
            )));
        }
    }
    Ok(())
}

/// The error gives a position and never a value.
fn parse_object(json: &str, what: &str) -> Result<Map<String, Value>, Fault> {
    match serde_json::from_str(json).map(json::with_whole_numbers) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err(invalid(format!("{what} must be a JSON object"))),
        Err(error) => Err(invalid(format!("{what} must be a JSON object: {error}"))),
    }
}

fn parse_apply(object: &str, options: Option<&str>) -> Result<(ObjectRef, Option<Action>), Fault> {
    let object = Value::Object(parse_object(object, "an applied object")?);
    let required = |value: &Value, field: &str| {
        value.as_str().map(str::to_owned).ok_or_else(|| invalid(format!("an applied object has no {field}: set it")))
    };
    let namespace = &object["metadata"]["namespace"];
    let reference = ObjectRef {
        api_version: required(&object["apiVersion"], "apiVersion")?,
        kind: required(&object["kind"], "kind")?,
        name: required(&object["metadata"]["name"], "metadata.name")?,
        namespace: (!namespace.is_null()).then(|| text(namespace).to_owned()),
    };
    let options = options.map(|options| parse_object(options, "the options of apply")).transpose()?.unwrap_or_default();
    let options =
        serde_json::from_value(options.into()).map_err(|error| invalid(format!("the options of apply: {error}")))?;
    Ok((reference, Some(Action::Apply(object, options))))
}

fn check_cause(cause: &Cause) -> Result<(), Fault> {
    let reason = &cause.reason;
    let is_word = reason.starts_with(|first: char| first.is_ascii_alphabetic())
        && reason.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_word && reason.len() <= 128 {
        return Ok(());
    }
    Err(invalid(format!("{} is not a reason: use one CamelCase word of up to 128 letters", quote(reason))))
}

fn check_condition(condition: &Condition) -> Result<(), Fault> {
    match condition.kind.as_str() {
        kind @ ("Ready" | "Stalled") => {
            Err(invalid(format!("the condition {kind} is the host's: return an outcome instead")))
        }
        kind if !is_label_key(kind) => {
            Err(invalid(format!("{} is not a condition type: use one CamelCase word", quote(kind))))
        }
        _ => Ok(()),
    }
}

fn check_owner(owner: &Target, rights: Rights) -> Result<(), Fault> {
    // With `delegates` a grant can cover such a parent, and an owner would have it deleted though it is no child.
    if is_protected(rights.parent.resource.group()) {
        return Err(Reason::Forbidden.because(format!("no plugin may give {} an owner: take it out", rights.parent)));
    }
    rights.require(Access::Write, rights.parent)?;
    if owner == rights.parent || (owner.resource.namespaced && owner.namespace != rights.parent.namespace) {
        let rule = "an owner is another object, in the same namespace or in none";
        return Err(invalid(format!("{owner} cannot own {}: {rule}", rights.parent)));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Scene, resource, secrets};
    use crate::http::Request;
    use crate::spec::protected::RBAC;

    fn check(entries: Vec<Entry>) -> Result<Intent, Fault> {
        let mut scene = Scene::granted(json!([{"kind": "Secret", "access": "write"}]));
        let endpoint = json!({"name": "git", "url": "https://git.test", "send": ["POST /*"]});
        scene.plugin.spec.endpoints.push(serde_json::from_value(endpoint).unwrap());
        let served = HashMap::from([(Kind::parse("v1", "Secret").unwrap(), secrets())]);
        let plan = Plan { entries, ..Plan::default() };
        Draft::parse(plan, Outcome::Ready(None), scene.rights())?.check(&served, scene.rights())
    }

    fn apply(extra: Value) -> Entry {
        let object = json::merged(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}}), &extra);
        Entry::Apply { object: object.to_string(), options: None }
    }

    fn reference() -> ObjectRef {
        ObjectRef { api_version: "v1".into(), kind: "Secret".into(), namespace: None, name: "a".into() }
    }

    #[test]
    fn an_object_that_was_read_can_be_applied_again() {
        let labels = json!({"tenon.dev/plugin": "other", "config.tenon.dev/x": "y"});
        let metadata = json!({"uid": "1", "finalizers": ["x"], "ownerReferences": [{}], "labels": labels});
        let intent = check(vec![apply(json!({"metadata": metadata, "stringData": {"k": "v"}}))]).unwrap();
        let metadata = json!({"name": "a", "namespace": "shop", "labels": {"config.tenon.dev/x": "y"}});
        let expected = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"k": "dg=="}});
        assert_eq!(intent.steps().next().unwrap().action, Action::Apply(expected, Options::default()));
    }

    #[test]
    fn a_barrier_is_kept_only_between_two_steps() {
        let (first, second) = (apply(json!({})), apply(json!({"metadata": {"name": "b"}})));
        let intent =
            check(vec![Entry::Barrier, first, Entry::Barrier, Entry::Barrier, second, Entry::Barrier]).unwrap();
        assert!(matches!(
            intent.entries[..],
            [CheckedEntry::Object(_), CheckedEntry::Barrier, CheckedEntry::Object(_)]
        ));
    }

    #[test]
    fn a_binding_is_moved_after_its_role_but_not_across_a_barrier() {
        let grants = ["Role", "RoleBinding"].map(|kind| json!({"apiGroup": RBAC, "kind": kind, "access": "write"}));
        let mut scene = Scene::granted(json!(grants));
        scene.plugin.spec.delegates = Some(Default::default());
        let version = format!("{RBAC}/v1");
        let served =
            ["Role", "RoleBinding"].map(|it| (Kind::parse(&version, it).unwrap(), resource(&version, it, true)));
        let order = |plan: &str| {
            let entries = plan.split(' ').map(|word| {
                let mut object = json!({"apiVersion": version, "kind": "Role", "metadata": {"name": word}});
                if word == "binding" {
                    json::merge(
                        &mut object,
                        &json!({"kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "role"}}),
                    );
                }
                if word == "|" { Entry::Barrier } else { Entry::Apply { object: object.to_string(), options: None } }
            });
            let plan = Plan { entries: entries.collect(), ..Plan::default() };
            let draft = Draft::parse(plan, Outcome::Ready(None), scene.rights()).unwrap();
            let intent = draft.check(&served.clone().into(), scene.rights()).map_err(|fault| fault.reason)?;
            Ok(Vec::from_iter(intent.steps().map(|step| step.target.name.as_str())).join(" "))
        };
        assert_eq!(order("binding a role b"), Ok("a role binding b".into()));
        assert_eq!(order("role a | b binding c"), Ok("role a b binding c".into()));
        assert_eq!(order("binding | role"), Err(Reason::InvalidPlan));
    }

    #[test]
    fn a_receipt_needs_a_grant_and_a_name_that_only_a_delete_may_share() {
        let send = |receipt: Value| Entry::Send {
            request: Request { endpoint: "git".into(), method: "POST".into(), url: "/a".into(), ..Request::default() },
            options: Some(json!({"receipt": receipt}).to_string()),
        };
        let own = || send(json!({"name": "a"}));
        for (entries, expected) in [
            (vec![own()], Ok(false)),
            (vec![own(), Entry::Delete(reference())], Ok(true)),
            (vec![own(), own()], Err(Reason::InvalidPlan)),
            (vec![own(), apply(json!({}))], Err(Reason::InvalidPlan)),
            (vec![send(json!({"name": "a", "namespace": "other"}))], Err(Reason::Forbidden)),
            (vec![send(json!("a"))], Err(Reason::InvalidPlan)),
        ] {
            let is_withdrawn = |intent: Intent| matches!(&intent.entries[0], CheckedEntry::Send(it) if it.is_withdrawn);
            assert_eq!(check(entries.clone()).map(is_withdrawn).map_err(|it| it.reason), expected, "{entries:?}");
        }
    }

    #[test]
    fn verbatim_keeps_nulls_and_finalizers_but_not_the_hosts() {
        let target = crate::fixtures::resource("a.io/v1", "Release", false).target("", "a");
        let cleaned = |verbatim| {
            let metadata =
                json!({"name": "a", "uid": "1", "finalizers": ["a.io/x", "tenon.dev/p"], "labels": {"a": null}});
            let mut object = json!({"metadata": metadata, "spec": {"values": {"probe": null}}});
            clean_object(&target, &mut object, &mut Options { verbatim, ..Options::default() }).map(|()| object)
        };
        let metadata = json!({"name": "a", "finalizers": ["a.io/x"], "labels": {}});
        assert_eq!(cleaned(true), Ok(json!({"metadata": metadata, "spec": {"values": {"probe": null}}})));
        assert_eq!(cleaned(false), Ok(json!({"metadata": {"name": "a", "labels": {}}, "spec": {"values": {}}})));
    }

    #[test]
    fn a_patch_cannot_reach_what_is_the_hosts() {
        for fields in [
            json!({"metadata": null}),
            json!({"metadata": {"labels": null}}),
            json!({"metadata": {"finalizers": []}}),
            json!({"metadata": {"ownerReferences": []}}),
            json!({"metadata": {"managedFields": [{}]}}),
            json!({"metadata": {"namespace": "other"}}),
            json!({"metadata": {"annotations": {"tenon.dev/adopt": "p"}}}),
        ] {
            let refusal = check(vec![Entry::Patch(reference(), fields.to_string())]).unwrap_err();
            assert_eq!(refusal.reason, Reason::InvalidPlan, "{fields}");
        }
    }

    #[test]
    fn one_bad_entry_refuses_the_plan() {
        for (entry, reason) in [
            (Entry::Delete(reference()), Reason::InvalidPlan),
            (apply(json!({"metadata": {"name": "../b"}})), Reason::InvalidPlan),
            (apply(json!({"metadata": {"name": "b"}, "data": {"k": 12345}})), Reason::InvalidPlan),
            (apply(json!({"metadata": {"namespace": "other"}})), Reason::Forbidden),
            (apply(json!({"kind": "ConfigMap"})), Reason::Forbidden),
            (
                apply(json!({"metadata": {"name": "b"}, "type": "kubernetes.io/service-account-token"})),
                Reason::Forbidden,
            ),
            (Entry::OwnedBy(reference()), Reason::Forbidden),
        ] {
            assert_eq!(check(vec![apply(json!({})), entry.clone()]).unwrap_err().reason, reason, "{entry:?}");
        }
    }
}
