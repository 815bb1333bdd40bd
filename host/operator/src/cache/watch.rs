//! Reads from the cache of one collection, which a [`Feed`] keeps up to date.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join;
use parking_lot::Mutex;
use tenon_core::{ApiError, ErrorKind, Object, Resource, Target, Version};
use tokio::sync::{Notify, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::feed::{Feed, Health};
use super::listeners::{Interest, Key, Listener, Ticket};
use super::store::{Notifications, Store};
use crate::kube::Collection;

/// How long a read waits for a list that brings no further objects.
const SYNC_TIMEOUT: Duration = Duration::from_secs(60);
/// How many evicted bodies of one kind are loaded at once. Runs that wait for a read have no other limit.
const LOADS_AT_ONCE: usize = 32;

/// An open watch and its cache. It closes when it is dropped.
pub struct Watch {
    feed: Arc<Feed>,
    _task: AbortOnDropHandle<()>,
    loads: Semaphore,
    /// A lock for each body that is being loaded, so that its other readers wait for that load.
    loading: Mutex<HashMap<Key, Weak<tokio::sync::Mutex<()>>>>,
    /// The objects that the host has written in another API version, each with the resourceVersion that this made.
    behind: Mutex<HashMap<Target, Version>>,
}

/// Keeps its watch open, and ends when it is dropped.
pub struct Subscription {
    watch: Arc<Watch>,
    ticket: Ticket,
}

impl Subscription {
    /// Whether it is to just this, in just that watch.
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
    pub(super) fn open(feed: Feed, lasting: Duration) -> Self {
        let feed = Arc::new(feed);
        let fed = feed.clone();
        let task = tokio::spawn(async move { join(fed.follow(lasting), fed.evict_unread()).await.1 });
        Self {
            feed,
            _task: AbortOnDropHandle::new(task),
            loads: Semaphore::new(LOADS_AT_ONCE),
            loading: Mutex::default(),
            behind: Mutex::default(),
        }
    }

    /// What is watched.
    pub fn collection(&self) -> &Collection {
        &self.feed.collection
    }

    /// The kind that is watched.
    pub fn resource(&self) -> &Arc<Resource> {
        &self.feed.collection.resource
    }

    /// Whether plugins read from it. The others are the host's own.
    pub fn is_for_plugins(&self) -> bool {
        self.feed.is_for_plugins
    }

    /// How far the cache can be trusted.
    pub fn health(&self) -> Health {
        self.feed.health.borrow().clone()
    }

    /// Has `listener` told of changes until the subscription is dropped.
    pub fn subscribe(self: &Arc<Self>, interest: Interest, listener: Arc<dyn Listener>) -> Subscription {
        Subscription { ticket: self.feed.store.lock().subscribe(interest, listener), watch: self.clone() }
    }

    /// Looks at whatever the cache holds now.
    pub fn peek<T>(&self, look: impl FnOnce(&Store) -> T) -> T {
        look(&self.feed.store.lock())
    }

    /// Returns once the cache has been listed, and fails if it cannot be.
    pub async fn synced(&self) -> Result<(), ApiError> {
        while self.health().awaits_list() {
            let (mut health, before) = (self.feed.health.subscribe(), self.feed.listed.load(Ordering::Relaxed));
            let listed = health.wait_for(|health| !health.awaits_list());
            let has_ended = Box::pin(tokio::time::timeout(SYNC_TIMEOUT, listed)).await.is_ok();
            if has_ended || self.feed.listed.load(Ordering::Relaxed) <= before {
                break;
            }
        }
        match self.health() {
            Health::Syncing => Err(ApiError::new(
                ErrorKind::NoAnswer,
                format!("its list is not complete, and has brought nothing for {SYNC_TIMEOUT:?}"),
            )),
            Health::Stale(error) | Health::Failed(error) => Err(error),
            Health::Live | Health::Interrupted(_) | Health::NoNamespace => Ok(()),
        }
    }

    pub(super) fn relist_after_restore(&self) {
        self.feed.relist_after_restore();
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

    /// Notes a write to the object in another API version, so that its next read does not come from before that.
    pub(super) fn fall_behind(&self, target: Target, version: &Version) {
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
        while self.peek(Store::is_empty) && self.health().awaits_list() {
            tokio::select! {
                () = changed.notified() => {}
                synced = self.synced() => synced?,
            }
        }
        Ok(self.peek(Store::is_empty) && self.synced().await.map(|()| true)?)
    }

    /// The object if the cache can vouch for it now. Only absence needs the whole list.
    pub fn cached(&self, target: &Target) -> Option<Arc<Object>> {
        let is_trusted = !matches!(*self.feed.health.borrow(), Health::Stale(_) | Health::Failed(_));
        self.peek(|store| store.get(target)).filter(|_| is_trusted)
    }

    /// The whole object, loaded first if the cache has evicted its body.
    pub async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.catch_up_on(target).await?;
        let mut cached = self.cached(target);
        if cached.is_none() {
            self.synced().await?;
            cached = self.peek(|store| store.get(target));
        }
        match cached {
            Some(object) if !object.has_body() => Box::pin(self.load(target)).await,
            cached => Ok(cached),
        }
    }

    async fn load(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        let lock = self.lock_of(Key::new(&target.namespace, &target.name));
        // If the load that it waits for fails, each reader tries for itself, and not one after another.
        let _first = match lock.try_lock() {
            Ok(first) => Some(first),
            Err(_) => {
                drop(lock.lock().await);
                None
            }
        };
        let _turn = self.loads.acquire().await;
        match self.cached(target).filter(|object| object.has_body()) {
            Some(loaded) => Ok(Some(loaded)),
            None => self.fetch(target).await,
        }
    }

    fn lock_of(&self, key: Key) -> Arc<tokio::sync::Mutex<()>> {
        let mut loading = self.loading.lock();
        // The locks of finished loads are dropped each time that the map would grow.
        if loading.len() == loading.capacity() {
            loading.retain(|_, lock| lock.strong_count() > 0);
        }
        let entry = loading.entry(key).or_default();
        let lock = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&lock);
        lock
    }

    /// Reads past the cache, and tells the cache.
    pub async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        let cached = self.peek(|store| store.get(target));
        let fresh = self.feed.api.get(target).await?.map(Arc::new);
        self.learn(target, cached.as_ref().map(|cached| &*cached.uid), fresh.clone());
        Ok(fresh)
    }

    /// Takes in a reply: the object as it now is, or that the one with the uid `was` is gone.
    pub fn learn(&self, target: &Target, was: Option<&str>, now: Option<Arc<Object>>) {
        self.feed.update(|store| match (now, was) {
            (Some(object), _) => store.put_ahead(object),
            (None, Some(uid)) => store.tombstone(Key::new(&target.namespace, &target.name), uid),
            (None, None) => Notifications::default(),
        });
    }
}
