//! The reconciled object, of whatever kind, and which of Traefik's objects are its own.

use serde::Deserialize;
use tenon_sdk::hash::content_hash;
use tenon_sdk::{Kind, Metadata, Object};

use crate::traefik::{Middleware, Route};

pub const PAUSE_ANNOTATION: &str = "coredbs.coredb.io/watch";
const EXTRA_DOMAINS_ANNOTATION: &str = "ingress.tenon.dev/extra-domains";
/// How much of the database's name goes into its middleware's. With the hash, that makes 63 characters.
const READABLE_LENGTH: usize = 46;
const HASH_LENGTH: usize = 16;

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Database(Object<Spec>);

#[derive(Deserialize)]
struct Spec {
    extra_domains_rw: Option<Vec<String>>,
    #[serde(rename = "ipAllowList")]
    ip_allow_list: Option<Vec<String>>,
    #[serde(rename = "disableIngress")]
    disable_ingress: Option<bool>,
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

    pub fn primary_name(&self, index: usize) -> String {
        format!("{}-rw-{index}", self.name())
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

    pub fn is_primary(&self, route: &Route) -> bool {
        (route.name() == self.name() || self.is_numbered(route, "-rw-"))
            && self.may_take(route)
            && !route.metadata.is_deleting()
    }

    /// Whether switching off takes the route down.
    pub fn is_reached_by(&self, route: &Route) -> bool {
        self.is_primary(route)
            || (route.name() == self.extra_name() && self.may_take(route))
            || self.is_side_route(route)
    }

    /// Tembo's operator also makes routes for replicas and a pooler.
    pub fn is_side_route(&self, route: &Route) -> bool {
        (self.is_numbered(route, "-ro-") || self.is_numbered(route, "-pooler-")) && self.owns_route(route)
    }

    fn is_numbered(&self, route: &Route, infix: &str) -> bool {
        let index = route.name().strip_prefix(self.name()).and_then(|rest| rest.strip_prefix(infix));
        index.is_some_and(|index| !index.is_empty() && index.bytes().all(|byte| byte.is_ascii_digit()))
    }
}
