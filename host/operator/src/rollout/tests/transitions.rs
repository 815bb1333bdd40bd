//! Each transition of the machine, as a table of inputs with the stage and the effects that must follow.

use std::time::Duration;

use serde_json::{Value, json};
use tenon_core::spec::PluginReason::{
    ApprovalNeeded, AwaitingModule, InvalidModule, InvalidSpec, NoModule, ReadFailed, TrialFailed, WriteFailed,
};
use tenon_core::spec::{Roster, Source, Status};
use tokio::time::Instant;

use super::fixtures::{id, objected, objection, plugin, request, revision, status_with};
use super::fleet::{Fleet, assigned};
use crate::rollout::machine::step;
use crate::rollout::messages::{Effect, Input};
use crate::rollout::state::{State, Storage};
use crate::rollout::verdict::{Terms, Verdict};

const PASSED: Input = Input::Tried(Verdict::Passed);
const COMPILED: Input = Input::Compiled(Ok(()));
const STORED: Input = Input::Stored(Ok(()));

#[derive(Clone)]
struct Machine {
    state: State,
    now: Instant,
    last_terms: Option<Terms>,
}

impl Machine {
    fn started(status: Status, expected: &str) -> Self {
        let machine = Self { state: State::default(), now: Instant::now(), last_terms: None };
        machine.follows([(Input::Started(status.into(), None), expected)])
    }

    /// With the first of these modules running.
    fn running(history: &[&str]) -> Self {
        Self::started(status_with(history), "Restoring: Restore").follows([
            (asks(history[0]), "Restoring"),
            (restored(), "Finding: Find"),
            (found(history[0]), "Accepted"),
            (Input::Published, "Active"),
        ])
    }

    /// With `v1` running and `v2` on trial.
    fn trying() -> Self {
        Self::running(&["v1"]).follows([
            (asks("v2"), "Finding: Find"),
            (found("v2"), "Compiling: Compile"),
            (COMPILED, "OnTrial: Try Everything"),
        ])
    }

    /// Each row gives an input, and then the stage and the effects by name.
    #[track_caller]
    fn follows<const N: usize>(mut self, rows: [(Input, &str); N]) -> Self {
        let name = |debug: String| debug.split(['(', ' ']).next().unwrap().to_owned();
        for (row, (input, expected)) in rows.into_iter().enumerate() {
            let effects;
            (self.state, effects) = step(self.state, input, self.now);
            let mut seen = vec![name(format!("{:?}", self.state.stage))];
            for effect in effects {
                seen.push(name(format!("{effect:?}")));
                if let Effect::Try(_, terms) = effect {
                    *seen.last_mut().unwrap() += &format!(" {:?}", terms.scope);
                    self.last_terms = Some(terms);
                }
            }
            assert_eq!(seen.join(": "), expected, "row {row}");
        }
        self
    }

    fn after(self, seconds: u64) -> Self {
        Self { now: self.now + Duration::from_secs(seconds), ..self }
    }

    fn runs(&self) -> Option<&str> {
        self.state.running().map(|running| running.revision.digest.as_str())
    }

    fn history(&self) -> Vec<&str> {
        self.state.history.iter().map(|entry| entry.digest.as_str()).collect()
    }

    fn waits(&self) -> Option<u64> {
        self.state.timer().map(|due| (due - self.now).as_secs())
    }
}

fn asks(module: &str) -> Input {
    request(module, json!({}))
}

fn pins(module: &str) -> Input {
    request("any", json!({"rollout": {"pin": id(module)}}))
}

fn found(module: &str) -> Input {
    Input::Found(Ok((module.into(), Source::ConfigMap)))
}

fn restored() -> Input {
    Input::Restored(Ok(plugin(json!({})).spec.behaviour()))
}

fn gone() -> Input {
    Input::Restored(Err(InvalidModule.lasting("gone")))
}

fn not_stored() -> Input {
    Input::Stored(Err(WriteFailed.transient("500")))
}

fn with_grant(more: Value) -> Value {
    tenon_core::json::merged(&json!({"grants": [{"kind": "Secret", "access": "write"}]}), &more)
}

fn first_being_stored() -> Machine {
    Machine::started(Status::default(), "Idle").follows([
        (asks("v1"), "Finding: Find"),
        (found("v1"), "Compiling: Compile"),
        (COMPILED, "OnTrial: Try Deletions"),
        (PASSED, "Storing: Store"),
    ])
}

#[test]
fn a_first_revision_is_tried_for_deletions_alone() {
    let machine =
        first_being_stored().follows([(STORED, "Accepted"), (Input::Published, "Active"), (asks("v1"), "Active")]);
    assert_eq!((machine.runs(), machine.history(), machine.waits()), (Some("v1"), vec!["v1"], None));
}

#[test]
fn a_candidate_takes_over_only_once_it_is_stored_and_the_status_names_it() {
    let machine = Machine::trying().follows([(Input::Published, "OnTrial"), (PASSED, "Storing: Store")]);
    let refused = machine.clone().follows([(not_stored(), "Refused")]);
    assert_eq!((refused.runs(), refused.waits()), (Some("v1"), Some(1)));

    let machine = machine.follows([(STORED, "Accepted")]);
    assert_eq!((machine.runs(), machine.history()), (Some("v1"), vec!["v2", "v1"]));
    assert_eq!(machine.follows([(Input::Published, "Active")]).runs(), Some("v2"));
}

#[test]
fn a_newer_request_cancels_a_candidate_but_waits_for_an_accepted_one() {
    Machine::trying().follows([(asks("v3"), "Finding: Find"), (PASSED, "Finding"), (STORED, "Finding")]);
    let machine =
        Machine::trying().follows([(PASSED, "Storing: Store"), (STORED, "Accepted"), (asks("v3"), "Accepted")]);
    assert!(machine.state.is_deciding());
    assert_eq!(machine.follows([(Input::Published, "Finding: Find")]).runs(), Some("v2"));
}

#[test]
fn the_sixth_revision_has_the_oldest_deleted() {
    let machine = Machine::running(&["v5", "v4", "v3", "v2", "v1"]).follows([
        (request("v6", json!({"rollout": {"approve": id("v6")}})), "Finding: Find"),
        (found("v6"), "Compiling: Compile"),
        (COMPILED, "Storing: Store"),
        (STORED, "Accepted"),
        (Input::Published, "Active: DeleteAllBut"),
    ]);
    assert_eq!(machine.history(), ["v6", "v5", "v4", "v3", "v2"]);
}

#[test]
fn each_refusal_leaves_the_active_revision_and_says_whether_time_alone_may_cure_it() {
    let finding = || Machine::running(&["v1"]).follows([(asks("v2"), "Finding: Find")]);
    let compiling = || finding().follows([(found("v2"), "Compiling: Compile")]);
    let inconclusive = Input::Tried(Verdict::Inconclusive(TrialFailed.transient("500")));
    for (machine, input, stage, reason, is_retried) in [
        (Machine::running(&["v1"]), request("v1", json!({"reconciles": []})), "Refused", InvalidSpec, false),
        (Machine::running(&["v1"]), pins("unknown"), "Refused", InvalidModule, false),
        (finding(), Input::Found(Err(NoModule.lasting(""))), "Refused", NoModule, false),
        (finding(), Input::Found(Err(AwaitingModule.transient(""))), "AwaitingModule", AwaitingModule, true),
        (finding(), Input::Found(Err(ReadFailed.transient(""))), "Refused", ReadFailed, true),
        (compiling(), Input::Compiled(Err(InvalidModule.lasting("not wasm"))), "Refused", InvalidModule, false),
        (compiling(), Input::Compiled(Err(InvalidModule.transient("killed"))), "Refused", InvalidModule, true),
        (Machine::trying(), Input::Tried(objected(&id("v2"), TrialFailed)), "Refused", TrialFailed, false),
        (
            Machine::trying(),
            Input::Tried(objected(&id("v2"), ApprovalNeeded)),
            "AwaitingApproval",
            ApprovalNeeded,
            false,
        ),
        (Machine::trying(), inconclusive, "Refused", TrialFailed, true),
    ] {
        let machine = machine.follows([(input, stage)]);
        let refusal = machine.state.refusal().unwrap();
        assert_eq!((machine.runs(), refusal.problem.reason), (Some("v1"), reason));
        assert_eq!((machine.waits().is_some(), refusal.needs_person()), (is_retried, !is_retried), "{refusal:?}");
    }
}

#[test]
fn a_compiler_that_is_killed_is_tried_again_with_back_off() {
    let mut machine = Machine::started(Status::default(), "Idle").follows([(asks("v1"), "Finding: Find")]);
    for (takes, wait) in [(0, 1), (0, 2), (0, 4), (120, 480), (0, 16), (0, 32), (0, 60), (0, 60)] {
        machine = machine.follows([(found("v1"), "Compiling: Compile")]).after(takes);
        machine = machine
            .follows([(Input::Compiled(Err(InvalidModule.transient("killed"))), "Refused"), (Input::Tick, "Refused")]);
        assert_eq!(machine.waits(), Some(wait));
        machine = machine.after(wait).follows([(Input::Tick, "Finding: Find")]);
        assert!(!machine.state.is_deciding(), "the refusal stands meanwhile");
    }
}

#[test]
fn an_objection_waits_for_a_change_and_is_handed_to_the_next_trial() {
    let machine = Machine::trying().follows([(Input::Tried(objected(&id("v2"), ApprovalNeeded)), "AwaitingApproval")]);
    let machine = machine.after(3600).follows([
        (Input::Tick, "AwaitingApproval"),
        (Input::DependencyChanged, "AwaitingApproval"),
        (Input::Tick, "Finding: Find"),
        (found("v2"), "Compiling: Compile"),
        (COMPILED, "OnTrial: Try Everything"),
    ]);
    assert_eq!(machine.last_terms.unwrap().earlier, Some(objection(&id("v2"), ApprovalNeeded)));
}

#[test]
fn a_restart_remembers_an_objection_but_not_a_failure_of_the_cluster() {
    let condition = |kind, reason| json!({"type": kind, "status": "False", "reason": reason, "message": "no", "lastTransitionTime": ""});
    for (conditions, expected) in [
        (json!([condition("UpToDate", "ApprovalNeeded")]), Some(ApprovalNeeded)),
        (json!([condition("UpToDate", "TrialFailed"), condition("Stalled", "TrialFailed")]), Some(TrialFailed)),
        (json!([condition("UpToDate", "TrialFailed")]), None),
    ] {
        let conditions = serde_json::from_value(conditions).unwrap();
        let machine = Machine::started(
            Status { candidate: Some(revision("v2")), conditions, ..status_with(&["v1"]) },
            "Restoring: Restore",
        );
        assert_eq!(
            machine.state.objections.against(&id("v2")).cloned(),
            expected.map(|reason| objection(&id("v2"), reason))
        );
    }
}

#[test]
fn an_objection_outlasts_other_candidates_and_a_restart_until_it_is_approved_or_disproved() {
    let trial_of = |machine: Machine, module| {
        let rows = [(found(module), "Compiling: Compile"), (COMPILED, "OnTrial: Try Everything")];
        machine.follows([(asks(module), "Finding: Find")]).follows(rows)
    };
    let machine = Machine::trying().follows([(Input::Tried(objected(&id("v2"), ApprovalNeeded)), "AwaitingApproval")]);
    let machine = trial_of(machine, "v3").follows([(Input::Tried(objected(&id("v3"), TrialFailed)), "Refused")]);
    let mut status = Status::default();
    machine.state.record_in(&mut status);
    let restarted = Machine::started(status, "Restoring: Restore").follows([(restored(), "Idle")]);
    for machine in [machine, restarted] {
        let again = trial_of(machine.clone(), "v2");
        assert_eq!(again.last_terms.as_ref().unwrap().earlier, Some(objection(&id("v2"), ApprovalNeeded)));
        assert_eq!(again.follows([(PASSED, "Storing: Store")]).state.objections.against(&id("v2")), None);
        let approved = machine.follows([
            (request("v2", json!({"rollout": {"approve": id("v2")}})), "Finding: Find"),
            (found("v2"), "Compiling: Compile"),
            (COMPILED, "Storing: Store"),
            (STORED, "Accepted"),
        ]);
        assert_eq!(approved.state.objections.for_status().len(), 1);
    }
}

#[test]
fn a_revision_that_was_rolled_back_is_not_restored_in_place_of_a_missing_one() {
    let status = Status { active: Some(revision("v1")), ..status_with(&["v2", "v1"]) };
    let machine = Machine::started(status.clone(), "Restoring: Restore").follows([
        (asks("v3"), "Restoring"),
        (gone(), "Finding: Find"),
        (Input::Found(Err(NoModule.lasting(""))), "Refused"),
    ]);
    let mut published = status;
    machine.state.record_in(&mut published);
    assert_eq!(published.active, None);
    assert_eq!(Machine::started(published, "Restoring: Restore").follows([(restored(), "Idle")]).runs(), Some("v1"));
}

#[test]
fn a_request_cancels_every_stage_that_has_an_effect_under_way() {
    let storing = Machine::trying().follows([(PASSED, "Storing: Store")]);
    storing.follows([(asks("v3"), "Finding: Find"), (STORED, "Finding")]);
    let unstored = first_being_stored().follows([(not_stored(), "Accepted"), (Input::Published, "Active")]);
    unstored.follows([(asks("v2"), "StoringActive: Store"), (asks("v3"), "StoringActive: Store")]);
    Machine::running(&["v1"]).follows([
        (request("v1", with_grant(json!({}))), "Finding: Find"),
        (found("v1"), "TryingGrants: Try Deletions"),
        (asks("v2"), "Finding: Find"),
        (PASSED, "Finding"),
    ]);
}

#[test]
fn a_first_revision_that_cannot_be_stored_runs_and_is_stored_later() {
    let machine = first_being_stored().follows([(not_stored(), "Accepted"), (Input::Published, "Active")]);
    assert_eq!((machine.runs(), machine.history()), (Some("v1"), vec!["v1"]));
    let machine = machine.after(1).follows([
        (Input::Tick, "StoringActive: Store"),
        (not_stored(), "Finding: Find"),
        (found("v1"), "Accepted"),
        (Input::Published, "Active"),
    ]);
    // By now the source holds a module that is refused.
    let machine = machine.follows([
        (asks("v2"), "StoringActive: Store"),
        (STORED, "Finding: Find"),
        (Input::Found(Err(InvalidModule.lasting(""))), "Refused"),
    ]);
    assert_eq!((&machine.state.running().unwrap().storage, machine.waits()), (&Storage::Stored, None));

    let too_large = Input::Stored(Err(WriteFailed.lasting("too large")));
    assert_eq!(first_being_stored().follows([(too_large, "Accepted"), (Input::Published, "Active")]).waits(), None);
}

#[test]
fn after_a_restart_with_no_stored_copy_another_module_is_still_tried_in_full() {
    // Release 0.1.0 wrote the second of these when it could not store a first revision.
    for status in [status_with(&["v1"]), Status { history: Vec::new(), ..status_with(&["v1"]) }] {
        let machine = Machine::started(status, "Restoring: Restore").follows([
            (asks("v2"), "Restoring"),
            (gone(), "Finding: Find"),
            (found("v2"), "Compiling: Compile"),
            (COMPILED, "OnTrial: Try Everything"),
            (Input::Tried(objected(&id("v2"), TrialFailed)), "Refused"),
        ]);
        assert_eq!((machine.runs(), machine.history()), (None, vec!["v1"]));
        assert!(!machine.last_terms.unwrap().has_baseline);
    }
}

#[test]
fn a_lost_revision_comes_back_from_its_source_and_keeps_the_grants_that_it_was_tried_under() {
    let machine = Machine::started(status_with(&["v1"]), "Restoring: Restore").follows([
        (gone(), "Idle"),
        (request("v1", with_grant(json!({}))), "Restoring: Restore"),
        (gone(), "Finding: Find"),
        (found("v1"), "Compiling: Compile"),
        (COMPILED, "Storing: Store"),
        (STORED, "TryingGrants: Try Deletions"),
    ]);
    assert_eq!((machine.runs(), machine.state.tried()), (Some("v1"), Some(&Default::default())));
}

#[test]
fn nothing_else_is_tried_while_the_last_good_revision_cannot_be_read() {
    let machine = Machine::started(status_with(&["v1"]), "Restoring: Restore").follows([
        (Input::Restored(Err(ReadFailed.transient("500"))), "AwaitingRestore"),
        (asks("v2"), "AwaitingRestore"),
    ]);
    assert!(machine.state.awaits_restore());
    let machine = machine.after(1).follows([(Input::Tick, "Restoring: Restore"), (restored(), "Finding: Find")]);
    assert_eq!(machine.runs(), Some("v1"));
}

#[test]
fn a_last_good_revision_whose_compiler_was_killed_is_restored_later() {
    let machine = Machine::started(status_with(&["v1"]), "Restoring: Restore").follows([
        (asks("v2"), "Restoring"),
        (Input::Restored(Err(InvalidModule.transient("killed"))), "Finding: Find"),
        (Input::Found(Err(InvalidModule.lasting("not wasm"))), "Refused"),
    ]);
    let machine = machine.after(1).follows([(Input::Tick, "Restoring: Restore"), (restored(), "Finding: Find")]);
    assert_eq!(machine.runs(), Some("v1"));
}

#[test]
fn a_pin_skips_the_trial_and_leaves_the_history_alone() {
    let pinning = || Machine::running(&["v2", "v1"]).follows([(pins("v1"), "FindingPinned: FindStored")]);
    let copy = || Input::FoundStored(Ok((revision("v1"), plugin(json!({})).spec.behaviour())));
    let machine =
        pinning().follows([(copy(), "Compiling: Compile"), (COMPILED, "Accepted"), (Input::Published, "Pinned: Find")]);
    assert_eq!((machine.runs(), machine.history()), (Some("v1"), vec!["v2", "v1"]));

    Machine::running(&["v2", "v1"]).follows([(pins("v2"), "Accepted"), (Input::Published, "Pinned: Find")]);
    assert_eq!(pinning().follows([(Input::FoundStored(Err(ReadFailed.transient(""))), "Refused")]).waits(), Some(1));
    let broken = Input::Compiled(Err(InvalidModule.lasting("")));
    assert_eq!(pinning().follows([(copy(), "Compiling: Compile"), (broken, "Refused")]).runs(), Some("v2"));
}

#[test]
fn a_pin_takes_over_first_and_then_learns_which_revision_it_hides() {
    let pinned = || Machine::running(&["v1"]).follows([(pins("v1"), "Accepted"), (Input::Published, "Pinned: Find")]);
    assert_eq!(pinned().follows([(found("v1"), "Pinned")]).state.hidden_by_pin(), None);
    let hiding = || pinned().follows([(found("v2"), "Pinned")]);
    assert_eq!((hiding().runs(), hiding().state.hidden_by_pin()), (Some("v1"), Some(&*id("v2"))));
    assert_eq!(hiding().follows([(asks("v2"), "Finding: Find")]).state.hidden_by_pin(), None);

    let unread = hiding().follows([(Input::Found(Err(ReadFailed.transient(""))), "Pinned")]);
    assert_eq!((unread.state.hidden_by_pin(), unread.waits()), (Some(&*id("v2")), Some(60)));
    assert_eq!(hiding().follows([(Input::Found(Err(NoModule.lasting(""))), "Pinned")]).state.hidden_by_pin(), None);

    let named = request("v1", json!({"module": {"digest": "v3"}, "rollout": {"pin": id("v1")}}));
    let machine = Machine::running(&["v1"]).follows([(named, "Accepted"), (Input::Published, "Pinned")]);
    assert_eq!(machine.state.hidden_by_pin(), Some(&*id("v3")));
}

#[test]
fn a_pinned_revision_whose_copy_is_gone_runs_from_the_source_if_that_holds_the_same() {
    let status = Status { active: None, ..status_with(&["v2", "v1"]) };
    let machine = Machine { state: State::default(), now: Instant::now(), last_terms: None }.follows([
        (Input::Started(status.into(), Some(id("v1"))), "Restoring: Restore"),
        (pins("v1"), "Restoring"),
        (gone(), "FindingPinned: FindStored"),
        (Input::FoundStored(Err(InvalidModule.lasting("gone"))), "Finding: Find"),
    ]);
    assert_eq!(machine.clone().follows([(Input::Found(Err(ReadFailed.transient(""))), "Refused")]).waits(), Some(1));
    let other = machine.clone().follows([(found("v2"), "Refused")]);
    assert_eq!((other.runs(), other.state.refusal().unwrap().problem.message.as_str()), (None, "gone"));
    let same = machine.follows([
        (found("v1"), "Compiling: Compile"),
        (COMPILED, "Storing: Store"),
        (STORED, "Accepted"),
        (Input::Published, "Pinned: Find"),
    ]);
    assert_eq!(same.runs(), Some("v1"));
}

#[test]
fn a_new_grant_has_the_active_revision_tried_for_deletions_unless_that_is_approved() {
    let grants = |machine: &Machine| machine.state.tried().unwrap().grants.len();
    let asking =
        |module, more| Machine::running(&["v1"]).follows([(request(module, with_grant(more)), "Finding: Find")]);
    let held = || Input::Tried(objected(&id("v1"), ApprovalNeeded));

    let trying = asking("v1", json!({})).follows([(found("v1"), "TryingGrants: Try Deletions")]);
    assert_eq!(grants(&trying.clone().follows([(PASSED, "Accepted")])), 1);
    assert_eq!(grants(&trying.follows([(held(), "AwaitingApproval")])), 0);
    assert_eq!(
        grants(&asking("v1", json!({"rollout": {"approve": id("v1")}})).follows([(found("v1"), "Accepted")])),
        1
    );

    let beside_a_refusal =
        asking("v2", json!({})).follows([(Input::Found(Err(NoModule.lasting(""))), "TryingGrants: Try Deletions")]);
    assert_eq!(grants(&beside_a_refusal.clone().follows([(PASSED, "Refused")])), 1);
    let inconclusive = Input::Tried(Verdict::Inconclusive(ReadFailed.transient("")));
    assert_eq!(beside_a_refusal.clone().follows([(inconclusive, "Refused")]).waits(), Some(1));
    assert_eq!(grants(&beside_a_refusal.follows([(held(), "Refused")])), 0);
}

fn asks_in_steps(module: &str, more: Value) -> Input {
    request(
        module,
        tenon_core::json::merged(&json!({"rollout": {"steps": [1], "soak": "0s", "deadline": "5s"}}), &more),
    )
}

impl Machine {
    fn looks(&self) -> Input {
        let mut fleet = Fleet::default();
        fleet.run(&self.state);
        Input::HealthChecked(Ok(fleet.check_health(self.now)))
    }

    /// With `v1` active, and object 1 moved to `module`.
    fn rolling(module: &str) -> Self {
        let machine = Self::running(&["v1"]).follows([
            (asks_in_steps(module, json!({})), "Finding: Find"),
            (found(module), "Compiling: Compile"),
            (COMPILED, "OnTrial: Try Everything"),
            (Input::Tried(Verdict::PassedInSteps(Fleet::changed().collect())), "Storing: Store"),
            (STORED, "Rolling: CheckHealth"),
        ]);
        let look = machine.looks();
        let machine =
            machine.follows([(look, "StoringRoster: StoreRoster"), (Input::RosterStored(Ok("r1".into())), "Moving")]);
        assert_eq!(machine.moved(), [0; 0], "an object moved before the status said so");
        machine.follows([(Input::Published, "Rolling: DeleteAllBut: CheckHealth")])
    }

    fn moved(&self) -> Vec<usize> {
        (0..Fleet::SIZE).filter(|index| assigned(&self.state, *index) != Some(&id("v1"))).collect()
    }

    fn status(&self) -> Status {
        let mut status = Status::default();
        self.state.record_in(&mut status);
        status
    }
}

#[test]
fn a_candidate_becomes_active_after_its_last_step_or_when_the_steps_are_removed() {
    let machine = Machine::rolling("v2");
    assert_eq!(machine.moved(), [1]);
    let look = machine.looks();
    let last = machine.clone().follows([
        (look, "StoringRoster: StoreRoster"),
        (Input::RosterStored(Ok("r2".into())), "Moving"),
        (Input::Published, "Rolling: DeleteAllBut: CheckHealth"),
    ]);
    assert_eq!((last.moved().len(), last.runs()), (Fleet::SIZE, Some("v1")));
    let look = last.looks();
    assert_eq!(last.follows([(look, "Accepted"), (Input::Published, "Active: DeleteAllBut")]).runs(), Some("v2"));

    let rows = [(asks("v2"), "Finding: Find"), (found("v2"), "Accepted"), (Input::Published, "Active: DeleteAllBut")];
    assert_eq!(machine.follows(rows).history(), ["v2", "v1"]);
}

#[test]
fn a_revision_that_was_rolled_back_is_tried_again_only_when_the_rollout_is_edited() {
    let machine = Machine::rolling("crashes");
    let look = machine.looks();
    let machine = machine.follows([(look, "Rolling: CheckHealth")]).after(5);
    let look = machine.looks();
    let machine = machine.follows([
        (look, "Returning"),
        (Input::Published, "Finding: DeleteAllBut: Find"),
        (found("crashes"), "Refused"),
    ]);
    assert_eq!((machine.moved(), machine.history()), (vec![], vec!["v1"]));

    Machine::started(machine.status(), "Restoring: Restore").follows([
        (asks_in_steps("crashes", json!({"limits": {"timeout": "3s"}})), "Restoring"),
        (restored(), "Finding: Find"),
        (found("crashes"), "Refused"),
        (asks_in_steps("crashes", json!({"rollout": {"pin": id("v1")}})), "Accepted"),
        (Input::Published, "Pinned: Find"),
        (asks_in_steps("crashes", json!({})), "Finding: Find"),
        (found("crashes"), "Refused"),
        (asks_in_steps("crashes", json!({"rollout": {"approve": id("crashes")}})), "Finding: Find"),
        (found("crashes"), "Compiling: Compile"),
        (COMPILED, "OnTrial: Try Nothing"),
    ]);
}

#[test]
fn a_pin_or_a_newer_candidate_first_returns_the_objects_and_a_suspension_or_an_unread_source_leaves_them() {
    let machine = Machine::rolling("v2");
    let pinned = machine.clone().follows([
        (asks_in_steps("v2", json!({"rollout": {"pin": id("v1")}})), "Returning"),
        (Input::Published, "Accepted: DeleteAllBut"),
    ]);
    let replaced = machine.clone().follows([
        (asks_in_steps("v3", json!({})), "Finding: Find"),
        (found("v3"), "Returning"),
        (Input::Published, "Finding: DeleteAllBut: Find"),
    ]);
    assert_eq!([pinned.moved(), replaced.moved()], [[0; 0]; 2]);

    let machine = machine.follows([
        (asks_in_steps("v2", json!({"suspend": true})), "Finding: Find"),
        (found("v2"), "Rolling"),
        (asks_in_steps("v2", json!({"rollout": {"first": "not a selector"}})), "Refused"),
        (asks_in_steps("v2", json!({})), "Finding: Find"),
        (Input::Found(Err(ReadFailed.transient(""))), "Refused"),
    ]);
    let machine = machine.after(60).follows([(Input::Tick, "Finding: Find"), (found("v2"), "Rolling: CheckHealth")]);
    assert_eq!((machine.moved(), machine.state.refusal()), (vec![1], None));
}

#[test]
fn a_restarted_host_runs_nothing_until_it_knows_which_objects_have_moved() {
    let earlier = Machine::rolling("v2");
    let roster = Roster::clone(&earlier.state.rolling.as_ref().unwrap().progress.roster);
    let machine = Machine::started(earlier.status(), "Restoring: Restore").follows([
        (asks_in_steps("v2", json!({})), "Restoring"),
        (restored(), "RestoringRollout: RestoreRollout"),
        (Input::RolloutRestored(Err(ReadFailed.transient(""))), "AwaitingRestore"),
    ]);
    assert_eq!((assigned(&machine.state, 1), machine.state.awaits_restore()), (None, true));
    let machine = machine.after(60).follows([(Input::Tick, "RestoringRollout: RestoreRollout")]);

    let killed = || Input::RolloutRestored(Err(InvalidModule.transient("")));
    let pin = asks_in_steps("v2", json!({"rollout": {"pin": id("v1")}}));
    let waiting = machine.clone().follows([(killed(), "AwaitingRestore"), (pin, "AwaitingRestore")]);
    waiting.after(60).follows([(Input::Tick, "Accepted")]);
    let rows = [
        (asks_in_steps("v2", json!({})), "Restoring"),
        (Input::Restored(Err(InvalidModule.transient(""))), "AwaitingRestore"),
    ];
    Machine::started(earlier.status(), "Restoring: Restore").follows(rows);

    let lost = machine.clone().follows([
        (Input::RolloutRestored(Err(InvalidModule.lasting(""))), "Finding: Find"),
        (found("v2"), "Compiling: Compile"),
    ]);
    let resumed = machine.follows([
        (Input::RolloutRestored(Ok((plugin(json!({})).spec.behaviour(), roster))), "Finding: Find"),
        (found("v2"), "Rolling: CheckHealth"),
    ]);
    assert_eq!((lost.moved(), resumed.moved(), resumed.status()), (vec![], vec![1], earlier.status()));
}

#[test]
fn the_active_revision_is_tried_under_a_new_grant_before_the_steps_begin() {
    let machine = Machine::running(&["v1"]).follows([
        (asks_in_steps("v2", json!({"grants": [{"kind": "Secret", "access": "write"}]})), "Finding: Find"),
        (found("v2"), "Compiling: Compile"),
        (COMPILED, "OnTrial: Try Everything"),
        (Input::Tried(Verdict::PassedInSteps(Fleet::changed().collect())), "Storing: Store"),
        (STORED, "TryingGrants: Try Deletions"),
        (PASSED, "Rolling: CheckHealth"),
    ]);
    assert_eq!(machine.state.tried().unwrap().grants.len(), 1);
}
