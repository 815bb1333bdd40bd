//! Routes PostgreSQL connections through Traefik by TLS server name. A host that was once published keeps working.

mod allow_list;
mod config;
mod database;
mod differences;
mod extra;
mod host_routes;
mod hosts;
mod inventory;
mod legacy;
mod report;
mod role;
mod side_routes;
mod traefik;

use tenon_sdk::prelude::*;

use crate::config::{Config, Settings};
use crate::database::{Database, PAUSE_ANNOTATION};
use crate::inventory::{Changes, Inventory};
use crate::role::Role;
use crate::traefik::Route;

struct IngressTcp;

impl Plugin for IngressTcp {
    type Object = Database;
    type Config = Config;

    fn reconcile(database: Database, config: Config) -> Result<Outcome> {
        let settings = config.check()?;
        if database.is_paused() {
            return Err(waiting("Paused", format!("remove the annotation {PAUSE_ANNOTATION} to resume routing")));
        }
        let live = Inventory::read(settings.api_group, &database)?;
        if database.is_switched_off() {
            Ok(switch_off(&database, &settings, &live))
        } else {
            serve(&database, &settings, &live)
        }
    }
}

tenon_sdk::export!(IngressTcp);

fn serve(database: &Database, settings: &Settings, live: &Inventory) -> Result<Outcome> {
    let wanted_host = settings.host(Role::ReadWrite, database);
    let host = hosts::normalise(&wanted_host);
    let mut primary = host_routes::decide(Role::ReadWrite, database, settings, live, host.as_deref());
    let mut others = extra::decide(database, settings, live);
    others.extend(side_routes::decide(database, settings, live));
    let ranges = allow_list::ranges(database);
    for route in primary.applied.iter_mut().chain(&mut others.applied).chain(&mut others.patched) {
        allow_list::link(route, ranges.is_some(), database, live);
    }
    let applied: Vec<_> = primary.applied.iter().chain(&others.applied).collect();
    let deleted: Vec<_> = primary.deleted.iter().chain(&others.deleted).copied().collect();
    let served: Vec<_> = applied.iter().copied().chain(&others.patched).collect();
    let guarded: Vec<_> =
        live.groups().filter(|group| ranges.is_some() && served.iter().any(|route| route.group == *group)).collect();
    let handled: Vec<_> = served.iter().chain(&deleted).copied().collect();

    // Each barrier keeps a failure from opening the database, or from leaving it with no host.
    guarded.iter().try_for_each(|group| allow_list::require_replaceable(*group, database, live))?;
    for group in &guarded {
        let ranges = ranges.as_deref().unwrap_or_default();
        allow_list::plan_middleware(*group, ranges, database, live)?;
        legacy::retire(*group, ranges, &handled, database, live)?;
    }
    plan::barrier();
    plan_routes(&primary, live)?;
    plan::barrier();
    plan_routes(&others, live)?;
    deleted.iter().for_each(|route| plan::delete(&route.reference()));
    plan::barrier();
    // The module of 0.1.0 keeps a middleware that a side route names. Deleting it in the run that unlinks the route
    // would make the upgrade wait for approval, so the next run does that.
    let released: Vec<_> = handled.into_iter().filter(|route| !database.is_side_route(route)).collect();
    for group in live.groups().filter(|group| !guarded.contains(group)) {
        allow_list::release(group, &released, database, live);
    }

    differences::warn(database, settings, live);
    report::published(&applied, &deleted, live);
    if host.is_some() {
        return Ok(Outcome::ready());
    }
    let message = hosts::too_long(&wanted_host);
    plan::warning("InvalidHost", &message);
    Ok(Outcome::progressing("InvalidHost", message))
}

/// Plans every change but the deletions.
fn plan_routes(changes: &Changes, live: &Inventory) -> Result<()> {
    changes.applied.iter().try_for_each(|route| plan::apply(&route.manifest()))?;
    changes.kept.iter().for_each(|route| plan::keep(&route.reference()));
    for route in &changes.patched {
        if live.route(route.group, route.name()).is_some_and(|before| before.spec.entries != route.spec.entries) {
            plan::patch(&route.reference(), &json!({"spec": {"routes": route.spec.entries}}))?;
        }
    }
    Ok(())
}

fn switch_off(database: &Database, settings: &Settings, live: &Inventory) -> Outcome {
    let is_main = |route: &&Route| database.has_role(route, Role::ReadWrite) || database.is_extra_route(route);
    // A side route with no owner may be a person's, so only the setting lets the plugin delete it.
    let (side, left): (Vec<_>, Vec<_>) = live
        .routes
        .iter()
        .filter(|route| database.is_side_route(route))
        .partition(|route| settings.read_only_and_pooler || database.owns_route(route));
    differences::warn_of_leftovers(left.into_iter());
    let deleted: Vec<_> = live.routes.iter().filter(is_main).chain(side).collect();
    deleted.iter().for_each(|route| plan::delete(&route.reference()));
    plan::barrier();
    live.groups().for_each(|group| allow_list::release(group, &deleted, database, live));
    let message = "spec.disableIngress is set, so the database has no routes";
    if !deleted.is_empty() {
        plan::event("IngressDisabled", message);
    }
    Outcome::ready_because("IngressDisabled", message)
}
