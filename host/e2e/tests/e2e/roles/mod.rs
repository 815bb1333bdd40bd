//! Plugins that hand out Roles, on a host that has exactly the role that `tenon rbac` prints.

mod random;

use tenon_e2e::puppet::{self, child, write};
use tenon_e2e::rights::{RBAC, rbac_object};
use tenon_e2e::{Host, Value, World, json};

fn rule(resource: &str, verb: &str) -> Value {
    json!({"apiGroups": [""], "resources": [resource], "verbs": [verb]})
}

fn role(name: &str, rules: &[Value]) -> Value {
    json!(["apply", rbac_object("Role", name, json!({"rules": rules}))])
}

fn account(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
}

/// The role and the subjects are written as `Kind name`.
fn binding(name: &str, role: &str, subjects: &[&str]) -> Value {
    let reference = |text: &str| text.split_once(' ').map(|(kind, name)| json!({"kind": kind, "name": name}));
    let subjects: Vec<_> = subjects.iter().map(|subject| reference(subject)).collect();
    json!(["apply", rbac_object("RoleBinding", name, json!({"roleRef": reference(role), "subjects": subjects}))])
}

fn spec() -> Value {
    let delegates =
        json!({"rules": [rule("pods", "get"), rule("pods", "list")], "clusterRoles": ["view"], "groups": ["team-*"]});
    let mut accounts = write("", "ServiceAccount");
    accounts["adopt"] = true.into();
    json!({"grants": [write("", "ConfigMap"), accounts, write(RBAC, "Role"), write(RBAC, "RoleBinding")], "delegates": delegates})
}

fn start(world: &World, spec: Value) -> Host {
    world.strip_host();
    world
        .roles_for(&world.plugin_manifest(&world.name, spec.clone()), &[])
        .into_iter()
        .for_each(|it| world.give_host(it));
    world.run_puppet(spec)
}

fn wait_team(world: &World, verb: &str, resource: &str, expected: bool) {
    let right = json!({"namespace": world.name, "verb": verb, "resource": resource});
    world.wait_right(&json!({"groups": ["team-a"]}), right, expected);
}

#[test]
fn a_binding_follows_its_role_changes_its_role_and_is_put_back() {
    let world = World::shared();
    let host = start(&world, spec());
    let subjects = ["Group team-a", "ServiceAccount a"];
    let script = |bound: &str, rules: &[Value]| {
        json!([binding("a", bound, &subjects), role("a", rules), ["apply", account("a")]])
    };
    world.play("a", script("Role a", &[rule("pods", "get")]), "Reconciled");
    wait_team(&world, "get", "pods", true);
    let written: Vec<_> =
        world.writes().into_iter().filter(|write| write.ends_with("s a") && !write.contains("puppets")).collect();
    assert_eq!(written, ["patch roles a", "patch serviceaccounts a", "patch rolebindings a"]);

    world.play("a", script("ClusterRole view", &[]), "Reconciled");
    world.wait("RoleBinding/a", json!({"roleRef": {"name": "view"}}));
    world.patch("Role/a", json!({"rules": [rule("secrets", "get")]}));
    world.patch("RoleBinding/a", json!({"subjects": [{"kind": "User", "name": "intruder"}]}));
    world.wait("Role/a", json!({"rules": null}));
    world.wait("RoleBinding/a", json!({"subjects": [{"name": "team-a"}, {"name": "a"}]}));
    assert_eq!(world.event_reasons("Puppet/a"), [""; 0]);
    world.wait_tally(1, 1);
    let _host = world.assert_restart_writes_nothing(host, 1);

    world.play("a", json!([binding("a", "ClusterRole view", &[])]), "Reconciled");
    world.patch("RoleBinding/a", json!({"subjects": [{"kind": "User", "name": "intruder"}]}));
    world.wait("RoleBinding/a", json!({"subjects": null}));
    wait_team(&world, "get", "pods", false);
}

#[test]
fn a_refused_plan_writes_nothing_and_goes_through_once_the_plugin_and_the_host_have_the_rule() {
    let world = World::shared();
    let _host = start(&world, spec());
    let script =
        json!([child("first"), role("a", &[rule("services", "get")]), binding("a", "Role a", &["Group team-a"])]);
    let message = world.play("a", script, "Forbidden");
    let line = r#"add {apiGroups: [""], resources: ["services"], verbs: ["get"]} to the Plugin's delegates.rules"#;
    assert!(message.ends_with(line), "{message}");
    assert_eq!((world.find("ConfigMap/first"), world.find("Role/a")), (None, None));

    let plugin = world.patch(&world.plugin(), json!({"spec": {"delegates": {"rules": [rule("services", "get")]}}}));
    assert!(world.wait_reason("Puppet/a", "WriteFailed").contains("the roles that `tenon rbac` prints"));
    assert_eq!(world.find("RoleBinding/a"), None);
    world.roles_for(&plugin, &[]).into_iter().for_each(|role| world.give_host(role));
    wait_team(&world, "get", "services", true);
}

#[test]
fn a_strangers_role_or_account_is_neither_bound_nor_adopted_nor_deleted() {
    let world = World::shared();
    let _host = start(&world, spec());
    let consent = json!({"annotations": {"tenon.dev/adopt": world.name}});
    let theirs = [rbac_object("Role", "theirs", json!({"rules": [rule("pods", "list")]})), account("theirs")]
        .map(|object| world.apply(puppet::with_metadata(object, consent.clone())));
    for (name, script) in [
        ("role", json!([role("theirs", &[]), binding("role", "Role theirs", &["Group team-a"])])),
        (
            "account",
            json!([["apply", account("theirs")], binding("account", "ClusterRole view", &["ServiceAccount theirs"])]),
        ),
        ("delete", json!([["delete", [format!("{RBAC}/v1"), "Role", "theirs"]]])),
    ] {
        assert!(world.play(name, script, "Conflict").contains("is not this object's"));
    }
    assert_eq!(world.list("RoleBinding", &world.name), [Value::Null; 0]);
    assert_eq!([world.get("Role/theirs"), world.get("ServiceAccount/theirs")], theirs);
}

#[test]
fn a_role_is_not_deleted_while_a_binding_names_it() {
    let world = World::shared();
    let _host = start(&world, spec());
    let whole = json!([role("a", &[]), ["apply", account("a")], binding("a", "Role a", &["ServiceAccount a"])]);
    world.play("a", whole, "Reconciled");
    for (version, kind) in [(format!("{RBAC}/v1"), "Role"), ("v1".into(), "ServiceAccount")] {
        let message = world.play("a", json!([["delete", [version, kind, "a"]], ["waiting", "Later"]]), "WriteFailed");
        assert!(message.contains(&format!("while RoleBinding {}/a names it", world.name)), "{message}");
    }
    world.play("a", json!([]), "Reconciled");
    assert_eq!(["Role/a", "ServiceAccount/a", "RoleBinding/a"].map(|it| world.find(it)), [None, None, None]);
}

#[test]
fn what_wider_delegates_would_have_deleted_needs_approval() {
    let world = World::shared();
    let _host = start(&world, spec());
    world.play("a", json!([child("old")]), "Reconciled");
    world.play("a", json!([binding("a", "ClusterRole view", &["Group other"])]), "Forbidden");
    world.patch(&world.plugin(), json!({"spec": {"delegates": {"groups": ["other"]}}}));
    world.wait_reason("Puppet/a", "PruneHeld");
    world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded");
    world.get("ConfigMap/old");
    world.patch(&world.plugin(), json!({"spec": {"rollout": {"maxDeletes": 1}}}));
    world.wait_absent("ConfigMap/old");
}

#[test]
fn a_trial_needs_no_role_to_exist_and_diff_shows_what_a_binding_would_gain() {
    let world = World::shared();
    let first = json!([role("a", &[rule("pods", "get")]), binding("a", "Role a", &["Group team-a"])]);
    let _host = start(&world, tenon_core::json::merged(&spec(), &json!({"config": {"script": first}})));
    world.puppet_with("Puppet/a", json!({}));
    world.wait_ready("Puppet/a");
    let script = |old_role: &str| {
        let [a, b] = ["a", "b"].map(|name| role(name, &[rule("pods", if name == "a" { "get" } else { "list" })]));
        json!({"script": [a, b, binding("a", old_role, &["Group team-a", "Group team-b"]), binding("b", "Role b", &["Group team-a"])]})
    };
    let config = world.file("config.json", script("Role a").to_string());
    let words = ["+  name: team-b", "2 to create, 1 to change, 0 to delete or recreate, 0 new failures"];
    world.tenon(&["diff", &world.name, "--config", config.to_str().unwrap()]).says(1, &words);

    world.patch(&world.plugin(), json!({"spec": {"config": script("Role b")}}));
    let message = world.wait_condition(&world.plugin(), "UpToDate", "ApprovalNeeded");
    assert!(
        message.contains(&format!("1 objects, and rollout.maxDeletes is 0: RoleBinding {}/a", world.name)),
        "{message}"
    );
    world.patch(&world.plugin(), json!({"spec": {"config": script("Role a")}}));
    wait_team(&world, "list", "pods", true);

    world.patch(&world.plugin(), json!({"spec": {"config": {"script": [binding("a", "ClusterRole edit", &[])]}}}));
    assert!(world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed").contains("Forbidden"));
    world.tenon(&["explain", "puppet/a"]).says(0, &["team-b"]);
    let case = world.file("recorded.yaml", world.tenon(&["record", "puppet/a"]).ok());
    assert!(std::fs::read_to_string(case).unwrap().contains("delegates:"));
}

#[test]
fn the_api_server_refuses_a_plugin_that_could_widen_its_own_rights() {
    let world = World::shared();
    let protected = json!({"apiGroups": [RBAC], "resources": ["roles"], "verbs": ["get"]});
    let adopting = json!({"apiGroup": RBAC, "kind": "Role", "access": "write", "adopt": true});
    for (spec, words) in [
        (json!({"grants": [write(RBAC, "Role")]}), "needs spec.delegates"),
        (json!({"grants": [adopting], "delegates": {}}), "with no adopt"),
        (json!({"grants": [write(RBAC, "ClusterRole")], "delegates": {}}), "no plugin may write"),
        (json!({"delegates": {"rules": [rule("*", "get")]}}), "resources"),
        (json!({"delegates": {"rules": [rule("users", "impersonate")]}}), "the verbs"),
        (json!({"delegates": {"rules": [rule("serviceaccounts/token", "create")]}}), "serviceaccounts/token"),
        (json!({"delegates": {"rules": [protected]}}), "hand out rights on"),
        (json!({"delegates": {"clusterRoles": ["*"]}}), "clusterRoles"),
    ] {
        let refusal = world.try_apply(world.plugin_manifest(&world.name, spec)).unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}
