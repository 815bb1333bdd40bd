//! The Traefik objects that a run finds in the database's namespace, and what it decides to do with the routes.

use tenon_sdk::cluster::Scope;
use tenon_sdk::prelude::*;

use crate::database::Database;
use crate::traefik::{Group, Middleware, Route};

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

    /// The middleware of this name, if it is the database's.
    pub fn owned_middleware(&self, group: Group, name: &str, database: &Database) -> Option<&Middleware> {
        self.middleware(group, name).filter(|found| database.owns_middleware(found))
    }

    /// Whether the route names this middleware, and the middleware is the database's. A missing one counts as that.
    pub fn relies_on(&self, route: &Route, name: &str, database: &Database) -> bool {
        route.names(name, database.namespace())
            && self.middleware(route.group, name).is_none_or(|it| database.owns_middleware(it))
    }
}

/// What becomes of some routes.
#[derive(Default)]
pub struct Changes<'live> {
    pub applied: Vec<Route>,
    /// Routes that are not children. Only their links to the allow list change.
    pub patched: Vec<Route>,
    pub kept: Vec<&'live Route>,
    pub deleted: Vec<&'live Route>,
}

impl Changes<'_> {
    pub fn extend(&mut self, other: Self) {
        self.applied.extend(other.applied);
        self.patched.extend(other.patched);
        self.kept.extend(other.kept);
        self.deleted.extend(other.deleted);
    }
}
