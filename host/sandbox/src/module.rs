//! A compiled plugin, and how it is called: in a fresh instance, under its limits.

use std::sync::Arc;
use std::time::Duration;

use tenon_core::spec::MAX_MEMORY;
use tenon_core::{Fault, Reason};
use tokio::sync::OnceCell;
use wasmtime::{Store, UpdateDeadline, WasmBacktrace};

use crate::call::{Call, Called, Export, Moment};
use crate::guest::{Guest, oversized_plan};
use crate::memory::{CallMemory, MemoryBudget};
use crate::pace::{Activity, Pacer, Signal};
use crate::reads::ReadLog;
use crate::slots::CallSlots;
use crate::wasi::{self, Output};
use crate::wasm::InvalidModule;
use crate::{backtrace, bindings, limits};

/// What the instances of all modules share.
pub(crate) struct Pool {
    pub pacer: Pacer,
    /// One for each instance that wasmtime has room for.
    pub slots: CallSlots,
    pub memory: MemoryBudget,
}

/// The result of loading one digest, which all modules of that digest share.
pub(crate) type Loaded = OnceCell<Result<bindings::PluginPre<Guest>, InvalidModule>>;

/// A compiled and linked plugin. Its machine code is freed with the last module of its digest.
pub struct Module {
    /// The SHA-256 of the uncompressed component, as `sha256:...`.
    pub digest: String,
    pub(crate) linked: bindings::PluginPre<Guest>,
    pub(crate) pool: Arc<Pool>,
    /// While it is held, the sandbox gives it to any other load of this digest.
    pub(crate) _loaded: Arc<Loaded>,
}

impl Module {
    /// The names of its imports, and of its exports.
    pub fn interfaces(&self) -> (Vec<String>, Vec<String>) {
        let (component, engine) = (self.linked.instance_pre().component().component_type(), self.linked.engine());
        (
            component.imports(engine).map(|(name, _)| name.into()).collect(),
            component.exports(engine).map(|(name, _)| name.into()).collect(),
        )
    }

    /// Calls the plugin. While it waits for a slow read, it gives up its slot and its instance to any call that needs
    /// them, and later starts again with the answers that it had. The result does not show whether that happened.
    pub async fn call(&self, call: Call<'_>) -> Called {
        let Call { export, object, config, reader, moment, slots, timeout, memory } = call;
        let (object, config) = (&object.to_owned(), &config.to_owned());
        let mut reads = Some(ReadLog::new(reader, [slots.clone(), self.pool.slots.clone()]));
        loop {
            let work = async |store: &mut Store<Guest>, instance: bindings::Plugin| {
                let reconciler = instance.tenon_operator_reconciler();
                let outcome = match export {
                    Export::Reconcile => reconciler.call_reconcile(store, object, config).await?,
                    Export::Finalize => reconciler.call_finalize(store, object, config).await?,
                };
                Ok(outcome.into())
            };
            let slot = slots.acquire().await;
            let memory = CallMemory::new(&self.pool.memory, Some(slots), memory);
            let called = self.instantiate(&mut reads, moment, timeout, memory, work).await;
            drop(slot);
            let Some(reads) = &mut reads else { return called };
            match reads.finish_suspended().await {
                Ok(true) => {}
                Ok(false) => return called,
                Err(fault) => return Called { result: Err(fault), ..called },
            }
        }
    }

    /// Makes one instance and drops it. Linking looks only at the names of exports, and this checks their types.
    pub(crate) async fn probe(&self) -> Called<()> {
        let timeout = Duration::from_secs(5);
        let probe_within = async |limit| {
            let memory = CallMemory::new(&self.pool.memory, None, limit);
            self.instantiate(&mut None, Moment::now(), timeout, memory, async |_, _| Ok(())).await
        };
        // The highest limit would reserve most of the budget, and nearly every module starts with far less.
        match probe_within(64 << 20).await {
            Called { result: Err(Fault { reason: Reason::OutOfMemory, .. }), .. } => probe_within(MAX_MEMORY).await,
            called => called,
        }
    }

    /// Runs `work` on a fresh instance, which borrows `reads` meanwhile.
    async fn instantiate<T>(
        &self,
        reads: &mut Option<ReadLog>,
        moment: Moment,
        timeout: Duration,
        memory: CallMemory,
        work: impl AsyncFnOnce(&mut Store<Guest>, bindings::Plugin) -> wasmtime::Result<T>,
    ) -> Called<T> {
        let _slot = self.pool.slots.acquire().await;
        reads.iter_mut().for_each(ReadLog::rewind);

        let (output, signal) = (Output::default(), Signal::default());
        let mut store = Store::new(
            self.linked.engine(),
            Guest::new(reads.take(), wasi::context(&moment, &output), signal.clone(), memory),
        );
        store.limiter_async(|guest| guest);
        store.set_hostcall_fuel(limits::PLAN_BYTES);
        store.set_max_component_handles(limits::HANDLES);
        store.set_epoch_deadline(1);
        let yielding = signal.clone();
        store.epoch_deadline_callback(move |_| {
            yielding.set(Activity::Yielding);
            Ok(UpdateDeadline::Yield(1))
        });

        let running = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            work(&mut store, instance).await
        };
        let (result, guest_time) = self.pool.pacer.drive(running, &signal, timeout).await;
        let mut output = output.text();
        if let Some(Err(error)) = &result {
            output.extend(error.downcast_ref().map(backtrace::describe));
        }
        let result = match result {
            Some(result) => result.map_err(fault_of),
            None => Err(Reason::TimedOut
                .because(format!("the plugin ran for over {timeout:?}: mend it, or raise spec.limits.timeout"))),
        };
        let guest = store.into_data();
        *reads = guest.reads;
        Called { result, plan: guest.plan, output, guest_time }
    }
}

fn fault_of(error: wasmtime::Error) -> Fault {
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return fault.clone();
    }
    // A backtrace is in the output already.
    let cause = if error.is::<WasmBacktrace>() { error.root_cause().to_string() } else { format!("{error:#}") };
    // The type of this error, `HostcallFuelExhausted`, is private to wasmtime and is no `Trap`. Only its text shows it.
    if cause.contains("too much data is being copied") {
        return Reason::LimitExceeded.because(oversized_plan());
    }
    Reason::Trapped.because(cause)
}
