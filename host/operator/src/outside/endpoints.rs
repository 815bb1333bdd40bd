//! One plugin's endpoints, and one run's use of them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use reqwest::Url;
use tenon_core::http::Response;
use tenon_core::http::reply::{self, Fetched, Need};
use tenon_core::plan::request::{CheckedRequest, Purpose};
use tenon_core::spec::Endpoint;
use tenon_engine::{ReadySend, Reply, Services, Unanswered};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::clients::{Clients, Profile};
use super::exchange::{ARRIVING_BYTES, Exchange, Exchanged};
use super::guard::Guard;
use super::metrics::HttpMetrics;
use super::replies::{Outcome, Replies};
use super::secrets::Secrets;
use super::server::{Server, Servers};
use crate::kube::Api;

/// The requests of one plugin that are under way at once, to all of its servers.
const AT_ONCE: usize = 512;

/// All that one plugin's requests share. It opens nothing until one is made.
pub struct Endpoints {
    api: Api,
    secrets: Secrets,
    clients: Clients,
    guard: Guard,
    servers: Servers,
    replies: Replies,
    under_way: Semaphore,
    arriving: Semaphore,
    metrics: Arc<HttpMetrics>,
    /// The endpoints as the Plugin last stated them.
    stated: Mutex<Vec<Endpoint>>,
    /// Addresses to use in place of the Plugin's, by the endpoint's name.
    overrides: HashMap<String, String>,
    created: Instant,
}

/// A request that has had its turn.
struct Admitted<'a> {
    exchange: Exchange<'a>,
    server: Arc<Server>,
    _under_way: Option<OwnedSemaphorePermit>,
}

impl Endpoints {
    /// `api` reads the endpoints' Secrets from `host_namespace`. Nothing is sent while it may not write.
    pub fn new(api: Api, host_namespace: &str, metrics: Arc<HttpMetrics>) -> Self {
        Self {
            secrets: Secrets::new(api.clone(), host_namespace.into()),
            clients: Clients::default(),
            guard: Guard::new(api.server.clone()),
            servers: Servers::default(),
            replies: Replies::new(metrics.clone()),
            under_way: Semaphore::new(AT_ONCE),
            arriving: Semaphore::new(ARRIVING_BYTES),
            stated: Mutex::default(),
            overrides: HashMap::new(),
            created: Instant::now(),
            api,
            metrics,
        }
    }

    /// The same with other addresses for some endpoints, for a command that runs outside the cluster.
    pub fn reached_at(self, overrides: HashMap<String, String>) -> Self {
        Self { overrides, ..self }
    }

    /// Drops the cached replies if the endpoints have changed, and all that is kept for those that are gone.
    pub fn follow(&self, endpoints: &[Endpoint]) {
        let mut stated = self.stated.lock();
        if *stated != endpoints {
            *stated = endpoints.into();
            let is_named = |secret: &str| endpoints.iter().flat_map(Endpoint::secrets).any(|name| name == secret);
            self.replies.clear();
            self.secrets.retain(is_named);
            self.clients.retain(is_named);
            self.metrics.endpoints.lock().retain(|name, _| endpoints.iter().any(|endpoint| endpoint.name == *name));
        }
    }

    /// The services of a run that begins now.
    pub fn session(self: &Arc<Self>) -> Session {
        Session { endpoints: self.clone(), began: Instant::now(), not_before: None }
    }

    async fn admit<'a>(&'a self, request: &'a CheckedRequest, purpose: Purpose) -> Result<Admitted<'a>, Unanswered> {
        let server = self.servers.get(request.server());
        let _under_way = server.turn(purpose, request.requests_per_second).await?;
        // Boxed, so that the many requests that wait for their turn stay small.
        let exchange = Box::pin(self.prepare(request, purpose)).await.map_err(Unanswered::not_sent)?;
        Ok(Admitted { exchange, server, _under_way })
    }

    async fn prepare<'a>(&'a self, request: &'a CheckedRequest, purpose: Purpose) -> Result<Exchange<'a>, String> {
        let stated = self.overrides.get(&request.endpoint);
        let url = stated.map_or_else(|| request.url(), |base| format!("{base}{}", request.below));
        let url = Url::parse(&url).map_err(|error| format!("its URL is malformed: {error}"))?;
        let is_guarded = request.is_guarded && stated.is_none();
        if is_guarded {
            self.guard.check_literal(&url).await.map_err(|closed| closed.to_string())?;
        }
        let (mut credential, mut authorities) = (None, None);
        if let Some(auth) = &request.auth {
            credential = Some(self.secrets.credential(auth, None).await?);
        }
        if let Some(name) = &request.ca_secret {
            authorities = Some(self.secrets.authorities(name).await?);
        }
        let profile =
            Profile { ca_secret: request.ca_secret.clone(), is_guarded, reuses_connections: purpose == Purpose::Read };
        let client = self.clients.get(profile, authorities, &self.guard).await?;
        Ok(Exchange { request, purpose, url, client, credential, arriving: &self.arriving })
    }

    /// Makes the request once, and counts it.
    async fn exchange(&self, Admitted { exchange, server, .. }: &Admitted<'_>) -> Result<Response, Unanswered> {
        let too_many = |_| {
            Unanswered::not_sent(format!("{AT_ONCE} of the plugin's requests are under way: see which servers hang"))
        };
        let (_under_way, asked) = (self.under_way.try_acquire().map_err(too_many)?, Instant::now());
        let Exchanged { status, sign, answer } = Box::pin(exchange.run()).await;
        server.note(sign, asked);
        let metrics = self.metrics.of(&exchange.request.endpoint);
        metrics.requests.lock().entry((exchange.purpose, status)).or_default().inc();
        metrics.duration.observe(asked.elapsed().as_secs_f64());
        answer
    }

    /// If the server refused the login, reads the credential again. Says whether it has been rotated.
    async fn has_new_credential(&self, exchange: &mut Exchange<'_>, answer: &Result<Response, Unanswered>) -> bool {
        let is_refused = answer.as_ref().is_ok_and(|response| reply::refuses_login(response.status));
        let Some(auth) = exchange.request.auth.as_ref().filter(|_| is_refused) else { return false };
        let Ok(latest) = Box::pin(self.secrets.credential(auth, Some(Instant::now()))).await else { return false };
        exchange.credential.replace(latest) != exchange.credential
    }

    async fn fetch(&self, request: &CheckedRequest) -> Outcome {
        let mut asked = Instant::now();
        let answering = async {
            let mut admitted = self.admit(request, Purpose::Read).await?;
            asked = Instant::now();
            let answer = self.exchange(&admitted).await;
            if self.has_new_credential(&mut admitted.exchange, &answer).await {
                self.exchange(&admitted).await
            } else {
                answer
            }
        };
        let answer = answering.await.map(Arc::new).map_err(|unanswered| unanswered.cause.into());
        let has_failed =
            answer.as_ref().ok().is_none_or(|response| reply::fails_read(response.status, &request.accept));
        let fetched = Fetched { asked, answered: Instant::now() };
        Outcome { fetched, answer, has_failed, server: self.servers.get(request.server()) }
    }

    async fn send(&self, mut admitted: Admitted<'_>) -> Result<Response, Unanswered> {
        if let Some(reason) = self.api.write_refusal() {
            return Err(Unanswered::not_sent(reason));
        }
        let answer = {
            let _outdating = Outdating::begin(&admitted.server);
            self.exchange(&admitted).await
        };
        // The next try comes after a back-off, and has the new credential.
        self.has_new_credential(&mut admitted.exchange, &answer).await;
        answer
    }
}

/// Outdates a server's replies when a send begins, and again when it ends or is cut short.
struct Outdating<'a>(&'a Server);

impl<'a> Outdating<'a> {
    fn begin(server: &'a Server) -> Self {
        server.note_send();
        Self(server)
    }
}

impl Drop for Outdating<'_> {
    fn drop(&mut self) {
        self.0.note_send();
    }
}

/// The [`Services`] of one run, or of one object's trial.
pub struct Session {
    endpoints: Arc<Endpoints>,
    began: Instant,
    not_before: Option<Instant>,
}

impl Session {
    /// The same, but no request from before this time answers a read, whether it succeeded or failed.
    pub fn with_nothing_before(self, not_before: Option<Instant>) -> Self {
        Self { not_before, ..self }
    }
}

#[async_trait]
impl Services for Session {
    async fn read(
        &self,
        request: &CheckedRequest,
        max_age: Duration,
        must_be_fresh: bool,
    ) -> Result<Reply, Unanswered> {
        let Self { endpoints, began, not_before } = self;
        let need = Need { since: Instant::now(), max_age, asked_after: must_be_fresh.then_some(*began) };
        let (outcome, is_shared) =
            endpoints.replies.get(request.key(), need, *not_before, || Box::pin(endpoints.fetch(request))).await;
        if is_shared {
            endpoints.metrics.of(&request.endpoint).cache_hits.inc();
        }
        let Fetched { asked, answered } = outcome.fetched;
        let poll = endpoints.created + reply::poll_time(answered - endpoints.created, max_age, fastrand::f64());
        let poll_at = poll.saturating_duration_since(*began);
        let response = outcome.answer.map_err(|cause| Unanswered::not_sent(&*cause))?;
        Ok(Reply { response, is_fresh: asked >= *began, poll_at })
    }

    fn forget(&self, request: &CheckedRequest) {
        self.endpoints.replies.forget(&request.key());
    }

    async fn prepare_send<'a>(&'a self, request: &'a CheckedRequest) -> Result<ReadySend<'a>, Unanswered> {
        let admitted = self.endpoints.admit(request, Purpose::Send).await?;
        Ok(Box::pin(self.endpoints.send(admitted)))
    }

    fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use tenon_core::http::reply::Delivery;

    use super::*;
    use crate::kube::WriteGate;
    use crate::kube::scripted::{Reply, Scripted};

    struct Expired;

    impl WriteGate for Expired {
        fn refusal(&self) -> Option<&'static str> {
            Some("the lease has run out")
        }
    }

    #[tokio::test]
    async fn nothing_is_sent_past_the_deadline_for_writes() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let request = CheckedRequest {
            endpoint: "api".into(),
            method: "POST".into(),
            base: format!("http://{}", listener.local_addr().unwrap()),
            below: String::new(),
            headers: Vec::new(),
            body: Vec::new(),
            accept: Vec::new(),
            rule: String::new(),
            is_guarded: false,
            auth: None,
            ca_secret: None,
            requests_per_second: 1.0,
            is_sensitive: false,
        };
        let api = Scripted::new(|_| Reply::Status(500)).api.writing_through(Arc::new(Expired));
        let session = Arc::new(Endpoints::new(api, "tenon-system", Arc::default())).session();
        let refusal = session.prepare_send(&request).await.unwrap().await.unwrap_err();
        assert_eq!((refusal.cause.as_str(), refusal.delivery), ("the lease has run out", Delivery::NoEffect));
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}
