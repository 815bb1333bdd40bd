//! The chart and the plain manifests. There is no kubelet, so these tests run what a pod would.

use std::process::Command;

use tenon_core::json::{items, text};
use tenon_core::manifest;
use tenon_e2e::puppet::{self, config_map, with_metadata};
use tenon_e2e::{Host, Ran, Value, World, chart, helm, json, repository, tenon_binary};

const PLUGIN_CRD: &str = "CustomResourceDefinition/plugins.tenon.dev";
const COREDB_CRD: &str = "CustomResourceDefinition/coredbs.coredb.io";
const AUTHENTIK_CRD: &str = "CustomResourceDefinition/authentikconnections.homelab.mortenolsen.pro";
pub const RELEASE_JOB: &str = "Job/tenon-system/tenon-release";
const KUSTOMIZED: &str = "example.test/kustomized";
const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

pub fn template(values: Value, flags: &[&str]) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    Ran::of(helm().args(["template", "tenon"]).arg(chart()).arg("--values").arg(file.path()).args(flags))
}

pub fn of_kind(yaml: &str, kind: &str) -> Vec<Value> {
    manifest::objects(yaml).unwrap().into_iter().filter(|object| object["kind"] == kind).collect()
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

fn bundled_names() -> Vec<String> {
    let folders = std::fs::read_dir(repository().join("plugins")).unwrap().flatten();
    let plugins = folders.filter(|folder| folder.path().join("plugin.yaml").exists());
    let mut names: Vec<_> = plugins.map(|folder| folder.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub fn arguments(workload: &Value) -> Vec<&str> {
    items(&workload["spec"]["template"]["spec"]["containers"][0]["args"]).iter().map(text).collect()
}

/// Creates the pod that the workload's controller would.
fn admit(world: &World, workload: &Value, change: Value) -> Result<Value, String> {
    let metadata = json!({"name": name(workload), "namespace": world.host_namespace});
    let spec = tenon_core::json::merged(&workload["spec"]["template"]["spec"], &change);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    world.try_apply(pod).map_err(|error| error.to_string())
}

/// Gives `helm` with `kubectl kustomize` as its post-renderer, which is how Flux runs it.
fn helm_as_flux(world: &World) -> Command {
    let folder = world.folder.path().join("helm-plugins/kustomize");
    std::fs::create_dir_all(&folder).unwrap();
    let kustomization = json!({"resources": ["all.yaml"], "labels": [{"pairs": {KUSTOMIZED: "true"}}]});
    std::fs::write(folder.join("kustomization.yaml"), kustomization.to_string()).unwrap();
    std::fs::write(folder.join("render.sh"), r#"cat > "$1/all.yaml" && "$2" kustomize "$1""#).unwrap();
    let command = json!({"command": "sh", "args": [folder.join("render.sh"), folder, world.plane.kubectl]});
    let plugin = json!({
        "apiVersion": "v1", "type": "postrenderer/v1", "name": "kustomize", "version": "1.0.0",
        "runtime": "subprocess", "runtimeConfig": {"platformCommand": [command]},
    });
    std::fs::write(folder.join("plugin.yaml"), plugin.to_string()).unwrap();
    let mut helm = world.helm();
    helm.env("HELM_PLUGINS", folder.parent().unwrap());
    helm.args(["upgrade", "--install", "tenon", "--post-renderer=kustomize"]).arg(chart());
    helm
}

/// Gives a CRD another schema, as its own project's installer would.
fn rewrite(world: &World, file: &str, manager: &str) {
    let mut crd = manifest::objects(&std::fs::read_to_string(repository().join(file)).unwrap()).unwrap().remove(0);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "theirs".into();
    let target = world.target(&format!("CustomResourceDefinition/{}", name(&crd)));
    world.write_as(manager, target, tenon_core::k8s::write::Verb::Apply(crd)).unwrap();
}

fn description(world: &World, crd: &str) -> Value {
    world.get(crd)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"].take()
}

#[test]
fn the_generated_files_are_fresh_and_the_chart_has_the_binarys_version() {
    let mut generate = Command::new("python3");
    generate.current_dir(repository()).env("PYTHONPATH", "tools/cluster");
    Ran::of(generate.args(["tools/generate.py", "--check"])).ok();
    Ran::of(helm().args(["lint", "--strict"]).arg(chart())).ok();
    let versions = ["version", "appVersion"].map(|field| format!("{field}: {}\n", env!("CARGO_PKG_VERSION")));
    Ran::of(helm().args(["show", "chart"]).arg(chart())).says(0, &[&versions[0], &versions[1]]);
}

#[test]
fn each_plugins_role_is_what_tenon_rbac_derives() {
    let kinds = ["NetworkPolicy", "Gateway", "Ingress", "Box", "Endpoints"];
    let own = json!({
        "reconciles": [{"apiVersion": "v1", "kind": "Pod", "status": true}, {"apiVersion": "tenon.dev/v1", "kind": "Plugin"}],
        "grants": kinds.map(|kind| json!({"apiGroup": "example.com", "kind": kind, "access": "patch"})),
    });
    let extra = json!([{"kind": "Secret", "access": "read"}, {"kind": "Pod", "access": "write"}]);
    let values = json!({
        "plugins": {"authentik-secret": {"extraGrants": extra}},
        "extraPlugins": {"zoo": {"spec": own, "extraGrants": extra}},
    });
    let rendered = template(values, &[]).ok();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rendered.yaml");
    std::fs::write(&file, &rendered).unwrap();
    let derived = of_kind(&Ran::of(Command::new(tenon_binary()).arg("rbac").arg(file)).ok(), "ClusterRole");
    let roles = of_kind(&rendered, "ClusterRole");
    assert_eq!((derived.len(), roles.len()), (bundled_names().len() + 1, derived.len() + 2));
    for expected in &derived {
        let role = roles.iter().find(|role| name(role) == name(expected)).unwrap();
        assert_eq!(role["rules"], expected["rules"], "{}", name(role));
        assert!(tenon_testkit::matching::matches(&expected["metadata"], &role["metadata"]));
    }
    let widened = roles.iter().find(|role| name(role) == "tenon-plugin-authentik-secret").unwrap();
    assert_eq!(widened["rules"][0]["resources"], json!(["pods"]));
    assert!(!json!([roles, of_kind(&rendered, "Role")]).to_string().contains('*'));
}

#[test]
fn a_plugins_endpoints_pass_through_and_the_host_may_get_their_secrets() {
    let plugin = tenon_testkit::case::read_objects(&tenon_e2e::repository().join("examples/vault/plugin.yaml"));
    let spec = &plugin.unwrap()[0]["spec"];
    let rendered = template(json!({"extraPlugins": {"vault": {"spec": spec}}}), &[]).ok();
    let plugins = of_kind(&rendered, "Plugin");
    assert_eq!(plugins.iter().find(|plugin| name(plugin) == "vault").unwrap()["spec"]["endpoints"], spec["endpoints"]);
    let rule = json!({"resources": ["secrets"], "verbs": ["get"], "resourceNames": null});
    let expected = json!({"$contains": {"rules": {"$contains": rule}}});
    assert!(tenon_testkit::matching::matches(&expected, &of_kind(&rendered, "Role").into()));
}

#[test]
fn mistaken_values_are_refused_with_what_to_do() {
    let grant = |grant: Value| json!({"plugins": {"ingress-tcp": {"extraGrants": [grant]}}});
    for (values, words) in [
        (json!({"replica": 3}), "replica"),
        (json!({"leaseDuration": "2h"}), "leaseDuration"),
        (json!({"plugins": {"ingres-tcp": {}}}), "put it under extraPlugins"),
        (json!({"plugins": {"ingress-tcp": {"shard": "a"}}}), "add shards.a"),
        (json!({"extraPlugins": {"mine": {}}}), "spec"),
        (grant(json!({"kind": "*", "access": "read"})), "does not match pattern"),
        (grant(json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "access": "write"})), "access: read"),
        (json!({"plugins": {"ingress-tcp": {"namespaced": true}}}), "give it namespaces"),
    ] {
        template(values, &[]).says(1, &[words]);
    }
}

#[test]
fn the_chart_can_be_a_dependency_with_a_condition() {
    let parent = tempfile::tempdir().unwrap();
    std::fs::create_dir(parent.path().join("charts")).unwrap();
    Ran::of(Command::new("cp").arg("-r").arg(chart()).arg(parent.path().join("charts/tenon"))).ok();
    let dependency = json!({"name": "tenon", "version": "*", "alias": "operator", "condition": "operator.enabled"});
    let description = json!({"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]});
    std::fs::write(parent.path().join("Chart.yaml"), description.to_string()).unwrap();
    for (enabled, expected) in [(true, vec![json!(3)]), (false, vec![])] {
        let values = format!("--set=operator.enabled={enabled},operator.replicas=3,global.team=a");
        let rendered = Ran::of(helm().args(["template", "platform", &values]).arg(parent.path())).ok();
        let hosts = of_kind(&rendered, "Deployment");
        assert_eq!(hosts.iter().map(|host| host["spec"]["replicas"].clone()).collect::<Vec<_>>(), expected);
    }
}

/// There is no kubelet to run the Job.
pub fn finish_release_job(world: &World, job: &Value) {
    let now = &job["metadata"]["creationTimestamp"];
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    world.patch_status(
        RELEASE_JOB,
        json!({"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}),
    );
}

#[test]
fn the_pod_answers_its_probes_in_each_ip_family_and_extra_args_override_the_charts() {
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = json!({
        "current-context": "a",
        "clusters": [{"name": "a", "cluster": {"server": "http://127.0.0.1:6443"}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
    });
    std::fs::write(folder.path().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    let own_cache = format!("--cache-dir={}/cache", folder.path().display());
    for (ipv6, extra, expected) in [
        ("on", vec![], "127.0.0.1 ::1"),
        ("off", vec![], "127.0.0.1"),
        ("absent", vec![], "127.0.0.1"),
        ("on", vec!["--listen", "0.0.0.0:9090", "--log-level=debug"], "127.0.0.1"),
    ] {
        let extra = [vec![own_cache.as_str()], extra].concat();
        let host = of_kind(&template(json!({"extraArgs": extra}), &[]).ok(), "Deployment").remove(0);
        let port = &host["spec"]["template"]["spec"]["containers"][0]["ports"][0]["containerPort"];
        let mut pod = Command::new("unshare");
        pod.args(["--map-root-user", "--net", "python3"]).arg(repository().join("host/e2e/probe_pod.py"));
        pod.args([ipv6, &port.to_string()]).arg(tenon_binary()).args(arguments(&host));
        let ran = Ran::of(pod.env("KUBECONFIG", folder.path().join("kubeconfig")));
        assert_eq!(ran.stdout.trim(), expected, "IPv6 {ipv6}, {extra:?}: {}", ran.stderr);
    }
}

#[test]
fn the_compilers_cap_follows_the_containers_memory_limit() {
    let deployment = of_kind(&template(json!({}), &[]).ok(), "Deployment").remove(0);
    let variable = &deployment["spec"]["template"]["spec"]["containers"][0]["env"][0];
    assert_eq!(variable["valueFrom"], json!({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1"}}));

    let world = World::shared();
    world.add_puppet_plugin(&world.name, json!({"limits": {"memory": "4Mi"}}));
    let mut command = world.tenon_as(&world.host_kubeconfig());
    command.args(["run", "--shard", &world.name, "--cache-dir"]).arg(world.folder.path().join("empty"));
    command.env(text(&variable["name"]), (12 << 20).to_string());
    let host = Host::start(command);
    assert!(world.wait_reason(&world.plugin(), "InvalidModule").contains("4 MiB of memory"));
    assert!(host.log().contains("raise the limit"));
}

/// This is how Argo CD renders a chart.
#[test]
fn with_no_lookup_a_served_kinds_crd_and_every_hook_are_left_out() {
    assert!(!template(json!({}), &[]).ok().contains("name: coredbs.coredb.io"), "it knows of no cluster");
    assert!(template(json!({}), &["--api-versions=v1/ConfigMap"]).ok().contains("name: coredbs.coredb.io"));
    let rendered = template(json!({}), &["--api-versions=v1/ConfigMap,coredb.io/v2/CoreDB"]).ok();
    assert!(!rendered.contains("name: coredbs.coredb.io") && !rendered.contains("helm.sh/hook"));
}

#[test]
fn the_chart_installs_on_an_empty_cluster_and_upgrades_its_own_crds_and_no_one_elses() {
    let world = World::alone(&[]);
    let older = world.folder.path().join("older");
    Ran::of(Command::new("cp").arg("-r").arg(chart()).arg(&older)).ok();
    for (file, new, old) in [
        ("crds/tenon.dev_plugins.yaml", " suspend:", " sleep:"),
        ("bundled/crds/homelab.mortenolsen.pro_authentikconnections.yaml", " singular: authentik", " singular: old"),
    ] {
        let current = std::fs::read_to_string(older.join(file)).unwrap();
        assert!(current.contains(new));
        std::fs::write(older.join(file), current.replace(new, old)).unwrap();
    }
    world.install_chart_from(&older, &[]);
    assert_eq!(world.list("Plugin", "").iter().map(name).collect::<Vec<_>>(), bundled_names());
    let host = world.start_host();
    for plugin in bundled_names() {
        world.wait_reason(&format!("Plugin/{plugin}"), "Running");
    }

    // Helm keeps the labels and annotations of this release on it, since they are not the other project's to remove.
    rewrite(&world, "crds/coredb.io_coredbs.yaml", "their-installer");
    let uid = world.get(PLUGIN_CRD)["metadata"]["uid"].take();
    let plugins = json!({
        "config-watcher": {"enabled": false},
        "flagd-proxy": {"spec": {"suspend": true}},
        "ingress-tcp": {"shard": "databases", "config": {"baseDomain": "db.example.test"}},
    });
    let values = json!({"plugins": plugins, "shards": {"databases": {"replicas": 1}}});
    let values = world.file("values.yaml", values.to_string());
    Ran::of(world.helm().args(["upgrade", "tenon"]).arg(chart()).arg("--values").arg(values)).ok();
    assert_eq!(world.get(PLUGIN_CRD)["metadata"]["uid"], uid);
    // A new schema comes with a new image, and so with new pods.
    drop(host);
    let _host = world.start_host();
    world.wait_reason("Plugin/flagd-proxy", "Suspended");
    assert_eq!(world.get(AUTHENTIK_CRD)["spec"]["names"]["singular"], "authentikconnection");
    assert_eq!(description(&world, COREDB_CRD), "theirs");
    ["Plugin/config-watcher", "ClusterRole/tenon-plugin-config-watcher"]
        .into_iter()
        .for_each(|gone| world.wait_absent(gone));

    let deployment = world.wait("Deployment/tenon-system/tenon-databases", json!({"spec": {"replicas": 1}}));
    let is_portable =
        |flag: &&str| !["run", "--listen", "--cache-dir", "--log"].iter().any(|own| flag.starts_with(own));
    let _shard = world.start_host_with(&arguments(&deployment).into_iter().filter(is_portable).collect::<Vec<_>>());
    let spec = json!({"config": {"baseDomain": "db.example.test"}});
    world.wait("Plugin/ingress-tcp", json!({"spec": spec, "status": {"lease": "tenon-databases"}}));
    world.wait_condition("Plugin/ingress-tcp", "UpToDate", "Current");

    let with_finalizer =
        json!({"finalizers": ["a.test/hold"], "annotations": {"tenon.dev/held-kinds": "CoreDB.coredb.io"}});
    world.patch("Plugin/ingress-tcp", json!({"metadata": with_finalizer}));
    let upgrade = |flag| Ran::of(world.helm().args(["upgrade", "tenon", "--reset-values", flag]).arg(chart()));
    upgrade("--set=plugins.ingress-tcp.enabled=false").says(1, &["shards.databases in a later upgrade"]);
    world.delete("Plugin/ingress-tcp");
    upgrade("--set=plugins.ingress-tcp.enabled=true").says(1, &["still being deleted"]);
}

#[test]
fn as_flux_installs_it_the_pods_are_restricted_and_uninstalling_deletes_no_users_object_and_strands_no_finalizer() {
    let world = World::alone(&[repository().join("host/e2e/crds")]);
    // Under Helm's own name as the field manager, an apply would overwrite it with no conflict.
    rewrite(&world, "crds/coredb.io_coredbs.yaml", "helm");
    let metadata = json!({"name": world.host_namespace, "labels": {ENFORCE: "restricted"}});
    world.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    world.add_namespace("far");
    let grants = json!([{"kind": "ConfigMap", "access": "write", "namespaces": ["far"]}]);
    let spec = json!({"reconciles": [world.reconciles("Puppet")], "grants": grants});
    let with_puppet = format!("--set-json=extraPlugins.puppet.spec={spec}");
    let upgrade = |flag: &str| {
        Ran::of(helm_as_flux(&world).arg(flag)).ok();
        world.use_chart_account();
    };
    upgrade(&with_puppet);
    assert_eq!(description(&world, COREDB_CRD), "theirs");

    let deployment = world.wait("Deployment/tenon-system/tenon", json!({"spec": {"replicas": 2}}));
    let refusal = admit(&world, &deployment, json!({"securityContext": null})).unwrap_err();
    assert!(refusal.contains("restricted"), "{refusal}");
    admit(&world, &deployment, json!({})).unwrap();

    world.store_module("puppet", &puppet::module(0));
    let host = world.start_host();
    let child = with_metadata(config_map("child", json!({})), json!({"namespace": "far"}));
    world.play("a", json!([["apply", child]]), "Reconciled");
    let with_finalizer = json!({"metadata": {"finalizers": ["tenon.dev/puppet"]}});
    world.wait("Puppet/a", with_finalizer.clone());

    // With no host running, the plugin's role is surely gone before anything is released.
    drop(host);
    upgrade("--reset-values");
    world.wait_absent("ClusterRole/tenon-plugin-puppet");
    let _host = world.start_host();
    world.wait_absent("Plugin/puppet");
    assert_eq!(world.get("Puppet/a")["metadata"]["finalizers"], Value::Null);
    upgrade(&with_puppet);
    world.wait_absent("ClusterRole/tenon-releasing");
    world.wait("Puppet/a", with_finalizer);
    world.apply_file("plugins/authentik-secret/examples/connection.yaml");
    world.wait_ready("AuthentikConnection/main");

    let unpermitted = json!({"reconciles": [{"apiVersion": "v1", "kind": "ResourceQuota"}]});
    world.apply(
        json!({"apiVersion": "tenon.dev/v1", "kind": "Plugin", "metadata": {"name": "aaa"}, "spec": unpermitted}),
    );

    std::thread::scope(|scope| {
        // With --wait, as Flux does it, a Plugin with a finalizer would fail the uninstall.
        let uninstall = scope.spawn(|| Ran::of(world.helm().args(["uninstall", "tenon", "--wait", "--timeout=90s"])));
        let job = world.wait(RELEASE_JOB, json!({"metadata": {"labels": {KUSTOMIZED: "true"}}}));
        admit(&world, &job, json!({})).unwrap();
        world.use_chart_account();
        let account = text(&job["spec"]["template"]["spec"]["serviceAccountName"]);
        let kubeconfig = world.file("release", world.kubeconfig_of(&world.host_namespace, account));
        Ran::of(world.tenon_as(&kubeconfig).args(arguments(&job))).says(0, &["aaa is skipped", "/a: released"]);
        assert_eq!((world.find("ClusterRoleBinding/tenon"), world.find("ClusterRole/tenon")), (None, None));
        finish_release_job(&world, &job);
        uninstall.join().unwrap().ok();
    });
    for kept in [
        "Puppet/a",
        "ConfigMap/far/child",
        "AuthentikConnection/main",
        "Secret/main-authentik-server",
        AUTHENTIK_CRD,
        PLUGIN_CRD,
    ] {
        let metadata = world.get(kept)["metadata"].take();
        assert!(metadata["finalizers"].is_null() && metadata["deletionTimestamp"].is_null(), "{kept}: {metadata}");
    }
    let kinds = "plugins,clusterroles,clusterrolebindings,serviceaccounts,deployments,jobs";
    assert_eq!(world.kubectl(&["get", kinds, "-A", "-l", "app.kubernetes.io/name=tenon", "-o", "name"]).ok(), "");

    world.install_chart(&[]);
}

#[test]
fn the_plain_manifests_install_a_host_that_a_missing_permission_holds_up_only_until_it_is_added() {
    let world = World::alone(&[]);
    let kubectl = |command: &[&str], path: &str| {
        let file = repository().join("deploy").join(path);
        world.kubectl(&[command, &["-n", "tenon-system", "-f", &file.to_string_lossy()]].concat()).ok()
    };
    kubectl(&["apply", "--server-side"], "chart/crds");
    kubectl(&["create"], "chart/bundled/crds");
    kubectl(&["wait", "--for=condition=Established"], "chart/crds");
    kubectl(&["apply", "--server-side"], "tenon.yaml");
    world.delete("ClusterRole/tenon-plugin-authentik-secret");
    world.use_chart_account();
    let host = world.start_host();
    world.apply_file("plugins/authentik-secret/examples/connection.yaml");
    assert!(world.wait_reason("Plugin/authentik-secret", "ReadFailed").contains("authentikconnections"));
    kubectl(&["apply", "--server-side"], "tenon.yaml");
    world.wait_ready("AuthentikConnection/main");

    drop(host);
    world.tenon(&["release", "--all"]).ok();
    kubectl(&["delete", "-l", "app.kubernetes.io/name=tenon"], "tenon.yaml");
    assert_eq!(world.list("Plugin", ""), [Value::Null; 0]);
    for kept in ["Namespace/tenon-system", "AuthentikConnection/main", "Secret/main-authentik-server"] {
        assert_eq!(world.get(kept)["metadata"]["deletionTimestamp"], Value::Null, "{kept}");
    }
}
