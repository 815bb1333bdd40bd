//! Simulated objects for a rollout in steps. Each remembers which revision ran it last, and is as healthy as that makes it.

use std::sync::Arc;

use tenon_core::k8s::health::Health;
use tenon_core::spec::ObjectId;
use tokio::time::Instant;

use super::fixtures::{id, target};
use crate::rollout::state::State;
use crate::runner::{HealthCheck, ObjectHealth};

pub fn object_id(index: usize) -> ObjectId {
    ObjectId::of(&index.to_string())
}

/// The revision that the supervisor has run this object, or `None` while it runs nothing.
pub fn assigned(state: &State, index: usize) -> Option<&str> {
    let in_charge = state.in_charge().filter(|_| state.running().is_some())?;
    let canary = state.canary().filter(|(_, roster)| roster.has_moved(object_id(index)));
    Some(canary.map_or(in_charge, |(candidate, _)| candidate).id())
}

/// An object that is healthy, and was last run by this revision.
pub fn healthy(index: usize, revision: &str) -> ObjectHealth {
    ObjectHealth {
        id: object_id(index),
        target: target(index),
        stamp: [0; 2],
        is_own_edit: false,
        can_move: true,
        is_first: false,
        revision: Some(revision.into()),
        health: Health::Current,
    }
}

/// Object 0 is never healthy, the last one's plan never changes, and the module `crashes` makes the others unhealthy.
#[derive(Default)]
pub struct Fleet {
    pub last_run: [Option<Arc<str>>; Self::SIZE],
    pub edits: [u8; Self::SIZE],
}

impl Fleet {
    pub const SIZE: usize = 9;

    pub fn changed() -> impl Iterator<Item = ObjectId> {
        (0..Self::SIZE - 1).map(object_id)
    }

    pub fn run(&mut self, state: &State) {
        self.last_run = std::array::from_fn(|index| assigned(state, index).map(Into::into));
    }

    pub fn check_health(&self, began: Instant) -> HealthCheck {
        let sight = |(index, revision): (usize, &Option<Arc<str>>)| {
            let crashes = revision.as_deref() == Some(&id("crashes")) && index < Self::SIZE - 1;
            let health = if index == 0 || crashes { Health::InProgress("is down".into()) } else { Health::Current };
            ObjectHealth { revision: revision.clone(), health, stamp: [self.edits[index], 0], ..healthy(index, "") }
        };
        HealthCheck { began, is_partial: false, objects: self.last_run.iter().enumerate().map(sight).collect() }
    }
}
