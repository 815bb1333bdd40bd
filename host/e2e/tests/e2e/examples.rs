//! The plugins of `examples/`, which the binary does not carry, in the real host.

use jiff::{SignedDuration, Timestamp};
use tenon_core::json::text;
use tenon_e2e::{Host, Ran, World, eventually_equals, json, repository};
use tenon_testkit::Project;
use tenon_testkit::case::read_objects;

/// As its README says.
fn install(name: &str) -> (World, Host) {
    let folder = repository().join("examples").join(name);
    let module = Project::build(&folder).unwrap();
    let world = World::alone(&[folder.join("crds")]);
    world.tenon(&["install"]).ok();
    world.kubectl(&["delete", "plugins", "--all"]).ok();
    world.strip_host();
    let plugin = &read_objects(&folder.join("plugin.yaml")).unwrap()[0];
    world.roles_for(plugin, &[]).into_iter().for_each(|role| world.give_host(role));
    let host = world.start_host();
    world.apply_file(&format!("examples/{name}/plugin.yaml"));
    world.tenon(&["push", name, module.to_str().unwrap()]).ok();
    Ran::of(world.shell(r#"kubectl apply -f "$EXAMPLES""#).env("EXAMPLES", folder.join("examples"))).ok();
    (world, host)
}

#[test]
fn a_secret_is_copied_into_each_namespace_while_it_has_the_label() {
    const COPY: &str = "SecretCopy/licence";
    let (world, host) = install("secret-copier");
    world.wait_ready(COPY);
    world.wait("Secret/shop/licence", json!({"stringData": {"key": "first-key"}}));

    world.add_namespace("blog");
    world.patch("Namespace/blog", json!({"metadata": {"labels": {"licence": "wanted"}}}));
    world.patch("Secret/vault/licence", json!({"stringData": {"key": "second-key"}}));
    for copy in ["Secret/shop/licence", "Secret/blog/licence"] {
        world.wait(copy, json!({"stringData": {"key": "second-key"}}));
    }
    world.wait(COPY, json!({"status": {"copies": 2}}));
    assert_eq!(world.find("Secret/default/licence"), None);

    world.patch("Namespace/shop", json!({"metadata": {"labels": {"licence": null}}}));
    world.wait_absent("Secret/shop/licence");
    world.delete("Secret/vault/licence");
    world.wait_reason(COPY, "MissingSource");
    world.get("Secret/blog/licence");

    let metadata = json!({"name": "licence", "namespace": "vault"});
    world.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "example.com/key"}));
    world.wait("Secret/blog/licence", json!({"type": "example.com/key", "data": null}));
    world.delete(COPY);
    world.wait_absent("Secret/blog/licence");
    world.get("Secret/vault/licence");
    assert!(!host.log().contains("second-key"));
}

#[test]
fn a_password_outlasts_a_restart_and_is_rotated_by_the_timer_when_it_is_30_days_old() {
    const SECRET: &str = "Secret/database";
    const ROTATED_AT: &str = "examples.tenon.dev/rotated-at";
    let (world, host) = install("password-rotator");
    world.wait_ready("RotatedPassword/database");
    let first = world.get(SECRET)["stringData"]["password"].clone();
    assert_eq!(text(&first).len(), 32);
    world.wait("Plugin/password-rotator", json!({"status": {"objects": {"ready": 1}}}));
    let _host = world.assert_restart_writes_nothing(host, 1);

    // A real host's clock cannot be moved, so the password is made older instead.
    let due = Timestamp::from_second(Timestamp::now().as_second() + 5).unwrap();
    let made = due - SignedDuration::from_hours(30 * 24);
    world.patch(SECRET, json!({"metadata": {"annotations": {ROTATED_AT: made}}}));
    let rotated = world.wait(SECRET, json!({"stringData": {"password": {"$not": first}, "previous": first}}));
    let rotated_at: Timestamp = text(&rotated["metadata"]["annotations"][ROTATED_AT]).parse().unwrap();
    assert!(rotated_at >= due, "rotated at {rotated_at}, before {due}");
    let next = rotated_at + SignedDuration::from_hours(30 * 24);
    world.wait("RotatedPassword/database", json!({"status": {"nextRotation": next}}));
}

#[test]
fn a_team_works_in_its_own_namespaces_and_no_others_until_it_is_taken_off_them() {
    let (world, host) = install("tenant");
    let blog = json!({"group": "team-blog", "namespaces": ["dev"]});
    world.apply(
        json!({"apiVersion": "examples.tenon.dev/v1", "kind": "Tenant", "metadata": {"name": "blog"}, "spec": blog}),
    );
    ["Tenant/shop", "Tenant/blog"].into_iter().for_each(|tenant| world.wait_ready(tenant));
    let works = |who: &str, namespace: &str, command: &str| {
        let line = format!("{who} -n tenant-{namespace} {command}");
        let ran = world.kubectl(&line.split(' ').collect::<Vec<_>>());
        assert!(ran.code == 0 || ran.stderr.to_lowercase().contains("forbidden"), "{}", ran.stderr);
        ran.code == 0
    };
    let (shop, write) = ("--as=someone --as-group=team-shop", "create configmap hello --dry-run=server");
    let deployer = "--as=system:serviceaccount:tenant-shop-dev:deployer";
    eventually_equals(|| ["shop-dev", "shop-prod", "blog-dev"].map(|it| works(shop, it, write)), [true, true, false]);
    assert!(!works(shop, "shop-dev", "delete resourcequota tenant"));
    assert_eq!(["shop-dev", "shop-prod"].map(|it| works(deployer, it, "get deployments")), [true, false]);
    assert!(!works(deployer, "shop-dev", "get secrets"));
    assert!(works(shop, "shop-dev", "delete networkpolicy tenant --wait=false"));
    world.wait("NetworkPolicy/tenant-shop-dev/tenant", json!({}));
    world.wait("Plugin/tenant", json!({"status": {"objects": {"ready": 2}}}));
    let _host = world.assert_restart_writes_nothing(host, 2);

    // The team makes one entry of the plan fail, and loses its rights all the same.
    assert!(works(shop, "shop-dev", "label serviceaccount deployer tenon.dev/plugin-"));
    world.wait_reason("Tenant/shop", "Conflict");
    world.patch("Tenant/shop", json!({"spec": {"namespaces": ["dev"]}}));
    eventually_equals(|| ["shop-dev", "shop-prod"].map(|it| works(shop, it, write)), [true, false]);
    world.patch("Tenant/shop", json!({"spec": {"role": "view"}}));
    eventually_equals(|| [write, "get configmaps"].map(|it| works(shop, "shop-dev", it)), [false, true]);
    world.patch("Tenant/shop", json!({"spec": {"group": "team-other"}}));
    eventually_equals(|| works(shop, "shop-dev", "get configmaps"), false);
    world.delete("Tenant/blog");
    world.wait_absent("RoleBinding/tenant-blog-dev/team");
    world.get("Namespace/tenant-blog-dev");
}
