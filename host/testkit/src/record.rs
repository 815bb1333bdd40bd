//! Turns a live run into a test case. What it expects is worked out by playing the case's own input.

mod replies;
mod secrets;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tenon_core::decide::change::Change;
use tenon_core::decide::child::APPLIED_ANNOTATION;
use tenon_core::decide::parent::PAUSED_ANNOTATION;
use tenon_core::decide::status::Verdict;
use tenon_core::json::{self, text};
use tenon_core::plan::request::CheckedRequest;
use tenon_core::spec::API_VERSION;
use tenon_core::{Resource, Target};
use tenon_engine::{HttpRead, Program, Read, Run};
use tenon_sandbox::Module;

use crate::kinds::{Kinds, creation_order};
use crate::memory::MemoryCluster;
use crate::stage::{Snapshot, Stage};

/// One live run, with every object that it read or would change.
pub struct Recording {
    program: Arc<Program>,
    module: Arc<Module>,
    parent: Target,
    now: Timestamp,
    verdict: Verdict,
    objects: Snapshot,
    resources: Vec<Arc<Resource>>,
    crds: Vec<Value>,
    unserved: Vec<tenon_core::Kind>,
    replies: Vec<Arc<HttpRead>>,
    /// What stands in for the endpoints, once the replies have been masked.
    endpoints: Value,
}

/// A test case that is ready to be serialized. Its fields are in the order in which a person reads a case.
#[derive(Serialize)]
pub struct RecordedCase {
    name: String,
    namespace: String,
    now: String,
    plugin: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unserved: Vec<String>,
    given: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    endpoints: Option<Value>,
    steps: [Value; 1],
}

/// The result of a recording.
pub struct Recorded {
    /// The case that repeats the run.
    pub case: RecordedCase,
    /// What the user should check before trusting or sharing the case.
    pub warnings: Vec<String>,
}

impl Recording {
    /// Makes the run, and keeps all that it read or would write over.
    pub async fn of(run: &Run, module: Arc<Module>) -> Result<Self> {
        let proposal = run.propose(&module).await;
        let mut targets = vec![run.target.clone()];
        let (mut resources, mut unserved, mut replies) = (Vec::new(), Vec::new(), Vec::new());
        for read in proposal.reads() {
            match read {
                Read::Get { target, .. } => targets.push(target.clone()),
                Read::List { resource, found, .. } => {
                    resources.push(resource.clone());
                    targets.extend(found.iter().map(|object| resource.target(&object.namespace, &object.name)));
                }
                Read::Http(read) => replies.push(read.clone()),
                Read::Serves { kind, .. } => match run.environment.cluster.resource(kind).await? {
                    Some(resource) => resources.push(resource),
                    None => unserved.push(kind.clone()),
                },
            }
        }
        if let Ok(checked) = &proposal.result {
            targets.extend(
                checked.objects().map(|decision| decision.target.clone()).chain(checked.intent.owners().cloned()),
            );
            let dropped = checked.pruning.due.iter().chain(&checked.pruning.over_limit);
            targets.extend(dropped.map(|(target, _)| target.clone()));
            // A case makes only the namespaces of the objects that it gives.
            let creations = checked.objects().filter(|decision| {
                matches!(decision.change, Ok(Some(Change::Create(_)))) && !decision.target.namespace.is_empty()
            });
            let namespaces = Kinds::new([]).parse_reference("Namespace/any", "")?.resource;
            targets.extend(
                creations
                    .filter(|decision| decision.target.namespace != run.target.namespace)
                    .map(|decision| namespaces.target("", &decision.target.namespace)),
            );
        }
        let mut objects = Snapshot::new();
        for target in targets {
            resources.push(target.resource.clone());
            objects.extend(run.environment.cluster.get(&target).await?.map(|object| (target, object.value())));
        }
        let now = Timestamp::from_second(run.environment.moment.since_epoch.as_secs().try_into()?)?;
        let (program, parent, verdict) = (run.program.clone(), run.target.clone(), proposal.verdict());
        Ok(Self {
            program,
            module,
            parent,
            now,
            verdict,
            objects,
            resources,
            crds: Vec::new(),
            unserved,
            replies,
            endpoints: json!({}),
        })
    }

    /// The kinds that the case must bring a CRD for.
    pub fn custom_kinds(&self) -> Vec<Arc<Resource>> {
        let known = Kinds::new([]);
        let unknown = self.resources.iter().filter(|resource| {
            !known.resources().any(|other| other.api_version == resource.api_version && other.kind == resource.kind)
        });
        unknown
            .map(|resource| ((resource.group(), &resource.kind), resource.clone()))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect()
    }

    /// Gives the case a CRD for a kind: a reduced copy of `crd`, or else one that keeps every field.
    pub fn add_kind(&mut self, resource: &Resource, crd: Option<Value>) {
        let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let mut schema = crd.map_or(open, |crd| tenon_core::k8s::schema::of_version(&crd, resource.version()).clone());
        drop_descriptions(&mut schema);
        let subresources = if resource.has_status { json!({"status": {}}) } else { json!({}) };
        let version =
            json!({"name": resource.version(), "subresources": subresources, "schema": {"openAPIV3Schema": schema}});
        let (scope, names) = (
            if resource.namespaced { "Namespaced" } else { "Cluster" },
            json!({"kind": resource.kind, "plural": resource.plural}),
        );
        self.crds.push(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{}", resource.plural, resource.group())},
            "spec": {"group": resource.group(), "scope": scope, "names": names, "versions": [version]},
        }));
    }

    /// Replays the run in memory, and makes a case that expects the result. The values of Secrets and the
    /// strings in replies are replaced first, unless `keep_secrets` is set.
    pub async fn into_case(mut self, keep_secrets: bool) -> Result<Recorded> {
        let live = self.verdict.clone();
        for object in self.objects.values_mut() {
            json::merge(object, &json!({"metadata": {"resourceVersion": null}}));
            // This annotation is a hash of the real values, against which guesses could be checked.
            object
                .pointer_mut("/metadata/annotations")
                .and_then(Value::as_object_mut)
                .map(|annotations| annotations.remove(APPLIED_ANNOTATION));
        }
        let mut masks = (!keep_secrets).then(|| secrets::replace(&mut self.objects, &self.program.plugin.spec));
        self.endpoints = replies::stand_ins(&self.replies, masks.as_mut());
        let scrubber = masks.unwrap_or_default().scrubber;
        let mut warnings = Vec::new();
        let annotations =
            self.objects.get_mut(&self.parent).and_then(|parent| parent.pointer_mut("/metadata/annotations"));
        if annotations.and_then(|annotations| annotations.as_object_mut()?.remove(PAUSED_ANNOTATION)).is_some() {
            warnings
                .push(format!("{PAUSED_ANNOTATION} is left out, so the case shows what it does once it is resumed"));
        }
        let mut stage = self.stage(0).await?;
        let run = stage.prepare(&self.parent).await?.ok_or_else(|| anyhow!("{} is gone", self.parent))?;
        let replayed = run.propose(&self.module).await.verdict();
        let summary = |verdict: &Verdict| format!("{} {}", verdict.name(), verdict.cause().reason);
        if summary(&replayed) != summary(&live) {
            let cause = match (keep_secrets, self.replies.is_empty()) {
                (true, _) => "the cluster in memory",
                (false, true) => "replacing the Secrets' values",
                (false, false) => "replacing the values in Secrets and replies",
            };
            warnings.push(format!(
                "{cause} changed the outcome from {} to {}: edit the case's values, or see --keep-secrets",
                summary(&live),
                summary(&replayed)
            ));
        }

        let (end, other_end) =
            (self.settled_stage(0, &mut warnings).await?, self.settled_stage(1, &mut Vec::new()).await?);
        let namespace = if self.parent.namespace.is_empty() { "default" } else { &self.parent.namespace };
        let name = |target: &Target| stage.kinds.reference_to(target, namespace);
        let (after, others) = (end.snapshot().await?, other_end.snapshot().await?);
        let written = end.journal.lock().writes.clone();
        let expected = after.iter().filter(|(target, _)| written.contains(target));
        let expect: Map<_, _> = expected
            .filter_map(|(target, object)| {
                Some((name(target), stable_expectation(&content_of(object), &content_of(others.get(target)?))))
            })
            .collect();
        let absent: Vec<_> = self
            .objects
            .keys()
            .filter(|target| written.contains(target) && !after.contains_key(target))
            .map(name)
            .collect();
        let outcome: Map<_, _> = end
            .verdicts
            .get(&self.parent)
            .map(|verdict| (name(&self.parent), summary(verdict).into()))
            .into_iter()
            .collect();

        let mut step = json!({"outcome": outcome, "expect": expect, "absent": absent});
        json::object_mut(&mut step).retain(|_, check| *check != json!({}) && *check != json!([]));
        if written.is_empty() {
            step["writes"] = 0.into();
        }
        let sends = end.journal.lock().sends.clone();
        if !sends.is_empty() {
            let start = |send: &CheckedRequest| format!("{} {}", send.method, send.path());
            step["sends"] = sends.iter().map(|send| json!({"request": {"$contains": start(send)}})).collect();
            warnings.push("nothing was sent, so the case answers each send with 204: add the real replies".into());
        }

        let mut plugin = json!({"apiVersion": API_VERSION, "kind": "Plugin", "metadata": {"name": self.program.plugin.name}, "spec": self.program.plugin.spec});
        json::merge(
            &mut plugin,
            &json!({"spec": {"rollout": null, "image": null, "imagePullSecret": null, "suspend": null}}),
        );
        let case = RecordedCase {
            name: format!("{} as it was recorded", self.parent),
            namespace: namespace.into(),
            now: self.now.to_string(),
            plugin,
            unserved: self.unserved.iter().map(|kind| format!("{}.{}", kind.kind, kind.group)).collect(),
            given: self.objects.values().cloned().chain(self.crds.clone()).collect(),
            endpoints: (!self.replies.is_empty()).then(|| self.endpoints.clone()),
            steps: [step],
        };
        let places = self.objects.iter().map(|(target, object)| (target.to_string(), object));
        for (subject, value) in
            places.chain([("the Plugin".into(), &case.plugin), ("endpoints".into(), &self.endpoints)])
        {
            let paths = secrets::leaks(value, &scrubber).join(", ");
            let warning =
                || format!("{subject} has a Secret's value in {paths}: look at that before you share the case");
            warnings.extend((!paths.is_empty()).then(warning));
        }
        Ok(Recorded { case, warnings })
    }

    async fn stage(&self, seed: u8) -> Result<Stage> {
        let kinds = Kinds::new(&self.crds);
        let cluster = MemoryCluster::new(kinds.clone());
        cluster.set_time(self.now);
        let mut stage = Stage::new(Arc::new(cluster), kinds, self.program.clone(), self.now);
        stage.seed = seed;
        stage.services.change(&self.endpoints, &self.program.plugin)?;
        let mut objects: Vec<_> = self.objects.values().collect();
        objects.sort_by_key(|object| creation_order(object));
        for object in objects {
            stage.put(object.clone(), "default").await?;
        }
        Ok(stage)
    }

    async fn settled_stage(&self, seed: u8, warnings: &mut Vec<String>) -> Result<Stage> {
        let mut stage = self.stage(seed).await?;
        warnings.extend(stage.settle(false).await.err().map(|error| format!("the case fails as it stands: {error}")));
        Ok(stage)
    }
}

/// What a person would expect of an object: its content, and not its bookkeeping.
fn content_of(object: &Value) -> Value {
    let mut content = json::merged(object, &json!({"apiVersion": null, "kind": null, "metadata": null}));
    for field in ["labels", "annotations"] {
        let own = json::fields(&object["metadata"][field]).filter(|(key, _)| !key.starts_with(tenon_core::HOST_PREFIX));
        own.for_each(|(key, value)| json::section(json::section(&mut content, "metadata"), field)[key] = value.clone());
    }
    if object["kind"] == "Secret" {
        for (key, value) in json::fields(&object["data"]) {
            if let Some(plain) =
                BASE64_STANDARD.decode(text(value)).ok().and_then(|bytes| String::from_utf8(bytes).ok())
            {
                json::merge(&mut content, &json!({"data": {key: null}, "stringData": {key: plain}}));
            }
        }
        json::object_mut(&mut content).retain(|_, value| *value != json!({}));
    }
    content
}

/// Expects what two replays with different seeds agree on. A generated value need only be present.
fn stable_expectation(one: &Value, other: &Value) -> Value {
    match (one, other) {
        (Value::Object(fields), _) if fields.keys().any(|key| key.starts_with('$')) => {
            if one == other {
                json!({"$exactly": one})
            } else {
                json!({"$any": true})
            }
        }
        (Value::Object(fields), _) => Value::Object(
            fields.iter().map(|(key, field)| (key.clone(), stable_expectation(field, &other[key]))).collect(),
        ),
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            items.iter().zip(others).map(|(one, other)| stable_expectation(one, other)).collect()
        }
        _ if one == other => one.clone(),
        _ => json!({"$any": true}),
    }
}

fn drop_descriptions(schema: &mut Value) {
    if let Some(fields) = schema.as_object_mut() {
        fields.retain(|key, value| key != "description" || !value.is_string());
        fields.iter_mut().filter(|(key, _)| *key != "default").for_each(|(_, value)| drop_descriptions(value));
    }
}
