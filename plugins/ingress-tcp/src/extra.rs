//! The one route for the user's own domains, which follows the list freely.

use std::collections::BTreeSet;

use crate::config::Settings;
use crate::database::Database;
use crate::inventory::{Changes, Inventory};
use crate::role::Role;
use crate::traefik::{Route, RouteSpec};
use crate::{host_routes, hosts, report};

pub fn decide<'live>(database: &Database, settings: &Settings, live: &'live Inventory) -> Changes<'live> {
    let domains = accepted_domains(database, settings, live);
    let mut changes = Changes::default();
    for group in live.groups() {
        let existing = live.route(group, &database.extra_name());
        let owned = existing.filter(|route| database.owns_route(route));
        if domains.is_empty() {
            changes.deleted.extend(owned);
        } else if group == settings.api_group || owned.is_some() {
            let route = existing.cloned().unwrap_or_else(|| {
                let new = Route::new(group, database.extra_name());
                match live.routes.iter().find(|route| route.name() == new.name() && database.owns_route(route)) {
                    Some(original) => new.with_metadata_of(original),
                    None => new,
                }
            });
            let rule = hosts::rule(domains.iter().map(String::as_str));
            let mut route = Route { spec: RouteSpec::default(), ..route }.with_rule(rule);
            route.point_at(&settings.backend(Role::ReadWrite, database));
            changes.applied.push(route);
        }
    }
    changes
}

fn accepted_domains(database: &Database, settings: &Settings, live: &Inventory) -> BTreeSet<String> {
    let (mut accepted, mut refused) = (BTreeSet::new(), Vec::new());
    let claims = Claims::of(database, settings, live);
    for text in database.extra_domains() {
        match hosts::normalise(text).ok_or_else(|| hosts::NOT_A_DNS_NAME.into()).and_then(|host| claims.admit(host)) {
            Ok(host) => drop(accepted.insert(host)),
            Err(problem) => refused.push(format!("{} {problem}", report::quote(text))),
        }
    }
    report::refused("RefusedDomain", "These extra domains are not served", &refused);
    accepted
}

/// The hosts that are someone else's. Of two rules for one host Traefik takes the longer, which is often the extra one.
struct Claims<'a> {
    settings: &'a Settings,
    earlier_bases: Vec<String>,
    neighbours: Vec<(String, &'a Route)>,
    already_served: BTreeSet<String>,
}

impl<'a> Claims<'a> {
    fn of(database: &Database, settings: &'a Settings, live: &'a Inventory) -> Self {
        let primaries = live.routes.iter().filter(|route| database.has_role(route, Role::ReadWrite));
        let bases = primaries.filter_map(|route| host_routes::base_domain_of(route.first_rule()?, database.name()));
        let (extras, others): (Vec<_>, Vec<_>) = live
            .routes
            .iter()
            .filter(|route| !database.has_role(route, Role::ReadWrite))
            .partition(|route| route.name() == database.extra_name());
        Self {
            settings,
            earlier_bases: bases.filter(|base| !settings.retired_domains.contains(base)).collect(),
            neighbours: others.into_iter().flat_map(|route| route.hosts().map(move |host| (host, route))).collect(),
            already_served: extras.into_iter().flat_map(Route::hosts).collect(),
        }
    }

    fn admit(&self, host: String) -> Result<String, String> {
        // What is only inferred from routes never takes away a domain that people may be using.
        let is_new = !self.already_served.contains(&host);
        let configured = [&self.settings.base_domain].into_iter().chain(&self.settings.reserved_domains);
        let mut reserved = configured.chain(self.earlier_bases.iter().filter(|_| is_new));
        if let Some(domain) = reserved.find(|domain| hosts::is_within(&host, domain)) {
            return Err(format!("is within {domain}, which is kept for databases' own hosts: use another domain"));
        }
        match self.neighbours.iter().find(|(theirs, _)| is_new && *theirs == host) {
            Some((_, route)) => Err(format!("is served by {}: remove it there first", route.reference())),
            None => Ok(host),
        }
    }
}
