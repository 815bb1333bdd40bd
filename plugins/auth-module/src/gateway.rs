//! How the server is reached: the stack's Gateway if it has one, the Service, and the gateway entry.

use serde::Deserialize;
use tenon_sdk::cluster::Scope;
use tenon_sdk::prelude::*;

use crate::kinds::{self, Auth};
use crate::naming::{self, PORT, SERVER};
use crate::site::{self, Site};
use crate::values::Map;

pub const INTERNAL_URL: &str = "http://gateway:8080";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Gateway {
    stack: String,
    ingress: Option<Ingress>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ingress {
    host: String,
    scheme: String,
}

impl Gateway {
    pub fn find(site: &Site) -> Result<Option<Self>> {
        if !cluster::serves(&kinds::GATEWAY) {
            return Ok(None);
        }
        let mut gateways = cluster::list::<Object<Self>>(&kinds::GATEWAY, Scope::All, "")?;
        gateways.retain(|gateway| gateway.spec.stack == site.name());
        if let [one, other, ..] = gateways.as_slice() {
            let message = format!("the stack has two Gateways, {} and {}: keep one", one.name(), other.name());
            return Err(invalid("DuplicateGateway", message));
        }
        Ok(gateways.pop().map(|gateway| gateway.spec))
    }

    pub fn public_url(&self) -> Option<String> {
        let Ingress { host, scheme } = self.ingress.as_ref().filter(|ingress| !ingress.host.is_empty())?;
        Some(format!("{}://{host}", if scheme.is_empty() { "https" } else { scheme }))
    }
}

pub fn base_url(gateway: Option<&Gateway>) -> String {
    match gateway {
        Some(gateway) => format!("{}/api/auth", gateway.public_url().as_deref().unwrap_or(INTERNAL_URL)),
        None => format!("http://{SERVER}:{PORT}"),
    }
}

pub fn plan_service(site: &Site, annotations: &Map, distribution: Option<&str>) -> Result<()> {
    let service = site.object(&Kind::SERVICE, SERVER);
    let live = cluster::metadata(&service)?;
    let annotations = (!annotations.is_empty()).then_some(annotations);
    // Formance's operator makes it for the gateway entry, and what another controls cannot be adopted.
    let controller = live.as_ref().and_then(|live| live.controller());
    if controller.is_some_and(|owner| owner.refers_to(&kinds::GATEWAY_HTTP_API, &site.module_name())) {
        let metadata = annotations.map(|them| ("metadata", json!({"annotations": them})));
        let spec = distribution.map(|it| ("spec", json!({"trafficDistribution": it})));
        return plan::patch(&service, &metadata.into_iter().chain(spec).collect::<Value>());
    }
    let mut metadata = site.metadata(SERVER);
    metadata["labels"] = json!({"app.kubernetes.io/service-name": SERVER});
    metadata["annotations"] = json!(annotations);
    let port = json!({"name": "http", "protocol": "TCP", "port": PORT, "targetPort": "http"});
    let spec = json!({"selector": naming::labels(), "ports": [port], "trafficDistribution": distribution});
    plan::apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}))
}

pub fn plan_entry(site: &Site) -> Result<()> {
    let kind = kinds::GATEWAY_HTTP_API;
    if !cluster::serves(&kind) {
        return Ok(());
    }
    let rules = json!([{"path": "", "secured": true}]);
    plan::apply(&json!({
        "apiVersion": kind.api_version(),
        "kind": kind.kind(),
        "metadata": {"name": site.module_name()},
        "spec": {"stack": site.name(), "name": SERVER, "healthCheckEndpoint": "_healthcheck", "rules": rules},
    }))
}

pub fn retire_entry(site: &Site, auth: &Auth) -> Result<()> {
    let kind = kinds::GATEWAY_HTTP_API;
    if cluster::serves(&kind) { site::retire(&kind.named(site.module_name()), auth) } else { Ok(()) }
}
