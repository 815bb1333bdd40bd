//! The whole operator: what all plugins share, and one supervisor for each Plugin.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use tenon_core::api::ApiError;
use tenon_core::plugin::Reconciles;
use tenon_core::target::group_of;
use tenon_core::{Object, Plugin, json};
use tenon_engine::Query;
use tenon_sandbox::Sandbox;
use tokio::net::TcpListener;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{self, Api, Collection, Cursor};
use crate::bundle::Bundle;
use crate::discovery::Discovery;
use crate::lane::Lanes;
use crate::lease::{self, Fence, Leases};
use crate::lifeline::Lifeline;
use crate::metrics::Metrics;
use crate::source::Sources;
use crate::store::{Interest, Key};
use crate::watch::{Watch, Watches};
use crate::{holds, server, shard, standby, supervisor};

const SHARD_LABEL: &str = "tenon.dev/shard";
/// How long runs that are under way may take to end. Cutting one short is safe, since the next host repeats it.
const GRACE: Duration = Duration::from_millis(1500);

pub struct Settings {
    pub namespace: String,
    /// `None` serves the Plugins with no shard label.
    pub shard: Option<String>,
    /// This process, as Events name it.
    pub identity: String,
    pub listen: SocketAddr,
    pub watch_timeout: Duration,
    pub lease_duration: Duration,
    pub bundle: Bundle,
    /// The registries that have no TLS.
    pub plain_http: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("the cluster at {0} has no Plugin CRD: run `tenon install` first")]
    NotInstalled(Arc<str>),
    #[error("cannot list {plural} at {server}: {cause}{}", if .cause.code == 0 { ". Check that it is running, and that the kubeconfig is right" } else { "" })]
    Unreadable { plural: String, server: Arc<str>, cause: ApiError },
    #[error("cannot listen on {0}: {1}. Choose another address with --listen")]
    Listen(SocketAddr, std::io::Error),
    #[error("cannot start the thread that renews the lease: {0}")]
    Thread(#[from] std::io::Error),
    #[error("cannot set up a client for the lease: {0}")]
    Client(#[from] Box<kube::Error>),
    #[error("cannot take the lease: {cause}{}", if .cause.code == 404 { ". Run `tenon install`, or pass --host-namespace" } else { "" })]
    Lease { cause: ApiError },
}

/// A Plugin's claim to write statuses: its age, its name and the rule.
type Claim = (String, String, Reconciles);

pub(crate) struct Host {
    pub settings: Settings,
    pub api: Api,
    pub sandbox: Sandbox,
    pub lanes: Lanes,
    pub sources: Sources,
    pub leases: Leases,
    /// The name of this shard's Lease.
    pub lease: String,
    pub discovery: Arc<Discovery>,
    pub watches: Watches,
    pub metrics: Metrics,
    pub plugins: Arc<Watch>,
    /// Those in the host's namespace.
    pub config_maps: Arc<Watch>,
    pub status_claims: watch::Sender<Vec<Claim>>,
    /// Until it leads, or has compiled the active modules once while standing by.
    pub is_warming: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ended {
    Stopped,
    /// Runs may still be under way, so the process must end rather than stand by.
    Deposed,
}

/// Runs until `stop` is cancelled, or another host takes the lease.
pub async fn run(api: Api, sandbox: Sandbox, settings: Settings, stop: CancellationToken) -> Result<Ended, StartError> {
    let plugins = Collection::of(api::plugins());
    let config_maps = Collection { namespace: settings.namespace.clone(), ..Collection::of(api::config_maps()) };
    let crds = Collection { metadata_only: true, ..Collection::of(api::crds()) };
    tracing::info!(server = %api.server, "connecting");
    let own = [&plugins, &config_maps, &crds, &lease::collection(&settings.namespace)];
    let Some(checks) = stop.run_until_cancelled(join_all(own.map(|collection| check_access(&api, collection)))).await
    else {
        return Ok(Ended::Stopped);
    };
    checks.into_iter().collect::<Result<(), _>>()?;
    let lifeline = Lifeline::start()?;
    let listener = TcpListener::bind(settings.listen).await.and_then(TcpListener::into_std);
    let listener = listener
        .and_then(|listener| lifeline.own(|| TcpListener::from_std(listener)))
        .map_err(|error| StartError::Listen(settings.listen, error))?;
    let address = listener.local_addr().unwrap_or(settings.listen);
    tracing::info!(%address, server = %api.server, namespace = settings.namespace, shard = settings.shard, "started");

    let watches = Watches::new(api.clone(), settings.watch_timeout);
    let fence = Arc::new(Fence::default());
    let leases = Leases::new(
        lifeline.own(|| api.reconnected().map_err(Box::new))?,
        &watches,
        &settings.namespace,
        &settings.identity,
        settings.lease_duration,
        fence.clone(),
    );
    let lease = lease::name_for(settings.shard.as_deref());
    let mut api = api;
    api.fence = Some(fence);
    let discovery = Arc::new(Discovery::new(api.clone()));
    let crds = watches.on(crds);
    let (plugins, config_maps) = (watches.on(plugins), watches.on(config_maps));
    let (metrics, status_claims) = (Metrics::new(&api.requests), watch::channel(Vec::new()).0);
    let sources = Sources {
        api: api.clone(),
        host_namespace: settings.namespace.clone(),
        bundle: settings.bundle,
        plain_http: settings.plain_http.clone(),
    };
    let host = Arc::new(Host {
        sources,
        leases,
        lease,
        settings,
        api,
        sandbox,
        lanes: Lanes::new(std::thread::available_parallelism().map_or(1, usize::from)),
        discovery: discovery.clone(),
        watches,
        metrics,
        plugins,
        config_maps,
        status_claims,
        is_warming: true.into(),
    });
    let _server = lifeline.spawn(server::serve(listener, host.clone()));

    // A watch that fails here is retried, and reads report it meanwhile.
    let _ = stop
        .run_until_cancelled(async { tokio::join!(crds.synced(), host.plugins.synced(), host.config_maps.synced()) })
        .await;
    let _subscription = crds.subscribe(Interest::Everything, discovery.clone());
    let _refresher = AbortOnDropHandle::new(tokio::spawn(async move { discovery.keep_fresh().await }));
    lead(&host, &lifeline, &stop).await
}

async fn lead(host: &Arc<Host>, lifeline: &Lifeline, stop: &CancellationToken) -> Result<Ended, StartError> {
    tokio::select! {
        biased;
        () = stop.cancelled() => {}
        acquired = host.leases.acquire(&host.lease) => acquired.map_err(|cause| StartError::Lease { cause })?,
        never = standby::keep_compiled(host) => match never {},
    }
    if !stop.is_cancelled() {
        tracing::info!(lease = host.lease, "leading");
        host.is_warming.store(false, Ordering::Relaxed);
        let leader = host.clone();
        let mut renewing = lifeline.spawn(async move { leader.leases.keep(&leader.lease).await });
        tokio::select! {
            () = supervise_all(host, stop) => {
                // A renewal that is still under way could otherwise open the fence again.
                renewing.abort();
                let _ = renewing.await;
            }
            _ = &mut renewing => {
                tracing::error!(lease = host.lease, "lost the lease to another host");
                return Ok(Ended::Deposed);
            }
        }
    }
    host.leases.release(&host.lease).await;
    tracing::info!("stopped");
    Ok(Ended::Stopped)
}

/// An API server that is itself just starting answers 429, 5xx or 403 for a while, so that is waited out.
async fn check_access(api: &Api, collection: &Collection) -> Result<(), StartError> {
    let probe = Collection { metadata_only: true, field_selector: "metadata.name=tenon".into(), ..collection.clone() };
    let (mut outages, mut denials) = (0..30, 0..5);
    let mut may_pass = |error: &ApiError| match error.code {
        429 | 500.. => outages.next().is_some(),
        403 => denials.next().is_some(),
        _ => false,
    };
    let answer = loop {
        match api.page(&probe, &Cursor::default()).await {
            Err(error) if may_pass(&error) => {
                tracing::warn!(kind = collection.resource.kind, %error, "the API server may not be ready yet");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            answer => break answer,
        }
    };
    answer.map(drop).map_err(|cause| match cause.code {
        404 => StartError::NotInstalled(api.server.clone()),
        _ => StartError::Unreadable { plural: collection.resource.plural.clone(), server: api.server.clone(), cause },
    })
}

async fn supervise_all(host: &Arc<Host>, stop: &CancellationToken) {
    let changed = Arc::new(Notify::new());
    let _subscription = host.plugins.subscribe(Interest::Everything, changed.clone());
    let mut supervisors = JoinSet::new();
    // By task, so that a recreated Plugin waits for its predecessor's supervisor to finish.
    let mut names = HashMap::new();
    while !stop.is_cancelled() {
        let plugins = host.plugins.peek(|store| store.list(&Query::default()));
        let claims: Vec<_> = plugins.iter().flat_map(|plugin| status_claims(plugin)).collect();
        host.status_claims.send_if_modified(|current| std::mem::replace(current, claims) != *current);
        let is_concern = |plugin: &Arc<Object>| match host.serves(plugin) {
            true => !plugin.deleting || holds::is_held(plugin),
            false => shard::served_under(plugin).as_ref() == Some(&host.lease),
        };
        for plugin in plugins.into_iter().filter(is_concern) {
            if !names.values().any(|name| *name == plugin.name) {
                let name = plugin.name.clone();
                names.insert(
                    supervisors.spawn(supervisor::supervise(host.clone(), name.to_string(), stop.clone())).id(),
                    name,
                );
            }
        }
        tokio::select! {
            () = changed.notified() => {}
            () = stop.cancelled() => {}
            Some(ended) = supervisors.join_next_with_id() => {
                names.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                // Lets the watch catch up with whatever that supervisor wrote last.
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
    let _ = tokio::time::timeout(GRACE, supervisors.join_all()).await;
}

fn status_claims(plugin: &Object) -> Vec<Claim> {
    // The spec may hold a candidate that never runs, so it counts only until a host has first judged the Plugin.
    let status = plugin.field("status");
    let rules = if status["conditions"].is_null() {
        plugin.field("spec")["reconciles"].clone()
    } else {
        status["claims"].clone()
    };
    let rules: Vec<Reconciles> = serde_json::from_value(rules).unwrap_or_default();
    let claim = |rule| (created(plugin), plugin.name.to_string(), rule);
    rules.into_iter().filter(|rule| rule.status && !plugin.deleting).map(claim).collect()
}

fn created(plugin: &Object) -> String {
    json::text(&plugin.field("metadata")["creationTimestamp"]).to_owned()
}

impl Host {
    pub fn plugin(&self, name: &str) -> Option<Arc<Object>> {
        self.plugins.peek(|store| store.get(&Key::new("", name)))
    }

    pub fn serves(&self, plugin: &Object) -> bool {
        plugin.labels.get(SHARD_LABEL).filter(|shard| !shard.is_empty()) == self.settings.shard.as_deref()
    }

    /// The older Plugins, of any shard, that write the status of a kind that this one reconciles.
    pub fn status_writers_before(&self, object: &Object, plugin: &Plugin) -> Vec<(String, Reconciles)> {
        let age = (created(object), plugin.name.as_str());
        let is_shared =
            |theirs: &Reconciles| {
                plugin.spec.reconciles.iter().any(|ours| {
                    ours.kind == theirs.kind && group_of(&ours.api_version) == group_of(&theirs.api_version)
                })
            };
        let claims = self.status_claims.borrow();
        let older = claims.iter().filter(|(created, name, rule)| {
            (created, name.as_str()) < (&age.0, age.1) && *name != plugin.name && is_shared(rule)
        });
        older.map(|(_, name, rule)| (name.clone(), rule.clone())).collect()
    }
}
