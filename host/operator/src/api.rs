//! Requests to the API server. Bodies stay JSON text, so that nothing is parsed into a tree unless it must be.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tenon_core::api::{ApiError, Cascade, Verb, Write};
use tenon_core::json::compact;
use tenon_core::{Object, Resource, Target, Version};

use crate::lease::Fence;
use crate::metrics::Requests;

/// The field manager of what the host writes for itself.
pub const HOST_MANAGER: &str = "tenon";

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY: usize = 256 << 20;
/// A larger page is asked for again, and so is the rest of its list, with a tenth of the objects.
const MAX_PAGE: usize = 32 << 20;
/// How long a delete waits for the garbage collector to orphan the object's dependents, which takes it moments.
const ORPHANING: Duration = Duration::from_secs(10);
const TOO_LARGE: u16 = 413;
const THROTTLED_TRIES: u32 = 4;
const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn built_in(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Arc<Resource> {
    Arc::new(Resource {
        api_version: api_version.into(),
        kind: kind.into(),
        plural: plural.into(),
        namespaced,
        has_status: false,
    })
}

pub fn plugins() -> Arc<Resource> {
    built_in(tenon_core::plugin::API_VERSION, "Plugin", "plugins", false)
}

pub fn crds() -> Arc<Resource> {
    built_in("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false)
}

pub fn leases() -> Arc<Resource> {
    built_in("coordination.k8s.io/v1", "Lease", "leases", true)
}

pub fn config_maps() -> Arc<Resource> {
    built_in("v1", "ConfigMap", "configmaps", true)
}

/// Some objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    pub resource: Arc<Resource>,
    /// Empty is every namespace.
    pub namespace: String,
    pub field_selector: String,
    pub label_selector: String,
    pub metadata_only: bool,
}

impl Collection {
    pub fn of(resource: Arc<Resource>) -> Self {
        Self {
            resource,
            namespace: String::new(),
            field_selector: String::new(),
            label_selector: String::new(),
            metadata_only: false,
        }
    }

    fn url(&self, query: &str) -> String {
        let (fields, labels) = (encode(&self.field_selector), encode(&self.label_selector));
        format!(
            "{}?fieldSelector={fields}&labelSelector={labels}&{query}",
            collection_path(&self.resource, &self.namespace)
        )
    }
}

pub struct Page {
    pub objects: Vec<Object>,
    pub version: Version,
    /// `None` on the last page.
    pub next: Option<Cursor>,
}

/// A place in a list. The default is its start.
#[derive(Clone)]
pub struct Cursor {
    token: String,
    /// The most objects on one page.
    limit: usize,
}

impl Default for Cursor {
    fn default() -> Self {
        Self { token: String::new(), limit: 500 }
    }
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    config: Arc<kube::Config>,
    pub server: Arc<str>,
    pub(crate) requests: Requests,
    /// With one, nothing is written unless it is open.
    pub(crate) fence: Option<Arc<Fence>>,
}

struct Call<'a> {
    /// As RBAC names it.
    verb: &'static str,
    method: Method,
    url: String,
    accept: &'static str,
    body: Option<(&'static str, Bytes)>,
    /// With the subresource's suffix.
    resource: Option<(&'a Resource, &'static str)>,
    max_reply: usize,
}

impl<'a> Call<'a> {
    fn read(verb: &'static str, url: String, accept: &'static str, resource: Option<&'a Resource>) -> Self {
        let resource = resource.map(|resource| (resource, ""));
        Self { verb, method: Method::GET, url, accept, body: None, resource, max_reply: MAX_REPLY }
    }
}

fn encode(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, RESERVED)
}

pub fn version_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

fn collection_path(resource: &Resource, namespace: &str) -> String {
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", encode(namespace)) };
    format!("{}{scope}/{}", version_path(&resource.api_version), resource.plural)
}

fn object_path(target: &Target) -> String {
    format!("{}/{}", collection_path(&target.resource, &target.namespace), encode(&target.name))
}

pub(crate) fn unanswered(error: &(dyn std::error::Error + 'static)) -> ApiError {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    ApiError::new(0, format!("no answer from the API server: {root}"))
}

fn unreadable(error: serde_json::Error) -> ApiError {
    ApiError::new(0, format!("the API server's answer is malformed at byte {}", error.column()))
}

pub(crate) fn absent_if_404<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.code == 404 => Ok(None),
        other => other.map(Some),
    }
}

impl Api {
    pub(crate) fn new(config: kube::Config) -> Result<Self, kube::Error> {
        let server = config.cluster_url.to_string().trim_end_matches('/').into();
        let client = config.clone().try_into()?;
        Ok(Self { client, config: config.into(), server, requests: Requests::default(), fence: None })
    }

    /// The same, but on connections of its own, which the current runtime serves.
    pub(crate) fn reconnected(&self) -> Result<Self, kube::Error> {
        Ok(Self { client: (*self.config).clone().try_into()?, ..self.clone() })
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// With all of its `managedFields`.
    pub async fn get(&self, target: &Target) -> Result<Option<Object>, ApiError> {
        let text =
            absent_if_404(self.text(&Call::read("get", object_path(target), JSON, Some(&target.resource))).await)?;
        text.map(|text| Object::parse_with_managers(&target.resource, &text).map_err(unreadable)).transpose()
    }

    /// For discovery.
    pub async fn get_path(&self, path: &str) -> Result<Option<Value>, ApiError> {
        let text = absent_if_404(self.text(&Call::read("get", path.into(), JSON, None)).await)?;
        text.map(|text| serde_json::from_str(&text).map_err(unreadable)).transpose()
    }

    pub async fn page(&self, collection: &Collection, from: &Cursor) -> Result<Page, ApiError> {
        let mut from = from.clone();
        while from.limit > 10 {
            match self.page_within(MAX_PAGE, collection, &from).await {
                Err(error) if error.code == TOO_LARGE => from.limit /= 10,
                page => return page,
            }
        }
        self.page_within(MAX_REPLY, collection, &from).await
    }

    /// Gives up as soon as the reply passes `max_reply` bytes.
    pub(crate) async fn page_within(
        &self,
        max_reply: usize,
        collection: &Collection,
        from: &Cursor,
    ) -> Result<Page, ApiError> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
            metadata: Value,
        }
        // Even a Secret's metadata may hold all of its data, in the last-applied annotation.
        let (limit, accept) =
            if collection.metadata_only { (from.limit.min(100), METADATA_LIST) } else { (from.limit, JSON) };
        let url = collection.url(&format!("limit={limit}&continue={}", encode(&from.token)));
        let text =
            self.text(&Call { max_reply, ..Call::read("list", url, accept, Some(&collection.resource)) }).await?;
        let list: List = serde_json::from_str(&text).map_err(unreadable)?;
        let parse = |item: &&RawValue| parse_item(&collection.resource, item, collection.metadata_only);
        let field = |name: &str| tenon_core::json::text(&list.metadata[name]);
        let objects = list.items.iter().flatten().filter_map(parse).collect();
        let next = Some(Cursor { token: field("continue").into(), ..*from }).filter(|next| !next.token.is_empty());
        Ok(Page { objects, version: Version(field("resourceVersion").into()), next })
    }

    /// Stops early once it has `limit` objects.
    pub async fn list(&self, collection: &Collection, limit: usize) -> Result<Vec<Object>, ApiError> {
        let (mut objects, mut from) = (Vec::new(), Cursor::default());
        loop {
            let page = self.page(collection, &from).await?;
            objects.extend(page.objects);
            match page.next.filter(|_| objects.len() < limit) {
                Some(next) => from = next,
                None => return Ok(objects),
            }
        }
    }

    /// The stream of changes after `from`, one JSON event a line.
    pub(crate) async fn watch(
        &self,
        collection: &Collection,
        from: &Version,
        lasting: Duration,
    ) -> Result<Body, ApiError> {
        let query = format!(
            "watch=true&allowWatchBookmarks=true&resourceVersion={}&timeoutSeconds={}",
            encode(&from.0),
            lasting.as_secs()
        );
        let accept = if collection.metadata_only { METADATA } else { JSON };
        within(
            lasting.min(TIMEOUT),
            self.open(&Call::read("watch", collection.url(&query), accept, Some(&collection.resource))),
        )
        .await
    }

    /// Gives the object as it now is, or `None` if it is gone.
    pub async fn write(
        &self,
        manager: &str,
        Write { target, verb, dry_run }: &Write,
    ) -> Result<Option<Object>, ApiError> {
        const APPLY: &str = "application/apply-patch+yaml";
        const MERGE: &str = "application/merge-patch+json";
        let query = format!("?fieldManager={}{}", encode(manager), if *dry_run { "&dryRun=All" } else { "" });
        let (path, subresource) = match verb {
            Verb::Create(_) => (collection_path(&target.resource, &target.namespace), ""),
            Verb::MergeStatus(_) => (object_path(target), "/status"),
            _ => (object_path(target), ""),
        };
        // The default validation parses each body twice, for warnings that nobody reads. An apply refuses an unknown
        // field all the same.
        let (name, method, extra, body) = match verb {
            Verb::Apply(body) => {
                ("patch", Method::PATCH, "&force=true&fieldValidation=Ignore", (APPLY, as_yaml_safe(compact(body))))
            }
            Verb::Merge(body) => ("patch", Method::PATCH, "&fieldValidation=Strict", (MERGE, compact(body))),
            Verb::MergeStatus(body) => ("patch", Method::PATCH, "&fieldValidation=Ignore", (MERGE, compact(body))),
            Verb::Create(body) => ("create", Method::POST, "", (JSON, compact(body))),
            Verb::Delete { uid, version, cascade } => {
                let preconditions = json!({"uid": uid, "resourceVersion": version});
                let dry_run = Vec::from_iter(dry_run.then_some("All"));
                let options = json!({"propagationPolicy": cascade, "preconditions": preconditions, "dryRun": dry_run});
                ("delete", Method::DELETE, "", (JSON, options.to_string()))
            }
        };
        let url = format!("{path}{subresource}{query}{extra}");
        let call = Call {
            verb: name,
            method,
            url,
            accept: JSON,
            body: Some((body.0, body.1.into())),
            resource: Some((&target.resource, subresource)),
            max_reply: MAX_REPLY,
        };
        let text = self.text(&call).await?;
        let object = Object::parse(&target.resource, &text);
        match verb {
            Verb::Delete { cascade: Cascade::Orphan, .. } if !dry_run => {
                self.outwait_orphaning(target, object.ok()).await
            }
            Verb::Delete { .. } => Ok(object.ok().filter(lingers)),
            _ => object.map(Some).map_err(unreadable),
        }
    }

    /// Gives the deleted object if it is still there afterwards.
    async fn outwait_orphaning(&self, target: &Target, mut object: Option<Object>) -> Result<Option<Object>, ApiError> {
        let started = tokio::time::Instant::now();
        while let Some(deleted) =
            object.take_if(|object| object.has_finalizer("orphan") && started.elapsed() < ORPHANING)
        {
            tokio::time::sleep(started.elapsed().max(Duration::from_millis(10))).await;
            object = self.get(target).await?.filter(|now| now.uid == deleted.uid);
        }
        Ok(object.filter(lingers))
    }

    /// A write of the host's or the command line's own.
    pub async fn send(&self, target: &Target, verb: Verb) -> Result<Option<Object>, ApiError> {
        self.write(HOST_MANAGER, &Write { target: target.clone(), verb, dry_run: false }).await
    }

    async fn text(&self, call: &Call<'_>) -> Result<String, ApiError> {
        within(TIMEOUT, async { read_all(self.open(call).await?, call.max_reply).await }).await
    }

    async fn open(&self, call: &Call<'_>) -> Result<Body, ApiError> {
        let mut tries = 0;
        loop {
            if call.method != Method::GET && self.fence.as_ref().is_some_and(|fence| !fence.is_open()) {
                return Err(ApiError::new(503, "this host cannot renew its lease, so it does not write"));
            }
            let response = self.client.send(call.request()?).await;
            let code = response.as_ref().map_or(0, |response| response.status().as_u16());
            self.requests.count(call.verb, code);
            let body = response.map_err(|error| unanswered(&error))?.into_body();
            tries += 1;
            match code {
                200..300 => return Ok(body),
                429 if tries < THROTTLED_TRIES => tokio::time::sleep(Duration::from_millis(100 << tries)).await,
                _ => return Err(call.explain(ApiError::from_response(code, &read_all(body, MAX_REPLY).await?))),
            }
        }
    }
}

impl Call<'_> {
    fn request(&self) -> Result<Request<Body>, ApiError> {
        let agent = concat!("tenon/", env!("CARGO_PKG_VERSION"));
        let builder = Request::builder()
            .method(&self.method)
            .uri(&self.url)
            .header(ACCEPT, HeaderValue::from_static(self.accept))
            .header(USER_AGENT, HeaderValue::from_static(agent));
        let request = match &self.body {
            Some((content_type, body)) => {
                builder.header(CONTENT_TYPE, HeaderValue::from_static(content_type)).body(body.clone().into())
            }
            None => builder.body(Body::empty()),
        };
        request.map_err(|error| ApiError::new(400, error.to_string()))
    }

    /// Puts the rule to add in place of RBAC's refusal.
    fn explain(&self, error: ApiError) -> ApiError {
        const WHERE: &str = "The chart's host gets those of each ClusterRole labelled tenon.dev/aggregate-to-host=true";
        let (Some((user, verb)), Some((resource, subresource))) = (error.denial(), self.resource) else {
            return if error.code == 401 {
                ApiError::new(401, "the API server rejects these credentials: renew them")
            } else {
                error
            };
        };
        let verbs = if matches!(verb, "get" | "list" | "watch") { "get, list, watch" } else { verb };
        let name = format!("{}{subresource}", resource.plural);
        let rule = format!("{{apiGroups: [\"{}\"], resources: [{name}], verbs: [{verbs}]}}", resource.group());
        ApiError::new(403, format!("{user} may not {verb} {name}: add the RBAC rule {rule}. {WHERE}"))
    }
}

/// An apply is parsed as YAML, which refuses some characters that JSON leaves bare and folds others into spaces.
fn as_yaml_safe(json: String) -> String {
    let is_unsafe = |character: char| {
        matches!(character, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
    };
    if json.bytes().all(|byte| byte < 0x7F) {
        return json;
    }
    json.chars()
        .map(
            |character| {
                if is_unsafe(character) { format!("\\u{:04x}", u32::from(character)) } else { character.into() }
            },
        )
        .collect()
}

/// Some kinds answer a delete with the object even though it is gone.
fn lingers(object: &Object) -> bool {
    object.deleting && (!object.finalizers.is_empty() || object.field("metadata")["deletionGracePeriodSeconds"] != 0)
}

/// One malformed object must not hide the others.
pub(crate) fn parse_item(resource: &Resource, item: &RawValue, metadata_only: bool) -> Option<Object> {
    let warn = |error: &serde_json::Error| {
        tracing::warn!(kind = resource.kind, byte = error.column(), "skipping a malformed object")
    };
    let mut object = Object::parse(resource, item.get()).inspect_err(warn).ok()?;
    if metadata_only {
        object.shed_body();
    }
    Some(object)
}

async fn within<T>(limit: Duration, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let timed_out = |_| Err(ApiError::new(0, format!("no answer from the API server within {limit:?}")));
    tokio::time::timeout(limit, request).await.unwrap_or_else(timed_out)
}

async fn read_all(body: Body, max_bytes: usize) -> Result<String, ApiError> {
    let failed = |error: Box<dyn std::error::Error + Send + Sync>| match error.is::<LengthLimitError>() {
        true => ApiError::new(TOO_LARGE, format!("the API server's answer is larger than {} MiB", max_bytes >> 20)),
        false => unanswered(&*error),
    };
    let bytes = Limited::new(body, max_bytes).collect().await.map_err(failed)?.to_bytes();
    Ok(String::from_utf8(bytes.into()).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
