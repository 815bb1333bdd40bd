//! A FlagdProxy's settings: their defaults and their rules. An empty string counts as absent.

use std::collections::BTreeMap;

use serde::Deserialize;
use tenon_sdk::names;
use tenon_sdk::prelude::*;

/// The name of the proxy's Deployment.
pub const NAME: &str = "flagd-proxy";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    image: String,
    tag: String,
    port: Option<i64>,
    management_port: Option<i64>,
    replicas: Option<i64>,
    image_pull_secrets: Vec<String>,
    service_account_name: String,
    owner_deployment: String,
    pub debug_logging: bool,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub resources: Value,
    pub on_demand: bool,
    pub topology_spread: Option<bool>,
}

fn given(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

impl Spec {
    fn image(&self) -> &str {
        given(&self.image).unwrap_or("ghcr.io/open-feature/flagd-proxy")
    }

    fn tag(&self) -> &str {
        given(&self.tag).unwrap_or("v0.9.4")
    }

    pub fn image_reference(&self) -> String {
        format!("{}:{}", self.image(), self.tag())
    }

    /// The tag without its digest, if a label can hold it.
    pub fn version(&self) -> Option<&str> {
        self.tag().split('@').next().filter(|version| names::is_label_value(version))
    }

    pub fn port(&self) -> i64 {
        self.port.unwrap_or(8015)
    }

    pub fn management_port(&self) -> i64 {
        self.management_port.unwrap_or(8016)
    }

    pub fn replicas(&self) -> i64 {
        self.replicas.unwrap_or(1)
    }

    /// In order, and each once: the list is keyed by name, so the API server refuses a repeat.
    pub fn pull_secrets(&self) -> Vec<&str> {
        let mut secrets = Vec::new();
        for name in self.image_pull_secrets.iter().filter_map(|name| given(name.trim())) {
            if !secrets.contains(&name) {
                secrets.push(name);
            }
        }
        secrets
    }

    pub fn service_account(&self) -> &str {
        given(&self.service_account_name).unwrap_or("open-feature-operator-flagd-proxy")
    }

    pub fn owner(&self) -> Option<&str> {
        given(&self.owner_deployment)
    }

    /// Ends the call as `invalid`, with every broken rule.
    pub fn check(&self) -> Result<()> {
        let is_port = |port| (1..=65535).contains(&port);
        let rules = [
            (is_repository(self.image()), "spec.image must be a repository alone: put a tag or digest in spec.tag"),
            (is_tag(self.tag()), "spec.tag must be TAG or TAG@DIGEST, such as v0.9.4"),
            (is_port(self.port()), "spec.port must be from 1 to 65535"),
            (is_port(self.management_port()), "spec.managementPort must be from 1 to 65535"),
            (self.port() != self.management_port(), "spec.port and spec.managementPort must differ"),
            (self.replicas() >= 0, "spec.replicas must not be negative"),
            (
                self.pull_secrets().into_iter().all(names::is_object_name),
                "spec.imagePullSecrets must list names of Secrets, one to an item",
            ),
            (names::is_object_name(self.service_account()), "spec.serviceAccountName must be a ServiceAccount's name"),
            (
                self.owner().is_none_or(names::is_object_name),
                "spec.ownerDeployment must be the name of a Deployment in this namespace",
            ),
            (self.owner() != Some(NAME), "spec.ownerDeployment must not be the proxy itself: name the operator's"),
        ];
        let broken = rules.into_iter().filter(|(holds, _)| !holds).map(|(_, rule)| rule.to_owned());
        let labels =
            self.labels.iter().filter(|(key, value)| !names::is_label_key(key) || !names::is_label_value(value));
        let labels = labels.map(|(key, _)| format!("spec.labels[{key:?}] must have a key and a value of {WORD}"));
        let annotations = self.annotations.keys().filter(|key| !names::is_annotation_key(key));
        let annotations = annotations.map(|key| format!("spec.annotations[{key:?}] must have a key of {WORD}"));
        let broken: Vec<_> = broken.chain(labels).chain(annotations).collect();
        if broken.is_empty() { Ok(()) } else { Err(invalid("InvalidSpec", broken.join("; "))) }
    }
}

const WORD: &str = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// Only a registry's host, which comes before the first slash, may hold a colon.
fn is_repository(image: &str) -> bool {
    let (host, path) = image.split_once('/').unwrap_or(("", image));
    !host.contains(char::is_whitespace) && path.split('/').all(is_word)
}

fn is_tag(tag: &str) -> bool {
    let (tag, digest) = tag.split_once('@').map_or((tag, None), |(tag, digest)| (tag, Some(digest)));
    let is_digest = |digest: &str| digest.split_once(':').is_some_and(|(kind, hex)| is_word(kind) && is_word(hex));
    is_word(tag) && tag.len() <= 128 && !tag.starts_with(['-', '.']) && digest.is_none_or(is_digest)
}
