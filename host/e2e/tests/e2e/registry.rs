//! Modules in a real OCI registry, with `oras` as the other party.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_core::hash;
use tenon_core::json::{merged, text};
use tenon_e2e::{Host, Ran, Value, World, eventually, json, puppet, tenon_binary, tools};

use crate::chart::{of_kind, template};

/// The bcrypt of `pass:word`.
const HTPASSWD: &str = "user:$2b$04$cWiTuL80Pzx/61y8x6yIxupoqw7xD7jR9ulRi/KZkwcKCKmPwAFFW\n";

pub struct Registry {
    pub address: String,
    process: Child,
}

impl Registry {
    /// Its credentials are in the world's `config.json`.
    pub fn start(world: &World) -> Self {
        Self::start_with(world, json!({}))
    }

    /// One that asks for no login.
    pub fn start_open(world: &World) -> Self {
        Self::start_with(world, json!({"auth": null}))
    }

    fn start_with_tls(world: &World, tls: Value) -> Self {
        Self::start_with(world, json!({"http": {"tls": tls}}))
    }

    /// `settings` is a merge patch to its configuration.
    fn start_with(world: &World, settings: Value) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let config = json!({
            "version": "0.1",
            "http": {"addr": address},
            "storage": {"filesystem": {"rootdirectory": world.folder.path().join("registry")}},
            "auth": {"htpasswd": {"realm": "test", "path": world.file("htpasswd", HTPASSWD)}},
        });
        world.file(
            "config.json",
            json!({"auths": {&address: {"auth": BASE64_STANDARD.encode("user:pass:word")}}}).to_string(),
        );
        let mut command = Command::new(tools("docker-registry").join("docker-registry"));
        command
            .arg("serve")
            .arg(world.file("registry.yaml", merged(&config, &settings).to_string()))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let registry = Self { address, process: command.spawn().unwrap() };
        eventually("the registry", || TcpStream::connect(&registry.address).map_err(|error| error.to_string()));
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn oras(world: &World, arguments: &[&str]) -> String {
    let mut command = Command::new(tools("oras").join("oras"));
    Ran::of(
        command
            .args(arguments)
            .args(["--plain-http", "--registry-config=config.json"])
            .current_dir(world.folder.path()),
    )
    .ok()
}

#[test]
fn modules_travel_through_a_registry_and_keep_running_when_it_is_down() {
    let world = World::shared();
    let registry = Registry::start(&world);
    let (image, plain) =
        (|tag: &str| format!("{}/puppet:{tag}", registry.address), format!("--plain-http={}", registry.address));
    let publish = |tag: &str, module: &[u8], flags: &[&str]| {
        let mut command = world.tenon_as(&world.plane.kubeconfig);
        Ran::of(
            command
                .args(["push", "--image", &image(tag)])
                .arg(world.file("module.wasm", module))
                .args(flags)
                .env("DOCKER_CONFIG", world.folder.path()),
        )
    };
    let large = puppet::large(0, 1);
    publish("large", &large, &[]).says(2, &["--plain-http"]);
    let by_digest = publish("large", &large, &[&plain]).says(0, &["@sha256:"]);
    oras(&world, &["pull", by_digest.trim(), "--output=pulled"]);
    assert!(std::fs::read(world.folder.path().join("pulled/plugin.wasm")).unwrap() == large);
    let config: Value = serde_json::from_str(&oras(&world, &["manifest", "fetch-config", &image("large")])).unwrap();
    assert_eq!((&config["os"], &config["layerDigests"]), (&json!("wasip2"), &json!([hash::digest(&large)])));
    assert_eq!(config["component"]["exports"], json!(["tenon:operator/reconciler@1.1.0"]));

    world.file("wasm-config.json", config.to_string());
    for (tag, version, media_type) in
        [("theirs", 1, "application/wasm"), ("altered", 2, "application/wasm"), ("tarball", 3, "application/x-tar")]
    {
        world.file("theirs.wasm", puppet::module(version));
        oras(
            &world,
            &[
                "push",
                &image(tag),
                "--config=wasm-config.json:application/vnd.wasm.config.v0+json",
                &format!("theirs.wasm:{media_type}"),
            ],
        );
    }
    let altered = hash::digest(&puppet::module(2))[7..].to_owned();
    std::fs::write(
        world.folder.path().join(format!("registry/docker/registry/v2/blobs/sha256/{}/{altered}/data", &altered[..2])),
        puppet::module(9),
    )
    .unwrap();

    world.apply(world.plugin_manifest(&world.name, json!({"image": image("theirs"), "imagePullSecret": "pull"})));
    world.puppet("a", json!([["status", {"version": "$version"}]]));
    let credentials = format!("--from-file=.dockerconfigjson={}", world.folder.path().join("config.json").display());
    let host = world.start_host();
    assert!(world.wait_reason(&world.plugin(), "PullFailed").contains("kubectl create secret docker-registry"));
    world
        .kubectl(&[
            "-n",
            &world.host_namespace,
            "create",
            "secret",
            "generic",
            "pull",
            "--type=kubernetes.io/dockerconfigjson",
            &credentials,
        ])
        .ok();
    world.wait(&world.plugin(), json!({"status": {"active": null, "conditions": [{"type": "Ready", "message": {"$contains": "--plain-http"}}]}}));
    drop(host);
    let host = world.start_host_with(&[&plain]);
    world.wait("Puppet/a", json!({"status": {"version": 1}}));

    for (spec, reason, words) in [
        (json!({"image": image("altered")}), "PullFailed", "digest"),
        (json!({"image": image("tarball")}), "InvalidModule", "application/wasm"),
        (json!({"image": image("absent")}), "PullFailed", "absent"),
        (json!({"image": "Not A Reference"}), "InvalidModule", "REGISTRY/NAME:TAG"),
        (json!({"image": by_digest.trim(), "imagePullSecret": null}), "PullFailed", "credentials"),
        (json!({"imagePullSecret": "pull"}), "Current", ""),
    ] {
        world.patch(&world.plugin(), json!({"spec": spec}));
        let message = world.wait_condition(&world.plugin(), "UpToDate", reason);
        assert!(message.contains(words), "{spec}: {message}");
    }
    world.wait(&world.plugin(), json!({"status": {"active": {"source": "Image", "digest": hash::digest(&large)}}}));
    assert!(!host.log().contains("pass:word"));

    drop((host, registry));
    let _host = world.start_host_with(&[&plain]);
    world.play("b", json!([]), "Reconciled");
    world.wait_condition(&world.plugin(), "UpToDate", "PullFailed");
    world.wait_reason(&world.plugin(), "Running");
}

/// A `tenon push` of the puppet, with the world's `config.json`.
fn push(world: &World, image: &str) -> Command {
    let mut command = world.tenon_as(&world.plane.kubeconfig);
    command.args(["push", "--image", image]).arg(world.file("module.wasm", puppet::module(1)));
    command.env("DOCKER_CONFIG", world.folder.path());
    command
}

#[test]
fn the_chart_mounts_a_private_ca_and_a_pull_secret_may_have_a_login_for_each_path() {
    let world = World::shared();
    let path = |name: &str| world.folder.path().join(name);
    std::fs::create_dir(path("mounted")).unwrap();
    for flags in [
        "-subj /CN=ca -keyout ca.key -out mounted/ca.crt",
        "-subj /CN=registry -keyout tls.key -out tls.crt -CA mounted/ca.crt -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let mut openssl = Command::new("openssl");
        openssl.args(["req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]);
        Ran::of(openssl.args(flags.split_whitespace()).current_dir(path(""))).ok();
    }
    let registry = Registry::start_with_tls(&world, json!({"certificate": path("tls.crt"), "key": path("tls.key")}));
    let image = format!("{}/team/puppet:1", registry.address);
    Ran::of(&mut push(&world, &image)).says(2, &["private CA", "SSL_CERT_DIR"]);

    // The manual's values are used as they stand, and a folder takes the place of the volume.
    let manual = std::fs::read_to_string(tenon_e2e::repository().join("docs/modules.md")).unwrap();
    let values = world.file("values.yaml", manual.split("```yaml\n").last().unwrap().split("```").next().unwrap());
    let rendered = template(json!({}), &["--values", values.to_str().unwrap()]).ok();
    let pod = of_kind(&rendered, "Deployment")[0]["spec"]["template"]["spec"].take();
    let (mount, variable) = (&pod["containers"][0]["volumeMounts"][1], &pod["containers"][0]["env"][1]);
    assert_eq!(pod["volumes"][1], json!({"name": text(&mount["name"]), "configMap": {"name": "registry-ca"}}));
    let folders = text(&variable["value"]).replace(text(&mount["mountPath"]), path("mounted").to_str().unwrap());
    let trust = [(text(&variable["name"]), folders)];
    Ran::of(push(&world, &image).envs(trust.clone())).says(0, &["@sha256:"]);

    let login = |password: &str| json!({"username": "user", "password": password});
    let (address, by_glob) = (&registry.address, registry.address.replace("127.0.0.1", "127.*.0.1"));
    let auths = json!({format!("{address}/other"): login("wrong"), format!("{by_glob}/team"): login("pass:word"), by_glob: login("wrong")});
    let metadata = json!({"name": "pull", "namespace": world.host_namespace});
    let data = json!({".dockerconfigjson": json!({"auths": auths}).to_string()});
    world.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
    world.apply(world.plugin_manifest(&world.name, json!({"image": image, "imagePullSecret": "pull"})));
    let mut command = world.tenon_as(&world.host_kubeconfig());
    command.args(["run", "--shard", &world.name]).envs(trust);
    let _host = Host::start(command);
    world.wait_reason(&world.plugin(), "Running");
}

#[test]
fn log_in_asks_dockers_credential_helpers_and_draws_a_bar_only_on_a_terminal() {
    let world = World::shared();
    let registry = Registry::start(&world);
    let (address, folder) = (&registry.address, world.folder.path());
    let login = json!({"Username": "user", "Secret": "pass:word"});
    for (name, script) in [
        ("knowing", format!(r#"read -r server; [ "$1 $server" = "get {address}" ] && echo '{login}'"#)),
        ("empty", "echo credentials not found in native keychain; exit 1".into()),
        ("locked", "echo the keychain is locked; exit 1".into()),
    ] {
        let helper = world.file(&format!("docker-credential-{name}"), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(helper, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let (image, plain) = (format!("{address}/puppet:1"), format!("--plain-http={address}"));
    let stored = |password: &str| json!({address: {"username": "user", "password": password}});
    for (config, code, words) in [
        (json!({"credsStore": "knowing", "auths": {address: {}}}), 0, ""),
        (json!({"credsStore": "locked", "credHelpers": {address: "knowing"}, "auths": stored("old")}), 0, ""),
        (json!({"credsStore": "locked"}), 2, "the keychain is locked"),
        (json!({"credHelpers": {"other.test": "knowing"}}), 2, "Check the name and the credentials"),
        (json!({"credsStore": "absent", "auths": stored("pass:word")}), 0, "cannot run docker-credential-absent"),
        (json!({"credsStore": "empty", "auths": stored("pass:word")}), 0, ""),
    ] {
        world.file("config.json", config.to_string());
        let ran = Ran::of(push(&world, &image).arg(&plain).env("PATH", folder));
        assert_eq!(ran.stderr.is_empty(), words.is_empty(), "{config}: {ran:?}");
        ran.says(code, &[words]);
    }

    let mut terminal = Command::new("script");
    let line = format!(r#"stty rows 24 cols 80; "$TENON" push --image {image} {plain} module.wasm"#);
    terminal.args(["--quiet", "--return", "--command", &line, "/dev/null"]).current_dir(folder);
    terminal.env("TENON", tenon_binary()).env("XDG_CACHE_HOME", tenon_binary().with_file_name("test-cache"));
    Ran::of(terminal.env("DOCKER_CONFIG", folder).env("TERM", "xterm").env_remove("NO_COLOR"))
        .says(0, &["KiB, ", " left", "@sha256:"]);
}
