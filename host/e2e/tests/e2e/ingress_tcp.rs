//! ingress-tcp, down to `psql` reaching a real PostgreSQL through a real Traefik.

use std::path::PathBuf;

use tenon_core::k8s::write::Verb;
use tenon_e2e::{Postgres, Ran, Traefik, Value, World, eventually, json, repository, upstream_crds};

const PLUGIN: &str = "Plugin/ingress-tcp";
const DATABASE: &str = "CoreDB/orders";

fn stand_in(group: &str) -> PathBuf {
    repository().join(format!("plugins/ingress-tcp/tests/crds/{group}.yaml"))
}

fn traefik_crds(group: &str) -> Vec<PathBuf> {
    upstream_crds(&[group]).unwrap_or_else(|| vec![stand_in(group)])
}

fn route(name: &str) -> String {
    format!("IngressRouteTCP.traefik.io/{name}")
}

fn old_route(name: &str) -> String {
    format!("IngressRouteTCP.traefik.containo.us/{name}")
}

fn with_rule(rule: &str) -> Value {
    json!({"spec": {"routes": [{"match": rule}]}})
}

fn configure(world: &World, config: Value) {
    world.patch(PLUGIN, json!({"spec": {"config": config}}));
}

fn wait_all_ready(world: &World, objects: u64) {
    world.wait(PLUGIN, json!({"status": {"candidate": null, "objects": {"total": objects, "ready": objects}}}));
}

struct Client {
    postgres: Postgres,
    traefik: Traefik,
}

impl Client {
    fn start(world: &World) -> Self {
        let postgres = Postgres::start();
        postgres.sql("create role shop login password 'tenon'");
        Self { postgres, traefik: Traefik::start(world) }
    }

    fn ask(&self, host: &str) -> Ran {
        let login = "user=shop password=tenon dbname=postgres sslmode=require";
        let connection = format!("host={host} hostaddr=127.0.0.1 port={} {login}", self.traefik.port);
        self.postgres.psql(&connection, "select current_user, ssl from pg_stat_ssl where pid = pg_backend_pid()")
    }

    /// Waits for a moment at which all of `open` connect and none of `closed` does.
    #[track_caller]
    fn wait(&self, open: &[&str], closed: &[&str]) {
        eventually(&format!("{open:?} to connect, and not {closed:?}"), || {
            let expected = open.iter().map(|host| (host, (0, "shop|t\n")));
            for (host, expected) in expected.chain(closed.iter().map(|host| (host, (2, "")))) {
                let ran = self.ask(host);
                if (ran.code, ran.stdout.as_str()) != expected {
                    return Err(format!("{host}: {ran:?}"));
                }
            }
            Ok(())
        });
    }
}

#[test]
fn psql_connects_through_traefik_by_every_published_host_and_no_other() {
    // The garbage collector is slow to notice a kind that arrives after it has started.
    let coredb = repository().join("crds/coredb.io_coredbs.yaml");
    let world = World::alone(&[traefik_crds("traefik.io"), vec![coredb]].concat());
    world.install_chart(&[]);
    let host = world.start_host();
    let client = Client::start(&world);
    let port = client.postgres.port;
    let service = json!({"type": "ExternalName", "externalName": "localhost", "ports": [{"port": port}]});
    for name in ["orders-rw", "orders-ro", "orders-pooler"] {
        world.apply(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": service}));
    }
    let set = |spec: Value| world.patch(DATABASE, json!({"spec": spec}));
    let (first, second) = ("orders.db.example.test", "orders.new.example.test");

    world.apply_file("plugins/ingress-tcp/examples/coredb.yaml");
    assert!(world.wait_event(DATABASE, "NoBaseDomain").contains("spec.config.baseDomain"));
    configure(&world, json!({"baseDomain": "db.example.test", "port": port}));
    client.wait(&[first, "pg.shop.test"], &[second, "other.db.example.test"]);

    configure(&world, json!({"baseDomain": "new.example.test"}));
    client.wait(&[first, second, "pg.shop.test"], &[]);

    set(json!({"extra_domains_rw": ["a.test`) || HostSNI(`stolen.test", "*", "*.shop.test", "SQL.Shop.Test."]}));
    client.wait(&["sql.shop.test", first, second], &["pg.shop.test", "a.test", "stolen.test", "anything.test"]);
    let refusal = world.wait_event(DATABASE, "RefusedDomain");
    assert!(refusal.contains("stolen.test") && refusal.contains(r#""*""#), "{refusal}");

    let (replicas, pooler) = ("orders-ro.new.example.test", "orders-pooler.new.example.test");
    set(json!({"replicas": 2, "connectionPooler": {"enabled": true}}));
    let warning = world.wait_event(DATABASE, "RouteNotMade");
    assert!(warning.contains(replicas) && warning.contains(pooler), "{warning}");
    configure(&world, json!({"readOnlyAndPooler": true}));
    client.wait(&[replicas, pooler], &[]);
    set(json!({"connectionPooler": {"enabled": false}}));
    client.wait(&[replicas], &[pooler]);

    let hosts = [first, second, "sql.shop.test", replicas];
    // Open and closed take turns, so that no step can pass on the state of the one before.
    for (list, is_open) in [
        (json!(["10.0.0.0/8", "::1"]), false),
        (json!(["127.0.0.1", "2001:db8::/32", "office"]), true),
        (json!(["office"]), false),
        (json!([]), true),
    ] {
        set(json!({"ipAllowList": list}));
        if is_open { client.wait(&hosts, &[]) } else { client.wait(&[], &hosts) }
    }
    world.wait_absent("MiddlewareTCP.traefik.io/orders");

    set(json!({"disableIngress": true}));
    client.wait(&[], &hosts);
    set(json!({"disableIngress": false, "ipAllowList": ["127.0.0.0/8"]}));
    client.wait(&[second, "sql.shop.test"], &[first]);

    wait_all_ready(&world, 1);
    let _host = world.assert_restart_writes_nothing(host, 1);
    assert_eq!(world.get(DATABASE)["status"], Value::Null);
    world.delete(DATABASE);
    client.wait(&[], &hosts);
}

/// A database with an allow list, and the middleware and routes that Tembo's operator gives it.
fn leave_limited_database(world: &World, namespace: &str, name: &str, range: &str, port: u16) {
    world.add_namespace(namespace);
    let apply = |api_version: &str, kind: &str, name: &str, owners: &Value, spec: Value| {
        let metadata = json!({"name": name, "namespace": namespace, "ownerReferences": owners});
        world.apply(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}))
    };
    let database = apply("coredb.io/v1alpha1", "CoreDB", name, &json!([]), json!({"ipAllowList": [range]}));
    let uid = &database["metadata"]["uid"];
    let owners =
        json!([{"apiVersion": "coredb.io/v1alpha1", "kind": "CoreDB", "name": name, "uid": uid, "controller": true}]);
    apply("traefik.io/v1alpha1", "MiddlewareTCP", name, &owners, json!({"ipAllowList": {"sourceRange": [range]}}));
    for (role, host) in [("rw", name.to_owned()), ("ro", format!("{name}-ro"))] {
        let service = format!("{name}-{role}");
        let backend = json!({"type": "ExternalName", "externalName": "localhost", "ports": [{"port": port}]});
        apply("v1", "Service", &service, &owners, backend);
        let entry = json!({
            "match": format!("HostSNI(`{host}.example.test`)"),
            "middlewares": [{"name": name}],
            "services": [{"name": service, "port": port}],
        });
        let spec = json!({"entryPoints": ["postgresql"], "tls": {"passthrough": true}, "routes": [entry]});
        apply("traefik.io/v1alpha1", "IngressRouteTCP", &format!("{service}-0"), &owners, spec);
    }
}

#[test]
fn databases_whose_names_run_together_in_traefik_each_keep_their_own_allow_list() {
    const US: &str = "127.0.0.0/8";
    const OTHERS: &str = "10.0.0.0/8";
    let world = World::alone(&traefik_crds("traefik.io"));
    world.install_chart(&[]);
    let client = Client::start(&world);
    let port = client.postgres.port;
    leave_limited_database(&world, "team-a", "db", US, port);
    leave_limited_database(&world, "team", "a-db", OTHERS, port);
    let routes = || {
        let routes = world.list("IngressRouteTCP.traefik.io", "");
        routes.iter().map(|route| route["metadata"]["uid"].clone()).collect::<Vec<_>>()
    };
    let before = routes();

    configure(&world, json!({"baseDomain": "example.test", "port": port}));
    let host = world.start_host();
    let (first, second) = (["db.example.test", "db-ro.example.test"], ["a-db.example.test", "a-db-ro.example.test"]);
    client.wait(&first, &second);

    world.wait_absent("MiddlewareTCP.traefik.io/team-a/db");
    world.wait_absent("MiddlewareTCP.traefik.io/team/a-db");
    world.patch("CoreDB/team-a/db", json!({"spec": {"ipAllowList": [OTHERS]}}));
    world.patch("CoreDB/team/a-db", json!({"spec": {"ipAllowList": [US]}}));
    client.wait(&second, &first);

    // The routes to the replicas are still Tembo's, and follow the list all the same.
    world.patch("CoreDB/team-a/db", json!({"spec": {"ipAllowList": []}}));
    client.wait(&first, &[]);
    world.patch("CoreDB/team-a/db", json!({"spec": {"ipAllowList": [OTHERS]}}));
    client.wait(&second, &first);

    assert_eq!(routes(), before);
    wait_all_ready(&world, 2);
    world.assert_restart_writes_nothing(host, 2);
}

/// As Tembo's operator writes them.
fn apply_originals_route(world: &World, name: &str, host: &str, service: &str, metadata: Value) -> Value {
    let mut object = json!({
        "apiVersion": "traefik.containo.us/v1alpha1",
        "kind": "IngressRouteTCP",
        "metadata": metadata,
        "spec": {
            "entryPoints": ["postgresql"],
            "tls": {"passthrough": true},
            "routes": [{"match": format!("HostSNI(`{host}`)"), "services": [{"name": service, "port": 5432}]}],
        },
    });
    object["metadata"]["name"] = name.into();
    world.write_as("cntrlr", world.target(&old_route(name)), Verb::Apply(object)).expect("the route is accepted")
}

#[test]
fn the_originals_routes_are_adopted_and_follow_traefik_to_its_new_group() {
    let world = World::alone(&[traefik_crds("traefik.containo.us"), vec![stand_in("postgresql.cnpg.io")]].concat());
    world.install_chart(&[]);
    world.apply_file("plugins/ingress-tcp/examples/coredb.yaml");
    let uid = world.get(DATABASE)["metadata"]["uid"].clone();
    let owners = json!([{"apiVersion": "coredb.io/v1alpha1", "kind": "CoreDB", "name": "orders", "uid": uid, "controller": true}]);
    let class = json!({"kubernetes.io/ingress.class": "public"});
    let originals = [
        ("orders", "orders.legacy.test", "orders", json!({"annotations": class})),
        ("orders-rw-0", "orders.db.example.test", "orders-rw", json!({"ownerReferences": owners})),
        ("extra-orders-rw", "pg.shop.test", "orders-rw", json!({"ownerReferences": owners})),
    ]
    .map(|(name, host, service, metadata)| (name, host, apply_originals_route(&world, name, host, service, metadata)));

    configure(&world, json!({"baseDomain": "db.example.test"}));
    let host = world.start_host();
    assert!(world.wait_event(DATABASE, "KindNotServed").contains("traefik.io"));
    assert!(!world.writes().iter().any(|write| write.contains("ingressroutetcps")), "{:?}", world.writes());

    traefik_crds("traefik.io").iter().for_each(|file| world.apply_file(&file.to_string_lossy()));
    for (name, host, original) in &originals {
        let entry = json!({"match": format!("HostSNI(`{host}`)"), "services": [{"name": "orders-rw", "port": 5432}]});
        let labels = json!({"tenon.dev/plugin": "ingress-tcp"});
        let metadata = json!({"uid": original["metadata"]["uid"], "ownerReferences": owners, "labels": labels});
        world.wait(&old_route(name), json!({"metadata": metadata, "spec": {"routes": [entry]}}));
        world.wait(&route(name), json!({"spec": {"routes": [entry]}}));
    }
    world.patch(DATABASE, json!({"spec": {"ipAllowList": ["10.0.0.0/8"]}}));
    for (group, field) in [("traefik.io", "ipAllowList"), ("traefik.containo.us", "ipWhiteList")] {
        let kind = format!("IngressRouteTCP.{group}");
        world.wait(&format!("MiddlewareTCP.{group}/orders"), json!({"spec": {field: {"sourceRange": ["10.0.0.0/8"]}}}));
        for (name, ..) in &originals {
            world.wait(&format!("{kind}/{name}"), json!({"spec": {"routes": [{"middlewares": [{"name": "orders"}]}]}}));
        }
        world.wait(&format!("{kind}/orders"), json!({"metadata": {"annotations": class}}));
        assert_eq!(world.list(&kind, "default").len(), originals.len());
    }
    wait_all_ready(&world, 1);
    let _host = world.assert_restart_writes_nothing(host, 1);

    let plugin = "plugins/ingress-tcp/examples/cloudnative-pg-plugin.yaml";
    world.apply_yaml(&world.tenon(&["rbac", &repository().join(plugin).to_string_lossy()]).ok());
    world.apply_file(plugin);
    world.apply_file("plugins/ingress-tcp/examples/cloudnative-pg-cluster.yaml");
    world.wait(&route("billing-rw-0"), with_rule("HostSNI(`billing.db.example.test`)"));
    world.wait(&route("extra-billing-rw"), with_rule("HostSNI(`ledger.billing.test`) || HostSNI(`pg.billing.test`)"));
}
