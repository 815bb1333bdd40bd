//! One run of one object: finds it in the cache, and hands it to the engine.

use std::sync::Arc;

use tenon_core::decide::status::Verdict;
use tenon_core::{Fault, Reason, Target};
use tenon_engine::{Cluster, Ending, Finished, Run};

use super::assignment::Assignment;
use super::jobs::{Jobs, Remembered};
use super::view::View;

/// A run that ended in a fault of the host's.
pub fn failed(fault: Fault) -> Finished {
    Finished { ending: Ending::Judged(Verdict::Host(fault)), ..Finished::default() }
}

/// Runs the object that `key` names. One that is gone, or is no longer of a reconciled kind and namespace, ends as released.
pub async fn execute(
    key: &Target,
    assignment: &Assignment,
    view: &Arc<View>,
    jobs: &Jobs,
    remembered: &mut Remembered,
) -> Finished {
    // The key may be of an API version that the Plugin has since left.
    let watch = assignment.parents.iter().find(|watch| watch.collection().covers(key));
    let Some(watch) = watch else { return Finished::default() };
    let target = watch.resource().target(&key.namespace, &key.name);
    // The runner hears of every change to a parent. A subscription is only to keep a large body, or to hear that the
    // watch is back.
    let cached = watch.cached(&target).filter(|_| !target.resource.is_bulky());
    let read = if cached.is_some() { Ok(cached) } else { view.get(&target).await };
    let parent = match read {
        Ok(Some(parent)) => parent,
        Ok(None) => return Finished::default(),
        Err(error) => return failed(Reason::ReadFailed.because(format!("cannot read {target}: {error}"))),
    };
    let is_first_run = jobs.recognise(&parent, remembered);
    let (conflict, cascade) = (assignment.status_conflict(&target, &parent), jobs.cascade_of(key, &parent));
    let program = assignment.program_for(&parent).clone();
    let run = Run { program, environment: view.environment(), target, parent, cascade };
    let state = &mut remembered.state;
    if is_first_run {
        run.resume_flapping(state);
    }
    match conflict {
        Some(fault) => run.refuse(fault, state).await,
        None => run.execute(state).await,
    }
}
