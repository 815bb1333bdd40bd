//! A container's variables. Secret values are only ever referred to.

use std::collections::BTreeMap;

use tenon_sdk::prelude::*;
use tenon_sdk::{hash, workload};

use crate::secrets::SecretValue;
use crate::site::Site;
use crate::values::Map;

pub struct Environment {
    /// In order, since `$(NAME)` only sees earlier ones.
    pub variables: Vec<Value>,
    secret_name: &'static str,
    secret_data: BTreeMap<String, String>,
    secret_values: Vec<String>,
}

impl Environment {
    pub fn new(secret_name: &'static str) -> Self {
        Self { variables: Vec::new(), secret_name, secret_data: BTreeMap::new(), secret_values: Vec::new() }
    }

    /// The container gets exactly this text.
    pub fn text(&mut self, name: &str, value: &str) {
        self.template(name, &workload::literal(value));
    }

    /// The kubelet expands `$(NAME)` in it.
    pub fn template(&mut self, name: &str, value: &str) {
        self.variables.push(variable(name, value));
    }

    /// Adds a setting's variables, as templates. One that exists keeps its place, since later ones may refer to it.
    pub fn overlay(&mut self, variables: &Map) {
        for (name, value) in variables {
            match self.variables.iter_mut().find(|existing| existing["name"] == *name) {
                Some(existing) => *existing = variable(name, value),
                None => self.template(name, value),
            }
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.variables.iter().any(|variable| variable["name"] == name)
    }

    pub fn secret(&mut self, name: &str, value: &SecretValue) {
        let (secret, key) = value.home.clone().unwrap_or_else(|| {
            self.secret_data.insert(name.into(), value.text.clone());
            (self.secret_name.into(), name.into())
        });
        self.variables.push(json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}));
        self.depend_on(value);
    }

    /// As [`Self::secret`], and also reaches pods of earlier templates when they restart, through `envFrom`.
    pub fn secret_for_all_pods(&mut self, name: &str, value: &SecretValue) {
        self.secret_data.insert(name.into(), value.text.clone());
        self.secret(name, value);
    }

    /// Has [`Self::secrets_hash`] cover a value.
    pub fn depend_on(&mut self, value: &SecretValue) {
        self.secret_values.push(value.text.clone());
    }

    /// Changes with any secret value. The signing key goes in too, so that nobody can test guesses of a weak password.
    pub fn secrets_hash(&self, signing_key: &SecretValue) -> String {
        hash::content_hash(self.secret_values.iter().chain([&signing_key.text]))
    }

    pub fn plan_secret(&self, site: &Site) -> Result<()> {
        if self.secret_data.is_empty() {
            Ok(())
        } else {
            plan::apply(&site.secret(self.secret_name, &self.secret_data))
        }
    }
}

fn variable(name: &str, value: &str) -> Value {
    json!({"name": name, "value": (!value.is_empty()).then_some(value)})
}
