//! The oracle: whose each object is, and so what the cluster must look like once the host has had its turn.

use std::collections::BTreeMap;

use tenon_e2e::Value;

use super::content::Origins;
use super::leaves::Leaves;
use super::plans::{Entry, Mode, Plan};
use super::rig::Snapshot;
use super::slots::Slot;

/// What the deletion of its parent means for a child.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fate {
    #[default]
    Stays,
    Goes,
    /// The manual promises neither.
    Either,
}

#[derive(Clone, Default)]
pub struct Child {
    /// The object as it was before the host's turn.
    pub seen: Value,
    pub origins: Origins,
    pub is_retained: bool,
    /// Whether a run for the present parent has dealt with it, so that its owner reference is as it should be.
    pub is_tied: bool,
    pub fate: Fate,
}

#[derive(Default)]
pub struct Model {
    pub plan: Plan,
    pub has_parent: bool,
    /// Whether the parent has the annotation `tenon.dev/orphan`.
    pub is_annotated: bool,
    pub children: BTreeMap<Slot, Child>,
    /// The objects that Tenon neither created nor adopted. Copies of children are among them.
    pub strangers: BTreeMap<Slot, Value>,
}

enum Expected<'a> {
    Absent,
    /// Not written at all.
    Stranger(&'a Value),
    /// The same object with the same content. The host may bring its own labels and annotations up to date.
    Unchanged(&'a Child),
    UnchangedOrAbsent(&'a Child),
    /// The same object, as the entry says.
    Updated(&'a Child, &'a Entry),
    /// A new object, as the entry says.
    Created(&'a Entry),
    /// A new object in the place of this child, from which it takes nothing but an unplanned replica count.
    Recreated(&'a Child, &'a Entry),
}

pub fn uid(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}

/// Whether the API server would refuse to turn the object into what the entry says.
pub fn needs_recreating(slot: Slot, entry: &Entry, object: &Value) -> bool {
    slot.kind.immutable_field().is_some_and(|field| entry.as_new.pointer(field) != object.pointer(field))
}

impl Model {
    /// The entries that cannot be written, each with the reason that the host must give.
    pub fn obstacles(&self) -> BTreeMap<Slot, &'static str> {
        let obstacle = |(slot, entry): (&Slot, &Entry)| match self.children.get(slot) {
            _ if !self.has_parent || !entry.overwrites() => None,
            Some(child) if entry.mode == Mode::Apply && needs_recreating(*slot, entry, &child.seen) => {
                Some((*slot, "WriteFailed"))
            }
            _ => self.strangers.contains_key(slot).then_some((*slot, "Conflict")),
        };
        self.plan.iter().filter_map(obstacle).collect()
    }

    fn expected(&self, slot: Slot) -> Expected<'_> {
        if let Some(stranger) = self.strangers.get(&slot) {
            return Expected::Stranger(stranger);
        }
        let obstacles = self.obstacles();
        match (self.children.get(&slot), self.plan.get(&slot)) {
            (Some(child), _) if !self.has_parent => match child.fate {
                Fate::Stays => Expected::Unchanged(child),
                Fate::Goes => Expected::Absent,
                Fate::Either => Expected::UnchangedOrAbsent(child),
            },
            (None, Some(entry)) if self.has_parent && entry.mode != Mode::Keep => Expected::Created(entry),
            (None, _) => Expected::Absent,
            // A run with a failed entry prunes nothing.
            (Some(child), None) if child.is_retained || !obstacles.is_empty() => Expected::Unchanged(child),
            (Some(_), None) => Expected::Absent,
            (Some(child), Some(entry)) if !entry.overwrites() || obstacles.contains_key(&slot) => {
                Expected::Unchanged(child)
            }
            (Some(child), Some(entry)) if needs_recreating(slot, entry, &child.seen) => {
                Expected::Recreated(child, entry)
            }
            (Some(child), Some(entry)) => Expected::Updated(child, entry),
        }
    }

    /// The damage that no later run could make good, so that there is no point in waiting.
    pub fn harm(&self, snapshot: &Snapshot) -> Vec<String> {
        let harm = |slot: Slot| {
            let live = snapshot.objects.get(&slot).unwrap_or(&Value::Null);
            let (what, before) = match self.expected(slot) {
                Expected::Stranger(before) if live != before => ("is not Tenon's, but was changed or deleted", before),
                Expected::UnchangedOrAbsent(_) if live.is_null() => return None,
                Expected::Unchanged(child) | Expected::Updated(child, _) if uid(live) != uid(&child.seen) => {
                    ("had to stay, but was deleted", &child.seen)
                }
                Expected::Unchanged(child) | Expected::UnchangedOrAbsent(child)
                    if Leaves::of(live) != Leaves::of(&child.seen) =>
                {
                    ("had to be left as it was, but was changed", &child.seen)
                }
                _ => return None,
            };
            Some(format!("{slot} {what}\n  before: {before}\n  now: {live}"))
        };
        Slot::all().filter_map(harm).collect()
    }

    /// What the host has yet to do.
    pub fn shortfalls(&self, snapshot: &Snapshot) -> Vec<String> {
        let shortfall = |slot: Slot| {
            let live = snapshot.objects.get(&slot);
            let problems = match (self.expected(slot), live) {
                (Expected::Absent, Some(_)) => vec!["should not exist".into()],
                (Expected::Created(_) | Expected::Recreated(..), None) => vec!["should exist".into()],
                (Expected::Created(entry), Some(live)) => Origins::default().problems(entry, &Value::Null, live),
                (Expected::Recreated(child, entry), Some(live)) => {
                    Origins::default().problems(entry, &child.seen, live)
                }
                (Expected::Updated(child, entry), Some(live)) => child.origins.problems(entry, &child.seen, live),
                _ => Vec::new(),
            };
            let live = live.unwrap_or(&Value::Null);
            (!problems.is_empty()).then(|| format!("{slot}: {}\n  now: {live}", problems.join("; ")))
        };
        self.parent_shortfall(&snapshot.parent).into_iter().chain(Slot::all().filter_map(shortfall)).collect()
    }

    fn parent_shortfall(&self, parent: &Value) -> Option<String> {
        if !self.has_parent {
            return (!parent.is_null()).then(|| format!("the parent should be gone: {}", parent["metadata"]));
        }
        let mut reasons: Vec<_> = self.obstacles().into_values().collect();
        if reasons.is_empty() {
            reasons.push("Reconciled");
        }
        let mut conditions = parent["status"]["conditions"].as_array().into_iter().flatten();
        let ready = conditions.find(|condition| condition["type"] == "Ready").unwrap_or(&Value::Null);
        let is_right = ready["observedGeneration"] == parent["metadata"]["generation"]
            && reasons.iter().any(|reason| ready["reason"] == *reason);
        (!is_right).then(|| format!("the parent's reason should be one of {reasons:?}: {ready}"))
    }

    /// Takes a snapshot with nothing wrong in it as the start of the next step.
    pub fn accept(&mut self, snapshot: &Snapshot) {
        let obstacles = self.obstacles();
        let mut children = BTreeMap::new();
        for (slot, live) in snapshot.objects.iter().filter(|(slot, _)| !self.strangers.contains_key(slot)) {
            let known = self.children.get(slot).filter(|child| uid(&child.seen) == uid(live));
            let mut child = Child { seen: live.clone(), fate: Fate::Stays, ..known.cloned().unwrap_or_default() };
            match self.plan.get(slot).filter(|_| self.has_parent) {
                None => child.origins.note_left_alone(),
                // A refused update turns `retain` on, but may not have got as far as turning it off.
                Some(entry) if obstacles.contains_key(slot) => {
                    let is_annotated = live["metadata"]["annotations"]["tenon.dev/retain"] == "true";
                    let is_adopted = !live["metadata"]["labels"]["tenon.dev/parent"].is_null();
                    child.is_retained = is_annotated || (entry.retain && is_adopted);
                    child.is_tied = false;
                }
                Some(entry) if entry.overwrites() || known.is_none() => {
                    child.origins.note_applied(entry, live);
                    (child.is_retained, child.is_tied) = (entry.retain, true);
                }
                Some(entry) => {
                    child.origins.note_left_alone();
                    (child.is_retained, child.is_tied) = (child.is_retained || entry.retain, true);
                }
            }
            // Even a run that fails gives the owner reference back to a child of this very parent.
            child.is_tied |=
                self.has_parent && live["metadata"]["labels"]["tenon.dev/parent"] == *uid(&snapshot.parent);
            children.insert(*slot, child);
        }
        self.children = children;
    }

    /// `is_seen` says whether a host is running, and so sees the request.
    pub fn note_parent_deleted(&mut self, is_orphaning: bool, is_seen: bool) {
        let near = self.children.iter().filter(|(slot, child)| !slot.is_far && !child.is_retained);
        let near_ties: Vec<_> = near.map(|(_, child)| child.is_tied).collect();
        for (slot, child) in &mut self.children {
            child.fate = if child.is_retained || self.is_annotated {
                Fate::Stays
            } else if is_orphaning {
                if is_seen || !slot.is_far || near_ties.contains(&true) { Fate::Stays } else { Fate::Either }
            } else if !child.is_tied || (slot.is_far && near_ties.contains(&false)) {
                // A child with no owner reference looks like an orphaned one, and the host then errs on the safe side.
                Fate::Either
            } else {
                Fate::Goes
            };
            child.is_tied = false;
        }
        (self.has_parent, self.is_annotated) = (false, false);
    }
}
