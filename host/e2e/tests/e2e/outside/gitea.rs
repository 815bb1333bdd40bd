//! `examples/gitea`, against a real Gitea.

use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;
use tenon_core::decide::receipt::SENDING_ANNOTATION;
use tenon_core::json::{items, text};
use tenon_core::k8s::write::Verb;
use tenon_e2e::service::{Service, call, exchange};
use tenon_e2e::{Daemon, Ran, Value, World, eventually, eventually_equals, free_port, json, tools};

use super::{install_example, put_host_secret};

const APPLICATIONS: &str = "/user/applications/oauth2";
const PASSWORD: &str = "password-of-this-test";

struct Gitea {
    port: u16,
    _daemon: Daemon,
    _folder: TempDir,
}

impl Gitea {
    /// Lists come in pages of five, so that a few applications need several.
    fn start() -> Self {
        let (folder, port, programs) = (TempDir::new().unwrap(), free_port(), tools("gitea"));
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nOFFLINE_MODE = true\nDISABLE_SSH = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n\
             [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n\
             [oauth2]\nJWT_SIGNING_ALGORITHM = HS256\n[api]\nMAX_RESPONSE_ITEMS = 5\n\
             [cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Warn\n"
        );
        let (config, log) = (folder.path().join("app.ini"), folder.path().join("gitea.log"));
        std::fs::write(&config, settings).and_then(|()| std::fs::write(&log, "")).unwrap();
        let gitea = |arguments: &str| {
            let mut command = Command::new(programs.join("gitea"));
            command.args(arguments.split(' ')).arg("--config").arg(&config).arg("--work-path").arg(folder.path());
            command.env("HOME", folder.path()).env("USER", "gitea");
            command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
            command
        };
        Ran::of(&mut gitea("migrate")).ok();
        let user =
            format!("--username=keeper --password={PASSWORD} --email=keeper@example.test --must-change-password=false");
        Ran::of(&mut gitea(&format!("admin user create --admin {user}"))).ok();
        let started = Self { port, _daemon: Daemon::start(&gitea("web"), log), _folder: folder };
        eventually_equals(|| started.api("GET /user", Value::Null).0, 200);
        started
    }

    fn api(&self, request: &str, body: Value) -> (u16, Value) {
        call(self.port, &request.replacen(" /", " /api/v1/", 1), &basic("keeper", PASSWORD), &body)
    }

    fn applications(&self) -> Vec<Value> {
        let page =
            |number| items(&self.api(&format!("GET {APPLICATIONS}?limit=5&page={number}"), Value::Null).1).to_vec();
        (1..).map(page).take_while(|page| !page.is_empty()).flatten().collect()
    }

    /// Gitea answers a question about a token only to a client whose id and secret are right.
    fn accepts(&self, secret: &Value) -> bool {
        let [id, secret] = ["client_id", "client_secret"].map(|key| text(&secret["stringData"][key]));
        call(self.port, "POST /login/oauth/introspect", &basic(id, secret), &json!({"token": "none"})).0 == 200
    }
}

fn basic(user: &str, password: &str) -> String {
    format!("Authorization: Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn install(port: u16) -> World {
    let world = install_example(
        "gitea",
        json!({"url": format!("http://127.0.0.1:{port}/api/v1"), "interval": "2s", "requestsPerSecond": 100}),
    );
    put_host_secret(&world, "gitea-admin", json!({"username": "keeper", "password": PASSWORD}));
    world
}

#[test]
fn things_follow_their_resources_and_an_edit_in_gitea_is_put_back() {
    let gitea = Gitea::start();
    let world = install(gitea.port);
    let host = world.start_host();
    world.apply_file("examples/gitea/examples");
    let resources = ["Organization/acme", "Repository/acme-shop", "OAuthApplication/login"];
    resources.into_iter().for_each(|resource| world.wait_ready(resource));
    let field = |path: &str, field: &str| gitea.api(&format!("GET {path}"), Value::Null).1[field].take();
    assert_eq!(
        (field("/orgs/acme", "description"), field("/repos/acme/shop", "private")),
        (json!("All of Acme's code"), json!(true))
    );
    let first = world.get("Secret/login");
    assert!(gitea.accepts(&first));
    world.wait("Plugin/gitea", json!({"status": {"objects": {"ready": 3}}}));
    let host = world.assert_restart_writes_nothing(host, 3);

    gitea.api("PATCH /orgs/acme", json!({"description": "Mine now"}));
    gitea.api("PATCH /repos/acme/shop", json!({"private": false}));
    let edit = json!({"name": "renamed", "redirect_uris": ["https://other.test"], "confidential_client": true});
    assert_eq!(gitea.api(&format!("PATCH {APPLICATIONS}/{}", gitea.applications()[0]["id"]), edit).0, 200);
    assert!(!gitea.accepts(&first), "Gitea makes a new secret at each edit");
    eventually_equals(
        || (field("/orgs/acme", "description"), field("/repos/acme/shop", "private")),
        (json!("All of Acme's code"), json!(true)),
    );
    let [id, secret] = ["client_id", "client_secret"].map(|key| &first["stringData"][key]);
    let second =
        world.wait("Secret/login", json!({"stringData": {"client_id": id, "client_secret": {"$not": secret}}}));
    assert!(gitea.accepts(&second));
    assert_eq!(gitea.applications()[0]["redirect_uris"], json!(["https://shop.example.com/callback"]));

    assert_eq!(gitea.api("PATCH /repos/acme/shop", json!({"name": "moved"})).0, 200);
    eventually_equals(|| field("/repos/acme/shop", "name"), json!("shop"));
    assert_eq!(gitea.api("DELETE /repos/acme/moved", Value::Null).0, 204);

    resources.into_iter().for_each(|resource| world.delete(resource));
    resources.into_iter().for_each(|resource| world.wait_absent(resource));
    assert_eq!((gitea.api("GET /orgs/acme", Value::Null).0, gitea.applications()), (404, vec![]));
    assert!(!host.log().contains(text(secret)) && !host.log().contains(PASSWORD));
}

/// Passes requests on to Gitea, and drops some of the replies.
struct LossyProxy {
    service: Service,
    is_lossy: Arc<AtomicBool>,
    lost_sends: Arc<AtomicUsize>,
    /// Each request holds it for reading.
    under_way: Arc<RwLock<()>>,
}

impl LossyProxy {
    fn start(port: u16) -> Self {
        let (is_lossy, lost_sends, under_way) =
            (Arc::new(AtomicBool::new(true)), Arc::new(AtomicUsize::new(0)), Arc::<RwLock<()>>::default());
        let (lossy, lost, busy, random) =
            (is_lossy.clone(), lost_sends.clone(), under_way.clone(), Mutex::new(StdRng::seed_from_u64(1)));
        let service = Service::start(move |seen, _| {
            let _busy = busy.read();
            let headers =
                ["authorization", "content-type"].map(|name| Some(format!("{name}: {}", seen.headers.get(name)?)));
            let reply =
                exchange(port, &seen.line, &headers.into_iter().flatten().collect::<Vec<_>>(), &seen.body).ok()?;
            let is_send = !seen.line.starts_with("GET");
            if lossy.load(Ordering::SeqCst) && random.lock().unwrap().random_bool(if is_send { 0.3 } else { 0.03 }) {
                lost.fetch_add(is_send.into(), Ordering::SeqCst);
                return None;
            }
            let (head, body) = reply.split_once("\r\n\r\n")?;
            let length = if head.contains("Content-Length") {
                String::new()
            } else {
                format!("\r\nContent-Length: {}", body.len())
            };
            Some(format!("{head}{length}\r\n\r\n{body}"))
        });
        Self { service, is_lossy, lost_sends, under_way }
    }

    /// Spares the test the two minutes that a lost reply is waited for, once no request is really under way.
    fn outwait_receipts(&self, world: &World) -> usize {
        let _idle = self.under_way.write();
        let mut receipts = world.list("Secret", "default");
        receipts.retain(|secret| secret["stringData"]["state"] == "sending");
        for receipt in &receipts {
            let patch = json!({"metadata": {"annotations": {SENDING_ANNOTATION: "2020-01-01T00:00:00Z"}}});
            let target = world.target(&format!("Secret/{}", text(&receipt["metadata"]["name"])));
            // The garbage collector may have been faster.
            let _ = world.write_as("person", target, Verb::Merge(patch));
        }
        receipts.len()
    }
}

#[test]
fn fifty_crashes_and_lost_replies_leave_one_application_for_each_resource_with_a_secret_that_works() {
    let (gitea, mut random) = (Gitea::start(), StdRng::seed_from_u64(15));
    let proxy = LossyProxy::start(gitea.port);
    let world = install(proxy.service.port);
    let (mut names, mut unknown) = (Vec::new(), 0);
    for round in 0..50 {
        let name = if round % 4 == 3 {
            String::clone(&names[random.random_range(0..names.len())])
        } else {
            format!("app-{round}")
        };
        let spec = json!({"redirectUris": [format!("https://example.test/{round}")]});
        world.apply(json!({"apiVersion": "gitea.examples.tenon.dev/v1", "kind": "OAuthApplication", "metadata": {"name": name}, "spec": spec}));
        names.extend((!names.contains(&name)).then_some(name));
        if names.len() > 8 {
            world.delete(&format!("OAuthApplication/{}", names.remove(random.random_range(0..names.len()))));
        }

        // The crash comes at a random time after the round's first receipt is written or its first send arrives.
        let sends = || proxy.service.seen("").len() - proxy.service.seen("GET").len();
        let (before, host) = (sends(), world.start_host());
        let has_receipt = || {
            world
                .list("Secret", "default")
                .iter()
                .any(|it| it["metadata"]["annotations"][SENDING_ANNOTATION].as_str() > Some("2021"))
        };
        let is_settled =
            || host.metric("tenon_objects", &["unready"]) == 0.0 && host.metric("tenon_objects", &[]) > 0.0;
        eventually("a send", || {
            (sends() > before || has_receipt() || is_settled()).then_some(()).ok_or_else(|| host.log())
        });
        std::thread::sleep(Duration::from_millis(random.random_range(0..24_u64).pow(2)));
        world.crash(host);
        unknown += proxy.outwait_receipts(&world);
    }
    let lost = proxy.lost_sends.load(Ordering::SeqCst);
    assert!(lost >= 5 && unknown > 5, "too little went wrong: {lost} lost replies, {unknown} unknown receipts");

    proxy.is_lossy.store(false, Ordering::SeqCst);
    let _host = world.start_host();
    names.iter().for_each(|name| world.wait_ready(&format!("OAuthApplication/{name}")));
    eventually_equals(|| world.list("OAuthApplication", "default").len(), names.len());
    let applications = gitea.applications();
    assert_eq!(applications.len(), names.len(), "{applications:?}");
    for name in names {
        let (secret, resource) = (world.get(&format!("Secret/{name}")), world.get(&format!("OAuthApplication/{name}")));
        let application = applications.iter().find(|it| it["name"] == format!("default/{name}")).unwrap();
        assert_eq!(application["redirect_uris"], resource["spec"]["redirectUris"]);
        assert!(application["client_id"] == secret["stringData"]["client_id"] && gitea.accepts(&secret), "{name}");
    }
    eprintln!("{lost} replies to sends were lost, and {unknown} receipts became unknown");
}
