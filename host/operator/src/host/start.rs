//! Builds the parts of the host, waits for the Lease, and serves Plugins while it leads.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::{LocalBoxFuture, join_all};
use tenon_core::{ApiError, ErrorKind};
use tenon_sandbox::Sandbox;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::metrics::{Metrics, RequestCounts};
use super::probes::Probes;
use super::settings::Settings;
use super::{server, standby};
use crate::cache::{CacheEvent, Interest, Listener, Watches};
use crate::kube::availability::Availability;
use crate::kube::discovery::Discovery;
use crate::kube::{Api, Collection, resources};
use crate::leader::{Candidacy, Elector, Lifeline, Shard, WriteDeadline, leases_in};
use crate::modules::Sources;
use crate::panics;
use crate::plugin::{self, Context, StatusWriter};
use crate::rollout::Tools;
use crate::runner::Lanes;

/// Why the host could not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// There is no Plugin CRD at this server.
    #[error("the cluster at {0} has no Plugin CRD: run `tenon install` first")]
    NotInstalled(Arc<str>),
    /// One of the kinds that the host itself watches cannot be listed.
    #[error("cannot list {plural} at {server}: {cause}{}", if .cause.kind == ErrorKind::NoAnswer { ". Check that it is running, and that the kubeconfig is right" } else { "" })]
    Unreadable {
        /// The kind.
        plural: String,
        /// The API server's URL.
        server: Arc<str>,
        /// Its answer.
        cause: ApiError,
    },
    /// The address of the probes is taken or invalid.
    #[error("cannot listen on {0}: {1}. Choose another address with --listen")]
    Listen(SocketAddr, std::io::Error),
    /// The system refused a thread.
    #[error("cannot start the thread that renews the lease: {0}")]
    Thread(#[from] std::io::Error),
    /// The second client, which the Lease has to itself, cannot be made.
    #[error("cannot set up a client for the lease: {0}")]
    Client(#[from] Box<kube::Error>),
    /// The host may not write its Lease, or its namespace is missing.
    #[error("cannot take the lease: {0}{advice}", advice = if .0.kind == ErrorKind::NotFound { ". Run `tenon install`, or pass --host-namespace" } else { "" })]
    Lease(ApiError),
}

/// Why a host that started has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ended {
    /// It was told to stop, and has released its Lease.
    Stopped,
    /// Another host took the Lease. Runs may still be under way, so the process must end rather than stand by.
    Deposed,
}

/// Runs until `stop` is cancelled, or another host takes the Lease.
///
/// The future is boxed, since the caller's crate would otherwise compile a second copy of most of the host.
#[inline(never)]
pub fn run(
    api: Api,
    sandbox: Sandbox,
    settings: Settings,
    stop: CancellationToken,
) -> LocalBoxFuture<'static, Result<Ended, StartError>> {
    Box::pin(serve(api, sandbox, settings, stop))
}

async fn serve(api: Api, sandbox: Sandbox, settings: Settings, stop: CancellationToken) -> Result<Ended, StartError> {
    let requests = RequestCounts::default();
    let api = api.observed_by(requests.observer());
    let crds = Collection { metadata_only: true, ..Collection::of(resources::crds()) };
    let own = [plugins(), config_maps_in(&settings.namespace), crds.clone(), leases_in(&settings.namespace)];
    tracing::info!(server = %api.server, "connecting");
    let checking = join_all(own.iter().map(|collection| check_access(&api, collection)));
    let Some(checks) = stop.run_until_cancelled(checking).await else { return Ok(Ended::Stopped) };
    checks.into_iter().collect::<Result<(), _>>()?;

    let lifeline = Lifeline::start()?;
    let listener = server::bind(settings.listen).await.and_then(TcpListener::into_std);
    let listener = listener
        .and_then(|listener| lifeline.own(|| TcpListener::from_std(listener)))
        .map_err(|error| StartError::Listen(settings.listen, error))?;
    let address = listener.local_addr().unwrap_or(settings.listen);
    tracing::info!(%address, server = %api.server, namespace = settings.namespace, shard = settings.shard, "started");

    let (availability, lease_api) = (Arc::new(Availability::default()), lifeline.own(|| api.clone().reconnected())?);
    let context = Arc::new(assemble(api.clone().pausing_for(availability.clone()), lease_api, sandbox, settings));
    let Context { watches, elector, discovery, .. } = &*context;
    let is_compiling = Arc::new(AtomicBool::new(true));
    let probes = Probes { watches: watches.clone(), elector: elector.clone(), is_compiling: is_compiling.clone() };
    let metrics =
        Metrics { requests, plugins: context.metrics.clone(), watches: watches.clone(), elector: elector.clone() };
    let _server = lifeline.spawn(server::serve(listener, probes.into(), metrics.into()));
    let _background =
        AbortOnDropHandle::new(tokio::spawn(background(api, availability, elector.clone(), discovery.clone())));

    // A watch that fails here is retried, and reads report it meanwhile.
    let crds = watches.on(crds);
    let listing = async { tokio::join!(crds.synced(), context.plugins.synced(), context.tools.config_maps.synced()) };
    stop.run_until_cancelled(listing).await;
    let _subscription = crds.subscribe(Interest::Everything, Arc::new(CrdListener(discovery.clone())));

    tokio::select! {
        biased;
        () = stop.cancelled() => {}
        acquired = elector.acquire() => acquired.map_err(StartError::Lease)?,
        never = standby::keep_compiled(&context.plugins, &context.shard, &context.tools, &is_compiling) => match never {},
    }
    is_compiling.store(false, Ordering::Relaxed);
    if !stop.is_cancelled() && lead(&context, &lifeline, &stop).await == Ended::Deposed {
        return Ok(Ended::Deposed);
    }
    elector.release().await;
    tracing::info!("stopped");
    Ok(Ended::Stopped)
}

fn plugins() -> Collection {
    Collection::of(resources::plugins())
}

fn config_maps_in(namespace: &str) -> Collection {
    Collection { namespace: namespace.into(), ..Collection::of(resources::config_maps()) }
}

/// Makes the parts that all Plugins share. `lease_api` is for the Lease alone.
pub(super) fn assemble(api: Api, lease_api: Api, sandbox: Sandbox, settings: Settings) -> Context {
    let Settings { namespace, shard, identity, watch_timeout, lease_duration, bundle, plain_http, .. } = settings;
    let (shard, deadline) = (Shard::new(shard), Arc::new(WriteDeadline::default()));
    let api = api.writing_through(deadline.clone());
    let watches = Arc::new(Watches::new(api.clone(), watch_timeout));
    let candidacy = Candidacy {
        namespace: namespace.clone(),
        lease: shard.lease.clone(),
        identity: identity.clone(),
        duration: lease_duration,
    };
    let tools = Tools {
        config_maps: watches.on(config_maps_in(&namespace)),
        sources: Sources { api: api.clone(), host_namespace: namespace, bundle, plain_http },
        sandbox,
        lanes: Lanes::new(std::thread::available_parallelism().map_or(1, usize::from)).into(),
    };
    let plugins = watches.on(plugins());
    Context {
        elector: Elector::new(lease_api, watches.clone(), candidacy, deadline).into(),
        discovery: Discovery::new(api.clone()).into(),
        status: StatusWriter::new(api.clone(), plugins.clone()),
        metrics: Arc::default(),
        api,
        identity,
        shard,
        watches,
        plugins,
        tools,
    }
}

/// Serves the shard's Plugins for as long as the Lease is this host's.
async fn lead(context: &Arc<Context>, lifeline: &Lifeline, stop: &CancellationToken) -> Ended {
    let (lease, elector) = (&context.shard.lease, context.elector.clone());
    tracing::info!(lease, "leading");
    let mut renewing = lifeline.spawn(async move { elector.keep().await });
    tokio::select! {
        () = plugin::serve_all(context.clone(), stop) => {
            // A renewal that is still under way could otherwise allow writes again.
            renewing.abort();
            let _ = renewing.await;
            Ended::Stopped
        }
        _ = &mut renewing => {
            tracing::error!(lease, "lost the lease to another host");
            Ended::Deposed
        }
    }
}

/// Looks out for outages, and keeps discovery fresh. `api` must not be one that pauses for outages.
async fn background(api: Api, availability: Arc<Availability>, elector: Arc<Elector>, discovery: Arc<Discovery>) {
    let probe = async || {
        api.probe(&plugins()).await?;
        if availability.outage().is_some() {
            elector.await_renewal().await;
        }
        Ok(())
    };
    loop {
        let _ = panics::catch(async { tokio::join!(availability.monitor(probe), discovery.keep_fresh()) }).await;
        tracing::error!("a background task panicked, and is started again");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Tells discovery of each change to a CRD.
struct CrdListener(Arc<Discovery>);

impl Listener for CrdListener {
    fn changed(&self, event: &CacheEvent) {
        if let Some(crd) = event.object() {
            self.0.note_crd_changed(&crd.name);
        }
    }
}

/// An API server that is itself just starting answers 429, 5xx or 403 for a while, so that is waited out.
async fn check_access(api: &Api, collection: &Collection) -> Result<(), StartError> {
    let (mut outages, mut denials) = (0..30, 0..5);
    loop {
        let Err(cause) = api.probe(collection).await else { return Ok(()) };
        let is_worth_waiting = match cause.kind {
            ErrorKind::Throttled | ErrorKind::ServerTimeout | ErrorKind::ServerError => outages.next().is_some(),
            ErrorKind::Denied | ErrorKind::Forbidden => denials.next().is_some(),
            ErrorKind::NotFound => return Err(StartError::NotInstalled(api.server.clone())),
            _ => false,
        };
        if !is_worth_waiting {
            return Err(StartError::Unreadable {
                plural: collection.resource.plural.clone(),
                server: api.server.clone(),
                cause,
            });
        }
        tracing::warn!(kind = collection.resource.kind, error = %cause, "the API server may not be ready yet");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
