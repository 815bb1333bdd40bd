//! The reconciled object, of whatever kind, and which of Traefik's objects are its own.

use serde::Deserialize;
use tenon_sdk::{Metadata, Object};

use crate::traefik::Route;

pub const PAUSE_ANNOTATION: &str = "coredbs.coredb.io/watch";
const EXTRA_DOMAINS_ANNOTATION: &str = "ingress.tenon.dev/extra-domains";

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

    /// By kind and name rather than uid, so that a restored database finds its objects.
    pub fn owns(&self, object: &Metadata) -> bool {
        object.controller().map_or_else(
            || object.is_child_of(&self.0),
            |owner| {
                owner.is(&self.0.kind, self.name())
                    && owner.api_version.split('/').next() == self.0.api_version.split('/').next()
            },
        )
    }

    fn may_take(&self, object: &Metadata) -> bool {
        self.owns(object) || (object.controller().is_none() && object.label("tenon.dev/parent").is_none())
    }

    pub fn is_primary(&self, route: &Route) -> bool {
        (route.name() == self.name() || self.is_numbered(route, "-rw-"))
            && self.may_take(&route.metadata)
            && !route.metadata.is_deleting()
    }

    /// Whether switching off takes the route down.
    pub fn is_reached_by(&self, route: &Route) -> bool {
        self.is_primary(route)
            || (route.name() == self.extra_name() && self.may_take(&route.metadata))
            || self.is_side_route(route)
    }

    /// Tembo's operator also makes routes for replicas and a pooler.
    pub fn is_side_route(&self, route: &Route) -> bool {
        (self.is_numbered(route, "-ro-") || self.is_numbered(route, "-pooler-")) && self.owns(&route.metadata)
    }

    fn is_numbered(&self, route: &Route, infix: &str) -> bool {
        let index = route.name().strip_prefix(self.name()).and_then(|rest| rest.strip_prefix(infix));
        index.is_some_and(|index| !index.is_empty() && index.bytes().all(|byte| byte.is_ascii_digit()))
    }
}
