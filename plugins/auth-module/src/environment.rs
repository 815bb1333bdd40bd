//! A container's variables. Secret values are only ever referred to.

use std::collections::BTreeMap;

use tenon_sdk::prelude::*;
use tenon_sdk::{hash, workload};

use crate::auth::Server;
use crate::options::{Collector, Options};
use crate::postgres::Connection;
use crate::secrets::SecretValue;
use crate::site::Site;

/// Holds those of the server's secret values that have no Secret of their own, and every client's.
pub const SECRET: &str = "auth-environment";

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
        self.variables.push(json!({"name": name, "value": (!value.is_empty()).then_some(value)}));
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

pub fn of_server(server: &Server, connection: &Connection) -> Environment {
    let Server { site, options, gateway, .. } = server;
    let mut environment = Environment::new(SECRET);
    add_telemetry(&mut environment, site, options);
    if let Some(gateway) = gateway {
        environment.text("STACK_URL", crate::gateway::INTERNAL_URL);
        gateway.public_url().iter().for_each(|url| environment.text("STACK_PUBLIC_URL", url));
    }
    environment.text("DEBUG", &server.is_debug().to_string());
    environment.text("DEV", &server.is_dev().to_string());
    environment.text("STACK", site.name());
    connection.add_to(&mut environment, options);
    environment.text("CONFIG", "/config/config.yaml");
    environment
        .text("BASE_URL", &options.base_url.clone().unwrap_or_else(|| crate::gateway::base_url(gateway.as_ref())));
    options.issuers.iter().for_each(|issuers| environment.text("AUTH_ISSUERS", issuers));
    environment.secret("SIGNING_KEY", &server.signing_key);
    if let Some((delegation, secret)) = &server.delegation {
        environment.secret("DELEGATED_CLIENT_SECRET", secret);
        environment.text("DELEGATED_CLIENT_ID", &delegation.client_id);
        environment.text("DELEGATED_ISSUER", &delegation.issuer);
    }
    if server.is_dev() {
        environment.text("CAOS_OIDC_DEV", "1");
    }
    environment.text("LICENCE_ENABLED", "false");
    if options.logs_json {
        environment.text("JSON_FORMATTING_LOGGER", "true");
    }
    server.configuration.add_secrets_to(&mut environment);
    environment
}

fn add_telemetry(environment: &mut Environment, site: &Site, options: &Options) {
    for Collector { signal, is_insecure, uri } in &options.collectors {
        let name = |suffix: &str| format!("OTEL_{}{suffix}", signal.to_ascii_uppercase());
        environment.text(&name(""), "true");
        environment.text(&name("_BATCH"), "true");
        environment.text(&name("_EXPORTER"), "otlp");
        environment.text(&name("_EXPORTER_OTLP_INSECURE"), &is_insecure.to_string());
        environment.text(&name("_EXPORTER_OTLP_MODE"), &uri.scheme);
        environment.text(&name("_PORT"), &uri.port_text());
        environment.text(&name("_ENDPOINT"), &uri.host);
        let host = uri.bracket(&format!("$({})", name("_ENDPOINT")));
        environment.template(&name("_EXPORTER_OTLP_ENDPOINT"), &format!("{host}:$({})", name("_PORT")));
    }
    if !options.collectors.is_empty() {
        let mut attributes = options.resource_attributes.clone();
        attributes.insert("stack".into(), site.name().into());
        let attributes = attributes.iter().fold(String::new(), |all, (key, value)| all + key + "=" + value + " ");
        environment.text("OTEL_SERVICE_NAME", "auth");
        environment.text("OTEL_RESOURCE_ATTRIBUTES", &attributes);
    }
}
