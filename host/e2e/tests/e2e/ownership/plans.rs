//! Random objects, and the entries of a plan.
//!
//! Each field has few values and is often left out, so that one plan drops, keeps and changes what the last one said.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use tenon_e2e::{Value, json};

use super::slots::{Kind, Slot};

pub type Plan = BTreeMap<Slot, Entry>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Apply,
    Recreate,
    IfAbsent,
    Keep,
}

#[derive(Clone)]
pub struct Entry {
    pub mode: Mode,
    pub retain: bool,
    pub object: Value,
    /// What the API server makes of `object` when it is new: with its defaults, and with quantities rewritten.
    pub as_new: Value,
}

impl Entry {
    /// Whether it states what an existing object must hold.
    pub fn overwrites(&self) -> bool {
        matches!(self.mode, Mode::Apply | Mode::Recreate)
    }

    /// The line of the puppet's script.
    pub fn line(&self, slot: Slot, namespace: &str) -> Value {
        if self.mode == Mode::Keep {
            return json!(["keep", [slot.kind.api_version(), slot.kind.name(), slot.name, namespace]]);
        }
        let mut object = self.object.clone();
        object["metadata"]["name"] = slot.name.into();
        object["metadata"]["namespace"] = namespace.into();
        let (recreate, if_absent) = (self.mode == Mode::Recreate, self.mode == Mode::IfAbsent);
        json!(["apply", object, {"retain": self.retain, "recreate": recreate, "ifAbsent": if_absent}])
    }
}

/// A mode, and whether to retain.
pub fn options(random: &mut StdRng) -> (Mode, bool) {
    let mode = match random.random_range(0..10) {
        0..5 => Mode::Apply,
        5..8 => Mode::Recreate,
        8 => Mode::IfAbsent,
        _ => Mode::Keep,
    };
    (mode, mode != Mode::Keep && random.random_ratio(1, 5))
}

/// A valid object with no name.
pub fn object(kind: Kind, random: &mut StdRng) -> Value {
    let mut dice = Dice(random);
    let mut object = match kind {
        Kind::Secret => dice.secret(),
        Kind::ConfigMap => json!({"data": dice.map(), "binaryData": dice.maybe(json!([{"bytes": "AAE="}]))}),
        Kind::Service => json!({"spec": dice.service()}),
        Kind::Deployment => json!({"spec": dice.deployment()}),
        Kind::Gadget => json!({"spec": dice.gadget()}),
    };
    object["apiVersion"] = kind.api_version().into();
    object["kind"] = kind.name().into();
    object["metadata"] = json!({"labels": dice.map(), "annotations": dice.map()});
    drop_nulls(&mut object);
    object
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Makes the parts of objects. A null stands for a field that is left out.
struct Dice<'a>(&'a mut StdRng);

impl Dice<'_> {
    fn one_of(&mut self, choices: Value) -> Value {
        choices.as_array().and_then(|choices| choices.choose(self.0)).expect("a list of choices").clone()
    }

    fn maybe(&mut self, choices: Value) -> Value {
        if self.0.random() { self.one_of(choices) } else { Value::Null }
    }

    /// For immutable fields, which would otherwise block most plans.
    fn rarely(&mut self, value: &str) -> Option<String> {
        self.0.random_ratio(1, 12).then(|| value.into())
    }

    /// At least `least` of the items, in any order.
    fn some_of(&mut self, least: usize, mut items: Vec<Value>) -> Value {
        items.shuffle(self.0);
        items.truncate(self.0.random_range(least..=items.len()));
        if items.is_empty() && self.0.random_ratio(3, 4) { Value::Null } else { items.into() }
    }

    fn words(&mut self) -> Value {
        self.some_of(0, vec![json!("x"), json!("y"), json!("z")])
    }

    fn map(&mut self) -> Value {
        if self.0.random_ratio(1, 5) {
            return Value::Null;
        }
        ["k1", "k2", "k.3"].into_iter().map(|key| (key, self.maybe(json!(["one", "two", ""])))).collect()
    }

    fn secret(&mut self) -> Value {
        let data = self.maybe(json!([{"encoded": "b25l"}, {"encoded": "dHdv"}]));
        json!({"type": self.rarely("example.com/other"), "stringData": self.map(), "data": data})
    }

    fn service(&mut self) -> Value {
        let ports = vec![
            json!({"name": "web", "port": self.one_of(json!([80, 81])), "targetPort": self.maybe(json!([8080, "web"]))}),
            json!({"name": "dns", "port": 53, "protocol": "UDP"}),
            json!({"name": "dns-tcp", "port": 53, "appProtocol": self.maybe(json!(["dns"]))}),
        ];
        json!({
            "type": self.maybe(json!(["ClusterIP", "NodePort"])),
            "selector": self.map(),
            "ports": self.some_of(1, ports),
            "sessionAffinity": self.maybe(json!(["None", "ClientIP"])),
            "publishNotReadyAddresses": self.maybe(json!([true, false])),
        })
    }

    fn container(&mut self, name: &str) -> Value {
        let from_field = json!({"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
        let env = vec![
            json!({"name": "A", "value": self.one_of(json!(["one", "two", ""]))}),
            self.one_of(json!([{"name": "B", "value": "one"}, from_field])),
            json!({"name": "C", "value": "after-$(A)"}),
        ];
        let ports = vec![
            json!({"name": "web", "containerPort": self.one_of(json!([80, 81]))}),
            json!({"name": "dns", "containerPort": 53, "protocol": "UDP"}),
        ];
        json!({
            "name": name,
            "image": self.one_of(json!(["app:1", "app:2", "app:latest"])),
            "args": self.words(),
            "env": self.some_of(0, env),
            "ports": self.some_of(0, ports),
            "resources": self.maybe(json!([{"requests": {"cpu": "0.5"}}, {"limits": {"cpu": 1, "memory": "1024Mi"}}])),
            "readinessProbe": self.maybe(json!([{"httpGet": {"port": 80}}, {"tcpSocket": {"port": 80}, "periodSeconds": 5}])),
        })
    }

    fn deployment(&mut self) -> Value {
        let app = self.rarely("other").unwrap_or_else(|| "usual".into());
        let containers = vec![self.container("main"), self.container("side")];
        let volumes = vec![
            self.one_of(json!([{"name": "v1", "emptyDir": {}}, {"name": "v1", "configMap": {"name": "files"}}])),
            json!({"name": "v2", "secret": {"secretName": "keys"}}),
        ];
        let tolerations = vec![json!({"key": "x", "operator": "Exists"}), json!({"key": "y", "value": "one"})];
        let pod = json!({
            "containers": self.some_of(1, containers),
            "volumes": self.some_of(0, volumes),
            "tolerations": self.some_of(0, tolerations),
            "nodeSelector": self.map(),
            "serviceAccountName": self.maybe(json!(["one", "two"])),
            "automountServiceAccountToken": self.maybe(json!([true, false])),
        });
        let strategies = json!([{"type": "Recreate"}, {"type": "RollingUpdate"}, {"rollingUpdate": {"maxSurge": 2}}]);
        json!({
            "replicas": self.maybe(json!([0, 2, 5])),
            "strategy": self.maybe(strategies),
            "minReadySeconds": self.maybe(json!([0, 10])),
            "selector": {"matchLabels": {"app": app}},
            "template": {"metadata": {"labels": {"app": app}, "annotations": self.map()}, "spec": pod},
        })
    }

    fn free_form(&mut self, depth: u32) -> Value {
        if depth > 0 && self.0.random() {
            return json!({"p": self.free_form(depth - 1), "q": self.free_form(depth - 1)});
        }
        self.one_of(json!([null, "one", 0, 1.5, false, [], [1, 2], [{"p": 1}, {"q": 2}], {}]))
    }

    fn gadget(&mut self) -> Value {
        // No plan states the default action, which could not be told from a leftover in an item that someone else keeps.
        let rules = ["r1", "r2", "r3"]
            .map(|name| json!({"name": name, "action": self.maybe(json!(["log", "deny"])), "hosts": self.words()}));
        let values = json!({"p": self.free_form(2), "q": self.free_form(1)});
        json!({
            "class": self.rarely("other"),
            "size": self.maybe(json!([0, 1, 7])),
            "enabled": self.maybe(json!([true, false])),
            "settings": self.map(),
            "selector": self.map(),
            "tags": self.words(),
            "rules": self.some_of(0, rules.into()),
            "stages": self.some_of(0, vec![json!({"run": "x"}), json!({"run": "y", "retries": 0})]),
            "values": self.maybe(json!([values])),
        })
    }
}
