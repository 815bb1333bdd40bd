//! The cache of one kind, and who waits for what in it. It does no I/O.
//!
//! Two sources feed it: the watch, in order, and the replies to the host's own requests, which run ahead of the watch.
//! The later resourceVersion always wins, so a run sees earlier writes and nothing goes back in time.

mod listeners;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use tenon_core::child::PARENT_MARK;
use tenon_core::{Object, Version};
use tenon_engine::Query;

use self::listeners::Listeners;
pub use self::listeners::{Change, Interest, Listener, Ticket};

/// Sorts by namespace, then name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Box<str>);

impl Key {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, "\0", name].concat().into())
    }

    pub fn of(object: &Object) -> Self {
        Self::new(&object.namespace, &object.name)
    }
}

/// Calls to make once the store is unlocked.
#[derive(Default)]
#[must_use]
pub struct Notices(Vec<(Arc<dyn Listener>, Change)>);

impl Notices {
    pub fn deliver(self) {
        self.0.iter().for_each(|(listener, change)| listener.changed(change));
    }

    fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }
}

#[derive(Default)]
pub struct Store {
    /// Whether to keep an object's body only while someone is subscribed to it by name.
    sheds: bool,
    objects: BTreeMap<Key, Arc<Object>>,
    by_mark: BTreeSet<(Box<str>, Key)>,
    /// The uids of objects known to be gone, until the watch says so too.
    buried: HashSet<Box<str>>,
    /// How far the watch has come.
    pub watched: Version,
    listeners: Listeners,
}

impl Store {
    pub fn new(sheds: bool) -> Self {
        Self { sheds, ..Self::default() }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Object>> {
        self.objects.get(key).cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn list(&self, query: &Query) -> Vec<Arc<Object>> {
        let from =
            query.namespace.as_ref().map_or(Bound::Unbounded, |namespace| Bound::Included(Key::new(namespace, "")));
        let objects = self.objects.range((from, Bound::Unbounded)).map(|(_, object)| object);
        let in_scope = objects
            .take_while(|object| query.namespace.as_ref().is_none_or(|namespace| *namespace == *object.namespace));
        in_scope.filter(|object| query.matches(object)).cloned().collect()
    }

    pub fn marked(&self, mark: &str) -> Vec<Arc<Object>> {
        let entries = self.by_mark.range((mark.into(), Key::new("", ""))..).take_while(|(other, _)| **other == *mark);
        entries.filter_map(|(_, key)| self.get(key)).collect()
    }

    /// The number of objects, and the bytes of their bodies.
    pub fn size(&self) -> (usize, usize) {
        (self.objects.len(), self.objects.values().map(|object| object.json().len()).sum())
    }

    pub fn subscribe(&mut self, interest: Interest, listener: Arc<dyn Listener>) -> Ticket {
        self.listeners.add(interest, listener)
    }

    /// Gives the listener back, to be dropped outside the lock.
    pub fn unsubscribe(&mut self, ticket: &Ticket) -> Option<Arc<dyn Listener>> {
        let listener = self.listeners.remove(ticket);
        if let Interest::Object(key) = ticket.interest() {
            self.shed_unless_read(key);
        }
        listener
    }

    /// The objects whose bodies are kept though nobody has asked for them.
    pub fn unread(&self) -> Vec<Key> {
        let unread = self.objects.iter().filter(|(key, object)| object.has_body() && self.should_shed(key));
        unread.map(|(key, _)| key.clone()).collect()
    }

    pub fn shed_unless_read(&mut self, key: &Key) {
        if self.should_shed(key)
            && let Some(object) = self.objects.get_mut(key)
        {
            Arc::make_mut(object).shed_body();
        }
    }

    /// An object from a watch event.
    pub fn put(&mut self, mut object: Arc<Object>) -> Notices {
        if object.has_body() && self.should_shed(&Key::of(&object)) {
            Arc::make_mut(&mut object).shed_body();
        }
        self.put_listed(object)
    }

    /// An object from a list, which keeps its body if it came with one.
    pub fn put_listed(&mut self, object: Arc<Object>) -> Notices {
        let key = Key::of(&object);
        let before = self.get(&key);
        // At one version an object reads otherwise once its CRD's schema has changed.
        let is_same = |before: &Object| !object.has_body() || before.json() == object.json();
        let is_old = |before: &Arc<Object>| {
            before.version > object.version || (before.version == object.version && is_same(before))
        };
        if self.buried.contains(&object.uid) || before.as_ref().is_some_and(is_old) {
            return Notices::default();
        }
        if before.as_ref().is_some_and(|before| before.version == object.version && !before.has_body()) {
            self.objects.insert(key, object);
            return Notices::default();
        }
        self.replace(key, Change { before, after: Some(object) })
    }

    /// Whether an event of this version would be no news, as is the echo of the host's own write.
    pub fn has_whole(&self, key: &Key, version: &Version) -> bool {
        self.objects.get(key).is_some_and(|object| object.version >= *version && object.has_body())
    }

    /// An object from a reply. If the watch has passed it and the store lacks it, it has been deleted since.
    pub fn put_ahead(&mut self, object: Arc<Object>) -> Notices {
        let is_deleted = object.version <= self.watched && !self.objects.contains_key(&Key::of(&object));
        if is_deleted { Notices::default() } else { self.put(object) }
    }

    /// A watch's DELETED event.
    pub fn remove(&mut self, last: &Object) -> Notices {
        self.buried.remove(&last.uid);
        let key = Key::of(last);
        match self.get(&key).filter(|stored| stored.uid == last.uid || stored.version <= last.version) {
            Some(before) => self.replace(key, Change { before: Some(before), after: None }),
            None => Notices::default(),
        }
    }

    /// A reply has shown that this object is gone.
    pub fn bury(&mut self, key: Key, uid: &str) -> Notices {
        let Some(before) = self.get(&key).filter(|stored| *stored.uid == *uid) else { return Notices::default() };
        self.buried.insert(uid.into());
        self.replace(key, Change { before: Some(before), after: None })
    }

    /// Ends a list that held these uids. What it lacks was deleted meanwhile, unless it is newer than the list.
    pub fn finish_list(&mut self, uids: &HashSet<Box<str>>, version: Version) -> Notices {
        let notices = self.remove_where(|object| !uids.contains(&object.uid) && object.version <= version);
        self.buried.retain(|uid| uids.contains(uid));
        self.watched = version;
        notices
    }

    pub fn clear(&mut self) -> Notices {
        self.buried.clear();
        self.watched = Version::default();
        self.remove_where(|_| true)
    }

    pub fn tell_everyone(&self) -> Notices {
        Notices(self.listeners.all().map(|listener| (listener.clone(), Change::default())).collect())
    }

    pub fn tell_observers(&self) -> Notices {
        Notices(
            self.listeners.on(&Interest::Everything).map(|listener| (listener.clone(), Change::default())).collect(),
        )
    }

    fn remove_where(&mut self, is_gone: impl Fn(&Object) -> bool) -> Notices {
        let gone: Vec<_> = self.objects.values().filter(|object| is_gone(object)).cloned().collect();
        let removals =
            gone.into_iter().map(|object| self.replace(Key::of(&object), Change { before: Some(object), after: None }));
        removals.fold(Notices::default(), Notices::and)
    }

    fn should_shed(&self, key: &Key) -> bool {
        self.sheds && self.listeners.on(&Interest::Object(key.clone())).next().is_none()
    }

    fn replace(&mut self, key: Key, change: Change) -> Notices {
        let mark_of = |side: &Option<Arc<Object>>| {
            side.as_ref().and_then(|object| object.marks.get(PARENT_MARK)).map(Box::<str>::from)
        };
        let (old_mark, new_mark) = (mark_of(&change.before), mark_of(&change.after));
        if old_mark != new_mark {
            if let Some(mark) = old_mark.clone() {
                self.by_mark.remove(&(mark, key.clone()));
            }
            self.by_mark.extend(new_mark.clone().map(|mark| (mark, key.clone())));
        }
        match &change.after {
            Some(after) => self.objects.insert(key.clone(), after.clone()),
            None => self.objects.remove(&key),
        };
        let marks =
            old_mark.filter(|mark| Some(mark) != new_mark.as_ref()).into_iter().chain(new_mark).map(Interest::Marked);
        let by_name = [Interest::Everything, Interest::Object(key)]
            .into_iter()
            .chain(marks)
            .flat_map(|interest| self.listeners.on(&interest));
        let by_list = self.listeners.on_lists_with(&change);
        Notices(by_name.chain(by_list).map(|listener| (listener.clone(), change.clone())).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use serde_json::json;

    use super::*;

    impl Listener for AtomicUsize {
        fn changed(&self, _: &Change) {
            self.fetch_add(1, Ordering::SeqCst);
        }
    }

    fn object(name: &str, uid: &str, version: u32, tier: &str) -> Arc<Object> {
        let metadata = json!({"namespace": "n", "name": name, "uid": uid, "resourceVersion": version.to_string(), "labels": {"tier": tier}});
        Arc::new(Object::parse(&crate::api::config_maps(), &json!({"metadata": metadata}).to_string()).unwrap())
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

        store.bury(Key::new("n", "a"), "1").deliver();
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
