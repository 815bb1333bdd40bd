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
use super::jobs::LastRun;
use super::view::View;

/// How soon to look again whether the objects can be seen.
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// How one object fares, together with its *family*: the reconciled objects that move with it.
#[derive(Clone, Debug)]
pub struct ObjectHealth {
    /// Stands for its uid.
    pub id: ObjectId,
    /// Its name.
    pub target: Target,
    /// Changes when it is edited.
    pub stamp: [u8; 2],
    /// Whether the plugin's own patch is its latest edit.
    pub is_own_edit: bool,
    /// Whether `rollout.first` selects it.
    pub is_first: bool,
    /// Whether the candidate would run the whole family now. It would not run an object that is paused, nor before the
    /// last step one that only the active revision selects.
    pub can_move: bool,
    /// The revision of the family's last runs, unless some have had none, or one under another revision.
    pub revision: Option<Arc<str>>,
    /// The worst health in the family and among its children.
    pub health: Health,
}

/// One look at every selected object that is not being deleted.
#[derive(Clone, Debug)]
pub struct HealthCheck {
    /// When the look began.
    pub began: Instant,
    /// In the order of their kinds, namespaces and names.
    pub objects: Vec<ObjectHealth>,
    /// Whether a watch is broken, so that an object which is left out may still exist.
    pub is_partial: bool,
}

/// What is known of the members of one family so far.
struct Family {
    can_move: bool,
    revision: Option<Arc<str>>,
    /// `None` if some children cannot be read.
    health: Option<Health>,
}

impl Family {
    fn and(self, other: Self) -> Self {
        Self {
            can_move: self.can_move && other.can_move,
            revision: self.revision.filter(|it| other.revision.as_ref() == Some(it)),
            health: self.health.zip(other.health).map(|(one, other)| one.and(other)),
        }
    }
}

/// Waits until the runner has been given this candidate and has listed its objects, and then looks.
pub async fn check_health(runner: &Runner, candidate: &str, first: &Selector) -> HealthCheck {
    loop {
        runner.access.api.until_up().await;
        if let Some(assignment) = runner.assignment().filter(|it| it.has_revision(candidate) && it.is_listed()) {
            let check = look(runner, &assignment, first).await;
            if !assignment.is_superseded() {
                return check;
            }
        }
        sleep(RETRY_AFTER).await;
    }
}

async fn look(runner: &Runner, assignment: &Assignment, first: &Selector) -> HealthCheck {
    let mut check = HealthCheck { began: Instant::now(), objects: Vec::new(), is_partial: !assignment.sees_all() };
    for (head, Family { can_move, revision, health }) in families(runner, assignment).await {
        consume_budget().await;
        check.is_partial |= health.is_none();
        // The head is read last, so that an edit which has made it unhealthy is always seen too.
        let found = assignment.lineage().find(&head).filter(|(_, object)| !object.deleting);
        let (Some((target, object)), Some(health)) = (found, health) else { continue };
        let stamp = parent::edit_stamp(&object);
        // Only `managedFields` outlasts a restart, but it does not show a patch that merely removes a field.
        let is_own_edit = runner.jobs.last_run(&target).own_edit == Some(stamp)
            || parent::was_last_edited_by(&object, &assignment.program.plugin.name);
        let (id, is_first) = (ObjectId::of(&object.uid), first.matches(&object.labels));
        check.objects.push(ObjectHealth { id, target, stamp, is_own_edit, is_first, can_move, revision, health });
    }
    check.is_partial |= !assignment.sees_all();
    check
}

/// Each family, by its head.
async fn families(runner: &Runner, assignment: &Assignment) -> BTreeMap<Target, Family> {
    let (lineage, mut families) = (assignment.lineage(), BTreeMap::<_, Family>::new());
    for watch in lineage.watches {
        for object in watch.peek(|store| store.list(&Query::default())) {
            consume_budget().await;
            if object.deleting || !assignment.selects(watch.resource(), &object) {
                continue;
            }
            let target = watch.resource().target(&object.namespace, &object.name);
            let (head, _) = lineage.head_of(&target, &object);
            let mut family = examine(runner, assignment, target, object).await;
            if let Some(others) = families.remove(&head) {
                family = others.and(family);
            }
            families.insert(head, family);
        }
    }
    families
}

/// The family of this object alone.
async fn examine(runner: &Runner, assignment: &Assignment, target: Target, parent: Arc<Object>) -> Family {
    // The run's result is read first. The children that are read after it then show all of that run's writes.
    let LastRun { outcome, revision, .. } = runner.jobs.last_run(&target);
    let mut own = outcome.health();
    // A plugin may reconcile workloads and patch them. Those have a controller of their own to say how they fare.
    if target.resource.is_built_in() {
        own = own.and(Health::of(&target.resource, &parent));
    }
    let (own, can_move) = (own.about(&target), !parent::is_paused(&parent) && assignment.can_move(&target, &parent));
    let view = Arc::new(View::new(runner.access.clone(), assignment.coverage.clone(), Arc::new(Notify::new())));
    let program = assignment.side_of(&target, &parent).program.clone();
    let run = Run { program, environment: view.environment(), target, parent, cascade: None };
    let health = match run.health_of_children().await {
        Some(children) => Some(own.and(children)),
        None => Some(own).filter(|own| *own != Health::Current),
    };
    Family { can_move, revision: Some(revision).filter(|it| !it.is_empty()), health }
}
