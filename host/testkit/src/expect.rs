//! Compares the settled cluster with what a step expects.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tenon_core::decide::status::Verdict;
use tenon_core::names::PARENT_LABEL;
use tenon_core::plan::request::CheckedRequest;
use tenon_core::{Object, Target};
use tenon_core::{json, manifest};
use tenon_engine::describe;

use crate::case::{self, Case, Step};
use crate::stage::{Snapshot, Stage};
use crate::{diff, matching};

/// What is needed to check one step's expectations.
pub struct StepCheck<'a> {
    /// The case that the step belongs to.
    pub case: &'a Case,
    /// The stage, once it has settled.
    pub stage: &'a Stage,
    /// The cluster after the step's own changes, and before the plugin ran.
    pub before: &'a Snapshot,
    /// The cluster once it has settled.
    pub after: &'a Snapshot,
    /// Whether to write snapshots rather than compare them.
    pub update: bool,
    /// Whether the cluster may be a real one, which chooses other uids and adds defaults.
    pub is_real: bool,
}

impl StepCheck<'_> {
    /// Returns one message for each expectation that is not met.
    pub async fn failures(&self, step: &Step) -> Result<Vec<String>> {
        let Self { case, stage, before, after, .. } = self;
        let target = |reference: &str| stage.kinds.parse_reference(reference, &case.namespace);
        let mut failures = Vec::new();
        for (reference, expected) in &step.outcome {
            let actual = stage.verdicts.get(&target(reference)?).map(outcome).unwrap_or_default();
            let subject = format!("{}: the outcome of {reference}", case.place(expected));
            let in_full = format!(
                "in full: {}",
                if actual.is_null() {
                    why_not_reconciled(stage, &target(reference)?, after)
                } else {
                    actual.to_string()
                }
            );
            failures.extend(
                compare(&subject, &expand_outcome(&expected.value), &actual)?
                    .map(|failure| format!("{failure}{in_full}\n")),
            );
        }
        for (reference, expected) in &step.expect {
            let subject = format!("{}: {reference}", case.place(expected));
            let wanted = if expected.value.is_null() { json!({}) } else { expected.value.clone() };
            match stage.get(&target(reference)?).await? {
                Some(actual) => failures.extend(compare(&subject, &wanted, &matching::with_string_data(actual))?),
                None => failures.push(format!("{subject} does not exist\n{}", self.outcomes())),
            }
        }
        for reference in &step.absent {
            failures.extend(
                stage.get(&target(reference)?).await?.map(|_| format!("{reference} exists, and should be absent\n")),
            );
        }
        for (reference, should_change) in
            step.changed.iter().map(|one| (one, true)).chain(step.unchanged.iter().map(|one| (one, false)))
        {
            let target = target(reference)?;
            let [old, new] = [*before, *after].map(|side| side.get(&target).cloned().unwrap_or_default());
            failures.extend(match (old == new, should_change) {
                _ if old.is_null() && new.is_null() => {
                    Some(format!("{reference} does not exist, or the plugin has no grant on its kind\n"))
                }
                (true, true) => Some(format!("{reference} should have changed\n{}", self.outcomes())),
                (false, false) => {
                    Some(format!("{reference} should be unchanged\n{}", diff::unified("before", &old, "after", &new)))
                }
                _ => None,
            });
        }
        failures.extend(self.journal_failures(step)?);
        if let Some(expected) = &step.items {
            let subject = format!("{}: the content of the collections", case.place(expected));
            failures.extend(compare(&subject, &expected.value, &stage.services.items())?);
        }
        if let Some(file) = &step.snapshot {
            failures.extend(self.snapshot_failure(&case.beside(file))?);
        }
        Ok(failures)
    }

    /// What the step came to, whether or not the case checks it. It should be the same on any cluster.
    pub fn result(&self) -> Value {
        let Self { stage, before, after, .. } = self;
        let only_in = |one: &Snapshot, other: &Snapshot| -> Vec<_> {
            one.keys().filter(|target| !other.contains_key(target)).map(|target| self.name(target)).collect()
        };
        let words = |verdict: &Verdict| format!("{} {}", verdict.name(), verdict.cause().reason);
        let outcomes: BTreeMap<_, _> =
            stage.verdicts.iter().map(|(it, verdict)| (self.name(it), words(verdict))).collect();
        let journal = stage.journal.lock();
        let sends: Vec<_> = journal.sends.iter().map(CheckedRequest::to_string).collect();
        let events: Vec<_> =
            journal.events.iter().map(|(it, event)| format!("{}: {}", self.name(it), event.cause.reason)).collect();
        json!({"outcome": outcomes, "events": events, "sends": sends, "created": only_in(after, before), "deleted": only_in(before, after)})
    }

    fn journal_failures(&self, step: &Step) -> Result<Vec<String>> {
        let journal = self.stage.journal.lock();
        let unused = journal.injections.iter().filter(|injection| injection.hits == 0);
        let mut failures: Vec<_> = unused
            .map(|it| format!("there was no {}, so nothing failed: correct fail, or remove it\n", it.title))
            .collect();
        if let Some(expected) = &step.events {
            let sent = journal
                .events
                .iter()
                .map(|(about, event)| json::merged(&describe::event(event), &json!({"object": self.name(about)})));
            failures.extend(compare(
                &format!("{}: the Events", self.case.place(expected)),
                &expand_events(&expected.value),
                &sent.collect(),
            )?);
        }
        if let Some(expected) = &step.sends {
            let subject = format!("{}: the list of sends", self.case.place(expected));
            let (expected, sent) = (expand_words(&expected.value, "request"), journal.sends.iter().map(send).collect());
            failures.extend(compare(&subject, &expected, &sent)?);
        }
        let counted =
            journal.writes.iter().enumerate().filter(|(index, _)| journal.preparations.binary_search(index).is_err());
        let written: Vec<_> = counted.map(|(_, target)| self.name(target)).collect();
        if let Some(expected) = step.writes.filter(|expected| *expected != written.len()) {
            failures.push(format!(
                "expected {expected} writes, and there were {}: {}\n",
                written.len(),
                written.join(", ")
            ));
        }
        Ok(failures)
    }

    fn snapshot_failure(&self, file: &std::path::Path) -> Result<Option<String>> {
        let after = self.after;
        let changed = after.iter().filter(|(target, object)| self.before.get(target) != Some(object));
        let deleted = self
            .before
            .keys()
            .filter(|target| !after.contains_key(target))
            .map(|target| (self.name(target), "deleted".into()));
        let mut actual = Value::Object(
            changed.map(|(target, object)| (self.name(target), diff::essence(object))).chain(deleted).collect(),
        );
        if self.update {
            let written = std::fs::create_dir_all(file.parent().unwrap_or(file))
                .and_then(|()| std::fs::write(file, manifest::to_yaml(&actual)));
            return written.map(|()| None).with_context(|| format!("cannot write {}", file.display()));
        }
        let advice = if self.is_real { "" } else { ": if that is right, run tenon test --update" };
        let stored = if file.exists() {
            manifest::documents(&case::read_text(file)?).map_err(anyhow::Error::msg)?.pop()
        } else {
            None
        };
        let mut stored: Value = stored.unwrap_or_default();
        if self.is_real {
            loosen_uids(&mut stored);
            for (name, object) in json::object_mut(&mut actual) {
                *object = stored.get(name).map_or_else(|| object.clone(), |stored| matching::project(stored, object));
            }
        }
        Ok((stored != actual).then(|| {
            format!("{} differs{advice}\n{}", file.display(), diff::unified("expected", &stored, "actual", &actual))
        }))
    }

    fn name(&self, target: &tenon_core::Target) -> String {
        self.stage.kinds.reference_to(target, &self.case.namespace)
    }

    /// Lists the objects that are not ready. A child is most often missing because its parent's run ended otherwise
    /// than the author thinks.
    fn outcomes(&self) -> String {
        let unready = self.stage.verdicts.iter().filter(|(_, verdict)| !verdict.is_ready());
        unready
            .map(|(target, verdict)| {
                format!(
                    "  {} is {}, {}: {}\n",
                    self.name(target),
                    verdict.name(),
                    verdict.cause().reason,
                    verdict.cause().message
                )
            })
            .collect()
    }
}

fn why_not_reconciled(stage: &Stage, target: &Target, objects: &Snapshot) -> String {
    let object = objects.get(target).and_then(|object| Object::parse(&target.resource, &object.to_string()).ok());
    match object.and_then(|object| stage.program.plugin.spec.why_not_selected(&target.resource, &object)) {
        Some(cause) => format!("it was not reconciled, because {cause}"),
        None => "it was not reconciled".into(),
    }
}

/// Lets any value stand where a snapshot has the uid of a parent.
fn loosen_uids(snapshot: &mut Value) {
    let label = format!("/metadata/labels/{}", PARENT_LABEL.replace('/', "~1"));
    for object in json::object_mut(snapshot).values_mut() {
        let owners = json::items(&object["metadata"]["ownerReferences"]).len();
        let places = (0..owners).map(|index| format!("/metadata/ownerReferences/{index}/uid")).chain([label.clone()]);
        places.for_each(|place| object.pointer_mut(&place).into_iter().for_each(|uid| *uid = json!({"$any": true})));
    }
}

fn compare(subject: &str, expected: &Value, actual: &Value) -> Result<Option<String>> {
    matching::validate(expected).with_context(|| subject.to_owned())?;
    let seen = matching::project(expected, actual);
    Ok((seen != *expected)
        .then(|| format!("{subject} is not as expected\n{}", diff::unified("expected", expected, "actual", &seen))))
}

/// A verdict as `outcome` is matched against it.
pub fn outcome(verdict: &Verdict) -> Value {
    json!({"is": verdict.name(), "reason": verdict.cause().reason, "message": verdict.cause().message})
}

/// `ready`, `MissingToken` and `waiting MissingToken` are short for a map.
pub fn expand_outcome(expected: &Value) -> Value {
    let Some(words) = expected.as_str() else { return expected.clone() };
    let field =
        |word: &str| (if word.starts_with(char::is_lowercase) { "is" } else { "reason" }.to_owned(), word.into());
    Value::Object(words.split_whitespace().map(field).collect())
}

/// A send as `sends` is matched against it.
fn send(request: &CheckedRequest) -> Value {
    let headers: Value = request.headers.iter().map(|(name, value)| (name.to_lowercase(), value.as_str())).collect();
    let below = if request.below.is_empty() { "/" } else { &request.below };
    let mut send = json!({"endpoint": request.endpoint, "request": format!("{} {below}", request.method), "url": request.url(), "headers": headers});
    send["body"] = String::from_utf8_lossy(&request.body).into();
    send["json"] = serde_json::from_slice(&request.body).unwrap_or_default();
    send
}

/// A bare word is short for an Event with that reason.
pub fn expand_events(expected: &Value) -> Value {
    expand_words(expected, "reason")
}

/// Turns each bare text in a list, or in a matcher of one, into a map with that text under `field`.
fn expand_words(expected: &Value, field: &str) -> Value {
    match expected {
        Value::String(text) => json!({field: text}),
        Value::Array(items) => items.iter().map(|item| expand_words(item, field)).collect(),
        Value::Object(matchers) if matchers.keys().any(|key| key.starts_with('$')) => Value::Object(
            matchers.iter().map(|(matcher, argument)| (matcher.clone(), expand_words(argument, field))).collect(),
        ),
        other => other.clone(),
    }
}
