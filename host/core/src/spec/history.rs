//! When each stored revision was active and how it ended, and so which one a rollback goes to.

use jiff::Timestamp;

use super::reason::{ConditionType, PluginReason};
use super::status::{Condition, Status, Stored};

/// How a revision stopped being the active one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// Another revision took over.
    Replaced,
    /// Someone pinned an earlier revision, or its own later rollout was stopped or undone.
    RolledBack,
}

impl Ending {
    /// The value of `ended` in the history.
    pub fn name(self) -> &'static str {
        match self {
            Self::Replaced => "Replaced",
            Self::RolledBack => "RolledBack",
        }
    }
}

impl Status {
    /// The id of the last accepted revision, whether or not the host can run it.
    pub fn last_accepted(&self) -> Option<&str> {
        self.active.as_ref().map(|active| active.revision.as_str()).or(self.missing.as_deref())
    }

    fn place_in_history(&self, revision: Option<&str>) -> Option<usize> {
        self.history.iter().position(|entry| Some(entry.revision.as_str()) == revision)
    }

    /// Whether both revisions are in the history, and the first stands ahead of the second.
    fn is_later(&self, one: Option<&str>, other: Option<&str>) -> bool {
        self.place_in_history(one).zip(self.place_in_history(other)).is_some_and(|(one, other)| one < other)
    }

    /// How the revision of this entry ended, or `None` if it is the last accepted one.
    pub fn ending(&self, entry: &Stored) -> Option<Ending> {
        if self.last_accepted() == Some(&entry.revision) {
            return None;
        }
        // Release 0.1.0 noted no ending. But only a pin puts the active revision behind another one in the history.
        let is_ahead_of_pin = || self.is_later(Some(&entry.revision), self.last_accepted());
        let is_rolled_back = entry.ended.as_ref().map_or_else(is_ahead_of_pin, |it| it == Ending::RolledBack.name());
        Some(if is_rolled_back { Ending::RolledBack } else { Ending::Replaced })
    }

    /// Whether the revision that is asked for has been rolled back by the host.
    pub fn is_rolled_back(&self) -> bool {
        self.condition(ConditionType::UpToDate).and_then(Condition::known_reason) == Some(PluginReason::RolledBack)
    }

    /// The revision that a plain `tenon rollback` pins. During a rollout in steps that is the active one. Otherwise it
    /// is the latest before the active one that was not itself rolled back from. There is none once the host has
    /// undone the rollout, since whoever asks then most likely wants just that.
    pub fn rollback_target(&self) -> Option<&Stored> {
        if self.is_rolled_back() {
            return None;
        }
        let place = self.place_in_history(self.last_accepted()).unwrap_or(0);
        if self.rollout.is_some() {
            return self.history.get(place);
        }
        self.history.iter().skip(place + 1).find(|entry| self.ending(entry) == Some(Ending::Replaced))
    }

    /// Keeps the times and endings that the status had `before`, and adds those of a swap since then.
    pub fn update_history(&mut self, before: &Status, is_pinned: bool, now: Timestamp) {
        let (outgoing, incoming) = (before.last_accepted(), self.last_accepted().map(str::to_owned));
        let is_swap = incoming.is_some() && incoming.as_deref() != outgoing;
        let goes_back = is_pinned && before.is_later(outgoing, incoming.as_deref());
        let stopped = before.rollout.as_ref().filter(|_| is_pinned).map(|rollout| &rollout.revision);
        let (now, rolled_back) = (Some(format!("{now:.0}")), PluginReason::RolledBack.to_string());
        for (place, entry) in self.history.iter_mut().enumerate() {
            let mut ending = None;
            if let Some(old) = before.history.iter().find(|old| old.revision == entry.revision) {
                (entry.active_since, entry.active_until) = (old.active_since.clone(), old.active_until.clone());
                entry.ended.clone_from(&old.ended);
                // An ending that only the order shows must be noted before the order changes.
                let has_moved = before.place_in_history(Some(&old.revision)) != Some(place);
                ending = before.ending(old).filter(|_| old.ended.is_none() && (has_moved || is_swap));
            }
            if incoming.as_ref() == Some(&entry.revision) {
                if is_swap {
                    (entry.active_since, entry.active_until, entry.ended) = (now.clone(), None, None);
                }
                continue;
            }
            if is_swap && outgoing == Some(&entry.revision) {
                entry.active_until.clone_from(&now);
                ending = Some(if goes_back { Ending::RolledBack } else { Ending::Replaced });
            }
            let was_undone = self.refused.iter().any(|it| it.revision == entry.revision && it.reason == rolled_back);
            if was_undone || stopped == Some(&entry.revision) {
                ending = Some(Ending::RolledBack);
            }
            entry.ended = ending.map(|ending| ending.name().into()).or(entry.ended.take());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A status with no times or endings, as release 0.1.0 wrote it. Each letter of `history` is a revision.
    fn bare(history: &str, active: char) -> Status {
        let entry = |id| json!({"revision": id, "digest": "", "specDigest": "", "source": "Bundled"});
        let history: Vec<_> = history.chars().map(entry).collect();
        serde_json::from_value(json!({"active": entry(active), "history": history})).unwrap()
    }

    fn then(before: &Status, history: &str, active: char, is_pinned: bool, second: i64) -> Status {
        let mut after = bare(history, active);
        after.update_history(before, is_pinned, Timestamp::from_second(second).unwrap());
        after
    }

    fn target(status: &Status) -> Option<&str> {
        status.rollback_target().map(|entry| entry.revision.as_str())
    }

    #[test]
    fn a_rollback_never_goes_to_a_revision_that_was_rolled_back_from() {
        let bad = then(&then(&Status::default(), "a", 'a', false, 1), "ba", 'b', false, 2);
        let pinned = then(&bad, "ba", 'a', true, 3);
        let next = then(&pinned, "cab", 'c', false, 4);
        let pinned_again = then(&next, "cab", 'a', true, 5);
        assert_eq!([&bad, &pinned, &next, &pinned_again].map(target), [Some("a"), None, Some("a"), None]);

        let Stored { active_since, active_until, .. } = &pinned_again.history[2];
        assert_eq!(json!([active_since, active_until]), json!(["1970-01-01T00:00:02Z", "1970-01-01T00:00:03Z"]));
        assert_eq!(then(&pinned_again, "cab", 'a', true, 6), pinned_again);

        let forward = then(&pinned_again, "cab", 'c', true, 7);
        assert_eq!(target(&forward), Some("a"), "a pin of a later revision is no rollback");
    }

    #[test]
    fn a_rollback_during_a_rollout_pins_the_active_revision_and_the_next_one_skips_the_candidate() {
        let rollout = json!({"revision": "b", "step": 1, "moved": 1, "changed": 2, "digest": "", "specDigest": "", "source": "Image"});
        let rolling = Status { rollout: serde_json::from_value(rollout).unwrap(), ..bare("abz", 'a') };
        assert_eq!([&rolling, &then(&rolling, "abz", 'a', true, 1)].map(target), [Some("a"), Some("z")]);
    }

    #[test]
    fn a_rollback_under_the_first_release_is_remembered_and_a_restart_changes_nothing() {
        let old = bare("baz", 'a');
        assert_eq!(then(&old, "baz", 'a', true, 1), old);
        assert_eq!(target(&then(&old, "abz", 'a', false, 1)), Some("z"));
        let next = then(&old, "cabz", 'c', false, 1);
        assert_eq!(target(&then(&next, "cabz", 'a', true, 2)), Some("z"));
    }
}
