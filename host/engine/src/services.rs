//! What the engine needs of outside services, real or stood in for.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tenon_core::http::Response;
use tenon_core::http::reply::Delivery;
use tenon_core::plan::request::CheckedRequest;

/// The reply to a read.
#[derive(Clone, Debug)]
pub struct Reply {
    /// What the server said, whatever its status.
    pub response: Arc<Response>,
    /// Whether the server was asked after this run began.
    pub is_fresh: bool,
    /// When the object must be run again, counted from the start of this run.
    pub poll_at: Duration,
}

/// Why a request has no reply that may be passed on.
#[derive(Clone, Debug, PartialEq)]
pub struct Unanswered {
    /// The cause and the cure. It quotes no body, query or header, and stays the same while the cause lasts.
    pub cause: String,
    /// For a send: what became of it.
    pub delivery: Delivery,
}

impl Unanswered {
    /// For a request that never left.
    pub fn not_sent(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), delivery: Delivery::NoEffect }
    }
}

/// A send that has had its turn. Nothing is sent until this is awaited.
pub type ReadySend<'a> = Pin<Box<dyn Future<Output = Result<Response, Unanswered>> + Send + 'a>>;

/// The requests of one run. An implementation knows nothing of rules, since the engine has checked them before it asks.
#[async_trait]
pub trait Services: Send + Sync {
    /// Gives a reply that is at most `max_age` old. With `must_be_fresh`, the server was asked after this run began.
    async fn read(&self, request: &CheckedRequest, max_age: Duration, must_be_fresh: bool)
    -> Result<Reply, Unanswered>;

    /// Drops the cached reply to this request.
    fn forget(&self, _request: &CheckedRequest) {}

    /// Does all the waiting that comes before a send, so that the time which the send itself takes is bounded.
    async fn prepare_send<'a>(&'a self, request: &'a CheckedRequest) -> Result<ReadySend<'a>, Unanswered>;

    /// How long ago this run began. The run's own clock stands still.
    fn elapsed(&self) -> Duration {
        Duration::ZERO
    }
}

/// The services of an environment that has none.
pub struct Offline;

const OFFLINE: &str = "no outside service can be reached from here";

#[async_trait]
impl Services for Offline {
    async fn read(&self, _: &CheckedRequest, _: Duration, _: bool) -> Result<Reply, Unanswered> {
        Err(Unanswered::not_sent(OFFLINE))
    }

    async fn prepare_send<'a>(&'a self, _: &'a CheckedRequest) -> Result<ReadySend<'a>, Unanswered> {
        Err(Unanswered::not_sent(OFFLINE))
    }
}
