//! Measures a module, and prints as JSON the median `microseconds` of one call from making its instance to dropping it,
//! the bytes of `memory` that a call needs, and the bytes of the module when it is `packed` for a ConfigMap.
//!
//! It takes a module that applies one child, and the object's spec as JSON. The default suits authentik-secret.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::json;
use tenon_core::plan::{ObjectRef, Outcome};
use tenon_core::{Fault, Object, Resource};
use tenon_sandbox::{Call, CallSlots, Compiler, Export, Moment, Reader, Sandbox, Wasm};

const CALLS: usize = 2_000;
const DEFAULT_MEMORY: usize = 64 << 20;
const PAGE: usize = 64 << 10;

struct OneSecret(Arc<Object>);

#[async_trait::async_trait]
impl Reader for OneSecret {
    async fn get(&self, _: ObjectRef) -> Result<Option<Arc<Object>>, Fault> {
        Ok(Some(self.0.clone()))
    }

    async fn list(&self, _: &str, _: &str, _: Option<&str>, _: &str) -> Result<Vec<Arc<Object>>, Fault> {
        Ok(vec![self.0.clone()])
    }

    async fn serves(&self, _: &str, _: &str) -> Result<bool, Fault> {
        Ok(true)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let file = std::env::args().nth(1).context("name the module")?;
    let wasm = Wasm::read(file.as_ref())?;
    let packed = wasm.compress()?.len();
    let module = Sandbox::new(Compiler::InProcess, tenon_sandbox::user_cache().as_deref())?.load(wasm).await?;
    let metadata = json!({"name": "main", "namespace": "default", "uid": "0", "resourceVersion": "1", "generation": 1});
    let secrets = Resource {
        api_version: "v1".into(),
        kind: "Secret".into(),
        plural: "secrets".into(),
        namespaced: true,
        has_status: false,
    };
    let source = Object::parse(
        &secrets,
        &json!({"metadata": metadata, "type": "Opaque", "data": {"token": "dG9rZW4="}}).to_string(),
    )?;
    let spec = json!({"name": {"value": "main"}, "url": {"value": "https://sso.example.test"}, "token": {"secretRef": "source", "key": "token"}});
    let spec = std::env::args().nth(2).map_or(Ok(spec), |stated| stated.parse()).context("the spec is not JSON")?;
    let (reader, object) =
        (Arc::new(OneSecret(source.into())), json!({"metadata": metadata, "spec": spec}).to_string());

    let slots = CallSlots::default();
    let succeeds_within = async |memory: usize| {
        let call = Call {
            export: Export::Reconcile,
            object: &object,
            config: "{}",
            reader: reader.clone(),
            moment: Moment::now(),
            slots: &slots,
            timeout: Duration::from_secs(2),
            memory,
        };
        let called = module.call(call).await;
        called.result == Ok(Outcome::Ready(None)) && called.plan.entries.len() == 1
    };
    let mut times = Vec::new();
    for _ in 0..CALLS {
        let started = Instant::now();
        ensure!(succeeds_within(DEFAULT_MEMORY).await, "the call did not end as ready with one child");
        times.push(started.elapsed());
    }
    times.sort();
    let mut memory = PAGE;
    while memory < DEFAULT_MEMORY && !succeeds_within(memory).await {
        memory += PAGE;
    }
    println!("{}", json!({"microseconds": times[CALLS / 2].as_secs_f64() * 1e6, "memory": memory, "packed": packed}));
    Ok(())
}
