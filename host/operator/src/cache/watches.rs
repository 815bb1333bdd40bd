//! The watches that are open. Each is shared by all who ask for the same collection, and closes with its last user.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tenon_core::{Object, Resource, Target};

use super::watch::Watch;
use crate::kube::{Api, Collection};

/// Opens watches, and finds those that are open.
pub struct Watches {
    api: Api,
    lasting: Duration,
    open: Mutex<HashMap<Collection, Weak<Watch>>>,
}

impl Watches {
    /// Each stream is renewed after `lasting`, which is also how long a silent one can go unnoticed.
    pub fn new(api: Api, lasting: Duration) -> Self {
        Self { api, lasting, open: Mutex::default() }
    }

    /// The watch on all objects of the kind.
    pub fn of(&self, resource: &Arc<Resource>) -> Arc<Watch> {
        self.on(Collection::of(resource.clone()))
    }

    /// The watch on this collection.
    pub fn on(&self, collection: Collection) -> Arc<Watch> {
        let mut open = self.open.lock();
        if let Some(watch) = open.get(&collection).and_then(Weak::upgrade) {
            return watch;
        }
        let watch = Arc::new(Watch::open(self.api.clone(), collection.clone(), self.lasting));
        open.retain(|_, other| other.strong_count() > 0);
        open.insert(collection, Arc::downgrade(&watch));
        watch
    }

    /// Tells the caches of the kind's other versions of a write, whose reply is of no use to them.
    pub fn note_write(&self, target: &Target, deleted: Option<&str>, after: Option<&Object>) {
        let written = &target.resource;
        let is_other_version =
            |other: &Resource| other.is(written.group(), &written.kind) && other.api_version != written.api_version;
        let others: Vec<_> = {
            let open = self.open.lock();
            open.iter()
                .filter(|(other, _)| is_other_version(&other.resource))
                .filter_map(|(_, watch)| watch.upgrade())
                .collect()
        };
        for watch in others {
            match after {
                Some(after) => {
                    watch.fall_behind(watch.resource().target(&target.namespace, &target.name), &after.version)
                }
                None => watch.learn(target, deleted, None),
            }
        }
    }

    /// Every open watch.
    pub fn all(&self) -> Vec<Arc<Watch>> {
        self.open.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Has every cache listed again, and trusted no more until then. It is for when etcd has gone back in time.
    pub fn relist_after_restore(&self) {
        self.all().iter().for_each(|watch| watch.relist_after_restore());
    }
}
