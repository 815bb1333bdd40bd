//! Who waits for what in one kind's cache.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tenon_core::{Object, Selector};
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

/// All subscriptions to one cache, indexed so that a change finds its listeners at once.
#[derive(Default)]
pub struct Listeners {
    by_interest: HashMap<Arc<Interest>, Subscribers>,
    /// The lists among them, in the order of their namespaces.
    lists: BTreeMap<Query, Arc<Interest>>,
    tickets: u64,
}

impl Listeners {
    /// Starts a subscription.
    pub fn add(&mut self, interest: Interest, listener: Arc<dyn Listener>) -> Ticket {
        self.tickets += 1;
        let entry = self.by_interest.entry(Arc::new(interest));
        let interest = entry.key().clone();
        entry.or_insert_with(|| Vec::with_capacity(1)).push((self.tickets, listener));
        if let Interest::List(query) = &*interest {
            self.lists.insert((**query).clone(), interest.clone());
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
                self.lists.remove(query);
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
        let scopes = [None, change.object().map(|object| &*object.namespace)];
        let lists = scopes.into_iter().filter(|_| !self.lists.is_empty()).flat_map(|scope| {
            let first = Query { namespace: scope.map(Into::into), selector: Selector::default() };
            self.lists.range(first..).take_while(move |(query, _)| query.namespace.as_deref() == scope)
        });
        lists
            .filter(|(query, _)| change.before.iter().chain(&change.after).any(|object| query.matches(object)))
            .flat_map(|(_, interest)| self.on(interest))
    }
}
