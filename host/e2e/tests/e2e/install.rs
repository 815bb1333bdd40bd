//! `tenon install` with a choice of plugins, and as a dry run.

use tenon_core::json::text;
use tenon_e2e::{Value, World};

#[test]
fn install_adds_only_the_chosen_plugins_and_a_dry_run_foretells_it_and_changes_nothing() {
    let world = World::alone(&[]);
    let names = |kind: &str| -> Vec<String> {
        world.list(kind, "").iter().map(|object| text(&object["metadata"]["name"]).into()).collect()
    };
    let state = || (world.list("CustomResourceDefinition", ""), world.find("Namespace/tenon-system"));
    let install = |plugins: &str| {
        let before = state();
        let foretold = world.tenon(&["install", plugins, "--dry-run"]).ok();
        assert_eq!(state(), before);
        let done = world.tenon(&["install", plugins]).ok();
        assert_eq!(foretold.replace(" (dry run)", "") + "Start the host with: tenon run\n", done);
        done
    };
    for mistaken in ["--plugins=ingres-tcp", "--plugins=none,ingress-tcp", "--plugins="] {
        world.tenon(&["install", mistaken]).says(2, &["is not a bundled plugin", "config-watcher,flagd-proxy"]);
    }
    world.tenon(&["install", "--dry-run"]).says(0, &["Plugin auth-module: created (dry run)", "stacks.formance.com"]);
    assert_eq!(state(), (vec![], None));

    install("--plugins=none");
    assert_eq!(names("CustomResourceDefinition"), ["plugins.tenon.dev"]);
    assert_eq!(world.list("Plugin", ""), [Value::Null; 0]);

    let outdate = r#"[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"}]"#;
    world.kubectl(&["patch", "crd", "plugins.tenon.dev", "--type=json", "-p", outdate]).ok();
    assert!(install("--plugins=ingress-tcp,config-watcher").contains("plugins.tenon.dev: upgraded"));
    assert_eq!(names("Plugin"), ["config-watcher", "ingress-tcp"]);
    let crds = ["configwatches.config.tenon.dev", "coredbs.coredb.io", "plugins.tenon.dev"];
    assert_eq!(names("CustomResourceDefinition"), crds);

    assert!(install("--plugins=none").contains("plugins.tenon.dev: unchanged"));
    assert_eq!(names("Plugin").len(), 2, "a shorter list removes nothing");
}
