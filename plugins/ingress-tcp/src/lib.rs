//! Routes PostgreSQL connections through Traefik by TLS server name. A host that was once published keeps working.

mod allow_list;
mod config;
mod database;
mod extra;
mod hosts;
mod legacy;
mod primary;
mod report;
mod traefik;

use tenon_sdk::prelude::*;

use crate::config::{Config, Settings};
use crate::database::{Database, PAUSE_ANNOTATION};
use crate::traefik::{Inventory, Route};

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
        if database.is_switched_off() { Ok(switch_off(&database, &live)) } else { serve(&database, &settings, &live) }
    }
}

tenon_sdk::export!(IngressTcp);

fn serve(database: &Database, settings: &Settings, live: &Inventory) -> Result<Outcome> {
    let host = hosts::normalise(&format!("{}.{}", database.name(), settings.base_domain));
    let mut primary = primary::decide(database, settings, live, host.as_deref());
    let mut extra = extra::decide(database, settings, live);
    let ranges = allow_list::ranges(database);
    for route in primary.applied.iter_mut().chain(&mut extra.applied) {
        allow_list::link(route, ranges.is_some(), database, live);
    }
    let applied: Vec<_> = primary.applied.iter().chain(&extra.applied).collect();
    let deleted: Vec<_> = primary.deleted.iter().chain(&extra.deleted).copied().collect();

    // Tembo's routes for replicas and a pooler stay its own, but must not keep a list that may be another database's.
    let side_routes = || live.routes.iter().filter(|route| ranges.is_some() && database.is_side_route(route));
    let moved: Vec<_> = side_routes().filter_map(|route| legacy::moved(route, database, live)).collect();
    let linked =
        side_routes().filter(|route| allow_list::relies_on(route, &database.middleware_name(), database, live));
    let limited: Vec<_> = applied.iter().copied().chain(&moved).chain(linked).collect();
    let guarded: Vec<_> =
        live.groups().filter(|group| ranges.is_some() && limited.iter().any(|route| route.group == *group)).collect();
    let handled: Vec<_> = applied.iter().chain(&deleted).copied().chain(&moved).collect();

    // Each barrier keeps a failure from opening the database, or from leaving it with no host.
    guarded.iter().try_for_each(|group| allow_list::require_replaceable(*group, database, live))?;
    for group in &guarded {
        let ranges = ranges.as_deref().unwrap_or_default();
        allow_list::plan_middleware(*group, ranges, database, live)?;
        legacy::retire(*group, ranges, &handled, database, live)?;
    }
    plan::barrier();
    primary.applied.iter().try_for_each(|route| plan::apply(&route.manifest()))?;
    primary.kept.iter().for_each(|route| plan::keep(&route.reference()));
    plan::barrier();
    extra.applied.iter().try_for_each(|route| plan::apply(&route.manifest()))?;
    for route in &moved {
        plan::patch(&route.reference(), &json!({"spec": {"routes": route.spec.entries}}))?;
    }
    deleted.iter().for_each(|route| plan::delete(&route.reference()));
    plan::barrier();
    for group in live.groups().filter(|group| !guarded.contains(group)) {
        allow_list::release(group, &handled, database, live);
    }

    allow_list::report_others(ranges.is_some(), database, live);
    report::published(&applied, &deleted, live);
    if host.is_some() {
        return Ok(Outcome::ready());
    }
    let message = format!(
        "{}.{} is not a DNS name, so it has no route: use a name whose labels have up to 63 characters, and 253 in all",
        database.name(),
        settings.base_domain
    );
    plan::warning("InvalidHost", &message);
    Ok(Outcome::progressing("InvalidHost", message))
}

fn switch_off(database: &Database, live: &Inventory) -> Outcome {
    let deleted: Vec<&Route> = live.routes.iter().filter(|route| database.is_reached_by(route)).collect();
    deleted.iter().for_each(|route| plan::delete(&route.reference()));
    plan::barrier();
    live.groups().for_each(|group| allow_list::release(group, &deleted, database, live));
    let message = "spec.disableIngress is set, so the database has no routes";
    if !deleted.is_empty() {
        plan::event("IngressDisabled", message);
    }
    Outcome::ready_because("IngressDisabled", message)
}
