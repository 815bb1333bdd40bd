//! One run of one object: finds it in the cache, and hands it to the engine.

use std::sync::Arc;

use tenon_core::decide::status::Verdict;
use tenon_core::{Fault, Object, Reason, Target};
use tenon_engine::{Cluster, Ending, Finished, Run};

use super::assignment::Assignment;
use super::jobs::{Jobs, Remembered};
use super::lineage::Lineage;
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
    let active = assignment.lineage();
    let (mut target, mut parent) = match read(key, active, view).await {
        Ok(found) => found,
        Err(finished) => return *finished,
    };
    let side = assignment.side_of(&target, &parent);
    if !Arc::ptr_eq(side.program, active.program) {
        (target, parent) = match read(key, side, view).await {
            Ok(found) => found,
            Err(finished) => return *finished,
        };
    }
    let is_first_run = jobs.recognise(&parent, remembered);
    let program = side.program.clone();
    let (conflict, cascade) = (assignment.status_conflict(&program, &target, &parent), jobs.cascade_of(key, &parent));
    remembered.revision = program.revision.clone();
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

/// The object in the API version that this revision asks for. The error is how the run ends if there is none.
async fn read(key: &Target, side: Lineage<'_>, view: &View) -> Result<(Target, Arc<Object>), Box<Finished>> {
    let watch = side.watch_of(key).ok_or_else(Box::default)?;
    let target = watch.resource().target(&key.namespace, &key.name);
    // The runner hears of every change to a parent. A subscription is only to keep a large body, or to hear that the
    // watch is back.
    let cached = watch.cached(&target).filter(|_| !target.resource.is_bulky());
    let read = if cached.is_some() { Ok(cached) } else { view.get(&target).await };
    match read {
        Ok(Some(parent)) => Ok((target, parent)),
        Ok(None) => Err(Box::default()),
        Err(error) => Err(failed(Reason::ReadFailed.because(format!("cannot read {target}: {error}"))).into()),
    }
}
