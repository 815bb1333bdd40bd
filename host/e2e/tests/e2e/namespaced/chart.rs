//! The chart's `namespaced: true`, and its roles for `delegates`.

use std::process::Command;

use tenon_core::json::{merged, text};
use tenon_e2e::puppet::{self, write};
use tenon_e2e::rights::RBAC;
use tenon_e2e::{Ran, Value, World, chart, json, repository, tenon_binary};
use tenon_testkit::kinds::Kinds;

use super::{populate, puppet_in, spec};
use crate::chart::{RELEASE_JOB, arguments, finish_release_job, of_kind, template};

/// The plugin's roles and bindings, without labels.
fn roles_in(yaml: &str) -> Vec<Value> {
    let all = ["ClusterRole", "Role", "RoleBinding"].into_iter().flat_map(|kind| of_kind(yaml, kind));
    let own = all.filter(|role| role["metadata"]["name"] == "tenon-plugin-mine");
    own.map(|role| merged(&role, &json!({"metadata": {"labels": null}}))).collect()
}

#[test]
fn the_charts_roles_are_what_tenon_rbac_derives() {
    let reads = Kinds::new([])
        .resources()
        .map(|it| json!({"apiGroup": it.group(), "kind": it.kind, "access": "read"}))
        .collect::<Vec<_>>();
    let writes = [
        merged(&write("", "Secret"), &json!({"names": ["one", "two"], "namespaces": ["c", "kube-x", "!kube-*"]})),
        merged(&write("", "ConfigMap"), &json!({"namespaces": ["!a"]})),
        merged(&write(RBAC, "RoleBinding"), &json!({"namespaces": ["b", "tenon-system"]})),
        write(RBAC, "ClusterRoleBinding"),
    ];
    let spec = json!({
        "reconciles": [
            {"apiVersion": "v1", "kind": "Pod", "status": true, "namespaces": ["a", "b"]},
            {"apiVersion": "formance.com/v1beta1", "kind": "Stack", "namespaces": ["a"]},
        ],
        "grants": ([reads, writes.into()].concat()),
        "delegates": {
            "rules": [{"apiGroups": [""], "resources": ["pods"], "resourceNames": ["a: b"], "verbs": ["get"]}],
            "clusterRoles": ["view", "edit"],
            "clusterWideRoles": ["system:auth-delegator"],
        },
    });
    for (namespaced, count) in [(false, 1), (true, 7)] {
        let values = json!({"extraPlugins": {"mine": {"spec": spec, "namespaced": namespaced}}});
        let rendered = template(values, &["--namespace=tenon-system"]).ok();
        let plugin = of_kind(&rendered, "Plugin").into_iter().find(|it| it["metadata"]["name"] == "mine").unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, plugin.to_string()).unwrap();
        let mut rbac = Command::new(tenon_binary());
        let derived =
            roles_in(&Ran::of(rbac.arg("rbac").arg(file.path()).args(namespaced.then_some("--namespaced"))).ok());
        assert_eq!((roles_in(&rendered), derived.len()), (derived, count));
    }
}

#[test]
fn the_chart_strands_no_finalizer_when_it_narrows_a_plugin_to_roles_drops_a_namespace_or_is_uninstalled() {
    let world = World::alone(&[repository().join("host/e2e/crds")]);
    populate(&world, "abc");
    let upgrade = |spec: Value, namespaced: bool| {
        let off = json!({"enabled": false});
        let bundled = ["auth-module", "authentik-secret", "config-watcher", "flagd-proxy", "ingress-tcp"];
        let values = json!({
            "plugins": Value::from_iter(bundled.map(|name| (name, off.clone()))),
            "extraPlugins": {"puppet": {"spec": spec, "namespaced": namespaced}},
        });
        let values = world.file("values.yaml", values.to_string());
        Ran::of(
            world
                .helm()
                .args(["upgrade", "--install", "tenon", "--create-namespace"])
                .arg(chart())
                .arg("-f")
                .arg(values),
        )
        .ok();
        world.use_chart_account();
    };
    let wait_held = |letters: &str| {
        for letter in "abc".chars() {
            let finalizers = letters.contains(letter).then_some(["tenon.dev/puppet"]);
            world.wait(&puppet_in(&world, letter), json!({"metadata": {"finalizers": finalizers}}));
        }
    };
    upgrade(
        merged(
            &spec(&world, "abc"),
            &json!({"reconciles": [merged(&world.reconciles("Puppet"), &json!({"finalize": true}))]}),
        ),
        false,
    );
    world.store_module("puppet", &puppet::module(0));
    let mut host = world.start_host();
    wait_held("abc");

    // With no host running, the old roles are surely gone before anything is released.
    for letters in ["ab", "a"] {
        host.terminate();
        (0..2).for_each(|_| upgrade(spec(&world, letters), true));
        host = world.start_host();
        wait_held(letters);
        let held = json!({"Puppet.test.tenon.dev": super::names(&world, letters)}).to_string();
        world.wait("Plugin/puppet", json!({"metadata": {"annotations": {"tenon.dev/held-namespaces": held}}}));
    }
    let account = json!({"user": "system:serviceaccount:tenon-system:tenon"});
    world.wait_right(&account, json!({"verb": "list", "group": "test.tenon.dev", "resource": "puppets"}), false);

    std::thread::scope(|scope| {
        let uninstall = scope.spawn(|| Ran::of(world.helm().args(["uninstall", "tenon", "--wait", "--timeout=90s"])));
        let job = world.wait(RELEASE_JOB, json!({}));
        let account = text(&job["spec"]["template"]["spec"]["serviceAccountName"]);
        let kubeconfig = world.file("release", world.kubeconfig_of(&world.host_namespace, account));
        Ran::of(world.tenon_as(&kubeconfig).args(arguments(&job))).says(0, &["-a/p: released"]);
        finish_release_job(&world, &job);
        uninstall.join().unwrap().ok();
    });
    wait_held("");
    assert_eq!(
        world.kubectl(&["get", "roles,rolebindings", "-A", "-l", "app.kubernetes.io/name=tenon", "-o", "name"]).ok(),
        ""
    );
}
