//! The reads and writes that a step makes fail.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use tenon_core::{ApiError, Resource, Target};

use crate::case::Failure;
use crate::kinds::Kinds;

/// Each failure uses up one of the step's rounds.
const MAX_TIMES: usize = 10;

/// Whether a request reads or writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

/// One entry of a step's `fail`, while the step runs.
pub struct Injection {
    /// The entry as a message names it, such as `write of ConfigMap/first`.
    pub title: String,
    /// How many requests it has failed.
    pub hits: usize,
    /// How many it may fail. `None` is all of them.
    pub times: Option<usize>,
    access: Access,
    resource: Arc<Resource>,
    /// `None` is every object of the kind, and its lists.
    target: Option<Target>,
    code: u16,
}

impl Injection {
    /// Checks an entry, and looks up what it names.
    pub fn new(failure: &Failure, kinds: &Kinds, namespace: &str) -> Result<Self> {
        let Failure { code, times, .. } = *failure;
        let (access, verb, reference) = match (&failure.read, &failure.write) {
            (Some(reference), None) => (Access::Read, "read", reference),
            (None, Some(reference)) => (Access::Write, "write", reference),
            _ => bail!("an entry of fail needs either read or write, as in {{write: ConfigMap/first, code: 500}}"),
        };
        ensure!((400..600).contains(&code), "{code} is not the status code of a failure: use 400 to 599");
        ensure!(
            access == Access::Write || code != 404,
            "a 404 to a read means that the object is absent: delete it, or leave it out of given"
        );
        ensure!(times.is_none_or(|times| (1..=MAX_TIMES).contains(&times)), "times must be 1 to {MAX_TIMES}");
        let target = reference.contains('/').then(|| kinds.parse_reference(reference, namespace)).transpose()?;
        let resource = kinds.named(reference.split('/').next().unwrap_or_default())?;
        // These two say that the object has changed, so the host repeats the run at once, for as long as they last.
        let times = times.or((access == Access::Write && [404, 409].contains(&code)).then_some(1));
        Ok(Self { title: format!("{verb} of {reference}"), hits: 0, times, access, resource, target, code })
    }

    /// Fails a request that this entry names. A list has no `target`.
    pub fn intercept(&mut self, access: Access, resource: &Resource, target: Option<&Target>) -> Result<(), ApiError> {
        let is_named = access == self.access
            && resource.is(self.resource.group(), &self.resource.kind)
            && (self.target.is_none() || self.target.as_ref() == target);
        if !is_named || self.times == Some(self.hits) {
            return Ok(());
        }
        self.hits += 1;
        Err(ApiError::refusal(self.code, format!("the case makes this request fail with {}", self.code)))
    }
}
