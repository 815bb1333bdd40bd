//! Prints the median microseconds of one call, from making its instance to dropping it.
//!
//! It takes a module that applies one child, and the object's spec as JSON. The default suits authentik-secret.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::json;
use tenon_core::plan::{ObjectRef, Outcome};
use tenon_core::{Fault, Object, Resource};
use tenon_sandbox::{Call, CallSlots, Compiler, Export, Moment, Reader, Sandbox, Wasm};

const CALLS: usize = 5_000;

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
    let module = Sandbox::new(Compiler::InProcess, None)?.load(Wasm::read(file.as_ref())?).await?;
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
    let mut times = Vec::new();
    for _ in 0..CALLS {
        let (started, reader, moment) = (Instant::now(), reader.clone(), Moment::now());
        let call = Call {
            export: Export::Reconcile,
            object: &object,
            config: "{}",
            reader,
            moment,
            slots: &slots,
            timeout: Duration::from_secs(2),
            memory: 64 << 20,
        };
        let called = module.call(call).await;
        times.push(started.elapsed());
        ensure!(
            called.result == Ok(Outcome::Ready(None)) && called.plan.entries.len() == 1,
            "the call went wrong: {:?}",
            called.result
        );
    }
    times.sort();
    println!("{}", times[CALLS / 2].as_secs_f64() * 1e6);
    Ok(())
}
