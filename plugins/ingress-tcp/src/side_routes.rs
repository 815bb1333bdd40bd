//! The routes to a database's replicas and to its pooler.
//!
//! Under the setting `readOnlyAndPooler` they are children, as the other routes are. Without it, those that exist only
//! follow the allow list. They are not adopted then, since a rollback to the module of 0.1.0 would prune them.

use tenon_sdk::plan;

use crate::config::Settings;
use crate::database::Database;
use crate::inventory::{Changes, Inventory};
use crate::role::Role;
use crate::{allow_list, host_routes, hosts};

pub fn decide<'live>(database: &Database, settings: &Settings, live: &'live Inventory) -> Changes<'live> {
    let mut changes = Changes::default();
    for role in Role::SIDE {
        let existing = live.routes.iter().filter(|route| database.has_role(route, role));
        if !settings.read_only_and_pooler {
            for route in existing {
                let list = if database.is_parent_of_route(route) { &mut changes.applied } else { &mut changes.patched };
                list.push(allow_list::without_stale_link(route, database, live));
            }
        } else if role == Role::Pooler && database.has_pooler() != Some(true) {
            changes.deleted.extend(existing);
        } else {
            let host = host_to_publish(role, database, settings, live);
            changes.extend(host_routes::decide(role, database, settings, live, host.as_deref()));
        }
    }
    changes
}

/// The role's host under the base domain, unless it must get no new route.
fn host_to_publish(role: Role, database: &Database, settings: &Settings, live: &Inventory) -> Option<String> {
    if database.is_stopped() {
        return None;
    }
    let wanted = settings.host(role, database);
    let Some(host) = hosts::normalise(&wanted) else {
        plan::warning("InvalidHost", hosts::too_long(&wanted));
        return None;
    };
    // The replicas of `orders` have the same host as a database that is named `orders-ro`.
    let mut others = live.routes.iter().filter(|route| !database.has_role(route, role));
    if let Some(rival) = others.find(|route| route.hosts().any(|theirs| theirs == host)) {
        let advice = "remove it there, or give one of the databases another name";
        plan::warning("HostTaken", format!("{host} is served by {}: {advice}", rival.reference()));
        return None;
    }
    Some(host)
}
