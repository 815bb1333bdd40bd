//! The cache of one kind, and who waits for what in it. It does no I/O.
//!
//! Two sources feed it: the watch, in order, and the replies to the host's own requests, which run ahead of the watch.
//! The later resourceVersion always wins, so a run sees earlier writes and nothing goes back in time.
//! The one exception is a new list. It replaces all that was cached before it began, since etcd may have been restored.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use tenon_core::{Object, Version};
use tenon_engine::Query;

use super::labels::LabelIndex;
use super::listeners::{CacheEvent, Interest, Key, Listener, Listeners, Ticket};
use super::objects::{Named, Objects};

/// Calls to make once the store is unlocked.
#[derive(Default)]
#[must_use]
pub struct Notifications(Vec<(Arc<dyn Listener>, CacheEvent)>);

impl Notifications {
    /// Calls each listener.
    pub fn deliver(self) {
        self.0.iter().for_each(|(listener, change)| listener.changed(change));
    }

    fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }
}

/// The cached objects of one kind, and the subscriptions to them.
#[derive(Default)]
pub struct Store {
    /// Whether to keep an object's body only while someone is subscribed to it by name.
    evicts: bool,
    objects: Objects,
    by_label: LabelIndex,
    /// The uids of objects known to be gone, until the watch says so too.
    tombstones: HashSet<Box<str>>,
    /// During a list, the objects that were cached before it began, and that it has not named yet.
    unconfirmed: HashSet<Key>,
    /// How far the watch has come.
    pub watched: Version,
    listeners: Listeners,
}

impl Store {
    /// With `evicts`, an object's body is kept only while someone is subscribed to it by name.
    pub fn new(evicts: bool) -> Self {
        Self { evicts, ..Self::default() }
    }

    /// The cached object, which may lack its body.
    pub fn get(&self, key: &dyn Named) -> Option<Arc<Object>> {
        self.objects.get(key).cloned()
    }

    /// Whether nothing is cached.
    pub fn is_empty(&self) -> bool {
        self.objects.iter().next().is_none()
    }

    /// The objects that match, sorted by namespace and name.
    pub fn list(&self, query: &Query) -> Vec<Arc<Object>> {
        let namespace = query.namespace.as_deref();
        let Some(sets) = self.by_label.candidates(&query.selector) else {
            return self.objects.within(namespace).filter(|object| query.matches(object)).cloned().collect();
        };
        let first = Key::new(namespace.unwrap_or_default(), "");
        let is_in_scope = |key: &Key| namespace.is_none_or(|namespace| key.names().0 == namespace);
        let keys: BTreeSet<_> =
            sets.into_iter().flat_map(|keys| keys.range(&first..).take_while(|key| is_in_scope(key))).collect();
        keys.into_iter().filter_map(|key| self.get(key)).filter(|object| query.matches(object)).collect()
    }

    /// The objects whose parent annotation has this value.
    pub fn with_parent(&self, parent: &str) -> Vec<Arc<Object>> {
        self.objects.with_parent(parent)
    }

    /// The number of objects, and the bytes of their bodies.
    pub fn size(&self) -> (usize, usize) {
        self.objects.size()
    }

    /// Has `listener` told of changes from now on.
    pub fn subscribe(&mut self, interest: Interest, listener: Arc<dyn Listener>) -> Ticket {
        if let Interest::List(query) = &interest {
            self.by_label.cover(&query.selector, &self.objects);
        }
        self.listeners.add(interest, listener)
    }

    /// Gives the listener back, to be dropped outside the lock.
    pub fn unsubscribe(&mut self, ticket: &Ticket) -> Option<Arc<dyn Listener>> {
        let listener = self.listeners.remove(ticket);
        if let Interest::Object(key) = ticket.interest() {
            self.evict_unless_read(key);
        }
        listener
    }

    /// The objects whose bodies are kept though nobody has asked for them.
    pub fn unread(&self) -> Vec<Key> {
        let unread = self.objects.iter().filter(|object| self.should_evict(object));
        unread.map(|object| Key::of(object)).collect()
    }

    /// Whether the object is one of [`Self::unread`].
    pub fn is_unread(&self, key: &Key) -> bool {
        self.evicts && self.objects.get(key).is_some_and(|object| self.should_evict(object))
    }

    /// Drops the object's body unless someone is subscribed to it by name.
    pub fn evict_unless_read(&mut self, key: &Key) {
        if self.is_unread(key)
            && let Some(mut object) = self.objects.remove(key)
        {
            Arc::make_mut(&mut object).evict_body();
            self.objects.insert(object);
        }
    }

    /// An object from a watch event.
    pub fn put(&mut self, object: Arc<Object>) -> Notifications {
        self.put_if_newer(self.evict_if_unread(object), true)
    }

    fn evict_if_unread(&self, mut object: Arc<Object>) -> Arc<Object> {
        if self.should_evict(&object) {
            Arc::make_mut(&mut object).evict_body();
        }
        object
    }

    /// Call it before the first page of a list is asked for.
    pub fn begin_list(&mut self) {
        self.tombstones.clear();
        self.unconfirmed = self.objects.iter().map(|object| Key::of(object)).collect();
    }

    /// Takes in an object from a list, which keeps its body if it came with one.
    ///
    /// After a restore of etcd, versions are given out a second time. So with `is_restored` an equal one proves nothing.
    pub fn put_listed(&mut self, object: Arc<Object>, is_restored: bool) -> Notifications {
        let key = Key::of(&object);
        let outdated = self.unconfirmed.take(&key).and_then(|key| self.get(&key));
        match outdated.filter(|before| is_restored || before.version != object.version) {
            Some(before) => self.replace(key, CacheEvent::between(Some(before), Some(object))),
            None => self.put_if_newer(object, false),
        }
    }

    fn put_if_newer(&mut self, object: Arc<Object>, is_consecutive: bool) -> Notifications {
        let before = self.get(&*object);
        // At one version an object reads otherwise once its CRD's schema has changed.
        let is_same = |before: &Object| !object.has_body() || before.json() == object.json();
        let is_old = |before: &Arc<Object>| {
            before.version > object.version || (before.version == object.version && is_same(before))
        };
        if self.tombstones.contains(&object.uid) || before.as_ref().is_some_and(is_old) {
            return Notifications::default();
        }
        if before.as_ref().is_some_and(|before| before.version == object.version && !before.has_body()) {
            self.objects.insert(object);
            return Notifications::default();
        }
        self.replace(Key::of(&object), CacheEvent { before, after: Some(object), is_consecutive })
    }

    /// Whether an event of this version would be no news, as is the echo of the host's own write.
    pub fn has_whole(&self, key: &dyn Named, version: &Version) -> bool {
        self.objects.get(key).is_some_and(|object| object.version >= *version && object.has_body())
    }

    /// An object from a reply. If the watch has passed it and the store lacks it, it has been deleted since.
    pub fn put_ahead(&mut self, object: Arc<Object>) -> Notifications {
        let is_deleted = object.version <= self.watched && self.objects.get(&*object).is_none();
        if is_deleted { Notifications::default() } else { self.put_if_newer(self.evict_if_unread(object), false) }
    }

    /// A watch's DELETED event.
    pub fn remove(&mut self, last: &Object) -> Notifications {
        self.tombstones.remove(&last.uid);
        let key = Key::of(last);
        match self.get(&key).filter(|stored| stored.uid == last.uid || stored.version <= last.version) {
            Some(before) => self.replace(key, CacheEvent::between(Some(before), None)),
            None => Notifications::default(),
        }
    }

    /// A reply has shown that this object is gone.
    pub fn tombstone(&mut self, key: Key, uid: &str) -> Notifications {
        let Some(before) = self.get(&key).filter(|stored| *stored.uid == *uid) else { return Notifications::default() };
        self.tombstones.insert(uid.into());
        self.replace(key, CacheEvent::between(Some(before), None))
    }

    /// Ends a list that held these uids. What it lacks was deleted meanwhile, unless it is newer than the list.
    pub fn finish_list(&mut self, uids: &HashSet<Box<str>>, version: Version) -> Notifications {
        let unconfirmed = std::mem::take(&mut self.unconfirmed);
        let notifications = self.remove_where(|object| {
            unconfirmed.contains(&Key::of(object)) || (!uids.contains(&object.uid) && object.version <= version)
        });
        self.tombstones.retain(|uid| uids.contains(uid));
        self.watched = version;
        notifications
    }

    /// Forgets every object, for a kind that is no longer served.
    pub fn clear(&mut self) -> Notifications {
        self.tombstones.clear();
        self.watched = Version::default();
        self.remove_where(|_| true)
    }

    /// Wakes every listener, for a watch that works again.
    pub fn tell_everyone(&self) -> Notifications {
        Notifications(self.listeners.all().map(|listener| (listener.clone(), CacheEvent::default())).collect())
    }

    /// Tells the listeners to everything that the watch's health has changed.
    pub fn tell_observers(&self) -> Notifications {
        Notifications(self.listeners.observers().map(|listener| (listener.clone(), CacheEvent::default())).collect())
    }

    fn remove_where(&mut self, is_gone: impl Fn(&Object) -> bool) -> Notifications {
        let gone: Vec<_> = self.objects.iter().filter(|object| is_gone(object)).cloned().collect();
        let removals =
            gone.into_iter().map(|object| self.replace(Key::of(&object), CacheEvent::between(Some(object), None)));
        removals.fold(Notifications::default(), Notifications::and)
    }

    fn should_evict(&self, object: &Object) -> bool {
        self.evicts && object.has_body() && !self.listeners.is_read(object)
    }

    fn replace(&mut self, key: Key, change: CacheEvent) -> Notifications {
        self.unconfirmed.remove(&key);
        self.by_label.update(&key, change.before.as_deref(), change.after.as_deref());
        match &change.after {
            Some(after) => self.objects.insert(after.clone()),
            None => drop(self.objects.remove(&key)),
        }
        Notifications(self.listeners.concerned_by(&change).map(|listener| (listener.clone(), change.clone())).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use serde_json::json;

    use super::*;

    impl Listener for AtomicUsize {
        fn changed(&self, _: &CacheEvent) {
            self.fetch_add(1, Ordering::SeqCst);
        }
    }

    fn object(name: &str, uid: &str, version: u32, tier: &str) -> Arc<Object> {
        let metadata = json!({"namespace": "n", "name": name, "uid": uid, "resourceVersion": version.to_string(), "labels": {"tier": tier}});
        Arc::new(
            Object::parse(&crate::kube::resources::config_maps(), &json!({"metadata": metadata}).to_string()).unwrap(),
        )
    }

    fn versions(store: &Store) -> Vec<String> {
        store.list(&Query::default()).iter().map(|object| format!("{}@{}", object.name, object.version.0)).collect()
    }

    #[test]
    fn a_late_watch_never_undoes_the_hosts_own_writes() {
        let mut store = Store::new(false);
        store.put_ahead(object("a", "1", 5, "")).deliver();
        store.put(object("a", "1", 4, "")).deliver();
        assert_eq!(versions(&store), ["a@5"]);

        store.tombstone(Key::new("n", "a"), "1").deliver();
        store.put(object("a", "1", 5, "")).deliver();
        assert!(versions(&store).is_empty());

        store.put_ahead(object("a", "2", 7, "")).deliver();
        store.remove(&object("a", "1", 6, "")).deliver();
        assert_eq!(versions(&store), ["a@7"]);
    }

    #[test]
    fn a_late_reply_never_revives_a_deleted_object() {
        let mut store = Store::new(false);
        store.watched = Version("6".into());
        store.put_ahead(object("a", "1", 5, "")).deliver();
        assert!(versions(&store).is_empty());
    }

    #[test]
    fn a_relist_drops_what_was_deleted_meanwhile_and_keeps_what_is_newer() {
        let mut store = Store::new(false);
        [object("a", "1", 1, ""), object("b", "2", 2, ""), object("c", "3", 9, "")]
            .into_iter()
            .for_each(|one| store.put(one).deliver());
        store.finish_list(&HashSet::from(["1".into()]), Version("8".into())).deliver();
        assert_eq!(versions(&store), ["a@1", "c@9"]);
    }

    #[test]
    fn a_list_after_a_restore_replaces_later_versions_and_never_empties_the_cache() {
        let (mut store, wakes) = (Store::new(false), Arc::new(AtomicUsize::new(0)));
        for cached in [
            object("back", "1", 50, ""),
            object("same", "2", 3, ""),
            object("unborn", "3", 60, ""),
            object("deleted", "4", 4, ""),
        ] {
            store.put(cached).deliver();
        }
        store.tombstone(Key::new("n", "deleted"), "4").deliver();
        store.subscribe(Interest::Object(Key::new("n", "same")), wakes.clone());

        store.begin_list();
        for listed in [object("back", "1", 2, ""), object("deleted", "4", 4, ""), object("same", "2", 3, "")] {
            store.put_listed(listed, true).deliver();
            assert!(store.get(&Key::new("n", "same")).is_some(), "a Plugin that vanished would be taken for deleted");
        }
        store.finish_list(&["1", "2", "4"].map(Into::into).into(), Version("5".into())).deliver();
        assert_eq!(versions(&store), ["back@2", "deleted@4", "same@3"]);
        assert_eq!(wakes.load(Ordering::SeqCst), 1, "the same version may now stand for other data");
    }

    #[test]
    fn a_write_during_a_list_outlasts_it() {
        let mut store = Store::new(false);
        store.put(object("a", "1", 1, "")).deliver();
        store.begin_list();
        store.put_ahead(object("a", "1", 9, "")).deliver();
        store.put_listed(object("a", "1", 2, ""), false).deliver();
        assert_eq!(versions(&store), ["a@9"]);
    }

    #[test]
    fn a_list_wakes_for_objects_that_enter_change_or_leave_it() {
        let (mut store, wakes) = (Store::new(false), Arc::new(AtomicUsize::new(0)));
        let query = Query { namespace: Some("n".into()), selector: "tier=gold".parse().unwrap() };
        store.subscribe(Interest::List(query.into()), wakes.clone());
        for (version, tier) in (1..).zip(["iron", "gold", "gold", "iron", "iron"]) {
            store.put(object("a", "1", version, tier)).deliver();
        }
        assert_eq!(wakes.load(Ordering::SeqCst), 3);
    }

    #[test]
    fn indexes_give_the_same_lists_and_wakes_as_a_look_at_everything() {
        let selectors = ["", "a", "a=x", "a!=x", "a in (x,y,x)", "a=x,b=y", "b=y,a=x", "a=y,b notin (x)", "b=,a=x"];
        let queries: Vec<_> = [None, Some("n"), Some("n2")]
            .into_iter()
            .flat_map(|it| {
                selectors.map(|text| Query { namespace: it.map(Into::into), selector: text.parse().unwrap() })
            })
            .collect();
        let (mut store, mut random) = (Store::new(false), fastrand::Rng::with_seed(1));
        let mut subscribed: Vec<Option<(Ticket, Arc<AtomicUsize>)>> = queries.iter().map(|_| None).collect();
        for version in 1..2000 {
            let (index, wakes) = (random.usize(..queries.len()), Arc::new(AtomicUsize::new(0)));
            subscribed[index] = match subscribed[index].take() {
                Some((ticket, _)) => store.unsubscribe(&ticket).and(None),
                None => Some((store.subscribe(Interest::List(queries[index].clone().into()), wakes.clone()), wakes)),
            };
            let mut labels = json!({"a": random.choice(["x", "y", "-"]), "b": random.choice(["x", "y", "", "-"])});
            tenon_core::json::object_mut(&mut labels).retain(|_, value| value != "-");
            let (namespace, name) = (random.choice(["m", "n", "n2"]), random.u8(..4).to_string());
            let metadata =
                json!({"namespace": namespace, "name": name, "resourceVersion": version.to_string(), "labels": labels});
            let text = json!({"metadata": metadata}).to_string();
            let object = Arc::new(Object::parse(&crate::kube::resources::config_maps(), &text).unwrap());
            let before = store.get(&Key::of(&object));
            if random.u8(..4) == 0 { store.remove(&object) } else { store.put(object.clone()) }.deliver();
            let sides = [before, store.get(&Key::of(&object))];

            for (query, subscribed) in queries.iter().zip(&subscribed) {
                let expected = store.objects.iter().filter(|it| query.matches(it)).map(|it| &it.version);
                assert!(store.list(query).iter().map(|it| &it.version).eq(expected), "{query:?}");
                if let Some((_, wakes)) = subscribed {
                    let is_concerned = sides.iter().flatten().any(|side| query.matches(side));
                    assert_eq!(wakes.swap(0, Ordering::SeqCst) > 0, is_concerned, "{query:?}");
                }
            }
        }
    }

    #[test]
    fn a_bulky_body_is_kept_only_while_it_is_read() {
        let (mut store, key) = (Store::new(true), Key::new("n", "a"));
        store.put(object("a", "1", 1, "")).deliver();
        assert!(!store.get(&key).unwrap().has_body());
        let ticket = store.subscribe(Interest::Object(key.clone()), Arc::new(AtomicUsize::new(0)));
        store.put_ahead(object("a", "1", 1, "")).deliver();
        assert!(store.get(&key).unwrap().has_body());
        store.unsubscribe(&ticket);
        assert!(!store.get(&key).unwrap().has_body());
    }
}
