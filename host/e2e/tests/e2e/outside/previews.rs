//! Trials, `diff`, `explain` and `record` read, and never send.

use tenon_e2e::puppet::{self, secret};
use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Ran, Value, World, json};

use super::sends::{send_if, store};
use super::{endpoint, put_host_secret, spec};
use crate::authoring::{puppet_folder, test_case};

#[test]
fn sends_that_only_the_candidate_plans_wait_for_approval_and_diff_shows_them() {
    let (world, (service, _)) = (World::shared(), store());
    let _host = world.run_puppet(spec(json!([endpoint("api", &service.url(), json!({}))])));
    for name in ["a", "b"] {
        world.play(name, send_if(404, "POST", &format!("/{name}{{version}}?key=a-secret-query")), "Reconciled");
    }
    let module = world.file("next.wasm", puppet::module(1));
    let module = module.to_str().unwrap();
    let line = format!("would newly send POST {}/a1?[redacted] (api)", service.url());
    world.tenon(&["diff", &world.name, module]).says(1, &[&line, "2 to send"]);
    let report = world.tenon(&["diff", &world.name, module, "-o", "json"]).says(1, &[]);
    assert!(!report.contains("a-secret"), "{report}");
    assert_eq!(report.parse::<Value>().unwrap()["summary"]["sends"], 2);

    let said = world.tenon(&["push", &world.name, module]);
    assert!(!format!("{said:?}").contains("a-secret"), "{said:?}");
    said.says(1, &["ApprovalNeeded", "would make 2 new sends, and rollout.maxSends is 0"]);
    world.wait(&world.plugin(), json!({"status": {"refused": [{"sends": 2}]}}));
    assert_eq!(service.seen("POST").len(), 2);

    world.patch(&world.plugin(), json!({"spec": {"rollout": {"maxSends": 2}}}));
    world.wait_condition(&world.plugin(), "UpToDate", "Current");
    tenon_e2e::eventually_equals(|| service.seen("POST").len(), 4);
}

#[test]
fn both_revisions_get_the_same_reply_and_a_send_of_both_does_not_count() {
    let service = Service::start(|seen, _| {
        reply(if seen.line == "POST /stuck" { 503 } else { 200 }, &[], format!("{:?}", seen.at))
    });
    let world = World::shared();
    let _host = world.run_puppet(spec(json!([endpoint("api", &service.url(), json!({}))])));
    let script = json!([["read", ["api", "GET /clock"], "reply", {"maxAge": 0}], ["send", ["api", "POST /stuck", "$reply/text"]]]);
    world.puppet("a", script);
    world.wait_event("Puppet/a", "SendFailed");
    world.tenon(&["push", &world.name, world.file("next.wasm", puppet::module(1)).to_str().unwrap()]).ok();
}

#[test]
fn one_objects_failing_read_does_not_block_a_swap() {
    let service = Service::start(|seen, _| reply(if seen.line == "GET /denied" { 403 } else { 200 }, &[], "text"));
    let world = World::shared();
    let _host = world.run_puppet(spec(json!([endpoint("api", &service.url(), json!({}))])));
    world.play("healthy", super::copy("api", "/healthy"), "Reconciled");
    world.play("denied", super::copy("api", "/denied"), "ReadFailed");
    world.tenon(&["push", &world.name, world.file("next.wasm", puppet::module(1)).to_str().unwrap()]).ok();
}

#[test]
fn diff_masks_a_sensitive_reply_that_a_plugin_copies_to_a_config_map() {
    let (world, service) = (World::shared(), Service::start(|_, _| reply(200, &[], "from-the-vault")));
    let _host = world.run_puppet(spec(json!([endpoint("api", &service.url(), json!({"sensitive": true}))])));
    let copy = puppet::config_map("copy-{version}", json!({"text": "$reply/text"}));
    world.play("a", json!([["read", ["api", "GET /a"], "reply"], ["apply", copy]]), "Reconciled");
    let module = world.file("next.wasm", puppet::module(1));
    let shown = world.tenon(&["diff", &world.name, module.to_str().unwrap()]).says(1, &["copy-1", "[redacted]"]);
    assert!(!shown.contains("from-the-vault"), "{shown}");
}

#[test]
fn explain_and_record_reach_a_forwarded_endpoint_and_mask_what_it_says() {
    let body = json!({"password": "from-the-vault", "pin": 975_318, "list": ["another-secret"]});
    let service = Service::start(move |seen, _| {
        let is_known = seen.headers["x-key"] == "the-hosts-key";
        reply(if is_known { 200 } else { 403 }, &["Set-Cookie: a-secret-cookie"], &body)
    });
    let (world, auth) = (World::shared(), json!({"type": "header", "header": "X-Key", "secret": "login"}));
    put_host_secret(&world, "login", json!({"token": "the-hosts-key"}));
    let unreachable = format!("http://127.0.0.1:{}", tenon_e2e::free_port());
    let _host =
        world.run_puppet(spec(json!([endpoint("api", &unreachable, json!({"auth": auth, "sensitive": true}))])));
    let script = json!([
        ["read", ["api", "GET /data?key=$-query", null, {"X-Note": "$self/metadata/uid"}], "reply"],
        ["print", "$reply/text"],
        ["say", "$reply/json/password"],
        ["apply", secret("copy", json!({"password": "$reply/json/password"}))],
        ["send", ["api", "POST /audit", "$reply/text"]],
    ]);
    world.play("a", script, "ReadFailed");
    let forwarded = format!("--endpoint=api={}", service.url());
    let assert_masked = |ran: &Ran| {
        let secrets = ["from-the-vault", "another-secret", "a-secret-cookie", "the-hosts-key"];
        assert!(!secrets.iter().any(|secret| format!("{ran:?}").contains(secret)), "{ran:?}");
    };

    world.tenon(&["explain", "puppet/a"]).says(0, &["no reply", "cannot connect"]);
    world.tenon(&["explain", "puppet/a", "--endpoint=other=http://a"]).says(2, &["one of [api]"]);
    let explained = world.tenon(&["explain", "puppet/a", &forwarded]);
    assert_masked(&explained);
    let lines =
        [format!("read GET {unreachable}/data?[redacted] (api): 200"), format!("send POST {unreachable}/audit (api)")];
    explained.says(0, &[&lines[0], &lines[1], "create Secret"]);

    let folder = puppet_folder();
    let recorded = world.tenon(&["record", "puppet/a", &forwarded]);
    assert_masked(&recorded);
    let case = recorded.says(0, &["GET /data:", "password: replaced-", "POST /audit", "answers each send with 204"]);
    assert!(!case.contains("975318"), "{case}");
    test_case(folder.path(), &case, &[]).says(0, &["1 passed"]);
    let kept = world.tenon(&["record", "puppet/a", &forwarded, "--keep-secrets"]).says(0, &["GET /data?key=$-query"]);
    assert!(kept.contains("password: from-the-vault") && !kept.contains("the-hosts-key"), "{kept}");
    test_case(folder.path(), &kept, &[]).says(0, &["1 passed"]);
    assert_eq!(service.seen("POST").len(), 0);
}
