//! `examples/vault`, against a real Vault.

use std::path::PathBuf;
use std::process::Command;

use tenon_e2e::service::call;
use tenon_e2e::{
    Daemon, Ran, Value, eventually, eventually_equals, free_port, json, repository, shell, tenon_binary, tools,
    with_toolchains,
};
use tenon_sandbox::Wasm;

use super::{install_example, put_host_secret};

const ROOT: &str = "X-Vault-Token: root-of-this-test";
const OBJECT: &str = "VaultSecret/database";

#[test]
fn a_secret_is_followed_and_outlives_a_sealed_and_a_stopped_vault() {
    follow_a_secret(None);
}

#[test]
fn the_same_in_go_which_also_passes_the_same_cases() {
    let folder = repository().join("examples/vault/go");
    let mut tenon = with_toolchains(shell(&repository(), "tenon test examples/vault/go"));
    Ran::of(tenon.env("XDG_CACHE_HOME", tenon_binary().with_file_name("test-cache"))).says(0, &[" 0 failed"]);
    follow_a_secret(Some(folder.join("target/plugin.wasm")));
}

/// `module` takes the place of the one in Rust.
fn follow_a_secret(module: Option<PathBuf>) {
    let port = free_port();
    let world =
        install_example("vault", json!({"url": format!("http://127.0.0.1:{port}/v1/secret/data"), "interval": "1s"}));
    if let Some(module) = module {
        world.store_module("vault", &Wasm::read(&module).unwrap().compress().unwrap());
    }
    let mut command = Command::new(tools("vault").join("vault"));
    command.args(["server", "-dev", "-dev-no-store-token", "-dev-root-token-id=root-of-this-test"]);
    command.arg(format!("-dev-listen-address=127.0.0.1:{port}")).env("HOME", world.folder.path());
    let log = world.file("vault.log", "");
    let vault = Daemon::start(&command, log.clone());
    let put = |password: &str| {
        call(port, "POST /v1/secret/data/default/shop/database", ROOT, &json!({"data": {"password": password}})).0
    };
    eventually_equals(|| put("first-password"), 200);
    let policy = json!({"policy": r#"path "secret/data/*" { capabilities = ["read"] }"#});
    assert_eq!(call(port, "PUT /v1/sys/policies/acl/tenon", ROOT, &policy).0, 204);
    let issue = || {
        call(port, "POST /v1/auth/token/create", ROOT, &json!({"policies": ["tenon"]})).1["auth"]["client_token"].take()
    };
    let first_token = issue();
    put_host_secret(&world, "vault", json!({"token": first_token}));

    let host = world.start_host();
    world.apply_file("examples/vault/examples");
    world.wait("Secret/database", json!({"stringData": {"password": "first-password"}}));
    world.wait("Plugin/vault", json!({"status": {"objects": {"ready": 1}}}));
    let (writes, reads) = (world.writes().len(), || host.metric("tenon_http_requests_total", &["code=\"200\""]));
    let enough = reads() + 3.0;
    eventually("three more polls", || if reads() >= enough { Ok(()) } else { Err(String::new()) });
    assert_eq!(world.writes()[writes..].iter().filter(|write| !write.contains("plugins")).count(), 0);

    put_host_secret(&world, "vault", json!({"token": issue()}));
    assert_eq!(call(port, "POST /v1/auth/token/revoke", ROOT, &json!({"token": first_token})).0, 204);
    put("second-password");
    let copy = world.wait("Secret/database", json!({"stringData": {"password": "second-password"}}));

    assert_eq!(call(port, "PUT /v1/sys/seal", ROOT, &Value::Null).0, 204);
    assert!(world.wait_reason(OBJECT, "ReadFailed").contains("answered 50"));
    assert_eq!(world.get("Secret/database"), copy);
    let log = std::fs::read_to_string(log).unwrap();
    let key = log.lines().find_map(|line| line.strip_prefix("Unseal Key: ")).unwrap();
    assert_eq!(call(port, "PUT /v1/sys/unseal", ROOT, &json!({"key": key})).0, 200);
    world.wait_ready(OBJECT);

    drop(vault);
    world.wait(
        OBJECT,
        json!({"status": {"conditions": [{"type": "Ready", "message": {"$contains": "cannot connect"}}]}}),
    );
    assert_eq!(world.get("Secret/database"), copy);
    assert!(!host.log().contains("-password"));
}
