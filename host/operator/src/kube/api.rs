//! The operations of the API server. Bodies stay JSON text, so that nothing is parsed into a tree unless it must be.

use std::sync::Arc;
use std::time::Duration;

use kube::client::Body;
use serde_json::{Value, json};
use tenon_core::k8s::write::{Cascade, Verb, Write};
use tenon_core::{ApiError, ErrorKind, Object, Target, Version};

use super::availability::Availability;
use super::client::{Client, Observer, TIMEOUT, WriteGate};
use super::list::{Collection, Cursor, Page};
use super::request::{JSON, MAX_REPLY, Request, object_path};
use super::resources;
use super::transport::Transport;

/// The field manager of what the host writes for itself.
pub const HOST_MANAGER: &str = "tenon";

/// A larger page is asked for again, and so is the rest of its list, with a tenth of the objects.
const MAX_PAGE: usize = 32 << 20;
/// How long a delete waits for the garbage collector to orphan the object's dependents, which takes it moments.
const ORPHANING: Duration = Duration::from_secs(10);

/// A client for one cluster. It is cheap to clone.
#[derive(Clone)]
pub struct Api {
    client: Client,
    config: Arc<kube::Config>,
    /// The server's URL, for messages.
    pub server: Arc<str>,
}

impl Api {
    pub(super) fn new(http: impl Into<Transport>, config: kube::Config) -> Self {
        let server = config.cluster_url.to_string().trim_end_matches('/').into();
        let client = Client { http: Arc::new(http.into()), observer: None, write_gate: None, availability: None };
        Self { client, config: config.into(), server }
    }

    /// The same, but on connections of its own, which the current runtime serves.
    pub(crate) fn reconnected(mut self) -> Result<Self, Box<kube::Error>> {
        self.client.http = Transport::new(&self.config)?.into();
        Ok(self)
    }

    /// The same, but telling `observer` of each request.
    pub(crate) fn observed_by(mut self, observer: Observer) -> Self {
        self.client.observer = Some(observer);
        self
    }

    /// The same, but writing only while `gate` allows it.
    pub(crate) fn writing_through(mut self, gate: Arc<dyn WriteGate>) -> Self {
        self.client.write_gate = Some(gate);
        self
    }

    /// The same, but reporting failures to `availability`, and sending nothing during an outage.
    pub(crate) fn pausing_for(mut self, availability: Arc<Availability>) -> Self {
        self.client.availability = Some(availability);
        self
    }

    /// Returns once the server is known to be down. Without [`Self::pausing_for`], that is never.
    pub(crate) async fn until_down(&self) -> ApiError {
        match &self.client.availability {
            Some(availability) => availability.until_down().await,
            None => std::future::pending().await,
        }
    }

    /// Returns at once, or else when the outage is over.
    pub(crate) async fn until_up(&self) {
        if let Some(availability) = self.client.availability.as_ref().filter(|it| it.outage().is_some()) {
            availability.until_up().await;
        }
    }

    /// Why this process may not write now, if that is so.
    pub(crate) fn write_refusal(&self) -> Option<&'static str> {
        self.client.write_gate.as_ref().and_then(|gate| gate.refusal())
    }

    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Reads one object, with all of its `managedFields`.
    pub async fn get(&self, target: &Target) -> Result<Option<Object>, ApiError> {
        let request = Request::read("get", object_path(target), JSON, Some(&target.resource));
        let text = match absent_if_404(self.client.text(&request).await) {
            Err(error) if self.lacks_namespace(&target.namespace, &error).await == Some(true) => None,
            answer => answer?,
        };
        text.map(|text| Object::parse_with_managers(&target.resource, &text).map_err(unreadable)).transpose()
    }

    /// Reads the JSON at any path, as discovery does.
    pub async fn get_path(&self, path: &str) -> Result<Option<Value>, ApiError> {
        let text = absent_if_404(self.client.text(&Request::read("get", path.into(), JSON, None)).await)?;
        text.map(|text| serde_json::from_str(&text).map_err(unreadable)).transpose()
    }

    /// Reads one page of a list.
    pub async fn page(&self, collection: &Collection, from: &Cursor) -> Result<Page, ApiError> {
        let mut from = from.clone();
        while let Some(smaller) = from.smaller() {
            match self.page_within(MAX_PAGE, collection, &from).await {
                Err(error) if error.kind == ErrorKind::AnswerTooLarge => from = smaller,
                page => return page,
            }
        }
        self.page_within(MAX_REPLY, collection, &from).await
    }

    /// Reads one page, but gives up as soon as the reply passes `max_reply` bytes.
    pub(crate) async fn page_within(
        &self,
        max_reply: usize,
        collection: &Collection,
        from: &Cursor,
    ) -> Result<Page, ApiError> {
        let mut request = collection.page_request(from);
        request.max_reply = max_reply;
        collection.parse_page(&self.client.text(&request).await?, from).map_err(unreadable)
    }

    /// Asks whether the collection can be listed, at next to no cost to the server.
    pub(crate) async fn probe(&self, collection: &Collection) -> Result<(), ApiError> {
        let field_selector = "metadata.name=tenon".into();
        let probe = Collection { metadata_only: true, field_selector, ..collection.clone() };
        self.page(&probe, &Cursor::default()).await.map(drop)
    }

    /// Reads page after page, and stops early once it has `limit` objects.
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

    /// Lists all of a collection. It is empty if its namespace does not exist, although RBAC then refuses the list.
    pub async fn list_all(&self, collection: &Collection) -> Result<Vec<Object>, ApiError> {
        match self.list(collection, usize::MAX).await {
            Err(error) if self.lacks_namespace(&collection.namespace, &error).await == Some(true) => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// Whether RBAC refused a request in a namespace that does not exist, and so can hold no Role. It is `None` if the
    /// server cannot say now.
    ///
    /// The host may not read Namespaces. But it may create Events, and admission refuses one in a missing namespace.
    pub(crate) async fn lacks_namespace(&self, namespace: &str, refusal: &ApiError) -> Option<bool> {
        if refusal.kind != ErrorKind::Denied || namespace.is_empty() {
            return Some(false);
        }
        let target = resources::events().target(namespace, "tenon");
        let event =
            json!({"apiVersion": target.resource.api_version, "kind": "Event", "metadata": {"name": target.name}});
        let write = Write { target, verb: Verb::Create(event), dry_run: true };
        match Box::pin(self.client.text(&Request::write(HOST_MANAGER, &write))).await {
            Err(error) if error.is_outage() => None,
            answer => Some(answer.is_err_and(|error| error.is_namespace_missing())),
        }
    }

    /// Opens the stream of changes after `from`, which has one JSON event a line.
    pub(crate) async fn watch(
        &self,
        collection: &Collection,
        from: &Version,
        lasting: Duration,
    ) -> Result<Body, ApiError> {
        self.client.open(&collection.watch_request(from, lasting), lasting.min(TIMEOUT)).await
    }

    /// Writes as the field manager `manager`. Gives the object as it now is, or `None` if it is gone.
    pub async fn write(&self, manager: &str, write: &Write) -> Result<Option<Object>, ApiError> {
        let Write { target, verb, dry_run } = write;
        let text = self.client.text(&Request::write(manager, write)).await?;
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

    /// Posts a question such as a SubjectAccessReview, whose answer is not stored and so has no name.
    pub async fn review(&self, target: &Target, question: Value) -> Result<Value, ApiError> {
        let write = Write { target: target.clone(), verb: Verb::Create(question), dry_run: false };
        serde_json::from_str(&self.client.text(&Request::write(HOST_MANAGER, &write)).await?).map_err(unreadable)
    }

    /// A write of the host's or the command line's own.
    pub async fn send(&self, target: &Target, verb: Verb) -> Result<Option<Object>, ApiError> {
        self.write(HOST_MANAGER, &Write { target: target.clone(), verb, dry_run: false }).await
    }
}

fn unreadable(error: serde_json::Error) -> ApiError {
    ApiError::new(ErrorKind::BadAnswer, format!("the API server's answer is malformed at byte {}", error.column()))
}

/// Takes "not found" for an answer rather than a failure.
pub(crate) fn absent_if_404<T>(result: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match result {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Some kinds answer a delete with the object even though it is gone.
fn lingers(object: &Object) -> bool {
    object.deleting && (!object.finalizers.is_empty() || object.field("metadata")["deletionGracePeriodSeconds"] != 0)
}
