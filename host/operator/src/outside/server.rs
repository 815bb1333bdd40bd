//! Paces one plugin's requests to one server: the rate limit, the number under way, and the pause after a failure.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tenon_core::plan::request::Purpose;
use tenon_engine::Unanswered;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep_until};

use crate::backoff::Backoff;

/// The requests that are under way to one server at once.
const AT_ONCE: usize = 128;
/// The requests that may wait for one server.
const WAITING: usize = 10_000;
/// The pause after no answer, or after a 429 that names none.
const PAUSE: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(16) };
/// The longest `Retry-After` that is obeyed.
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// A request fails at once rather than wait for a longer pause to end.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// What one request showed about its server.
pub enum Sign {
    /// It answers.
    Answered,
    /// It gave no answer, for this reason.
    Silent(String),
    /// It asks for fewer requests, with this status and perhaps a time.
    Busy(u16, Option<Duration>),
}

struct Pause {
    since: Instant,
    until: Instant,
    cause: String,
    /// Whether the server asked for it. Then the success of a request that was under way does not end it.
    is_demanded: bool,
}

#[derive(Default)]
struct State {
    /// When each request of the last second left.
    recent: VecDeque<Instant>,
    pause: Option<Pause>,
    /// How many pauses have followed each other with no answer in between.
    pauses: u32,
    last_send: Option<Instant>,
}

impl State {
    /// Lets a request leave now, or gives the time to ask again. `arrived` is when it began to wait.
    fn admit(&mut self, arrived: Instant, now: Instant, rate: f64) -> Result<Option<Instant>, Unanswered> {
        if let Some(pause) = self.pause.as_ref().filter(|pause| pause.until > now) {
            // One failure may be that of one bad path, so the others wait for a second before they share it.
            let has_failed_again = self.pauses > 1 && pause.since > arrived;
            return match has_failed_again || pause.until - now > LONGEST_WAIT {
                true => Err(Unanswered::not_sent(&pause.cause)),
                false => Ok(Some(pause.until)),
            };
        }
        let allowed = rate.floor().max(1.0);
        let window = Duration::from_secs_f64(allowed / rate);
        while self.recent.pop_front_if(|left| *left + window <= now).is_some() {}
        if self.recent.len() >= allowed as usize {
            return Ok(self.recent.front().map(|oldest| *oldest + window));
        }
        self.recent.push_back(now);
        Ok(None)
    }

    fn note(&mut self, sign: Sign, asked: Instant, now: Instant) {
        let (cause, told, is_demanded) = match sign {
            Sign::Answered => {
                self.pauses = 0;
                self.pause.take_if(|pause| !pause.is_demanded);
                return;
            }
            Sign::Silent(cause) => (cause, None, false),
            Sign::Busy(status, told) => (format!("the server answered {status}"), told, true),
        };
        // Requests that were under way together fail together, and that counts once.
        let earlier = self.pause.take();
        let known = earlier.as_ref().filter(|pause| pause.since >= asked);
        self.pauses = self.pauses.saturating_add(known.is_none().into()).max(1);
        let until = now + told.map_or_else(|| PAUSE.after(self.pauses - 1), |told| told.min(LONGEST_PAUSE));
        let (since, until) = known.map_or((now, until), |known| (known.since, known.until.max(until)));
        self.pause =
            Some(Pause { since, until, cause, is_demanded: is_demanded || known.is_some_and(|it| it.is_demanded) });
    }
}

/// One scheme, host name and port, as one plugin uses it.
pub struct Server {
    state: Mutex<State>,
    waiting: Semaphore,
    /// Sends queue apart from reads, so that a send does not wait until every other object has had its first read.
    queues: [tokio::sync::Mutex<()>; 2],
    /// The first of each queue take turns here.
    front: tokio::sync::Mutex<()>,
    under_way: Arc<Semaphore>,
}

impl Server {
    fn new() -> Self {
        let (waiting, under_way) = (Semaphore::new(WAITING), Arc::new(Semaphore::new(AT_ONCE)));
        Self { state: Mutex::default(), waiting, queues: Default::default(), front: Default::default(), under_way }
    }

    /// Waits until a request may leave, first come first served. It counts as under way until the result is dropped.
    pub async fn turn(&self, purpose: Purpose, rate: f64) -> Result<Option<OwnedSemaphorePermit>, Unanswered> {
        let too_many = |_| {
            Unanswered::not_sent(format!("{WAITING} requests wait for its server: raise requestsPerSecond or interval"))
        };
        let (_waiting, arrived) = (self.waiting.try_acquire().map_err(too_many)?, Instant::now());
        let _first = self.queues[purpose as usize].lock().await;
        let _front = self.front.lock().await;
        let under_way = self.under_way.clone().acquire_owned().await.ok();
        loop {
            let Some(later) = self.state.lock().admit(arrived, Instant::now(), rate)? else { return Ok(under_way) };
            sleep_until(later).await;
        }
    }

    /// Takes in how the request went that left at `asked`.
    pub fn note(&self, sign: Sign, asked: Instant) {
        self.state.lock().note(sign, asked, Instant::now());
    }

    /// Notes that a send begins or ends now, so that no earlier reply is used again.
    pub fn note_send(&self) {
        self.state.lock().last_send = Some(Instant::now());
    }

    /// When a send last began or ended.
    pub fn last_send(&self) -> Option<Instant> {
        self.state.lock().last_send
    }
}

/// The servers that one plugin uses, by their origins.
#[derive(Default)]
pub struct Servers(Mutex<HashMap<String, Arc<Server>>>);

impl Servers {
    /// The server at this origin.
    pub fn get(&self, origin: &str) -> Arc<Server> {
        let mut servers = self.0.lock();
        if let Some(server) = servers.get(origin) {
            return server.clone();
        }
        // With `urls`, servers come and go. Those with no request, cached reply or pause go before the map would grow.
        if servers.len() == servers.capacity() {
            let now = Instant::now();
            let is_paused = |server: &Server| server.state.lock().pause.as_ref().is_some_and(|pause| pause.until > now);
            servers.retain(|_, server| Arc::strong_count(server) > 1 || is_paused(server));
        }
        servers.entry(origin.into()).or_insert_with(|| Server::new().into()).clone()
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    /// The milliseconds after which a read may leave, or the cause of its refusal.
    async fn wait(server: &Server, rate: f64) -> Result<u128, String> {
        let began = Instant::now();
        server.turn(Purpose::Read, rate).await.map(|_| began.elapsed().as_millis()).map_err(|refusal| refusal.cause)
    }

    #[tokio::test(start_paused = true)]
    async fn no_second_has_more_requests_than_the_rate_allows() {
        for (rate, expected) in [(2.0, [0, 0, 1000, 1000, 2000]), (0.5, [0, 2000, 4000, 6000, 8000])] {
            let server = Server::new();
            assert_eq!(join_all(expected.map(|_| wait(&server, rate))).await, expected.map(Ok));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_send_does_not_queue_behind_the_reads() {
        let (server, began) = (Server::new(), Instant::now());
        let send = async { server.turn(Purpose::Send, 1.0).await.map(|_| began.elapsed().as_secs()).unwrap() };
        let reads = tokio::time::timeout(Duration::from_secs(60), join_all((0..20).map(|_| wait(&server, 1.0))));
        let (_, sent_after) = tokio::join!(biased; reads, send);
        assert!(sent_after <= 2, "{sent_after}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_doubles_counts_requests_that_failed_together_once_and_ends_with_an_answer() {
        let (server, silent) = (Server::new(), || Sign::Silent("no answer".into()));
        let asked = Instant::now();
        (0..5).for_each(|_| server.note(silent(), asked));
        assert_eq!(wait(&server, 10.0).await, Ok(500));
        server.note(silent(), Instant::now());
        assert_eq!(wait(&server, 10.0).await, Ok(1000));
        server.note(silent(), Instant::now());
        server.note(Sign::Answered, Instant::now());
        assert_eq!(wait(&server, 10.0).await, Ok(0));
    }

    #[tokio::test(start_paused = true)]
    async fn those_that_wait_share_a_second_failure() {
        let server = Server::new();
        server.note(Sign::Silent("first".into()), Instant::now());
        let probe = async {
            wait(&server, 1.0).await.unwrap();
            server.note(Sign::Silent("second".into()), Instant::now());
        };
        let ((), other) = tokio::join!(biased; probe, wait(&server, 1.0));
        assert_eq!(other, Err("second".into()));
    }

    #[tokio::test(start_paused = true)]
    async fn retry_after_is_waited_for_if_it_is_short_and_fails_at_once_if_it_is_long() {
        for (seconds, expected) in [(7, Ok(7000)), (u64::MAX, Err("the server answered 429".into()))] {
            let server = Server::new();
            server.note(Sign::Busy(429, Some(Duration::from_secs(seconds))), Instant::now());
            server.note(Sign::Answered, Instant::now());
            assert_eq!(wait(&server, 10.0).await, expected);
        }
    }
}
