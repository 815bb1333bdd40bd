//! The host's side of one call: the imports, and the count of what the guest has used.

use std::time::Instant;

use async_trait::async_trait;
use tenon_core::Reason;
use tenon_core::http::Request;
use tenon_core::plan::{Condition, Entry, Event, ObjectRef, Plan};
use tenon_core::units::show_bytes;
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiterAsync, Result};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bindings::{cluster, http, planning, types};
use crate::limits;
use crate::memory::CallMemory;
use crate::pace::{Activity, Signal};
use crate::reads::{Answer, Question, ReadLog};

#[derive(Default)]
struct Used {
    reads: usize,
    http_reads: usize,
    sends: usize,
    read_bytes: usize,
    plan_bytes: usize,
}

/// The state of one instance, which wasmtime hands to each import.
pub(crate) struct Guest {
    pub plan: Plan,
    /// `None` in the instance that only shows whether the module starts.
    pub reads: Option<ReadLog>,
    wasi: WasiCtx,
    handles: ResourceTable,
    signal: Signal,
    memory: CallMemory,
    used: Used,
}

fn within(used: usize, limit: usize, describe: impl FnOnce() -> String) -> Result<()> {
    if used > limit { Err(Reason::LimitExceeded.because(describe()).into()) } else { Ok(()) }
}

impl Guest {
    pub fn new(reads: Option<ReadLog>, wasi: WasiCtx, signal: Signal, memory: CallMemory) -> Self {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(limits::HANDLES);
        Self { plan: Plan::default(), reads, wasi, handles, signal, memory, used: Used::default() }
    }

    async fn ask(&mut self, question: Question) -> Result<&Answer> {
        self.used.reads += 1;
        within(self.used.reads, limits::READS, || {
            format!("the plugin made more than {} reads: use one list for many gets", limits::READS)
        })?;
        let reads =
            self.reads.as_mut().ok_or_else(|| Reason::Trapped.because("it reads the cluster before it is called"))?;
        self.signal.set(Activity::Waiting);
        let answer = reads.answer(question).await?;
        self.signal.set(Activity::Running);
        self.used.read_bytes += answer.size();
        within(self.used.read_bytes, limits::READ_BYTES, || {
            format!("the plugin read more than {}: narrow its lists and queries", show_bytes(limits::READ_BYTES))
        })?;
        Ok(answer)
    }

    fn count_planned<'a>(&mut self, texts: impl IntoIterator<Item = &'a String>) -> Result<()> {
        self.used.plan_bytes += texts.into_iter().map(String::len).sum::<usize>();
        within(self.used.plan_bytes, limits::PLAN_BYTES, oversized_plan)
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        match &entry {
            Entry::Apply { object, options } => self.count_planned(options.iter().chain([object]))?,
            Entry::Patch(target, fields) => self.count_planned(texts(target).chain([fields]))?,
            Entry::Keep(target) | Entry::Delete(target) | Entry::OwnedBy(target) => {
                self.count_planned(texts(target))?
            }
            Entry::Send { request, options } => {
                self.used.sends += 1;
                within(self.used.sends, limits::SENDS, || too_many(limits::SENDS, "sends"))?;
                self.used.plan_bytes += request.size();
                self.count_planned(options)?
            }
            Entry::Barrier => {}
        }
        self.plan.entries.push(entry);
        within(self.plan.entries.len(), limits::PLAN_ENTRIES, || too_many(limits::PLAN_ENTRIES, "entries"))
    }
}

fn texts(target: &ObjectRef) -> impl Iterator<Item = &String> {
    target.namespace.iter().chain([&target.api_version, &target.kind, &target.name])
}

fn too_many(limit: usize, what: &str) -> String {
    format!("the plan has more than {limit} {what}: split the work between several objects")
}

pub fn oversized_plan() -> String {
    format!("the plan is larger than {}: split the work between several objects", show_bytes(limits::PLAN_BYTES))
}

impl types::Host for Guest {}

impl cluster::Host for Guest {
    async fn get(&mut self, target: types::ObjectRef) -> Result<Option<String>> {
        let answer = self.ask(Question::Get(target.into())).await?;
        Ok(answer.objects().first().map(|object| object.json().to_owned()))
    }

    async fn list(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        selector: String,
    ) -> Result<Vec<String>> {
        let answer = self.ask(Question::List { api_version, kind, namespace, selector }).await?;
        Ok(answer.objects().iter().map(|object| object.json().to_owned()).collect())
    }

    async fn serves(&mut self, api_version: String, kind: String) -> Result<bool> {
        Ok(matches!(self.ask(Question::Serves { api_version, kind }).await?, Answer::Served(true)))
    }
}

impl http::Host for Guest {
    async fn read(&mut self, request: http::Request, options: Option<String>) -> Result<http::Response> {
        let request = Request::from(request);
        self.used.http_reads += 1;
        self.used.read_bytes += request.size();
        within(self.used.http_reads, limits::HTTP_READS, || {
            format!("the plugin made more than {} HTTP reads: ask for larger pages", limits::HTTP_READS)
        })?;
        match self.ask(Question::Http(request, options)).await? {
            Answer::Reply(response) => Ok((**response).clone().into()),
            Answer::Objects(_) | Answer::Served(_) => {
                Err(Reason::ReadFailed.because("a read got another's answer").into())
            }
        }
    }

    fn send(&mut self, request: http::Request, options: Option<String>) -> Result<()> {
        self.add(Entry::Send { request: request.into(), options })
    }
}

impl planning::Host for Guest {
    fn apply(&mut self, object: String, options: Option<String>) -> Result<()> {
        self.add(Entry::Apply { object, options })
    }

    fn keep(&mut self, target: types::ObjectRef) -> Result<()> {
        self.add(Entry::Keep(target.into()))
    }

    fn patch(&mut self, target: types::ObjectRef, fields: String) -> Result<()> {
        self.add(Entry::Patch(target.into(), fields))
    }

    fn delete(&mut self, target: types::ObjectRef) -> Result<()> {
        self.add(Entry::Delete(target.into()))
    }

    fn barrier(&mut self) -> Result<()> {
        self.add(Entry::Barrier)
    }

    fn owned_by(&mut self, owner: types::ObjectRef) -> Result<()> {
        self.add(Entry::OwnedBy(owner.into()))
    }

    fn set_status(&mut self, status: String) -> Result<()> {
        self.used.plan_bytes -= self.plan.status.take().map_or(0, |replaced| replaced.len());
        self.count_planned([&status])?;
        self.plan.status = Some(status);
        Ok(())
    }

    fn set_condition(&mut self, kind: String, status: planning::Truth, cause: types::Cause) -> Result<()> {
        self.count_planned([&kind, &cause.reason, &cause.message])?;
        let status = (status != planning::Truth::Unknown).then_some(status == planning::Truth::Yes);
        self.plan.conditions.retain(|earlier| earlier.kind != kind);
        self.plan.conditions.push(Condition { kind, status, cause: cause.into() });
        within(self.plan.conditions.len(), limits::CONDITIONS, || too_many(limits::CONDITIONS, "conditions"))
    }

    fn emit_event(&mut self, severity: planning::Severity, cause: types::Cause) -> Result<()> {
        self.count_planned([&cause.reason, &cause.message])?;
        let event = Event { warning: severity == planning::Severity::Warning, cause: cause.into() };
        if !self.plan.events.contains(&event) {
            self.plan.events.push(event);
        }
        within(self.plan.events.len(), limits::EVENTS, || too_many(limits::EVENTS, "Events"))
    }

    fn requeue_after(&mut self, seconds: u32) -> Result<()> {
        self.plan.requeue_after = Some(self.plan.requeue_after.map_or(seconds, |earlier| earlier.min(seconds)));
        Ok(())
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

#[async_trait]
impl ResourceLimiterAsync for Guest {
    /// The limit is on the sum of the memories. Passing it ends the call, so that no guest can hide why it failed.
    async fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        if self.memory.grow(desired.saturating_sub(current))? {
            let since = Instant::now();
            self.signal.set(Activity::Waiting);
            self.memory.reserve().await;
            self.signal.set(Activity::Running);
            if let Some(reads) = &mut self.reads {
                reads.note_reservation(&self.memory.budget.mebibytes, since.elapsed());
            }
        }
        Ok(true)
    }

    async fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        let describe = || format!("the plugin grew a table past {} elements: make it smaller", limits::TABLE_ELEMENTS);
        within(desired, limits::TABLE_ELEMENTS, describe).map(|()| true)
    }

    fn instances(&self) -> usize {
        limits::CORE_INSTANCES
    }

    fn tables(&self) -> usize {
        limits::TABLES
    }

    fn memories(&self) -> usize {
        limits::MEMORIES
    }
}
