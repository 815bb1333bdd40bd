//! Which kinds the cluster serves, looked up once and refreshed when a CRD changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::json::{self, text};
use tenon_core::k8s::schema;
use tenon_core::k8s::target::group_of;
use tenon_core::{ApiError, ErrorKind, Kind, Resource};
use tokio::sync::{Notify, broadcast};

use super::api::Api;
use super::memo::{Memo, Memos};
use super::request::version_path;
use super::resources;

/// Catches changes to aggregated APIs, which have no CRD.
const REFRESH_EVERY: Duration = Duration::from_secs(60);
/// Discovery trails a CRD's change, by more on a busy server. These are the milliseconds between looks.
const LOOKS_AFTER_CHANGE: [u64; 5] = [50, 150, 400, 1500, 5000];

/// Each group's `apiVersion`s, the preferred one first.
type Groups = BTreeMap<String, Vec<String>>;

/// What the host needs of a kind's CRD.
#[derive(Clone)]
pub struct Definition {
    /// The schema of `status`, or null for a kind with no CRD.
    pub status_schema: Arc<Value>,
    /// The path of the count that the `scale` subresource sets.
    pub replicas_path: Option<String>,
}

/// A cache of what the API server says of its kinds.
pub struct Discovery {
    api: Api,
    groups: Memo<Arc<Groups>>,
    resources: Memos<String, Arc<[Arc<Resource>]>>,
    definitions: Memos<Resource, Definition>,
    /// The groups in which a CRD has changed since the last look.
    touched: Mutex<BTreeSet<String>>,
    touch: Notify,
    changes: broadcast::Sender<String>,
}

impl Discovery {
    /// Knows nothing yet, and asks when it is first asked.
    pub fn new(api: Api) -> Self {
        Self {
            api,
            groups: Memo::default(),
            resources: Memos::new(),
            definitions: Memos::new(),
            touched: Mutex::default(),
            touch: Notify::new(),
            changes: broadcast::channel(256).0,
        }
    }

    /// The names of the groups that change.
    pub(crate) fn changes(&self) -> broadcast::Receiver<String> {
        self.changes.subscribe()
    }

    /// Takes in that the CRD of this name, which is `PLURAL.GROUP`, has changed.
    pub(crate) fn note_crd_changed(&self, name: &str) {
        if let Some((_, group)) = name.split_once('.') {
            self.touched.lock().insert(group.into());
            self.touch.notify_one();
        }
    }

    /// How the kind is served, or `None` if it is not.
    pub async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        let groups = self.groups().await?;
        let is_asked = |api_version: &&String| {
            kind.version.as_deref().is_none_or(|asked| api_version.rsplit('/').next() == Some(asked))
        };
        for api_version in groups.get(&kind.group).into_iter().flatten().filter(is_asked) {
            let resources = self.resources.of(api_version).get(|| self.load_resources(api_version)).await?;
            if let Some(resource) = resources.iter().find(|resource| resource.kind == kind.kind) {
                return Ok(Some(resource.clone()));
            }
        }
        Ok(None)
    }

    /// What the kind's CRD says of this version.
    pub async fn definition(&self, resource: &Resource) -> Result<Definition, ApiError> {
        let load = || async {
            let name = format!("{}.{}", resource.plural, resource.group());
            let crd =
                if resource.is_built_in() { None } else { self.api.get(&resources::crds().target("", &name)).await? };
            let crd = crd.map(|crd| crd.value()).unwrap_or_default();
            let status_schema = schema::of_status(&crd, resource.version()).into();
            Ok(Definition { status_schema, replicas_path: schema::replicas_path(&crd, resource.version()) })
        };
        self.definitions.of(resource).get(load).await
    }

    /// Each group's `apiVersion`s, the preferred one first.
    pub async fn groups(&self) -> Result<Arc<Groups>, ApiError> {
        self.groups.get(|| self.load_groups()).await
    }

    async fn load_groups(&self) -> Result<Arc<Groups>, ApiError> {
        let answer = self
            .api
            .get_path("/apis")
            .await?
            .ok_or_else(|| ApiError::new(ErrorKind::NotFound, "this is not a Kubernetes API server"))?;
        let mut groups = Groups::from([(String::new(), vec!["v1".to_owned()])]);
        for group in json::items(&answer["groups"]) {
            let mut versions: Vec<_> =
                json::items(&group["versions"]).iter().map(|one| text(&one["groupVersion"]).to_owned()).collect();
            versions.sort_by_key(|version| *version != group["preferredVersion"]["groupVersion"]);
            groups.insert(text(&group["name"]).into(), versions);
        }
        Ok(Arc::new(groups))
    }

    async fn load_resources(&self, api_version: &str) -> Result<Arc<[Arc<Resource>]>, ApiError> {
        let answer = self.api.get_path(&version_path(api_version)).await?.unwrap_or_default();
        let entries = json::items(&answer["resources"]);
        // Reviews and the like can only be created, so they are no objects that a plugin could read or keep.
        let is_watchable = |entry: &&Value| {
            json::items(&entry["verbs"]).iter().any(|verb| verb == "watch") && !text(&entry["name"]).contains('/')
        };
        let resource = |entry: &Value| Resource {
            api_version: api_version.into(),
            kind: text(&entry["kind"]).into(),
            plural: text(&entry["name"]).into(),
            namespaced: entry["namespaced"] == true,
            has_status: entries
                .iter()
                .any(|other| text(&other["name"]).strip_suffix("/status") == entry["name"].as_str()),
        };
        let mut resources: Vec<_> = entries.iter().filter(is_watchable).map(resource).map(Arc::new).collect();
        resources.sort_by(|one, other| one.plural.cmp(&other.plural));
        Ok(resources.into())
    }

    /// Refreshes what is known, for as long as the host runs.
    pub(crate) async fn keep_fresh(&self) -> Infallible {
        // Each group with a changed CRD, and the number of looks that it has had since.
        let mut followed: BTreeMap<String, usize> = BTreeMap::new();
        // Each `apiVersion` is refreshed on its own, since an aggregated API may hang.
        let (mut refreshes, mut under_way) = (FuturesUnordered::new(), HashSet::new());
        loop {
            let mut look = std::pin::pin!(self.look(&mut followed));
            let due = loop {
                tokio::select! {
                    due = &mut look => break due,
                    Some(api_version) = refreshes.next() => drop(under_way.remove(&api_version)),
                }
            };
            let due = due.into_iter().filter(|api_version| under_way.insert(api_version.clone()));
            refreshes.extend(due.map(|api_version| self.refresh_resources(api_version)));
        }
    }

    /// Waits until a look is due, and refreshes the groups. Gives the `apiVersion`s that are to be refreshed too.
    async fn look(&self, followed: &mut BTreeMap<String, usize>) -> Vec<String> {
        let pause_after = |looks: usize| Duration::from_millis(LOOKS_AFTER_CHANGE[looks]);
        let pause = followed.values().copied().min().map_or(REFRESH_EVERY, pause_after);
        if tokio::time::timeout(pause, self.touch.notified()).await.is_ok() {
            tokio::time::sleep(pause_after(0)).await;
        }
        let mut changed = std::mem::take(&mut *self.touched.lock());
        followed.extend(changed.iter().map(|group| (group.clone(), 0)));
        match self.groups.refresh(self.load_groups()).await {
            Ok(Some((before, after))) => {
                let groups = before.keys().chain(after.keys());
                changed.extend(groups.filter(|group| before.get(*group) != after.get(*group)).cloned());
            }
            Ok(None) => {}
            Err(error) => tracing::warn!(%error, "cannot refresh discovery"),
        }
        changed.iter().for_each(|group| self.announce(group));

        let mut due = self.resources.keys();
        due.retain(|api_version| followed.is_empty() || followed.contains_key(group_of(api_version)));
        followed.values_mut().for_each(|looks| *looks += 1);
        followed.retain(|_, looks| *looks < LOOKS_AFTER_CHANGE.len());
        due
    }

    async fn refresh_resources(&self, api_version: String) -> String {
        match self.resources.of(&api_version).refresh(self.load_resources(&api_version)).await {
            Ok(Some((before, after))) if before != after => self.announce(group_of(&api_version)),
            Ok(_) => {}
            Err(error) => tracing::warn!(api_version, %error, "cannot refresh discovery"),
        }
        api_version
    }

    fn announce(&self, changed_group: &str) {
        self.definitions.forget(|resource| resource.group() == changed_group);
        let _ = self.changes.send(changed_group.into());
    }
}
