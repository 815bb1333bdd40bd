//! Traefik's objects. Fields that the plugin has no opinion on are carried along, so that a repair loses nothing.

use serde::{Deserialize, Serialize};
use tenon_sdk::Metadata;
use tenon_sdk::cluster::Scope;
use tenon_sdk::prelude::*;
use tenon_sdk::serde_json::Map;

use crate::config::Settings;
use crate::database::Database;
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

    fn other(self) -> Self {
        if self == Self::Traefik { Self::Containous } else { Self::Traefik }
    }

    pub fn routes(self) -> Kind {
        Kind::new(self.api_version(), "IngressRouteTCP")
    }

    pub fn middlewares(self) -> Kind {
        Kind::new(self.api_version(), "MiddlewareTCP")
    }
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
#[derive(Clone, Default, Deserialize, Serialize)]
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
    /// Whether it names this middleware of the database's namespace.
    pub fn names(&self, middleware: &str, database: &Database) -> bool {
        self.middlewares.iter().any(|reference| is_link(reference, middleware, database))
    }

    /// Puts the middleware first, unless it is there already.
    pub fn link(&mut self, middleware: &str, database: &Database) {
        if !self.names(middleware, database) {
            self.middlewares.insert(0, json!({"name": middleware}));
        }
    }
}

fn is_link(reference: &Value, middleware: &str, database: &Database) -> bool {
    reference["name"] == middleware
        && reference["namespace"].as_str().is_none_or(|namespace| ["", database.namespace()].contains(&namespace))
}

impl Route {
    pub fn new(group: Group, name: String) -> Self {
        let mut route = Self { group, ..Self::default() };
        route.metadata.name = name;
        route
    }

    /// Traefik may select routes by their labels and annotations, so a copy in the other group needs them.
    pub fn marked_like(mut self, original: &Self) -> Self {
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
    pub fn names(&self, middleware: &str, database: &Database) -> bool {
        self.spec.entries.iter().any(|entry| entry.names(middleware, database))
    }

    /// Takes the middleware out of every entry.
    pub fn unlink(&mut self, middleware: &str, database: &Database) {
        for entry in &mut self.spec.entries {
            entry.middlewares.retain(|reference| !is_link(reference, middleware, database));
        }
    }

    /// Sets the entry point, passthrough, and the first service of the first entry.
    pub fn point_at(&mut self, database: &Database, settings: &Settings) {
        self.spec.entry_points = vec![settings.entry_point.clone()];
        self.spec.tls.insert("passthrough".into(), true.into());
        let Some(Entry { services, .. }) = self.spec.entries.first_mut() else { return };
        services.resize_with(services.len().max(1), Map::new);
        let backend = &mut services[0];
        backend.insert("name".into(), format!("{}{}", database.name(), settings.service_suffix).into());
        backend.insert("port".into(), settings.port.into());
        backend.retain(|field, value| field != "namespace" || value == database.namespace());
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

/// Adoption drops the labels and annotations that are not stated, and Traefik may select objects by them.
pub fn manifest(kind: &Kind, Metadata { name, labels, annotations, .. }: &Metadata, spec: Value) -> Value {
    let metadata = json!({"name": name, "labels": labels, "annotations": annotations});
    json!({"apiVersion": kind.api_version(), "kind": kind.kind(), "metadata": metadata, "spec": spec})
}

/// What the database's namespace holds, in both API groups.
pub struct Inventory {
    configured: Group,
    /// Everyone's, with those of the configured group first.
    pub routes: Vec<Route>,
    /// Those with the name of the database's middleware, or with its legacy name.
    middlewares: Vec<Middleware>,
}

impl Inventory {
    pub fn read(configured: Group, database: &Database) -> Result<Self> {
        let mut live = Self { configured, routes: Vec::new(), middlewares: Vec::new() };
        for group in [configured, configured.other()] {
            // If the configured group is missing, this read has the host report KindNotServed.
            if group == configured || cluster::serves(&group.routes()) {
                let routes = cluster::list::<Route>(&group.routes(), Scope::Own, "")?;
                live.routes.extend(routes.into_iter().map(|route| Route { group, ..route }));
            }
            if cluster::serves(&group.middlewares()) {
                for name in database.middleware_names() {
                    let middleware = cluster::get::<Middleware>(&group.middlewares().named(name))?;
                    live.middlewares.extend(middleware.map(|middleware| Middleware { group, ..middleware }));
                }
            }
        }
        Ok(live)
    }

    /// The configured one first.
    pub fn groups(&self) -> impl Iterator<Item = Group> + use<> {
        [self.configured, self.configured.other()].into_iter()
    }

    pub fn route(&self, group: Group, name: &str) -> Option<&Route> {
        self.routes.iter().find(|route| route.group == group && route.name() == name)
    }

    pub fn middleware(&self, group: Group, name: &str) -> Option<&Middleware> {
        self.middlewares.iter().find(|middleware| middleware.group == group && middleware.metadata.name == name)
    }
}

/// What becomes of some routes.
#[derive(Default)]
pub struct Changes<'live> {
    pub applied: Vec<Route>,
    pub kept: Vec<&'live Route>,
    pub deleted: Vec<&'live Route>,
}
