//! A guest's reads, and how a call waits for a slow one without keeping an instance.
//!
//! A guest is a pure function of its arguments, its clock, its seed and the answers to its reads. So when another call
//! needs the slot, a call that waits for a read is *suspended*: its instance is dropped while the read goes on. Once
//! the answer is there, the guest starts again from the top, and is given the earlier answers from a log.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use tenon_core::http::{Request, Response};
use tenon_core::plan::ObjectRef;
use tenon_core::{Fault, Object, Reason};

use crate::slots::{CallSlots, Need};

/// How long a call waits for an outside service before any other call may have its slot. Such a service is often slow, so
/// the others do not first queue as long as they would behind a read of the cluster.
const QUICK_REPLY: Duration = Duration::from_millis(10);

/// Answers a guest's reads. It is asked once for each, however often the call is suspended. A fault ends the call.
#[async_trait]
pub trait Reader: Send + Sync {
    /// One object, or `None` if it does not exist.
    async fn get(&self, target: ObjectRef) -> Result<Option<Arc<Object>>, Fault>;

    /// The objects of a kind that match a label selector. The namespace `*` is all that are granted.
    async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Arc<Object>>, Fault>;

    /// Whether the cluster has this kind.
    async fn serves(&self, api_version: &str, kind: &str) -> Result<bool, Fault>;

    /// The reply of an outside service. `options` is JSON.
    async fn http(&self, _request: Request, _options: Option<&str>) -> Result<Arc<Response>, Fault> {
        Err(Reason::Forbidden.because("this call has no endpoints"))
    }
}

/// One read, as the guest words it.
#[derive(Hash)]
pub(crate) enum Question {
    Get(ObjectRef),
    List { api_version: String, kind: String, namespace: Option<String>, selector: String },
    Serves { api_version: String, kind: String },
    Http(Request, Option<String>),
}

/// What a [`Reader`] replied.
pub(crate) enum Answer {
    Objects(Vec<Arc<Object>>),
    Served(bool),
    Reply(Arc<Response>),
}

impl Answer {
    pub fn objects(&self) -> &[Arc<Object>] {
        match self {
            Self::Objects(objects) => objects,
            Self::Served(_) | Self::Reply(_) => &[],
        }
    }

    /// The bytes that the guest is given.
    pub fn size(&self) -> usize {
        match self {
            Self::Reply(response) => response.size(),
            _ => self.objects().iter().map(|object| object.json().len()).sum(),
        }
    }
}

/// An answer, with a hash of its question.
type Logged = (u64, Answer);

/// A read that is under way. It outlives the instance that began it.
type Pending = Pin<Box<dyn Future<Output = Result<Logged, Fault>> + Send>>;

/// The trap that takes a suspended call out of its instance. No caller of the sandbox sees it.
#[derive(Debug, thiserror::Error)]
#[error("the call is suspended until its read is answered")]
struct Suspended;

/// The reads of one call, over all of its instances.
pub(crate) struct ReadLog {
    reader: Arc<dyn Reader>,
    /// The Plugin's slots and the sandbox's. The call has one of each.
    slots: [CallSlots; 2],
    /// The budget for memory, while the present instance has reserved a part of it.
    reserved_from: Option<CallSlots>,
    answers: Vec<Logged>,
    /// How many of the answers the present instance has been given.
    given: usize,
    /// How long the present instance has worked, up to its latest wait, and when that wait ended.
    worked: Duration,
    working_since: Instant,
    suspended_on: Option<Pending>,
}

impl ReadLog {
    pub fn new(reader: Arc<dyn Reader>, slots: [CallSlots; 2]) -> Self {
        let (worked, working_since) = (Duration::ZERO, Instant::now());
        Self {
            reader,
            slots,
            reserved_from: None,
            answers: Vec::new(),
            given: 0,
            worked,
            working_since,
            suspended_on: None,
        }
    }

    /// Goes back to the first answer, for a new instance.
    pub fn rewind(&mut self) {
        (self.given, self.worked, self.working_since) = (0, Duration::ZERO, Instant::now());
        self.reserved_from = None;
    }

    /// From now on, a call that needs memory can have this one suspended too.
    pub fn note_reservation(&mut self, budget: &CallSlots, waited: Duration) {
        self.reserved_from = Some(budget.clone());
        self.working_since += waited;
    }

    /// Gives the logged answer if an earlier instance got this far, and otherwise asks the reader.
    pub async fn answer(&mut self, question: Question) -> wasmtime::Result<&Answer> {
        let mut hasher = DefaultHasher::new();
        question.hash(&mut hasher);
        let asked = hasher.finish();
        if self.given == self.answers.len() {
            let (reader, is_http) = (self.reader.clone(), matches!(question, Question::Http(..)));
            let read = Box::pin(async move { Ok((asked, ask(&*reader, question).await?)) });
            self.wait_or_suspend(read, is_http).await?;
        }
        let (answered, answer) = &self.answers[self.given];
        self.given += 1;
        if *answered != asked {
            // Only a guest that races two timers against each other can tell one instance from the next.
            let message = "the plugin read something else when it was given the same answers again. It is tried again";
            return Err(Reason::ReadFailed.because(message).into());
        }
        Ok(answer)
    }

    async fn wait_or_suspend(&mut self, mut read: Pending, is_http: bool) -> wasmtime::Result<()> {
        self.worked += self.working_since.elapsed();
        let (worked, [own, shared]) = (self.worked, &self.slots);
        let slot_is_needed = async {
            // Starting again repeats the work so far. A call first waits for as long as that would take, so that the
            // repeats of a call with many slow reads never cost more than the reads themselves.
            tokio::time::sleep(if is_http { worked.max(QUICK_REPLY) } else { worked }).await;
            let need = if is_http { Need::Queued } else { Need::Starved };
            let memory = self.reserved_from.as_ref().unwrap_or(shared);
            tokio::select! {
                () = own.needed(need) => {}
                () = shared.needed(need) => {}
                () = memory.needed(need) => {}
            }
        };
        tokio::select! {
            biased;
            answer = &mut read => self.answers.push(answer?),
            () = slot_is_needed => {
                self.suspended_on = Some(read);
                return Err(Suspended.into());
            }
        }
        self.working_since = Instant::now();
        Ok(())
    }

    /// Waits for the read that the call was suspended on, and logs its answer. Gives `false` if there is no such read.
    pub async fn finish_suspended(&mut self) -> Result<bool, Fault> {
        let Some(read) = self.suspended_on.take() else { return Ok(false) };
        self.answers.push(read.await?);
        Ok(true)
    }
}

async fn ask(reader: &dyn Reader, question: Question) -> Result<Answer, Fault> {
    Ok(match question {
        Question::Get(target) => Answer::Objects(reader.get(target).await?.into_iter().collect()),
        Question::List { api_version, kind, namespace, selector } => {
            Answer::Objects(reader.list(&api_version, &kind, namespace.as_deref(), &selector).await?)
        }
        Question::Serves { api_version, kind } => Answer::Served(reader.serves(&api_version, &kind).await?),
        Question::Http(request, options) => Answer::Reply(reader.http(request, options.as_deref()).await?),
    })
}
