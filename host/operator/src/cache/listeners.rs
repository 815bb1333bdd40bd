//! Who waits for what in one kind's cache.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use tenon_core::Object;
use tenon_engine::Query;

use super::objects::{Named, ParentId};

/// An object's place in its kind's cache. Keys sort by namespace, then name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Box<str>);

impl Key {
    /// The namespace is empty for a cluster-scoped object.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, "\0", name].concat().into())
    }

    /// The key of this object.
    pub fn of(object: &Object) -> Self {
        Self::new(&object.namespace, &object.name)
    }
}

impl Named for Key {
    fn names(&self) -> (&str, &str) {
        self.0.split_once('\0').unwrap_or_default()
    }
}

/// What a listener wants to hear of.
#[derive(Clone, Debug, PartialEq)]
pub enum Interest {
    /// Any object of the kind, and the health of the watch.
    Everything,
    /// One object, whether or not it exists.
    Object(Key),
    /// The objects whose parent annotation names this parent.
    ChildOf(ParentId),
    /// The objects that enter, change in or leave a list.
    List(Arc<Query>),
}

/// A change to one object. With neither side, the watch itself broke or recovered.
#[derive(Clone, Default)]
pub struct CacheEvent {
    /// `None` if the object is new.
    pub before: Option<Arc<Object>>,
    /// `None` if the object is gone.
    pub after: Option<Arc<Object>>,
    /// Whether a watch brought `after` as the very next version. A list or a reply may have skipped some.
    pub is_consecutive: bool,
}

impl CacheEvent {
    /// A change that may have skipped versions.
    pub fn between(before: Option<Arc<Object>>, after: Option<Arc<Object>>) -> Self {
        Self { before, after, is_consecutive: false }
    }

    /// The latest that is known of the object.
    pub fn object(&self) -> Option<&Arc<Object>> {
        self.after.as_ref().or(self.before.as_ref())
    }
}

/// Hears of changes in a cache.
pub trait Listener: Send + Sync {
    /// Called outside the lock of the cache, on the task that made the change. It must not block.
    fn changed(&self, change: &CacheEvent);
}

impl Listener for tokio::sync::Notify {
    fn changed(&self, _: &CacheEvent) {
        self.notify_one();
    }
}

/// Passes on every change but one to an object's status alone.
pub struct UnlessStatusAlone(pub Arc<dyn Listener>);

impl Listener for UnlessStatusAlone {
    fn changed(&self, change: &CacheEvent) {
        let sides = change.before.as_ref().zip(change.after.as_ref());
        if !sides.is_some_and(|(before, after)| before.differs_only_in_status(after)) {
            self.0.changed(change);
        }
    }
}

/// Names one subscription, so that it can be ended.
pub struct Ticket(Interest, u64);

impl Ticket {
    /// What the subscription is to.
    pub fn interest(&self) -> &Interest {
        &self.0
    }
}

/// An [`Interest`] that borrows its names, so that a change can look for its listeners without copying any.
#[derive(Clone, Copy, Hash)]
enum Topic<'a> {
    Everything,
    Object((&'a str, &'a str)),
    ChildOf(ParentId),
    List(&'a Query),
}

impl Interest {
    fn topic(&self) -> Topic<'_> {
        match self {
            Self::Everything => Topic::Everything,
            Self::Object(key) => Topic::Object(key.names()),
            Self::ChildOf(parent) => Topic::ChildOf(*parent),
            Self::List(query) => Topic::List(query),
        }
    }
}

/// The hash of a namespace and a label. Two that collide only make a change look at a few more lists.
type Place = u64;

/// All subscriptions to one cache, indexed so that a change finds its listeners at once.
#[derive(Default)]
pub struct Listeners {
    /// By the hash of their topic and the number of their ticket. The hash has a secret key and 64 bits, so it can stand
    /// for the topic, which would take several times the memory.
    by_topic: BTreeMap<(u64, u64), Arc<dyn Listener>>,
    /// The lists among them. Each is filed under its namespace and one label that it requires, if it requires any.
    lists: HashMap<Place, HashSet<Arc<Query>>>,
    tickets: u64,
}

impl Listeners {
    /// Starts a subscription.
    pub fn add(&mut self, mut interest: Interest, listener: Arc<dyn Listener>) -> Ticket {
        if let Interest::List(query) = &mut interest {
            *query = self.file(query);
        }
        self.tickets += 1;
        self.by_topic.insert((self.hash_of(interest.topic()), self.tickets), listener);
        Ticket(interest, self.tickets)
    }

    /// Ends a subscription, and gives its listener back.
    pub fn remove(&mut self, Ticket(interest, number): &Ticket) -> Option<Arc<dyn Listener>> {
        let listener = self.by_topic.remove(&(self.hash_of(interest.topic()), *number))?;
        if let Interest::List(query) = interest
            && self.on(interest.topic()).next().is_none()
        {
            for place in self.places_for(query).concat() {
                if self.lists.get_mut(&place).is_some_and(|lists| lists.remove(query) && lists.is_empty()) {
                    self.lists.remove(&place);
                }
            }
        }
        Some(listener)
    }

    /// The listener of every subscription.
    pub fn all(&self) -> impl Iterator<Item = &Arc<dyn Listener>> {
        self.by_topic.values()
    }

    /// The listeners to everything.
    pub fn observers(&self) -> impl Iterator<Item = &Arc<dyn Listener>> {
        self.on(Topic::Everything)
    }

    /// Whether anyone is subscribed to this object by name.
    pub fn is_read(&self, object: &dyn Named) -> bool {
        self.on(Topic::Object(object.names())).next().is_some()
    }

    /// The listeners that a change to one object concerns.
    pub fn concerned_by<'a>(&'a self, change: &'a CacheEvent) -> impl Iterator<Item = &'a Arc<dyn Listener>> {
        let [old_parent, new_parent] = [&change.before, &change.after].map(|side| ParentId::of(side.as_ref()?));
        let topics = [
            Some(Topic::Everything),
            change.object().map(|object| Topic::Object(object.names())),
            old_parent.filter(|_| old_parent != new_parent).map(Topic::ChildOf),
            new_parent.map(Topic::ChildOf),
        ];
        topics.into_iter().flatten().chain(self.lists_with(change).map(Topic::List)).flat_map(|topic| self.on(topic))
    }

    /// Files a list, unless it has been. Returns the copy of its query that all its subscriptions share.
    fn file(&mut self, query: &Arc<Query>) -> Arc<Query> {
        let ways = self.places_for(query);
        if let Some(filed) = ways.iter().flatten().find_map(|place| self.lists.get(place)?.get(query)) {
            return filed.clone();
        }
        // A label that many lists require, such as the name of the application, would tell them apart badly.
        let crowd = |places: &Vec<Place>| places.iter().filter_map(|it| self.lists.get(it)).map(HashSet::len).max();
        for place in ways.into_iter().min_by_key(crowd).unwrap_or_default() {
            self.lists.entry(place).or_default().insert(query.clone());
        }
        query.clone()
    }

    fn on(&self, topic: Topic) -> impl Iterator<Item = &Arc<dyn Listener>> + use<'_> {
        let hash = self.hash_of(topic);
        self.by_topic.range((hash, 0)..=(hash, u64::MAX)).map(|(_, listener)| listener)
    }

    /// The lists that the object was in, or now is.
    fn lists_with<'a>(&'a self, change: &'a CacheEvent) -> impl Iterator<Item = &'a Query> {
        let sides = || change.before.iter().chain(&change.after);
        let mut places = Vec::new();
        for object in sides().filter(|_| !self.lists.is_empty()) {
            for label in object.labels.iter().map(Some).chain([None]) {
                places.extend([None, Some(&*object.namespace)].map(|namespace| self.place(namespace, label)));
            }
        }
        places.sort_unstable();
        places.dedup();
        let lists = places.into_iter().filter_map(|place| self.lists.get(&place)).flatten();
        lists.map(|query| &**query).filter(move |query| sides().any(|it| query.matches(it)))
    }

    fn hash_of(&self, topic: Topic) -> u64 {
        self.lists.hasher().hash_one(topic)
    }

    fn place(&self, namespace: Option<&str>, label: Option<(&str, &str)>) -> Place {
        self.lists.hasher().hash_one((namespace, label))
    }

    /// The ways to file a list. Each has a place for every value of one label that the list requires.
    fn places_for(&self, Query { namespace, selector }: &Query) -> Vec<Vec<Place>> {
        let place = |label: Option<(&str, &str)>| self.place(namespace.as_deref(), label);
        let by_each_label = selector.required_labels();
        let ways: Vec<Vec<_>> =
            by_each_label.map(|(key, values)| values.iter().map(|value| place(Some((key, value)))).collect()).collect();
        if ways.is_empty() { vec![vec![place(None)]] } else { ways }
    }
}
