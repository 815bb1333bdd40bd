//! `tenon inspect`, `add` and `remove`, with packages in files.

use tenon_core::json::{items, merged};
use tenon_core::package::SECTION;
use tenon_core::{hash, manifest};
use tenon_e2e::{Ran, Value, World, json, puppet, repository};
use tenon_sandbox::Wasm;

use super::{add, empty_cluster, package, package_of, puppet_crd, written};

fn may(world: &World, verb: &str, resource: &str) -> bool {
    let rules = world.get("ClusterRole/tenon-plugin-toy")["rules"].take();
    items(&rules).iter().any(|rule| rule["resources"][0] == resource && items(&rule["verbs"]).contains(&json!(verb)))
}

#[test]
fn a_package_takes_an_empty_cluster_to_a_ready_plugin_which_is_upgraded_and_removed() {
    let (world, _host) = empty_cluster(&[]);
    let finalizing = json!([{"apiVersion": puppet::API_VERSION, "kind": "Puppet", "status": true, "finalize": true}]);
    let grants = json!([puppet::write("", "ConfigMap"), {"kind": "Secret", "access": "read"}]);
    let first = package(&world, 1, json!({"reconciles": finalizing, "grants": grants, "config": {"a": 1}}));
    let digest = hash::digest(&std::fs::read(&first).unwrap());
    let risk = "read any Secret in the reconciled object's namespace  [RISKY: sees Secrets]";
    world.tenon(&["inspect", &first]).says(0, &["1.2.3", &digest, "puppets.test.tenon.dev", risk]);
    let report: Value = world.tenon(&["inspect", &first, "-ojson"]).ok().parse().unwrap();
    assert_eq!((&report["digest"], &report["rights"][2]["risks"]), (&json!(digest), &json!(["sees Secrets"])));

    world.tenon(&["add", &first]).says(2, &["--yes", risk]);
    assert!(!written(&world).contains("toy") && !written(&world).contains("puppets"));
    add(&world, &first, json!({"config": {"b": 2}}), &[]).says(0, &["The new Plugin toy may", "toy runs revision"]);
    world.play("a", json!([puppet::child("child")]), "Reconciled");
    let before = written(&world);
    add(&world, &first, json!({}), &[]).says(0, &["stay as they are"]);
    assert_eq!(written(&world), before);

    let grants = json!([puppet::write("", "ConfigMap"), {"kind": "Service", "access": "read"}]);
    let spec = json!({"reconciles": finalizing, "grants": grants, "config": {"c": 3}, "rollout": {"maxDeletes": 99}});
    let second = package_of(&world, &puppet::large(2, 1), &puppet_crd(), spec);
    add(&world, &second, json!({}), &[])
        .says(0, &["It replaces the module", "+ read any Service", "- read any Secret", "runs revision"]);
    let spec = world.get("Plugin/toy")["spec"].take();
    assert_eq!((&spec["config"], &spec["rollout"]), (&json!({"a": 1, "b": 2}), &Value::Null));
    assert!(may(&world, "list", "services") && !may(&world, "list", "secrets"));

    world
        .tenon(&["remove", "toy"])
        .says(0, &["Plugin toy: deleted", "plugin-toy: deleted", "tenon-plugin-toy: deleted"]);
    assert_eq!(world.get("Puppet/a")["metadata"]["finalizers"], Value::Null);
    assert!(world.find("ConfigMap/child").is_some());
    tenon_e2e::eventually_equals(|| written(&world).contains("toy"), false);
    world.tenon(&["remove", "toy"]).says(2, &["there is no Plugin toy"]);
}

#[test]
fn an_add_that_was_cut_off_after_any_write_is_finished_by_the_next() {
    let (world, _host) = empty_cluster(&[]);
    let endpoint = json!({"name": "api", "url": "https://theirs.example", "auth": {"type": "bearer", "secret": "admin"}, "read": ["GET /a"]});
    let file = package(&world, 1, json!({"endpoints": [endpoint]}));
    add(&world, &file, json!({}), &[]).says(2, &["the endpoint \"api\" needs an address"]);
    let spec = json!({"spec": {"endpoints": [{"name": "api", "url": "http://127.0.0.1:1", "auth": {"type": "bearer", "secret": "ours"}}]}});
    let printed =
        add(&world, &file, spec.clone(), &["--dry-run"]).says(0, &["at http://127.0.0.1:1 with the Secret ours"]);
    assert!(!written(&world).contains("toy"));
    let objects = manifest::objects(&printed).unwrap();
    let kinds: Vec<_> = objects.iter().map(|object| object["kind"].clone()).collect();
    assert_eq!(kinds, ["CustomResourceDefinition", "ClusterRole", "Role", "RoleBinding", "Plugin", "ConfigMap"]);
    assert_eq!(objects[4]["spec"]["endpoints"][0]["read"], json!(["GET /a"]));

    for done in 1..=objects.len() {
        objects[..done].iter().for_each(|object| drop(world.apply(object.clone())));
        add(&world, &file, spec.clone(), &[]).says(0, &["toy runs revision"]);
        world.tenon(&["remove", "toy"]).says(0, &["Role tenon-system/tenon-endpoints-toy: deleted"]);
    }
}

#[test]
fn what_cannot_be_trusted_or_would_lose_data_is_refused_before_any_write() {
    let (world, _host) = empty_cluster(&[]);
    let with_schema = |schema: Value| {
        let mut crd = puppet_crd();
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
        crd
    };
    let extra = json!({"extra": {"type": "string"}});
    let wider =
        with_schema(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": extra}));
    add(&world, &package(&world, 1, json!({})), json!({}), &[]).ok();
    let sound = package_of(&world, &puppet::module(1), &wider, json!({}));
    add(&world, &sound, json!({}), &[]).ok();
    let before = written(&world);

    let sound = Wasm::read(sound.as_ref()).unwrap();
    let described: Value = serde_json::from_slice(sound.custom_sections(SECTION).unwrap()[0]).unwrap();
    let describing =
        |content: &[u8]| Wasm::unpack(&puppet::module(2)).unwrap().with_custom_section(SECTION, content).bytes;
    let changed = |patch: Value| describing(merged(&described, &patch).to_string().as_bytes());
    let granting = |grant: Value| changed(json!({"plugin": {"spec": {"grants": [grant]}}}));
    let mut renamed = wider.clone();
    renamed["spec"]["versions"][0]["name"] = "v2".into();
    for (module, words) in [
        (puppet::module(2), "lacks its Plugin object and its CRDs"),
        (describing(b"{\"format\": 1,"), "damaged"),
        (sound.bytes[..sound.bytes.len() - 9].to_vec(), "damaged"),
        (describing(&vec![b' '; 5 << 20]), "larger than 4"),
        (sound.clone().with_custom_section(SECTION, b"{}").bytes, "more than one"),
        (granting(puppet::write("rbac.authorization.k8s.io", "ClusterRole")), "no plugin may write ClusterRole"),
        (granting(json!({"kind": "Pod", "access": "read", "\u{1b}[2J": 1})), r"\u{1b}[2J"),
        (granting(json!({"kind": "Secrets", "access": "read"})), "Kubernetes has no kind Secrets"),
        (granting(json!({"kind": "Pod", "access": "read", "namespaces": ["\u{1b}[2J"]})), "nothing was written"),
        (
            changed(json!({"crds": [with_schema(json!({"type": "object", "properties": extra}))]})),
            "drops the field .* of v1",
        ),
        (changed(json!({"crds": [renamed]})), "drops the version v1"),
    ] {
        let ran = add(&world, world.file("bad.wasm", module).to_str().unwrap(), json!({}), &[]);
        assert!(!ran.stderr.contains('\u{1b}'), "{}", ran.stderr);
        ran.says(2, &[words]);
    }
    let mistyped = json!({"reconciles": [{"apiVersion": puppet::API_VERSION, "kind": "Pupet"}]});
    let file = world.file("sound.wasm", &sound.bytes);
    let file = file.to_str().unwrap();
    add(&world, file, mistyped, &[]).says(2, &["neither the cluster nor the package defines"]);
    add(&world, file, json!({}), &["--name=b", "--host-namespace=absent"]).says(2, &["has no Namespace absent"]);
    add(&world, "./absent.wasm", json!({}), &[]).says(2, &["there is no file"]);
    assert_eq!(written(&world), before);

    let elsewhere =
        json!({"reconciles": [{"apiVersion": puppet::API_VERSION, "kind": "Puppet", "labelSelector": "a=b"}]});
    add(&world, &package(&world, 2, json!({})), elsewhere, &["--name=other"])
        .says(0, &["will be left as it is", "other runs"]);
    assert_eq!(
        world.get("CustomResourceDefinition/puppets.test.tenon.dev")["spec"]["versions"],
        wider["spec"]["versions"]
    );
}

#[test]
fn each_bundled_plugin_makes_a_package_that_is_added() {
    let (world, _host) = empty_cluster(&[]);
    let mut make = world.shell(r#"make --directory "$CHECKOUT" packages PACKAGER=tenon DIST="$PWD" MODULES="$(dirname "$(command -v tenon)")/../plugins""#);
    Ran::of(make.env("CHECKOUT", repository())).ok();
    for name in ["auth-module", "authentik-secret", "config-watcher", "flagd-proxy", "ingress-tcp"] {
        let file = world.folder.path().join(format!("{name}-{}.wasm", env!("CARGO_PKG_VERSION")));
        let ran = add(&world, file.to_str().unwrap(), json!({}), &[]);
        ran.says(0, &[&format!("{name} {}", env!("CARGO_PKG_VERSION")), &format!("{name} runs revision")]);
    }
}
