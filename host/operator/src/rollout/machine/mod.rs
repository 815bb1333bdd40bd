//! The life of a revision, as one pure function: [`step`].
//!
//! Each attempt goes through these stages, and skips those that it does not need. Their transitions are in [`attempt`].
//!
//! ```text
//! Restoring -> StoringActive -> Finding -> Compiling -> OnTrial -> Storing -> Accepted -> Active or Pinned
//!                                  |           |           |          |
//!                                  +-----------+-----------+----------+-----> Refused, AwaitingModule or AwaitingApproval
//! ```
//!
//! With `rollout.steps`, these come between `Storing` and `Accepted`. Their transitions are in [`in_steps`].
//!
//! ```text
//! Storing -> Rolling -> Accepted
//!            |  ^  |
//!            |  |  +--> StoringRoster -> Moving -+
//!            |  +--------------------------------+
//!            +-> Returning -> the next attempt
//! ```
//!
//! At most one effect is under way at a time, and each new one cancels the last. So the input that reports on an effect
//! always belongs to the present stage.

mod attempt;
mod in_steps;

use tokio::time::Instant;

use self::attempt::Transition;
use super::messages::{Effect, Input};
use super::state::{Stage, State};

/// Gives the next state, and what must be done to get further.
pub fn step(state: State, input: Input, now: Instant) -> (State, Vec<Effect>) {
    let mut step = Transition { state, effects: Vec::new(), now };
    match (step.state.stage.clone(), input) {
        (Stage::Idle, Input::Started(status, pin)) => step.resume(*status, pin),
        (_, Input::Requested(request)) => step.requested(request),
        (Stage::Restoring, Input::Restored(result)) => step.restored(result),
        (Stage::StoringActive, Input::Stored(result)) => step.active_stored(result),
        (Stage::FindingPinned, Input::FoundStored(result)) => step.found_pinned(result),
        (Stage::Finding(pin_problem), Input::Found(result)) => step.found(result, pin_problem),
        (Stage::Compiling(candidate), Input::Compiled(result)) => step.compiled(candidate, result),
        (Stage::OnTrial(candidate), Input::Tried(verdict)) => step.tried(candidate, verdict),
        (Stage::Storing(candidate), Input::Stored(result)) => step.stored(candidate, result),
        (Stage::TryingGrants(outcome), Input::Tried(verdict)) => step.grants_tried(*outcome, verdict),
        (Stage::Accepted(accepted), Input::Published) => step.take_over(accepted),
        (Stage::Pinned, Input::Found(result)) => step.found_behind_pin(result),
        (Stage::RestoringRollout, Input::RolloutRestored(result)) => step.rollout_restored(result),
        (Stage::Rolling, Input::HealthChecked(result)) => step.health_checked(result),
        (Stage::StoringRoster(roster), Input::RosterStored(result)) => step.roster_stored(roster, result),
        (Stage::Moving(roster, digest), Input::Published) => step.move_objects(roster, digest),
        (Stage::Returning, Input::Published) => step.return_objects(),
        (_, Input::DependencyChanged) => step.state.has_dependency_changed = true,
        (_, Input::Tick) if step.state.timer().is_some_and(|due| due <= now) => step.begin_attempt(),
        _ => {}
    }
    (step.state, step.effects)
}
