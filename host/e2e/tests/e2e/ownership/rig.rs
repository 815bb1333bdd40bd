//! The cluster and the host of one seed, and how to know that the host has dealt with all that happened.

use std::collections::BTreeMap;

use futures::future::join_all;
use rand::rngs::StdRng;
use tenon_e2e::puppet::API_VERSION;
use tenon_e2e::{AuditTail, Host, RawClient, Refusal, Value, World, block_on, eventually, json};

use super::plans::{self, Plan};
use super::slots::{KINDS, Kind, Slot};

pub const PARENT: &str = "parent";
/// The name of one object of each kind, and of a Puppet that reads them all. See [`Rig::catch_up`].
pub const BEACON: &str = "beacon";
const MERGE: &str = "merge-patch+json";

pub struct Snapshot {
    /// Null if there is none.
    pub parent: Value,
    pub objects: BTreeMap<Slot, Value>,
}

pub struct Rig {
    pub host: Option<Host>,
    pub world: World,
    client: RawClient,
    ticks: u64,
}

impl Rig {
    pub fn new(random: &mut StdRng) -> Self {
        let world = World::shared();
        let mut rig = Self { host: None, client: world.raw_client(), world, ticks: 0 };
        let namespaces = [rig.namespace(false), rig.namespace(true)];
        rig.world.add_namespace(&namespaces[1]);

        let (mut script, mut ticks) = (Vec::new(), vec!["$self/metadata/annotations/tick".to_owned()]);
        for kind in KINDS {
            rig.create(Slot { kind, is_far: false, name: BEACON }, plans::object(kind, random)).expect("a beacon");
            script.push(json!(["get", [kind.api_version(), kind.name(), BEACON], kind.name()]));
            ticks.push(format!("${}/metadata/annotations/tick", kind.name()));
        }
        script.push(json!(["print", ticks]));
        rig.world.puppet(BEACON, script.into());

        let grant = |kind: Kind| json!({"apiGroup": kind.group(), "kind": kind.name(), "access": "write", "namespaces": namespaces});
        rig.host = Some(rig.world.run_puppet(json!({"grants": KINDS.map(grant)})));
        rig
    }

    pub fn namespace(&self, is_far: bool) -> String {
        format!("{}{}", self.world.name, if is_far { "-far" } else { "" })
    }

    fn collection(&self, kind: Kind, is_far: bool) -> String {
        let root = if kind.group().is_empty() { "api" } else { "apis" };
        format!("/{root}/{}/namespaces/{}/{}s", kind.api_version(), self.namespace(is_far), kind.name().to_lowercase())
    }

    pub fn url(&self, slot: Slot) -> String {
        format!("{}/{}", self.collection(slot.kind, slot.is_far), slot.name)
    }

    fn puppets(&self) -> String {
        format!("/apis/{API_VERSION}/namespaces/{}/puppets", self.world.name)
    }

    pub fn parent_url(&self) -> String {
        format!("{}/{PARENT}", self.puppets())
    }

    pub fn send(&self, method: &str, url: &str, media: &str, body: &Value) -> Result<Value, Refusal> {
        block_on(self.client.send(method, url, media, body))
    }

    /// Null if it does not exist.
    pub fn get(&self, url: &str) -> Value {
        unless_missing(self.send("GET", url, "json", &Value::Null))
    }

    pub fn patch_metadata(&self, url: &str, metadata: Value) -> Value {
        unless_missing(self.send("PATCH", &format!("{url}?fieldManager=person"), MERGE, &json!({"metadata": metadata})))
    }

    pub fn delete(&self, url: &str, cascade: &str) {
        unless_missing(self.send("DELETE", &format!("{url}?propagationPolicy={cascade}"), "json", &Value::Null));
    }

    /// Waits until the object has gone, or has been replaced by another.
    pub fn wait_gone(&self, url: &str, object: &Value) {
        eventually(&format!("{url} to go"), || match self.get(url) {
            live if live["metadata"]["uid"] == object["metadata"]["uid"] => Err(live.to_string()),
            _ => Ok(()),
        });
    }

    pub fn create(&self, slot: Slot, mut object: Value) -> Result<Value, Refusal> {
        object["metadata"]["name"] = slot.name.into();
        object["metadata"]["namespace"] = self.namespace(slot.is_far).into();
        self.send("POST", &format!("{}?fieldManager=creator", self.collection(slot.kind, slot.is_far)), "json", &object)
    }

    /// What the API server would store for a new object.
    pub fn as_new(&self, kind: Kind, mut object: Value) -> Value {
        object["metadata"]["name"] = "new".into();
        let url = format!("{}?dryRun=All", self.collection(kind, false));
        self.send("POST", &url, "json", &object).expect("a planned object is valid")
    }

    /// Each spec differs from the last, even if the plan does not.
    fn spec(&mut self, plan: &Plan) -> Value {
        self.ticks += 1;
        let lines = plan.iter().map(|(slot, entry)| entry.line(*slot, &self.namespace(slot.is_far)));
        let script: Vec<_> = lines.chain([json!(["print", "$self/metadata/annotations/poke"])]).collect();
        json!({"script": script, "tick": self.ticks})
    }

    pub fn create_parent(&mut self, plan: &Plan, mut metadata: Value) {
        metadata["name"] = PARENT.into();
        metadata["labels"] = json!({"world": self.world.name});
        let parent =
            json!({"apiVersion": API_VERSION, "kind": "Puppet", "metadata": metadata, "spec": self.spec(plan)});
        self.send("POST", &format!("{}?fieldManager=person", self.puppets()), "json", &parent).expect("a parent");
    }

    pub fn set_plan(&mut self, plan: &Plan) {
        let patch = json!({"spec": self.spec(plan)});
        self.send("PATCH", &format!("{}?fieldManager=person", self.parent_url()), MERGE, &patch).expect("a new plan");
    }

    pub fn snapshot(&self) -> Snapshot {
        let get = async |url: String| unless_missing(self.client.send("GET", &url, "json", &Value::Null).await);
        // The parent is read first, so that the children are at least as new as what its status says of them.
        let parent = self.get(&self.parent_url());
        let found = block_on(join_all(Slot::all().map(|slot| get(self.url(slot)))));
        Snapshot { parent, objects: Slot::all().zip(found).filter(|(_, object)| !object.is_null()).collect() }
    }

    /// Waits until the host has seen every change so far, and has finished the runs that they caused.
    ///
    /// A watch delivers in order. So once the beacon Puppet prints a new tick from an object of each kind, the host has
    /// seen all that came before. The parent is not touched, since that would hide a run that the host fails to start.
    pub fn catch_up(&mut self) {
        self.ticks += 1;
        let tick = self.ticks.to_string();
        let patch = json!({"metadata": {"annotations": {"tick": tick}}});
        let collections = KINDS.map(|kind| self.collection(kind, false)).into_iter().chain([self.puppets()]);
        let urls: Vec<_> = collections.map(|collection| format!("{collection}/{BEACON}")).collect();
        for patched in block_on(join_all(urls.iter().map(|url| self.client.send("PATCH", url, MERGE, &patch)))) {
            patched.expect("a beacon");
        }
        self.wait_printed(&json!(vec![tick; urls.len()]).to_string());
    }

    /// Runs the parent once more, by a change that means nothing to its plan.
    pub fn run_again(&mut self) {
        self.ticks += 1;
        let poke = format!("poke {}", self.ticks);
        self.patch_metadata(&self.parent_url(), json!({"annotations": {"poke": poke}}));
        self.wait_printed(&poke);
    }

    fn wait_printed(&self, output: &str) {
        let (host, quoted) = (self.host.as_ref().expect("a host"), json!(output).to_string());
        eventually(&format!("the puppet to print {output}"), || {
            host.log().contains(&quoted).then_some(()).ok_or_else(String::new)
        });
        self.wait_idle();
    }

    pub fn wait_idle(&self) {
        self.host.as_ref().expect("a host").wait_idle(0);
    }

    /// Waits until the garbage collector knows of every object so far. It neither orphans nor waits for any other.
    pub fn wait_for_collector(&self, random: &mut StdRng) {
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
        let litter = KINDS.map(|kind| {
            let (slot, mut object) = (Slot { kind, is_far: false, name: "litter" }, plans::object(kind, random));
            object["metadata"]["ownerReferences"] = json!([owner]);
            (self.url(slot), self.create(slot, object).expect("an object to collect"))
        });
        litter.iter().for_each(|(url, object)| self.wait_gone(url, object));
    }

    /// The writes in the tail, without those that the host makes for itself or for the beacon.
    pub fn writes(tail: AuditTail) -> Vec<String> {
        let is_relevant = |write: &String| !["/leases", "/plugins", BEACON].iter().any(|part| write.contains(part));
        tail.writes().into_iter().filter(is_relevant).collect()
    }

    /// Every later host would otherwise list what this seed left behind.
    pub fn clean_up(&mut self) {
        self.host = None;
        self.patch_metadata(&self.parent_url(), json!({"finalizers": null}));
        self.delete(&self.puppets(), "Background");
        for kind in KINDS {
            [false, true].into_iter().for_each(|is_far| self.delete(&self.collection(kind, is_far), "Background"));
        }
    }
}

fn unless_missing(answer: Result<Value, Refusal>) -> Value {
    match answer {
        Err(Refusal { code: 404, .. }) => Value::Null,
        other => other.expect("the request is accepted"),
    }
}
