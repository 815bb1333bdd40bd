//! Builders shared by this crate's tests.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::decide::child::Family;
use crate::plan::grants::Rights;
use crate::{Object, Plugin, Resource, Target};

/// A served kind that has the `status` subresource.
pub fn resource(api_version: &str, kind: &str, namespaced: bool) -> Arc<Resource> {
    let plural = format!("{}s", kind.to_lowercase());
    Arc::new(Resource { api_version: api_version.into(), kind: kind.into(), plural, namespaced, has_status: true })
}

/// The kind Secret.
pub fn secrets() -> Arc<Resource> {
    resource("v1", "Secret", true)
}

/// Parses `value` as if the API server had sent it.
pub fn live(resource: &Resource, value: Value) -> Object {
    Object::parse_with_managers(resource, &value.to_string()).unwrap()
}

/// The plugin `p`, reconciling the Widget `shop/web`.
pub struct Scene {
    pub plugin: Plugin,
    pub target: Target,
    pub parent: Object,
}

impl Scene {
    /// Builds the scene with these `spec.grants`.
    pub fn granted(grants: Value) -> Self {
        let spec = json!({"reconciles": [{"apiVersion": "a.io/v1", "kind": "Widget"}], "grants": grants});
        let target = resource("a.io/v1", "Widget", true).target("shop", "web");
        let metadata =
            json!({"namespace": "shop", "name": "web", "uid": "u1", "resourceVersion": "5", "generation": 2});
        let parent = live(&target.resource, json!({"metadata": metadata}));
        Self { plugin: Plugin { name: "p".into(), spec: serde_json::from_value(spec).unwrap() }, target, parent }
    }

    pub fn rights(&self) -> Rights<'_> {
        Rights { plugin: &self.plugin, host_namespace: "tenon-system", parent: &self.target }
    }

    pub fn family(&self) -> Family<'_> {
        Family::new(self.rights(), &self.parent)
    }
}
