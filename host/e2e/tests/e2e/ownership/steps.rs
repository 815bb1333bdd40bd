//! Chooses each step, tells the model of it, and then holds the cluster to the model.

use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use tenon_e2e::{Value, eventually, json};

use super::content::Origins;
use super::edits::Edit;
use super::leaves::Leaves;
use super::model::{Child, Model, needs_recreating, uid};
use super::plans::{self, Entry};
use super::rig::{BEACON, Rig};
use super::slots::{Kind, Slot};

const MOST_ENTRIES: usize = 7;
const MOST_STRANGERS: usize = 4;
/// Ten repairs in a row for one parent are rightly reported as `Flapping`, unless its spec changes in between.
const MOST_REPAIRS: usize = 9;

pub struct Scenario {
    pub rig: Rig,
    pub model: Model,
    pub random: StdRng,
    /// What has been done, for the report of a failure.
    pub history: Vec<String>,
    /// How many repairs the steps since the last change of the spec can have caused.
    repairs: usize,
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let rig = Rig::new(&mut random);
        Self { rig, model: Model::default(), random, history: Vec::new(), repairs: 0 }
    }

    pub fn note(&mut self, what: impl AsRef<str>) {
        self.history.push(format!("  {}", what.as_ref()));
    }

    pub fn step(&mut self, number: usize) {
        self.history.push(format!("step {number}"));
        self.allow_repairs(1);
        let obstacle = self.model.obstacles().into_keys().next();
        match (self.random.random_range(0..100), obstacle) {
            (roll, _) if !self.model.has_parent && (roll < 75 || number == 1) => self.replan(),
            (_, Some(slot)) if self.random.random() => self.clear_obstacle(slot),
            (0..2, _) => self.restart(),
            (2..14, _) => self.while_stopped(),
            (14..20, _) => self.delete_parent(),
            (20..24, _) => self.restore(),
            (24..27, _) => self.toggle_orphan_annotation(),
            _ => self.disturb(),
        }
        self.check();
    }

    /// Gives the parent a new spec with the same plan, if so many more repairs would make it `Flapping`.
    fn allow_repairs(&mut self, count: usize) {
        self.repairs += count;
        if self.repairs > MOST_REPAIRS && self.model.has_parent && self.rig.host.is_some() {
            self.rig.set_plan(&self.model.plan);
            self.rig.catch_up();
            self.repairs = count;
        }
    }

    fn disturb(&mut self) {
        match self.random.random_range(0..100) {
            0..30 if self.model.has_parent => self.replan(),
            30..37 => self.delete_child(),
            37..49 => self.copy_child(),
            49..54 => self.add_stranger(),
            _ => self.edit_children(),
        }
    }

    /// Several things happen, and the host finds them all at once.
    fn while_stopped(&mut self) {
        self.note("stop the host");
        self.rig.host = None;
        (0..self.random.random_range(0..4)).for_each(|_| self.disturb());
        match self.random.random_range(0..8) {
            0..3 => self.delete_parent(),
            3..6 => self.restore(),
            6 => self.restore_child(),
            _ => self.disturb(),
        }
        self.note("start the host");
        self.rig.host = Some(self.rig.world.start_host());
    }

    fn restart(&mut self) {
        self.note("restart the host");
        let tail = self.rig.world.audit_tail();
        self.rig.host = None;
        self.rig.host = Some(self.rig.world.start_host());
        self.rig.catch_up();
        self.assert_no_writes(Rig::writes(tail), "a restarted host");
    }

    pub fn check(&mut self) {
        let snapshot = eventually("the cluster to be as the model says", || {
            self.rig.catch_up();
            let snapshot = self.rig.snapshot();
            let harm = self.model.harm(&snapshot);
            assert!(harm.is_empty(), "{}", harm.join("\n"));
            let shortfalls = self.model.shortfalls(&snapshot);
            if shortfalls.is_empty() { Ok(snapshot) } else { Err(shortfalls.join("\n")) }
        });
        self.model.accept(&snapshot);
        if self.model.has_parent {
            self.rig.wait_idle();
            let tail = self.rig.world.audit_tail();
            self.rig.run_again();
            self.assert_no_writes(Rig::writes(tail), "one more run");
        }
    }

    fn assert_no_writes(&self, mut writes: Vec<String>, who: &str) {
        // An update that the API server refuses is rightly tried again.
        for (slot, _) in self.model.obstacles().into_iter().filter(|(_, reason)| *reason == "WriteFailed") {
            writes.retain(|write| !write.contains(&self.rig.url(slot)));
        }
        let written = || {
            let objects = self.rig.snapshot().objects.into_iter();
            let written = objects.filter(|(slot, _)| writes.iter().any(|write| write.contains(&self.rig.url(*slot))));
            written
                .map(|(slot, object)| {
                    let before = self.model.children.get(&slot).map_or(&Value::Null, |child| &child.seen);
                    format!("\n{slot}\n  before: {before}\n  now: {object}")
                })
                .collect::<String>()
        };
        assert!(writes.is_empty(), "{who} wrote to a settled cluster: {writes:#?}{}", written());
    }

    /// Changes the model's plan, but not yet the parent.
    pub fn change_plan(&mut self) {
        for slot in self.model.plan.keys().copied().collect::<Vec<_>>() {
            match self.random.random_range(0..12) {
                0 => self.drop_entry(slot),
                1 => self.set_entry(slot, self.model.plan[&slot].object.clone()),
                2..8 => {
                    let object = plans::object(slot.kind, &mut self.random);
                    self.set_entry(slot, object);
                }
                _ => {}
            }
        }
        let least = self.random.random_range(1..=MOST_ENTRIES);
        (self.model.plan.len()..least).for_each(|_| self.add_entry());
    }

    fn add_entry(&mut self) {
        let slot = Slot::all().filter(|slot| !self.model.plan.contains_key(slot)).choose(&mut self.random);
        let slot = slot.expect("a plan never fills every slot");
        let object = plans::object(slot.kind, &mut self.random);
        self.set_entry(slot, object);
    }

    fn set_entry(&mut self, slot: Slot, object: Value) {
        let (mode, retain) = plans::options(&mut self.random);
        self.note(format!("plan {slot} ({mode:?}, retain: {retain}) {object}"));
        let as_new = self.rig.as_new(slot.kind, object.clone());
        self.model.plan.insert(slot, Entry { mode, retain, object, as_new });
    }

    fn drop_entry(&mut self, slot: Slot) {
        self.note(format!("drop {slot} from the plan"));
        self.model.plan.remove(&slot);
    }

    fn replan(&mut self) {
        self.change_plan();
        self.repairs = 0;
        if self.model.has_parent {
            self.rig.set_plan(&self.model.plan);
        } else {
            self.note("create the parent");
            self.rig.create_parent(&self.model.plan, json!({}));
            self.model.has_parent = true;
        }
    }

    /// Does one of the things that the host's message advises.
    fn clear_obstacle(&mut self, slot: Slot) {
        let is_adoptable = self.model.strangers.get(&slot).is_some_and(|stranger| {
            stranger["metadata"]["ownerReferences"].is_null()
                && !needs_recreating(slot, &self.model.plan[&slot], stranger)
        });
        if is_adoptable && self.random.random_ratio(3, 4) {
            self.note(format!("annotate {slot} for adoption"));
            let annotations = json!({"tenon.dev/adopt": self.rig.world.name});
            let seen = self.rig.patch_metadata(&self.rig.url(slot), json!({"annotations": annotations}));
            self.model.strangers.remove(&slot);
            self.model.children.insert(slot, Child { origins: Origins::adopted(&seen), seen, ..Child::default() });
        } else if self.random.random() {
            self.delete_object(slot, "Background");
        } else {
            self.drop_entry(slot);
            self.rig.set_plan(&self.model.plan);
        }
    }

    pub fn any_child(&mut self) -> Option<Slot> {
        self.model.children.keys().copied().choose(&mut self.random)
    }

    /// The check after a step costs far more than an edit, so one step edits most of the children.
    fn edit_children(&mut self) {
        self.allow_repairs(self.model.plan.len());
        // A running host would repair a child between two edits, and the model could not tell who did what.
        let most = if self.rig.host.is_some() { 1 } else { 3 };
        for slot in self.model.children.keys().copied().collect::<Vec<_>>() {
            if self.random.random_ratio(3, 4) {
                (0..self.random.random_range(1..=most)).for_each(|_| self.edit(slot));
            }
        }
    }

    /// Tries edits of one child until the API server accepts one.
    fn edit(&mut self, slot: Slot) {
        let url = self.rig.url(slot);
        let before = self.rig.get(&url);
        for _ in 0..10 {
            let Some(edit) = Edit::random(slot.kind, &before, &mut self.random) else { continue };
            let request = edit.request(slot.kind, &before, &mut self.random);
            let sent = self.rig.send(request.method, &format!("{url}?{}", request.query), request.media, &request.body);
            let Ok(after) = sent else { continue };
            let effect = if Leaves::of(&before) == Leaves::of(&after) { ", to no effect" } else { "" };
            let how = if request.body["stringData"].is_null() { "" } else { " with stringData" };
            let Edit { pointer, value } = edit;
            self.note(format!("edit {slot} by {} {}{how}{effect}: {pointer} = {value}", request.method, request.media));
            let child = self.model.children.get_mut(&slot).expect("the child");
            child.origins.note_edit(&before, &after, if request.is_apply() { &request.body } else { &Value::Null });
            child.seen = after;
            return;
        }
    }

    /// A slot that holds nothing, after making room among the strangers if need be.
    fn free_slot(&mut self, is_wanted: impl Fn(&Slot) -> bool) -> Option<Slot> {
        if self.model.strangers.len() >= MOST_STRANGERS {
            // One that is in the way of the plan stays, or the host would act in the middle of this step.
            let unplanned = self.model.strangers.keys().filter(|slot| !self.model.plan.contains_key(slot));
            let slot = unplanned.copied().choose(&mut self.random)?;
            self.delete_object(slot, "Background");
        }
        let is_free = |slot: &Slot| !self.model.children.contains_key(slot) && !self.model.strangers.contains_key(slot);
        Slot::all().filter(is_free).filter(is_wanted).choose(&mut self.random)
    }

    /// Copies as a person or a replicator does, or as a controller that hands its object's metadata to another kind.
    fn copy_child(&mut self) {
        let Some(source) = self.any_child() else { return };
        let changes_kind = self.random.random();
        let Some(slot) = self.free_slot(|slot| match changes_kind {
            true => (slot.is_far, slot.name) == (source.is_far, source.name),
            false => slot.kind == source.kind,
        }) else {
            return;
        };
        let original = &self.model.children[&source].seen;
        let mut copy = if changes_kind { plans::object(slot.kind, &mut self.random) } else { portable(original) };
        let fields: &[&str] = if self.random.random_ratio(1, 6) { &["labels"] } else { &["labels", "annotations"] };
        copy["metadata"] = fields.iter().map(|field| (*field, original["metadata"][field].clone())).collect();
        // A copy that carried a person's consent to adoption would be no stranger.
        if let Some(Value::Object(annotations)) = copy.pointer_mut("/metadata/annotations") {
            annotations.remove("tenon.dev/adopt");
        }
        self.note(format!("copy {source} to {slot}, with its {}", fields.join(" and ")));
        self.model.strangers.insert(slot, self.rig.create(slot, copy).expect("a copy"));
    }

    fn add_stranger(&mut self) {
        let Some(slot) = self.free_slot(|_| true) else { return };
        let mut object = plans::object(slot.kind, &mut self.random);
        if !slot.is_far && self.random.random_ratio(1, 3) {
            let owner = self.rig.get(&self.rig.url(Slot { kind: Kind::ConfigMap, is_far: false, name: BEACON }));
            object["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": BEACON, "uid": uid(&owner), "controller": true}]);
        }
        self.note(format!("someone creates {slot} {object}"));
        self.model.strangers.insert(slot, self.rig.create(slot, object).expect("a stranger"));
    }
}

/// The object without what belongs to one cluster, as a backup tool saves it.
pub fn portable(object: &Value) -> Value {
    let mut saved = object.clone();
    saved["metadata"] =
        json!({"labels": object["metadata"]["labels"], "annotations": object["metadata"]["annotations"]});
    if object["kind"] == "Service" {
        let spec = saved["spec"].as_object_mut().expect("a spec");
        spec.retain(|field, _| !field.starts_with("clusterIP"));
        for port in spec["ports"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            port.remove("nodePort");
        }
    }
    saved
}
