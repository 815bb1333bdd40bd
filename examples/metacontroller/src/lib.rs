//! Calls the `sync` and `finalize` web hooks of a Metacontroller CompositeController, in Metacontroller's own format.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use tenon_sdk::cluster::Scope;
use tenon_sdk::http::Endpoint;
use tenon_sdk::prelude::*;
use tenon_sdk::serde_json::{Map, from_value};

const HOOK: Endpoint = Endpoint::new("hook");

/// By kind, and then by name.
type Children = BTreeMap<String, Map<String, Value>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Config {
    /// The paths of the two hooks, below the endpoint's URL.
    sync: String,
    finalize: Option<String>,
    child_resources: Vec<ChildResource>,
    #[serde(default)]
    generate_selector: bool,
    /// Handed to the hook as it is.
    #[serde(default)]
    controller: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ChildResource {
    api_version: String,
    kind: String,
    #[serde(default)]
    update_method: UpdateMethod,
}

#[derive(Default, Deserialize)]
enum UpdateMethod {
    #[default]
    OnDelete,
    Recreate,
    InPlace,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    status: Option<Map<String, Value>>,
    children: Option<Vec<Value>>,
    resync_after_seconds: Option<f64>,
    finalized: Option<bool>,
}

struct Metacontroller;

impl Plugin for Metacontroller {
    type Object = Value;
    type Config = Config;

    fn reconcile(parent: Value, config: Config) -> Result<Outcome> {
        call(&config.sync, parent, &config)
    }

    fn finalize(parent: Value, config: Config) -> Result<Outcome> {
        config.finalize.as_ref().map_or(Ok(Outcome::ready()), |path| call(path, parent, &config))
    }
}

fn call(path: &str, whole_parent: Value, config: &Config) -> Result<Outcome> {
    let parent: Object = from_value(whole_parent.clone())?;
    let is_finalizing = parent.metadata.is_deleting();
    let (children, mut unwanted) = observe(&parent, config)?;
    let body = json!({"controller": config.controller, "parent": whole_parent, "children": children, "related": {}, "finalizing": is_finalizing});
    // A hook only says what should exist, so asking it is a read although the method is POST.
    let request = HOOK.post(path).json(&body)?;
    let no_hook = || failed("NoHook", format!("the hook's server has nothing at {path}: correct the Plugin's config"));
    let mut reply: Reply = request.read_json()?.ok_or_else(no_hook)?;
    if let Some(seconds) = reply.resync_after_seconds.filter(|seconds| *seconds > 0.0) {
        reply = request.max_age(Duration::from_secs(seconds.ceil() as u64)).read_json()?.ok_or_else(no_hook)?;
    }
    if is_finalizing && reply.finalized == Some(true) {
        return Ok(Outcome::ready());
    }

    for child in reply.children.into_iter().flatten() {
        let applied = apply(child, &parent, config)?;
        unwanted.retain(|observed| *observed != applied);
    }
    let outcome = report(reply.status.unwrap_or_default())?;
    if !is_finalizing {
        return Ok(outcome);
    }
    // The host prunes after `reconcile`, but not after `finalize`.
    unwanted.iter().for_each(plan::delete);
    Ok(Outcome::progressing("Finalizing", "the finalize hook has not finished"))
}

/// The children as a hook expects them, and a reference to each.
fn observe(parent: &Object, config: &Config) -> Result<(Children, Vec<Ref>)> {
    let (mut children, mut references) = (Children::new(), Vec::new());
    let scope = if parent.namespace().is_empty() { Scope::All } else { Scope::Own };
    for ChildResource { api_version, kind, .. } in &config.child_resources {
        let of_kind = children.entry(format!("{kind}.{api_version}")).or_default();
        let selector = format!("tenon.dev/parent={}", parent.metadata.uid);
        for whole in cluster::list::<Value>(&Kind::owned(api_version, kind), scope, &selector)? {
            let child: Object = from_value(whole.clone())?;
            if child.metadata.is_child_of(parent) {
                let is_elsewhere = child.namespace() != parent.namespace();
                of_kind.insert(
                    if is_elsewhere { format!("{}/{}", child.namespace(), child.name()) } else { child.name().into() },
                    whole,
                );
                references.push(reference(&child, parent));
            }
        }
    }
    Ok((children, references))
}

fn reference(child: &Object, parent: &Object) -> Ref {
    let namespace = if child.namespace().is_empty() { parent.namespace() } else { child.namespace() };
    Kind::owned(&child.api_version, &child.kind).named(child.name()).in_namespace(namespace)
}

fn apply(mut whole: Value, parent: &Object, config: &Config) -> Result<Ref> {
    let child: Object =
        from_value(whole.clone()).map_err(|_| failed("BadChild", "the hook returned a child that is no object"))?;
    let resource =
        config.child_resources.iter().find(|it| it.api_version == child.api_version && it.kind == child.kind);
    let unlisted =
        || invalid("UnlistedChild", format!("the hook returned a {}: add that kind to childResources", child.kind));
    let options = match resource.ok_or_else(unlisted)?.update_method {
        UpdateMethod::OnDelete => plan::Options::new().if_absent(),
        UpdateMethod::Recreate => plan::Options::new().recreate(),
        UpdateMethod::InPlace => plan::Options::new(),
    };
    if config.generate_selector {
        whole["metadata"]["labels"]["controller-uid"] = parent.metadata.uid.as_str().into();
    }
    plan::apply_with(&whole, options)?;
    Ok(reference(&child, parent))
}

/// The host writes the list of conditions itself, so the hook's are handed over one by one. Its `Ready` is the outcome.
fn report(status: Map<String, Value>) -> Result<Outcome> {
    let mut outcome = Outcome::ready();
    for condition in status.get("conditions").and_then(Value::as_array).into_iter().flatten() {
        let [kind, truth, reason, message] =
            ["type", "status", "reason", "message"].map(|key| condition[key].as_str().unwrap_or_default());
        let reason = if reason.is_empty() { "Reported" } else { reason };
        match kind {
            "Ready" if truth != "True" => outcome = Outcome::progressing(reason, message),
            "Ready" | "Stalled" => {}
            _ => plan::set_condition(kind, (truth != "Unknown").then_some(truth == "True"), reason, message),
        }
    }
    plan::set_status(&status)?;
    Ok(outcome)
}

tenon_sdk::export!(Metacontroller);
