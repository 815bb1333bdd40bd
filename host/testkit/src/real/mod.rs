//! Plays a case both in memory and on a real API server, and says where the two differ.

mod imitation;

use std::sync::Arc;

use tenon_engine::Cluster;

use self::imitation::{Imitation, Limit};
use crate::case::Case;
use crate::diff;
use crate::kinds::Kinds;
use crate::play::{Played, PluginUnderTest, play};

/// What came of playing one case in both places.
pub struct Comparison {
    /// The first difference, or else a failure that the two share.
    pub failure: Option<String>,
    /// The play whose output goes with that: the one on the real server, unless only that in memory failed.
    pub shown: Played,
    /// The steps that were left out there, and why.
    pub unplayed: Option<String>,
}

/// Plays the case in memory, and then on `server` as far as a real server can. Both serve `kinds`.
pub async fn compare(plugin: PluginUnderTest<'_>, case: &Case, kinds: &Kinds, server: Arc<dyn Cluster>) -> Comparison {
    let in_memory = play(plugin, case, None, usize::MAX).await;
    let (end, limit) = first_unplayable(plugin, case, kinds, &in_memory).await.unzip();
    let end = end.unwrap_or(usize::MAX);
    let on_server = if end == 0 { Played::default() } else { play(plugin, case, Some(server), end).await };
    let failure = difference(case, &in_memory, &on_server);
    let shown = if in_memory.failure.is_some() && on_server.failure.is_none() { in_memory } else { on_server };
    Comparison { failure, shown, unplayed: limit.map(|limit| describe_unplayed(case, end, limit)) }
}

/// Finds the first step that rests on something which only the cluster in memory allows. To tell, it plays the case in
/// memory again under each limit of a real server.
async fn first_unplayable(
    plugin: PluginUnderTest<'_>,
    case: &Case,
    kinds: &Kinds,
    in_memory: &Played,
) -> Option<(usize, Limit)> {
    let end = in_memory.steps.len();
    let first_change = async |limit: Limit| {
        let limited = play(plugin, case, Some(Arc::new(Imitation::new(kinds, limit))), end.max(1)).await;
        (0..end).find(|number| limited.steps.get(*number) != in_memory.steps.get(*number))
    };
    let by_ticking = first_change(Limit::TickingClock).await.map(|number| (number, Limit::TickingClock));
    // The strictest limit includes the other two, so they are needed only to name the cause.
    let Some(number) = first_change(Limit::Metadata).await else { return by_ticking };
    let mut cause = Limit::Metadata;
    for milder in [Limit::Owners, Limit::StillClock] {
        if first_change(milder).await == Some(number) {
            cause = milder;
        }
    }
    by_ticking.filter(|(earlier, _)| *earlier < number).or(Some((number, cause)))
}

fn describe_unplayed(case: &Case, first: usize, limit: Limit) -> String {
    let later = (first + 1..=case.steps.len()).map(|number| format!("\n{} comes after it", case.place_of_step(number)));
    format!("{} cannot be played on a real server: {limit}{}", case.place_of_step(first), later.collect::<String>())
}

fn difference(case: &Case, in_memory: &Played, on_server: &Played) -> Option<String> {
    let mut results = in_memory.steps.iter().zip(&on_server.steps).enumerate();
    if let Some((number, (simulated, real))) = results.find(|(_, (simulated, real))| simulated != real) {
        let diff = diff::unified("in memory", simulated, "on the real server", real);
        return Some(format!("{} has another result on the real server\n{diff}", case.place_of_step(number)));
    }
    match (&in_memory.failure, &on_server.failure) {
        (_, Some(error)) if on_server.steps.len() < in_memory.steps.len() => {
            Some(format!("This step passes in memory, and fails on the real server:\n{error:#}"))
        }
        (Some(_), Some(error)) if on_server.steps.len() == in_memory.steps.len() => {
            Some(format!("This step fails both in memory and on the real server:\n{error:#}"))
        }
        (Some(error), _) => Some(format!("This step fails only in memory:\n{error:#}")),
        (None, error) => error.as_ref().map(|error| format!("{error:#}")),
    }
}
