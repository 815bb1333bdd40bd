//! Copies a Secret into every namespace with a label.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenon_sdk::cluster::Scope;
use tenon_sdk::names;
use tenon_sdk::prelude::*;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    source: Source,
    namespace_labels: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Source {
    namespace: String,
    name: String,
}

struct SecretCopier;

impl Plugin for SecretCopier {
    type Object = Object<Spec>;
    type Config = NoConfig;

    fn reconcile(copy: Object<Spec>, _: NoConfig) -> Result<Outcome> {
        let Spec { source, namespace_labels } = &copy.spec;
        if namespace_labels.is_empty() {
            return Err(invalid(
                "NoLabels",
                "spec.namespaceLabels is empty, which would match everywhere: add a label",
            ));
        }
        // A key such as `a,b` would otherwise become two terms of the selector.
        let is_label = |key: &str, value: &str| names::is_label_key(key) && names::is_label_value(value);
        if let Some((key, _)) = namespace_labels.iter().find(|(key, value)| !is_label(key, value)) {
            let message = format!("spec.namespaceLabels[{key:?}] is not a label: write it as example.com/name: value");
            return Err(invalid("InvalidLabel", message));
        }
        let original = Kind::SECRET.named(&source.name).in_namespace(&source.namespace);
        // An `Err` prunes nothing, so the copies outlive their source.
        let secret = cluster::get::<Secret>(&original)?
            .ok_or_else(|| waiting("MissingSource", format!("{original} does not exist: create it")))?;

        let selector: Vec<_> = namespace_labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let mut namespaces = cluster::list::<Object>(&Kind::NAMESPACE, Scope::All, &selector.join(","))?;
        namespaces.retain(|namespace| namespace.name() != source.namespace && !namespace.metadata.is_deleting());

        let mut manifest = Secret::manifest(&source.name, secret.entries());
        manifest["type"] = json!(secret.r#type);
        for namespace in &namespaces {
            manifest["metadata"]["namespace"] = json!(namespace.name());
            // A Secret's type cannot change in place.
            plan::apply_with(&manifest, plan::Options::new().recreate())?;
        }
        plan::set_status(&json!({"copies": namespaces.len()}))?;
        Ok(Outcome::ready())
    }
}

tenon_sdk::export!(SecretCopier);
