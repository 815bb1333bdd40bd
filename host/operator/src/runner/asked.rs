//! The runs that a person has asked for with `tenon reconcile`, and how they ended. It does no I/O.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::Target;
use tenon_core::spec::{Objects, ReconcileRequest, Reconciled};
use tenon_engine::{Ending, Finished};
use tokio::time::Instant;

use super::outcome::{FAILING_SHOWN, RunOutcome};

/// One request, from when it is seen until the next one replaces it.
pub struct Asked {
    pub request: ReconcileRequest,
    /// When it was seen. Its runs use no reply that was asked for earlier.
    pub since: Instant,
    /// The objects that have no result yet, each with whether a run of it has begun since the request.
    open: HashMap<Arc<Target>, bool>,
    ended: Objects,
}

impl Asked {
    pub fn new(request: ReconcileRequest, objects: &[Arc<Target>], now: Instant) -> Self {
        let open = objects.iter().map(|object| (object.clone(), false)).collect();
        Self { request, since: now, open, ended: Objects::default() }
    }

    /// Whether the object still owes a result.
    pub fn awaits(&self, object: &Target) -> bool {
        self.open.contains_key(object)
    }

    /// Notes that a run of the object begins. Returns whether it is the first for this request.
    pub fn begin(&mut self, object: &Target) -> bool {
        self.open.get_mut(object).is_some_and(|has_begun| !std::mem::replace(has_begun, true))
    }

    /// Takes in the end of a run. One that is repeated at once, as after a send, is not the result yet.
    pub fn finish(&mut self, object: &Target, finished: &Finished) {
        let is_repeated = finished.ending == Ending::Stale || finished.requeue_after == Some(Duration::ZERO);
        if is_repeated || self.open.get(object) != Some(&true) {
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
}
