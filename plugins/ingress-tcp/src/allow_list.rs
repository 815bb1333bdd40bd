//! The MiddlewareTCP that limits who may connect. Whatever goes wrong, it admits fewer clients and never more.

use std::collections::BTreeSet;
use std::net::IpAddr;

use tenon_sdk::prelude::*;

use crate::database::Database;
use crate::report;
use crate::traefik::{self, Entry, Group, Inventory, Route};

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

pub fn middleware(group: Group, ranges: &[&str], database: &Database, live: &Inventory) -> Value {
    // Every Traefik that reads the old group knows the old name, and only 2.11 knows the new one.
    let field = if group == Group::Containous { "ipWhiteList" } else { "ipAllowList" };
    let mut metadata = live.middleware(group).cloned().unwrap_or_default();
    metadata.name = database.name().to_owned();
    traefik::manifest(&group.middlewares(), &metadata, json!({field: {"sourceRange": ranges}}))
}

/// The grant would adopt any middleware of the database's name, and so end whatever else it did.
pub fn require_replaceable(group: Group, database: &Database, live: &Inventory) -> Result<()> {
    let Some(Object { metadata, spec, .. }) = live.whole_middleware(group) else { return Ok(()) };
    let mut fields = spec.as_object().into_iter().flat_map(|spec| spec.keys());
    let is_allow_list = fields.all(|field| field == "ipAllowList" || field == "ipWhiteList");
    if is_allow_list || database.owns(metadata) || metadata.annotation("tenon.dev/adopt") == Some("ingress-tcp") {
        return Ok(());
    }
    let middleware = group.middlewares().named(database.name());
    let advice = "give it another name, or annotate it tenon.dev/adopt=ingress-tcp to have it replaced";
    Err(waiting(
        "Conflict",
        format!("spec.ipAllowList is not in force, since {middleware} is someone else's: {advice}"),
    ))
}

/// Warns of Tembo's routes for replicas and a pooler, which are never written, where they differ from the list.
pub fn report_others(is_limited: bool, guarded: &[Group], database: &Database, live: &Inventory) {
    let differs = |route: &&Route| {
        let has_link = |entry: &Entry| entry.middlewares.iter().any(|reference| is_link(reference, database));
        if is_limited {
            !guarded.contains(&route.group) || !route.spec.entries.iter().all(has_link)
        } else {
            is_linked(route, database) && live.middleware(route.group).is_none_or(|found| database.owns(found))
        }
    };
    let others = live.routes.iter().filter(|route| database.is_side_route(route));
    let names: Vec<_> = others.filter(differs).map(|route| route.reference().to_string()).collect();
    let name = database.name();
    if is_limited {
        let lead =
            format!("spec.ipAllowList does not guard these routes. Add the middleware {name} to them, or delete them");
        report::refused("RouteNotLimited", &lead, &names);
    } else {
        let lead = format!(
            "spec.ipAllowList is empty, but these routes keep the last list. Take the middleware {name} out of them"
        );
        report::refused("RouteStillLimited", &lead, &names);
    }
}

fn is_link(reference: &Value, database: &Database) -> bool {
    reference["name"] == database.name()
        && reference["namespace"].as_str().is_none_or(|namespace| ["", database.namespace()].contains(&namespace))
}

fn is_linked(route: &Route, database: &Database) -> bool {
    route.spec.entries.iter().flat_map(|entry| &entry.middlewares).any(|reference| is_link(reference, database))
}

/// The route without its link to an allow list that was emptied. A person's middleware of that name stays linked.
pub fn without_stale_link(route: &Route, database: &Database, live: &Inventory) -> Route {
    let mut route = route.clone();
    if database.allow_list().is_empty() && live.middleware(route.group).is_some_and(|found| database.owns(found)) {
        for entry in &mut route.spec.entries {
            entry.middlewares.retain(|reference| !is_link(reference, database));
        }
    }
    route
}

/// Puts every entry of the route behind the allow list, if there is one.
pub fn link(route: &mut Route, is_limited: bool, database: &Database, live: &Inventory) {
    if is_limited {
        for entry in &mut route.spec.entries {
            if !entry.middlewares.iter().any(|reference| is_link(reference, database)) {
                entry.middlewares.insert(0, json!({"name": database.name()}));
            }
        }
    } else if is_linked(route, database) && live.middleware(route.group).is_none() {
        let missing = route.group.middlewares().named(database.name());
        let advice = "so Traefik refuses it: set spec.ipAllowList, or take the middleware out of the route";
        plan::warning("MissingMiddleware", format!("{} names the missing {missing}, {advice}", route.reference()));
    }
}

/// Deletes the database's middleware, unless that would break a route besides the `handled` ones.
pub fn release(group: Group, handled: &[&Route], database: &Database, live: &Inventory) {
    if !live.middleware(group).is_some_and(|found| database.owns(found)) {
        return;
    }
    let middleware = group.middlewares().named(database.name());
    let mut others = live.routes.iter().filter(|route| route.group == group && !handled.iter().any(|it| it.is(route)));
    if others.any(|route| is_linked(route, database)) { plan::keep(&middleware) } else { plan::delete(&middleware) }
}
