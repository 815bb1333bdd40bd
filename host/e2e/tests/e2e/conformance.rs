//! The cluster in memory must not lie: this repository's cases give the same results under `tenon test --real`.

use std::process::Command;

use tenon_core::json::{items, text};
use tenon_e2e::{Ran, Value, bundled_module, repository, tenon_binary};

/// `unplayed` names the cases that a real server cannot play to the end.
fn assert_same_on_a_real_server(folder: &str, unplayed: &[&str]) {
    let mut tenon = Command::new(tenon_binary());
    tenon.args(["test", "--real", "--output=json"]).arg(repository().join(folder)).env("GOGC", "300");
    tenon.args(folder.strip_prefix("plugins/").map(|name| format!("--module={}", bundled_module(name).display())));
    let ran = Ran::of(&mut tenon);
    let report: Value = ran.stdout.parse().unwrap_or_else(|_| panic!("{}", ran.stderr));
    let with = |field: &'static str| items(&report["cases"]).iter().filter(move |case| !case[field].is_null());
    let failures: Vec<_> =
        with("failure").map(|case| format!("{}\n{}", case["name"], text(&case["failure"]))).collect();
    assert!(failures.is_empty() && ran.code == 0, "{}", failures.join("\n\n"));
    assert_eq!(with("unplayed").map(|case| text(&case["name"])).collect::<Vec<_>>(), unplayed);
}

#[test]
fn the_hosts_own_rules() {
    assert_same_on_a_real_server("host/e2e/plugins/puppet", &[]);
}

#[test]
fn auth_module() {
    assert_same_on_a_real_server("plugins/auth-module", &["a second Auth in a stack is told of the first"]);
}

#[test]
fn authentik_secret() {
    assert_same_on_a_real_server("plugins/authentik-secret", &[]);
}

#[test]
fn config_watcher() {
    assert_same_on_a_real_server("plugins/config-watcher", &[]);
}

#[test]
fn flagd_proxy() {
    assert_same_on_a_real_server("plugins/flagd-proxy", &[]);
}

#[test]
fn ingress_tcp() {
    assert_same_on_a_real_server("plugins/ingress-tcp", &[]);
}

#[test]
fn the_examples() {
    assert_same_on_a_real_server("examples/password-rotator", &[]);
    assert_same_on_a_real_server("examples/secret-copier", &[]);
}

#[test]
fn the_examples_that_call_outside_services() {
    for name in ["gitea", "metacontroller", "vault"] {
        assert_same_on_a_real_server(&format!("examples/{name}"), &[]);
    }
}
