//! The host's side of one call: the imports, and the count of what the guest has used.

use std::sync::Arc;

use async_trait::async_trait;
use tenon_core::plan::{Condition, Entry, Event, ObjectRef, Plan};
use tenon_core::units::show_bytes;
use tenon_core::{Fault, Object, Reason};
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, Result};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bindings::{cluster, planning, types};
use crate::limits;
use crate::pace::{Activity, Signal};

/// Answers a guest's reads. A fault ends the call.
#[async_trait]
pub trait Reader: Send + Sync {
    async fn get(&self, target: ObjectRef) -> Result<Option<Arc<Object>>, Fault>;
    async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Arc<Object>>, Fault>;
    async fn serves(&self, api_version: &str, kind: &str) -> Result<bool, Fault>;
}

#[derive(Default)]
struct Used {
    memory: usize,
    reads: usize,
    read_bytes: usize,
    plan_bytes: usize,
}

pub struct Guest {
    pub plan: Plan,
    reader: Option<Arc<dyn Reader>>,
    wasi: WasiCtx,
    handles: ResourceTable,
    signal: Signal,
    memory_limit: usize,
    used: Used,
}

fn within(used: usize, limit: usize, describe: impl FnOnce() -> String) -> Result<()> {
    if used > limit { Err(Reason::LimitExceeded.because(describe()).into()) } else { Ok(()) }
}

impl Guest {
    pub fn new(reader: Option<Arc<dyn Reader>>, wasi: WasiCtx, signal: Signal, memory_limit: usize) -> Self {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(limits::HANDLES);
        Self { plan: Plan::default(), reader, wasi, handles, signal, memory_limit, used: Used::default() }
    }

    fn start_read(&mut self) -> Result<Arc<dyn Reader>> {
        self.used.reads += 1;
        within(self.used.reads, limits::READS, || {
            format!("the plugin made more than {} reads: use one list for many gets", limits::READS)
        })?;
        self.signal.set(Activity::Reading);
        self.reader.clone().ok_or_else(|| Reason::Trapped.because("it reads the cluster before it is called").into())
    }

    fn finish_read<'a>(&mut self, answer: impl IntoIterator<Item = &'a Arc<Object>>) -> Result<()> {
        self.signal.set(Activity::Running);
        self.used.read_bytes += answer.into_iter().map(|object| object.json().len()).sum::<usize>();
        let describe = || {
            format!("the plugin read more than {}: narrow its lists with a selector", show_bytes(limits::READ_BYTES))
        };
        within(self.used.read_bytes, limits::READ_BYTES, describe)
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
        let found = self.start_read()?.get(target.into()).await?;
        self.finish_read(&found)?;
        Ok(found.map(|object| object.json().to_owned()))
    }

    async fn list(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        selector: String,
    ) -> Result<Vec<String>> {
        let found = self.start_read()?.list(&api_version, &kind, namespace.as_deref(), &selector).await?;
        self.finish_read(&found)?;
        Ok(found.iter().map(|object| object.json().to_owned()).collect())
    }

    async fn serves(&mut self, api_version: String, kind: String) -> Result<bool> {
        let is_served = self.start_read()?.serves(&api_version, &kind).await?;
        self.finish_read([])?;
        Ok(is_served)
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

impl ResourceLimiter for Guest {
    /// The limit is on the sum of the memories. Passing it ends the call, so that no guest can hide why it failed.
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
        self.used.memory = self.used.memory.saturating_add(desired.saturating_sub(current));
        if self.used.memory > self.memory_limit {
            let limit = show_bytes(self.memory_limit);
            return Err(Reason::OutOfMemory
                .because(format!("the plugin needs more than {limit}: raise spec.limits.memory"))
                .into());
        }
        Ok(true)
    }

    fn table_growing(&mut self, _current: usize, desired: usize, _maximum: Option<usize>) -> Result<bool> {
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
