//! A host that has only the Roles of `tenon rbac --namespaced`, and watches only where a Plugin reaches.

mod chart;

use tenon_core::json::merged;
use tenon_e2e::puppet::{self, config_map, write};
use tenon_e2e::{Host, Value, World, eventually_equals, json};

/// The namespaces `WORLD-a` and so on.
fn names(world: &World, letters: &str) -> Vec<String> {
    letters.chars().map(|letter| format!("{}-{letter}", world.name)).collect()
}

fn spec(world: &World, letters: &str) -> Value {
    let rule = merged(&world.reconciles("Puppet"), &json!({"namespaces": names(world, letters), "finalize": true}));
    json!({"reconciles": [rule], "grants": [write("", "ConfigMap")]})
}

/// Gives the host the Roles of the Plugin in these namespaces.
fn allow(world: &World, plugin: &str, spec: &Value, letters: &str) {
    let namespaces = names(world, letters);
    for role in world.roles_for(&world.plugin_manifest(plugin, spec.clone()), &["--namespaced"]) {
        assert_eq!(role["kind"], "Role");
        if namespaces.iter().any(|namespace| role["metadata"]["namespace"] == *namespace) {
            world.give_host(role);
        }
    }
}

/// Makes the namespaces, each with a Puppet that has one child.
fn populate(world: &World, letters: &str) {
    for namespace in names(world, letters) {
        world.add_namespace(&namespace);
        world.puppet_with(&format!("Puppet/{namespace}/p"), json!({"script": [puppet::child("child")]}));
    }
}

fn puppet_in(world: &World, letter: char) -> String {
    format!("Puppet/{}-{letter}/p", world.name)
}

fn wait_finalizer(world: &World, letter: char, expected: bool) {
    let finalizers = expected.then(|| [format!("tenon.dev/{}", world.name)]);
    world.wait(&puppet_in(world, letter), json!({"metadata": {"finalizers": finalizers}}));
}

/// The last letter of each namespace in which the kind is watched, or `*` for the whole cluster.
fn watched(host: &Host, kind: &str) -> String {
    let metrics = host.get("/metrics").1;
    let lines = metrics
        .lines()
        .filter(|line| line.starts_with("tenon_watch_healthy") && line.contains(&format!("kind=\"{kind}\"")));
    let scopes =
        lines.filter_map(|line| line.split("scope=\"").nth(1)?.split('"').next()).filter(|scope| *scope != "host");
    let mut letters: Vec<_> =
        scopes.map(|scope| if scope == "cluster" { "*" } else { &scope[scope.len() - 1..] }).collect();
    letters.sort();
    letters.concat()
}

#[test]
fn namespaces_come_and_go_while_the_host_runs_and_while_it_does_not() {
    let world = World::shared();
    world.strip_host();
    populate(&world, "abd");
    allow(&world, &world.name, &spec(&world, "abcd"), "abd");
    let host = world.run_puppet(spec(&world, "abc"));
    world.wait_tally(2, 2);
    let message = world.wait_reason(&world.plugin(), "Running");
    assert!(message.ends_with(&format!("do not exist: {}-c", world.name)), "{message}");
    let host = world.assert_restart_writes_nothing(host, 2);
    host.wait_idle(2);
    eventually_equals(
        || (watched(&host, "Puppet"), watched(&host, "ConfigMap"), host.get("/readyz").0),
        ("abc".to_owned(), "ab".to_owned(), 200),
    );

    populate(&world, "c");
    allow(&world, &world.name, &spec(&world, "abcd"), "c");
    world.wait_ready(&puppet_in(&world, 'c'));

    world.patch(&world.plugin(), json!({"spec": spec(&world, "bcd")}));
    world.wait_condition(&world.plugin(), "UpToDate", "Current");
    assert_eq!(world.get(&puppet_in(&world, 'a'))["metadata"]["finalizers"], Value::Null);
    world.wait_ready(&puppet_in(&world, 'd'));
    eventually_equals(|| (watched(&host, "Puppet"), watched(&host, "ConfigMap")), ("bcd".to_owned(), "bcd".to_owned()));
    world.get(&format!("ConfigMap/{}-a/child", world.name));
    world.wait_tally(3, 3);
    let mut host = world.assert_restart_writes_nothing(host, 3);

    host.terminate();
    world.patch(&world.plugin(), json!({"spec": spec(&world, "cd")}));
    let _host = world.start_host();
    wait_finalizer(&world, 'b', false);
    world.delete(&puppet_in(&world, 'c'));
    world.wait_absent(&puppet_in(&world, 'c'));
    wait_finalizer(&world, 'd', true);
    world.delete(&world.plugin());
    world.wait_absent(&world.plugin());
    wait_finalizer(&world, 'd', false);
}

#[test]
fn a_missing_right_in_one_namespace_is_named_and_stops_no_other() {
    let world = World::shared();
    let spec_of = |letters| {
        let grant = merged(&write("", "ConfigMap"), &json!({"namespaces": names(&world, "abc")}));
        merged(&spec(&world, letters), &json!({"grants": [grant]}))
    };
    world.strip_host();
    populate(&world, "abc");
    allow(&world, &world.name, &spec_of("abc"), "ac");
    let _host = world.run_puppet(spec_of("ab"));
    world.wait_tally(1, 1);
    let message = world.wait_condition(&world.plugin(), "Stalled", "ReadFailed");
    assert!(message.contains(&format!("for the namespace {}-b", world.name)), "{message}");

    // Now the objects in b can be listed, and only their children cannot.
    let mut partial = world.roles_for(&world.plugin_manifest(&world.name, spec_of("b")), &["--namespaced"]).remove(1);
    partial["rules"].as_array_mut().unwrap().retain(|rule| rule["resources"][0] != "configmaps");
    world.give_host(partial);
    world.wait_reason(&puppet_in(&world, 'b'), "ReadFailed");
    world.patch(&world.plugin(), json!({"spec": spec_of("abc")}));
    world.wait_tally(3, 2);
    world.patch(&world.plugin(), json!({"spec": {"config": {"untried": "in b"}}}));
    assert!(world.wait_condition(&world.plugin(), "UpToDate", "TrialFailed").contains("ReadFailed"));

    allow(&world, &world.name, &spec_of("abc"), "b");
    world.wait_tally(3, 3);
    world.wait_condition(&world.plugin(), "UpToDate", "Current");
    world.wait_reason(&world.plugin(), "Running");
}

#[test]
fn a_candidate_that_needs_the_whole_cluster_does_not_stop_the_active_revision() {
    let world = World::shared();
    world.strip_host();
    populate(&world, "a");
    allow(&world, &world.name, &spec(&world, "a"), "a");
    let _host = world.run_puppet(spec(&world, "a"));
    world.wait_tally(1, 1);
    world.patch(&world.plugin(), json!({"spec": {"reconciles": [world.reconciles("Puppet")]}}));
    assert!(world.wait_condition(&world.plugin(), "UpToDate", "ReadFailed").contains("may not list puppets"));
    world.wait_reason(&world.plugin(), "Running");
    world.puppet_with(&puppet_in(&world, 'a'), json!({"script": [puppet::child("other")]}));
    world.wait_ready(&puppet_in(&world, 'a'));
}

#[test]
fn a_read_in_a_namespace_that_does_not_exist_finds_nothing_and_holds_up_no_prune() {
    let world = World::shared();
    world.strip_host();
    populate(&world, "a");
    let read = json!({"kind": "Secret", "access": "read", "namespaces": names(&world, "z")});
    let spec = merged(&spec(&world, "a"), &json!({"grants": [write("", "ConfigMap"), read]}));
    allow(&world, &world.name, &spec, "a");
    let _host = world.run_puppet(spec);
    world.wait_ready(&puppet_in(&world, 'a'));
    let script = json!([["get", ["v1", "Secret", "s", names(&world, "z")[0]], "found"]]);
    world.puppet_with(&puppet_in(&world, 'a'), json!({"script": script}));
    world.wait_absent(&format!("ConfigMap/{}-a/child", world.name));
}

#[test]
fn a_namespace_is_released_even_if_the_note_of_it_was_wiped() {
    let world = World::shared();
    world.strip_host();
    populate(&world, "ab");
    allow(&world, &world.name, &spec(&world, "ab"), "ab");
    let _host = world.run_puppet(spec(&world, "ab"));
    world.wait_tally(2, 2);
    // A paused object's runs do not put the note back.
    world.patch(&puppet_in(&world, 'b'), json!({"metadata": {"annotations": {"tenon.dev/paused": "true"}}}));
    world.wait_tally(2, 1);
    let wiped = json!({"annotations": null, "finalizers": null});
    world.patch(&world.plugin(), json!({"metadata": wiped, "spec": spec(&world, "a")}));
    wait_finalizer(&world, 'b', false);
}

#[test]
fn finalizers_that_cannot_be_released_are_reported() {
    let world = World::shared();
    world.strip_host();
    populate(&world, "ab");
    allow(&world, &world.name, &spec(&world, "ab"), "ab");
    let _host = world.run_puppet(spec(&world, "ab"));
    world.wait_tally(2, 2);
    world.delete(&format!("RoleBinding/{0}-b/tenon-plugin-{0}", world.name));
    let right = json!({"namespace": names(&world, "b")[0], "verb": "list", "resource": "configmaps"});
    world.wait_right(&world.host_account(), right, false);
    world.patch(&world.plugin(), json!({"spec": spec(&world, "a")}));
    assert!(world.wait_reason(&world.plugin(), "ReleaseFailed").contains("tenon release"));
    world.tenon(&["release", &world.name]).ok();
    wait_finalizer(&world, 'b', false);
    wait_finalizer(&world, 'a', true);
    world.wait_reason(&world.plugin(), "Running");
}

#[test]
fn two_plugins_share_the_watches_of_the_namespaces_that_they_have_in_common_and_each_sees_its_own() {
    let world = World::shared();
    world.strip_host();
    for namespace in names(&world, "abc") {
        world.add_namespace(&namespace);
        world.apply(puppet::with_metadata(puppet::secret(&namespace, json!({})), json!({"namespace": namespace})));
    }
    for (plugin, letters) in [("one", "ab"), ("two", "bc")] {
        let name = format!("{}-{plugin}", world.name);
        let read = json!({"kind": "Secret", "access": "read", "namespaces": names(&world, letters)});
        let seen = json!({"first": "$all/0", "second": "$all/1", "third": "$all/2"});
        let script = json!([["list", ["v1", "Secret", "", "*"], "all"], ["apply", config_map(plugin, seen)]]);
        let spec = json!({
            "reconciles": [merged(&world.reconciles("Puppet"), &json!({"namespaces": names(&world, "b"), "status": false}))],
            "grants": [merged(&write("", "ConfigMap"), &json!({"names": [plugin]})), read],
            "config": {"script": script},
        });
        allow(&world, &name, &spec, "abc");
        world.add_puppet_plugin(&name, spec);
    }
    world.puppet_with(&puppet_in(&world, 'b'), json!({}));
    let host = world.start_host();
    for (plugin, letters) in [("one", "ab"), ("two", "bc")] {
        let [first, second] = &names(&world, letters)[..] else { unreachable!() };
        let data = json!({"$exactly": {"first": first, "second": second}});
        world.wait(&format!("ConfigMap/{}-b/{plugin}", world.name), json!({"data": data}));
    }
    assert_eq!((watched(&host, "Secret"), watched(&host, "Puppet")), ("abc".into(), "b".into()));
    let lists = world.requests().into_iter().filter(|request| request.verb == "list" && request.resource == "secrets");
    assert_eq!(lists.count(), 3);

    let may = |verb, name| {
        let right = json!({"namespace": names(&world, "b")[0], "verb": verb, "resource": "configmaps", "name": name});
        world.may(&world.host_account(), &right)
    };
    assert_eq!([may("delete", "one"), may("delete", "other"), may("patch", "other")], [true, false, false]);
    world.delete(&format!("{}-one", world.plugin()));
    eventually_equals(|| watched(&host, "Secret"), "bc");
}
