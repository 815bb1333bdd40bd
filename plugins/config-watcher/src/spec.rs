//! A ConfigWatch's settings: their defaults and their rules. An empty string counts as absent.

use std::collections::BTreeSet;

use serde::Deserialize;
use tenon_sdk::names;
use tenon_sdk::prelude::*;

use crate::content::Format;

/// The key of the target Secret that holds a Flux web configuration with its defaults filled in.
pub const RESOLVED_KEY: &str = "resolved.json";

pub type Watch = Object<Spec>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    secret_name: String,
    key: String,
    target_name: String,
    pub format: Format,
    pub restart: BTreeSet<String>,
}

impl Spec {
    pub fn source(&self) -> Ref {
        Kind::SECRET.named(&self.secret_name)
    }

    pub fn key(&self) -> &str {
        if self.key.is_empty() { "config.yaml" } else { &self.key }
    }
}

pub fn target(watch: &Watch) -> Ref {
    let name = &watch.spec.target_name;
    Kind::SECRET.named(if name.is_empty() { format!("{}-active", watch.name()) } else { name.clone() })
}

/// Ends the call as `invalid`, with every broken rule.
pub fn check(watch: &Watch) -> Result<()> {
    let (spec, target) = (&watch.spec, target(watch));
    let rules = [
        (names::is_object_name(&spec.secret_name), "spec.secretName must be the name of a Secret in this namespace"),
        (is_data_key(spec.key()), "spec.key must be a Secret's key: up to 253 letters, digits, '-', '_' and '.'"),
        (
            spec.format != Format::FluxWeb || spec.key() != RESOLVED_KEY,
            "spec.key must not be resolved.json, which the format FluxWeb writes itself",
        ),
        (
            names::is_object_name(target.name()),
            "spec.targetName, by default NAME-active, must be up to 253 of a-z, 0-9, '-' and '.'",
        ),
        (target != spec.source(), "spec.targetName, by default NAME-active, must differ from spec.secretName"),
        (
            spec.restart.iter().all(|name| names::is_object_name(name)),
            "spec.restart must list names of Deployments in this namespace",
        ),
    ];
    let broken: Vec<_> = rules.into_iter().filter(|(holds, _)| !holds).map(|(_, rule)| rule).collect();
    if broken.is_empty() { Ok(()) } else { Err(invalid("InvalidSpec", broken.join("; "))) }
}

fn is_data_key(key: &str) -> bool {
    key.len() <= 253 && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}
