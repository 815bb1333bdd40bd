//! One list-then-watch for each kind in use, shared by all plugins and closed with its last user.
//!
//! kube's `watcher` builds a typed tree of every object and hides whether its stream is healthy. This one hands raw
//! text to the store, and tells a readiness probe the truth.

mod feed;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join;
use parking_lot::Mutex;
use tenon_core::api::ApiError;
use tenon_core::{Object, Resource, Target, Version};
use tokio::sync::{Notify, watch};
use tokio::task::AbortHandle;

use self::feed::Feed;
use crate::api::{Api, Collection};
use crate::store::{Interest, Key, Listener, Notices, Store, Ticket};

const SYNC_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Syncing,
    Live,
    /// The cache is whole but may be falling behind. Reads are still served.
    Interrupted(ApiError),
    /// It cannot be listed, so reads fail.
    Failed(ApiError),
}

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

    pub fn of(&self, resource: &Arc<Resource>) -> Arc<Watch> {
        self.on(Collection::of(resource.clone()))
    }

    pub fn on(&self, collection: Collection) -> Arc<Watch> {
        let mut open = self.open.lock();
        if let Some(watch) = open.get(&collection).and_then(Weak::upgrade) {
            return watch;
        }
        let store = Mutex::new(Store::new(collection.resource.is_bulky()));
        let feed = Arc::new(Feed {
            api: self.api.clone(),
            collection: collection.clone(),
            store,
            health: watch::channel(Health::Syncing).0,
        });
        let task = tokio::spawn(join(feed.clone().follow(self.lasting), feed.clone().shed_unread())).abort_handle();
        let watch = Arc::new(Watch { feed, task, behind: Mutex::default() });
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

    pub fn all(&self) -> Vec<Arc<Watch>> {
        self.open.lock().values().filter_map(Weak::upgrade).collect()
    }
}

pub struct Watch {
    feed: Arc<Feed>,
    task: AbortHandle,
    /// The objects that the host has written in another API version, each with the resourceVersion that this made.
    behind: Mutex<HashMap<Target, Version>>,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Keeps its watch open, and ends when it is dropped.
pub struct Subscription {
    pub watch: Arc<Watch>,
    ticket: Ticket,
}

impl Subscription {
    pub fn is(&self, watch: &Arc<Watch>, interest: &Interest) -> bool {
        Arc::ptr_eq(&self.watch, watch) && self.ticket.interest() == interest
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let _listener = self.watch.feed.store.lock().unsubscribe(&self.ticket);
    }
}

impl Watch {
    pub fn collection(&self) -> &Collection {
        &self.feed.collection
    }

    pub fn resource(&self) -> &Arc<Resource> {
        &self.feed.collection.resource
    }

    pub fn health(&self) -> Health {
        self.feed.health.borrow().clone()
    }

    pub fn subscribe(self: &Arc<Self>, interest: Interest, listener: Arc<dyn Listener>) -> Subscription {
        Subscription { ticket: self.feed.store.lock().subscribe(interest, listener), watch: self.clone() }
    }

    /// Looks at whatever the cache holds now.
    pub fn peek<T>(&self, look: impl FnOnce(&Store) -> T) -> T {
        look(&self.feed.store.lock())
    }

    pub async fn synced(&self) -> Result<(), ApiError> {
        if self.health() == Health::Syncing {
            let mut health = self.feed.health.subscribe();
            let _ = Box::pin(tokio::time::timeout(SYNC_TIMEOUT, health.wait_for(|health| *health != Health::Syncing)))
                .await;
        }
        match self.health() {
            Health::Syncing => Err(ApiError::new(0, format!("its list is not complete after {SYNC_TIMEOUT:?}"))),
            Health::Failed(error) => Err(error),
            Health::Live | Health::Interrupted(_) => Ok(()),
        }
    }

    /// Returns once the cache is whole, and shows all of the host's own writes.
    pub async fn caught_up(&self) -> Result<(), ApiError> {
        self.synced().await?;
        let behind: Vec<_> = self.behind.lock().keys().cloned().collect();
        for target in behind {
            self.catch_up_on(&target).await?;
        }
        Ok(())
    }

    fn fall_behind(&self, target: Target, version: &Version) {
        let (watched, mut behind) = (self.peek(|store| store.watched.clone()), self.behind.lock());
        // Entries that nobody reads are dropped once the watch has passed them, each time that the map would grow.
        if behind.len() == behind.capacity() {
            behind.retain(|_, version| *version > watched);
        }
        behind.insert(target, version.clone());
    }

    async fn catch_up_on(&self, target: &Target) -> Result<(), ApiError> {
        let Some(version) = self.behind.lock().get(target).cloned() else { return Ok(()) };
        if self.peek(|store| store.watched < version) {
            Box::pin(self.fetch(target)).await?;
        }
        let mut behind = self.behind.lock();
        if behind.get(target) == Some(&version) {
            behind.remove(target);
        }
        Ok(())
    }

    /// Answers at the first object, with no wait for the rest of the list.
    pub async fn is_empty(self: &Arc<Self>) -> Result<bool, ApiError> {
        let changed = Arc::new(Notify::new());
        let _subscription = self.subscribe(Interest::Everything, changed.clone());
        while self.peek(Store::is_empty) && self.health() == Health::Syncing {
            tokio::select! {
                () = changed.notified() => {}
                synced = self.synced() => synced?,
            }
        }
        Ok(self.peek(Store::is_empty) && self.synced().await.map(|()| true)?)
    }

    /// The object if the cache can vouch for it now. Only absence needs the whole list.
    pub fn cached(&self, target: &Target) -> Option<Arc<Object>> {
        let is_failed = matches!(*self.feed.health.borrow(), Health::Failed(_));
        self.peek(|store| store.get(&Key::new(&target.namespace, &target.name))).filter(|_| !is_failed)
    }

    /// The whole object, loaded first if the cache has shed its body.
    pub async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.catch_up_on(target).await?;
        let mut cached = self.cached(target);
        if cached.is_none() {
            self.synced().await?;
            cached = self.peek(|store| store.get(&Key::new(&target.namespace, &target.name)));
        }
        match cached {
            Some(object) if !object.has_body() => Box::pin(self.fetch(target)).await,
            cached => Ok(cached),
        }
    }

    /// Reads past the cache, and tells the cache.
    pub async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        let cached = self.peek(|store| store.get(&Key::new(&target.namespace, &target.name)));
        let fresh = self.feed.api.get(target).await?.map(Arc::new);
        self.learn(target, cached.as_ref().map(|cached| &*cached.uid), fresh.clone());
        Ok(fresh)
    }

    /// Takes in a reply: the object as it now is, or that the one with the uid `was` is gone.
    pub fn learn(&self, target: &Target, was: Option<&str>, now: Option<Arc<Object>>) {
        self.feed.update(|store| match (now, was) {
            (Some(object), _) => store.put_ahead(object),
            (None, Some(uid)) => store.bury(Key::new(&target.namespace, &target.name), uid),
            (None, None) => Notices::default(),
        });
    }
}
