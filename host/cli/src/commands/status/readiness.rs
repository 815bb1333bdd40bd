//! Tells from an object's status or its Events why it is not ready, and since when. It does no I/O.

use jiff::Timestamp;
use serde_json::Value;
use tenon_core::decide::notice::Notice;
use tenon_core::decide::parent::{PAUSED_ANNOTATION, is_paused};
use tenon_core::json::{self, text};
use tenon_core::plan::Cause;
use tenon_core::spec::Objects;
use tenon_core::{Object, Target};
use tenon_operator::kube::events::SentEvent;

/// Why an object is not ready.
#[derive(Debug, PartialEq)]
pub struct Unready {
    /// The reason and the message.
    pub cause: Cause,
    /// Since when it has not been ready, if anything tells.
    pub since: Option<Timestamp>,
}

fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}

/// For the objects that are not run, whatever their last run said.
pub fn skipped(object: &Object) -> Option<Unready> {
    let cause = || Notice::Paused.because(format!("remove its annotation {PAUSED_ANNOTATION} to have it run"));
    is_paused(object).then(|| Unready { cause: cause(), since: None })
}

/// For an object that shows no trouble, but is still there after it was deleted.
pub fn deleting(object: &Object) -> Option<Unready> {
    object.deleting.then(|| Unready {
        cause: Notice::Deleting.because(format!("it has the finalizers {}", object.finalizers.join(", "))),
        since: time(&object.field("metadata")["deletionTimestamp"]),
    })
}

/// Goes by the `Ready` condition, for a kind with `status: true`.
pub fn by_status(object: &Object) -> Option<Unready> {
    let status = object.field("status");
    let Some(ready) = json::items(&status["conditions"]).iter().find(|condition| condition["type"] == "Ready") else {
        let since = time(&object.field("metadata")["creationTimestamp"]);
        return Some(Unready { cause: Notice::NotRunYet.because("it has no Ready condition"), since });
    };
    if ready["status"] != "True" {
        let cause = Cause { reason: text(&ready["reason"]).into(), message: text(&ready["message"]).into() };
        return Some(Unready { cause, since: time(&ready["lastTransitionTime"]) });
    }
    let (observed, latest) = ready["observedGeneration"].as_i64().zip(object.generation)?;
    let cause =
        || Notice::NotRunYet.because(format!("its status is about generation {observed}, and it is at {latest}"));
    (observed != latest && !object.deleting).then(|| Unready { cause: cause(), since: None })
}

/// Goes by the host's Events about the object, the oldest first. A recovery is a Normal Event, so the object is in
/// trouble if the last ones are Warnings.
pub fn by_events(events: &[SentEvent]) -> Option<Unready> {
    let warnings = events.rsplit(|sent| !sent.event.warning).next()?;
    Some(Unready { cause: warnings.last()?.event.cause.clone(), since: warnings.first()?.time })
}

/// The lack of an Event shows that an object is ready only once the host has run them all, and so has counts.
pub fn by_counts(counts: Option<&Objects>) -> Option<Unready> {
    let cause = || Notice::NotRunYet.because("no host has run all of the plugin's objects yet");
    counts.is_none().then(|| Unready { cause: cause(), since: None })
}

/// Adds trouble that only the Plugin's status names, because the host could not write the object's, or its Event has expired.
pub fn with_hosts_word(shown: Option<Unready>, counts: Option<&Objects>, object: &Target) -> Option<Unready> {
    let name = object.to_string();
    let Some(failing) = counts.iter().flat_map(|counts| &counts.failing).find(|it| it.object == name) else {
        return shown;
    };
    let cause = Cause { reason: failing.reason.clone(), message: failing.message.clone() };
    match shown {
        Some(shown) if shown.cause.reason != Notice::NotRunYet.to_string() => Some(shown),
        _ => Some(Unready { cause, since: shown.and_then(|shown| shown.since) }),
    }
}

#[cfg(test)]
mod tests {
    use tenon_core::plan::Event;

    use super::*;

    #[test]
    fn trouble_counts_from_the_first_warning_after_the_last_recovery() {
        let sent = |(second, reason): (usize, &str)| SentEvent {
            uid: "u".into(),
            event: Event {
                warning: reason != "Reconciled",
                cause: Cause { reason: reason.into(), message: String::new() },
            },
            action: String::new(),
            time: Timestamp::from_second(second as i64).ok(),
        };
        let events: Vec<_> = ["Old", "Reconciled", "First", "Latest"].into_iter().enumerate().map(sent).collect();
        let Unready { cause, since } = by_events(&events).unwrap();
        assert_eq!((cause.reason.as_str(), since.unwrap().as_second()), ("Latest", 2));
        assert_eq!((by_events(&events[..2]), by_events(&[])), (None, None));
    }
}
