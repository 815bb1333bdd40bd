//! One leader for each shard, by compare-and-swap on a Lease.
//!
//! No two machines' clocks are compared. A standby takes over once it has seen the Lease unchanged for its whole
//! duration. The leader stops writing well before that, counting from when it sent its last successful renewal.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tenon_core::json::text;
use tenon_core::k8s::write::{Verb, with_preconditions};
use tenon_core::{ApiError, ErrorKind, Object, Target, Version};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::deadline::{Time, WriteDeadline};
use crate::cache::{Interest, Key, Watch, Watches};
use crate::kube::{Api, Collection, resources};

const RETRY_AFTER: Duration = Duration::from_millis(500);
/// An API server that is starting denies everything until it has read its RBAC rules.
const DENIALS_WAITED_OUT: u32 = 10;

/// The Leases in the host's namespace.
pub fn leases_in(namespace: &str) -> Collection {
    Collection { namespace: namespace.into(), ..Collection::of(resources::leases()) }
}

fn holder(lease: &Object) -> String {
    text(&lease.field("spec")["holderIdentity"]).to_owned()
}

/// The version of another host's Lease that was last seen, and when it expires unless it is renewed.
type Sighting = Option<(Version, Instant)>;

/// Who stands for which Lease.
pub struct Candidacy {
    /// The Lease's namespace.
    pub namespace: String,
    /// The Lease's name.
    pub lease: String,
    /// This process, as the Lease's holder.
    pub identity: String,
    /// How long a standby waits for a renewal.
    pub duration: Duration,
}

/// Takes, renews and releases the Lease of one shard.
pub struct Elector {
    /// It does not check the deadline, since its writes are what extend it.
    api: Api,
    watches: Arc<Watches>,
    watch: Arc<Watch>,
    candidacy: Candidacy,
    deadline: Arc<WriteDeadline>,
    /// The Lease as it was after this process last wrote it.
    written: Mutex<Option<Object>>,
    /// Why a vacant Lease cannot be taken, or this process's own cannot be renewed.
    trouble: Mutex<Option<ApiError>>,
}

impl Elector {
    /// It leads nothing yet.
    pub fn new(api: Api, watches: Arc<Watches>, candidacy: Candidacy, deadline: Arc<WriteDeadline>) -> Self {
        let watch = watches.on(leases_in(&candidacy.namespace));
        Self { api, watches, watch, candidacy, deadline, written: Mutex::default(), trouble: Mutex::default() }
    }

    /// Whether this process holds the Lease, and has renewed it lately enough to write.
    pub fn is_leading(&self) -> bool {
        self.deadline.allows_writes()
    }

    /// Why a vacant Lease cannot be taken, or this process's own cannot be renewed. The host is not ready meanwhile.
    pub fn trouble(&self) -> Option<ApiError> {
        self.trouble.lock().clone()
    }

    /// Gives a leader a moment to renew after an outage, so that its first writes do not run into the deadline.
    pub async fn await_renewal(&self) {
        let patience = Instant::now() + RETRY_AFTER * 4;
        while self.written.lock().is_some() && self.trouble().is_some() && Instant::now() < patience {
            tokio::time::sleep(RETRY_AFTER / 10).await;
        }
    }

    /// Warns once for each spell of failures.
    fn report(&self, what: &str, error: ApiError) {
        if self.trouble.lock().replace(error.clone()).is_none() {
            tracing::warn!(lease = self.candidacy.lease, %error, "cannot {what} the lease");
        }
    }

    fn target(&self, name: &str) -> Target {
        self.watch.resource().target(&self.watch.collection().namespace, name)
    }

    /// Returns once nobody can be leading under this Lease, with the version that showed it.
    async fn vacancy(&self, name: &str, seen: &mut Sighting) -> Result<Option<Arc<Object>>, ApiError> {
        let (target, changed) = (self.target(name), Arc::new(Notify::new()));
        let _subscription = self.watch.subscribe(Interest::Object(Key::new(&target.namespace, name)), changed.clone());
        loop {
            let lease = self.watch.get(&target).await?;
            match &lease {
                Some(lease) if holder(lease).is_empty() || holder(lease) == self.candidacy.identity => *seen = None,
                Some(lease) if seen.as_ref().is_none_or(|(version, _)| *version != lease.version) => {
                    let stated = lease.field("spec")["leaseDurationSeconds"]
                        .as_u64()
                        .map(|seconds| Duration::from_secs(seconds.min(3600)));
                    *seen = Some((lease.version.clone(), Instant::now() + stated.unwrap_or(self.candidacy.duration)));
                }
                // The holder of a Lease that someone deleted does not know yet, so its time must still run out.
                _ => {}
            }
            match seen.as_ref().map(|(_, expiry)| *expiry).filter(|expiry| *expiry > Instant::now()) {
                Some(expiry) => {
                    // Another host leads, so earlier failures to take the Lease no longer matter.
                    if name == self.candidacy.lease {
                        *self.trouble.lock() = None;
                    }
                    let _ = tokio::time::timeout_at(expiry, changed.notified()).await;
                }
                None => return Ok(lease),
            }
        }
    }

    async fn write(&self, name: &str, before: Option<&Object>, spec: Value) -> Result<Option<Object>, ApiError> {
        let verb = match before {
            Some(before) => Verb::Merge(with_preconditions(json!({"spec": spec}), before, true)),
            None => Verb::Create(
                json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec}),
            ),
        };
        self.api.send(&self.target(name), verb).await
    }

    async fn claim(&self, before: Option<&Object>) -> Result<(), ApiError> {
        let Candidacy { lease, identity, duration, .. } = &self.candidacy;
        let (sent, now) = (Time::now(), format!("{:.6}", Timestamp::now()));
        let mut spec =
            json!({"holderIdentity": identity, "leaseDurationSeconds": duration.as_secs(), "renewTime": now});
        if before.is_none_or(|before| holder(before) != *identity) {
            spec["acquireTime"] = now.into();
        }
        let late = |_| Err(ApiError::new(ErrorKind::NoAnswer, "no answer from the API server"));
        let written =
            tokio::time::timeout(*duration / 3, self.write(lease, before, spec)).await.unwrap_or_else(late)?;
        *self.written.lock() = written;
        *self.trouble.lock() = None;
        // The last third is for requests that are already on their way, and for clocks that run at different rates.
        self.deadline.extend(sent, *duration * 2 / 3);
        Ok(())
    }

    /// Returns once this process leads. It fails only for want of a permission or of the namespace.
    pub async fn acquire(&self) -> Result<(), ApiError> {
        let (name, mut seen, mut denials) = (&self.candidacy.lease, None, 0);
        loop {
            let claimed = async { self.claim(self.vacancy(name, &mut seen).await?.as_deref()).await };
            let Err(error) = claimed.await else { return Ok(()) };
            denials += u32::from(error.is_forbidden());
            if denials > DENIALS_WAITED_OUT || error.is_namespace_missing() {
                return Err(error);
            }
            // A conflict only means that another host was quicker.
            if !error.is_mismatch() {
                self.report("take", error);
            }
            tokio::time::sleep(RETRY_AFTER).await;
            self.refresh(name).await;
        }
    }

    /// Reads the Lease past the cache. One that is older than the cached one shows that etcd was restored.
    async fn refresh(&self, name: &str) {
        let cached = self.watch.cached(&self.target(name));
        if let Ok(Some(lease)) = self.watch.fetch(&self.target(name)).await {
            self.check_for_restore(cached.as_deref(), &lease);
        }
    }

    /// A Lease changes every few seconds, so it is the one object that is sure to go back with a restore of etcd.
    fn check_for_restore(&self, before: Option<&Object>, now: &Object) {
        if before.is_some_and(|before| now.version < before.version) {
            tracing::warn!("etcd has gone back in time, as after a restore, so everything is listed again");
            self.watches.relist_after_restore();
        }
    }

    /// Renews the Lease, and returns only if it is taken away. While renewals fail, the deadline stops all writes.
    pub async fn keep(&self) {
        let Candidacy { lease: name, identity, duration, .. } = &self.candidacy;
        let mut pause = *duration / 5;
        loop {
            tokio::time::sleep(pause).await;
            let written = self.written.lock().clone();
            let renewed = self.claim(written.as_ref()).await;
            pause = if renewed.is_ok() { *duration / 5 } else { RETRY_AFTER };
            let Err(error) = renewed else { continue };
            let has_changed = error.is_mismatch() || error.kind == ErrorKind::NotFound;
            self.report("renew", error);
            if !has_changed {
                continue;
            }
            match self.api.get(&self.target(name)).await {
                // After a lost reply or a restore, the Lease is not as this process left it, but is still its own.
                Ok(Some(lease)) if holder(&lease) == *identity => {
                    self.check_for_restore(written.as_ref(), &lease);
                    *self.written.lock() = Some(lease);
                }
                Ok(_) => return self.deadline.revoke(),
                Err(_) => {}
            }
        }
    }

    /// Stops all writes, and frees the Lease so that a standby need not wait for it to expire.
    pub async fn release(&self) {
        let name = &self.candidacy.lease;
        self.deadline.revoke();
        let releasing = async {
            match self.api.get(&self.target(name)).await?.filter(|lease| holder(lease) == self.candidacy.identity) {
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
        match self.vacancy(name, &mut None).await?.filter(|lease| !holder(lease).is_empty()) {
            Some(lease) => self.write(name, Some(&lease), json!({"holderIdentity": null})).await.map(drop),
            None => Ok(()),
        }
    }
}
