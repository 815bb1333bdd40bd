//! A real mutating admission webhook, for the workloads and ConfigMaps in one [`World`]'s namespace.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenon_core::k8s::write::{Verb, Write};

use crate::puppet::config_map;
use crate::{World, block_on, eventually, repository};

/// A running webhook server, which is stopped when this is dropped.
pub struct Webhook(Child);

impl World {
    /// `rules` are as `webhook.py` takes them. Returns once the API server calls it.
    pub fn start_webhook(&self, rules: &[Value]) -> Webhook {
        let sign = json!([{"op": "add", "path": "/metadata/generateName", "value": "seen-by-the-webhook-"}]);
        let rules = [rules, &[json!({"operations": ["CREATE"], "kind": "ConfigMap", "patch": sign})]].concat();
        // The API server's own certificate is for 127.0.0.1, so it will do.
        let certificate = &self.plane.certificate;
        let mut command = Command::new("python3");
        command.arg(repository().join("host/e2e/webhook.py")).arg(certificate).arg(certificate.with_extension("key"));
        command.arg(json!(rules).to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut server, mut port) = (command.spawn().expect("python3"), String::new());
        BufReader::new(server.stdout.as_mut().expect("a pipe")).read_line(&mut port).expect("a port");

        let trusted = BASE64_STANDARD.encode(std::fs::read(certificate).expect("the certificate"));
        let resources = ["configmaps", "deployments", "jobs"];
        self.apply(json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": self.name},
            "webhooks": [{
                "name": "test.tenon.dev",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": format!("https://127.0.0.1:{}", port.trim()), "caBundle": trusted},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}},
                "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": resources}],
            }],
        }));
        eventually("the webhook to be called", || {
            let verb = Verb::Create(config_map("probe", json!({})));
            let probe = Write { target: self.target("ConfigMap/probe"), verb, dry_run: true };
            let made = block_on(self.plane.api.write("test", &probe)).map_err(|error| error.to_string())?;
            made.filter(|made| made.json().contains("seen-by-the-webhook")).ok_or_else(String::new)
        });
        Webhook(server)
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}
