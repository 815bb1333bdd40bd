//! The routes for one role's host, such as `NAME.BASE_DOMAIN`. There is one for each base domain that there has been,
//! and their rules never change.

use tenon_sdk::plan;

use crate::config::Settings;
use crate::database::Database;
use crate::inventory::{Changes, Inventory};
use crate::role::Role;
use crate::traefik::Route;
use crate::{allow_list, hosts};

pub fn decide<'live>(
    role: Role,
    database: &Database,
    settings: &Settings,
    live: &'live Inventory,
    host: Option<&str>,
) -> Changes<'live> {
    let mut changes = Changes::default();
    for route in live.routes.iter().filter(|route| database.has_role(route, role)) {
        if route.spec.entries.is_empty() {
            changes.kept.push(route);
        } else if is_retired(route, &database.subdomain(role), settings) {
            changes.deleted.push(route);
        } else {
            changes.applied.push(allow_list::without_stale_link(route, database, live));
        }
    }
    carry_over(&mut changes.applied, role, database, settings, live);

    let rule = host.map(|host| hosts::rule([host]));
    if let Some(rule) = rule.filter(|rule| !is_served(Some(rule), &changes.applied, settings)) {
        let route = match changes.kept.iter().position(|empty| empty.group == settings.api_group) {
            Some(empty) => changes.kept.remove(empty).clone(),
            None => Route::new(settings.api_group, free_name(&changes.applied, role, database, live)),
        };
        changes.applied.push(route.with_rule(rule));
    }
    for empty in &changes.kept {
        plan::warning("EmptyRoute", format!("{} has no routes, so it serves nothing: delete it", empty.reference()));
    }
    changes.applied.iter_mut().for_each(|route| route.point_at(&settings.backend(role, database)));
    changes
}

/// The base domain under which the rule names `subdomain`, if that is all it does.
pub fn base_domain_of(rule: &str, subdomain: &str) -> Option<String> {
    Some(hosts::sole_host(rule)?.strip_prefix(subdomain)?.strip_prefix('.')?.to_owned())
}

fn is_retired(route: &Route, subdomain: &str, settings: &Settings) -> bool {
    let is_retired =
        |rule: &str| base_domain_of(rule, subdomain).is_some_and(|base| settings.retired_domains.contains(&base));
    let retired = route.spec.entries.iter().filter(|entry| is_retired(&entry.rule)).count();
    if (1..route.spec.entries.len()).contains(&retired) {
        let advice = "has a retired host, but others too, so it stays: edit it or delete it";
        plan::warning("RouteNotRetired", format!("{} {advice}", route.reference()));
    }
    retired == route.spec.entries.len()
}

/// Copies hosts from the other API group, so that they survive an upgrade of Traefik that stops reading it.
fn carry_over(routes: &mut Vec<Route>, role: Role, database: &Database, settings: &Settings, live: &Inventory) {
    let group = settings.api_group;
    for original in routes.clone() {
        if !is_served(original.first_rule(), routes, settings) {
            let is_taken = live.route(group, original.name()).is_some();
            let name = if is_taken { free_name(routes, role, database, live) } else { original.name().to_owned() };
            let mut copy = Route::new(group, name).with_metadata_of(&original);
            copy.spec = original.spec;
            routes.push(copy);
        }
    }
}

fn is_served(rule: Option<&str>, routes: &[Route], settings: &Settings) -> bool {
    routes.iter().any(|route| route.group == settings.api_group && route.first_rule() == rule)
}

/// Free in both groups, since a Traefik that reads both takes equal names for one object.
fn free_name(planned: &[Route], role: Role, database: &Database, live: &Inventory) -> String {
    let mut names = (0..).map(|index| database.route_name(role, index));
    names.find(|name| live.routes.iter().chain(planned).all(|route| route.name() != name)).unwrap_or_default()
}
