//! Notes a cluster's objects at one moment, and later replays every change to them.
//!
//! A comparison of two end states would miss a pod template that changed and then changed back.

use std::collections::{BTreeMap, BTreeSet};

use tenon_core::json::{differences, items, merged, text};
use tenon_e2e::{Value, World, json};

use super::corrections::{self, CREATED, DELETED};

/// Objects by `Kind/namespace/name`.
pub type Objects = BTreeMap<String, Value>;

pub struct Baseline {
    pub objects: Objects,
    /// The URL of each collection, with the resourceVersion of its list.
    versions: Vec<(&'static str, String)>,
}

pub fn name_of(object: &Value) -> String {
    [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]].map(text).join("/")
}

impl Baseline {
    /// `collections` are URLs such as `/api/v1/secrets`.
    pub fn take(world: &World, collections: &[&'static str]) -> Self {
        let mut baseline = Self { objects: Objects::new(), versions: Vec::new() };
        for url in collections {
            let list: Value = serde_json::from_str(&world.kubectl(&["get", "--raw", url]).ok()).unwrap();
            // The items of a built-in kind's list do not state their own kind.
            let kind = json!({"apiVersion": list["apiVersion"], "kind": text(&list["kind"]).strip_suffix("List")});
            let objects = items(&list["items"]).iter().map(|item| merged(item, &kind)).filter(belongs_to_a_user);
            baseline.objects.extend(objects.map(|object| (name_of(&object), object)));
            baseline.versions.push((url, text(&list["metadata"]["resourceVersion"]).into()));
        }
        baseline
    }

    /// Replays these collections only from now on, since the API server forgets a kind's changes when its CRD changes.
    /// Their later states are still compared with the baseline.
    pub fn replay_from_now(&mut self, world: &World, collections: &[&'static str]) {
        self.versions.retain(|(url, _)| !collections.contains(url));
        self.versions.extend(Self::take(world, collections).versions);
    }

    /// Every state that the objects have been in since the baseline, in order. The last is the present one.
    pub fn states(&self, world: &World) -> Vec<Objects> {
        let mut events: Vec<Value> = std::thread::scope(|scope| {
            let replay = |(url, version): &(&str, String)| {
                let url = format!("{url}?watch=true&resourceVersion={version}&timeoutSeconds=2");
                scope.spawn(move || world.kubectl(&["get", "--raw", &url]).ok())
            };
            let replays: Vec<_> = self.versions.iter().map(replay).collect();
            let lines: String = replays.into_iter().map(|replay| replay.join().unwrap()).collect();
            lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        });
        assert_eq!(events.iter().find(|event| event["type"] == "ERROR"), None, "the changes cannot be replayed");
        events.retain(|event| belongs_to_a_user(&event["object"]));
        // All kinds are stored in one etcd, so their resourceVersions are in one order.
        events.sort_by_key(|event| text(&event["object"]["metadata"]["resourceVersion"]).parse::<u64>().unwrap());

        let mut objects = self.objects.clone();
        let mut states = Vec::new();
        for event in events {
            let name = name_of(&event["object"]);
            match text(&event["type"]) {
                "DELETED" => objects.remove(&name),
                _ => objects.insert(name, event["object"].clone()),
            };
            states.push(objects.clone());
        }
        let collections: Vec<_> = self.versions.iter().map(|(url, _)| *url).collect();
        states.push(Self::take(world, &collections).objects);
        states
    }

    /// Names each change in any of the `states` that is not a known correction, and prints those that are.
    pub fn changes_in(&self, states: &[Objects]) -> Vec<String> {
        let mut changes = BTreeSet::new();
        for state in states {
            for name in self.objects.keys().chain(state.keys()) {
                let paths = match (self.objects.get(name), state.get(name)) {
                    (Some(before), Some(after)) => differences(&content(before), &content(after)),
                    (Some(_), None) => vec![DELETED.into()],
                    (None, _) => vec![CREATED.into()],
                };
                changes.extend(paths.into_iter().map(|path| (name, path)));
            }
        }
        let mut unexpected = Vec::new();
        for (name, path) in changes {
            match corrections::reason_for(name, &path) {
                Some(why) => eprintln!("  corrected {name} {path}: {why}"),
                None => unexpected.push(format!("{name} {path}")),
            }
        }
        unexpected
    }
}

/// Leaves out the namespaces in which the host, Helm and Kubernetes keep their own objects.
fn belongs_to_a_user(object: &Value) -> bool {
    !["tenon-system", "kube-system"].contains(&text(&object["metadata"]["namespace"]))
}

/// Leaves out what only records writes. The uid stays, so a recreated object differs.
fn content(object: &Value) -> Value {
    // The tests set the annotation `touched` to have an object run again.
    let annotations = json!({"tenon.dev/applied": null, "touched": null});
    let metadata =
        json!({"resourceVersion": null, "generation": null, "managedFields": null, "annotations": annotations});
    merged(object, &json!({"metadata": metadata, "status": null}))
}
