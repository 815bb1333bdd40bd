//! config-watcher: the target always holds the last good bytes, and its reader rolls once for each real change.

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_e2e::{Value, World, json};

const WATCH: &str = "ConfigWatch/web";
const SOURCE: &str = "Secret/web-config";
const TARGET: &str = "Secret/web-active";
const READER: &str = "Deployment/web";
const HEADER: &str = "apiVersion: web.fluxcd.controlplane.io/v1\nkind: Config\n";

fn config(spec: &str) -> String {
    format!("{HEADER}spec:\n  {spec}\n")
}

/// Creates or changes the source, and gives its resourceVersion.
fn save(world: &World, text: &str) -> Value {
    let data = json!({"config.yaml": BASE64_STANDARD.encode(text)});
    let source =
        world.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web-config"}, "data": data}));
    source["metadata"]["resourceVersion"].clone()
}

#[track_caller]
fn wait_refusal(world: &World, words: &str) {
    let ready = json!({"type": "Ready", "reason": "InvalidConfig", "message": {"$contains": words}});
    world.wait(WATCH, json!({"status": {"conditions": [ready]}}));
}

#[track_caller]
fn assert_published(world: &World, text: &str, version: &Value, rolls: u64) {
    world.wait(WATCH, json!({"status": {"version": version}}));
    let target = world.get(TARGET);
    assert_eq!(target["stringData"]["config.yaml"], text);
    assert_eq!(target["metadata"]["annotations"]["config.tenon.dev/version"], *version);
    assert_eq!(world.get(READER)["metadata"]["generation"], 1 + rolls);
}

fn wait_counted(world: &World, ready: u64) {
    world.wait("Plugin/config-watcher", json!({"status": {"objects": {"total": 1, "ready": ready}}}));
}

#[test]
fn good_bad_empty_deleted_and_good_again_with_restarts_between() {
    let world = World::alone(&[]);
    world.install_chart(&[]);
    let host = world.start_host();
    world.apply_file("plugins/config-watcher/examples/watch.yaml");
    world.wait_ready(WATCH);
    let (first, version) =
        (config("baseURL: https://flux.example.test"), world.get(SOURCE)["metadata"]["resourceVersion"].clone());
    assert_published(&world, &first, &version, 1);
    world.kubectl(&["get", "configwatch"]).says(0, &["SOURCE", "web-config", "TARGET", "web-active"]);

    save(&world, &config("{insecure: hunter2, typo: hunter2}"));
    wait_refusal(&world, ".spec.typo is not a known key; .spec.insecure must be true or false");
    world.wait_event(WATCH, "InvalidConfig");
    wait_counted(&world, 0);
    assert!(!host.log().contains("hunter2"), "{}", host.log());
    let host = world.assert_restart_writes_nothing(host, 1);
    assert_published(&world, &first, &version, 1);

    save(&world, "");
    world.wait_event(WATCH, "KeyMissing");
    assert_published(&world, &first, &version, 1);
    world.delete(SOURCE);
    world.wait_event(WATCH, "SourceMissing");
    assert_published(&world, &first, &version, 1);

    let as_on_windows = |text: &str| format!("\u{feff}# saved on Windows\n{text}").replace('\n', "\r\n");
    save(&world, &as_on_windows(&first));
    world.wait_event(WATCH, "Reconciled");
    assert_published(&world, &first, &version, 1);
    assert_eq!(world.event_reasons(WATCH), ["InvalidConfig", "KeyMissing", "SourceMissing", "Reconciled"]);
    assert!(!world.events(WATCH).concat().contains("hunter2"));

    let second = as_on_windows(&config("insecure: true"));
    let version = save(&world, &second);
    assert_published(&world, &second, &version, 2);
    world.wait(TARGET, json!({"stringData": {"resolved.json": {"$contains": r#""insecure":true"#}}}));
    wait_counted(&world, 1);
    let mut host = world.assert_restart_writes_nothing(host, 1);

    host.wait_idle(1);
    assert!(host.terminate().success());
    save(&world, &config("search: {cached: true}"));
    let version = save(&world, &first);
    let _host = world.start_host();
    assert_published(&world, &first, &version, 3);
}

/// A slow parse would end as `TimedOut` under these limits, and a greedy one as `OutOfMemory`.
#[test]
fn an_existing_secret_is_watched_as_it_is_and_bombs_are_refused_within_the_default_limits() {
    let world = World::alone(&[]);
    world.install_chart(&[]);
    world.patch("Plugin/config-watcher", json!({"spec": {"limits": {"timeout": "2s", "memory": "64Mi"}}}));
    world.apply_file("plugins/config-watcher/examples/watch.yaml");
    let source = world.get(SOURCE);
    let _host = world.start_host();
    world.wait_ready(WATCH);
    assert_eq!(world.get(SOURCE), source);
    let target = world.get(TARGET);

    let level = |level: usize| format!("a{}: &a{} [{}]\n", level + 1, level + 1, format!("*a{level}, ").repeat(9));
    let laughs = format!("a0: &a0 x\n{}", (0..12).map(level).collect::<String>());
    let copies = format!("a: &a {}\nb: [{}]", "x".repeat(400_000), "*a, ".repeat(40_000));
    let oauth2 = |name: String| config(&format!("authentication: {{oauth2: {{profile: {{name: '{name}'}}}}}}"));
    let long = format!(
        "baseURL: https://flux.example.test\n  authentication: {{type: Anonymous, anonymous: {{username: {}}}}}",
        "x".repeat(600_000)
    );
    // No two neighbours get the same words, so each wait is for its own answer.
    // Where the format changes, both texts are bad in both formats, whichever change the host sees first.
    for (format, text, words) in [
        ("FluxWeb", oauth2("(".repeat(100_000)), "profile.name is nested too deeply"),
        ("FluxWeb", oauth2("a+".repeat(100_000)), "more than 500 operators"),
        ("FluxWeb", config(&long), "over 1 MiB"),
        ("FluxWeb", (0..1_000).map(|key| format!("key{key}: 1\n")).collect(), " more. Secret web-active keeps"),
        ("FluxWeb", "[".repeat(500_000), "nested too deeply"),
        ("FluxWeb", laughs, "aliases expand too far"),
        ("YAML", "- ".repeat(400_000), "nested too deeply"),
        ("YAML", copies, "aliases expand too far"),
        ("JSON", "[".repeat(500_000), "recursion limit"),
    ] {
        save(&world, &text);
        world.patch(WATCH, json!({"spec": {"format": format}}));
        world.wait_reason(WATCH, "InvalidConfig");
        wait_refusal(&world, words);
    }
    assert_eq!(world.get(TARGET), target);
    assert_eq!(world.get(READER)["metadata"]["generation"], 2);
}
