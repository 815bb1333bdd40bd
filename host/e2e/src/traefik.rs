//! A real Traefik on loopback, which takes its routes from a [`World`]'s cluster.

use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use crate::{Daemon, World, eventually, free_port, tools};

/// Traefik routes nothing until it can list all of its kinds. The two that carry TCP routes are the test's to install.
const UNUSED_KINDS: [&str; 8] = [
    "IngressRoute",
    "IngressRouteUDP",
    "Middleware",
    "ServersTransport",
    "ServersTransportTCP",
    "TLSOption",
    "TLSStore",
    "TraefikService",
];

/// A running Traefik, which is stopped when this is dropped. Its log is printed if the test is failing.
pub struct Traefik {
    /// The port of the entry point `postgresql`.
    pub port: u16,
    _daemon: Daemon,
}

impl Traefik {
    /// Starts Traefik. With no kubelet there are no endpoints, so point Services at `localhost` by `externalName`.
    pub fn start(world: &World) -> Self {
        UNUSED_KINDS.into_iter().for_each(|kind| define(world, kind));
        let program = tools("traefik").join("traefik");
        let port = free_port();
        let configuration = json!({
            "global": {"checkNewVersion": false, "sendAnonymousUsage": false},
            "log": {"level": "INFO", "noColor": true},
            "entryPoints": {"postgresql": {"address": format!("127.0.0.1:{port}")}},
            "providers": {"providersThrottleDuration": "50ms", "kubernetesCRD": {"allowExternalNameServices": true}},
        });
        let mut command = Command::new(program);
        command.arg("--configFile").arg(world.file("traefik.yaml", configuration.to_string()));
        command.env("KUBECONFIG", &world.plane.kubeconfig);
        let traefik = Self { port, _daemon: Daemon::start(&command, world.file("traefik.log", "")) };
        eventually("Traefik to listen", || TcpStream::connect(("127.0.0.1", port)).map_err(|error| error.to_string()));
        traefik
    }
}

fn define(world: &World, kind: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    world.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.traefik.io")},
        "spec": {
            "group": "traefik.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    world.wait(
        &format!("CustomResourceDefinition/{plural}.traefik.io"),
        json!({"status": {"conditions": [{"type": "Established", "status": "True"}]}}),
    );
}
