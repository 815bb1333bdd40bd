//! The runs that a person has asked for with `tenon reconcile`, and how they ended. It does no I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::Target;
use tenon_core::spec::{Objects, ReconcileRequest, Reconciled};
use tenon_engine::{Ending, Finished};
use tokio::time::Instant;

use super::outcome::{FAILING_SHOWN, RunOutcome};

/// An object that still has more to send after this many runs is reported as it then is.
const RUNS_AWAITED: u32 = 16;

/// One request, from when it is seen until the next one replaces it.
pub struct Asked {
    pub request: ReconcileRequest,
    /// When it was seen. Its runs use no reply that was asked for earlier.
    pub since: Instant,
    /// The objects that have no result yet, each with the number of its runs that have begun since the request.
    open: HashMap<Arc<Target>, u32>,
    ended: Objects,
}

impl Asked {
    pub fn new(request: ReconcileRequest, objects: &[Arc<Target>], now: Instant) -> Self {
        let open = objects.iter().map(|object| (object.clone(), 0)).collect();
        Self { request, since: now, open, ended: Objects::default() }
    }

    /// Whether the object still owes a result.
    pub fn awaits(&self, object: &Target) -> bool {
        self.open.contains_key(object)
    }

    /// Notes that a run of the object begins. Returns whether it is the first for this request.
    pub fn begin(&mut self, object: &Target) -> bool {
        let Some(runs) = self.open.get_mut(object) else { return false };
        *runs += 1;
        *runs == 1
    }

    /// Takes in the end of a run. One that is repeated at once, as after a send, is not the result yet.
    pub fn finish(&mut self, object: &Target, finished: &Finished) {
        let runs = self.open.get(object).copied().unwrap_or_default();
        let goes_on = finished.requeue_after == Some(Duration::ZERO) && runs < RUNS_AWAITED;
        if runs == 0 || ((finished.ending == Ending::Stale || goes_on) && finished.cool_down.is_none()) {
            return;
        }
        self.open.remove(object);
        let Some(outcome) = RunOutcome::of(&finished.ending) else { return };
        self.ended.total += 1;
        self.ended.ready += i64::from(outcome == RunOutcome::Ready);
        if self.ended.failing.len() < FAILING_SHOWN {
            self.ended.failing.extend(outcome.describe(object));
        }
    }

    /// The answer, once every object has its result.
    pub fn answer(&self) -> Option<Reconciled> {
        self.open.is_empty().then(|| Reconciled { request: self.request.0.clone(), objects: self.ended.clone() })
    }
}

#[cfg(test)]
mod tests {
    use tenon_core::decide::status::Verdict;
    use tenon_core::plan::Outcome;

    use super::*;
    use crate::kube::resources;

    #[test]
    fn only_a_run_that_began_after_the_request_and_is_not_repeated_answers_it() {
        let object = Arc::new(resources::leases().target("n", "a"));
        let mut asked = Asked::new(ReconcileRequest("1".into()), std::slice::from_ref(&object), Instant::now());
        let ready = || Finished::from(Ending::Judged(Verdict::Plugin(Outcome::Ready(None))));
        asked.finish(&object, &ready());
        assert!(asked.begin(&object));
        asked.finish(&object, &Ending::Stale.into());
        assert!(!asked.begin(&object));
        asked.finish(&object, &Finished { requeue_after: Some(Duration::ZERO), ..ready() });
        assert_eq!(asked.answer(), None);
        asked.finish(&object, &ready());
        assert_eq!(asked.answer().unwrap().objects, Objects { total: 1, ready: 1, failing: Vec::new() });
    }

    #[test]
    fn an_object_that_sends_in_every_run_gets_an_answer_at_its_cool_down_or_after_a_few_runs() {
        let object = Arc::new(resources::leases().target("n", "a"));
        for (cool_down, expected) in [(Some(Duration::from_secs(30)), 1), (None, RUNS_AWAITED)] {
            let mut asked = Asked::new(ReconcileRequest("1".into()), std::slice::from_ref(&object), Instant::now());
            let is_answered = |_: &u32| {
                asked.begin(&object);
                asked.finish(
                    &object,
                    &Finished { requeue_after: Some(Duration::ZERO), cool_down, ..Ending::Skipped.into() },
                );
                asked.answer().is_some()
            };
            assert_eq!((1..100).find(is_answered), Some(expected));
        }
    }
}
