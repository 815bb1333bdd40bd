//! The main job, as a user does it: install, run, apply, swap.

use tenon_e2e::{World, bundled_module, json};

const CONNECTION: &str = "AuthentikConnection/main";
const OUTPUT: &str = "Secret/main-authentik-server";
const PLUGIN: &str = "Plugin/authentik-secret";

#[test]
fn a_connection_becomes_a_secret_and_follows_its_token_through_a_swap_and_back() {
    let world = World::alone(&[]);
    world.tenon(&["run"]).says(2, &["no Plugin CRD", "tenon install"]);
    world.install_chart(&[]);
    let host = world.start_host();
    world.apply_file("plugins/authentik-secret/examples/connection.yaml");
    world.wait_ready(CONNECTION);
    assert_eq!(
        world.get(OUTPUT)["stringData"],
        json!({"name": "main", "url": "https://sso.example.test", "token": "first-token"})
    );
    let writes: Vec<_> = world.writes().into_iter().filter(|write| write.contains(" main")).collect();
    assert_eq!(writes, ["patch secrets main-authentik-server", "patch authentikconnections/status main"]);

    world.patch("Secret/bootstrap", json!({"stringData": {"api-token": "second-token"}}));
    world.wait(OUTPUT, json!({"stringData": {"token": "second-token"}}));
    world.delete(OUTPUT);
    world.wait(OUTPUT, json!({"stringData": {"token": "second-token"}}));

    let mut module = std::fs::read(bundled_module("authentik-secret")).unwrap();
    let label = module.windows(10).position(|window| window == b"managed-by").unwrap();
    module[label..label + 10].copy_from_slice(b"created-by");
    let file = format!("--from-file={}", world.file("plugin.wasm", module).display());
    world.kubectl(&["-n", "tenon-system", "create", "configmap", "plugin-authentik-secret", &file]).ok();
    world.wait(OUTPUT, json!({"metadata": {"labels": {"app.kubernetes.io/created-by": "tenon", "app.kubernetes.io/managed-by": null}}}));
    world.wait(PLUGIN, json!({"status": {"active": {"source": "ConfigMap"}}}));

    world.delete("ConfigMap/tenon-system/plugin-authentik-secret");
    world.wait(OUTPUT, json!({"metadata": {"labels": {"app.kubernetes.io/created-by": null}}}));
    world.wait(PLUGIN, json!({"status": {"active": {"source": "Bundled"}, "objects": {"total": 1, "ready": 1}}}));
    world.kubectl(&["get", "plugin", "authentik-secret"]).says(0, &["READY", "UP-TO-DATE", "Running", "Bundled"]);
    assert_eq!(world.events(CONNECTION), [""; 0]);
    assert!(!host.log().contains("-token"), "{}", host.log());
    world.assert_restart_writes_nothing(host, 1);
}
