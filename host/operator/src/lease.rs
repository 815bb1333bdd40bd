//! One leader for each shard, by compare-and-swap on a Lease.
//!
//! No two machines' clocks are compared. A standby takes over once it has seen the Lease unchanged for its whole
//! duration. The leader stops writing well before that, counting from when it sent its last successful renewal.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::api::{ApiError, Verb, only_on};
use tenon_core::json::text;
use tenon_core::{Object, Target, Version};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::api::{self, Api, Collection};
use crate::store::{Interest, Key};
use crate::watch::{Watch, Watches};

const RETRY_AFTER: Duration = Duration::from_millis(500);
/// An API server that is starting denies everything until it has read its RBAC rules.
const DENIALS_WAITED_OUT: u32 = 10;

/// The time until which this process may write. It is checked before each write.
///
/// It is kept by two clocks: the steady one stops while the machine is suspended, and the other can be set back.
#[derive(Default)]
pub struct Fence(Mutex<Option<(Instant, SystemTime)>>);

impl Fence {
    pub fn is_open(&self) -> bool {
        self.0.lock().is_some_and(|(steady, wall)| Instant::now() < steady && SystemTime::now() < wall)
    }
}

pub fn name_for(shard: Option<&str>) -> String {
    shard.map_or_else(|| "tenon".into(), |shard| format!("tenon-{shard}"))
}

pub fn collection(namespace: &str) -> Collection {
    Collection { namespace: namespace.into(), ..Collection::of(api::leases()) }
}

fn holder(lease: &Object) -> String {
    text(&lease.field("spec")["holderIdentity"]).to_owned()
}

pub struct Leases {
    /// With no fence, since it is what opens it.
    api: Api,
    watch: Arc<Watch>,
    identity: String,
    duration: Duration,
    pub fence: Arc<Fence>,
    /// As it was after this process last wrote it.
    held: Mutex<Option<Object>>,
}

impl Leases {
    pub fn new(
        api: Api,
        watches: &Watches,
        namespace: &str,
        identity: &str,
        duration: Duration,
        fence: Arc<Fence>,
    ) -> Self {
        Self {
            api,
            watch: watches.on(collection(namespace)),
            identity: identity.into(),
            duration,
            fence,
            held: Mutex::default(),
        }
    }

    fn target(&self, name: &str) -> Target {
        self.watch.resource().target(&self.watch.collection().namespace, name)
    }

    /// Returns once nobody can be leading under this Lease, with the version that showed it.
    async fn vacancy(&self, name: &str) -> Result<Option<Arc<Object>>, ApiError> {
        let (target, changed) = (self.target(name), Arc::new(Notify::new()));
        let _subscription = self.watch.subscribe(Interest::Object(Key::new(&target.namespace, name)), changed.clone());
        let mut seen: Option<(Version, Instant)> = None;
        loop {
            let lease = self.watch.get(&target).await?;
            match &lease {
                Some(lease) if holder(lease).is_empty() || holder(lease) == self.identity => seen = None,
                Some(lease) if seen.as_ref().is_none_or(|(version, _)| *version != lease.version) => {
                    let stated = lease.field("spec")["leaseDurationSeconds"]
                        .as_u64()
                        .map(|seconds| Duration::from_secs(seconds.min(3600)));
                    seen = Some((lease.version.clone(), Instant::now() + stated.unwrap_or(self.duration)));
                }
                // The holder of a Lease that someone deleted does not know yet, so its time must still run out.
                _ => {}
            }
            match seen.as_ref().map(|(_, expiry)| *expiry).filter(|expiry| *expiry > Instant::now()) {
                Some(expiry) => drop(tokio::time::timeout_at(expiry, changed.notified()).await),
                None => return Ok(lease),
            }
        }
    }

    async fn write(&self, name: &str, before: Option<&Object>, spec: Value) -> Result<Option<Object>, ApiError> {
        let verb = match before {
            Some(before) => Verb::Merge(only_on(json!({"spec": spec}), before, true)),
            None => Verb::Create(
                json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec}),
            ),
        };
        self.api.send(&self.target(name), verb).await
    }

    async fn claim(&self, name: &str, before: Option<&Object>) -> Result<(), ApiError> {
        let (sent, sent_at, now) = (Instant::now(), SystemTime::now(), format!("{:.6}", Timestamp::now()));
        let mut spec =
            json!({"holderIdentity": self.identity, "leaseDurationSeconds": self.duration.as_secs(), "renewTime": now});
        if before.is_none_or(|before| holder(before) != self.identity) {
            spec["acquireTime"] = now.into();
        }
        let late = |_| Err(ApiError::new(0, "no answer from the API server"));
        *self.held.lock() =
            tokio::time::timeout(self.duration / 3, self.write(name, before, spec)).await.unwrap_or_else(late)?;
        // The last third is for requests that are already on their way, and for clocks that run at different rates.
        let lasting = self.duration * 2 / 3;
        *self.fence.0.lock() = Some((sent + lasting, sent_at + lasting));
        Ok(())
    }

    /// Returns once this process leads. It fails only for want of a permission or of the namespace.
    pub async fn acquire(&self, name: &str) -> Result<(), ApiError> {
        let mut denials = 0;
        loop {
            match async { self.claim(name, self.vacancy(name).await?.as_deref()).await }.await {
                Err(error) if error.code == 403 && denials < DENIALS_WAITED_OUT => denials += 1,
                Err(error) if error.code == 403 || error.is_namespace_missing() => return Err(error),
                Err(error) => tracing::debug!(%error, "the lease is not ours yet"),
                Ok(()) => return Ok(()),
            }
            tokio::time::sleep(RETRY_AFTER).await;
            let _ = self.watch.fetch(&self.target(name)).await;
        }
    }

    /// Returns only if the Lease is taken away. While it merely cannot be renewed, the fence stays shut.
    pub async fn keep(&self, name: &str) {
        let mut pause = self.duration / 5;
        loop {
            tokio::time::sleep(pause).await;
            let held = self.held.lock().clone();
            let renewed = self.claim(name, held.as_ref()).await;
            pause = if renewed.is_ok() { self.duration / 5 } else { RETRY_AFTER };
            let Err(error) = renewed else { continue };
            tracing::warn!(%error, "cannot renew the lease");
            // After a lost reply the Lease is newer than we think, but still ours.
            if error.is_mismatch() || error.code == 404 {
                match self.api.get(&self.target(name)).await {
                    Ok(Some(lease)) if holder(&lease) == self.identity => *self.held.lock() = Some(lease),
                    Ok(_) => return *self.fence.0.lock() = None,
                    Err(_) => {}
                }
            }
        }
    }

    pub async fn release(&self, name: &str) {
        *self.fence.0.lock() = None;
        let releasing = async {
            match self.api.get(&self.target(name)).await?.filter(|lease| holder(lease) == self.identity) {
                Some(lease) => self.write(name, Some(&lease), json!({"holderIdentity": null})).await.map(drop),
                None => Ok(()),
            }
        };
        if !matches!(tokio::time::timeout(Duration::from_secs(2), releasing).await, Ok(Ok(()))) {
            tracing::warn!("cannot release the lease, so the next host must wait it out");
        }
    }

    /// Returns once another shard has no leader that could write. One that is only frozen finds its Lease taken away.
    pub async fn outlast(&self, name: &str) -> Result<(), ApiError> {
        self.watch.fetch(&self.target(name)).await?;
        match self.vacancy(name).await?.filter(|lease| !holder(lease).is_empty()) {
            Some(lease) => self.write(name, Some(&lease), json!({"holderIdentity": null})).await.map(drop),
            None => Ok(()),
        }
    }
}
