//! A call that waits for a read keeps no other object from running, and ends as if it had never been interrupted.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::k8s::write::Write;
use tenon_core::plan::Event;
use tenon_core::{ApiError, Kind, Object, Plugin, Reason, Resource, Target};
use tenon_engine::{Cluster, Environment, Origin, Program, Proposal, Query, Run};
use tenon_sandbox::{CallSlots, Compiler, Module, Sandbox, Wasm};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;

/// Turns a deadlock into a failure.
const DEADLINE: Duration = Duration::from_secs(120);

/// An empty cluster that serves the kinds A and C. Its answer about B is whatever `gate` is set to, once it is set.
struct Gated {
    gate: watch::Receiver<Option<Result<(), ApiError>>>,
    /// Gains a permit for each question about B.
    arrivals: Arc<Semaphore>,
    asked: Mutex<String>,
}

#[async_trait]
impl Cluster for Gated {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        self.asked.lock().push_str(&kind.kind);
        if kind.kind != "B" {
            return Ok(Some(resource(&kind.kind)));
        }
        self.arrivals.add_permits(1);
        let answer = self.gate.clone().wait_for(Option::is_some).await.unwrap().clone();
        answer.unwrap().map(|()| None)
    }

    async fn status_schema(&self, _: &Resource) -> Result<Arc<Value>, ApiError> {
        Ok(Arc::default())
    }

    async fn get(&self, _: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        Ok(None)
    }

    async fn list(&self, _: &Arc<Resource>, _: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(Vec::new())
    }

    async fn with_parent(&self, _: &Arc<Resource>, _: Option<&str>, _: &str) -> Result<Vec<Arc<Object>>, ApiError> {
        Ok(Vec::new())
    }

    async fn fetch(&self, _: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        Ok(None)
    }

    async fn write(&self, _: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        panic!("a proposal sent {write:?}")
    }

    async fn emit(&self, _: &Target, _: &str, event: &Event, _: Origin) -> Result<(), ApiError> {
        panic!("a proposal sent {event:?}")
    }
}

fn resource(kind: &str) -> Arc<Resource> {
    let (api_version, kind, plural) = ("v1".into(), kind.into(), "things".into());
    Arc::new(Resource { api_version, kind, plural, namespaced: true, has_status: true })
}

/// Proposes for one object. Also gives the kinds that the cluster was asked about, in order.
async fn propose(module: Arc<Module>, slots: CallSlots, cluster: Gated) -> (Proposal, String) {
    let spec = serde_json::from_value(json!({"reconciles": [{"apiVersion": "v1", "kind": "A"}]})).unwrap();
    let program = Program::new(Plugin { name: "p".into(), spec }, None, "tenon-system").unwrap().with_slots(slots);
    let target = resource("A").target("shop", "web");
    let metadata = json!({"metadata": {"namespace": "shop", "name": "web", "uid": "1", "resourceVersion": "1"}});
    let parent = Arc::new(Object::parse(&target.resource, &metadata.to_string()).unwrap());
    let cluster = Arc::new(cluster);
    let run =
        Run { program: program.into(), environment: Environment::new(cluster.clone()), target, parent, cascade: None };
    let proposal = run.propose(&module).await;
    (proposal, cluster.asked.lock().clone())
}

/// Leaves one object waiting for each of `slots`, runs a healthy object to its end, and only then answers the others.
async fn run_past(slots: Vec<CallSlots>, answer: Result<(), ApiError>) -> Vec<(Proposal, String)> {
    let wasm = Wasm::unpack(&wat::parse_str(include_str!("three_reads.wat")).unwrap()).unwrap();
    let module = Arc::new(Sandbox::new(Compiler::InProcess, None).unwrap().load(wasm).await.unwrap());
    let ((open, gate), arrivals) = (watch::channel(None), Arc::new(Semaphore::new(0)));
    let cluster = |gate| Gated { gate, arrivals: arrivals.clone(), asked: Mutex::default() };
    let waiting: JoinSet<_> =
        slots.iter().map(|slots| propose(module.clone(), slots.clone(), cluster(gate.clone()))).collect();
    let scenario = async {
        let _all_are_waiting = arrivals.acquire_many(slots.len() as u32).await;
        let (healthy, _) = propose(module.clone(), slots[0].clone(), cluster(watch::channel(Some(Ok(()))).1)).await;
        assert!(healthy.verdict().is_ready(), "{:?}", healthy.verdict());
        open.send_replace(Some(answer));
        waiting.join_all().await
    };
    tokio::time::timeout(DEADLINE, scenario).await.expect("the waiting calls keep their slots")
}

#[tokio::test]
async fn a_thousand_objects_that_wait_leave_their_plugins_slots_free_and_read_nothing_twice() {
    for (proposal, asked) in run_past(vec![CallSlots::default(); 1000], Ok(())).await {
        assert!(proposal.verdict().is_ready(), "{:?}", proposal.verdict());
        assert_eq!((asked.as_str(), proposal.reads().len()), ("ABC", 3));
    }
}

#[tokio::test]
async fn many_plugins_that_wait_leave_the_sandboxs_instances_free() {
    let ended = run_past((0..300).map(|_| CallSlots::default()).collect(), Ok(())).await;
    assert!(ended.iter().all(|(proposal, _)| proposal.verdict().is_ready()));
}

#[tokio::test]
async fn a_read_that_fails_while_its_call_is_suspended_ends_the_call() {
    for (proposal, asked) in run_past(vec![CallSlots::default(); 20], Err(ApiError::refusal(503, "down"))).await {
        assert_eq!((proposal.verdict().host_reason(), asked.as_str()), (Some(Reason::ReadFailed), "AB"));
    }
}
