//! A plugin that calls every function of the WIT, and can end with every outcome. Its object's spec says which.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use tenon_sdk::cluster::Scope;
use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;
use tenon_sdk::random;

const GADGET: Kind = Kind::new("released.tenon.dev/v1", "Gadget");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    /// The namespace of the children. Only a cluster-scoped parent needs it.
    home: Option<String>,
    /// The ConfigMaps to apply.
    children: Vec<Child>,
    /// The image of a Deployment, which also gets a Service.
    image: Option<String>,
    /// Whether to generate a password into a Secret, once.
    password: bool,
    /// The ConfigMaps to keep, and to delete.
    keep: Vec<String>,
    delete: Vec<String>,
    /// The ConfigMap to patch after a barrier, and again in `finalize`.
    ledger: Option<String>,
    /// The ConfigMap that owns the reconciled object.
    owner: Option<String>,
    /// A second namespace to read from. With it, the status reports every kind of read.
    survey: Option<String>,
    /// Whether to set conditions and send Events.
    announce: bool,
    /// A time in Unix seconds, at which `status.expired` becomes true.
    expires: Option<i64>,
    /// How `reconcile` ends, and how `finalize` does.
    ending: String,
    farewell: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Child {
    name: String,
    namespace: Option<String>,
    /// `retain`, `recreate` or `ifAbsent`. With `recreate` the ConfigMap is immutable.
    option: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    greeting: String,
    /// A child that is left out of every plan.
    skip: Option<String>,
}

struct Relic;

impl Plugin for Relic {
    type Object = Object<Spec>;
    type Config = Config;

    fn reconcile(relic: Object<Spec>, config: Config) -> Result<Outcome> {
        let (spec, name) = (&relic.spec, relic.name());
        for child in spec.children.iter().filter(|child| config.skip.as_ref() != Some(&child.name)) {
            apply_child(child, spec, &config)?;
        }
        if let Some(image) = &spec.image {
            apply_workload(name, image)?;
        }
        if spec.password {
            let data = json!({"password": random::password(16)?});
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
            plan::apply_with(&secret, Options::new().if_absent())?;
        }
        spec.keep.iter().for_each(|name| plan::keep(&config_map(name, spec)));
        spec.delete.iter().for_each(|name| plan::delete(&config_map(name, spec)));
        if let Some(ledger) = &spec.ledger {
            plan::barrier();
            plan::patch(&config_map(ledger, spec), &json!({"data": {name: config.greeting}}))?;
        }
        if let Some(owner) = &spec.owner {
            plan::owned_by(&config_map(owner, spec));
        }
        let mut status = match &spec.survey {
            Some(namespace) => survey(&relic, namespace)?,
            None => json!({}),
        };
        status["greeting"] = config.greeting.into();
        if let Some(expires) = spec.expires {
            let left = expires - tenon_sdk::now().as_second();
            status["expired"] = (left <= 0).into();
            if left > 0 {
                plan::requeue_after(Duration::from_secs(left.unsigned_abs()));
            }
        }
        plan::set_status(&status)?;
        if spec.announce {
            plan::set_condition("Sure", true, "Yes", "it holds");
            plan::set_condition("Denied", false, "No", "it does not hold");
            plan::set_condition("Open", None, "Unknown", "nobody knows");
            plan::event("Noted", "all is well");
            plan::warning("Warned", "take care");
        }
        end(&spec.ending)
    }

    fn finalize(relic: Object<Spec>, _: Config) -> Result<Outcome> {
        if let Some(ledger) = &relic.spec.ledger {
            plan::patch(&config_map(ledger, &relic.spec), &json!({"data": {relic.name(): "finalized"}}))?;
        }
        end(&relic.spec.farewell)
    }
}

fn config_map(name: &str, spec: &Spec) -> Ref {
    match &spec.home {
        Some(home) => Kind::CONFIG_MAP.named(name).in_namespace(home),
        None => Kind::CONFIG_MAP.named(name),
    }
}

fn apply_child(child: &Child, spec: &Spec, config: &Config) -> Result<()> {
    let metadata = json!({
        "name": child.name,
        "namespace": child.namespace.as_ref().or(spec.home.as_ref()),
        "labels": {"app": "relic"},
        "annotations": {"released.tenon.dev/note": "planned"},
    });
    let mut object =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"greeting": config.greeting}});
    match child.option.as_str() {
        "retain" => plan::apply_with(&object, Options::new().retain()),
        "ifAbsent" => plan::apply_with(&object, Options::new().if_absent()),
        "recreate" => {
            object["immutable"] = true.into();
            plan::apply_with(&object, Options::new().recreate())
        }
        _ => plan::apply(&object),
    }
}

/// The API server rewrites the quantity, and fills in defaults.
fn apply_workload(name: &str, image: &str) -> Result<()> {
    let (metadata, labels) = (json!({"name": name}), json!({"app": name}));
    let container = json!({
        "name": "main",
        "image": image,
        "ports": [{"containerPort": 8080}],
        "env": [{"name": "RELIC", "value": name}],
        "resources": {"requests": {"cpu": "0.5"}},
    });
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template});
    plan::apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}))?;
    let spec = json!({"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]});
    plan::apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}))
}

fn survey(relic: &Object<Spec>, namespace: &str) -> Result<Value> {
    #[derive(Deserialize)]
    struct Source {
        data: BTreeMap<String, String>,
    }
    let text = |source: Ref| -> Result<_> {
        Ok(cluster::get::<Source>(&source)?.and_then(|mut source| source.data.remove("text")))
    };
    let samples = |scope| -> Result<Vec<String>> {
        let found = cluster::list::<Object>(&Kind::CONFIG_MAP, scope, "sample=yes")?;
        Ok(found.iter().map(|one| format!("{}/{}", one.namespace(), one.name())).collect())
    };
    let planned = cluster::list::<Object>(&Kind::CONFIG_MAP, Scope::Own, "app=relic")?;
    let children: Vec<_> = planned.iter().filter(|one| one.metadata.is_child_of(relic)).map(Object::name).collect();
    Ok(json!({
        "near": text(Kind::CONFIG_MAP.named("source"))?,
        "far": text(Kind::CONFIG_MAP.named("source").in_namespace(namespace))?,
        "own": samples(Scope::Own)?,
        "other": samples(Scope::In(namespace))?,
        "all": samples(Scope::All)?,
        "children": children,
        "gadgets": cluster::serves(&GADGET),
    }))
}

fn end(ending: &str) -> Result<Outcome> {
    match ending {
        "because" => Ok(Outcome::ready_because("AsAsked", "it is ready for a reason")),
        "progressing" => Ok(Outcome::progressing("UnderWay", "it is not healthy yet")),
        "waiting" => Err(waiting("NotYet", "it waits for an input")),
        "invalid" => Err(invalid("BadSpec", "its spec is wrong")),
        "failed" => Err(failed("Broken", "it is tried again")),
        _ => Ok(Outcome::ready()),
    }
}

tenon_sdk::export!(Relic);
