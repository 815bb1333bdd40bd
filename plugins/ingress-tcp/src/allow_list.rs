//! The MiddlewareTCP that limits who may connect. Whatever goes wrong, it admits fewer clients and never more.

use std::collections::BTreeSet;
use std::net::IpAddr;

use tenon_sdk::plan::Options;
use tenon_sdk::prelude::*;

use crate::database::Database;
use crate::inventory::Inventory;
use crate::traefik::{self, Group, Route};
use crate::{legacy, report};

/// Traefik takes an empty list for an error. No TCP connection comes from the broadcast address.
const NOBODY: &str = "255.255.255.255/32";

/// Who may connect, or `None` if everyone may.
pub fn ranges(database: &Database) -> Option<Vec<&str>> {
    let entries = database.allow_list().iter().map(|entry| entry.trim());
    let (valid, refused): (BTreeSet<_>, BTreeSet<_>) = entries.partition(|entry| is_range(entry));
    let effect = if valid.is_empty() { "Nobody can connect" } else { "Some clients may be shut out" };
    report::refused(
        "RefusedAddress",
        &format!("{effect} until these entries of spec.ipAllowList are IP addresses or CIDR ranges"),
        &refused.iter().map(|entry| report::quote(entry)).collect::<Vec<_>>(),
    );
    match (valid.is_empty(), refused.is_empty()) {
        (true, true) => None,
        (true, false) => Some(vec![NOBODY]),
        (false, _) => Some(valid.into_iter().collect()),
    }
}

fn is_range(entry: &str) -> bool {
    let (address, prefix) = entry.split_once('/').map_or((entry, None), |(address, prefix)| (address, Some(prefix)));
    let Ok(address) = address.parse::<IpAddr>() else { return false };
    let longest = if address.is_ipv4() { 32 } else { 128 };
    // Rust reads "+8" as 8. Traefik does not, and one bad entry spoils its whole list.
    prefix.is_none_or(|prefix| prefix.parse::<u8>().is_ok_and(|bits| bits <= longest && bits.to_string() == prefix))
}

pub fn plan_middleware(group: Group, ranges: &[&str], database: &Database, live: &Inventory) -> Result<()> {
    let name = database.middleware_name();
    // Traefik may select middlewares by their labels, so one that takes another's place needs them.
    let model = live.middleware(group, &name).or_else(|| legacy::middleware(group, database, live));
    let mut metadata = model.map(|model| model.metadata.clone()).unwrap_or_default();
    metadata.name = name;
    metadata.annotations.remove(legacy::UNUSED_SINCE);
    let is_retained = legacy::must_survive_rollback(group, database, live);
    let options = if is_retained { Options::new().retain() } else { Options::new() };
    plan::apply_with(&traefik::allow_list_manifest(group, &metadata, ranges), options)
}

/// The grant would adopt any middleware of the right name, and so end whatever else it did.
pub fn require_replaceable(group: Group, database: &Database, live: &Inventory) -> Result<()> {
    let Some(found) = live.middleware(group, &database.middleware_name()) else { return Ok(()) };
    let is_allow_list = found.spec.keys().all(|field| field == "ipAllowList" || field == "ipWhiteList");
    let is_handed_over = found.metadata.annotation("tenon.dev/adopt") == Some("ingress-tcp");
    if is_allow_list || is_handed_over || database.owns_middleware(found) {
        return Ok(());
    }
    let middleware = found.reference();
    let advice = "give it another name, or annotate it tenon.dev/adopt=ingress-tcp to have it replaced";
    Err(waiting(
        "Conflict",
        format!("spec.ipAllowList is not in force, since {middleware} is someone else's: {advice}"),
    ))
}

/// The route without its link to an allow list that was emptied. A person's middleware of that name stays linked.
pub fn without_stale_link(route: &Route, database: &Database, live: &Inventory) -> Route {
    let mut route = route.clone();
    for name in database.middleware_names() {
        if database.allow_list().is_empty() && live.owned_middleware(route.group, &name, database).is_some() {
            route.unlink(&name, database.namespace());
        }
    }
    route
}

/// Puts every entry of the route behind the allow list, if there is one.
pub fn link(route: &mut Route, is_limited: bool, database: &Database, live: &Inventory) {
    if is_limited {
        if let Some(moved) = legacy::moved(route, database, live) {
            *route = moved;
        }
        let name = database.middleware_name();
        route.spec.entries.iter_mut().for_each(|entry| entry.link(&name, database.namespace()));
        return;
    }
    for name in database.middleware_names() {
        if route.names(&name, database.namespace()) && live.middleware(route.group, &name).is_none() {
            let missing = route.group.middlewares().named(name);
            let advice = "so Traefik refuses it: set spec.ipAllowList, or take the middleware out of the route";
            plan::warning("MissingMiddleware", format!("{} names the missing {missing}, {advice}", route.reference()));
        }
    }
}

/// Deletes the database's middlewares, unless that would break a route besides the `handled` ones.
pub fn release(group: Group, handled: &[&Route], database: &Database, live: &Inventory) {
    for name in database.middleware_names() {
        let Some(middleware) = live.owned_middleware(group, &name, database) else { continue };
        let mut others = live.routes.iter().filter(|route| route.group == group && !route.is_among(handled));
        if others.any(|route| route.names(&name, database.namespace())) {
            plan::keep(&middleware.reference());
        } else {
            plan::delete(&middleware.reference());
        }
    }
}
