//! The Lease and the deadline for writes, against a scripted server and a paused clock.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::ErrorKind;
use tenon_core::json::{merge, merged};
use tenon_core::k8s::write::Verb;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::{Candidacy, Elector, WriteDeadline};
use crate::cache::Watches;
use crate::kube::scripted::{Call, Reply, Scripted, object};
use crate::kube::{Api, resources};

/// One Lease of 15 s, which this process stands for as `me`.
struct Election {
    server: Scripted,
    lease: Arc<Mutex<Value>>,
    /// What the server answers to writes, in place of making them.
    fault: Arc<Mutex<Option<Reply>>>,
    elector: Arc<Elector>,
    /// It writes only under the deadline.
    api: Api,
}

fn held_by(holder: &str, version: u32) -> Value {
    merged(&object("tenon", version), &json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 15}}))
}

fn answer(call: &Call, lease: &mut Value) -> Reply {
    let version = lease["metadata"]["resourceVersion"].clone();
    let number: u32 = version.as_str().unwrap().parse().unwrap();
    match call.method.as_str() {
        _ if call.is_watch() => return Reply::QuietStream,
        _ if call.is_list() => return Reply::list(number, vec![lease.clone()]),
        "PATCH" if call.body["metadata"]["resourceVersion"] != version => return Reply::Status(409),
        "PATCH" => merge(lease, &merged(&call.body, &object("tenon", number + 1))),
        _ => {}
    }
    Reply::Json(lease.clone())
}

impl Election {
    fn with_holder(holder: &str) -> Self {
        let (lease, fault) = (Arc::new(Mutex::new(held_by(holder, 10))), Arc::new(Mutex::new(None::<Reply>)));
        let (stored, failing) = (lease.clone(), fault.clone());
        let server = Scripted::new(move |call| {
            failing.lock().clone().filter(|_| call.method != "GET").unwrap_or_else(|| answer(call, &mut stored.lock()))
        });
        let candidacy = Candidacy {
            namespace: "n".into(),
            lease: "tenon".into(),
            identity: "me".into(),
            duration: Duration::from_secs(15),
        };
        let (watches, deadline) =
            (Watches::new(server.api.clone(), Duration::from_secs(3600)), Arc::new(WriteDeadline::default()));
        let elector = Elector::new(server.api.clone(), watches.into(), candidacy, deadline.clone()).into();
        Self { api: server.api.clone().writing_through(deadline), server, lease, fault, elector }
    }

    /// The task ends when the Lease is taken away.
    fn stand(&self) -> JoinHandle<()> {
        let elector = self.elector.clone();
        tokio::spawn(async move {
            elector.acquire().await.unwrap();
            elector.keep().await;
        })
    }

    async fn may_write(&self) -> bool {
        let other = resources::config_maps().target("n", "a");
        let sent = tokio::time::timeout(Duration::from_millis(1), self.api.send(&other, Verb::Create(json!({})))).await;
        !sent.is_ok_and(|sent| sent.is_err_and(|error| error.kind == ErrorKind::NotSent))
    }
}

async fn pass(millis: u64) {
    sleep(Duration::from_millis(millis)).await;
}

#[tokio::test(start_paused = true)]
async fn a_standby_takes_over_only_once_the_lease_has_been_unchanged_for_its_duration() {
    let (election, started) = (Election::with_holder("other"), Instant::now());
    assert!(!election.may_write().await);
    election.elector.acquire().await.unwrap();
    assert_eq!((started.elapsed().as_secs(), election.may_write().await), (15, true));
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_cannot_renew_stops_writing_well_before_a_standby_could_start() {
    let election = Election::with_holder("");
    election.stand();
    pass(3100).await;
    // Its last renewal was at 3 s, so a standby could take over at 18 s.
    *election.fault.lock() = Some(Reply::Hang);
    pass(9800).await;
    assert!(election.may_write().await && election.elector.trouble().is_some());
    pass(200).await;
    assert!(!election.may_write().await);

    *election.fault.lock() = None;
    pass(6000).await;
    assert!(election.may_write().await && election.elector.trouble().is_none());
}

#[tokio::test(start_paused = true)]
async fn a_leader_whose_lease_is_taken_stops_at_its_next_renewal() {
    let election = Election::with_holder("");
    let leading = election.stand();
    pass(100).await;
    *election.lease.lock() = held_by("other", 50);
    leading.await.unwrap();
    assert!(!election.may_write().await);
}

#[tokio::test(start_paused = true)]
async fn a_vacant_lease_that_cannot_be_taken_is_trouble_until_someone_leads() {
    for (holder, vacant_at) in [("", 0), ("dead", 15_000)] {
        let election = Election::with_holder(holder);
        *election.fault.lock() = Some(Reply::Status(500));
        election.stand();
        pass(vacant_at + 100).await;
        for _ in 0..40 {
            assert_eq!(election.elector.trouble().map(|error| error.kind), Some(ErrorKind::ServerError));
            pass(700).await;
        }
        *election.lease.lock() = held_by("other", 50);
        pass(1000).await;
        assert_eq!((election.elector.trouble(), election.elector.is_leading()), (None, false));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_goes_back_in_time_has_everything_listed_again() {
    for (version, expected_lists) in [(99, 0), (5, 1)] {
        let election = Election::with_holder("");
        election.stand();
        pass(100).await;
        election.server.take_calls();
        *election.lease.lock() = held_by("me", version);
        pass(5000).await;
        assert_eq!(election.server.take_calls().iter().filter(|call| call.is_list()).count(), expected_lists);
        assert!(election.elector.is_leading() && election.elector.trouble().is_none());
    }
}
