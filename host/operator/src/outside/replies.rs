//! One plugin's cache of replies. Objects that ask the same thing share one request, and one that failed backs off.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tenon_core::http::Response;
use tenon_core::http::reply::{Fetched, Need};
use tenon_core::plan::request::RequestKey;
use tokio::time::Instant;

use super::metrics::HttpMetrics;
use super::server::Server;
use crate::backoff::Backoff;

/// The size of one plugin's cache. A reply that does not fit is used once and not kept.
const CACHE_BYTES: usize = 32 << 20;
/// What an entry takes besides its reply.
const ENTRY_BYTES: usize = 256;
/// How long a failure is given to everyone who asks the same.
const RETRY: Backoff = Backoff { first: Duration::from_millis(400), longest: Duration::from_secs(30) };
/// How long a failure is remembered, so that the next one backs off further. Objects retry within five minutes.
const FAILURE_KEPT: Duration = Duration::from_secs(600);
/// How often expired replies are dropped, and how often while the cache is full.
const SWEEP_EVERY: Duration = Duration::from_secs(30);
const SWEEP_WHEN_FULL: Duration = Duration::from_secs(1);

/// How one request went.
#[derive(Clone)]
pub struct Outcome {
    pub fetched: Fetched<Instant>,
    /// The response, or why there is none.
    pub answer: Result<Arc<Response>, Arc<str>>,
    /// Whether it ends the read as a failure.
    pub has_failed: bool,
    pub server: Arc<Server>,
}

#[derive(Clone)]
struct Entry {
    outcome: Outcome,
    /// How many failures of this request came right before this outcome.
    earlier_failures: u32,
    keep_until: Instant,
}

impl Entry {
    fn serves(&self, need: Need<Instant>, not_before: Option<Instant>) -> bool {
        let Outcome { fetched, has_failed, server, .. } = &self.outcome;
        match has_failed {
            _ if not_before.is_some_and(|time| fetched.asked < time) => false,
            true => {
                fetched.serves(Need { max_age: RETRY.after(self.earlier_failures), asked_after: None, ..need }, None)
            }
            false => fetched.serves(need, server.last_send()),
        }
    }

    fn size(&self) -> usize {
        ENTRY_BYTES + self.outcome.answer.as_ref().map_or_else(|cause| cause.len(), |response| response.size())
    }
}

/// Whoever holds it makes the request. The others then find the outcome in it, even if the cache had no room.
type Flight = tokio::sync::Mutex<Option<Entry>>;

struct Table {
    entries: HashMap<RequestKey, Entry>,
    flights: HashMap<RequestKey, Weak<Flight>>,
    bytes: usize,
    swept: Instant,
}

/// The cache.
pub struct Replies {
    table: Mutex<Table>,
    metrics: Arc<HttpMetrics>,
}

impl Replies {
    pub fn new(metrics: Arc<HttpMetrics>) -> Self {
        let table = Table { entries: HashMap::new(), flights: HashMap::new(), bytes: 0, swept: Instant::now() };
        Self { table: table.into(), metrics }
    }

    /// Gives a cached outcome that meets the need, or else that of `fetch`. Also says whether `fetch` was spared.
    /// Unlike `need`, `not_before` also ends the back-off of a request that failed before that time.
    pub async fn get<F: Future<Output = Outcome>>(
        &self,
        key: RequestKey,
        need: Need<Instant>,
        not_before: Option<Instant>,
        fetch: impl FnOnce() -> F,
    ) -> (Outcome, bool) {
        let flight = match self.look_up(&key, need, not_before) {
            Ok(outcome) => return (outcome, true),
            Err(flight) => flight,
        };
        let mut shared = flight.lock().await;
        if let Some(entry) = shared.as_ref().filter(|entry| entry.serves(need, not_before)) {
            return (entry.outcome.clone(), true);
        }
        let outcome = fetch().await;
        *shared = Some(self.store(key, outcome.clone(), need.max_age));
        (outcome, false)
    }

    fn look_up(
        &self,
        key: &RequestKey,
        need: Need<Instant>,
        not_before: Option<Instant>,
    ) -> Result<Outcome, Arc<Flight>> {
        let mut table = self.table.lock();
        if let Some(entry) = table.entries.get_mut(key).filter(|entry| entry.serves(need, not_before)) {
            entry.keep_until = entry.keep_until.max(entry.outcome.fetched.answered + need.max_age);
            return Ok(entry.outcome.clone());
        }
        if let Some(flight) = table.flights.get(key).and_then(Weak::upgrade) {
            return Err(flight);
        }
        if table.flights.len() == table.flights.capacity() {
            table.flights.retain(|_, flight| flight.strong_count() > 0);
        }
        let flight = Arc::default();
        table.flights.insert(*key, Arc::downgrade(&flight));
        Err(flight)
    }

    fn store(&self, key: RequestKey, outcome: Outcome, max_age: Duration) -> Entry {
        let (mut table, now) = (self.table.lock(), outcome.fetched.answered);
        let earlier = table.remove(&key).filter(|earlier| earlier.outcome.has_failed);
        let earlier_failures = earlier.map_or(0, |earlier| earlier.earlier_failures.saturating_add(1));
        let keep_until = now + if outcome.has_failed { FAILURE_KEPT } else { max_age };
        let entry = Entry { outcome, earlier_failures, keep_until };

        let fits = |table: &Table| table.bytes + entry.size() <= CACHE_BYTES;
        if now >= table.swept + if fits(&table) { SWEEP_EVERY } else { SWEEP_WHEN_FULL } {
            table.entries.retain(|_, entry| entry.keep_until > now);
            (table.bytes, table.swept) = (table.entries.values().map(Entry::size).sum(), now);
        }
        if fits(&table) {
            table.bytes += entry.size();
            table.entries.insert(key, entry.clone());
        } else if self.metrics.uncached.inc() == 0 {
            tracing::warn!(
                "a plugin's cache of HTTP replies is full, so more requests are made: see tenon_http_uncached_total"
            );
        }
        self.metrics.cache_bytes.set(table.bytes as i64);
        entry
    }

    /// Drops the reply to one request.
    pub fn forget(&self, key: &RequestKey) {
        let mut table = self.table.lock();
        table.remove(key);
        table.flights.remove(key);
        self.metrics.cache_bytes.set(table.bytes as i64);
    }

    /// Drops every reply.
    pub fn clear(&self) {
        let mut table = self.table.lock();
        (table.entries, table.flights, table.bytes) = Default::default();
        self.metrics.cache_bytes.set(0);
    }
}

impl Table {
    fn remove(&mut self, key: &RequestKey) -> Option<Entry> {
        self.entries.remove(key).inspect(|entry| self.bytes -= entry.size())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures::future::join_all;
    use tokio::time::sleep;

    use super::super::server::Servers;
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// A cache before a server that takes a second to answer.
    struct Rig {
        replies: Replies,
        server: Arc<Server>,
        requests: AtomicUsize,
    }

    impl Rig {
        fn new() -> Self {
            Self { replies: Replies::new(Arc::default()), server: Servers::default().get("a"), requests: 0.into() }
        }

        /// Gives the number of requests so far. A reply of no size is a failure.
        async fn read(&self, key: u8, size: usize) -> usize {
            let need = Need { since: Instant::now(), max_age: MINUTE, asked_after: None };
            let fetch = async || {
                let asked = Instant::now();
                self.requests.fetch_add(1, Ordering::Relaxed);
                sleep(Duration::from_secs(1)).await;
                let answer = Ok(Response { body: vec![0; size], ..Response::default() }.into());
                let fetched = Fetched { asked, answered: Instant::now() };
                Outcome { fetched, answer, has_failed: size == 0, server: self.server.clone() }
            };
            self.replies.get([key; 32], need, None, fetch).await;
            self.requests.load(Ordering::Relaxed)
        }
    }

    #[tokio::test(start_paused = true)]
    async fn many_readers_make_one_request_until_the_reply_is_old_or_a_send_follows_it() {
        let rig = Rig::new();
        assert_eq!(join_all((0..100).map(|_| rig.read(1, 1))).await, [1; 100]);
        sleep(MINUTE / 2).await;
        assert_eq!(rig.read(1, 1).await, 1);
        sleep(MINUTE / 2).await;
        assert_eq!(rig.read(1, 1).await, 2);
        rig.server.note_send();
        assert_eq!(rig.read(1, 1).await, 3);
        rig.replies.forget(&[1; 32]);
        assert_eq!((rig.read(1, 1).await, rig.read(1, 1).await), (4, 4));
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_backs_off_that_request_alone() {
        let rig = Rig::new();
        assert_eq!((rig.read(1, 0).await, rig.read(1, 0).await, rig.read(2, 1).await), (1, 1, 2));
        assert_eq!(rig.read(1, 0).await, 3);
        sleep(RETRY.first).await;
        assert_eq!(rig.read(1, 0).await, 3);
        sleep(RETRY.first).await;
        assert_eq!(rig.read(1, 0).await, 4);
    }

    #[tokio::test(start_paused = true)]
    async fn a_full_cache_keeps_no_more_until_its_replies_expire_but_still_shares_a_request() {
        let (rig, large) = (Rig::new(), CACHE_BYTES / 2);
        rig.read(1, large).await;
        assert_eq!(join_all([rig.read(2, large), rig.read(2, large)]).await, [2, 2]);
        assert_eq!((rig.read(2, large).await, rig.read(1, large).await), (3, 3));
        assert_eq!(rig.replies.metrics.uncached.get(), 2);
        sleep(MINUTE).await;
        assert_eq!((rig.read(2, large).await, rig.read(2, large).await), (4, 4));
    }
}
