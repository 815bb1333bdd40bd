//! Who waits for what in one kind's cache.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use tenon_core::Object;
use tenon_engine::Query;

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

    /// With a key that has no name, this says whether the object is in its namespace.
    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&*other.0)
    }
}

/// What a listener wants to hear of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Interest {
    /// Any object of the kind, and the health of the watch.
    Everything,
    /// One object, whether or not it exists.
    Object(Key),
    /// The objects whose parent annotation has this value.
    ChildOf(Box<str>),
    /// The objects that enter, change in or leave a list.
    List(Box<Query>),
}

/// A change to one object. With neither side, the watch itself broke or recovered.
#[derive(Clone, Default)]
pub struct CacheEvent {
    /// `None` if the object is new.
    pub before: Option<Arc<Object>>,
    /// `None` if the object is gone.
    pub after: Option<Arc<Object>>,
}

impl CacheEvent {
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
pub struct Ticket(Arc<Interest>, u64);

impl Ticket {
    /// What the subscription is to.
    pub fn interest(&self) -> &Interest {
        &self.0
    }
}

/// By the number of their tickets, which only rises.
type Subscribers = Vec<(u64, Arc<dyn Listener>)>;

/// The hash of a namespace and a label. Two that collide only make a change look at a few more lists.
type Place = u64;

/// All subscriptions to one cache, indexed so that a change finds its listeners at once.
#[derive(Default)]
pub struct Listeners {
    by_interest: HashMap<Arc<Interest>, Subscribers>,
    /// The lists among them. Each is filed under its namespace and one label that it requires, if it requires any.
    lists: HashMap<Place, HashSet<Arc<Interest>>>,
    tickets: u64,
}

impl Listeners {
    /// Starts a subscription.
    pub fn add(&mut self, interest: Interest, listener: Arc<dyn Listener>) -> Ticket {
        self.tickets += 1;
        let entry = self.by_interest.entry(Arc::new(interest));
        let interest = entry.key().clone();
        let subscribers = entry.or_insert_with(|| Vec::with_capacity(1));
        subscribers.push((self.tickets, listener));
        if let (Interest::List(query), 1) = (&*interest, subscribers.len()) {
            // A label that many lists require, such as the name of the application, would tell them apart badly.
            let crowd = |places: &Vec<Place>| places.iter().filter_map(|it| self.lists.get(it)).map(HashSet::len).max();
            for place in self.places_for(query).into_iter().min_by_key(crowd).unwrap_or_default() {
                self.lists.entry(place).or_default().insert(interest.clone());
            }
        }
        Ticket(interest, self.tickets)
    }

    /// Ends a subscription, and gives its listener back.
    pub fn remove(&mut self, Ticket(interest, number): &Ticket) -> Option<Arc<dyn Listener>> {
        let subscribers = self.by_interest.get_mut(interest)?;
        let (_, listener) = subscribers.remove(subscribers.binary_search_by_key(number, |(number, _)| *number).ok()?);
        if subscribers.is_empty() {
            self.by_interest.remove(interest);
            if let Interest::List(query) = &**interest {
                for place in self.places_for(query).concat() {
                    if self.lists.get_mut(&place).is_some_and(|lists| lists.remove(interest) && lists.is_empty()) {
                        self.lists.remove(&place);
                    }
                }
            }
        }
        Some(listener)
    }

    /// The listener of every subscription.
    pub fn all(&self) -> impl Iterator<Item = &Arc<dyn Listener>> {
        self.by_interest.values().flatten().map(|(_, listener)| listener)
    }

    /// The listeners with just this interest.
    pub fn on(&self, interest: &Interest) -> impl Iterator<Item = &Arc<dyn Listener>> + use<'_> {
        self.by_interest.get(interest).into_iter().flatten().map(|(_, listener)| listener)
    }

    /// Those on the lists that the object was in, or now is.
    pub fn on_lists_with<'a>(&'a self, change: &'a CacheEvent) -> impl Iterator<Item = &'a Arc<dyn Listener>> {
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
        lists
            .filter(move |list| matches!(&***list, Interest::List(query) if sides().any(|it| query.matches(it))))
            .flat_map(|list| self.on(list))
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
