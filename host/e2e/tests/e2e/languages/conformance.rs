//! The plugin of `sdks/conformance` does the same in every language.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tenon_e2e::puppet::{config_map, secret, with_metadata};
use tenon_e2e::service::{Service, reply};
use tenon_e2e::{Ran, Value, World, json, repository, tenon_binary};
use tenon_testkit::Project;

use super::run;

const LANGUAGES: [&str; 4] = ["rust", "go", "typescript", "python"];
const SECRET: &str = "open-sesame";

fn suite() -> PathBuf {
    repository().join("sdks/conformance")
}

/// A project from `tenon new` that holds the conformance plugin and its unit tests, and has been built.
pub fn project(language: &str) -> &'static Path {
    static PROJECTS: [OnceLock<PathBuf>; 4] = [const { OnceLock::new() }; 4];
    PROJECTS[LANGUAGES.iter().position(|it| *it == language).unwrap()].get_or_init(|| {
        let folder = tenon_binary().with_file_name("conformance").join(language);
        let _ = std::fs::remove_dir_all(&folder);
        std::fs::create_dir_all(folder.join("target")).unwrap();
        let sources = match language {
            "go" => r#"cp "$SUITE"/go/*.go ."#,
            "typescript" => r#"cp "$SUITE"/typescript/*.ts src"#,
            "python" => r#"cp "$SUITE"/python/app.py .; cp "$SUITE"/python/test_app.py tests"#,
            _ => {
                std::fs::copy(Project::build(&suite().join("rust")).unwrap(), folder.join("target/plugin.wasm"))
                    .unwrap();
                return folder;
            }
        };
        run(&folder, &format!("rmdir target; tenon new . --lang {language}; {sources}")).ok();
        in_shared_cache(&folder, r#"rm -r crds tests/*.yaml; cp -r "$SUITE"/{crds,tests,plugin.yaml} .; tenon build"#)
            .ok();
        folder
    })
}

fn module(language: &str) -> String {
    project(language).join("target/plugin.wasm").display().to_string()
}

/// Runs a script with the hosts' compile cache, so that each module is compiled once.
fn in_shared_cache(folder: &Path, script: &str) -> Ran {
    let caches = format!("export XDG_CACHE_HOME={:?}", tenon_binary().with_file_name("test-cache"));
    run(folder, &format!("{caches}; {script}"))
}

fn exercise(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "test.tenon.dev/v1", "kind": "Exercise", "metadata": {"name": name}, "spec": spec})
}

fn token() -> Value {
    with_metadata(secret("token", json!({"key": SECRET})), json!({"namespace": "vault"}))
}

/// One run for an Exercise with this part, as `tenon render` describes it.
pub fn render(language: &str, part: &str, others: Vec<Value>) -> Value {
    let folder = tempfile::TempDir::new().unwrap();
    let items = [vec![exercise("a", json!({"part": part})), token()], others].concat();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    std::fs::write(folder.path().join("given.json"), list.to_string()).unwrap();
    let script = format!(r#"tenon render "$SUITE" --module {:?} -f given.json -o json"#, module(language));
    let ran = in_shared_cache(folder.path(), &script);
    assert!(!ran.stdout.contains(SECRET) && !ran.stderr.contains(SECRET), "{ran:?}");
    ran.stdout.parse::<Value>().unwrap_or_else(|_| panic!("{ran:?}"))[0].take()
}

/// Asserts that this part fails with these words in its message, and those in its output.
#[track_caller]
pub fn assert_fails(language: &str, part: &str, message: &str, output: &[&str]) {
    let run = render(language, part, Vec::new());
    let has = |field: &str, words: &str| run[field].as_str().is_some_and(|text| text.contains(words));
    assert!(run["outcome"] == "failed" && has("message", message), "{run:#}");
    assert!(output.iter().all(|words| has("output", words)), "{run:#}");
}

fn assert_conforms(language: &str) {
    let mut tenon = std::process::Command::new(tenon_binary());
    tenon.args(["test", "--real", "--module", &module(language)]).arg(suite());
    // The control plane's programs are installed below the same variable, so they are named instead.
    tenon.env("XDG_CACHE_HOME", tenon_binary().with_file_name("test-cache"));
    Ran::of(tenon.env("KUBEBUILDER_ASSETS", tenon_e2e::tools("kubernetes"))).says(0, &["17 passed, 0 failed"]);

    let many = (0..1500).map(|index| config_map(&format!("c{index}"), json!({"text": "x".repeat(2000)})));
    assert_eq!(render(language, "count", many.collect())["message"], "1500 3000000");
    if language != "rust" {
        let garbled = render(language, "garbled", Vec::new());
        assert!(["a\u{fffd}b", "a?b"].iter().any(|text| garbled["message"] == *text), "{garbled:#}");
        assert_eq!(render(language, "nothing", Vec::new())["reason"], "NoOutcome");
    }
}

#[test]
fn in_rust() {
    assert_conforms("rust");
}

#[test]
fn in_go() {
    assert_conforms("go");
}

#[test]
fn in_typescript() {
    assert_conforms("typescript");
}

#[test]
fn in_python() {
    assert_conforms("python");
}

#[test]
fn a_swap_to_another_language_changes_no_object_and_writes_nothing() {
    let service = Service::start(|seen, _| match seen.line.as_str() {
        "POST /apps" => reply(201, &[], json!({"id": 1, "token": "shown-once"})),
        "GET /apps?q=%C3%A9%26" => reply(200, &[], json!([{"id": 1, "name": "mine"}])),
        "GET /log?size=1" => reply(200, &[], json!({"name": "only"})),
        "GET /closed" if seen.headers["x-asker"] == "me" => reply(200, &["X-Entry: yes"], ""),
        "GET /orgs/a%20b" => reply(200, &[], json!({"name": "a b"})),
        _ => reply(400, &[], ""),
    });
    let modules = LANGUAGES.map(module);
    let world = World::alone(&[suite().join("crds")]);
    world.tenon(&["install"]).ok();
    world.kubectl(&["delete", "plugins", "--all"]).ok();
    let mut plugin = tenon_testkit::case::read_objects(&suite().join("plugin.yaml")).unwrap().remove(0);
    plugin["spec"]["endpoints"][0]["url"] = service.url().into();
    world.apply(plugin);
    world.add_namespace("vault");
    for object in ["so-far", "patched", "owner"].map(|name| config_map(name, json!({}))).into_iter().chain([token()]) {
        world.apply(object);
    }
    let host = world.start_host_with(&["--compile-timeout=5m"]);
    let push = |module: &str| world.tenon(&["push", "conformance", module, "--timeout=5m"]).ok();
    push(&modules[0]);
    let parts = ["read", "write", "draw", "http", "pages", "copy", "other"];
    for part in parts {
        world.apply(exercise(part, json!({"part": part, "text": "Zoë & <🦀>", "number": i64::MAX})));
    }
    world.wait("Exercise/copy", json!({"status": {"number": i64::MAX, "isChild": true}}));
    world.wait_event("Exercise/write", "Odd");
    world.wait("Plugin/conformance", json!({"status": {"objects": {"total": parts.len(), "ready": 5}}}));
    host.wait_idle(parts.len() as u64);

    // Each swap writes the Plugin's status, and creates an Event and a stored revision. Children are made by a patch.
    let is_about_an_object = |write: &String| !write.contains("conformance") && !write.starts_with("create ");
    let writes = || world.writes().into_iter().filter(is_about_an_object).collect::<Vec<_>>();
    let events = || parts.map(|part| world.events(&format!("Exercise/{part}")));
    let (before, events_before) = (writes(), events());
    for module in modules.iter().cycle().skip(1).take(LANGUAGES.len()) {
        let report: Value = world.tenon(&["diff", "conformance", module, "-o", "json"]).ok().parse().unwrap();
        let expected =
            json!({"objects": parts.len(), "creates": 0, "changes": 0, "deletes": 0, "failures": 0, "sends": 0});
        assert_eq!(report["summary"], expected, "{module}");
        let runs = host.runs();
        push(module);
        host.wait_idle(runs + parts.len() as u64);
        assert_eq!(writes()[before.len()..], [""; 0], "{module}");
    }
    assert_eq!(host.metric("tenon_swaps_total", &["Swapped"]), LANGUAGES.len() as f64);
    assert_eq!((service.seen("POST").len(), events()), (1, events_before));
}
