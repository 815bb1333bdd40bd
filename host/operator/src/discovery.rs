//! Which kinds the cluster serves, looked up once and refreshed when a CRD changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tenon_core::api::ApiError;
use tenon_core::json::{self, text};
use tenon_core::target::group_of;
use tenon_core::{Kind, Resource, schema};
use tokio::sync::{Notify, broadcast};

use crate::api::{self, Api};
use crate::store::{Change, Listener};

/// Catches aggregated APIs, which have no CRD.
const REFRESH_EVERY: Duration = Duration::from_secs(60);
/// Discovery trails a CRD's change, by more on a busy server. These are the pauses between looks.
const LOOKS_AFTER_CHANGE: [u64; 5] = [50, 150, 400, 1500, 5000];

/// Each group's `apiVersion`s, the preferred one first.
type Groups = BTreeMap<String, Vec<String>>;

/// What the host needs of a kind's CRD.
#[derive(Clone)]
pub struct Definition {
    /// Null for a kind with no CRD.
    pub status_schema: Arc<Value>,
    pub replicas_path: Option<String>,
}

#[derive(Default)]
struct Known {
    groups: Option<Arc<Groups>>,
    versions: HashMap<String, Arc<[Arc<Resource>]>>,
    definitions: HashMap<Resource, Definition>,
    /// Groups in which a CRD has changed since the last look.
    touched: BTreeSet<String>,
}

pub struct Discovery {
    api: Api,
    known: Mutex<Known>,
    /// Held while asking the server, so that many runs ask once and an old answer never replaces a newer one.
    asking: tokio::sync::Mutex<()>,
    touch: Notify,
    changes: broadcast::Sender<String>,
}

impl Discovery {
    pub fn new(api: Api) -> Self {
        Self {
            api,
            known: Mutex::default(),
            asking: Default::default(),
            touch: Notify::new(),
            changes: broadcast::channel(256).0,
        }
    }

    /// The names of the groups that change.
    pub(crate) fn changes(&self) -> broadcast::Receiver<String> {
        self.changes.subscribe()
    }

    pub async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        let groups = self.groups().await?;
        let is_asked = |api_version: &&String| {
            kind.version.as_deref().is_none_or(|asked| api_version.rsplit('/').next() == Some(asked))
        };
        for api_version in groups.get(&kind.group).into_iter().flatten().filter(is_asked) {
            if let Some(resource) =
                self.resources(api_version).await?.iter().find(|resource| resource.kind == kind.kind)
            {
                return Ok(Some(resource.clone()));
            }
        }
        Ok(None)
    }

    pub async fn definition(&self, resource: &Resource) -> Result<Definition, ApiError> {
        let load = || async {
            let name = format!("{}.{}", resource.plural, resource.group());
            let crd = if resource.is_built_in() { None } else { self.api.get(&api::crds().target("", &name)).await? };
            let crd = crd.map(|crd| crd.value()).unwrap_or_default();
            let status_schema = schema::of_status(&crd, resource.version()).into();
            Ok(Definition { status_schema, replicas_path: schema::replicas_path(&crd, resource.version()) })
        };
        let keep = |known: &mut Known, definition| drop(known.definitions.insert(resource.clone(), definition));
        self.remembered(|known| known.definitions.get(resource).cloned(), load, keep).await
    }

    pub async fn groups(&self) -> Result<Arc<Groups>, ApiError> {
        self.remembered(
            |known| known.groups.clone(),
            || self.load_groups(),
            |known, groups| known.groups = Some(groups),
        )
        .await
    }

    async fn resources(&self, api_version: &str) -> Result<Arc<[Arc<Resource>]>, ApiError> {
        let keep = |known: &mut Known, resources| drop(known.versions.insert(api_version.into(), resources));
        self.remembered(|known| known.versions.get(api_version).cloned(), || self.load_resources(api_version), keep)
            .await
    }

    async fn remembered<T: Clone, F: Future<Output = Result<T, ApiError>>>(
        &self,
        recall: impl Fn(&Known) -> Option<T>,
        load: impl FnOnce() -> F,
        keep: impl FnOnce(&mut Known, T),
    ) -> Result<T, ApiError> {
        if let Some(answer) = recall(&self.known.lock()) {
            return Ok(answer);
        }
        let _turn = self.asking.lock().await;
        if let Some(answer) = recall(&self.known.lock()) {
            return Ok(answer);
        }
        // Boxed, or each of the many lookups that are answered at once would carry a whole request.
        let answer = Box::pin(load()).await?;
        keep(&mut self.known.lock(), answer.clone());
        Ok(answer)
    }

    async fn load_groups(&self) -> Result<Arc<Groups>, ApiError> {
        let answer = self
            .api
            .get_path("/apis")
            .await?
            .ok_or_else(|| ApiError::new(404, "this is not a Kubernetes API server"))?;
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
        let answer = self.api.get_path(&api::version_path(api_version)).await?.unwrap_or_default();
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

    /// Runs for as long as the host does.
    pub(crate) async fn keep_fresh(&self) {
        // Each touched group, with the number of looks that it has had.
        let mut watched: BTreeMap<String, usize> = BTreeMap::new();
        loop {
            let pause =
                watched.values().min().map_or(REFRESH_EVERY, |looks| Duration::from_millis(LOOKS_AFTER_CHANGE[*looks]));
            if tokio::time::timeout(pause, self.touch.notified()).await.is_ok() {
                tokio::time::sleep(Duration::from_millis(LOOKS_AFTER_CHANGE[0])).await;
            }
            let _turn = self.asking.lock().await;
            let mut changed = std::mem::take(&mut self.known.lock().touched);
            watched.extend(changed.iter().map(|group| (group.clone(), 0)));
            if let Err(error) =
                self.refresh(|group| watched.is_empty() || watched.contains_key(group), &mut changed).await
            {
                tracing::warn!(%error, "cannot refresh discovery");
            }
            self.known.lock().definitions.retain(|resource, _| !changed.contains(resource.group()));
            changed.into_iter().for_each(|group| drop(self.changes.send(group)));
            watched.values_mut().for_each(|looks| *looks += 1);
            watched.retain(|_, looks| *looks < LOOKS_AFTER_CHANGE.len());
        }
    }

    async fn refresh(&self, is_due: impl Fn(&str) -> bool, changed: &mut BTreeSet<String>) -> Result<(), ApiError> {
        let groups = self.load_groups().await?;
        let before = self.known.lock().groups.replace(groups.clone()).unwrap_or_else(|| groups.clone());
        changed.extend(
            groups.keys().chain(before.keys()).filter(|group| groups.get(*group) != before.get(*group)).cloned(),
        );

        let loaded: Vec<_> =
            self.known.lock().versions.keys().filter(|version| is_due(group_of(version))).cloned().collect();
        for api_version in loaded {
            let resources = self.load_resources(&api_version).await?;
            if self.known.lock().versions.insert(api_version.clone(), resources.clone()) != Some(resources) {
                changed.insert(group_of(&api_version).into());
            }
        }
        Ok(())
    }
}

/// Listens to the watch on CRDs, whose names are `PLURAL.GROUP`.
impl Listener for Discovery {
    fn changed(&self, change: &Change) {
        if let Some((_, group)) = change.object().and_then(|crd| crd.name.split_once('.')) {
            self.known.lock().touched.insert(group.into());
            self.touch.notify_one();
        }
    }
}
