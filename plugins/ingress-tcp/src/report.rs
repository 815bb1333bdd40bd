//! Events, which are all that the plugin can show on an object whose status is not its own.

use std::collections::BTreeSet;

use tenon_sdk::plan;

use crate::inventory::Inventory;
use crate::traefik::Route;

/// An Event's text is cut at 1 KiB.
const MOST_PROBLEMS: usize = 5;
const LONGEST_QUOTE: usize = 80;

pub fn quote(text: &str) -> String {
    let kept: String = text.chars().take(LONGEST_QUOTE).collect();
    format!("{kept:?}{}", if kept.len() < text.len() { "..." } else { "" })
}

/// One warning for all of the problems, if there are any.
pub fn refused(reason: &str, lead: &str, problems: &[String]) {
    let (shown, rest) = problems.split_at(problems.len().min(MOST_PROBLEMS));
    let more = if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) };
    if !shown.is_empty() {
        plan::warning(reason, format!("{lead}: {}{more}", shown.join("; ")));
    }
}

/// Names the database's hosts whenever they change.
pub fn published(applied: &[&Route], deleted: &[&Route], live: &Inventory) {
    let replaced = applied.iter().filter_map(|route| live.route(route.group, route.name()));
    let before: BTreeSet<_> = replaced.chain(deleted.iter().copied()).flat_map(Route::hosts).collect();
    let after: BTreeSet<_> = applied.iter().flat_map(|route| route.hosts()).collect();
    if after != before && !after.is_empty() {
        plan::event("Published", format!("The database is served as {}", Vec::from_iter(after).join(", ")));
    }
}
