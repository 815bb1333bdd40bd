//! Sends one request: time limits, size limits, `Retry-After`, and the checks that may hold a request back.

use std::sync::Arc;
use std::time::Duration;

use http::header::RETRY_AFTER;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use tenon_core::{ApiError, ErrorKind};

use super::availability::Availability;
use super::request::{MAX_REPLY, Request};
use super::transport::Transport;
use crate::backoff::Backoff;

/// How long the server may take to answer, and again to send the whole body.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// How often a request is sent while the server says when to come back.
const TRIES_AS_TOLD: u32 = 10;
const LONGEST_WAIT_AS_TOLD: Duration = Duration::from_secs(60);
/// How often a request is sent while the server is too busy, and does not say for how long.
const TRIES_UNTOLD: u32 = 4;
const WAIT_UNTOLD: Backoff = Backoff { first: Duration::from_millis(200), longest: Duration::from_secs(1) };

/// Decides whether this process may write at all. It is asked just before each write is sent.
pub trait WriteGate: Send + Sync {
    /// Gives the reason if writes are not allowed now.
    fn refusal(&self) -> Option<&'static str>;
}

/// Hears the verb and the HTTP status of each request. The status is 0 if no answer came.
pub type Observer = Arc<dyn Fn(&'static str, u16) + Send + Sync>;

/// A connection pool, with the optional checks around each request.
#[derive(Clone)]
pub struct Client {
    pub http: Arc<Transport>,
    pub observer: Option<Observer>,
    pub write_gate: Option<Arc<dyn WriteGate>>,
    pub availability: Option<Arc<Availability>>,
}

/// What one try at a request came to.
enum Answer {
    Accepted(Body),
    /// With how long the server asks the client to wait.
    Refused(ApiError, Option<Duration>),
}

impl Client {
    /// Gives the whole reply.
    pub async fn text(&self, request: &Request<'_>) -> Result<String, ApiError> {
        let body = self.open(request, TIMEOUT).await?;
        let text = within(TIMEOUT, read_all(body, request.max_reply)).await;
        self.checked(text).await
    }

    /// Gives the reply's body as soon as the server has accepted the request.
    pub async fn open(&self, request: &Request<'_>, timeout: Duration) -> Result<Body, ApiError> {
        let (mut tries, mut is_renewed) = (0, false);
        loop {
            if let Err(refusal) = self.may_send(request) {
                // An outage may have begun during this very poll, and a run must see it before it sees the failure.
                tokio::task::yield_now().await;
                return Err(refusal);
            }
            tries += 1;
            let credentials = self.http.generation();
            let answer = within(timeout, self.send(request)).await;
            let (error, told) = match self.checked(answer).await? {
                Answer::Accepted(body) => return Ok(body),
                Answer::Refused(error, told) => (error, told),
            };
            if error.kind == ErrorKind::Unauthorized && !is_renewed {
                is_renewed = true;
                if within(timeout, self.http.renew(credentials)).await? {
                    continue;
                }
            }
            let wait = match told {
                Some(told) if tries < TRIES_AS_TOLD && error.is_outage() => told.min(LONGEST_WAIT_AS_TOLD),
                None if tries < TRIES_UNTOLD && error.kind == ErrorKind::Throttled => WAIT_UNTOLD.after(tries - 1),
                _ => return self.checked(Err(request.explain(error))).await,
            };
            tokio::time::sleep(wait).await;
        }
    }

    fn may_send(&self, request: &Request) -> Result<(), ApiError> {
        if let Some(outage) = self.availability.as_ref().and_then(|availability| availability.outage()) {
            return Err(outage);
        }
        match self.write_gate.as_ref().filter(|_| request.is_write()).and_then(|gate| gate.refusal()) {
            Some(reason) => Err(ApiError::new(ErrorKind::NotSent, reason)),
            None => Ok(()),
        }
    }

    async fn send(&self, request: &Request<'_>) -> Result<Answer, ApiError> {
        let response = self.http.send(request.to_http()?).await;
        let code = response.as_ref().map_or(0, |response| response.status().as_u16());
        if let Some(observer) = &self.observer {
            observer(request.verb, code);
        }
        let (head, body) = response.map_err(|error| self.naming_the_proxy(unanswered(&error)))?.into_parts();
        if head.status.is_success() {
            return Ok(Answer::Accepted(body));
        }
        let seconds = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let error = ApiError::from_response(code, &read_all(body, MAX_REPLY).await?);
        Ok(Answer::Refused(error, seconds.map(Duration::from_secs)))
    }

    fn naming_the_proxy(&self, error: ApiError) -> ApiError {
        let Some(proxy) = self.http.proxy() else { return error };
        let message = format!("{error}, through the proxy {proxy}");
        error.reworded(message)
    }

    /// Holds a failure back until it is known whether the whole server is down, so that its callers can stop first.
    async fn checked<T>(&self, result: Result<T, ApiError>) -> Result<T, ApiError> {
        if let (Err(error), Some(availability)) = (&result, &self.availability)
            && error.is_outage()
            && error.kind != ErrorKind::Throttled
        {
            Box::pin(availability.check()).await;
        }
        result
    }
}

/// The error for a connection that failed.
pub fn unanswered(error: &(dyn std::error::Error + 'static)) -> ApiError {
    let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    ApiError::new(ErrorKind::NoAnswer, format!("no answer from the API server: {root}"))
}

async fn within<T>(limit: Duration, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
    let timed_out =
        |_| Err(ApiError::new(ErrorKind::NoAnswer, format!("no answer from the API server within {limit:?}")));
    tokio::time::timeout(limit, request).await.unwrap_or_else(timed_out)
}

async fn read_all(body: Body, max_bytes: usize) -> Result<String, ApiError> {
    let failed = |error: Box<dyn std::error::Error + Send + Sync>| match error.is::<LengthLimitError>() {
        true => ApiError::new(
            ErrorKind::AnswerTooLarge,
            format!("the API server's answer is larger than {} MiB", max_bytes >> 20),
        ),
        false => unanswered(&*error),
    };
    let bytes = Limited::new(body, max_bytes).collect().await.map_err(failed)?.to_bytes();
    Ok(String::from_utf8(bytes.into()).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
