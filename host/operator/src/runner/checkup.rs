//! Looks at the health of all of a plugin's objects, for a rollout in steps. It reads only caches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tenon_core::decide::parent;
use tenon_core::k8s::health::Health;
use tenon_core::spec::ObjectId;
use tenon_core::{Object, Selector, Target};
use tenon_engine::{Query, Run};
use tokio::sync::Notify;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep};

use super::assignment::Assignment;
use super::dispatch::Runner;
use super::view::View;
use crate::cache;

/// How soon to look again whether the objects can be seen.
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// How one object fares, together with the reconciled objects that move with it.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// Stands for its uid.
    pub id: ObjectId,
    /// Its name.
    pub target: Target,
    /// Changes when it is edited.
    pub stamp: [u8; 2],
    /// Whether the plugin's own patch is its latest edit.
    pub is_own_edit: bool,
    /// Whether someone has paused it.
    pub is_paused: bool,
    /// Whether `rollout.first` selects it.
    pub is_first: bool,
    /// The revision of the last runs of all those objects, unless some have had none, or one under another revision.
    pub revision: Option<Arc<str>>,
    /// The worst health among them and their children.
    pub health: Health,
}

/// One look at every selected object that is not being deleted.
#[derive(Clone, Debug)]
pub struct Checkup {
    /// When the look began.
    pub began: Instant,
    /// In the order of their kinds, namespaces and names.
    pub sightings: Vec<Sighting>,
}

/// Waits until the runner runs and its caches can be trusted, and then looks.
pub async fn check_up(runner: &Runner, first: &Selector) -> Checkup {
    let is_current = |assignment: &Assignment| {
        let is_behind = |health| matches!(health, cache::Health::Stale(_));
        !assignment.is_superseded()
            && assignment.is_listed()
            && !assignment.parents.iter().any(|it| is_behind(it.health()))
    };
    loop {
        runner.access.api.until_up().await;
        if let Some(assignment) = runner.assignment().filter(|it| is_current(it)) {
            let began = Instant::now();
            let sightings = look(runner, &assignment, first).await;
            // An object that a broken cache did not show would be taken for deleted.
            if is_current(&assignment) {
                return Checkup { began, sightings };
            }
        }
        sleep(RETRY_AFTER).await;
    }
}

async fn look(runner: &Runner, assignment: &Assignment, first: &Selector) -> Vec<Sighting> {
    let lineage = assignment.lineage();
    let mut families: BTreeMap<Target, (Option<Arc<str>>, Health)> = BTreeMap::new();
    for watch in lineage.watches {
        for object in watch.peek(|store| store.list(&Query::default())) {
            consume_budget().await;
            if object.deleting || !assignment.selects(watch.resource(), &object) {
                continue;
            }
            let target = watch.resource().target(&object.namespace, &object.name);
            let (head, _) = lineage.head_of(&target, &object);
            let (revision, health) = examine(runner, assignment, target, object).await;
            let family = families.entry(head).or_insert_with(|| (revision.clone(), Health::Current));
            *family = (revision.filter(|it| family.0.as_ref() == Some(it)), family.1.clone().and(health));
        }
    }
    let mut sightings = Vec::with_capacity(families.len());
    for (head, (revision, health)) in families {
        consume_budget().await;
        // The head is read last, so that an edit which has made it unhealthy is always seen too.
        let Some((target, object)) = lineage.find(&head).filter(|(_, object)| !object.deleting) else { continue };
        sightings.push(Sighting {
            id: ObjectId::of(&object.uid),
            target,
            stamp: parent::edit_stamp(&object),
            is_own_edit: parent::was_last_edited_by(&object, &assignment.program.plugin.name),
            is_paused: parent::is_paused(&object),
            is_first: first.matches(&object.labels),
            revision,
            health,
        });
    }
    sightings
}

/// Gives the revision of the object's last run, and the health of the object and its children.
async fn examine(
    runner: &Runner,
    assignment: &Assignment,
    target: Target,
    parent: Arc<Object>,
) -> (Option<Arc<str>>, Health) {
    // The run's result is read first. The children that are read after it then show all of that run's writes.
    let (outcome, revision) = runner.jobs.last_run(&target);
    let mut own = outcome.health();
    // A plugin may reconcile workloads and patch them. Those have a controller of their own to say how they fare.
    if target.resource.is_built_in() {
        own = own.and(Health::of(&target.resource, &parent));
    }
    let own = own.about(&target);
    let view = Arc::new(View::new(runner.access.clone(), assignment.coverage.clone(), Arc::new(Notify::new())));
    let program = assignment.side_of(&target, &parent).program.clone();
    let run = Run { program, environment: view.environment(), target, parent, cascade: None };
    (Some(revision).filter(|it| !it.is_empty()), own.and(run.health_of_children().await))
}
