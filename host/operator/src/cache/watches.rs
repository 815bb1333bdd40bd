//! The watches that are open. Each is shared by all who ask for the same collection, and closes with its last user.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tenon_core::{Object, Resource, Target};

use super::feed::Feed;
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

    /// The watch from which plugins read a kind in one namespace, or in all if that is empty.
    pub fn of(&self, resource: &Arc<Resource>, namespace: &str) -> Arc<Watch> {
        self.find_or_open(Collection { namespace: namespace.into(), ..Collection::of(resource.clone()) }, true)
    }

    /// The host's own watch on this collection.
    pub fn on(&self, collection: Collection) -> Arc<Watch> {
        self.find_or_open(collection, false)
    }

    fn find_or_open(&self, collection: Collection, is_for_plugins: bool) -> Arc<Watch> {
        let mut open = self.open.lock();
        if let Some(watch) = open.get(&collection).and_then(Weak::upgrade) {
            return watch;
        }
        let watch =
            Arc::new(Watch::open(Feed::new(self.api.clone(), collection.clone(), is_for_plugins), self.lasting));
        open.retain(|_, other| other.strong_count() > 0);
        open.insert(collection, Arc::downgrade(&watch));
        watch
    }

    /// Tells every cache that holds the object of a write to it. Those of other API versions cannot use the reply.
    pub fn note_write(&self, target: &Target, deleted: Option<&str>, after: Option<&Arc<Object>>) {
        let watches: Vec<_> = {
            let open = self.open.lock();
            open.iter()
                .filter(|(collection, _)| collection.covers(target))
                .filter_map(|(_, watch)| watch.upgrade())
                .collect()
        };
        for watch in watches {
            match after {
                Some(after) if watch.resource().api_version != target.resource.api_version => {
                    watch.fall_behind(watch.resource().target(&target.namespace, &target.name), &after.version)
                }
                _ => watch.learn(target, deleted, after.cloned()),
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
