//! Keeps one store up to date: a list, then a stream of events, and the same again after any break.
//!
//! kube's `watcher` builds a typed tree of every object and hides whether its stream is healthy. This one hands raw
//! text to the store, and tells a readiness probe the truth.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tenon_core::json::text;
use tenon_core::{ApiError, ErrorKind, Version};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

use super::store::{Notifications, Store};
use crate::backoff::Backoff;
use crate::kube::{Api, Collection, Cursor, Page, parse_item, unanswered};
use crate::panics;

const RETRY: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(5) };
/// A server that has just come back may refuse lists for a while. For this long, reads wait rather than fail.
const RESTART_GRACE: Duration = Duration::from_secs(15);
/// How long past its time the server may leave a watch open before it counts as silent.
const SILENCE_MARGIN: Duration = Duration::from_secs(3);
const MAX_EVENT: usize = 16 << 20;
/// A first list of Secrets or ConfigMaps brings the bodies of each page that is small, to spare a request for each.
const READ_AHEAD_PAGE: usize = 2 << 20;
const READ_AHEAD_TOTAL: usize = 16 << 20;
/// A body up to this size counts an eighth against that total. For its size, it would cost the most to fetch later.
const SMALL_BODY: usize = 2 << 10;
/// The bodies that nobody has read are evicted once this long has passed with next to no taker.
const READ_AHEAD_LAPSE: Duration = Duration::from_secs(1);
/// Each look for takers goes through all the bodies, so the wait grows by one lapse for each this many.
const BODIES_FOR_A_LAPSE: usize = 5000;

/// How far a cache can be trusted.
#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    /// Its first list is under way. Reads of objects that it has not brought yet wait.
    Syncing,
    /// It follows the cluster.
    Live,
    /// It is whole but may be falling behind. Reads are still served.
    Interrupted(ApiError),
    /// The API server was down, or etcd was restored, so anything in it may be wrong. Reads wait for a new list.
    Stale(ApiError),
    /// Its namespace does not exist, so it is empty, and the host can have no right to watch it yet.
    NoNamespace,
    /// It cannot be listed, so reads fail.
    Failed(ApiError),
}

impl Health {
    /// Whether a list is to come that reads should wait for.
    pub fn awaits_list(&self) -> bool {
        matches!(self, Self::Syncing | Self::Stale(_))
    }
}

/// A store, and the state of the list and watch that fill it.
pub struct Feed {
    pub api: Api,
    pub collection: Collection,
    /// Whether plugins read from it. The others are the host's own.
    pub is_for_plugins: bool,
    pub store: Mutex<Store>,
    pub health: watch::Sender<Health>,
    /// The most objects that any try at the present list has brought. While this rises, the list is getting on.
    pub listed: AtomicUsize,
    /// Set from when a restore of etcd is noticed until a list has replaced the cache.
    is_restored: AtomicBool,
    restore_noticed: Notify,
}

/// Where a watch goes on from, once its stream has ended.
#[derive(Clone, Copy, PartialEq)]
enum Resume {
    LastEvent,
    NewList,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Just enough of an event to know it for an echo.
#[derive(Deserialize)]
struct Glimpse<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: GlimpsedObject<'a>,
}

#[derive(Deserialize)]
struct GlimpsedObject<'a> {
    #[serde(borrow)]
    metadata: GlimpsedMetadata<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct GlimpsedMetadata<'a> {
    #[serde(default)]
    namespace: &'a str,
    name: &'a str,
    resource_version: Version,
}

impl Feed {
    /// An empty cache, which [`Self::follow`] fills.
    pub fn new(api: Api, collection: Collection, is_for_plugins: bool) -> Self {
        Self {
            store: Mutex::new(Store::new(collection.resource.is_bulky())),
            api,
            collection,
            is_for_plugins,
            health: watch::Sender::new(Health::Syncing),
            listed: AtomicUsize::new(0),
            is_restored: AtomicBool::new(false),
            restore_noticed: Notify::new(),
        }
    }

    /// Changes the store, and then tells its listeners.
    pub fn update(&self, change: impl FnOnce(&mut Store) -> Notifications) {
        let notifications = change(&mut self.store.lock());
        notifications.deliver();
    }

    /// Stops trusting the cache at once, and has it listed again.
    pub fn relist_after_restore(&self) {
        self.is_restored.store(true, Ordering::Relaxed);
        self.distrust(ApiError::new(ErrorKind::Expired, "etcd was restored, so the cache is being listed again"));
        self.restore_noticed.notify_one();
    }

    fn distrust(&self, cause: ApiError) {
        let is_trusted = matches!(*self.health.borrow(), Health::Live | Health::Interrupted(_));
        if is_trusted {
            self.set_health(Health::Stale(cause));
        }
    }

    fn set_health(&self, health: Health) {
        let before = self.health.send_replace(health.clone());
        if let Health::Interrupted(error) | Health::Failed(error) = &health
            && before != health
        {
            let Collection { resource, namespace, .. } = &self.collection;
            tracing::warn!(kind = resource.kind, namespace, %error, "a watch is down, and is tried again");
        }
        let is_failed = |health: &Health| matches!(health, Health::Failed(_));
        if (is_failed(&before) && !is_failed(&health)) || (before == Health::NoNamespace && health == Health::Live) {
            self.update(|store| store.tell_everyone());
        } else if std::mem::discriminant(&before) != std::mem::discriminant(&health) {
            self.update(|store| store.tell_observers());
        }
    }

    /// Keeps the store up to date for good. Each stream is renewed after `lasting`.
    pub async fn follow(&self, lasting: Duration) -> Infallible {
        loop {
            let Err(panicked) = panics::catch(self.follow_through_outages(lasting)).await;
            tracing::error!(kind = self.collection.resource.kind, "a watch panicked, and is started again");
            // No listener is told, since one of them may be what panics.
            self.health.send_replace(Health::Failed(ApiError::new(ErrorKind::Other, panicked.to_string())));
            sleep(RETRY.longest).await;
        }
    }

    /// A server that was down may come back with a restored etcd, and a watch that resumed would never notice.
    async fn follow_through_outages(&self, lasting: Duration) -> Infallible {
        loop {
            tokio::select! {
                biased;
                outage = self.api.until_down() => self.distrust(outage),
                () = self.restore_noticed.notified() => {}
                never = self.list_and_watch(lasting) => match never {},
            }
            self.api.until_up().await;
        }
    }

    async fn list_and_watch(&self, lasting: Duration) -> Infallible {
        let (began, mut resume, mut failures) = (Instant::now(), Resume::NewList, 0);
        loop {
            let started = Instant::now();
            let listed = if resume == Resume::NewList { self.list().await } else { Ok(()) };
            let is_stale = matches!(*self.health.borrow(), Health::Stale(_));
            let has_lasted = match listed {
                Ok(()) => {
                    resume = self.watch(lasting).await;
                    started.elapsed() > Duration::from_secs(1)
                }
                Err(error) if self.lacks_namespace(&error).await => {
                    self.update(Store::clear);
                    self.set_health(Health::NoNamespace);
                    false
                }
                Err(_) if is_stale && began.elapsed() < RESTART_GRACE => false,
                Err(error) => {
                    if error.kind == ErrorKind::NotFound {
                        self.update(Store::clear);
                    }
                    self.set_health(Health::Failed(error));
                    false
                }
            };
            failures = if has_lasted { 0 } else { failures + 1 };
            if !has_lasted || *self.health.borrow() != Health::Live {
                sleep(RETRY.after(failures)).await;
            }
        }
    }

    /// While the server cannot say, the last answer stands.
    async fn lacks_namespace(&self, refusal: &ApiError) -> bool {
        let lacked_it = *self.health.borrow() == Health::NoNamespace;
        self.is_for_plugins && self.api.lacks_namespace(&self.collection.namespace, refusal).await.unwrap_or(lacked_it)
    }

    /// Follows one stream to its end.
    async fn watch(&self, lasting: Duration) -> Resume {
        let (from, opened) = (self.store.lock().watched.clone(), Instant::now());
        let (error, resume) = match self.api.watch(&self.collection, &from, lasting).await {
            Err(error) if error.kind == ErrorKind::Throttled => (error, Resume::LastEvent),
            Err(error) => (error, Resume::NewList),
            Ok(body) => match self.stream(body, lasting).await {
                // The server ends a watch early when its CRD changes, and objects may read otherwise now.
                Ok(()) if opened.elapsed() < lasting && !self.collection.resource.is_built_in() => {
                    return Resume::NewList;
                }
                Ok(()) => return Resume::LastEvent,
                Err(error) if matches!(error.kind, ErrorKind::NoAnswer | ErrorKind::Throttled) => {
                    (error, Resume::LastEvent)
                }
                Err(error) => (error, Resume::NewList),
            },
        };
        if error.kind != ErrorKind::Expired {
            self.set_health(Health::Interrupted(error));
        }
        resume
    }

    /// Evicts the bodies that the first list brought along, once no more of them are finding a reader.
    pub async fn evict_unread(&self) {
        let _ = self.health.subscribe().wait_for(|health| *health != Health::Syncing).await;
        sleep(READ_AHEAD_LAPSE).await;
        let mut unread = self.store.lock().unread();
        while !unread.is_empty() {
            tokio::time::sleep(READ_AHEAD_LAPSE * (1 + unread.len() / BODIES_FOR_A_LAPSE) as u32).await;
            let (mut store, before) = (self.store.lock(), unread.len());
            unread.retain(|key| store.is_unread(key));
            // A change to an object takes it off the list too, and a trickle of those must not keep all the others.
            if before - unread.len() <= before / 100 {
                unread.iter().for_each(|key| store.evict_unless_read(key));
                return crate::heap::trim();
            }
        }
    }

    /// A Plugin may name many namespaces, so the watch on one of them gets only a part of a budget.
    fn share_of(&self, budget: usize) -> usize {
        if self.collection.namespace.is_empty() { budget } else { budget / 64 }
    }

    /// `read_ahead` is the bytes of bulky bodies that may still be taken. A page that is too large counts as a full one.
    async fn page(&self, from: &Cursor, read_ahead: &mut usize) -> Result<Page, ApiError> {
        if *read_ahead > 0
            && let Ok(page) =
                self.api.page_within(self.share_of(READ_AHEAD_TOTAL).min(READ_AHEAD_PAGE), &self.collection, from).await
        {
            let cost = |bytes: usize| if bytes <= SMALL_BODY { bytes / 8 } else { bytes };
            *read_ahead = read_ahead.saturating_sub(page.objects.iter().map(|object| cost(object.json().len())).sum());
            return Ok(page);
        }
        *read_ahead = read_ahead.saturating_sub(READ_AHEAD_PAGE);
        let metadata_only = self.collection.metadata_only || self.collection.resource.is_bulky();
        self.api.page(&Collection { metadata_only, ..self.collection.clone() }, from).await
    }

    async fn list(&self) -> Result<(), ApiError> {
        // The host's own namespace holds modules, which are never small.
        let reads_ahead = self.is_for_plugins && self.collection.resource.is_bulky();
        let is_first = *self.health.borrow() == Health::Syncing;
        let mut read_ahead = if reads_ahead && is_first { self.share_of(READ_AHEAD_TOTAL) } else { 0 };
        let (mut uids, mut from) = (HashSet::new(), Cursor::default());
        self.store.lock().begin_list();
        loop {
            let page = self.page(&from, &mut read_ahead).await?;
            // Only a restore of etcd turns versions back.
            let is_restored = self.is_restored.load(Ordering::Relaxed) || page.version < self.store.lock().watched;
            for object in page.objects {
                uids.insert(object.uid.clone());
                self.update(|store| store.put_listed(Arc::new(object), is_restored));
            }
            self.listed.fetch_max(uids.len(), Ordering::Relaxed);
            let Some(next) = page.next else {
                self.update(|store| store.finish_list(&uids, page.version));
                break;
            };
            from = next;
        }
        self.is_restored.store(false, Ordering::Relaxed);
        self.listed.store(0, Ordering::Relaxed);
        if !matches!(*self.health.borrow(), Health::Interrupted(_)) {
            self.set_health(Health::Live);
        }
        Ok(())
    }

    async fn stream(&self, mut body: Body, lasting: Duration) -> Result<(), ApiError> {
        self.set_health(Health::Live);
        let mut pending = Vec::new();
        let silent = |_| ApiError::new(ErrorKind::NoAnswer, "the watch went silent");
        while let Some(frame) = tokio::time::timeout(lasting + SILENCE_MARGIN, body.frame()).await.map_err(silent)? {
            let data = frame.map_err(|error| unanswered(&error))?.into_data().unwrap_or_default();
            for part in data.split_inclusive(|byte| *byte == b'\n') {
                pending.extend_from_slice(part);
                if part.ends_with(b"\n") {
                    self.take_event(&std::mem::take(&mut pending))?;
                } else if pending.len() > MAX_EVENT {
                    return Err(ApiError::new(ErrorKind::AnswerTooLarge, "a watch event is larger than 16 MiB"));
                }
            }
        }
        Ok(())
    }

    /// Most events in a busy cluster follow the host's own writes, whose replies it has already parsed.
    fn takes_as_echo(&self, line: &[u8]) -> bool {
        let Ok(Glimpse { r#type: "ADDED" | "MODIFIED", object }) = serde_json::from_slice(line) else { return false };
        let (GlimpsedMetadata { namespace, name, resource_version }, mut store) = (object.metadata, self.store.lock());
        let is_echo = store.has_whole(&(namespace, name), &resource_version);
        if is_echo {
            advance(&mut store, resource_version);
        }
        is_echo
    }

    fn take_event(&self, line: &[u8]) -> Result<(), ApiError> {
        if self.takes_as_echo(line) {
            return Ok(());
        }
        let event: Event = serde_json::from_slice(line)
            .map_err(|_| ApiError::new(ErrorKind::BadAnswer, "a watch event is malformed"))?;
        let tree = || serde_json::from_str::<Value>(event.object.get()).unwrap_or_default();
        match event.r#type {
            "ERROR" => {
                let code = tree()["code"].as_u64().and_then(|code| code.try_into().ok()).filter(|code| *code != 0);
                return Err(ApiError::from_response(code.unwrap_or(500), event.object.get()));
            }
            "BOOKMARK" => advance(&mut self.store.lock(), Version(text(&tree()["metadata"]["resourceVersion"]).into())),
            kind => {
                let Some(object) = parse_item(&self.collection, event.object) else {
                    return Ok(());
                };
                self.update(|store| {
                    advance(store, object.version.clone());
                    if kind == "DELETED" { store.remove(&object) } else { store.put(Arc::new(object)) }
                });
            }
        }
        Ok(())
    }
}

fn advance(store: &mut Store, version: Version) {
    if version > store.watched {
        store.watched = version;
    }
}
