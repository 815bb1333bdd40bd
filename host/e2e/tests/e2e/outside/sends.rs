//! Sends rest on fresh replies and back off, and a receipt keeps one from being repeated.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenon_e2e::proxy::Fault;
use tenon_e2e::puppet::{child, config_map};
use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Value, World, eventually, eventually_equals, json};

use super::{copy, endpoint, spec};

/// A server on which a POST makes a path exist, and a DELETE removes it.
pub fn store() -> (Service, Arc<Mutex<BTreeSet<String>>>) {
    let paths = Arc::new(Mutex::new(BTreeSet::new()));
    let known = paths.clone();
    let service = Service::start(move |seen, _| {
        let ((method, path), mut known) = (seen.line.split_once(' ')?, known.lock().unwrap());
        let is_found = match method {
            "POST" => known.insert(path.to_owned()),
            "DELETE" => known.remove(path),
            _ => known.contains(path),
        };
        reply(if is_found { 200 } else { 404 }, &[], json!({"note": "from-the-server"}))
    });
    (service, paths)
}

/// A script that sends `METHOD path` if a read of that path has this status.
pub fn send_if(status: u16, method: &str, path: &str) -> Value {
    let send = json!(["send", ["api", format!("{method} {path}"), "a-secret-body"]]);
    json!([["read", ["api", format!("GET {path}")], "reply"], ["if", "$reply/status", status, [send]]])
}

#[test]
fn a_send_and_a_finalize_rest_on_fresh_replies_and_a_send_outdates_the_earlier_ones() {
    let (world, (service, paths)) = (World::shared(), store());
    let mut spec = spec(json!([endpoint("api", &service.url(), json!({"interval": "1h"}))]));
    spec["reconciles"] = json!([tenon_core::json::merged(&world.reconciles("Puppet"), &json!({"finalize": true}))]);
    let host = world.run_puppet(spec);
    world.play("reader", copy("api", "/a"), "Reconciled");
    paths.lock().unwrap().insert("/a".into());
    world.play("a", send_if(404, "POST", "/a"), "Reconciled");
    assert_eq!(service.lines(), ["GET /a", "GET /a"], "the cached 404 must not lead to a send");

    world.puppet_with(
        "Puppet/b",
        json!({"script": send_if(404, "POST", "/b"), "finalize": send_if(200, "DELETE", "/b")}),
    );
    world.wait_ready("Puppet/b");
    world.play("later", copy("api", "/a"), "Reconciled");
    world.delete("Puppet/b");
    world.wait_absent("Puppet/b");
    assert_eq!(service.lines()[2..], ["GET /b", "POST /b", "GET /b", "GET /a", "GET /b", "DELETE /b"]);
    assert_eq!(service.seen("POST")[0].body, "a-secret-body");
    assert_eq!(world.events("Puppet/b"), [""; 0]);
    assert_eq!(host.metric("tenon_http_requests_total", &["type=\"send\""]), 2.0);
    assert!(!host.log().contains("a-secret-body"));
}

#[test]
fn a_send_that_is_planned_again_backs_off_and_ever_new_sends_are_flapping() {
    let service = Service::start(|seen, _| reply(if seen.line.contains("/refused") { 422 } else { 200 }, &[], ""));
    let world = World::shared();
    let _host = world.run_puppet(spec(json!([endpoint("api", &service.url(), json!({}))])));
    world.puppet("same", json!([["send", ["api", "POST /same"]]]));
    world.puppet("refused", json!([["send", ["api", "POST /refused"]], ["barrier"], child("later")]));
    world.puppet("once", json!([["send", ["api", "POST /once/refused", "$random"], {"receipt": {"name": "once"}}]]));
    world.puppet("varied", json!([["send", ["api", "POST /varied/refused", "$random"]]]));
    let message = world.play("new", json!([["send", ["api", "POST /new", "$random"]]]), "Flapping");
    assert!(message.contains("POST /new of the endpoint api"), "{message}");
    world.delete("Puppet/new");
    assert!(world.wait_reason("Puppet/same", "SendFailed").contains("planned again"));
    assert!(world.wait_reason("Puppet/refused", "SendFailed").contains("answered 422"));
    for (line, first) in
        [("POST /same", 1000), ("POST /refused", 1000), ("POST /once/refused", 1000), ("POST /varied/refused", 400)]
    {
        let first = Duration::from_millis(first);
        let tries =
            eventually(line, || Some(service.seen(line)).filter(|seen| seen.len() >= 3).ok_or_else(String::new));
        let gaps = [tries[1].at - tries[0].at, tries[2].at - tries[1].at];
        assert!(gaps[0] >= first && gaps[1] >= 2 * first, "{line}: {gaps:?}");
    }
    assert_eq!(world.find("ConfigMap/later"), None);
}

#[test]
fn a_receipt_outlasts_a_restart_and_a_lost_reply_holds_the_object_for_two_minutes() {
    let service = Service::start(|seen, _| match seen.line.as_str() {
        "POST /lost" => None,
        _ => reply(201, &["Location: /things/7"], r#"{"token": "shown-once"}"#),
    });
    let world = World::shared();
    let (proxy, mut writes) = (world.start_proxy(), 0);
    // The API server fails the first try to store the reply.
    proxy.fail(move |call| {
        let is_receipt = call.is_write() && call.url.contains("/secrets/made");
        writes += u32::from(is_receipt);
        (is_receipt && writes == 2).then_some(Fault::Answer(500))
    });
    let mut spec = spec(json!([endpoint("api", &service.url(), json!({}))]));
    spec["reconciles"] = json!([tenon_core::json::merged(&world.reconciles("Puppet"), &json!({"finalize": true}))]);
    let host = world.run_puppet(spec);
    let once = |name: &str| json!(["send", ["api", format!("POST /{name}"), "$random"], {"receipt": {"name": name}}]);
    world.play("made", json!([once("made")]), "Reconciled");
    let stored =
        json!({"state": "answered", "status": "201", "location": "/things/7", "body": r#"{"token": "shown-once"}"#});
    assert_eq!(world.get("Secret/made")["stringData"], stored);
    world.wait_tally(1, 1);
    let _host = world.assert_restart_writes_nothing(host, 1);

    let farewell = json!([["apply", config_map("finalized", json!({})), {"retain": true}]]);
    world.puppet_with(
        "Puppet/lost",
        json!({"script": [once("lost"), ["barrier"], child("later")], "finalize": farewell}),
    );
    world.wait_event("Puppet/lost", "SendFailed");
    world.wait_reason("Puppet/lost", "Sending");
    // The object is not ready even if its plan no longer names the receipt.
    world.patch("Puppet/lost", json!({"spec": {"script": []}}));
    world.wait("Puppet/lost", json!({"status": {"observedGeneration": 2}}));
    world.wait_reason("Puppet/lost", "Sending");
    world.delete("Puppet/lost");
    assert!(world.wait_reason("Puppet/lost", "Sending").contains("may still be under way"));
    assert_eq!((world.config_maps(), &world.get("Secret/lost")["stringData"]["state"]), (vec![], &json!("sending")));

    // A real host's clock cannot be moved, so the send is made older instead. The host's own timer does the rest.
    let since = jiff::Timestamp::now() - jiff::SignedDuration::from_secs(117);
    world.patch("Secret/lost", json!({"metadata": {"annotations": {"tenon.dev/sending-since": since}}}));
    world.wait_absent("Puppet/lost");
    eventually_equals(|| world.config_maps(), ["finalized"]);
    assert_eq!(service.lines(), ["POST /made", "POST /lost"]);
}
