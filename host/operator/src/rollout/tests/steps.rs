//! What a rollout in steps makes of its objects' health.

use std::time::Duration;

use serde_json::{Value, json};
use tenon_core::json::merged;
use tenon_core::k8s::health::Health;
use tenon_core::spec::{MemberState, RolloutSpec, Roster, Steps};
use tokio::time::Instant;

use super::fleet::{healthy, object_id};
use crate::rollout::steps::{Evidence, Next, Returned, StepProgress};
use crate::runner::{HealthCheck, ObjectHealth};

/// Six objects, of which the first five change. `soak` is 10 s, and `deadline` is 30 s.
struct Scene {
    steps: Steps,
    progress: StepProgress,
    objects: Vec<ObjectHealth>,
    returned: Option<Returned>,
    is_partial: bool,
    now: Instant,
}

fn down() -> Health {
    Health::InProgress("is down".into())
}

impl Scene {
    fn new(spec: Value) -> Self {
        let spec = merged(&json!({"steps": [1, "50%"], "soak": "10s", "deadline": "30s"}), &spec);
        let steps = serde_json::from_value::<RolloutSpec>(spec).unwrap().in_steps().unwrap().unwrap();
        let progress = StepProgress::new(Roster::new(&Vec::from_iter((0..5).map(object_id))), None);
        let objects = (0..6).map(|index| healthy(index, "old")).collect();
        Self { steps, progress, objects, returned: None, is_partial: false, now: Instant::now() }
    }

    /// Looks once after so many seconds. Objects that move are run at once.
    fn look_after(&mut self, seconds: u64) -> String {
        self.now += Duration::from_secs(seconds);
        let (check, returned) = (
            &HealthCheck { began: self.now, is_partial: self.is_partial, objects: self.objects.clone() },
            self.returned.as_ref(),
        );
        let look = Evidence { steps: &self.steps, active: "old", candidate: "new", returned, check, now: self.now };
        let roster = match self.progress.judge(&look) {
            Next::Change(roster) => roster,
            other => return format!("{other:?}"),
        };
        self.objects.iter_mut().filter(|it| roster.has_moved(it.id)).for_each(|it| it.revision = Some("new".into()));
        let judged: Vec<_> =
            (0..6).filter(|index| roster.state(object_id(*index)) == Some(MemberState::Judged)).collect();
        let step = roster.step;
        self.progress.apply(roster.into(), String::new(), self.now);
        format!("step {step} judges {judged:?}")
    }

    #[track_caller]
    fn follows(&mut self, rows: &[(u64, &str)]) -> &mut Self {
        for (row, (seconds, expected)) in rows.iter().enumerate() {
            assert_eq!(self.look_after(*seconds), *expected, "row {row}");
        }
        self
    }
}

#[test]
fn each_step_soaks_and_the_chosen_and_healthy_objects_move_first() {
    let mut scene = Scene::new(json!({}));
    (scene.objects[0].health, scene.objects[1].can_move, scene.objects[4].is_first) = (down(), false, true);
    scene.follows(&[
        (0, "step 1 judges [4]"),
        (1, "Wait"),
        (9, "Wait"),
        (1, "step 2 judges [2, 3, 4]"),
        (1, "Wait"),
        (10, "step 3 judges [2, 3, 4, 5]"),
        (1, "Wait"),
        (10, "Finish"),
    ]);
}

#[test]
fn steps_that_would_move_nothing_are_skipped() {
    let mut scene = Scene::new(json!({"steps": [2, 1, "10%", 3]}));
    scene.follows(&[(0, "step 1 judges [0, 1]"), (0, "Wait"), (10, "step 4 judges [0, 1, 2]")]);
    let mut scene = Scene::new(json!({}));
    scene.objects.iter_mut().for_each(|it| it.health = down());
    scene.follows(&[(0, "Wait"), (9, "Wait"), (1, "step 3 judges []"), (0, "Wait"), (10, "Finish")]);
}

#[test]
fn an_object_fails_at_its_deadline_or_when_it_is_given_up_and_a_relapse_begins_the_soak_again() {
    let mut scene = Scene::new(json!({}));
    scene.follows(&[(0, "step 1 judges [0]"), (0, "Wait"), (9, "Wait")]).objects[0].health = down();
    scene.follows(&[(1, "Wait")]).objects[0].health = Health::Current;
    scene.follows(&[(1, "Wait"), (9, "Wait")]).objects[0].health = down();
    scene.follows(&[(20, "Wait"), (8, "Wait"), (1, "RollBack(1)")]);
    assert_eq!(Vec::from_iter(scene.progress.failures.values()), ["after the deadline, ConfigMap n/o0: is down"]);

    let mut scene = Scene::new(json!({"maxFailures": 1}));
    scene.follows(&[(0, "step 1 judges [0]")]).objects[0].health = Health::Failed("has given up".into());
    scene.follows(&[(0, "step 1 judges []"), (0, "Wait"), (10, "step 2 judges [1, 2]")]);
    scene.objects[2].health = scene.objects[0].health.clone();
    scene.follows(&[(0, "RollBack(2)")]);
}

#[test]
fn another_takes_the_place_of_an_object_that_is_edited_paused_or_deleted_but_not_of_one_that_the_plugin_patches() {
    let mut scene = Scene::new(json!({}));
    let object = &mut scene.follows(&[(0, "step 1 judges [0]")]).objects[0];
    (object.stamp, object.is_own_edit) = ([1, 1], true);
    let object = &mut scene.follows(&[(1, "Wait")]).objects[0];
    object.is_own_edit = false;
    let object = &mut scene.follows(&[(1, "Wait")]).objects[0];
    (object.stamp, object.health) = ([2, 2], Health::Failed("was broken by the edit".into()));
    scene.follows(&[(1, "step 1 judges [1]")]).objects[1].can_move = false;
    scene.follows(&[(1, "step 1 judges [2]")]).objects.remove(2);
    scene.follows(&[(1, "step 1 judges [3]"), (1, "Wait"), (9, "Wait")]);
    assert_eq!(scene.progress.roster.moved(), 1);
}

#[test]
fn the_timers_begin_again_after_a_gap_and_a_deadline_counts_from_the_objects_first_run() {
    let mut scene = Scene::new(json!({}));
    scene.follows(&[(0, "step 1 judges [0]")]).objects[0].health = down();
    scene.follows(&[(0, "Wait"), (20, "Wait"), (600, "Wait"), (20, "Wait"), (10, "RollBack(1)")]);

    let mut scene = Scene::new(json!({"steps": [2]}));
    scene.follows(&[(0, "step 1 judges [0, 1]")]).objects[..2]
        .iter_mut()
        .for_each(|it| it.revision = Some("old".into()));
    scene.follows(&[(0, "Wait"), (20, "Wait")]).objects[0].revision = Some("new".into());
    scene.follows(&[(5, "Wait"), (20, "Wait"), (10, "RollBack(1)")]);
}

#[test]
fn no_step_begins_while_objects_have_yet_to_run_or_to_recover_from_an_earlier_candidate() {
    let mut scene = Scene::new(json!({}));
    scene.objects[0].revision = None;
    scene.follows(&[(0, "Wait")]).objects[0].revision = Some("old".into());
    scene.follows(&[(1, "step 1 judges [0]")]);

    let mut scene = Scene::new(json!({}));
    scene.objects.iter_mut().for_each(|it| it.health = down());
    scene.returned = Some(Returned { objects: (0..6).map(object_id).collect(), at: scene.now });
    scene.follows(&[(0, "Wait"), (15, "Wait")]).objects[1].health = Health::Current;
    scene.follows(&[(14, "Wait"), (1, "step 1 judges [1]")]);
}

#[test]
fn after_a_restart_a_rollout_waits_a_deadline_before_it_skips_all_of_its_steps() {
    let mut scene = Scene::new(json!({}));
    scene.objects.iter_mut().for_each(|it| it.health = down());
    scene.returned = Some(Returned { objects: Default::default(), at: scene.now });
    scene.follows(&[(0, "Wait"), (15, "Wait"), (14, "Wait"), (1, "step 3 judges []")]);
}

#[test]
fn an_object_that_a_broken_watch_hides_is_not_taken_for_deleted() {
    let mut scene = Scene::new(json!({}));
    let hidden = std::mem::take(&mut scene.follows(&[(0, "step 1 judges [0]")]).objects);
    scene.is_partial = true;
    scene.follows(&[(0, "Wait"), (20, "Wait"), (20, "Wait")]).objects = hidden;
    scene.follows(&[(0, "Wait"), (10, "step 2 judges [0, 1, 2]")]);
}
