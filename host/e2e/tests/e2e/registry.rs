//! Modules in a real OCI registry, with `oras` as the other party.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_core::hash;
use tenon_e2e::{Ran, World, eventually, json, puppet, tools};

/// The bcrypt of `pass:word`.
const HTPASSWD: &str = "user:$2b$04$cWiTuL80Pzx/61y8x6yIxupoqw7xD7jR9ulRi/KZkwcKCKmPwAFFW\n";

pub struct Registry {
    pub address: String,
    process: Child,
}

impl Registry {
    /// Its credentials are in the world's `config.json`.
    pub fn start(world: &World) -> Self {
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
            .arg(world.file("registry.yaml", config.to_string()))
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
    let large = puppet::too_large();
    publish("large", &large, &[]).says(2, &["--plain-http"]);
    let by_digest = publish("large", &large, &[&plain]).says(0, &["@sha256:"]);
    oras(&world, &["pull", by_digest.trim(), "--output=pulled"]);
    assert!(std::fs::read(world.folder.path().join("pulled/plugin.wasm")).unwrap() == large);
    let config: tenon_e2e::Value =
        serde_json::from_str(&oras(&world, &["manifest", "fetch-config", &image("large")])).unwrap();
    assert_eq!((&config["os"], &config["layerDigests"]), (&json!("wasip2"), &json!([hash::digest(&large)])));
    assert_eq!(config["component"]["exports"], json!(["tenon:operator/reconciler@1.0.0"]));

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
