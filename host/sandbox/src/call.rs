//! One call of a plugin, in an instance of its own.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tenon_core::plan::{Outcome, Plan};
use tenon_core::plugin::MAX_MEMORY;
use tenon_core::{Fault, Reason};
use wasmtime::{Store, UpdateDeadline};

use crate::guest::{Guest, Reader, oversized_plan};
use crate::pace::{Activity, Signal};
use crate::wasi::{self, Output};
use crate::{Module, bindings, limits};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Export {
    Reconcile,
    Finalize,
}

/// All that a guest can learn besides its arguments and reads. The same moment repeats a call exactly.
#[derive(Clone, Copy)]
pub struct Moment {
    pub since_epoch: Duration,
    pub seed: [u8; 32],
}

impl Moment {
    pub fn now() -> Self {
        Self { since_epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), seed: rand::random() }
    }
}

pub struct Call<'a> {
    pub export: Export,
    pub object: &'a str,
    pub config: &'a str,
    pub reader: Arc<dyn Reader>,
    pub moment: Moment,
    pub timeout: Duration,
    pub memory: usize,
}

pub struct Called<T = Outcome> {
    pub result: Result<T, Fault>,
    pub plan: Plan,
    /// What the guest printed, a panic's text included.
    pub output: String,
    pub guest_time: Duration,
}

impl Module {
    pub async fn call(&self, call: Call<'_>) -> Called {
        let Call { export, object, config, reader, moment, timeout, memory } = call;
        let (object, config) = (&object.to_owned(), &config.to_owned());
        let work = async |store: &mut Store<Guest>, instance: bindings::Plugin| {
            let reconciler = instance.tenon_operator_reconciler();
            let outcome = match export {
                Export::Reconcile => reconciler.call_reconcile(store, object, config).await?,
                Export::Finalize => reconciler.call_finalize(store, object, config).await?,
            };
            Ok(outcome.into())
        };
        self.instantiate(Some(reader), moment, timeout, memory, work).await
    }

    /// Linking looks only at the names of exports. Their types are checked on an instance.
    pub(crate) async fn probe(&self) -> Result<(), Fault> {
        self.instantiate(None, Moment::now(), Duration::from_secs(5), MAX_MEMORY, async |_, _| Ok(())).await.result
    }

    async fn instantiate<T>(
        &self,
        reader: Option<Arc<dyn Reader>>,
        moment: Moment,
        timeout: Duration,
        memory: usize,
        work: impl AsyncFnOnce(&mut Store<Guest>, bindings::Plugin) -> wasmtime::Result<T>,
    ) -> Called<T> {
        let sandbox = &self.sandbox.0;
        let _own_turn = self.calls.acquire().await;
        let _instance = sandbox.calls.acquire().await;

        let (output, signal) = (Output::default(), Signal::default());
        let mut store =
            Store::new(&sandbox.engine, Guest::new(reader, wasi::context(&moment, &output), signal.clone(), memory));
        store.limiter(|guest| guest);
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
        let (result, guest_time) = sandbox.pacer.drive(running, &signal, timeout).await;
        let timed_out = || {
            Reason::TimedOut
                .because(format!("the plugin ran for over {timeout:?}: mend it, or raise spec.limits.timeout"))
        };
        let result = result.map_or_else(|| Err(timed_out()), |result| result.map_err(fault_of));
        Called { result, plan: store.into_data().plan, output: output.text(), guest_time }
    }
}

fn fault_of(error: wasmtime::Error) -> Fault {
    if let Some(fault) = error.downcast_ref::<Fault>() {
        return fault.clone();
    }
    let cause = format!("{error:#}");
    // wasmtime keeps the type of this error private.
    if cause.contains("too much data is being copied") {
        return Reason::LimitExceeded.because(oversized_plan());
    }
    Reason::Trapped.because(cause)
}
