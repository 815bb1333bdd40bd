//! `spec.verify`, with signatures that real cosign has put in a real registry.

use std::process::Command;

use tenon_core::hash;
use tenon_e2e::{Ran, Value, World, json, puppet, tools};

use super::{add, empty_cluster, package, written};
use crate::registry::Registry;

/// A registry with a login, and one version of cosign with the key pairs `ours` and `theirs`.
struct Signer<'a> {
    world: &'a World,
    address: String,
    version: u8,
}

impl<'a> Signer<'a> {
    fn new(world: &'a World, registry: &Registry, version: u8) -> Self {
        let signer = Self { world, address: registry.address.clone(), version };
        for key in ["ours", "theirs"] {
            signer.run(&format!("cosign-{version}"), &["cosign", "generate-key-pair", "--output-key-prefix", key]);
        }
        let login = world.folder.path().join("config.json");
        let from_file = format!("--from-file=.dockerconfigjson={}", login.display());
        world.kubectl(&["-n", &world.host_namespace, "create", "secret", "docker-registry", "pull", &from_file]).ok();
        signer
    }

    fn run(&self, tool_set: &str, words: &[&str]) -> String {
        let (mut command, folder) = (Command::new(tools(tool_set).join(words[0])), self.world.folder.path());
        command.args(&words[1..]).current_dir(folder).env("HOME", folder).env("DOCKER_CONFIG", folder);
        Ran::of(command.env("COSIGN_PASSWORD", "")).ok()
    }

    fn cosign(&self, words: &[&str], key: &str, image: &str) {
        let key = format!("--key={key}.key");
        let offline = ["--yes", "--tlog-upload=false", "--allow-http-registry", "--use-signing-config=false"];
        let offline = &offline[..if self.version == 2 { 3 } else { 4 }];
        self.run(&format!("cosign-{}", self.version), &[&["cosign"], words, offline, &[&key, image]].concat());
    }

    fn tagged(&self, tag: &str) -> String {
        format!("{}/toy:{tag}", self.address)
    }

    fn tenon(&self, arguments: &[&str]) -> Ran {
        let mut command = self.world.tenon_as(&self.world.plane.kubeconfig);
        command.args(arguments).args(["--plain-http", &self.address]).env("DOCKER_CONFIG", self.world.folder.path());
        Ran::of(&mut command)
    }

    /// Gives the reference by digest.
    fn publish(&self, tag: &str, module: &[u8]) -> String {
        let file = self.world.file("module.wasm", module);
        self.tenon(&["push", "--image", &self.tagged(tag), file.to_str().unwrap()]).ok().trim().into()
    }

    /// Makes the signature of one image appear where that of another belongs.
    fn copy_signature(&self, from: &str, to: &str) {
        let suffix = if self.version == 2 { ".sig" } else { "" };
        let tag = |image: &str| format!("sha256-{}{suffix}", image.rsplit(':').next().unwrap());
        self.run("oras", &["oras", "tag", "--plain-http", &self.tagged(&tag(from)), &tag(to)]);
    }

    fn trust(&self, keys: &[&str]) {
        let read = |key: &&str| std::fs::read_to_string(self.world.folder.path().join(format!("{key}.pub"))).unwrap();
        let pem: String = keys.iter().map(read).collect();
        let secret = puppet::secret("keys", json!({"cosign.pub": format!("\u{feff}{}", pem.replace('\n', "\r\n"))}));
        self.world.apply(puppet::with_metadata(secret, json!({"namespace": self.world.host_namespace})));
    }
}

fn wait_verdict(world: &World, reason: &str, words: &str, active_version: u32) {
    let condition = json!({"type": "UpToDate", "reason": reason, "message": {"$contains": words}});
    let active = json!({"digest": hash::digest(&puppet::module(active_version))});
    world.wait(&world.plugin(), json!({"status": {"conditions": [condition], "active": active}}));
}

fn only_a_signed_image_is_run(cosign_version: u8) {
    let world = World::shared();
    let registry = Registry::start(&world);
    let signer = Signer::new(&world, &registry, cosign_version);
    let [signed, foreign, copied, attested] =
        [1, 2, 3, 4].map(|it| signer.publish(&format!("v{it}"), &puppet::module(it)));
    signer.cosign(&["sign"], "ours", &signed);
    signer.cosign(&["sign"], "theirs", &foreign);
    signer.copy_signature(&signed, &copied);
    world.file("predicate.json", r#"{"a": 1}"#);
    signer.cosign(&["attest", "--predicate=predicate.json", "--type=https://example.com/sbom"], "ours", &attested);

    let plain = format!("--plain-http={}", registry.address);
    world.add_puppet_plugin(&world.name, json!({}));
    let host = world.start_host_with(&[&plain]);
    wait_verdict(&world, "Current", "", 0);
    let change = |spec: Value| drop(world.patch(&world.plugin(), json!({"spec": spec})));
    change(json!({"verify": {"keysSecret": "keys"}, "imagePullSecret": "pull"}));
    wait_verdict(&world, "Unverified", "set spec.image", 0);
    change(json!({"image": signer.tagged("v1")}));
    wait_verdict(&world, "Unverified", "does not exist", 0);
    signer.trust(&["ours"]);
    wait_verdict(&world, "Current", "", 1);
    for refused in [&foreign, &copied, &attested] {
        change(json!({"image": refused}));
        wait_verdict(&world, "Unverified", refused, 1);
    }
    world.wait_condition(&world.plugin(), "Stalled", "Unverified");

    change(json!({"image": foreign}));
    signer.trust(&["ours", "theirs"]);
    wait_verdict(&world, "Current", "", 2);
    signer.trust(&["ours"]);
    wait_verdict(&world, "Unverified", &foreign, 2);

    change(json!({"image": signer.tagged("v1")}));
    wait_verdict(&world, "Current", "", 1);
    let moved = signer.publish("v1", &puppet::module(5));
    world.crash(host);
    let _host = world.start_host_with(&[&plain]);
    wait_verdict(&world, "Unverified", moved.rsplit('@').next().unwrap(), 1);
    drop(registry);
    change(json!({"image": signed}));
    wait_verdict(&world, "PullFailed", "no answer", 1);
}

#[test]
fn only_an_image_that_cosign_2_has_signed_is_run() {
    only_a_signed_image_is_run(2);
}

#[test]
fn only_an_image_that_cosign_3_has_signed_is_run() {
    only_a_signed_image_is_run(3);
}

#[test]
fn add_checks_the_signature_before_it_writes_and_keeps_to_the_digest_that_it_checked() {
    let (world, host) = empty_cluster(&[]);
    let registry = Registry::start(&world);
    drop(host);
    let _host = world.start_host_with(&[&format!("--plain-http={}", registry.address)]);
    let signer = Signer::new(&world, &registry, 3);
    signer.trust(&["ours"]);
    let file = package(&world, 1, json!({}));
    let image = signer.publish("v1", &std::fs::read(&file).unwrap());
    signer.tenon(&["inspect", &signer.tagged("v1")]).says(0, &[&image, "1.2.3"]);
    let spec = world.file("verify.yaml", "verify: {keysSecret: keys}\nimagePullSecret: pull\n");
    let add_tag = || signer.tenon(&["add", &signer.tagged("v1"), "--yes", "--spec", spec.to_str().unwrap()]);
    add_tag().says(2, &["no key in the Secret keys has signed"]);
    add(&world, &file, json!({"verify": {"keysSecret": "keys"}}), &[]).says(2, &["only signed images"]);
    assert!(!written(&world).contains("toy"));

    signer.cosign(&["sign"], "ours", &image);
    add_tag().says(0, &["A key in the Secret keys has signed", "toy runs revision"]);
    signer.publish("v1", &std::fs::read(package(&world, 2, json!({}))).unwrap());
    signer.tenon(&["add", &signer.tagged("v1"), "--yes"]).says(2, &["no key in the Secret keys has signed"]);
    assert_eq!(world.get("Plugin/toy")["spec"]["image"], image);
    let plain = format!("--plain-http={}", registry.address);
    add(&world, &package(&world, 2, json!({})), json!({}), &[&plain]).says(2, &["does not hold this file"]);
    add(&world, &file, json!({"image": null, "verify": null}), &[]).says(0, &["turned OFF", "toy runs revision"]);
}
