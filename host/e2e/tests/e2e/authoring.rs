//! `tenon explain` and `tenon record` on live objects, and that `tenon test` can fail for each thing that it checks.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tenon_core::manifest::to_yaml;
use tenon_e2e::puppet::{self, child, config_map, secret, with_metadata, write};
use tenon_e2e::{Ran, Value, World, json, repository, tenon_binary, tools};

/// A plugin's folder for the puppet, with no case yet.
pub fn puppet_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let spec = json!({"reconciles": [{"apiVersion": puppet::API_VERSION, "kind": "Puppet", "status": true}], "grants": [write("", "ConfigMap"), write("", "Secret")]});
    let plugin = json!({"apiVersion": "tenon.dev/v1", "kind": "Plugin", "metadata": {"name": "puppet"}, "spec": spec});
    std::fs::create_dir_all(folder.path().join("tests")).unwrap();
    std::fs::write(folder.path().join("plugin.yaml"), to_yaml(&plugin)).unwrap();
    std::fs::write(folder.path().join("puppet.wasm"), puppet::module(0)).unwrap();
    folder
}

fn local(folder: &Path, arguments: &[&str]) -> Ran {
    let mut command = Command::new(tenon_binary());
    command.env("XDG_CACHE_HOME", tenon_binary().with_file_name("test-cache")).current_dir(folder);
    command.envs(arguments.contains(&"--real").then(|| ("KUBEBUILDER_ASSETS", tools("kubernetes"))));
    Ran::of(command.args(arguments).arg("--module=puppet.wasm"))
}

pub fn test_case(folder: &Path, case: &str, flags: &[&str]) -> Ran {
    std::fs::write(folder.join("tests/case.yaml"), case).unwrap();
    local(folder, &[&["test"], flags].concat())
}

pub fn puppet_object(script: Value) -> Value {
    json!({"apiVersion": puppet::API_VERSION, "kind": "Puppet", "metadata": {"name": "a"}, "spec": {"script": script}})
}

pub fn case(script: Value, step: &str) -> String {
    let crds = repository().join("host/e2e/crds/puppets.yaml");
    format!("name: the case\ngiven:\n  - {}\n  - {}\nsteps:\n  - {step}\n", crds.display(), puppet_object(script))
}

#[test]
fn each_check_of_tenon_test_catches_a_faulty_plugin() {
    let folder = puppet_folder();
    let test = |script| test_case(folder.path(), &case(script, "outcome: {Puppet/a: {is: {$any: true}}}"), &[]);
    let if_absent = |then, otherwise| json!([["get", ["v1", "Secret", "s"], "s"], ["if", "$s", null, then, otherwise]]);
    let (generate, keep) =
        (json!(["apply", secret("s", json!({"k": "$random"}))]), json!(["keep", ["v1", "Secret", "s"]]));

    test(json!([generate])).says(1, &["does not settle", "Secret default/s: data.k"]);
    test(json!([["apply", config_map("c", json!({"at": "$now"}))]]))
        .says(1, &["written again a second later", "ConfigMap default/c: data.at"]);
    let only_with_the_secret =
        if_absent(json!([generate, child("c")]), json!([keep, ["keep", ["v1", "ConfigMap", "c"]]]));
    test(only_with_the_secret)
        .says(1, &["stops after write 1 (Secret default/s)", "ConfigMap default/c: whether it exists"]);
    test(if_absent(json!([generate, child("c")]), json!([keep, child("c")]))).says(0, &["1 passed"]);
}

#[test]
fn a_failing_or_malformed_case_is_shown_with_its_line() {
    let folder = puppet_folder();
    let test = |step, flags: &[&str]| {
        test_case(folder.path(), &case(json!([["apply", config_map("c", json!({"k": "one"}))]]), step), flags)
    };
    test("expect: {ConfigMap/c: {data: {k: two}}}", &["--junit=out.xml"])
        .says(1, &["tests/case.yaml:6", "-  k: two", "+  k: one"]);
    let junit = std::fs::read_to_string(folder.path().join("out.xml")).unwrap();
    assert!(junit.contains(r#"tests="1" failures="1""#) && junit.contains("<failure>"), "{junit}");
    test("expcet: {}", &[]).says(2, &["tests/case.yaml", "line 6", "unknown field `expcet`"]);
    test("name: nothing", &[]).says(1, &["checks nothing"]);
    test("absent: [ConfigMap/c]", &[]).says(1, &["should be absent"]);
    test("absent: [Configmap/d]", &[]).says(1, &["Configmap is unknown"]);
    test("unchanged: [ConfigMap/c]", &[]).says(1, &["should be unchanged"]);
    test("events: [Any]", &[]).says(1, &["the Events"]);
    test("writes: 0", &[]).says(1, &["there were 2"]);
    test("writes: 0", &["--filter=other"]).says(2, &["no case's name"]);

    test("expect: {ConfigMap/c: {data: {k: a, k: b}}}", &[]).says(2, &["line 6", "remove one of the two"]);
    test("{patch: {ConfigMap/c: {dat: {}}}, writes: 0}", &[]).says(1, &["dat: a ConfigMap has no such field"]);
    for misplaced in ["case.yaml", "./new.yaml", "../plugin.yaml", "crds/c.yaml", "a/c.yaml\n  - snapshot: a/c.yaml"] {
        test_case(folder.path(), &case(json!([]), &format!("snapshot: {misplaced}")), &["--update"])
            .says(2, &["a file of its own"]);
    }
    test("snapshot: expected/c.yaml", &[]).says(1, &["--update"]);
    test("snapshot: expected/c.yaml", &["--update", "--filter=the case"]).ok();
    test("snapshot: expected/c.yaml", &[]).ok();
    test_case(folder.path(), &case(json!([child("c")]), "snapshot: expected/c.yaml"), &[]).says(1, &["-    k: one"]);

    test_case(folder.path(), "name:\nsteps: []", &[]).says(2, &["tests/case.yaml", "line 1", "the value is missing"]);
    std::os::unix::fs::symlink("someone@somewhere.1", folder.path().join("tests/.#case.yaml")).unwrap();
    std::fs::write(folder.path().join("tests/._case.yaml"), b"\0\x05\x16\x07").unwrap();
    std::fs::write(folder.path().join("tests/bad.YAML"), case(json!([]), "writes: 7")).unwrap();
    test("writes: 2", &[]).says(1, &["tests/bad.YAML", "1 passed"]);
}

#[test]
fn render_reads_what_kubectl_prints_however_it_is_saved() {
    let (world, folder) = (World::shared(), puppet_folder());
    world.apply(puppet_object(json!([
        ["get", ["v1", "Secret", "s"], "s"],
        ["apply", config_map("c", json!("$s/data"))]
    ])));
    world.apply(secret("s", json!({"k": "v"})));
    let crds = repository().join("host/e2e/crds/puppets.yaml");
    let [yaml, json] = ["-oyaml", "-ojson"]
        .map(|format| world.kubectl(&["get", "puppets,secrets,namespaces", format, "--show-managed-fields"]).ok());
    for saved in [format!("\u{feff}---\r\n---\r\n{}", yaml.replace('\n', "\r\n")), yaml, json] {
        let file = world.file("saved", saved);
        local(folder.path(), &["render", "-f", crds.to_str().unwrap(), file.to_str().unwrap()])
            .says(0, &["/a: ready", "kind: ConfigMap", "k: dg=="]);
    }
}

#[test]
fn yes_and_no_are_read_as_kubectl_reads_them() {
    let (world, folder) = (World::shared(), puppet_folder());
    let plugin = folder.path().join("plugin.yaml");
    let with_yes = std::fs::read_to_string(&plugin).unwrap().replace("status: true", "status: yes");
    std::fs::write(&plugin, with_yes).unwrap();
    let object = to_yaml(&puppet_object(json!([["status", {"seen": "$self/spec/words"}]])));
    let file = world.file("a.yaml", format!("{object}  words: [no, 'no', Yes, off, y, nope, 010]\n"));
    world.kubectl(&["apply", "-f", file.to_str().unwrap()]).ok();
    let stored = world.get("Puppet/a")["spec"]["words"].take();
    assert_eq!(stored[0], false);
    let crds = repository().join("host/e2e/crds/puppets.yaml");
    let steps = json!([{"expect": {"Puppet/a": {"status": {"seen": {"$exactly": stored}}}}}]);
    test_case(folder.path(), &json!({"name": "words", "given": [crds, file], "steps": steps}).to_string(), &[]).ok();
}

#[test]
fn explain_shows_a_live_run_and_record_makes_it_a_case_with_no_secret_in_it() {
    let world = World::shared();
    let host = world.run_puppet(json!({"grants": [write("", "ConfigMap"), write("", "Secret")]}));
    let annotations = json!({"a.test/original": "{\"k\": \"marked-value\"}", "a.test/sum": "c0ffee".repeat(10)});
    world.apply(with_metadata(secret("source", json!({"k": "marked-value"})), json!({"annotations": annotations})));
    let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "copy"}, "data": "$source/data"});
    let mut script = vec![
        json!(["get", ["v1", "Secret", "source"], "source"]),
        json!(["get", ["v1", "ConfigMap", "absent"], "x"]),
        json!(["apply", copy]),
        json!(["apply", config_map("c", json!({"k": "v"}))]),
    ];
    world.play("a", json!(script), "Reconciled");
    script.insert(2, json!(["if", "$source/data/k", "cmVwbGFjZWQtMQ==", [["waiting", "Unreal"]]]));
    world.puppet("picky", json!([script[0], script[2]]));
    let revision = world.wait_tally(2, 2)["status"]["active"]["revision"].as_str().unwrap().to_owned();
    world
        .tenon(&["explain", "puppet/a"])
        .says(0, &[&revision, "/source: found", "/absent: not found", "ready, Reconciled", "It would now:\n  nothing"]);
    drop(host);
    world.delete("ConfigMap/c");
    let is_clean = |text: &str| !text.contains("marked-value") && !text.contains("bWFya2VkLXZhbHVl");
    for name in ["Puppet/a", "PUPPETS/a", "puppets.test.tenon.dev/a", "pup/a"] {
        assert!(is_clean(&world.tenon(&["explain", name]).says(0, &[&format!("create ConfigMap {}/c", world.name)])));
    }
    world.tenon(&["explain", "puppet/b"]).says(2, &["does not exist"]);
    world.tenon(&["explain", "widget/a"]).says(2, &["a kind called widget"]);
    world.apply(world.plugin_manifest(&format!("{}-second", world.name), json!({})));
    world.tenon(&["explain", "puppet/a"]).says(2, &["--plugin"]);

    let record = |more: &[&str]| world.tenon(&[&["record", "--plugin", &world.name], more].concat());
    let (folder, recorded) = (puppet_folder(), record(&["puppet/a"]));
    assert!(
        is_clean(&recorded.stdout)
            && !recorded.stdout.contains("c0ffee")
            && recorded.stdout.contains("ConfigMap/c")
            && recorded.stderr.is_empty(),
        "{recorded:?}"
    );
    test_case(folder.path(), &recorded.stdout, &[]).says(0, &["1 passed"]);
    test_case(folder.path(), &recorded.stdout, &["--real"]).says(0, &["1 passed, 0 failed\n"]);
    test_case(
        folder.path(),
        &record(&["puppet/picky"]).says(0, &["changed the outcome from ready Reconciled to waiting Unreal"]),
        &[],
    )
    .ok();
    test_case(
        folder.path(),
        &record(&["puppet/picky", "--keep-secrets"]).says(0, &["bWFya2VkLXZhbHVl", "ready Reconciled"]),
        &[],
    )
    .ok();
    assert_eq!(world.find("ConfigMap/c"), None);

    let annotations = json!({"tenon.dev/paused": "true", "note": "marked-value"});
    world.patch("Puppet/a", json!({"metadata": {"annotations": annotations, "finalizers": ["a.test/hold"]}}));
    world.tenon(&["explain", "puppet/a", "--plugin", &world.name]).says(0, &["Once resumed, it would:\n  create"]);
    let paused =
        record(&["puppet/a"]).says(0, &["once it is resumed", "/a has a Secret's value in metadata.annotations.note"]);
    test_case(folder.path(), &paused, &[]).ok();
    world.delete("Puppet/a");
    record(&["puppet/a"]).says(2, &["is being deleted", "a.test/hold"]);
    world.tenon(&["explain", "puppet/a", "--plugin=absent"]).says(2, &["no Plugin absent"]);
}

#[test]
fn each_bundled_plugins_example_is_recorded_as_a_case_that_passes() {
    let world = crate::story::begin();
    let _host = world.start_host();
    crate::story::settle(&world, &[]);
    let objects = ["auth/shop", "authentikconnection/main", "configwatch/web", "flagdproxy/shared", "coredb/orders"];
    for ((plugin, _), object) in crate::story::PLUGINS.into_iter().zip(objects) {
        let folder = puppet_folder();
        std::fs::copy(tenon_e2e::bundled_module(plugin), folder.path().join("puppet.wasm")).unwrap();
        test_case(folder.path(), &world.tenon(&["record", object]).ok(), &[]).says(0, &["1 passed"]);
    }
}
