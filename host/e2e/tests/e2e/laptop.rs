//! Testing a Rust plugin from `tenon new`, outside the checkout, as its author would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;

use tempfile::TempDir;
use tenon_e2e::{Ran, eventually, shell, tenon_binary, tools};

/// A new plugin in a folder of its own. Each test gives it another name, since they share cargo's build folder.
struct Scaffold {
    folder: PathBuf,
    _above: TempDir,
}

impl Scaffold {
    fn new(name: &str) -> Self {
        let above = TempDir::new().unwrap();
        Ran::of(&mut shell(above.path(), &format!("tenon new {name}"))).ok();
        let folder = above.path().join(name);
        fs::create_dir(folder.join(".cache")).unwrap();
        // `--real` would otherwise fetch its programs again for each test.
        std::os::unix::fs::symlink(tools("kubernetes").join("../.."), folder.join(".cache/tenon-tools")).unwrap();
        Self { folder, _above: above }
    }

    fn run(&self, script: &str) -> Ran {
        Ran::of(shell(&self.folder, script).env("NATIVE", tenon_binary().with_file_name("../scaffold-tests")))
    }

    fn read(&self, file: impl AsRef<Path>) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    fn write(&self, file: &str, content: &str) {
        fs::write(self.folder.join(file), content).unwrap();
    }

    /// Replaces some text in `src/lib.rs`, and returns the number of its line.
    fn edit(&self, old: &str, new: &str) -> usize {
        let code = self.read("src/lib.rs");
        self.write("src/lib.rs", &code.replace(old, new));
        code.lines().position(|line| line.contains(old)).unwrap() + 1
    }
}

#[test]
fn cargo_test_runs_the_cases_and_the_unit_tests_with_no_wasmtime() {
    let plugin = Scaffold::new("native");
    // The lint may be holding the lock on the checkout's own folder for native builds.
    let cargo_test = r#"cargo test --config "build.build-dir='$NATIVE'""#;
    plugin.run(cargo_test).says(0, &["the_yaml_cases_pass ... ok", "3 passed"]);
    assert!(!plugin.read("Cargo.lock").contains("wasmtime"));
    plugin.run(&format!("TENON=/nowhere {cargo_test}")).says(101, &["put tenon on the PATH", "2 passed; 1 failed"]);

    plugin.edit("Hello, {who}", "Hi, {who}");
    plugin.run(cargo_test).says(101, &["+  text: Hi, world", r#"left: String("Hi, Ada")"#, "1 passed; 2 failed"]);
}

#[test]
fn a_panic_fails_its_step_and_shows_the_authors_line_and_the_module_stays_stripped() {
    let plugin = Scaffold::new("crasher");
    let code = r#"println!("greeting <{who}>"); if who == "Ada" { json!(1)["a"] = json!(2); } if who.is_empty() {"#;
    let place = format!("at src/lib.rs:{}\n", plugin.edit("if who.is_empty() {", code));
    let steps = "[{patch: {Greeting/first: {spec: {who: Ada}}}, unchanged: [ConfigMap/first]}]";
    let quiet = "name: quiet\ngiven: [../examples/greeting.yaml]\nsteps: [{outcome: {Greeting/first: ready}}]";
    plugin.write(
        "tests/greeting.yaml",
        &format!("name: Ada\ngiven: [../examples/greeting.yaml]\nsteps: {steps}\n---\n{quiet}"),
    );

    let words = ["ended as error, Trapped", "greeting <Ada>", "serde_json", &place, "1 passed, 1 failed"];
    plugin.run("tenon test --junit out.xml").says(1, &words);
    let junit = plugin.read("out.xml");
    assert!(junit.contains("greeting &lt;Ada&gt;") && junit.contains(&place), "{junit}");
    plugin.run("sed s/world/Ada/ examples/greeting.yaml | tenon render -f -").says(1, &["stack backtrace", &place]);

    plugin.run("tenon test --real --filter Ada").says(1, &["fails both in memory and on the real server", &place]);

    let shipped = "target/wasm32-wasip2/plugin/crasher.wasm";
    plugin.run(&format!("grep -c debug_line {shipped}")).says(1, &["0"]);
    plugin.run(&format!("tenon test --module {shipped}")).says(1, &["leave out --module", "greeting <Ada>"]);

    assert!(!plugin.run("tenon test --filter quiet").ok().contains("greeting <world>"));
    plugin.run("tenon test --filter quiet --nocapture --junit out.xml").says(0, &["greeting <world>"]);
    assert!(plugin.read("out.xml").contains(r#"failures="0""#));
    plugin.edit("Ok(Outcome::ready())", "not Rust");
    plugin.run("tenon test --junit out.xml").says(2, &["does not build"]);
    let junit = plugin.read("out.xml");
    assert!(junit.contains(r#"failures="1""#) && junit.contains("does not build"), "{junit}");
}

/// A command that runs until this is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn watch_runs_again_on_each_saved_change_and_outlives_a_broken_build() {
    let plugin = Scaffold::new("watched");
    let script = "mv examples ..; sed -i 's|../examples|../&|' tests/greeting.yaml; tenon test";
    // On a busy machine, a first build could take longer than a test waits.
    plugin.run(script).ok();
    plugin.write("../said", "");
    let _watch = Running(shell(&plugin.folder, "exec tenon test --watch --junit out.xml &>../said").spawn().unwrap());
    let mut runs = 0;
    let mut next_run_says = |words: &str| {
        runs += 1;
        let said = eventually(words, || {
            let said = plugin.read("../said");
            if said.matches("Waiting for").count() >= runs { Ok(said) } else { Err(said) }
        });
        assert!(said.split("Waiting for").nth(runs - 1).unwrap().contains(words), "{said}");
    };
    next_run_says("2 passed, 0 failed");
    plugin.edit("Ok(Outcome::ready())", "not Rust");
    next_run_says("does not build");
    plugin.edit("not Rust", "Ok(Outcome::ready())");
    next_run_says("2 passed, 0 failed");
    plugin.write("../examples/greeting.yaml", &plugin.read("../examples/greeting.yaml").replace("world", "moon"));
    next_run_says("+  text: Hello, moon");
}

const CASES_FOR_A_REAL_SERVER: &str = r#"
name: a refused write
given: [../examples/greeting.yaml]
steps:
  - fail: [{write: ConfigMap/first, code: 503}]
    outcome: {Greeting/first: error WriteFailed}
  - outcome: {Greeting/first: ready}
  - delete: [Greeting/first]
    absent: [ConfigMap/first]
---
name: a pattern that only a real server checks
given: [../examples/greeting.yaml]
steps:
  - outcome: {Greeting/first: ready}
  - patch: {Greeting/first: {spec: {who: "007"}}}
---
name: an outcome that the case does not check
given: [../examples/greeting.yaml]
steps:
  - patch: {Greeting/first: {spec: {who: big}}}
    expect: {Greeting/first: {spec: {who: big}}}
---
name: a stranger's owner
given: [../examples/greeting.yaml]
steps:
  - outcome: {Greeting/first: ready}
  - name: nobody owns it
    patch: {ConfigMap/first: {metadata: {ownerReferences: [{apiVersion: v1, kind: Secret, name: gone, uid: x}]}}}
  - expect: {Greeting/first: {spec: {who: world}}}
---
name: a time of creation
given: [../examples/greeting.yaml]
steps:
  - expect: {ConfigMap/first: {metadata: {creationTimestamp: "2030-01-01T00:00:00Z"}}}
---
name: a short uid, and an owner in another namespace
given:
  - {apiVersion: v1, kind: Secret, metadata: {name: owner, uid: "1"}}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: owned, ownerReferences: [&owner {apiVersion: v1, kind: Secret, name: owner, uid: "1"}]}
    data: {replicas: "1"}
steps:
  - expect: {ConfigMap/owned: {data: {replicas: "1"}}}
  - apply: [{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: far, ownerReferences: [*owner]}}]
---
name: a pod on a node, and its claim
namespace: team
given:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: bound}
    spec:
      nodeName: any
      containers: [{name: main, image: any}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
steps:
  - delete: [PersistentVolumeClaim/data, Pod/bound, Namespace/team]
    absent: [PersistentVolumeClaim/data, Pod/bound, Namespace/team]
"#;

#[test]
fn real_reports_each_difference_names_what_it_cannot_play_and_leaves_the_users_cluster_alone() {
    let plugin = Scaffold::new("compared");
    plugin.write("no-cluster", "a kubeconfig that cannot even be parsed: [");
    plugin.write("tests/more.yaml", CASES_FOR_A_REAL_SERVER);
    plugin.run("sed -i \"s/who: {type: string,/& pattern: '^[a-zA-Z]*$',/\" crds/greetings.yaml").ok();
    // Only a real server gives a Service a default type.
    let code = r#"if who == "big" {
            plan::apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "big"}, "spec": {"ports": [{"port": 80}]}}))?;
            if cluster::get::<Object>(&Kind::SERVICE.named("big"))?.is_some_and(|it| it.spec["type"] == "ClusterIP") {
                return Err(waiting("Defaulted", ""));
            }
        }
        if who.is_empty() {"#;
    plugin.edit("if who.is_empty() {", code);
    plugin.run("echo \"    - {apiGroup: '', kind: Service, access: write}\" >> plugin.yaml").ok();

    plugin.run("tenon test").says(0, &["9 passed"]);
    plugin.write("tests/typo.yaml", "{name: typo, given: [nowhere.yaml], steps: [{writes: 0}]}");
    plugin.run("tenon test --real --junit out.xml").says(
        1,
        &[
            "ok   a refused write",
            "passes in memory, and fails on the real server:\n./tests/more.yaml:15: step 2: cannot patch Greeting",
            "more.yaml:20: step 1 has another result on the real server",
            "+  Greeting/first: waiting Defaulted",
            "more.yaml:27: step 2 (nobody owns it) cannot be played on a real server: it has an object whose owner",
            "more.yaml:29: step 3 comes after it",
            "more.yaml:34: step 1 cannot be played on a real server: it depends on when an object was created",
            "more.yaml:45: step 2 cannot be played on a real server: it has an object whose owner",
            "cannot read ./tests/nowhere.yaml",
            "4 passed, 3 failed, 3 not played to the end",
        ],
    );
    assert!(plugin.read("out.xml").contains(r#"tests="10" failures="3" skipped="3""#));
}
