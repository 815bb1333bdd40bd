//! The reconciled object, of whatever kind, and which of Traefik's objects are its own.

use serde::Deserialize;
use tenon_sdk::hash::content_hash;
use tenon_sdk::serde_json::Value;
use tenon_sdk::{Kind, Metadata, Object};

use crate::role::Role;
use crate::traefik::{Middleware, Route};

pub const PAUSE_ANNOTATION: &str = "coredbs.coredb.io/watch";
const EXTRA_DOMAINS_ANNOTATION: &str = "ingress.tenon.dev/extra-domains";
/// How much of the database's name goes into its middleware's. With the hash, that makes 63 characters.
const READABLE_LENGTH: usize = 46;
const HASH_LENGTH: usize = 16;

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Database(Object<Spec>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    #[serde(rename = "extra_domains_rw")]
    extra_domains_rw: Option<Vec<String>>,
    ip_allow_list: Option<Vec<String>>,
    disable_ingress: Option<bool>,
    // The fields below have no fixed type, since other kinds may use these names for something else.
    replicas: Value,
    stop: Value,
    connection_pooler: Value,
    dedicated_networking: Value,
    app_services: Value,
}

impl Database {
    pub fn name(&self) -> &str {
        self.0.name()
    }

    pub fn namespace(&self) -> &str {
        self.0.namespace()
    }

    pub fn is_paused(&self) -> bool {
        self.0.metadata.annotation(PAUSE_ANNOTATION) == Some("false")
    }

    pub fn is_switched_off(&self) -> bool {
        self.0.spec.disable_ingress == Some(true)
    }

    pub fn is_stopped(&self) -> bool {
        self.0.spec.stop == true || self.0.spec.replicas == 0
    }

    /// Whether there are instances besides the primary, which `spec.replicas` counts too.
    pub fn has_replicas(&self) -> bool {
        self.0.spec.replicas.as_i64().is_some_and(|instances| instances > 1)
    }

    /// `None` if the database does not say.
    pub fn has_pooler(&self) -> Option<bool> {
        self.0.spec.connection_pooler["enabled"].as_bool()
    }

    /// The fields in use that ask Tembo's operator for further ways in from outside.
    pub fn unrouted_fields(&self) -> Vec<String> {
        let mut fields = Vec::new();
        if self.0.spec.dedicated_networking["enabled"] == true {
            fields.push("spec.dedicatedNetworking".into());
        }
        for (index, service) in self.0.spec.app_services.as_array().into_iter().flatten().enumerate() {
            if service["routing"].as_array().is_some_and(|routing| !routing.is_empty()) {
                fields.push(format!("spec.appServices[{index}].routing"));
            }
        }
        fields
    }

    /// As the user wrote them, so unchecked.
    pub fn extra_domains(&self) -> impl Iterator<Item = &str> {
        let annotated = self.0.metadata.annotation(EXTRA_DOMAINS_ANNOTATION).unwrap_or_default().split(',');
        let listed = self.0.spec.extra_domains_rw.iter().flatten().map(String::as_str);
        listed.chain(annotated.map(str::trim).filter(|domain| !domain.is_empty()))
    }

    /// As the user wrote it, so unchecked.
    pub fn allow_list(&self) -> &[String] {
        self.0.spec.ip_allow_list.as_deref().unwrap_or_default()
    }

    /// What comes before the base domain in the role's host.
    pub fn subdomain(&self, role: Role) -> String {
        let suffix = if role == Role::ReadWrite { "" } else { role.suffix() };
        format!("{}{suffix}", self.name())
    }

    pub fn route_name(&self, role: Role, index: usize) -> String {
        format!("{}{}-{index}", self.name(), role.suffix())
    }

    pub fn extra_name(&self) -> String {
        format!("extra-{}-rw", self.name())
    }

    /// The name of the allow list's middleware, which no other database's can share in Traefik.
    pub fn middleware_name(&self) -> String {
        if !self.is_ambiguous() {
            return self.name().to_owned();
        }
        let start: String = self.name().chars().take(READABLE_LENGTH).collect();
        let hash = content_hash([self.namespace(), self.name()]);
        let words = start.split(['-', '.']).filter(|word| !word.is_empty());
        words.chain([&hash[..HASH_LENGTH]]).collect::<Vec<_>>().join("-")
    }

    /// The name that Tembo's operator and Tenon 0.1.0 give the middleware, if that is not the one in use.
    pub fn legacy_middleware_name(&self) -> Option<&str> {
        self.is_ambiguous().then(|| self.name())
    }

    /// The name in use, and then the legacy one.
    pub fn middleware_names(&self) -> impl Iterator<Item = String> {
        [self.middleware_name()].into_iter().chain(self.legacy_middleware_name().map(str::to_owned))
    }

    /// Traefik knows a middleware as `NAMESPACE-NAME`, with each run of punctuation turned into one dash.
    /// Only an id with a single dash can be read in just one way.
    fn is_ambiguous(&self) -> bool {
        [self.namespace(), self.name()].iter().any(|part| part.contains(['-', '.']))
    }

    pub fn owns_route(&self, route: &Route) -> bool {
        self.owns(&route.group.routes(), &route.metadata)
    }

    pub fn owns_middleware(&self, middleware: &Middleware) -> bool {
        self.owns(&middleware.group.middlewares(), &middleware.metadata)
    }

    /// Whether Tenon wrote the middleware, as opposed to Tembo's operator.
    pub fn is_parent_of(&self, middleware: &Middleware) -> bool {
        middleware.metadata.is_child_as(&middleware.group.middlewares(), &self.0)
    }

    /// Whether Tenon wrote the route, as opposed to Tembo's operator or a person.
    pub fn is_parent_of_route(&self, route: &Route) -> bool {
        route.metadata.is_child_as(&route.group.routes(), &self.0)
    }

    /// By kind and name rather than uid, so that a restored database finds its objects.
    fn owns(&self, kind: &Kind, object: &Metadata) -> bool {
        match object.controller() {
            Some(owner) => owner.refers_to(self.0.reference().kind(), self.name()) && !object.has_copied_marks(kind),
            None => object.is_child_as(kind, &self.0),
        }
    }

    fn may_take(&self, route: &Route) -> bool {
        let is_unclaimed = route.metadata.controller().is_none() && route.metadata.label("tenon.dev/parent").is_none();
        is_unclaimed || self.owns_route(route)
    }

    /// Whether this is one of the database's routes for that role. Tembo's oldest routes have the database's own name.
    pub fn has_role(&self, route: &Route, role: Role) -> bool {
        let is_named = self.is_numbered(route, role) || (role == Role::ReadWrite && route.name() == self.name());
        is_named && self.may_take(route) && !route.metadata.is_deleting()
    }

    pub fn is_extra_route(&self, route: &Route) -> bool {
        route.name() == self.extra_name() && self.may_take(route)
    }

    /// Whether this is one of the database's routes to its replicas or its pooler.
    pub fn is_side_route(&self, route: &Route) -> bool {
        Role::SIDE.into_iter().any(|role| self.has_role(route, role))
    }

    fn is_numbered(&self, route: &Route, role: Role) -> bool {
        let index = route.name().strip_prefix(&format!("{}{}-", self.name(), role.suffix()));
        index.is_some_and(|index| !index.is_empty() && index.bytes().all(|byte| byte.is_ascii_digit()))
    }
}
