//! `tenon build` with a CRD from the types, and `tenon dev`.

use std::fs::{self, File};
use std::process::Child;

use tenon_e2e::{Ran, Value, eventually, json, tenon_binary};

use super::empty_cluster;

const TYPES: &str = r#"
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[allow(dead_code)]
struct Spec {
    /// Whom to greet.
    who: String,
    tone: Option<Tone>,
    #[serde(default)]
    times_per_day: u8,
    #[serde(default)]
    notes: std::collections::BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
enum Tone {
    /// Kind.
    Warm,
    Cold,
}

#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename_all = "camelCase"))]
#[allow(dead_code)]
struct Status {
    config_map: String,
}

tenon_sdk::crds![{
    api_version: "typed.example.com/v1",
    kind: "Greeting",
    plural: "greetings",
    spec: Spec,
    status: Status,
    columns: ["Who" => ".spec.who"],
}];
"#;

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn dev_makes_the_crd_from_the_types_and_swaps_only_what_passes_its_cases() {
    let (world, _host) = empty_cluster(&[]);
    let folder = world.folder.path().join("typed");
    let shell = |script: &str| {
        let mut shell = world.shell(&format!("cd typed; {script}"));
        // The lint may be holding the lock on the checkout's own folder for native builds.
        shell.env("CARGO_BUILD_BUILD_DIR", tenon_binary().with_file_name("../scaffold-tests"));
        shell
    };
    let edit = |file: &str, old: &str, new: &str| {
        let text = fs::read_to_string(folder.join(file)).unwrap();
        assert!(text.contains(old), "{file} has no {old}");
        fs::write(folder.join(file), text.replace(old, new)).unwrap();
    };
    Ran::of(&mut world.shell("tenon new typed")).ok();
    edit("src/lib.rs", "#[derive(Deserialize)]\nstruct Spec {\n    who: String,\n}\n", TYPES);
    edit("Cargo.toml", "[dependencies]", "[dev-dependencies]\nschemars = \"1\"\n\n[dependencies]");
    Ran::of(&mut shell("tenon build")).says(2, &["crds/greetings.yaml is written by hand"]);
    let built = Ran::of(&mut shell("rm crds/greetings.yaml; tenon build")).says(0, &["Wrote ./crds/greetings.yaml"]);
    Ran::of(&mut shell(&format!("tenon inspect {built}"))).says(0, &["0.1.0", "greetings.typed.example.com"]);
    Ran::of(&mut shell("cargo tree --edges=normal --prefix=none | grep -c schemars")).says(1, &["0"]);
    Ran::of(&mut shell("tenon dev")).says(2, &["pass --yes", "any ConfigMap"]);

    let log = world.folder.path().join("dev.log");
    let _dev = Running(shell("exec tenon dev --yes 2>&1").stdout(File::create(&log).unwrap()).spawn().unwrap());
    let wait_printed = |words: &str| {
        eventually(words, || {
            let printed = fs::read_to_string(&log).unwrap();
            if printed.contains(words) { Ok(()) } else { Err(printed) }
        });
    };
    wait_printed("typed runs revision");
    world.kubectl(&["apply", "-f", folder.join("examples").to_str().unwrap()]).ok();
    world.wait("ConfigMap/first", json!({"data": {"text": "Hello, world"}}));
    world.kubectl(&["wait", "--for=jsonpath={.status.configMap}=first", "greeting/first"]).ok();
    world.kubectl(&["get", "greeting/first"]).says(0, &["WHO", "world", "True", "Reconciled"]);
    let patch = |spec: Value| {
        world.kubectl(&["patch", "greeting/first", "--type=merge", "-p", &json!({"spec": spec}).to_string()])
    };
    patch(json!({"tone": "Loud"})).says(1, &["Unsupported value"]);
    patch(json!({"timesPerDay": -1})).says(1, &["greater than or equal to 0"]);
    patch(json!({"tone": "Warm", "notes": {"a": [1, {"b": 2}]}})).ok();
    assert_eq!(world.kubectl(&["get", "greeting/first", "-ojsonpath={.spec.notes.a[1].b}"]).ok(), "2");

    edit("src/lib.rs", "Hello", "Howdy");
    wait_printed("a case fails, so the cluster is left as it is");
    assert_eq!(world.get("ConfigMap/first")["data"]["text"], "Hello, world");
    edit("tests/greeting.yaml", "Hello", "Howdy");
    world.wait("ConfigMap/first", json!({"data": {"text": "Howdy, world"}}));
    edit("plugin.yaml", "spec:\n", "spec:\n  config: {a: 1}\n");
    world.wait("Plugin/typed", json!({"spec": {"config": {"a": 1}}}));
    edit("plugin.yaml", "{a: 1}", "{b: 2}");
    world.wait("Plugin/typed", json!({"spec": {"config": {"a": null, "b": 2}}}));
}
