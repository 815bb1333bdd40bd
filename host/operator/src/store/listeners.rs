//! Who waits for what in one kind's cache.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tenon_core::{Object, Selector};
use tenon_engine::Query;

use super::Key;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Interest {
    Everything,
    Object(Key),
    /// The objects with this parent mark.
    Marked(Box<str>),
    List(Box<Query>),
}

/// With neither side, the watch itself broke or recovered.
#[derive(Clone, Default)]
pub struct Change {
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
}

impl Change {
    pub fn object(&self) -> Option<&Arc<Object>> {
        self.after.as_ref().or(self.before.as_ref())
    }
}

pub trait Listener: Send + Sync {
    fn changed(&self, change: &Change);
}

impl Listener for tokio::sync::Notify {
    fn changed(&self, _: &Change) {
        self.notify_one();
    }
}

pub struct Ticket(Arc<Interest>, u64);

impl Ticket {
    pub fn interest(&self) -> &Interest {
        &self.0
    }
}

/// By the number of their tickets, which only rises.
type Audience = Vec<(u64, Arc<dyn Listener>)>;

#[derive(Default)]
pub struct Listeners {
    audiences: HashMap<Arc<Interest>, Audience>,
    /// The lists among them, in the order of their namespaces.
    lists: BTreeMap<Query, Arc<Interest>>,
    tickets: u64,
}

impl Listeners {
    pub fn add(&mut self, interest: Interest, listener: Arc<dyn Listener>) -> Ticket {
        self.tickets += 1;
        let entry = self.audiences.entry(Arc::new(interest));
        let interest = entry.key().clone();
        entry.or_insert_with(|| Vec::with_capacity(1)).push((self.tickets, listener));
        if let Interest::List(query) = &*interest {
            self.lists.insert((**query).clone(), interest.clone());
        }
        Ticket(interest, self.tickets)
    }

    pub fn remove(&mut self, Ticket(interest, number): &Ticket) -> Option<Arc<dyn Listener>> {
        let audience = self.audiences.get_mut(interest)?;
        let (_, listener) = audience.remove(audience.binary_search_by_key(number, |(number, _)| *number).ok()?);
        if audience.is_empty() {
            self.audiences.remove(interest);
            if let Interest::List(query) = &**interest {
                self.lists.remove(query);
            }
        }
        Some(listener)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<dyn Listener>> {
        self.audiences.values().flatten().map(|(_, listener)| listener)
    }

    pub fn on(&self, interest: &Interest) -> impl Iterator<Item = &Arc<dyn Listener>> + use<'_> {
        self.audiences.get(interest).into_iter().flatten().map(|(_, listener)| listener)
    }

    /// Those on the lists that the object was in, or now is.
    pub fn on_lists_with<'a>(&'a self, change: &'a Change) -> impl Iterator<Item = &'a Arc<dyn Listener>> {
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
