//! What a Plugin's status says, and which Events tell of its changes. It does no I/O.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_core::decide::status::set_condition;
use tenon_core::message::clip;
use tenon_core::plan::Cause;
use tenon_core::spec::ConditionType::{FieldsKnown, Ready, Reconciling, Stalled, Stored, UpToDate};
use tenon_core::spec::{ConditionType, MemberState, Objects, PluginReason, Problem, Reconciled, RolloutStatus, Status};

use crate::rollout::{Rolling, State, Storage};

/// All that the status of a Plugin which is being served is made from.
pub struct Facts<'a> {
    /// Its revisions.
    pub rollout: &'a State,
    /// What the spec or the cluster puts in the way of running any revision.
    pub obstacle: Option<&'a Obstacle>,
    /// The parts of the spec that this host does not know.
    pub ignored: &'a [String],
    /// Whether finalizers are still to be removed from objects that the active revision does not reconcile.
    pub is_releasing: bool,
    /// The namespaces in `reconciles` that are known not to exist.
    pub missing_namespaces: &'a [String],
    /// How the objects fare. `None` leaves the earlier counts.
    pub objects: Option<Objects>,
    /// The answer to a request to run objects now, once there is a new one.
    pub reconciled: Option<Reconciled>,
}

/// Something that keeps a module from running as it should.
#[derive(Clone)]
pub struct Obstacle {
    /// The reason of the Ready condition.
    pub reason: PluginReason,
    /// Its message.
    pub message: String,
    /// Whether it makes the Plugin `Stalled`.
    pub needs_person: bool,
}

/// A Plugin's status while it is being changed.
pub struct StatusDraft {
    status: Status,
    generation: Option<i64>,
    now: Timestamp,
}

/// A reason and its message.
type Why<'a> = (PluginReason, &'a str);

fn why(problem: &Problem) -> Why<'_> {
    (problem.reason, &problem.message)
}

impl StatusDraft {
    /// Starts from the stored status of a Plugin of this generation.
    pub fn new(status: Status, generation: Option<i64>, now: Timestamp) -> Self {
        Self { status, generation, now }
    }

    /// The status as it is to be stored.
    pub fn finish(self) -> Status {
        self.status
    }

    fn set(&mut self, kind: ConditionType, value: Option<bool>, (reason, message): Why) {
        let mut conditions: Vec<Value> = self.status.conditions.iter().map(|condition| json!(condition)).collect();
        let cause = Cause { reason: reason.to_string(), message: message.into() };
        set_condition(&mut conditions, &kind.to_string(), value, &cause, self.generation, self.now);
        self.status.conditions = serde_json::from_value(conditions.into()).unwrap_or_default();
    }

    /// For the conditions that are there only while something is wrong.
    fn set_or_remove(&mut self, kind: ConditionType, value: bool, trouble: Option<Why>) {
        match trouble {
            Some(trouble) => self.set(kind, Some(value), trouble),
            None => self.status.conditions.retain(|condition| condition.r#type != kind.to_string()),
        }
    }

    /// Says all that is known of a Plugin which this host serves.
    pub fn serving(&mut self, facts: Facts) {
        let Facts { rollout, obstacle, ignored, is_releasing, missing_namespaces, objects, reconciled } = facts;
        let before = self.status.clone();
        rollout.record_in(&mut self.status);
        self.status.update_history(&before, rollout.is_pinned(), self.now);
        let active = rollout.accepted().or(rollout.running());
        let blocked = obstacle.map(|obstacle| (obstacle.reason, obstacle.message.as_str()));
        let invalid_spec = blocked.filter(|(reason, _)| *reason == PluginReason::InvalidSpec);
        let refusal = rollout.refusal();
        let refused = refusal.map(|refusal| why(&refusal.problem));
        let trying = (PluginReason::Trying, "a new revision is being loaded and tried");

        match (active, blocked) {
            (None, _) => {
                let lost = rollout.restore_problem().map(why);
                self.set(Ready, Some(false), invalid_spec.or(lost).or(refused).unwrap_or(trying));
            }
            (Some(_), Some(blocked)) => self.set(Ready, Some(false), blocked),
            (Some(active), None) => {
                let mut message = running(active.id());
                if !missing_namespaces.is_empty() {
                    message +=
                        &format!(". These namespaces do not exist: {}", clip(&missing_namespaces.join(", "), 500));
                }
                self.set(Ready, Some(true), (PluginReason::Running, &message));
            }
        }
        let (pinned, rolling) = (pinned(rollout), rolling(rollout, &self.status));
        let (is_up_to_date, verdict) = match invalid_spec.or(refused) {
            Some(waiting @ (PluginReason::AwaitingModule, _)) => (None, waiting),
            Some(trouble) => (Some(false), trouble),
            None if let Some(rolling) = &rolling => (None, (PluginReason::Rolling, rolling.as_str())),
            None if rollout.is_deciding() => (None, trying),
            // Whoever waits for this condition may go on to take the host's rights there away.
            None if is_releasing => {
                (None, (PluginReason::Trying, "objects that it no longer reconciles are being released"))
            }
            None if rollout.is_pinned() => (Some(true), (PluginReason::Pinned, pinned.as_str())),
            None => (Some(true), (PluginReason::Current, "the revision that was asked for is the active one")),
        };
        self.set(UpToDate, is_up_to_date, verdict);
        let lasting_refusal = refused.filter(|_| refusal.is_some_and(|refusal| refusal.needs_person()));
        let lasting_obstacle = blocked.filter(|_| obstacle.is_some_and(|obstacle| obstacle.needs_person));
        let stall = invalid_spec.or(lasting_refusal).or(lasting_obstacle);
        self.set_or_remove(Stalled, true, stall);
        // Without this, kstatus would take the Plugin for done, since the active revision keeps it Ready.
        let names_module = rollout.request.as_ref().is_some_and(|request| !request.plugin.spec.module.is_empty());
        let has_steps = rollout.request.as_ref().is_some_and(|request| !request.plugin.spec.rollout.steps.is_empty());
        let is_under_way = (names_module || has_steps) && is_up_to_date != Some(true) && stall.is_none();
        self.set_or_remove(Reconciling, true, is_under_way.then_some(verdict));

        let unstored = active.and_then(|active| match &active.storage {
            Storage::Failed(problem) if problem.is_transient => {
                Some(format!("{problem}. It runs, and storing is tried again"))
            }
            Storage::Failed(problem) => {
                Some(format!("{problem}. It runs, but a restart needs its source to hold it still"))
            }
            Storage::Stored | Storage::Pending => None,
        });
        self.set_or_remove(Stored, false, unstored.as_deref().map(|message| (PluginReason::WriteFailed, message)));
        let unknown =
            format!("this host does not know, and so ignores, {}. Upgrade the host", clip(&ignored.join(", "), 900));
        self.set_or_remove(FieldsKnown, false, (!ignored.is_empty()).then_some((PluginReason::UnknownField, &unknown)));

        let revisions = active.into_iter().chain(rollout.ongoing().map(|rolling| &rolling.candidate));
        self.status.claims.clear();
        for rule in revisions.flat_map(|revision| &revision.behaviour.reconciles).filter(|rule| rule.status) {
            if !self.status.claims.contains(rule) {
                self.status.claims.push(rule.clone());
            }
        }
        self.status.reconciled = reconciled.or(self.status.reconciled.take());
        self.status.objects = objects.or(self.status.objects.take());
        self.status.observed_generation = self.generation;
    }

    /// Says that nothing runs for now. The rest stays, since the last good revision is restored from it.
    pub fn interrupted(&mut self, problem: &Problem) {
        self.set(Ready, Some(false), why(problem));
    }

    /// Names the shard that serves the Plugin from now on, by its Lease.
    pub fn taken(&mut self, lease: &str) {
        self.status.lease = Some(lease.into());
    }

    /// Says that the shard which served the Plugin has stopped doing so.
    pub fn handed_over(&mut self) {
        self.status.lease = None;
        for kind in [Ready, UpToDate] {
            self.set(kind, None, (PluginReason::Moving, "no host of its new shard has taken it yet"));
        }
    }

    /// Says why a deleted Plugin cannot go yet.
    pub fn release_failed(&mut self, message: &str) {
        self.set(Ready, Some(false), (PluginReason::ReleaseFailed, message));
        self.set(Stalled, Some(true), (PluginReason::ReleaseFailed, message));
    }
}

fn pinned(rollout: &State) -> String {
    let (Some(hidden), Some(request)) = (rollout.hidden_by_pin(), &rollout.request) else {
        return "spec.rollout.pin is set, so the sources are ignored".into();
    };
    let unpin = format!(
        r#"kubectl patch plugin {} --type=merge -p '{{"spec":{{"rollout":{{"pin":null}}}}}}'"#,
        request.plugin.name
    );
    format!(
        "spec.rollout.pin hides revision {hidden}, which the spec asks for. To have that one tried, unpin: `{unpin}`"
    )
}

/// Says how far the rollout in steps has come, and what it waits for.
fn rolling(state: &State, status: &Status) -> Option<String> {
    let Rolling { progress, problem, .. } = state.ongoing()?;
    let (spec, mut message) = (&state.request.as_ref()?.plugin.spec, progress_of(status.rollout.as_ref()?));
    let steps = spec.rollout.in_steps().ok()??;
    message += &format!(". The last step is {}", steps.last().max(progress.roster.step));
    if progress.is_first_unmatched && !spec.rollout.first.is_empty() {
        message += ". rollout.first selects none of them";
    }
    message += &match problem.as_ref().map(|problem| &problem.message).or(progress.waiting_for.as_ref()) {
        _ if spec.suspend => ". It goes on once spec.suspend is removed".into(),
        Some(obstacle) => format!(". Waiting: {obstacle}"),
        None => format!(". They must stay healthy for {:?}", steps.soak),
    };
    match progress.roster.count(MemberState::Failed) {
        0 => Some(message),
        failed => Some(format!("{message}. {failed} have failed, which rollout.maxFailures allows")),
    }
}

fn progress_of(RolloutStatus { revision, step, moved, changed, .. }: &RolloutStatus) -> String {
    format!("revision {revision} is in step {step}: {moved} of {changed} changed objects have moved")
}

fn running(revision: &str) -> String {
    format!("revision {revision} is running")
}

/// An Event about a Plugin.
#[derive(Debug, PartialEq)]
pub struct News {
    /// Whether it is a Warning.
    pub is_warning: bool,
    /// Its reason.
    pub reason: PluginReason,
    /// Its note.
    pub message: String,
}

/// A swap, a step of a rollout, new trouble, or the end of trouble. A first success is not news.
pub fn news(before: &Status, after: &Status) -> Vec<News> {
    let (old, new) = (trouble(before), trouble(after));
    let tell = |is_warning, reason, message| News { is_warning, reason, message };
    let fresh = new.iter().filter(|trouble| !old.contains(trouble));
    let mut news: Vec<_> =
        fresh.map(|(reason, message)| tell(*reason != PluginReason::Suspended, *reason, (*message).into())).collect();
    let step_of = |status: &Status| {
        status.rollout.as_ref().filter(|it| it.roster.is_some()).map(|it| (it.revision.clone(), it.step))
    };
    if let Some(rollout) = after.rollout.as_ref().filter(|it| it.roster.is_some() && step_of(after) != step_of(before))
    {
        news.push(tell(false, PluginReason::Rolling, progress_of(rollout)));
    }
    let is_all_well = after.conditions.iter().all(|condition| condition.is_true() == Some(true));
    match (&before.active, &after.active) {
        (Some(was), Some(is)) if was.revision != is.revision => {
            let message = format!("revision {} from {:?} replaces {}", is.revision, is.source, was.revision);
            news.push(tell(false, PluginReason::Swapped, message));
        }
        (_, Some(is)) if !old.is_empty() && is_all_well => {
            news.push(tell(false, PluginReason::Running, running(&is.revision)))
        }
        _ => {}
    }
    news
}

fn trouble(status: &Status) -> Vec<Why<'_>> {
    let failing = status.conditions.iter().filter(|condition| condition.is_true() == Some(false));
    let mut trouble: Vec<_> = failing.filter_map(|it| Some((it.known_reason()?, it.message.as_str()))).collect();
    trouble.retain(|(reason, _)| !matches!(reason, PluginReason::Trying | PluginReason::AwaitingModule));
    trouble.dedup();
    trouble
}

#[cfg(test)]
mod tests {
    use PluginReason::{AwaitingModule, NoModule, PullFailed, TrialFailed};
    use tenon_core::Plugin;

    use super::*;
    use crate::rollout::{Answer, Refusal, Request};

    /// The status of a Plugin with this `spec.module` that runs nothing, and has met this problem or is still deciding.
    fn status(module: Value, problem: Option<Problem>) -> Status {
        let spec = serde_json::from_value(json!({"reconciles": [], "module": module})).unwrap();
        let request = Request {
            keys: None,
            plugin: Plugin { name: "p".into(), spec }.into(),
            generation: Some(1),
            config_map: None,
        };
        let refused = |problem| Answer::Refused(Refusal { revision: None, problem, is_objection: false });
        let rollout =
            State { request: Some(request), answer: problem.map_or(Answer::Pending, refused), ..State::default() };
        let mut draft = StatusDraft::new(Status::default(), Some(1), Timestamp::UNIX_EPOCH);
        draft.serving(Facts {
            rollout: &rollout,
            obstacle: None,
            ignored: &[],
            is_releasing: false,
            missing_namespaces: &[],
            objects: None,
            reconciled: None,
        });
        draft.finish()
    }

    #[test]
    fn a_plugin_that_names_its_module_is_reconciling_until_it_is_up_to_date_or_stalled() {
        let named = || json!({"configMap": "a"});
        for (module, problem, expected, is_warned_of) in [
            (named(), None, "UpToDate=Unknown Reconciling=True", false),
            (named(), Some(AwaitingModule.transient("")), "UpToDate=Unknown Reconciling=True", false),
            (named(), Some(PullFailed.transient("")), "UpToDate=False Reconciling=True", true),
            (named(), Some(TrialFailed.lasting("")), "UpToDate=False Stalled=True", true),
            (json!({}), None, "UpToDate=Unknown", false),
            (json!({}), Some(PullFailed.transient("")), "UpToDate=False", true),
            (json!({}), Some(NoModule.lasting("")), "UpToDate=False Stalled=True", true),
        ] {
            let status = status(module, problem);
            let shown: Vec<_> = status.conditions.iter().map(|it| format!("{}={}", it.r#type, it.status)).collect();
            assert_eq!(shown.join(" "), format!("Ready=False {expected}"));
            assert_eq!(news(&Status::default(), &status).len(), usize::from(is_warned_of), "{expected}");
            assert_eq!(news(&status, &status), []);
        }
    }
}
