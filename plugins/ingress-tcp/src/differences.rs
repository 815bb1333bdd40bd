//! Warns of what Tembo's operator would do for a database, and this plugin does not.

use tenon_sdk::plan;

use crate::config::Settings;
use crate::database::Database;
use crate::inventory::Inventory;
use crate::report;
use crate::role::Role;
use crate::traefik::Route;

const TURN_ON: &str = "Set readOnlyAndPooler: true in the Plugin's spec.config";

/// For a database that is served.
pub fn warn(database: &Database, settings: &Settings, live: &Inventory) {
    if database.is_stopped() {
        let message = "the database is stopped and keeps its routes, which Tembo's operator would delete: \
            set spec.disableIngress to delete them";
        plan::warning("RouteNotDeleted", message);
        return;
    }
    if !settings.read_only_and_pooler {
        warn_of_missing_routes(database, settings, live);
        if database.has_pooler() == Some(false) {
            warn_of_leftovers(live.routes.iter().filter(|route| database.has_role(route, Role::Pooler)));
        }
    }
    let lead =
        "The plugin routes nothing for these fields. Tembo's operator does, while its DATA_PLANE_BASEDOMAIN is set";
    report::refused("FieldNotRouted", lead, &database.unrouted_fields());
}

/// For routes to replicas or to a pooler that should no longer be there.
pub fn warn_of_leftovers<'live>(routes: impl Iterator<Item = &'live Route>) {
    let routes: Vec<_> = routes.map(|route| route.reference().to_string()).collect();
    report::refused("RouteNotDeleted", &format!("{TURN_ON} to have these routes deleted, or delete them"), &routes);
}

fn warn_of_missing_routes(database: &Database, settings: &Settings, live: &Inventory) {
    let mut missing = Vec::new();
    // With one instance there is no replica, so a route to the replicas would lead nowhere.
    for (role, is_in_use) in
        [(Role::ReadOnly, database.has_replicas()), (Role::Pooler, database.has_pooler() == Some(true))]
    {
        let host = settings.host(role, database);
        let mut routes = live.routes.iter().filter(|route| route.group == settings.api_group);
        if is_in_use && !routes.any(|route| route.hosts().any(|served| served == host)) {
            missing.push(host);
        }
    }
    report::refused("RouteNotMade", &format!("{TURN_ON} to serve these hosts, as Tembo's operator does"), &missing);
}
