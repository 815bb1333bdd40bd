//! The checked inputs of one auth server, and the environment variables that follow from them.

use tenon_sdk::prelude::*;
use tenon_sdk::workload;

use crate::configuration::Configuration;
use crate::environment::Environment;
use crate::extras::Extras;
use crate::gateway::{self, Gateway};
use crate::kinds::{Auth, Delegation};
use crate::licence::Licence;
use crate::naming;
use crate::options::{Collector, Options};
use crate::postgres::Connection;
use crate::secrets::SecretValue;
use crate::site::Site;

/// Everything about the server that does not depend on its database.
pub struct Server<'a> {
    pub auth: &'a Auth,
    pub site: &'a Site,
    pub version: &'a str,
    pub options: Options,
    pub extras: Extras,
    pub licence: Licence,
    /// Whether telemetry names the pod and includes the runtime's metrics.
    pub has_pod_telemetry: bool,
    pub gateway: Option<Gateway>,
    pub configuration: Configuration<'a>,
    pub delegation: Option<(&'a Delegation, SecretValue)>,
    pub signing_key: SecretValue,
}

impl Server<'_> {
    pub fn image(&self) -> String {
        format!("{}:{}", self.options.repository, self.version)
    }

    pub fn is_debug(&self) -> bool {
        self.auth.spec.debug || self.site.stack.spec.debug
    }

    pub fn is_dev(&self) -> bool {
        self.auth.spec.dev || self.site.stack.spec.dev
    }
}

/// The variables of the server's container. A change in their order would roll the pods.
pub fn environment(server: &Server, connection: &Connection) -> Environment {
    let Server { site, options, extras, gateway, .. } = server;
    let mut environment = Environment::new(naming::ENVIRONMENT_SECRET);
    add_telemetry(&mut environment, server);
    if let Some(gateway) = gateway {
        environment.text("STACK_URL", gateway::INTERNAL_URL);
        gateway.public_url().iter().for_each(|url| environment.text("STACK_PUBLIC_URL", url));
    }
    environment.text("DEBUG", &server.is_debug().to_string());
    environment.text("DEV", &server.is_dev().to_string());
    environment.text("STACK", site.name());
    connection.add_to(&mut environment, options);
    environment.text("CONFIG", "/config/config.yaml");
    environment.text("BASE_URL", &options.base_url.clone().unwrap_or_else(|| gateway::base_url(gateway.as_ref())));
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
    server.licence.add_to(&mut environment);
    if options.logs_json {
        environment.text("JSON_FORMATTING_LOGGER", "true");
    }
    extras.grace_period.iter().for_each(|period| environment.text("GRACE_PERIOD", period));
    if extras.has_semconv_names {
        environment.text("SEMCONV_METRICS_NAME", "true");
    }
    server.configuration.add_secrets_to(&mut environment);
    environment.overlay(&extras.server.variables);
    environment
}

fn add_telemetry(environment: &mut Environment, Server { site, options, has_pod_telemetry, .. }: &Server) {
    for Collector { signal, is_insecure, uri, url } in &options.collectors {
        let name = |suffix: &str| format!("OTEL_{}{suffix}", signal.to_ascii_uppercase());
        environment.text(&name(""), "true");
        environment.text(&name("_BATCH"), "true");
        environment.text(&name("_EXPORTER"), "otlp");
        environment.text(&name("_EXPORTER_OTLP_INSECURE"), &is_insecure.to_string());
        environment.text(&name("_EXPORTER_OTLP_MODE"), &uri.scheme);
        let endpoint = name("_EXPORTER_OTLP_ENDPOINT");
        if !uri.has_path {
            environment.text(&name("_PORT"), &uri.port_text());
            environment.text(&name("_ENDPOINT"), &uri.host);
            let host = uri.bracket(&format!("$({})", name("_ENDPOINT")));
            environment.template(&endpoint, &format!("{host}:$({})", name("_PORT")));
        } else if uri.login.is_some() {
            environment.secret(&endpoint, &SecretValue::inline(url));
        } else {
            environment.text(&endpoint, url);
        }
        if *has_pod_telemetry && *signal == "metrics" {
            environment.text("OTEL_METRICS_RUNTIME", "true");
        }
    }
    if !options.collectors.is_empty() {
        let mut attributes = options.resource_attributes.clone();
        attributes.insert("stack".into(), site.name().into());
        let attributes = attributes.iter().fold(String::new(), |all, (key, value)| all + key + "=" + value + " ");
        let mut attributes = workload::literal(&attributes);
        if *has_pod_telemetry {
            let source = json!({"fieldRef": {"fieldPath": "metadata.name"}});
            environment.variables.push(json!({"name": "POD_NAME", "valueFrom": source}));
            attributes += "pod-name=$(POD_NAME)";
        }
        environment.text("OTEL_SERVICE_NAME", "auth");
        environment.template("OTEL_RESOURCE_ATTRIBUTES", &attributes);
    }
}
