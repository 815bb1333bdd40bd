//! Keeps one store up to date: a list, then a stream of events, and the same again after any break.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tenon_core::Version;
use tenon_core::api::ApiError;
use tenon_core::json::text;
use tokio::sync::watch;

use super::Health;
use crate::api::{self, Api, Collection, Cursor, Page};
use crate::store::{Key, Notices, Store};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// How long past its time the server may leave a watch open before it counts as silent.
const SILENCE_MARGIN: Duration = Duration::from_secs(3);
const MAX_EVENT: usize = 16 << 20;
/// A first list of Secrets or ConfigMaps brings the bodies of each page that is small, to spare a request for each.
const READ_AHEAD_PAGE: usize = 2 << 20;
const READ_AHEAD_TOTAL: usize = 16 << 20;
/// Those that nobody has read are shed once this long has passed with no taker.
const READ_AHEAD_LAPSE: Duration = Duration::from_secs(1);

pub struct Feed {
    pub api: Api,
    pub collection: Collection,
    pub store: Mutex<Store>,
    pub health: watch::Sender<Health>,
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
    pub fn update(&self, change: impl FnOnce(&mut Store) -> Notices) {
        let notices = change(&mut self.store.lock());
        notices.deliver();
    }

    fn set_health(&self, health: Health) {
        let before = self.health.send_replace(health.clone());
        if let Health::Interrupted(error) | Health::Failed(error) = &health
            && before != health
        {
            tracing::warn!(kind = self.collection.resource.kind, %error, "a watch is down, and is tried again");
        }
        let is_failed = |health: &Health| matches!(health, Health::Failed(_));
        if is_failed(&before) && !is_failed(&health) {
            self.update(|store| store.tell_everyone());
        } else if std::mem::discriminant(&before) != std::mem::discriminant(&health) {
            self.update(|store| store.tell_observers());
        }
    }

    pub async fn follow(self: Arc<Self>, lasting: Duration) {
        let (mut pause, mut must_list) = (FIRST_PAUSE, true);
        loop {
            let started = Instant::now();
            let listed = if must_list { self.list().await } else { Ok(()) };
            match listed {
                Err(error) => {
                    if error.code == 404 {
                        self.update(Store::clear);
                    }
                    self.set_health(Health::Failed(error));
                }
                Ok(()) => {
                    if matches!(*self.health.borrow(), Health::Syncing | Health::Failed(_)) {
                        self.set_health(Health::Live);
                    }
                    let opened = Instant::now();
                    let ended = self.stream(lasting).await;
                    must_list = match &ended {
                        // The server ends a watch early when its CRD changes, and objects may read otherwise now.
                        Ok(()) => opened.elapsed() < lasting && !self.collection.resource.is_built_in(),
                        // After a broken connection or a busy server the stream resumes where it was.
                        Err(error) => !matches!(error.code, 0 | 429),
                    };
                    if let Some(error) = ended.err().filter(|error| error.code != 410) {
                        self.set_health(Health::Interrupted(error));
                    }
                }
            }
            let has_lasted =
                started.elapsed() > Duration::from_secs(1) && !matches!(*self.health.borrow(), Health::Failed(_));
            pause = if has_lasted { FIRST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            if !has_lasted || *self.health.borrow() != Health::Live {
                tokio::time::sleep(pause).await;
            }
        }
    }

    pub async fn shed_unread(self: Arc<Self>) {
        let _ = self.health.subscribe().wait_for(|health| *health != Health::Syncing).await;
        let mut before = usize::MAX;
        while before > 0 {
            tokio::time::sleep(READ_AHEAD_LAPSE).await;
            let mut store = self.store.lock();
            let unread = store.unread();
            if std::mem::replace(&mut before, unread.len()) == unread.len() {
                unread.iter().for_each(|key| store.shed_unless_read(key));
                return crate::heap::trim();
            }
        }
    }

    /// `read_ahead` is the bytes of bulky bodies that may still be taken. A page that is too large counts as a full one.
    async fn page(&self, from: &Cursor, read_ahead: &mut usize) -> Result<Page, ApiError> {
        if *read_ahead > 0
            && let Ok(page) = self.api.page_within(READ_AHEAD_PAGE, &self.collection, from).await
        {
            *read_ahead = read_ahead.saturating_sub(page.objects.iter().map(|object| object.json().len()).sum());
            return Ok(page);
        }
        *read_ahead = read_ahead.saturating_sub(READ_AHEAD_PAGE);
        let metadata_only = self.collection.metadata_only || self.collection.resource.is_bulky();
        self.api.page(&Collection { metadata_only, ..self.collection.clone() }, from).await
    }

    async fn list(&self) -> Result<(), ApiError> {
        // The host's own namespace holds modules, which are never small.
        let is_for_plugins = self.collection.resource.is_bulky() && self.collection.namespace.is_empty();
        let is_first = *self.health.borrow() == Health::Syncing;
        let mut read_ahead = if is_for_plugins && is_first { READ_AHEAD_TOTAL } else { 0 };
        let (mut uids, mut from) = (HashSet::new(), Cursor::default());
        loop {
            let page = self.page(&from, &mut read_ahead).await?;
            // Only a restore of etcd turns versions back, and then nothing in the cache can be trusted.
            self.update(|store| if page.version < store.watched { store.clear() } else { Notices::default() });
            for object in page.objects {
                uids.insert(object.uid.clone());
                self.update(|store| store.put_listed(Arc::new(object)));
            }
            let Some(next) = page.next else {
                self.update(|store| store.finish_list(&uids, page.version));
                return Ok(());
            };
            from = next;
        }
    }

    async fn stream(&self, lasting: Duration) -> Result<(), ApiError> {
        let from = self.store.lock().watched.clone();
        let mut body = self.api.watch(&self.collection, &from, lasting).await?;
        self.set_health(Health::Live);
        let mut pending = Vec::new();
        let silent = |_| ApiError::new(0, "the watch went silent");
        while let Some(frame) = tokio::time::timeout(lasting + SILENCE_MARGIN, body.frame()).await.map_err(silent)? {
            let data = frame.map_err(|error| api::unanswered(&error))?.into_data().unwrap_or_default();
            for part in data.split_inclusive(|byte| *byte == b'\n') {
                pending.extend_from_slice(part);
                if part.ends_with(b"\n") {
                    self.take_event(&std::mem::take(&mut pending))?;
                } else if pending.len() > MAX_EVENT {
                    return Err(ApiError::new(500, "a watch event is larger than 16 MiB"));
                }
            }
        }
        Ok(())
    }

    /// Most events in a busy cluster follow the host's own writes, whose replies it has already parsed.
    fn takes_as_echo(&self, line: &[u8]) -> bool {
        let Ok(Glimpse { r#type: "ADDED" | "MODIFIED", object }) = serde_json::from_slice(line) else { return false };
        let (GlimpsedMetadata { namespace, name, resource_version }, mut store) = (object.metadata, self.store.lock());
        let is_echo = store.has_whole(&Key::new(namespace, name), &resource_version);
        if is_echo {
            advance(&mut store, resource_version);
        }
        is_echo
    }

    fn take_event(&self, line: &[u8]) -> Result<(), ApiError> {
        if self.takes_as_echo(line) {
            return Ok(());
        }
        let event: Event =
            serde_json::from_slice(line).map_err(|_| ApiError::new(500, "a watch event is malformed"))?;
        let tree = || serde_json::from_str::<Value>(event.object.get()).unwrap_or_default();
        match event.r#type {
            "ERROR" => {
                let code = tree()["code"].as_u64().and_then(|code| code.try_into().ok()).filter(|code| *code != 0);
                return Err(ApiError::from_response(code.unwrap_or(500), event.object.get()));
            }
            "BOOKMARK" => advance(&mut self.store.lock(), Version(text(&tree()["metadata"]["resourceVersion"]).into())),
            kind => {
                let Some(object) =
                    api::parse_item(&self.collection.resource, event.object, self.collection.metadata_only)
                else {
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
