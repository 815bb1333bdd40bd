//! auth-module against a real API server, PostgreSQL and openssl. The tests play the kubelet.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use tenon_core::json::{items, merged, text};
use tenon_e2e::{Host, Postgres, Ran, Value, World, eventually, json, repository, tools, upstream_crds};
use tenon_testkit::case::read_objects;

const EXAMPLE: &str = "plugins/auth-module/examples/stack.yaml";
const AUTH: &str = "Auth/shop";
const CLIENT_SECRET: &str = "Secret/shop/auth-client-shop-backend";
const DATABASE: &str = "Database/shop-auth";
const DEPLOYMENT: &str = "Deployment/shop/auth";
const ENTRY: &str = "GatewayHTTPAPI/shop-auth";
const KEY: &str = "Secret/shop/auth-signing-key";
const PASSWORD: &str = r##"punctuated !"#$%&'()*+,-./:;<=>?@[\]^_`{|}~ $(STACK) $$ %41 é"##;

/// With Formance's own CRDs if they are at hand, and otherwise with ours and `more`.
fn installed(more: &[PathBuf]) -> World {
    let world = World::alone(&upstream_crds(&["formance"]).unwrap_or_else(|| more.into()));
    world.install_chart(&[]);
    world
}

fn formance(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "formance.com/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn set(world: &World, name: &str, key: &str, value: &str) {
    world.apply(formance("Settings", name, json!({"stacks": ["shop"], "key": key, "value": value})));
}

/// Offers an object to every stack, from a namespace of its own.
fn share(world: &World, kind: &str, name: &str, fields: Value) {
    world.add_namespace("vault");
    let metadata = json!({"name": name, "namespace": "vault", "labels": {"formance.com/stack": "any"}});
    world.apply(merged(&fields, &json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})));
}

fn container(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

fn with_container(fields: Value) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [fields]}}}})
}

fn running(version: &str) -> Value {
    with_container(json!({"image": format!("ghcr.io/formancehq/auth:{version}")}))
}

/// Waits until the only Job is the migration to `version`, and gives its reference.
fn wait_migration(world: &World, version: &str) -> String {
    eventually(&format!("the migration to {version}"), || match world.list("Job", "shop").as_slice() {
        [job] if text(&container(job)["image"]).ends_with(version) => {
            Ok(format!("Job/shop/{}", text(&job["metadata"]["name"])))
        }
        jobs => Err(format!("{jobs:?}")),
    })
}

fn report_rolled_out(world: &World) {
    let generation = &world.get(DEPLOYMENT)["metadata"]["generation"];
    let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    world.patch_status(DEPLOYMENT, status);
}

fn finish_rollout(world: &World) {
    report_rolled_out(world);
    world.wait(AUTH, json!({"status": {"ready": true, "info": "Up to date"}}));
    world.wait_ready(AUTH);
}

#[track_caller]
fn assert_rolls_the_pods(world: &World, change: impl FnOnce()) {
    let before = world.get(DEPLOYMENT)["spec"]["template"].clone();
    change();
    world.wait(DEPLOYMENT, json!({"spec": {"template": {"$not": {"$exactly": before}}}}));
    world.wait_reason(AUTH, "RollingOut");
    finish_rollout(world);
}

/// The kubelet's rule: `$$` is `$`, `$(NAME)` is an earlier variable, and all else stays.
fn expand(value: &str, earlier: &BTreeMap<String, String>) -> String {
    let Some((head, rest)) = value.split_once('$') else { return value.into() };
    let reference = rest.strip_prefix('(').and_then(|rest| rest.split_once(')'));
    let (middle, tail) = match reference {
        Some((name, tail)) => (earlier.get(name).cloned().unwrap_or_else(|| format!("$({name})")), tail),
        None => ("$".into(), rest.strip_prefix('$').unwrap_or(rest)),
    };
    format!("{head}{middle}{}", expand(tail, earlier))
}

/// The variables that a pod of this Job or Deployment would get.
fn environment(world: &World, workload: &str) -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for variable in items(&container(&world.get(workload))["env"]) {
        let value = match &variable["valueFrom"]["secretKeyRef"] {
            Value::Null => expand(text(&variable["value"]), &variables),
            source => {
                let secret = world.get(&format!("Secret/shop/{}", text(&source["name"])));
                secret["stringData"][text(&source["key"])].as_str().expect("the Secret has the key").into()
            }
        };
        variables.insert(text(&variable["name"]).to_owned(), value);
    }
    variables
}

#[track_caller]
fn assert_logs_in(world: &World, postgres: &Postgres, workload: &str) {
    let query = "select current_user, current_database(), ssl from pg_stat_ssl where pid = pg_backend_pid()";
    assert_eq!(
        postgres.psql(&environment(world, workload)["POSTGRES_URI"], query).ok().trim(),
        "auth@shop|shop-auth|t"
    );
}

/// Looks at all that the plugin writes besides Secrets, and at the host's log.
#[track_caller]
fn assert_nowhere_in_clear(world: &World, host: &Host, secrets: &[&str]) {
    let kinds = ["ConfigMap", "Deployment", "Job", "Service", "PodDisruptionBudget"];
    let mut seen: Vec<_> = kinds.iter().flat_map(|kind| world.list(kind, "shop")).collect();
    seen.extend(["Database", "GatewayHTTPAPI", "Plugin"].iter().flat_map(|kind| world.list(kind, "")));
    seen.push(world.kubectl(&["get", "events", "--all-namespaces", "-o", "yaml"]).ok().into());
    seen.extend(world.list("Secret", "shop").iter().map(|secret| secret["metadata"].clone()));
    seen.extend([world.get(AUTH)["status"].clone(), world.get(AUTH)["metadata"].clone(), host.log().into()]);
    for (object, secret) in seen.iter().flat_map(|object| secrets.iter().map(move |secret| (object, secret))) {
        assert!(!object.to_string().contains(secret), "{secret} is in {object}");
    }
}

fn assert_restart_writes_nothing(world: &World, host: Host) -> Host {
    world.wait("Plugin/auth-module", json!({"status": {"objects": {"total": 3, "ready": 3}}}));
    world.assert_restart_writes_nothing(host, 3)
}

#[test]
fn a_stack_comes_up_in_order_and_is_upgraded_safely() {
    let world = installed(&[]);
    let host = world.start_host();
    let postgres = Postgres::start();
    postgres.sql(&format!(r#"create role "auth@shop" login password $text${PASSWORD}$text$"#));
    postgres.sql(r#"create database "shop-auth" owner "auth@shop""#);
    let address = format!("127.0.0.1:{}", postgres.port);

    // The database comes first.
    read_objects(&repository().join(EXAMPLE)).unwrap().into_iter().filter(|it| it["kind"] != "Settings").for_each(
        |object| {
            world.apply(object);
        },
    );
    world.wait(AUTH, json!({"status": {"ready": false, "info": {"$contains": "postgres.auth.uri is not set"}}}));
    assert!(world.list("Job", "shop").is_empty());
    let key = world.get(KEY);
    let escaped: String = PASSWORD.bytes().map(|byte| format!("%{byte:02X}")).collect();
    set(&world, "postgres", "postgres.*.uri", &format!("postgresql://auth%40shop:{escaped}@{address}?sslmode=require"));

    // Then the migration, the Deployment and the gateway entry.
    let first = wait_migration(&world, "v2.3.0");
    world.wait_condition(AUTH, "Migrated", "Migrating");
    assert_eq!((world.find(DEPLOYMENT), world.find(ENTRY)), (None, None));
    assert_logs_in(&world, &postgres, &first);
    assert_nowhere_in_clear(&world, &host, &["punctuated", &escaped]);
    world.patch_status(&first, json!({"succeeded": 1}));
    world.wait(ENTRY, json!({"spec": {"stack": "shop", "name": "auth"}}));
    finish_rollout(&world);
    let writes = world.writes();
    let order = ["configmaps auth-configuration", "databases shop", "jobs", "deployments auth", "gatewayhttpapis"]
        .map(|subject| writes.iter().position(|write| write.contains(subject)).expect(subject));
    assert!(order.is_sorted(), "{writes:#?}");
    world.kubectl(&["get", "auth", "shop"]).says(0, &["shop-backend", "true", "Up to date"]);
    assert_logs_in(&world, &postgres, DEPLOYMENT);

    // The same password from a Secret of the user's.
    let login = json!({"username": "auth@shop", "password": PASSWORD});
    let metadata = json!({"name": "login", "namespace": "shop"});
    world.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": login}));
    assert_rolls_the_pods(&world, || {
        set(&world, "postgres", "postgres.*.uri", &format!("postgresql://{address}?secret=login&sslmode=require"))
    });
    world.wait(
        DEPLOYMENT,
        with_container(json!({"env": {"$contains": {"valueFrom": {"secretKeyRef": {"name": "login"}}}}})),
    );
    assert_logs_in(&world, &postgres, DEPLOYMENT);

    // Two quick upgrades: the second follows the first's success at once.
    world.patch("Stack/shop", json!({"spec": {"version": "v2.4.0"}}));
    let second = wait_migration(&world, "v2.4.0");
    world.patch_status(&second, json!({"succeeded": 1}));
    world.patch("Stack/shop", json!({"spec": {"version": "v2.5.0"}}));
    let third = wait_migration(&world, "v2.5.0");
    assert!(first != second && second != third);
    assert_ne!(world.get(DATABASE)["metadata"]["annotations"]["formance.com/module-version"], "v2.5.0");
    world.patch_status(&third, json!({"succeeded": 1}));
    world.wait(DEPLOYMENT, running("v2.5.0"));
    finish_rollout(&world);

    // A migration that fails.
    let serving = world.get(DEPLOYMENT);
    world.patch("Stack/shop", json!({"spec": {"version": "v2.6.0"}}));
    let failing = wait_migration(&world, "v2.6.0");
    let conditions = ["FailureTarget", "Failed"]
        .map(|kind| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded"}));
    world.patch_status(&failing, json!({"failed": 7, "startTime": "2026-01-01T00:00:00Z", "conditions": conditions}));
    assert!(world.wait_condition(AUTH, "Migrated", "MigrationFailed").contains("BackoffLimitExceeded"));
    assert!(world.wait_event(AUTH, "MigrationFailed").contains("v2.6.0"));
    world.wait(AUTH, json!({"status": {"ready": false, "info": {"$contains": "failed"}}}));
    assert_eq!(world.get(DEPLOYMENT), serving);

    // A new service account changes the Job's immutable template, so it is made again.
    set(&world, "account", "aws.service-account", "rds");
    assert!(world.wait_reason(AUTH, "MissingServiceAccount").contains("ServiceAccount shop/rds"));
    share(&world, "ServiceAccount", "rds", json!({"automountServiceAccountToken": false}));
    world.wait("ServiceAccount/shop/rds", json!({"automountServiceAccountToken": false}));
    world.wait(
        &failing,
        json!({"spec": {"template": {"spec": {"serviceAccountName": "rds"}}}, "status": {"failed": null}}),
    );
    world.patch_status(&failing, json!({"succeeded": 1}));
    world.wait(DEPLOYMENT, running("v2.6.0"));
    assert_rolls_the_pods(&world, || world.delete("Settings/account"));
    world.wait_absent("ServiceAccount/shop/rds");
    assert_eq!(world.get(DEPLOYMENT)["spec"]["template"]["spec"]["serviceAccountName"], Value::Null);

    // Changed clients.
    for spec in [json!({"scopes": ["ledger:write"]}), json!({"secret": "second-client-secret"})] {
        assert_rolls_the_pods(&world, || drop(world.patch("AuthClient/shop-backend", json!({"spec": spec}))));
    }
    world.wait("AuthClient/shop-backend", json!({"status": {"ready": true}}));
    world.wait(CLIENT_SECRET, json!({"stringData": {"id": "backend", "secret": "second-client-secret"}}));
    let delegation =
        json!({"issuer": "https://sso.example.test", "clientID": "$(STACK)$$", "clientSecret": "delegated-secret"});
    assert_rolls_the_pods(&world, || drop(world.patch(AUTH, json!({"spec": {"delegatedOIDCServer": delegation}}))));
    let variables = environment(&world, DEPLOYMENT);
    assert_eq!(variables["AUTH_CLIENT_SECRET_SHOP_BACKEND"], "second-client-secret");
    assert_eq!(variables["DELEGATED_CLIENT_ID"], "$(STACK)$$");

    // The signing key.
    let pem = &variables["SIGNING_KEY"];
    assert!(pem.starts_with("-----BEGIN RSA PRIVATE KEY-----\n"));
    let mut openssl = Command::new(tools("postgresql").join("openssl"));
    openssl.args(["rsa", "-check", "-text", "-noout", "-in"]).arg(world.file("key.pem", pem));
    Ran::of(&mut openssl).says(0, &["RSA key ok", "2048 bit"]);

    let key_line = pem.lines().nth(9).unwrap();
    assert_nowhere_in_clear(&world, &host, &["punctuated", &escaped, "-client-secret", "delegated-secret", key_line]);
    assert_restart_writes_nothing(&world, host);
    assert_eq!(world.get(KEY), key);
    assert_eq!(world.writes().iter().filter(|write| write.ends_with("auth-signing-key")).count(), 1);
}

/// Creates the objects as Formance's operator does: by plain writes, under a field manager of its own.
fn leave_the_originals_objects(world: &World) {
    world.add_namespace("shop");
    for mut object in read_objects(&repository().join("plugins/auth-module/tests/fixtures/original.yaml")).unwrap() {
        for owner in object["metadata"]["ownerReferences"].as_array_mut().unwrap() {
            let reference = format!("{}/{}", text(&owner["kind"]), text(&owner["name"]));
            owner["uid"] = world.get(&reference)["metadata"]["uid"].clone();
        }
        let file = world.file("original.json", object.to_string());
        world.kubectl(&["-n", "shop", "create", "--field-manager=manager", "-f", file.to_str().unwrap()]).ok();
        if object["kind"] == "Database" {
            world.patch_status(DATABASE, object["status"].clone());
        }
    }
}

#[test]
fn the_originals_objects_are_adopted_in_place() {
    let world = installed(&[repository().join("plugins/auth-module/tests/crds")]);
    world.apply_file(EXAMPLE);
    set(&world, "budget", "deployments.*.pod-disruption-budget", "maxUnavailable=50%");
    set(&world, "limits", "deployments.*.containers.*.resource-requirements.limits", "cpu=0.5");
    leave_the_originals_objects(&world);
    let licence = json!([
        {"name": "LICENCE_TOKEN", "valueFrom": {"secretKeyRef": {"name": "licence", "key": "token"}}},
        {"name": "LICENCE_ISSUER", "value": "https://licence.test"},
    ]);
    let patch = with_container(json!({"name": "auth", "env": licence})).to_string();
    world.kubectl(&["-n", "shop", "patch", "deployment/auth", "--field-manager=manager", "-p", &patch]).ok();
    share(&world, "Secret", "licence", json!({"stringData": {"token": "a-licence"}}));
    world.patch("Stack/shop", json!({"metadata": {"finalizers": ["delete"]}}));
    world.patch(DATABASE, json!({"metadata": {"finalizers": ["delete-database"]}}));
    let budget = "PodDisruptionBudget/shop/auth";
    let uids = || {
        [DATABASE, DEPLOYMENT, ENTRY, budget, "ConfigMap/shop/auth-configuration", "Service/shop/auth"]
            .map(|reference| world.get(reference)["metadata"]["uid"].clone())
    };
    let before = uids();

    let host = world.start_host();
    world.wait_reason(AUTH, "RollingOut");
    world.wait_ready(DATABASE);
    // The ConfigMap gets its placeholders only once the original's pods are gone.
    let mounting = |volume: Value| json!({"spec": {"template": {"spec": {"volumes": [volume]}}}});
    world.wait(DEPLOYMENT, mounting(json!({"configMap": null, "secret": {"secretName": "auth-configuration"}})));
    assert!(
        text(&world.get("ConfigMap/shop/auth-configuration")["data"]["config.yaml"]).contains("first-client-secret")
    );
    report_rolled_out(&world);
    world.wait(DEPLOYMENT, mounting(json!({"configMap": {"name": "auth-configuration"}, "secret": null})));
    finish_rollout(&world);
    world.wait_absent("Secret/shop/auth-configuration");
    assert_eq!(uids(), before);
    assert!(!world.writes().iter().any(|write| write.contains("auth-migrate-")), "it migrated again");
    world.wait_absent("Job/shop/0a1b-migrate");
    world.wait(budget, json!({"spec": {"minAvailable": null, "maxUnavailable": "50%"}}));
    world.wait(
        DATABASE,
        json!({"metadata": {"annotations": {"example.test/note": "kept"}, "ownerReferences": [{"kind": "Stack"}]}}),
    );
    let variables = environment(&world, DEPLOYMENT);
    let uri = "postgresql://formance:change-me@postgres.example.test:5432/shop-auth?sslmode=require";
    assert_eq!(variables["POSTGRES_URI"], uri);
    assert!(!variables.contains_key("POSTGRES_CONN_MAX_OPEN_CONNS"));
    assert!(world.wait_event(AUTH, "VariablesDropped").contains("POSTGRES_CONN_MAX_OPEN_CONNS"));
    assert_eq!([&variables["LICENCE_TOKEN"], &variables["LICENCE_ISSUER"]], ["a-licence", "https://licence.test"]);
    assert_nowhere_in_clear(&world, &host, &["change-me", "first-client-secret"]);

    // A Gateway is watched. Its variables are new, and must not upset the order that `$(NAME)` depends on.
    let gateway = formance("Gateway", "shop", json!({"stack": "shop", "ingress": {"host": "shop.example.test"}}));
    assert_rolls_the_pods(&world, || drop(world.apply(gateway)));
    let variables = environment(&world, DEPLOYMENT);
    assert_eq!([&variables["BASE_URL"], &variables["POSTGRES_URI"]], ["https://shop.example.test/api/auth", uri]);

    let restricted = "pod-security.kubernetes.io/warn=restricted";
    world.kubectl(&["label", "namespace", "shop", restricted]).ok();
    assert_rolls_the_pods(&world, || {
        world.kubectl(&["-n", "shop", "--warnings-as-errors", "rollout", "restart", "deployment/auth"]).ok();
    });
    let _host = assert_restart_writes_nothing(&world, host);

    // Another server in the setting does not move the data.
    let serving = world.get(DEPLOYMENT);
    set(&world, "shop-postgres", "postgres.*.uri", "postgresql://other:other-password@new.test");
    world.wait(DATABASE, json!({"status": {"ready": true, "outOfSync": true}}));
    world.wait_event(AUTH, "OutOfSync");
    assert_eq!((world.get(DEPLOYMENT), world.list("Job", "shop")), (serving, Vec::new()));

    // The commands in the message end the Stack's deletion.
    world.delete("Stack/shop");
    for command in world.wait_reason(AUTH, "StackDeleting").split('`').skip(1).step_by(2) {
        let arguments: Vec<_> = command.split(' ').skip(1).map(|word| word.trim_matches('\'')).collect();
        world.kubectl(&arguments).ok();
    }
    world.wait_absent("Stack/shop");
    assert!(world.find(DATABASE).is_none_or(|database| database["metadata"]["finalizers"].is_null()));
}

#[test]
fn under_the_first_releases_plugin_the_message_leads_to_a_shared_login_that_is_followed() {
    let world = installed(&[]);
    let fixtures = repository().join("plugins/auth-module/tests/fixtures");
    let old_spec = read_objects(&fixtures.join("plugin-0.1.0.yaml")).unwrap().remove(0)["spec"].take();
    world.patch("Plugin/auth-module", json!({"spec": old_spec}));
    world.patch("Plugin/auth-module", json!({"spec": {"config": null}}));
    world.apply_file(EXAMPLE);
    set(&world, "shop-postgres", "postgres.*.uri", "postgresql://postgres.example.test?secret=login");
    share(&world, "Secret", "login", json!({"stringData": {"username": "me", "password": "first-password"}}));
    let host = world.start_host();

    // The message has two grants, an entry of `reconciles` and a config, each in braces.
    let message = world.wait_reason(AUTH, "MissingSecret");
    let parts = message.split('{').skip(1).filter_map(|part| part.split_once('}'));
    let paths = ["grants/-", "grants/-", "reconciles/-", "config"];
    let add = |((value, _), path)| format!("- {{op: add, path: /spec/{path}, value: {{{value}}}}}\n");
    let patch: String = parts.zip(paths).map(add).collect();
    assert_eq!(world.find(CLIENT_SECRET), None);
    world.kubectl(&["patch", "plugins.tenon.dev/auth-module", "--type=json", "-p", &patch]).ok();

    world.wait(CLIENT_SECRET, json!({"stringData": {"id": "backend", "secret": "first-client-secret"}}));
    world.patch_status(&wait_migration(&world, "v2.3.0"), json!({"succeeded": 1}));
    world.wait(DEPLOYMENT, running("v2.3.0"));
    finish_rollout(&world);
    let rotation = json!({"stringData": {"password": "second-password"}});
    assert_rolls_the_pods(&world, || drop(world.patch("Secret/vault/login", rotation)));
    assert_eq!(environment(&world, DEPLOYMENT)["POSTGRES_PASSWORD"], "second-password");
    assert_nowhere_in_clear(&world, &host, &["first-password", "second-password"]);
}

#[test]
fn a_faulty_module_with_these_grants_cannot_make_jobs_in_kubernetes_own_namespaces() {
    let world = World::shared();
    let plugin = read_objects(&repository().join("plugins/auth-module/plugin.yaml")).unwrap().remove(0);
    let _host = world.run_puppet(json!({"grants": plugin["spec"]["grants"]}));
    let job_in = |namespace: &str| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "a"}]});
        let metadata = json!({"name": world.name, "namespace": namespace});
        json!([["apply", {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}]])
    };
    world.play("allowed", job_in(&world.name), "Reconciled");
    for namespace in ["kube-system", "default"] {
        assert!(world.play(namespace, job_in(namespace), "Forbidden").contains(namespace));
        assert_eq!(world.find(&format!("Job/{namespace}/{}", world.name)), None);
    }
}
