//! Reads are shared, cached and repeated at their interval.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Host, World, eventually, eventually_equals, json};

use super::{copy, endpoint, spec};

#[test]
fn objects_share_one_request_for_each_interval_and_an_equal_reply_causes_no_write() {
    let text = Arc::new(Mutex::new("first"));
    let served = text.clone();
    let service = Service::start(move |_, _| reply(200, &[], *served.lock().unwrap()));
    let world = World::shared();
    (0..30).for_each(|index| drop(world.puppet(&format!("p{index}"), copy("api", "/shared?q=1"))));
    let host =
        world.run_puppet(spec(json!([endpoint("api", &format!("{}/v1/", service.url()), json!({"interval": "1h"}))])));
    world.wait_tally(30, 30);
    assert_eq!(service.lines(), ["GET /v1/shared?q=1"]);
    assert_eq!(host.metric("tenon_http_requests_total", &["endpoint=\"api\"", "type=\"read\"", "code=\"200\""]), 1.0);
    assert!(host.metric("tenon_http_cache_hits_total", &["endpoint=\"api\""]) >= 29.0);
    assert!(host.metric("tenon_http_cache_bytes", &[]) > 0.0);
    let _host = world.assert_restart_writes_nothing(host, 30);

    let moved = endpoint("api", &format!("{}/v2", service.url()), json!({"interval": "1s"}));
    world.patch(&world.plugin(), json!({"spec": {"endpoints": [moved]}}));
    *text.lock().unwrap() = "second";
    (0..30).for_each(|index| drop(world.wait(&format!("ConfigMap/p{index}"), json!({"data": {"text": "second"}}))));
    let writes_to_children = || world.writes().iter().filter(|write| write.contains("configmaps p")).count();
    eventually_equals(writes_to_children, 60);
    let polls = eventually("four polls", || {
        Some(service.seen("GET /v2")).filter(|seen| seen.len() > 4).ok_or_else(String::new)
    });
    assert!(polls.windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_secs(1)), "{polls:?}");
    assert_eq!(writes_to_children(), 60);
}

#[test]
fn a_refused_login_drops_the_reply_that_it_came_from() {
    let valid = Arc::new(AtomicUsize::new(1));
    let token = valid.clone();
    let service = Service::start(move |seen, _| {
        let valid = token.load(Ordering::SeqCst).to_string();
        match seen.line.as_str() {
            "GET /login" => reply(200, &[], valid),
            _ if seen.headers["x-token"] == valid => reply(200, &[], format!("seen with {valid}")),
            _ => reply(401, &[], ""),
        }
    });
    let world = World::shared();
    let _host = world.run_puppet(spec(json!([endpoint("api", &service.url(), json!({"interval": "1h"}))])));
    let mut script = copy("api", "/data");
    script[0] = json!(["read", ["api", "GET /data", null, {"X-Token": "$login/text"}], "reply", {"maxAge": 1}]);
    world.puppet("a", json!([["read", ["api", "GET /login"], "login"], script[0], script[1]]));
    world.wait("ConfigMap/a", json!({"data": {"text": "seen with 1"}}));
    valid.store(2, Ordering::SeqCst);
    world.wait("ConfigMap/a", json!({"data": {"text": "seen with 2"}}));
    assert_eq!(service.seen("GET /login").len(), 2);
}

#[test]
fn retry_after_pauses_the_whole_server_and_a_500_only_its_own_request() {
    let is_first = Mutex::new(true);
    let service = Service::start(move |seen, _| match seen.line.as_str() {
        "GET /busy" if std::mem::take(&mut *is_first.lock().unwrap()) => reply(429, &["Retry-After: 3"], ""),
        "GET /broken" => reply(500, &[], "a body that is secret"),
        _ => reply(200, &[], "fine"),
    });
    let world = World::shared();
    let host = world.run_puppet(spec(json!([endpoint("api", &service.url(), json!({}))])));
    let message = world.play("broken", copy("api", "/broken"), "ReadFailed");
    assert_eq!(message, "GET /broken of the endpoint api failed: the server answered 500. It is tried again");
    world.play("healthy", copy("api", "/healthy"), "Reconciled");

    world.puppet("busy", copy("api", "/busy"));
    assert!(world.wait_event("Puppet/busy", "ReadFailed").contains("answered 429"));
    world.play("other", copy("api", "/other"), "Reconciled");
    world.wait_ready("Puppet/busy");
    let [refused, other] = ["GET /busy", "GET /other"].map(|line| service.seen(line)[0].at);
    assert!(other - refused >= Duration::from_secs(3));
    assert!(!host.log().contains("a body that is secret"));
}

#[test]
fn objects_that_wait_for_a_server_hold_up_no_other_and_stop_waiting_when_its_endpoint_is_withdrawn() {
    let gate = Arc::new(RwLock::new(()));
    let (held, _closed) = (gate.clone(), gate.write().unwrap());
    let slow = Service::start(move |_, _| held.read().ok().and_then(|_| reply(200, &[], "late")));
    let quick = Service::start(|_, _| reply(200, &[], "quick"));
    let endpoints = [("slow", &slow), ("quick", &quick)]
        .map(|(name, it)| endpoint(name, &it.url(), json!({"requestsPerSecond": 1000})));
    let world = World::shared();
    (0..140).for_each(|index| drop(world.puppet(&format!("p{index}"), copy("slow", &format!("/{index}")))));
    let host = world.run_puppet(spec(json!(endpoints)));
    eventually_equals(|| (host.metric("tenon_runs_under_way", &[]), slow.lines().len()), (140.0, 128));
    world.play("quick", copy("quick", "/"), "Reconciled");
    assert_eq!(host.metric("tenon_runs_total", &["ReadFailed"]), 0.0);

    world.patch(&world.plugin(), json!({"spec": {"endpoints": [endpoints[1]]}}));
    (0..140).for_each(|index| drop(world.wait_reason(&format!("Puppet/p{index}"), "Forbidden")));
    assert_eq!((host.metric("tenon_runs_total", &["ReadFailed"]), slow.lines().len()), (0.0, 128));
}

#[test]
fn the_proxy_of_the_environment_is_used_unless_no_proxy_names_the_server() {
    let (direct, proxy) =
        (Service::start(|_, _| reply(200, &[], "direct")), Service::start(|_, _| reply(403, &[], "")));
    let world = World::shared();
    let endpoints = [("secure", "https://secure.example.test"), ("direct", &direct.url())];
    world.add_puppet_plugin(
        &world.name,
        spec(endpoints.iter().map(|(name, url)| endpoint(name, url, json!({}))).collect()),
    );
    let mut command = world.tenon_as(&world.host_kubeconfig());
    command.args(["run", "--shard", &world.name]).env("NO_PROXY", "127.0.0.1");
    command.envs(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| (name, proxy.url())));
    let _host = Host::start(command);
    world.play("direct", copy("direct", "/"), "Reconciled");
    assert!(world.play("secure", copy("secure", "/"), "ReadFailed").contains("HTTPS_PROXY"));
    assert!(proxy.lines().iter().all(|line| line == "CONNECT secure.example.test:443") && !proxy.lines().is_empty());
}
