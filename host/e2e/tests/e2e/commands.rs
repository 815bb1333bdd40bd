//! `tenon install` and `tenon run`, and what they say when they cannot work.

use std::process::Command;

use tenon_e2e::{Ran, World, json, repository, tenon_binary};

#[test]
fn with_no_cluster_or_no_permission_the_message_says_what_to_do() {
    let world = World::shared();
    for command in ["install", "run"] {
        Ran::of(Command::new(tenon_binary()).arg(command).env_clear().env("HOME", world.folder.path()))
            .says(2, &["no cluster is configured", "--kubeconfig"]);
        world.tenon(&[command, "--context=other"]).says(2, &["other", "--context"]);
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let kubeconfig = std::fs::read_to_string(world.host_kubeconfig())
            .unwrap()
            .replace(&world.plane.server, &format!("https://{closed}"));
        Ran::of(world.tenon_as(&world.file("closed", kubeconfig)).arg(command))
            .says(2, &[&closed.to_string(), "Check that it is running"]);
    }
    world.bind_role("system:basic-user");
    let may_list = || {
        world
            .kubectl(&["auth", "can-i", "list", "plugins", &format!("--as=system:serviceaccount:{}:tenon", world.name)])
            .code
    };
    tenon_e2e::eventually_equals(may_list, 1);
    Ran::of(world.tenon_as(&world.host_kubeconfig()).arg("run"))
        .says(2, &["may not list plugins", "add the RBAC rule"]);
    Ran::of(world.tenon_as(&world.host_kubeconfig()).arg("install"))
        .says(2, &["may not get namespaces", "add the RBAC rule"]);
}

#[test]
fn install_upgrades_its_own_crds_and_changes_no_one_elses_and_no_plugin() {
    const THEIRS: &str = "CustomResourceDefinition/authentikconnections.homelab.mortenolsen.pro";
    let world = World::alone(&[repository().join("crds/homelab.mortenolsen.pro_authentikconnections.yaml")]);
    let theirs = world.patch(THEIRS, json!({"spec": {"names": {"shortNames": ["theirs"]}}}));
    world.tenon(&["install"]).says(0, &["pro: left as it is", "plugins.tenon.dev: created"]);
    let plugin = world.patch("Plugin/authentik-secret", json!({"spec": {"grants": []}}));
    let outdate = r#"[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"}]"#;
    world.kubectl(&["patch", "crd", "plugins.tenon.dev", "--type=json", "-p", outdate]).ok();
    world.tenon(&["install"]).says(0, &["plugins.tenon.dev: upgraded", "Plugin authentik-secret: unchanged"]);
    assert_eq!((&world.get(THEIRS)["spec"], world.get("Plugin/authentik-secret")), (&theirs["spec"], plugin));
}
