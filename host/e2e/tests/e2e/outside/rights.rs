//! Credentials, certificates, the address guard, and what the API server refuses in `spec.endpoints`.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_core::json::merged;
use tenon_e2e::service::{Service, reply};
use tenon_e2e::{World, json};

use super::{copy, endpoint, put_host_secret, spec};

#[test]
fn the_host_logs_in_with_the_role_of_tenon_rbac_and_follows_a_rotation() {
    let valid = Arc::new(Mutex::new("first-token"));
    let token = valid.clone();
    let service = Service::start(move |seen, _| {
        let token = *token.lock().unwrap();
        let (header, expected) = match seen.line.as_str() {
            "GET /basic" => ("authorization", format!("Basic {}", BASE64_STANDARD.encode(format!("zoë:{token}")))),
            "GET /bearer" => ("authorization", format!("Bearer {token}")),
            _ => ("x-key", token.into()),
        };
        if seen.headers.get(header) == Some(&expected) { reply(200, &[], &token[..5]) } else { reply(401, &[], "") }
    });
    let (world, types) = (World::shared(), ["basic", "bearer", "header"]);
    let endpoints = types.map(|name| {
        let auth = json!({"type": name, "secret": "login", "header": (name == "header").then_some("X-Key")});
        endpoint(name, &service.url(), json!({"auth": auth, "interval": "1s"}))
    });
    let plugin = world.plugin_manifest(&world.name, json!({"endpoints": endpoints}));
    world.limit_host_to(&[("test.tenon.dev", &["puppets", "puppets/status", "puppets/finalizers"])]);
    let host = world.run_puppet(json!({"endpoints": endpoints}));
    put_host_secret(&world, "login", json!({"token": "first-token\n", "password": "first-token\r\n"}));
    assert!(world.play("bearer", copy("bearer", "/bearer"), "ReadFailed").contains("cannot read the Secret"));

    let printed = world.tenon(&["rbac", world.file("plugin.yaml", plugin.to_string()).to_str().unwrap()]).ok();
    let mut roles = tenon_core::manifest::objects(&printed).unwrap();
    assert_eq!(
        roles[1]["rules"],
        json!([{"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["login"], "verbs": ["get"]}])
    );
    // These tests keep the host's account in another namespace than its modules.
    roles[2]["subjects"][0]["namespace"] = world.name.as_str().into();
    roles.into_iter().skip(1).for_each(|role| drop(world.apply(role)));
    world.wait_ready("Puppet/bearer");
    assert!(world.play("basic", copy("basic", "/basic"), "ReadFailed").contains("has no key username: add it"));
    put_host_secret(
        &world,
        "login",
        json!({"token": "first-token\n", "password": "first-token\r\n", "username": "zoë"}),
    );
    types.into_iter().for_each(|name| drop(world.play(name, copy(name, &format!("/{name}")), "Reconciled")));

    let failures = host.metric("tenon_runs_total", &["ReadFailed"]);
    let mut served = valid.lock().unwrap();
    put_host_secret(&world, "login", json!({"token": "other-token", "password": "other-token", "username": "zoë"}));
    *served = "other-token";
    drop(served);
    types
        .into_iter()
        .for_each(|name| drop(world.wait(&format!("ConfigMap/{name}"), json!({"data": {"text": "other"}}))));
    assert_eq!(host.metric("tenon_runs_total", &["ReadFailed"]), failures);
}

#[test]
fn a_private_authority_is_trusted_through_its_secret_and_a_token_secret_is_never_sent() {
    let (world, service) = (World::shared(), Service::start(|_, _| reply(200, &[], "")));
    let _host = world.run_puppet(spec(json!([
        endpoint("secure", &world.plane.server, json!({"caSecret": "ca"})),
        endpoint("leak", &service.url(), json!({"auth": {"type": "bearer", "secret": "account"}})),
    ])));
    let script = json!([["read", ["secure", "GET /livez"], "reply", {"accept": [401, 403]}]]);
    assert!(world.play("secure", script, "ReadFailed").contains("/ca does not exist: create it"));
    put_host_secret(&world, "ca", json!({"ca.crt": std::fs::read_to_string(&world.plane.certificate).unwrap()}));
    world.wait_ready("Puppet/secure");

    let metadata = json!({"name": "account", "namespace": world.host_namespace});
    world.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    let metadata = merged(&metadata, &json!({"annotations": {"kubernetes.io/service-account.name": "account"}}));
    let kind = "kubernetes.io/service-account-token";
    world.apply(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "stringData": {"token": "t"}}),
    );
    assert!(world.play("leak", copy("leak", "/"), "ReadFailed").contains("a service account's token"));
    assert_eq!(service.lines(), [""; 0]);
}

#[test]
fn a_host_name_that_a_star_let_through_may_not_lead_to_loopback() {
    let (world, service) = (World::shared(), Service::start(|_, _| reply(200, &[], "reached")));
    let port = service.port;
    let urls = |name: &str, patterns: &[String]| endpoint(name, "", json!({"url": null, "urls": patterns}));
    let _host = world.run_puppet(spec(json!([
        urls("open", &[format!("http://*:{port}"), format!("http://*.*.*.*:{port}")]),
        urls("named", &[format!("http://localhost:{port}/{{namespace}}")]),
    ])));
    for (index, host) in ["localhost", "127.0.0.1", "2130706433", "[::ffff:7f00:1]"].iter().enumerate() {
        let message = world.play(&format!("p{index}"), copy("open", &format!("http://{host}:{port}/a")), "ReadFailed");
        assert!(message.contains("leads to a loopback address"), "{host}: {message}");
    }
    world.play("theirs", copy("named", &format!("http://localhost:{port}/other/a")), "Forbidden");
    assert_eq!(service.lines(), [""; 0]);
    world.play("own", copy("named", &format!("http://localhost:{port}/{}/a", world.name)), "Reconciled");
    assert_eq!(service.seen("GET")[0].headers["host"], format!("localhost:{port}"));
}

#[test]
fn the_api_server_refuses_a_mistake_in_an_endpoint() {
    let world = World::shared();
    let apply = |endpoints| world.try_apply(world.plugin_manifest(&world.name, spec(endpoints)));
    let good = endpoint("a", "https://a.test/v1", json!({"auth": {"type": "bearer", "secret": "a"}}));
    for (patch, words) in [
        (json!({"url": null}), "either url or urls"),
        (json!({"url": null, "urls": ["http://*.test"]}), "only to a fixed url"),
        (json!({"url": "https://user:password@a.test"}), "should match"),
        (json!({"auth": {"type": "header"}}), "needs header"),
        (json!({"read": ["GET /**/a"]}), "should match"),
        (json!({"send": ["/a"]}), "should match"),
        (json!({"interval": "500ms"}), "from 1s to 720h"),
        (json!({"requestsPerSecond": 0}), "0.01"),
    ] {
        let refusal = apply(json!([merged(&good, &patch)])).unwrap_err().to_string();
        assert!(refusal.contains(words), "{patch}: {refusal}");
    }
    assert!(apply(json!([good, good])).is_err());
    let rules = json!({"read": ["GET /", "GET /**", "GET /a/*/b/", "LIST /a/**"], "requestsPerSecond": 0.5});
    let stored = apply(json!([merged(&good, &rules)])).unwrap();
    assert_eq!(stored["spec"]["endpoints"][0], merged(&good, &rules), "no field has a default");
}
