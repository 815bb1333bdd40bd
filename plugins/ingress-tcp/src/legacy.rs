//! Moves routes off a middleware that has the database's own name, where Traefik could take that for another's.
//!
//! Tembo's operator and Tenon 0.1.0 leave such middlewares. The new one is written first, then each route changes over
//! in one write, and the old one goes in a later run. So the first run deletes nothing, and needs no approval.

use tenon_sdk::jiff::{SignedDuration, Timestamp};
use tenon_sdk::prelude::*;

use crate::database::Database;
use crate::inventory::Inventory;
use crate::report;
use crate::traefik::{self, Group, Middleware, Route};

/// On the legacy middleware, from the first run in which no route names it.
pub const UNUSED_SINCE: &str = "ingress.tenon.dev/unused-since";
/// Traefik watches routes and middlewares apart. If it saw the deletion before the routes' change, it would refuse
/// them, or give them the list of the other database whose middleware has the same id.
const GRACE: SignedDuration = SignedDuration::from_secs(10);

/// The database's own middleware under the legacy name.
pub fn middleware<'live>(group: Group, database: &Database, live: &'live Inventory) -> Option<&'live Middleware> {
    live.owned_middleware(group, database.legacy_middleware_name()?, database)
}

/// The route with the new middleware in place of the legacy one, or `None` if it has nothing to move.
pub fn moved(route: &Route, database: &Database, live: &Inventory) -> Option<Route> {
    let legacy = database.legacy_middleware_name().filter(|name| live.relies_on(route, name, database))?;
    let mut route = route.clone();
    for entry in route.spec.entries.iter_mut().filter(|entry| entry.names(legacy, database.namespace())) {
        entry.link(&database.middleware_name(), database.namespace());
    }
    route.unlink(legacy, database.namespace());
    Some(route)
}

/// Whether the new middleware must be retained. The module of 0.1.0 would prune it and leave its name in the routes,
/// which closes the database. So it is retained where that module has run, and until a person removes the annotation.
pub fn must_survive_rollback(group: Group, database: &Database, live: &Inventory) -> bool {
    if database.legacy_middleware_name().is_none() {
        return false;
    }
    match live.owned_middleware(group, &database.middleware_name(), database) {
        Some(new) => new.metadata.annotation("tenon.dev/retain").is_some(),
        None => middleware(group, database, live).is_some_and(|legacy| database.is_parent_of(legacy)),
    }
}

/// Keeps the legacy middleware's list current while Traefik may use it, and then deletes it.
/// The `handled` routes are those that this run moves or deletes.
pub fn retire(group: Group, ranges: &[&str], handled: &[&Route], database: &Database, live: &Inventory) -> Result<()> {
    let Some(legacy) = middleware(group, database, live).filter(|it| !it.metadata.is_deleting()) else { return Ok(()) };
    let mut metadata = legacy.metadata.clone();
    let noted = metadata.annotations.remove(UNUSED_SINCE).and_then(|time| time.parse::<Timestamp>().ok());
    let users: Vec<_> = live
        .routes
        .iter()
        .filter(|route| route.group == group && route.names(&metadata.name, database.namespace()))
        .collect();
    if users.is_empty() {
        let now = tenon_sdk::now();
        let since = noted.unwrap_or(now);
        let left = GRACE - now.duration_since(since);
        if !left.is_positive() {
            plan::delete(&legacy.reference());
            return Ok(());
        }
        metadata.annotations.insert(UNUSED_SINCE.into(), since.to_string());
        plan::requeue_after(left.unsigned_abs());
    }

    let lead = format!(
        "Traefik may take the middleware {} for one of another namespace. Name {} instead in these routes",
        metadata.name,
        database.middleware_name()
    );
    let staying = users.iter().filter(|route| !route.is_among(handled));
    report::refused("AmbiguousMiddleware", &lead, &Vec::from_iter(staying.map(|route| route.reference().to_string())));
    plan::apply(&traefik::allow_list_manifest(group, &metadata, ranges))
}
