//! Prometheus metrics. Labels are the names of plugins, endpoints and kinds, and closed sets. They are never
//! an object's name or a plugin's words.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::encoding::{EncodeLabelSet, EncodeMetric, MetricEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::metrics::{MetricType, TypedMetric};
use prometheus_client::registry::{Registry, Unit};
use tenon_engine::Why;

use crate::cache::{Health, Watches};
use crate::leader::Elector;
use crate::plugin::{MetricsByPlugin, PluginMetrics};

type Labels = Vec<(&'static str, String)>;

/// The requests to the API server, by verb and status.
#[derive(Clone, Default)]
pub struct RequestCounts(Family<Request, Counter>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Request {
    verb: &'static str,
    code: u16,
}

impl RequestCounts {
    /// Counts each request that it is told of.
    pub fn observer(&self) -> Arc<dyn Fn(&'static str, u16) + Send + Sync> {
        let counts = self.0.clone();
        Arc::new(move |verb, code| {
            counts.get_or_create(&Request { verb, code }).inc();
        })
    }
}

/// All that `/metrics` shows.
pub struct Metrics {
    /// The requests to the API server.
    pub requests: RequestCounts,
    /// Each Plugin's runs and status.
    pub plugins: Arc<MetricsByPlugin>,
    /// The watches and their caches.
    pub watches: Arc<Watches>,
    /// Whether this host leads.
    pub elector: Arc<Elector>,
}

impl Metrics {
    /// In Prometheus' text format.
    pub fn render(&self) -> String {
        let mut registry = Registry::with_prefix("tenon");
        registry.register(
            "leader",
            "1 while this host holds its lease and may write",
            gauge(self.elector.is_leading().into()),
        );
        registry.register("api_requests", "Requests to the API server. Code 0 is no answer", self.requests.0.clone());
        self.register_plugins(&mut registry);
        register_endpoints(&mut registry, &self.plugins);
        register_watches(&mut registry, &self.watches);
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        as_prometheus_text(&text)
    }

    fn register_plugins(&self, registry: &mut Registry) {
        let plugins = self.plugins.lock();
        let of = |name: &str, more: &[(&'static str, &str)]| -> Labels {
            [("plugin", name)].iter().chain(more).map(|(label, value)| (*label, (*value).to_owned())).collect()
        };
        let each = || plugins.iter().map(|(name, metrics)| (name.as_str(), &**metrics));
        let counts = |label, pick: fn(&PluginMetrics) -> &Mutex<BTreeMap<String, Counter>>| {
            family(each().flat_map(|(name, metrics)| {
                pick(metrics)
                    .lock()
                    .clone()
                    .into_iter()
                    .map(move |(value, count)| (of(name, &[(label, &value)]), count))
            }))
        };
        registry.register("runs", "Runs, by how they ended", counts("reason", |metrics| &metrics.runs.runs));
        registry.register("swaps", "Verdicts on new revisions", counts("result", |metrics| &metrics.swaps));
        let writes = each().flat_map(|(name, metrics)| {
            Why::ALL
                .iter()
                .zip(&metrics.runs.writes)
                .map(|(why, count)| (of(name, &[("why", why.name())]), count.clone()))
        });
        registry.register("writes", "Writes that changed something, and sends, by why they were made", family(writes));
        let levels = |pick: fn(&PluginMetrics) -> &Gauge| {
            family(each().map(|(name, metrics)| (of(name, &[]), pick(metrics).clone())))
        };
        registry.register("queue_depth", "Objects waiting to run", levels(|metrics| &metrics.runs.queue_depth));
        registry.register("runs_under_way", "Objects being run", levels(|metrics| &metrics.runs.under_way));
        let times = |pick: fn(&PluginMetrics) -> &Histogram| {
            family(each().map(|(name, metrics)| (of(name, &[]), pick(metrics).clone())))
        };
        registry.register_with_unit(
            "queue_wait",
            "Time from a wake to its run",
            Unit::Seconds,
            times(|metrics| &metrics.runs.queue_wait),
        );
        registry.register_with_unit(
            "guest",
            "Guest time of one call",
            Unit::Seconds,
            times(|metrics| &metrics.runs.guest_time),
        );

        let (mut revisions, mut pins, mut conditions, mut objects) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut steps, mut rollbacks) = (Vec::new(), Vec::new());
        for (name, metrics) in each() {
            let status = metrics.status.lock();
            steps.push((of(name, &[]), gauge(status.rollout.as_ref().map_or(0, |rollout| rollout.step.into()))));
            rollbacks.push((of(name, &[]), gauge(status.is_rolled_back().into())));
            revisions
                .extend(status.active.iter().map(|active| (of(name, &[("revision", &active.revision)]), gauge(1))));
            pins.push((of(name, &[]), gauge(status.hidden_by_pin.is_some().into())));
            conditions.extend(
                status
                    .conditions
                    .iter()
                    .map(|one| (of(name, &[("type", &one.r#type)]), gauge((one.is_true() == Some(true)).into()))),
            );
            let states = status
                .objects
                .iter()
                .flat_map(|counts| [("ready", counts.ready), ("unready", counts.total - counts.ready)]);
            objects.extend(states.map(|(state, count)| (of(name, &[("state", state)]), gauge(count))));
        }
        registry.register("active_revision", "1 for the revision that is running", family(revisions));
        registry.register(
            "pin_hides_revision",
            "1 while a pin hides the revision that the spec asks for",
            family(pins),
        );
        registry.register("rollout_step", "The step of the rollout that is under way, or 0", family(steps));
        registry.register(
            "rolled_back",
            "1 while the revision that is asked for has been rolled back",
            family(rollbacks),
        );
        registry.register("plugin_condition", "1 if the Plugin's condition is True", family(conditions));
        registry.register("objects", "Reconciled objects", family(objects));
    }
}

/// The library writes only OpenMetrics, which describes a counter without its `_total`. `promtool` and older scrapers
/// would take each counter for an undescribed metric of no type.
fn as_prometheus_text(open_metrics: &str) -> String {
    let counters: Vec<_> =
        open_metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.strip_suffix(" counter")).collect();
    let convert = |line: &str| match line.splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["#", "UNIT" | "EOF", ..] => String::new(),
        ["#", keyword, name, rest] if counters.contains(&name) => format!("# {keyword} {name}_total {rest}\n"),
        _ => format!("{line}\n"),
    };
    open_metrics.lines().map(convert).collect()
}

fn register_endpoints(registry: &mut Registry, plugins: &MetricsByPlugin) {
    let (mut requests, mut durations, mut hits) = (Vec::new(), Vec::new(), Vec::new());
    let (mut sizes, mut uncached) = (Vec::new(), Vec::new());
    for (plugin, PluginMetrics { http, .. }) in plugins.lock().iter().map(|(name, metrics)| (name, &**metrics)) {
        let endpoints = http.endpoints.lock();
        if !endpoints.is_empty() {
            sizes.push((vec![("plugin", plugin.clone())], http.cache_bytes.clone()));
            uncached.push((vec![("plugin", plugin.clone())], http.uncached.clone()));
        }
        for (endpoint, metrics) in endpoints.iter() {
            let labels: Labels = vec![("plugin", plugin.clone()), ("endpoint", endpoint.clone())];
            for ((purpose, status), count) in metrics.requests.lock().iter() {
                let more = [("type", purpose.to_string()), ("code", status.to_string())];
                requests.push(([&labels[..], &more].concat(), count.clone()));
            }
            durations.push((labels.clone(), metrics.duration.clone()));
            hits.push((labels, metrics.cache_hits.clone()));
        }
    }
    registry.register("http_requests", "Requests to outside services. Code 0 is no answer", family(requests));
    registry.register_with_unit("http_request", "Time of one such request", Unit::Seconds, family(durations));
    registry.register("http_cache_hits", "Reads of outside services that needed no request", family(hits));
    registry.register_with_unit("http_cache", "Cached replies of outside services", Unit::Bytes, family(sizes));
    registry.register("http_uncached", "Replies that the cache had no room for", family(uncached));
}

fn register_watches(registry: &mut Registry, watches: &Watches) {
    let (mut healthy, mut objects, mut bytes) = (Vec::new(), Vec::new(), Vec::new());
    for watch in watches.all() {
        let (resource, namespace) = (watch.resource(), &watch.collection().namespace);
        let scope = match watch.is_for_plugins() {
            _ if namespace.is_empty() => "cluster".into(),
            true => format!("namespace/{namespace}"),
            false => "host".into(),
        };
        let labels: Labels =
            vec![("api_version", resource.api_version.clone()), ("kind", resource.kind.clone()), ("scope", scope)];
        let (count, size) = watch.peek(|store| store.size());
        healthy.push((labels.clone(), gauge(matches!(watch.health(), Health::Live | Health::NoNamespace).into())));
        objects.push((labels.clone(), gauge(count as i64)));
        bytes.push((labels, gauge(size as i64)));
    }
    registry.register("watch_healthy", "1 if the watch is synced and connected", family(healthy));
    registry.register("cache_objects", "Objects in the cache", family(objects));
    registry.register_with_unit("cache", "Object bodies in the cache", Unit::Bytes, family(bytes));
}

fn gauge(value: i64) -> Gauge {
    let gauge = Gauge::default();
    gauge.set(value);
    gauge
}

/// Metrics of one name, gathered for one scrape. A cloned metric shares its value with the original.
#[derive(Debug)]
struct Members<M>(Vec<(Labels, M)>);

fn family<M>(members: impl IntoIterator<Item = (Labels, M)>) -> Members<M> {
    Members(members.into_iter().collect())
}

impl<M: EncodeMetric + TypedMetric> EncodeMetric for Members<M> {
    fn encode(&self, mut encoder: MetricEncoder) -> std::fmt::Result {
        self.0.iter().try_for_each(|(labels, metric)| metric.encode(encoder.encode_family(labels)?))
    }

    fn metric_type(&self) -> MetricType {
        M::TYPE
    }
}
