//! The steps that take objects away: deletions under each cascade policy, and restores from a backup.

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use tenon_e2e::{Refusal, Value, eventually, json};

use super::model::{Child, Fate};
use super::slots::Slot;
use super::steps::{Scenario, portable};

const CASCADES: [&str; 3] = ["Background", "Foreground", "Orphan"];

impl Scenario {
    fn any_cascade(&mut self) -> &'static str {
        CASCADES.choose(&mut self.random).expect("a cascade")
    }

    pub fn delete_child(&mut self) {
        let Some(slot) = self.any_child() else { return };
        let cascade = self.any_cascade();
        self.delete_object(slot, cascade);
    }

    pub fn delete_object(&mut self, slot: Slot, cascade: &str) {
        self.note(format!("delete {slot} ({cascade})"));
        let child = self.model.children.remove(&slot).map(|child| child.seen);
        let object = child.or_else(|| self.model.strangers.remove(&slot)).expect("an object");
        self.rig.delete(&self.rig.url(slot), cascade);
        self.rig.wait_gone(&self.rig.url(slot), &object);
    }

    pub fn toggle_orphan_annotation(&mut self) {
        if self.model.has_parent {
            self.set_orphan_annotation(!self.model.is_annotated);
        }
    }

    fn set_orphan_annotation(&mut self, is_set: bool) {
        self.note(format!("{} the annotation tenon.dev/orphan", if is_set { "set" } else { "remove" }));
        let annotations = json!({"tenon.dev/orphan": is_set.then_some("true")});
        self.rig.patch_metadata(&self.rig.parent_url(), json!({"annotations": annotations}));
        self.model.is_annotated = is_set;
        self.model.children.values_mut().for_each(|child| child.is_tied = false);
    }

    pub fn delete_parent(&mut self) {
        if !self.model.has_parent {
            return;
        }
        let (cascade, url) = (self.any_cascade(), self.rig.parent_url());
        self.rig.wait_for_collector(&mut self.random);
        if cascade == "Orphan" && self.random.random_ratio(1, 4) {
            self.set_orphan_annotation(true);
        }
        self.note(format!("delete the parent ({cascade})"));
        self.model.note_parent_deleted(cascade == "Orphan", self.rig.host.is_some());
        let doomed = self.model.children.iter().filter(|(_, child)| child.fate == Fate::Goes);
        match doomed.map(|(slot, _)| *slot).choose(&mut self.random) {
            Some(slot) if cascade == "Foreground" && self.rig.host.is_some() => self.delete_behind_slow_child(slot),
            _ => self.rig.delete(&url, cascade),
        }
        // A host that starts after this finds no sign of the cascade policy on the parent.
        eventually("the garbage collector to release the parent", || {
            let finalizers = self.rig.get(&url)["metadata"]["finalizers"].take();
            let mut names = finalizers.as_array().into_iter().flatten();
            let is_held = names.any(|name| name == "orphan" || name == "foregroundDeletion");
            if is_held { Err(finalizers.to_string()) } else { Ok(()) }
        });
    }

    /// A deletion in the foreground must wait for a child that takes its time.
    fn delete_behind_slow_child(&mut self, slot: Slot) {
        self.note(format!("meanwhile a finalizer holds {slot}"));
        let url = self.rig.url(slot);
        self.rig.patch_metadata(&url, json!({"finalizers": ["example.com/slow"]}));
        self.rig.catch_up();
        self.rig.delete(&self.rig.parent_url(), "Foreground");
        eventually(&format!("the deletion of {slot} to begin"), || {
            let metadata = self.rig.get(&url)["metadata"].take();
            if metadata["deletionTimestamp"].is_null() { Err(metadata.to_string()) } else { Ok(()) }
        });
        self.rig.catch_up();
        let parent = self.rig.get(&self.rig.parent_url());
        self.rig.patch_metadata(&url, json!({"finalizers": null}));
        assert!(!parent.is_null(), "the parent was deleted in the foreground, but went before {slot}");
    }

    /// Everything is lost, and comes back with new uids, no owner references and none of its `managedFields`.
    pub fn restore(&mut self) {
        if !self.model.has_parent {
            return;
        }
        self.note("back up and lose everything");
        let url = self.rig.parent_url();
        let parent = self.rig.get(&url);
        let (children, strangers) = (self.model.children.clone(), self.model.strangers.clone());
        if self.rig.host.is_none() {
            self.rig.patch_metadata(&url, json!({"finalizers": null}));
        }
        self.rig.delete(&url, "Background");
        self.rig.wait_gone(&url, &parent);
        if self.rig.host.is_some() {
            self.rig.catch_up();
        }
        for slot in children.keys().chain(strangers.keys()) {
            self.rig.delete(&self.rig.url(*slot), "Background");
        }
        self.model.children.clear();

        for (slot, stranger) in strangers {
            let mut saved = portable(&stranger);
            saved["metadata"]["ownerReferences"] = stranger["metadata"]["ownerReferences"].clone();
            self.model.strangers.insert(slot, self.rig.create(slot, saved).expect("a restored stranger"));
        }
        if self.random.random() {
            self.change_plan();
        }
        let metadata = &parent["metadata"];
        let metadata = json!({"annotations": metadata["annotations"], "finalizers": metadata["finalizers"]});
        let is_parent_first = self.random.random_ratio(1, 3);
        if is_parent_first {
            self.restore_parent(metadata.clone());
        }
        children.into_iter().for_each(|(slot, child)| self.bring_back(slot, child));
        if !is_parent_first {
            self.restore_parent(metadata);
        }
    }

    /// One child alone is lost and restored, while no host runs.
    pub fn restore_child(&mut self) {
        let Some(slot) = self.any_child() else { return };
        let child = self.model.children[&slot].clone();
        self.delete_object(slot, "Background");
        self.bring_back(slot, child);
    }

    fn restore_parent(&mut self, metadata: Value) {
        self.note("restore the parent");
        self.rig.create_parent(&self.model.plan, metadata);
    }

    fn bring_back(&mut self, slot: Slot, mut child: Child) {
        child.seen = match self.rig.create(slot, portable(&child.seen)) {
            Err(Refusal { code: 409, .. }) => return self.note(format!("the host made {slot} before it was restored")),
            other => other.expect("a restored child"),
        };
        self.note(format!("restore {slot}"));
        // A create makes its sender the manager of every field. A running host would get between the two requests.
        if self.rig.host.is_none() && self.random.random() {
            self.note(format!("clear the managedFields of {slot}"));
            child.seen = self.rig.patch_metadata(&self.rig.url(slot), json!({"managedFields": [{}]}));
        }
        child.is_tied = false;
        child.origins.note_restored();
        self.model.children.insert(slot, child);
    }
}
