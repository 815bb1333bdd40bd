//! Traefik's objects. Fields that the plugin has no opinion on are carried along, so that a repair loses nothing.

use serde::{Deserialize, Serialize};
use tenon_sdk::Metadata;
use tenon_sdk::prelude::*;
use tenon_sdk::serde_json::Map;

use crate::hosts;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Group {
    #[default]
    #[serde(rename = "traefik.io")]
    Traefik,
    #[serde(rename = "traefik.containo.us")]
    Containous,
}

impl Group {
    fn api_version(self) -> &'static str {
        match self {
            Self::Traefik => "traefik.io/v1alpha1",
            Self::Containous => "traefik.containo.us/v1alpha1",
        }
    }

    pub fn other(self) -> Self {
        if self == Self::Traefik { Self::Containous } else { Self::Traefik }
    }

    pub fn routes(self) -> Kind {
        Kind::new(self.api_version(), "IngressRouteTCP")
    }

    pub fn middlewares(self) -> Kind {
        Kind::new(self.api_version(), "MiddlewareTCP")
    }
}

/// Where a route takes connections in, and the Service that it sends them to.
pub struct Backend<'a> {
    pub entry_point: &'a str,
    pub namespace: &'a str,
    pub service: String,
    pub port: u16,
}

/// An IngressRouteTCP.
#[derive(Clone, Default, Deserialize)]
pub struct Route {
    #[serde(skip)]
    pub group: Group,
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: RouteSpec,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RouteSpec {
    entry_points: Vec<String>,
    #[serde(rename = "routes")]
    pub entries: Vec<Entry>,
    tls: Map<String, Value>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// One of `spec.routes`.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Entry {
    #[serde(rename = "match")]
    pub rule: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    middlewares: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    services: Vec<Map<String, Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Entry {
    /// Whether it names this middleware of `namespace`, which is the route's own.
    pub fn names(&self, middleware: &str, namespace: &str) -> bool {
        self.middlewares.iter().any(|reference| is_link(reference, middleware, namespace))
    }

    /// Puts the middleware first, unless it is there already.
    pub fn link(&mut self, middleware: &str, namespace: &str) {
        if !self.names(middleware, namespace) {
            self.middlewares.insert(0, json!({"name": middleware}));
        }
    }
}

fn is_link(reference: &Value, middleware: &str, namespace: &str) -> bool {
    reference["name"] == middleware
        && reference["namespace"].as_str().is_none_or(|named| ["", namespace].contains(&named))
}

impl Route {
    pub fn new(group: Group, name: String) -> Self {
        let mut route = Self { group, ..Self::default() };
        route.metadata.name = name;
        route
    }

    /// Traefik may select routes by their labels and annotations, so a copy in the other group needs them.
    pub fn with_metadata_of(mut self, original: &Self) -> Self {
        self.metadata.labels = original.metadata.labels.clone();
        self.metadata.annotations = original.metadata.annotations.clone();
        self
    }

    pub fn with_rule(mut self, rule: String) -> Self {
        self.spec.entries = vec![Entry { rule, ..Entry::default() }];
        self
    }

    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    pub fn reference(&self) -> Ref {
        self.group.routes().named(self.name())
    }

    pub fn is_among(&self, others: &[&Self]) -> bool {
        others.iter().any(|other| self.group == other.group && self.name() == other.name())
    }

    pub fn first_rule(&self) -> Option<&str> {
        self.spec.entries.first().map(|entry| entry.rule.as_str())
    }

    pub fn hosts(&self) -> impl Iterator<Item = String> {
        self.spec.entries.iter().flat_map(|entry| hosts::named_in(&entry.rule))
    }

    /// Whether any entry names this middleware of the route's own namespace.
    pub fn names(&self, middleware: &str, namespace: &str) -> bool {
        self.spec.entries.iter().any(|entry| entry.names(middleware, namespace))
    }

    /// Takes the middleware out of every entry.
    pub fn unlink(&mut self, middleware: &str, namespace: &str) {
        for entry in &mut self.spec.entries {
            entry.middlewares.retain(|reference| !is_link(reference, middleware, namespace));
        }
    }

    /// Sets the entry point, passthrough, and the first service of the first entry.
    pub fn point_at(&mut self, backend: &Backend) {
        self.spec.entry_points = vec![backend.entry_point.into()];
        self.spec.tls.insert("passthrough".into(), true.into());
        let Some(Entry { services, .. }) = self.spec.entries.first_mut() else { return };
        services.resize_with(services.len().max(1), Map::new);
        let service = &mut services[0];
        service.insert("name".into(), backend.service.as_str().into());
        service.insert("port".into(), backend.port.into());
        service.retain(|field, value| field != "namespace" || value == backend.namespace);
    }

    pub fn manifest(&self) -> Value {
        manifest(&self.group.routes(), &self.metadata, json!(self.spec))
    }
}

/// A MiddlewareTCP.
#[derive(Deserialize)]
pub struct Middleware {
    #[serde(skip)]
    pub group: Group,
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Map<String, Value>,
}

impl Middleware {
    pub fn reference(&self) -> Ref {
        self.group.middlewares().named(&self.metadata.name)
    }
}

/// A MiddlewareTCP that admits only these address ranges.
pub fn allow_list_manifest(group: Group, metadata: &Metadata, ranges: &[&str]) -> Value {
    // Every Traefik that reads the old group knows the old name, and only 2.11 knows the new one.
    let field = if group == Group::Containous { "ipWhiteList" } else { "ipAllowList" };
    manifest(&group.middlewares(), metadata, json!({field: {"sourceRange": ranges}}))
}

/// Adoption drops the labels and annotations that are not stated, and Traefik may select objects by them.
fn manifest(kind: &Kind, Metadata { name, labels, annotations, .. }: &Metadata, spec: Value) -> Value {
    let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
    json!({"apiVersion": kind.api_version(), "kind": kind.kind(), "metadata": metadata, "spec": spec})
}
